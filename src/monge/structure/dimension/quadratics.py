"""Variances that allow for bending.

Local principal components (Fukunaga and Olsen, 1971) mistake curvature for dimension. With quadratic terms in the fit,
a bent sheet is as thin as a flat one.
"""

import numpy as np
from scipy.linalg import solve_triangular

from monge.arrays import Floats

_MOST_BENT = 36  # directions whose products enter a fit


def rows_to_fit(directions: int) -> int:
    """The fewest rows on which a quadratic in so many directions can be tested: three for every two terms."""
    return 3 * (directions + 1) * (directions + 2) // 4


def _fittable(rows: int) -> int:
    return sum(rows_to_fit(d + 1) <= rows for d in range(_MOST_BENT))


def _products(factors: Floats) -> tuple[Floats, Floats]:
    """The products of pairs of factors, shape (..., f, rows), and the Cholesky factor of their inner products.

    All products among the first j factors come first, so that one factorisation holds the fits for every j.
    """
    first, second = np.tril_indices(factors.shape[-2])
    terms = factors[..., first, :] * factors[..., second, :]
    return terms, np.linalg.cholesky(terms @ terms.mT + 1e-9 * factors.shape[-1] * np.eye(len(first)))


def unexplained(patches: Floats) -> Floats:
    """For patches of shape (m, k, D): each principal component's variance left by a quadratic fit, in falling order."""
    count, size, width = patches.shape
    patches = patches - patches.mean(axis=1, keepdims=True)
    if size <= width:
        variances, axes = np.linalg.eigh(patches @ patches.mT)
        variances, scores = variances[:, :0:-1], axes[:, :, :0:-1]
    else:
        variances, axes = np.linalg.eigh(patches.mT @ patches)
        variances, scores = variances[:, ::-1], patches @ axes[:, :, ::-1]
        scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300
    bent = min(_fittable(size), scores.shape[2] - 1)
    terms, root = _products(np.concatenate([np.ones((count, 1, size)), scores[:, :, :bent].mT * size**0.5], axis=1))
    explained = np.linalg.solve(root, terms @ scores)  # by each term, after those before it
    larger = np.minimum(np.arange(scores.shape[2]), bent)
    used = (larger + 1) * (larger + 2) // 2
    share = (explained**2 * (np.arange(terms.shape[1])[:, None] < used)).sum(axis=1)
    left = np.maximum(variances * (1 - share) / (size - used), 1e-14 * variances[:, :1] / size + 1e-300)
    return np.sort(left, axis=1)[:, ::-1]


def leeway(points: Floats, anchors: int) -> Floats:
    """At the first few points: how far each direction can be followed before an equation of the data breaks.

    A torus or a set of rotations is no graph over any patch that has enough rows, but it solves quadratic equations.
    Let S be the covariance of all quadratic terms and J their Jacobian at a point. A step v changes the terms by Jv,
    of Mahalanobis length² v'J'S⁻¹Jv, which is huge across the surface and modest along it. Returns the inverse
    eigenvalues of that form, falling, scaled to be about the variances where the data is Gaussian.
    """
    count = len(points)
    width = min(_fittable(count * 3 // 4), points.shape[1])
    spreads = points[:, :width].std(axis=0) + 1e-100
    factors = np.vstack([np.ones(count), ((points[:, :width] - points[:, :width].mean(axis=0)) / spreads).T])
    first, second = np.tril_indices(width + 1)
    along, at = np.eye(width + 1)[:, None, 1:] / spreads, factors[:, :anchors, None]
    jacobians = along[first] * at[second] + along[second] * at[first]
    steps = solve_triangular(_products(factors)[1], jacobians.reshape(len(first), -1), lower=True, check_finite=False)
    stiffness = np.linalg.svd(steps.reshape(jacobians.shape).swapaxes(0, 1), compute_uv=False)[:, ::-1]
    variances: Floats = (width + 1) / (count * stiffness**2)
    return variances
