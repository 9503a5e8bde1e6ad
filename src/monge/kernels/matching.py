"""A partial matching of rows to columns, and the steps on it that auction and augmenting paths share."""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import equal, first_bit, least
from monge.kernels.rows import HUGE, SPARSE, CostRows, row_columns, row_values
from monge.kernels.shortlist import Scratch, Shortlists, list_values, refresh

FREE = -1
HUGE_LEAD = 1e3  # epsilons; a bid is capped here, so that a huge second choice cannot swamp the small costs


class Matching(NamedTuple):
    """There are no more rows than columns. It is optimal when every row holds a column of its least value and every
    free column has the lowest price, `floor`."""

    col_of: Indices
    row_of: Indices
    paid: Floats  # the cost of each row's pair
    waiting: Indices  # a ring of the rows without a column
    ring: Indices  # where that ring starts, and how many it holds
    floor: Floats  # one value


def new_matching(n: int, m: int) -> Matching:
    indices = np.full(2 * n + m + 2, FREE)
    floats = np.zeros(n + 1)
    return Matching(indices[:n], indices[n : n + m], floats[:n], indices[n + m : -2], indices[-2:], floats[n:])


@inline
def rounding(value: float, price: float) -> float:
    """Within this, values tie. Sorting out ties that only rounding broke would take a search of the whole cost."""
    return (abs(value) + abs(price)) * 2.0**-49


@inline
def scan_work(cost: CostRows) -> int:
    """What a scan of one row costs, in the unit of all budgets: one look at a list."""
    return 4 + cost.effort // 128


@kernel
def release_rows(
    lo: int, hi: int, scratch: Scratch, cost: CostRows, lists: Shortlists, matching: Matching, epsilon: float
) -> None:
    """Free each row whose column is more than `epsilon` from its best, and leave each free row a list with its best."""
    for i in range(lo, hi):
        j = matching.col_of[i]
        held = np.inf if j == FREE else matching.paid[i] + lists.price[j] - epsilon
        best = least(list_values(lists, i))
        if lists.bound[i] < min(best, held):
            refresh(cost, i, lists, scratch, as_int(0))
            best = least(list_values(lists, i))
        if best < held and j != FREE:
            matching.col_of[i] = matching.row_of[j] = FREE


@kernel
def line_up(lists: Shortlists, matching: Matching, greedy: bool) -> int:
    """Queue the free rows and count them. If `greedy`, a row first takes any free column of its least value."""
    col_of, row_of, count = matching.col_of, matching.row_of, 0
    for i in range(len(col_of)):
        if greedy and col_of[i] == FREE:
            values = list_values(lists, i)
            bits = equal(values, least(values)) if least(values) < HUGE else 0
            while bits:
                k = first_bit(bits)
                bits &= bits - 1
                j = lists.cols[i, k]
                if row_of[j] == FREE:
                    col_of[i], row_of[j], matching.paid[i] = j, i, lists.costs[i, k]
                    break
        matching.waiting[count] = i
        count += col_of[i] == FREE
    matching.ring[0], matching.ring[1] = 0, count
    return count


@kernel
def find_offers(
    lo: int, hi: int, scratch: Scratch, cost: CostRows, lists: Shortlists, matching: Matching, offers: Floats
) -> None:
    """Raise each column's offer to the price at which one of these rows would like it as well as its best.

    Assumes: matched rows are at their best, and the lists of free rows hold theirs.
    """
    for i in range(lo, hi):
        best = least(list_values(lists, i))
        row, m = row_values(cost, i, scratch.costs)
        if best > HUGE:
            continue
        if cost.kind == SPARSE:
            stored = row_columns(cost, i)
            for k in range(m):
                offers[stored[k]] = max(offers[stored[k]], best - row[k])
        else:
            for j in range(m):
                offers[j] = max(offers[j], best - row[j])
