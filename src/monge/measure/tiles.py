"""The work of `pairwise`: samples in groups, and the distances between two groups."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.costs import Points
from monge.kernels.distances import fill_rows
from monge.kernels.rows import SQUARED, CostRows
from monge.kernels.small_transport import Targets, least_totals, new_tree
from monge.measure.wasserstein import measure_wasserstein
from monge.solve.assign import SMALL
from monge.solve.batch import assign_batch
from monge.solve.entropic.gibbs import padded
from monge.solve.line import pair_in_order
from monge.solve.precision import HEADROOM

TILE_SECONDS = 0.25  # long beside a scheduler's overhead, and short enough to wait for or to lose
_FEWEST_GROUPS = 12
_STACKED = 1 << 18  # costs at a time, which stay in the cache
_PRODUCTS_FROM = 48  # coordinates; from here, a matrix product repays its setting up
_LARGEST = 1e250


class Cloud:
    """Checked points, sorted if they lie on a line, with positive weights or None for equal ones."""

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
    most, start, held = min(math.sqrt(TILE_SECONDS), shares.sum() / _FEWEST_GROUPS), 0, 0.0
    for k, share in enumerate(shares.tolist(), 1):
        held += share
        if held >= most or k == len(clouds):
            yield slice(start, k)
            start, held = k, 0.0


def solve_tile(rows: Group, cols: Group, wanted: Bools, p: float) -> Floats:
    """The wanted distances, row by row. Small pairs take a few compiled calls, and `wasserstein` takes the rest."""
    means, others = np.full(wanted.shape, np.nan), [_Ready(cloud) for cloud in cols.clouds]
    sizes, uniform = np.array([len(y.points) for y in others]), np.array([y.uniform for y in others])
    with np.errstate(all="ignore"):
        packed = cache(lambda: _pack(others))
        for x, own, row in zip(map(_Ready, rows.clouds), means, wanted, strict=True):
            n, d = x.points.shape
            alike, small = uniform & (sizes == n) & x.uniform, row & ((n * sizes <= SMALL) | (d == 1))
            own[small & alike] = _one_to_one(x, [others[j].points for j in np.flatnonzero(small & alike)], p)
            rest = np.flatnonzero(small & ~alike)
            if d == 1:
                own[rest] = [_in_order(x, others[j], p) for j in rest]
            elif len(rest):
                _by_simplex(x, others, packed(), rest, p, own)
    sure = (means > 1e-125) & (means < _LARGEST)  # elsewhere, a power may have left the range of float64
    found = np.where(sure, means, 0.0) ** (1 / p)
    for i, j in np.argwhere(wanted & ~sure).tolist():
        ours, theirs = rows.clouds[i], cols.clouds[j]
        found[i, j] = measure_wasserstein(ours.points, theirs.points, ours.weights, theirs.weights, p, None)[0]
    return found[wanted]


class _Ready:
    """A cloud as the compiled calls read it."""

    def __init__(self, cloud: Cloud) -> None:
        n, self.uniform = len(cloud.points), cloud.weights is None
        # Points in order, as pixels are, make a poor first plan. On a line, they must stay sorted.
        order = _scattered(n) if cloud.points.shape[1] > 1 and n <= SMALL else slice(None)
        self.points = np.ascontiguousarray(cloud.points[order])
        self.masses = np.full(n, 1 / n) if cloud.weights is None else cloud.weights[order] / cloud.weights.sum()

    @cached_property
    def centre(self) -> Floats:
        return np.einsum("i,ij", self.masses, self.points)  # type: ignore[no-any-return]

    @cached_property
    def by_axis(self) -> Floats:
        return np.ascontiguousarray(self.points.T)


@lru_cache(maxsize=1024)
def _scattered(n: int) -> Indices:
    return np.argsort(np.arange(n) * 0.618033988749895 % 1)


def _pack(clouds: list[_Ready]) -> Targets:
    return Targets(
        np.cumsum([0, *(len(each.points) for each in clouds)]),
        np.concatenate([each.masses for each in clouds]),
        np.concatenate([each.by_axis.ravel() for each in clouds]),
        np.array([each.centre for each in clouds]),
    )


def _in_order(x: _Ready, y: _Ready, p: float) -> float:
    rows, cols, amounts = pair_in_order(x.masses, y.masses, 1.0)
    return float(np.sum(np.abs(x.points[rows, 0] - y.points[cols, 0]) ** p * amounts))


def _by_simplex(x: _Ready, others: list[_Ready], packed: Targets, wanted: Indices, p: float, means: Floats) -> None:
    """Write the least mean costs to the wanted clouds, or NaN."""
    (n, d), width = x.points.shape, padded(int(np.diff(packed.starts)[wanted].max()))
    source = CostRows(SQUARED, 0, 0, x.points.ctypes.data, d, power=p / 2)
    work, tree = np.empty(n * width), new_tree(n + width)
    if d < _PRODUCTS_FROM:
        least_totals(source, x.masses, x.centre, packed, wanted, False, HEADROOM, work, tree, means)
        return
    for k, j in enumerate(wanted):
        m = len(others[j].points)
        work[: n * padded(m)].reshape(n, -1)[:, :m] = Points.to_power(x.points, others[j].points, p).block(0, n)
        least_totals(source, x.masses, x.centre, packed, wanted[k : k + 1], True, HEADROOM, work, tree, means)


def _one_to_one(x: _Ready, others: list[Floats], p: float) -> Floats:
    """The least mean costs to clouds of the same size, or NaN."""
    (n, d), means = x.points.shape, np.full(len(others), np.nan)
    step = max(_STACKED // (n if d == 1 else n * n), 1)
    for lo in range(0, len(others), step):
        some = np.stack(others[lo : lo + step])
        if d == 1:
            means[lo : lo + step] = (np.abs(some - x.points) ** p).mean((1, 2))
            continue
        if d < _PRODUCTS_FROM:
            source = CostRows(SQUARED, n, n, some.ctypes.data, d, x.by_axis.ctypes.data, 0, p / 2)
            costs = np.empty((len(some) * n, n))
            fill_rows(0, len(costs), source, costs.ctypes.data, costs.strides[0])
        else:
            costs = Points.to_power(some.reshape(-1, d), x.points, p).block(0, len(some) * n)
        if costs.max() < _LARGEST:
            means[lo : lo + step] = assign_batch(costs.reshape(-1, n, n)).costs / n
    return means
