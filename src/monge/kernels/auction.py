"""The auction, which finds prices that are nearly optimal.

Source: Bertsekas, "Auction algorithms for network flow problems: a tutorial introduction" (1992).
"""

import numpy as np

from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import equal, first_bit, least, where
from monge.kernels.matching import FREE, HUGE_LEAD, Matching, scan_work
from monge.kernels.rows import HUGE, CostRows
from monge.kernels.shortlist import Scratch, Shortlists, list_values, refresh


@inline
def _raise_floor(lists: Shortlists, matching: Matching, epsilon: float, head: int, count: int, spare: int) -> int:
    """Lift the floor towards the dearest free column, and queue the rows whose columns it overtakes.

    The floor acts as one bidder for all the spare columns. Returns how many rows wait then, or -1 if few free
    columns are above the floor.
    """
    row_of, price, floor = matching.row_of, lists.price, matching.floor[0]
    dearest_free, cheapest_held, stranded = floor, np.inf, 0
    for j in range(len(row_of)):
        dearest_free = max(dearest_free, price[j] if row_of[j] == FREE else floor)
        cheapest_held = min(cheapest_held, np.inf if row_of[j] == FREE else price[j])
        stranded += (row_of[j] == FREE) & (price[j] > floor)
    if stranded <= count + spare:
        return -1
    floor = matching.floor[0] = min(dearest_free, cheapest_held + epsilon)
    for j in range(len(row_of)):
        if price[j] < floor:
            price[j] = floor
            if row_of[j] != FREE:
                matching.waiting[(head + count) % len(matching.col_of)] = row_of[j]
                matching.col_of[row_of[j]] = FREE
                row_of[j] = FREE
                count += 1
    return count


@kernel
def bid(
    cost: CostRows, lists: Shortlists, scratch: Scratch, matching: Matching, epsilon: float, spare: int, budget: int
) -> int:
    """Let waiting rows outbid each other, by at least `epsilon`, until at most `spare` wait or `budget` is spent.

    Invariant: each matched row's value is within `epsilon` of its best, and prices only rise. A bid takes half of
    the row's margin, which lets most rows keep their column when epsilon shrinks. Returns the budget left.
    """
    col_of, row_of, waiting, price = matching.col_of, matching.row_of, matching.waiting, lists.price
    n = len(col_of)
    head, count = matching.ring[0], matching.ring[1]
    while budget > 0:
        if count <= spare:
            queued = _raise_floor(lists, matching, epsilon, head, count, spare) if n < len(row_of) else -1
            if queued < 0:
                break
            count, budget = queued, budget - 1 - len(row_of) // 16
            continue
        i = waiting[head]
        values = list_values(lists, i)
        best = least(values)
        if best > lists.bound[i]:
            refresh(cost, i, lists, scratch, as_int(0))
            budget -= scan_work(cost)
            continue
        budget -= 1
        if best > HUGE:
            budget = 0
            break
        k = first_bit(equal(values, best))
        margin = min(least(where(1 << k, np.inf, values)), lists.bound[i]) - best
        j = lists.cols[i, k]
        price[j] += min(margin, HUGE_LEAD * epsilon) / 2 + epsilon
        loser = row_of[j]
        col_of[i], row_of[j], matching.paid[i] = j, i, lists.costs[i, k]
        tail = head + count
        waiting[tail - n if tail >= n else tail] = loser
        head = head + 1 if head + 1 < n else 0
        if loser == FREE:
            count -= 1
        else:
            col_of[loser] = FREE
    matching.ring[0], matching.ring[1] = head, count
    return budget
