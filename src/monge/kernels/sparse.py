"""Assignment in one call, on compressed rows that are so short that a shortlist would only copy them.

Source: Jonker and Volgenant (1987): bids without a least step, then shortest augmenting paths. Both are quick only
while conflicts stay local, as they do in tracking, so the kernel gives up if they spread.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import address_of, choose, float64_at, int64_at
from monge.kernels.matching import FREE
from monge.kernels.rows import HUGE
from monge.kernels.small import FAILED

VECTORS = 10  # arrays in `_Work`, each as long as the longer side and one more
_FEW_ROWS = 360  # among so few, even searches that reach them all are quicker than the auction
_BUDGET_FOR_FEW, _BUDGET, _BUDGET_A_ROW = 400_000, 20_000, 20  # reads of an open column
_WIDE = 48  # more open columns than settled ones show a search that spreads fast, as in a random graph


class _Work(NamedTuple):
    price: Floats
    distance: Floats  # infinity until a search reaches the column, and minus infinity once it is settled
    settled_at: Floats
    paid: Floats  # by row
    via_cost: Floats
    via_row: Indices
    reached: Indices  # the settled columns, then the open ones
    col_of: Indices
    row_of: Indices
    outbid: Indices


@inline
def _bid(starts: Indices, columns: Indices, values: Floats, sign: float, limit: float, w: _Work, m: int) -> float:
    """Each row takes its best column and raises its price by its lead. Then the outbid get as many bids between them.

    A row's first bid also checks it, which saves a pass. Returns the least size of a cost that is not 0; or NaN if an
    index is out of range or repeated, or a cost is huge or no number.
    """
    n = len(starts) - 1
    finest, turn, losers = np.inf, 0, 0
    while turn < n + min(losers, n):
        i = turn if turn < n else w.outbid[turn - n]
        turn += 1
        if not 0 <= starts[i] <= starts[i + 1] <= min(len(columns), len(values)):
            return np.nan
        best = second = np.inf
        place = 0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = columns[k]
            if turn <= n:
                if not (0 <= j < m and w.via_row[j] != i and abs(values[k]) < HUGE):
                    return np.nan
                w.via_row[j] = i
                finest = min(finest, abs(values[k]) if values[k] else np.inf)
            value = sign * values[k] + w.price[j]
            place = choose(value < best, k, place)
            second = min(max(value, best), second)
            best = min(value, best)
        if best >= limit:
            continue
        j = columns[place]
        loser = w.row_of[j]
        lead = min(second, limit) - best if second < np.inf else 0.0
        if lead > 0 or loser == FREE:
            w.price[j] += lead
            w.col_of[i], w.row_of[j], w.paid[i] = j, i, sign * values[place]
            w.col_of[choose(loser == FREE, n, loser)] = FREE  # the spare place saves an unpredictable branch
            w.outbid[min(losers, n)] = loser
            losers += loser != FREE
    return finest


@inline
def _augment(
    starts: Indices, columns: Indices, values: Floats, sign: float, limit: float, w: _Work, i: int, budget: int
) -> int:
    """Match row i along its shortest path: to a free column, or to a row that leaves its own and pays the limit.

    Returns the budget left, or `FAILED` if there is no path or it is slow to find.
    """
    sink = leaver = FREE
    length, level, offset = np.inf, -np.inf, 0.0
    settled = reached = 0
    while True:
        if offset + limit < length:
            length, sink, leaver = offset + limit, w.col_of[i], i
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = as_int(columns[k])
            through = sign * values[k] + w.price[j] + offset
            if through < min(w.distance[j], length):
                w.via_row[j], w.via_cost[j] = i, sign * values[k]
                if w.row_of[j] == FREE:
                    length, sink, leaver = through, j, FREE
                else:
                    w.reached[reached] = j
                    reached += w.distance[j] == np.inf
                    w.distance[j] = through
        nearest, place = np.inf, 0
        for k in range(settled, reached):
            place = choose(w.distance[w.reached[k]] < nearest, k, place)
            nearest = min(w.distance[w.reached[k]], nearest)
            budget -= 1
            if nearest <= level:  # it ties with the last one settled
                break
        spreads = len(starts) > _FEW_ROWS and reached - 2 * settled > _WIDE and level < nearest < length
        if spreads or budget < 0 or length == nearest == np.inf:
            return FAILED
        if length <= nearest:
            break
        j = w.reached[place]
        w.reached[place], w.reached[settled] = w.reached[settled], j
        w.settled_at[j] = level = nearest
        w.distance[j] = -np.inf
        settled += 1
        i = w.row_of[j]
        offset = level - (w.paid[i] + w.price[j])
    for k in range(reached):
        j = w.reached[k]
        w.price[j] += max(length - w.settled_at[j], 0.0) if k < settled else 0.0
        w.distance[j] = np.inf
    if leaver != FREE:
        w.col_of[leaver] = FREE
    while sink != FREE:
        i = w.row_of[sink] = w.via_row[sink]
        w.paid[i] = w.via_cost[sink]
        w.col_of[i], sink = sink, w.col_of[i]
    return budget


@kernel
def solve_sparse(
    starts: Indices, columns: Indices, values: Floats, sign: float, limit: float, memory: Floats,
    rows: Indices, cols: Indices, chosen: Floats, prices: Floats,
) -> tuple[int, float, float, float]:  # fmt: skip
    """As `solve_at`, for CSR arrays that nobody has checked. It also writes the chosen costs."""
    n = len(starts) - 1
    m = len(prices) - n
    at, size = address_of(memory), 8 * (max(n, m) + 1)
    w = _Work(
        float64_at(at), float64_at(at + size), float64_at(at + 2 * size), float64_at(at + 3 * size),
        float64_at(at + 4 * size), int64_at(at + 5 * size), int64_at(at + 6 * size), int64_at(at + 7 * size),
        int64_at(at + 8 * size), int64_at(at + 9 * size),
    )  # fmt: skip
    for j in range(max(n, m)):
        w.price[j], w.distance[j] = 0.0, np.inf
        w.col_of[j] = w.row_of[j] = w.via_row[j] = FREE
    finest = _bid(starts, columns, values, sign, limit, w, m)
    if finest != finest:
        return FAILED, 0.0, 0.0, 0.0
    budget = _BUDGET_FOR_FEW if n < _FEW_ROWS else _BUDGET
    for i in range(n):
        budget += _BUDGET_A_ROW
        if w.col_of[i] == FREE:
            budget = _augment(starts, columns, values, sign, limit, w, i, budget)
            if budget == FAILED:
                return FAILED, 0.0, 0.0, 0.0

    for j in range(m):
        prices[n + j] = -sign * w.price[j]
    count, paid_in_all, scale = 0, 0.0, 0.0
    for i in range(n):
        j = w.col_of[i]
        paid, price = (limit, 0.0) if j == FREE else (w.paid[i], w.price[j])
        prices[i] = sign * (paid + price)
        scale = max(scale, abs(paid), price)
        if j != FREE:
            rows[count], cols[count], chosen[count] = i, j, sign * paid
            count, paid_in_all = count + 1, paid_in_all + sign * paid
    return count, paid_in_all, scale, finest
