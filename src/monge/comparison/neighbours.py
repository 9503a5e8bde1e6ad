"""Rows that are too far from the other side, and rows that are too near."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from monge.arrays import Floats, Indices
from monge.comparison.pool import Pool, Rows
from monge.comparison.results import Copies, Unmatched

Namer = Callable[[Indices], list[Any]]

_ANCHORS, _PROBES = 2000, 1000  # rows of the reference that show how far apart its rows usually are
_CHECKED = 200_000  # rows a side
_WORK = 1 << 29  # pairs times their numbers that one search may spend beyond its anchors
_CELLS = 1 << 18  # of one block of costs
_EXAMPLES = 5


def two_nearest(pool: Pool, rows: Indices, among: Indices) -> Floats:
    """The squared distances from each row to its two nearest other rows, shape (2, rows)."""
    taken, best = pool.take(rows), np.full((2, len(rows)), np.inf)
    step, everyone = max(_CELLS // len(rows), 64), np.arange(len(rows))
    places = np.full(len(pool), -1)
    places[among] = np.arange(len(among))
    places = places[rows]
    for lo in range(0, len(among), step):
        some = among[lo : lo + step]
        costs = taken.costs(pool.take(some))
        itself = np.flatnonzero((places >= lo) & (places < lo + step))
        costs[itself, places[itself] - lo] = np.inf
        nearest = costs.argmin(1)
        first = costs[everyone, nearest]
        costs[everyone, nearest] = np.inf
        best = np.sort(np.vstack([best, first, costs.min(1)]), axis=0)[:2]
    return best.clip(0)


def find_unmatched(pool: Pool, sides: tuple[Indices, Indices], side: int, name: Namer) -> Unmatched:
    """The rows of one side that are farther from the other than rows of the reference are from each other.

    One in a hundred is that far by chance. If no more than that are, only those far beyond any chance are listed.
    """
    reference, rows, anchors = _once(sides[0]), _once(sides[side])[:_CHECKED], _once(sides[1 - side])
    checked = len(rows)
    rows = rows[pool.tallies[1 - side][pool.identities[rows]] == 0]
    distances = np.zeros(len(rows))
    if len(rows) and len(reference) > 1:
        probes = reference[-_PROBES:]
        usual = two_nearest(pool, probes, reference[: max(min(len(anchors), _ANCHORS), 2)])[0]
        if pool.weights is not None:  # a row that counts twice has a twin
            usual = usual * (pool.weights[probes] < 2)
        reach = np.quantile(usual, 0.99, method="higher") * (1 + 1e-4) + 1e-5  # room for float32
        rows, distances = _beyond(pool, rows, anchors, reach)
        chance = 0.01 + 1 / len(usual)
        if len(rows) / checked < chance + 4 * math.sqrt(chance / min(checked, len(usual))):
            wild = distances > max(3 * np.quantile(usual, 0.998, method="lower"), 4 * reach, 1)
            rows, distances = rows[wild], distances[wild]
    rows = rows[np.argsort(-distances, kind="stable")]
    examples = [{each.name: each.show(each.values[row]) for each in pool.features} for row in rows[:_EXAMPLES]]
    return Unmatched(name(rows), len(rows), checked, examples)


def _once(rows: Indices) -> Indices:
    """The rows without the repeats that weights make, in the same order."""
    return rows if np.bincount(rows).max() == 1 else rows[np.sort(np.unique(rows, return_index=True)[1])]


def _beyond(pool: Pool, rows: Indices, anchors: Indices, reach: float) -> tuple[Indices, Floats]:
    """The rows with no anchor in reach, and their least costs. Most rows find one among the first few anchors."""
    taken, least = pool.take(rows).narrowed(), np.full(len(rows), np.inf)
    width, work, lo = taken.coordinates.shape[1] + len(taken.codes) + 8, 0, 0
    while len(rows) and lo < len(anchors) and (lo < _ANCHORS or work < _WORK):
        some = pool.take(anchors[lo : (lo := lo + min(max(lo, 32), 4096))])
        least = np.minimum(least, _least(taken, some.narrowed()))
        work += len(rows) * len(some) * width
        far = np.flatnonzero(least > reach)
        rows, taken, least = rows[far], taken[far], least[far]
    return rows, least


def _least(rows: Rows, anchors: Rows) -> Floats:
    step = max(_CELLS // len(anchors), 1)
    return np.concatenate([anchors.costs(rows[lo : lo + step]).min(0) for lo in range(0, len(rows), step)])


def find_copies(pool: Pool, sides: tuple[Indices, Indices], name: Namer) -> Copies:
    """Count exact copies among all rows. In a sample, count rows three times nearer to one row than to any other."""
    reference, other = sides
    in_reference = pool.tallies[0][pool.identities]
    exact = np.flatnonzero(in_reference[pool.count :]) + pool.count
    share, expected = len(exact) / len(other), float((in_reference[: pool.count] > 1).mean())
    distinct = pool.distinct(reference)
    size = min(max(2_000_000 // len(distinct), 100), _PROBES)
    probes = other[in_reference[other] == 0][:size], reference[in_reference[reference] == 1][:size]
    near = [0.0, 0.0]
    if len(distinct) > 2 and all(map(len, probes)):
        first, second = two_nearest(pool, np.concatenate(probes), distinct)
        near = [float(part.mean()) for part in np.split(9 * first < second, [len(probes[0])])]
    copied = _is_more((share, expected), (len(other), len(reference))) or _is_more(near, list(map(len, probes)))
    return Copies(name(exact), len(exact), share, expected, near[0] * (1 - share), near[1] * (1 - expected), copied)


def _is_more(shares: Sequence[float], counts: Sequence[int]) -> bool:
    """Whether a share is beyond chance. Twins come in twos, so the expected share counts for half of its rows."""
    (share, expected), (count, expected_count) = shares, counts
    if share <= expected:
        return False
    pooled = (share * count + expected * expected_count) / (count + expected_count)
    return share - expected > 3 * math.sqrt(pooled * (1 - pooled) * (1 / count + 2 / expected_count))
