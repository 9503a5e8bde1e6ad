"""Dimension from the distances and angles between near points, read against simulations of the same size.

In d dimensions the count of neighbours grows as the radius to the power d (Levina and Bickel, 2004), and two random
directions have a mean squared cosine of 1/d. In a finite sample both are biased, so each is turned into the dimension
at which a simulated cloud gives the same value, as in DANCo (Ceruti and others, 2014). No one shape is right, so there
are two: a Gaussian, which has no edge, and a cube, which in high dimension is nearly all edge.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from monge.arrays import Array, Floats, Indices

FEWEST_ROWS = 8
SHAPES = ("gaussian", "cube")
GROWTH, ANGLE, SCALES = 0, 1, slice(2, None)  # places in a vector of statistics

_ANCHORS = 512
_FAR_ANCHORS = 128  # those whose distances are all sorted
_MOST_SIMULATED = 128  # dimensions; the trend is continued beyond


@dataclass
class Neighbours:
    """What some of the points, the anchors, see around them."""

    radii: Array  # (far anchors, n - 1), rising
    statistics: Floats  # logarithms of raw dimensions: by growth, by angle, and by growth at each of `counts`
    errors: Floats  # their standard errors
    counts: Indices  # of neighbours: 2, 4, 8, ...
    cosines: Floats  # each anchor's mean squared cosine
    extent: float  # a neighbourhood's radius over the typical distance between points


def squared_distances(some: Floats, points: Floats) -> Floats:
    squares: Floats = (-2 * some) @ points.T
    squares += np.einsum("ij,ij->i", points, points)
    squares += np.einsum("ij,ij->i", some, some)[:, None]
    return squares


def look_around(points: Floats) -> Neighbours:
    size = len(points)
    near = 2 * int(np.clip(size // 10, 2, 8))
    squares = squared_distances(points[:_ANCHORS], points).astype(np.float32)  # sorts twice as fast
    np.maximum(squares, 1e-15 * np.median(squares[:, -1]), out=squares)
    np.fill_diagonal(squares, np.inf)
    nearest = _least(squares, near)
    close = np.sqrt(np.take_along_axis(squares, nearest, axis=1))
    radii = np.sqrt(np.sort(squares[:_FAR_ANCHORS], axis=1)[:, :-1])

    counts = 2 ** np.arange(1, int(np.log2(0.6 * size)) + 1)
    inverses = [np.log(close[:, -1:] / close[:, :-1]).mean(axis=1), _squared_cosines(points, np.sort(nearest))]
    for count in counts:
        seen = close if count <= near else radii
        inverses.append(np.log2(seen[:, count - 1] / seen[:, count // 2 - 1]))
    means = np.maximum([each.mean(dtype=float) for each in inverses], 1e-9)
    # Anchors share neighbours, which about doubles the variance of their mean.
    errors = np.sqrt([2 * each.var(dtype=float) / len(each) for each in inverses]) / means
    extent = float(np.median(radii[:, near - 1] / radii[:, size // 2]))
    return Neighbours(radii, -np.log(means), errors, counts, inverses[ANGLE], extent)


def _least(values: Array, count: int) -> Indices:
    """The columns of each row's least values, in order. The minima of 64 lanes bound them, which saves a partition."""
    height, width = values.shape
    lanes = min(width, 64)
    minima = values[:, : width // lanes * lanes].reshape(height, -1, lanes).min(axis=1)
    candidates = np.flatnonzero(values <= np.sort(minima)[:, count - 1, None])
    starts = np.searchsorted(candidates, np.arange(height) * width)
    candidates = candidates[np.lexsort((values.flat[candidates], candidates // width))]
    columns: Indices = candidates[starts[:, None] + np.arange(count)] % width
    return columns


def _squared_cosines(points: Floats, nearest: Indices) -> Floats:
    """For each anchor, the mean over chords between its neighbours. Chords from the anchor would lean inwards."""
    half = nearest.shape[1] // 2
    means = []
    for block in np.array_split(nearest, 1 + nearest.size * points.shape[1] // 2**20):
        total = np.zeros(len(block))
        for turn in range(2):
            chords = points[block[:, :half]] - points[np.roll(block[:, half:], turn, axis=1)]
            chords /= np.sqrt(np.einsum("ijk,ijk->ij", chords, chords))[:, :, None] + 1e-300
            total += (np.triu(chords @ chords.mT, 1) ** 2).sum(axis=(1, 2))
        means.append(total / (half * (half - 1)))
    return np.concatenate(means)


def simulate(shape: str, size: int, widths: Floats) -> Floats:
    """The statistics of a cloud with these widths along its axes."""
    rng = np.random.default_rng([SHAPES.index(shape), len(widths)])
    draw = rng.standard_normal if shape == "gaussian" else rng.random
    repeats = min(-(-_ANCHORS // size), 16)
    mean: Floats = np.mean([look_around(draw((size, len(widths))) * widths).statistics for _ in range(repeats)], axis=0)
    return mean


@lru_cache(maxsize=256)
def _round(shape: str, size: int, doublings: int) -> Floats:
    return simulate(shape, size, np.ones(2**doublings))


def matched(shape: str, size: int, statistics: Floats) -> Floats:
    """For each statistic, the dimension at which `size` points of that shape give the same."""
    top = _MOST_SIMULATED.bit_length() - 1
    dimensions = np.empty(len(statistics))
    for k, value in enumerate(statistics):
        below = int(np.clip(value / np.log(2), 0, top - 1))
        while below > 0 and _round(shape, size, below)[k] > value:
            below -= 1
        while below < top - 1 and _round(shape, size, below + 1)[k] < value:
            below += 1
        low, high = _round(shape, size, below)[k], _round(shape, size, below + 1)[k]
        # A doubling raises each statistic by at least the root of 2, whatever a small simulation happens to say.
        dimensions[k] = 2 ** (below + (value - low) / max(high - low, np.log(2) / 2))
    return dimensions
