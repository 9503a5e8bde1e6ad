"""The work of `pairwise`: samples in groups, and the distances between two groups."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from monge.arrays import Bools, Floats
from monge.measure.wasserstein import measure_wasserstein
from monge.solve.assign import SMALL
from monge.solve.batch import assign_batch

_TILE_SECONDS = 0.25  # long beside a scheduler's overhead, and short enough to wait for or to lose
_FEWEST_GROUPS = 12
_STACKED = 1 << 18  # costs at a time, which stay in the cache


class Cloud:
    """Checked points, with positive weights or None for equal ones."""

    __slots__ = ("points", "weights")

    def __init__(self, points: Floats, weights: Floats | None) -> None:
        self.points, self.weights = points, weights

    def digest(self, p: float) -> bytes:
        found = hashlib.sha256(repr((float(p), self.points.shape)).encode())
        for part in (self.points,) if self.weights is None else (self.points, self.weights):
            found.update(np.ascontiguousarray(part).data)
        return found.digest()[:16]


class Group:
    """Clouds that travel together. Dask would search a list item by item."""

    def __init__(self, clouds: Sequence[Cloud]) -> None:
        self.clouds = clouds


def in_groups(clouds: Sequence[Cloud]) -> Iterator[slice]:
    """Runs of clouds, any two of which make a tile of about the same time. They depend on no executor."""
    sizes = np.array([len(cloud.points) for cloud in clouds], np.float64)
    shares = np.sqrt(2e-5 + 1e-8 * np.minimum(sizes**2, 3000 * sizes))  # two clouds take about their product in seconds
    most, start, held = min(math.sqrt(_TILE_SECONDS), shares.sum() / _FEWEST_GROUPS), 0, 0.0
    for k, share in enumerate(shares.tolist(), 1):
        held += share
        if held >= most or k == len(clouds):
            yield slice(start, k)
            start, held = k, 0.0


def solve_tile(rows: Group, cols: Group, wanted: Bools, p: float) -> Floats:
    """The wanted distances, row by row."""
    found = np.zeros(wanted.shape)
    for i, x in enumerate(rows.clouds):
        alike = defaultdict(list)
        for j in np.flatnonzero(wanted[i]).tolist():
            y = cols.clouds[j]
            alike[x.weights is None and y.weights is None and len(x.points) == len(y.points)].append(j)
        found[i, alike[True]] = _one_to_one(x.points, [cols.clouds[j].points for j in alike[True]], p)
        for j in [*alike[False], *np.flatnonzero(np.isnan(found[i])).tolist()]:
            y = cols.clouds[j]
            found[i, j] = measure_wasserstein(x.points, y.points, x.weights, y.weights, p, None)[0]
    return found[wanted]


def _one_to_one(x: Floats, others: list[Floats], p: float) -> Floats:
    """Small clouds of one size, in a few calls that hold no lock. NaN leaves a pair to `wasserstein`."""
    n, means = len(x), np.full(len(others), np.nan)
    step = max(_STACKED // (x.size if x.shape[1] == 1 else n * n), 1)
    for lo in range(0, len(others) if n * n <= SMALL or x.shape[1] == 1 else 0, step):
        some = np.stack(others[lo : lo + step])
        with np.errstate(over="ignore"):
            if x.shape[1] == 1:  # they are sorted
                means[lo : lo + step] = (np.abs(some - x) ** p).mean((1, 2))
                continue
            costs = cdist(some.reshape(-1, x.shape[1]), x, "sqeuclidean").reshape(-1, n, n)
            costs = costs if p == 2 else costs ** (p / 2)
        if costs.max() < 1e250:
            means[lo : lo + step] = assign_batch(costs).costs / n
    return np.where((means > 1e-125) & (means < 1e250), means, np.nan) ** (1 / p)  # or a power has left float64
