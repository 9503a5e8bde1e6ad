"""The work of `pairwise`: samples in groups, and the distances between two groups."""

import hashlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from monge.arrays import Bools, Floats
from monge.costs import Points
from monge.measure.wasserstein import wasserstein
from monge.solve.batch import assign_batch
from monge.solve.engines.dense_simplex import SAFE_MEANS, mean_costs
from monge.solve.route import DENSE_CELLS, suits_dense_simplex

TILE_SECONDS = 0.25  # long beside a scheduler's overhead, and short enough to wait for or to lose
_FEWEST_GROUPS = 12
_CALL_SECONDS, _CELL_SECONDS = 2e-5, 1e-8  # roughly what a pair of clouds takes
_LINEAR_FROM = 3000  # points; from here, a solve reads a bounded share of each row
_STACKED = 1 << 18  # costs at a time, which stay in the cache


class Cloud:
    """Checked points, sorted if they lie on a line, with positive weights or None for equal ones."""

    __slots__ = ("points", "weights")

    def __init__(self, points: Floats, weights: Floats | None) -> None:
        self.points, self.weights = points, weights

    @property
    def masses(self) -> Floats:
        return np.ones(len(self.points)) if self.weights is None else self.weights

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
    # Two clouds take about the product of their shares, in seconds.
    shares = np.sqrt(_CALL_SECONDS + _CELL_SECONDS * sizes * np.minimum(sizes, _LINEAR_FROM))
    most = min(math.sqrt(TILE_SECONDS), shares.sum() / _FEWEST_GROUPS)
    start, held = 0, 0.0
    for k, share in enumerate(shares.tolist(), 1):
        held += share
        if held >= most or k == len(clouds):
            yield slice(start, k)
            start, held = k, 0.0


def solve_tile(rows: Group, cols: Group, wanted: Bools, p: float) -> Floats:
    """The wanted distances, row by row.

    Small pairs take one compiled call a row: as assignments if they have one size and equal weights, and otherwise by
    the dense simplex. `wasserstein` takes the rest, and any in doubt.
    """
    means = np.full(wanted.shape, np.nan)
    sizes = np.array([len(y.points) for y in cols.clouds])
    is_uniform = np.array([y.weights is None for y in cols.clouds])
    runs = np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()])
    points = np.concatenate([y.points for y in cols.clouds])
    weights = np.concatenate([y.masses for y in cols.clouds])
    for x, own, row in zip(rows.clouds, means, wanted, strict=True):
        n, d = x.points.shape
        is_alike = is_uniform & (sizes == n) & (x.weights is None and (n * n <= DENSE_CELLS or d == 1))
        alike = np.flatnonzero(row & is_alike).tolist()
        with np.errstate(all="ignore"):
            own[alike] = _one_to_one(x.points, [cols.clouds[j].points for j in alike], p)
        small = [j for j in np.flatnonzero(row & ~is_alike).tolist() if suits_dense_simplex(n, sizes.item(j))]
        if small and d > 1:
            own[small] = mean_costs(x.points, x.masses, points, weights, runs[small], p)
    is_sure = (means > SAFE_MEANS[0]) & (means < SAFE_MEANS[1])
    found = np.where(is_sure, means, 0.0) ** (1 / p)
    for i, j in np.argwhere(wanted & ~is_sure).tolist():
        x, y = rows.clouds[i], cols.clouds[j]
        found[i, j] = wasserstein(x.points, y.points, x.weights, y.weights, p=p)
    return found[wanted]


def _one_to_one(x: Floats, others: list[Floats], p: float) -> Floats:
    """The least mean costs to clouds of the same size, or NaN."""
    n, d = x.shape
    means = np.full(len(others), np.nan)
    step = max(_STACKED // (n if d == 1 else n * n), 1)
    for lo in range(0, len(others), step):
        some = np.array(others[lo : lo + step], order="C")
        if d == 1:
            means[lo : lo + step] = (np.abs(some - x) ** p).mean((1, 2))
            continue
        costs = Points.to_power(some.reshape(-1, d), x, p).block(0, len(some) * n)
        if costs.max() < SAFE_MEANS[1]:
            means[lo : lo + step] = assign_batch(costs.reshape(-1, n, n)).costs / n
    return means
