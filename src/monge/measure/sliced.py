"""The sliced Wasserstein distance."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, overload

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_point_pair, as_real, labels
from monge.arrays.tensors import Gradients, Tensor, TensorLike, as_loss, needs_gradient
from monge.costs import Names
from monge.costs.masses import as_weights
from monge.errors import InputError
from monge.kernels.threads import run_blocks
from monge.measure.line import Lines
from monge.measure.powers import check_power, root_of_sum

_PROJECTED = 1 << 21  # numbers at a time


@overload
def sliced_wasserstein(
    x: TensorLike, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> Tensor: ...
@overload
def sliced_wasserstein(
    x: Any, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> float: ...
def sliced_wasserstein(
    x: Any, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> float | Tensor:
    """The p-th root of the mean, over random directions, of the Wasserstein distance ** p between the projections.

    Args:
        x, y: Points, shapes (n, d) and (m, d).
        a, b: Weights or counts, each divided by its sum. The default is equal weights.
        p: Any finite number from 1 up.
        directions: How many to draw, evenly over the sphere, or the directions themselves, shape (k, d).
        seed: For `numpy.random.default_rng`. In a training loop, change it at each step.

    Raises:
        InputError: The shapes disagree, a point is not finite, a weight is negative, or a direction is zero.

    Example:
        >>> sliced_wasserstein([[0, 0], [1, 0]], [[3, 4], [4, 4]], directions=[[3, 4]])
        5.0
    """
    value, gradients = measure_sliced(x, y, a, b, p, directions, seed)
    return as_loss(value, (x, y, a, b), gradients)


def measure_sliced(x: Any, y: Any, a: Any, b: Any, p: float, directions: Any, seed: Any) -> tuple[float, Gradients]:
    check_power(p)
    names = Names(labels(x)[0], labels(y)[0])
    x, y = as_point_pair(x, y)
    weights = as_weights(a, b, (len(x), len(y)), names)
    axes, lines, n = _unit_vectors(directions, x.shape[1], seed), Lines(*weights, p), len(x)
    both = np.concatenate([x, y])
    both -= x[weights[0].values.argmax()]  # so that an offset costs the projections no digits

    def projections() -> Iterator[tuple[Floats, Floats]]:
        step = max(_PROJECTED // len(both), 8)
        places = np.empty((min(step, len(axes)), len(both)))
        for lo in range(0, len(axes), step):
            some = axes[lo : lo + step]
            yield some, np.matmul(some, both.T, out=places[: len(some)])

    parts: list[float] = []
    for _, places in projections():
        rows = max((1 << 16) // len(both), 1)

        def job(lo: int, hi: int, thread: int, places: Floats = places, rows: int = rows) -> list[float]:
            groups = (places[k * rows : k * rows + rows] for k in range(lo, hi))
            return [lines.distance(group[:, :n], group[:, n:], spare=True) for group in groups]

        parts += [part for found in run_blocks(job, -(-len(places) // rows), 30 * rows * len(both)) for part in found]
    distance = root_of_sum(np.sort(parts), 1 / len(axes), p)

    def gradients(wanted: Sequence[bool]) -> list[Floats]:
        by_points, by_a, by_b = np.zeros(both.shape), np.zeros(n), np.zeros(len(y))
        for some, places in projections() if distance else ():
            by_x, by_y, u, v = lines.gradients(places[:, :n], places[:, n:], distance, any(wanted[2:]))
            by_points[:n] += by_x.T @ some
            by_points[n:] += by_y.T @ some
            by_a, by_b = by_a + u, by_b + v
        by_weights = weights[0].through_normalising(by_a), weights[1].through_normalising(by_b)
        return [part / len(axes) for part in (by_points[:n], by_points[n:], *by_weights)]

    return distance, gradients


def _unit_vectors(directions: Any, d: int, seed: Any) -> Floats:
    if isinstance(directions, Integral) and int(directions) > 0:
        vectors = np.random.default_rng(seed).normal(size=(int(directions), d))
    elif needs_gradient(directions):
        raise InputError("`directions` has no gradient. Pass `directions.detach()`.")
    else:
        vectors = as_real(directions, "directions").astype(np.float64)
    if vectors.ndim != 2 or vectors.shape[1] != d or not len(vectors):
        raise InputError(f"`directions` is {directions!r:.40}. Give a count from 1 up, or vectors of shape (k, {d}).")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not ((lengths > 0) & (lengths < np.inf)).all():
        raise InputError("One of the `directions` is zero or not finite. Drop it.")
    return vectors / lengths  # type: ignore[no-any-return]
