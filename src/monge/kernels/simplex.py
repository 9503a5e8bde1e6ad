"""The network simplex method for transport, pricing only the pairs on the shortlists.

Source: Ahuja, Magnanti and Orlin, "Network Flows" (1993), chapter 11. The tree is kept strongly feasible
(Cunningham, 1976), so it cannot cycle: a pair without flow always has the row as the child.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import (
    WIDTH,
    Lanes,
    below,
    count_bits,
    equal,
    first_bit,
    gather,
    gather_via,
    greatest,
    least,
    load,
    splat,
    where,
)
from monge.kernels.rows import HUGE, CostRows
from monge.kernels.shortlist import Scratch, Shortlists, list_values, refresh
from monge.kernels.tour import Tour, attach, gather_tour, is_frayed, open_tour, rehang


class Tree(NamedTuple):
    """A spanning tree over m columns (nodes 0 to m - 1) and the rows (node m + i), with a column as its root.

    Rows that are leaves may stay off its tour, and no row has a stored price, so a thin problem pivots in time that
    depends on its short side only. A pair with an infinite `cost` is artificial, and costs the big M
    more than its ends' guessed prices, which keeps the prices near a good guess.
    """

    parent: Indices
    flow: Floats  # on the pair of a node and its parent
    cost: Floats
    stop: Indices  # that pair's, on the way down the tour; negated if it is off the tour
    guess: Floats  # each node's price before the first pivot
    marks: Indices
    work: Indices  # (3, nodes)
    counts: Indices  # columns, rows that joined the tour, last block priced, last mark


class Basis(NamedTuple):
    """Allowed pairs from an earlier tree, leaves first, with their present costs."""

    rows: Indices
    cols: Indices
    costs: Floats


@kernel
def follow_basis(basis: Basis, price: Floats, held: Floats, priced: Bools) -> None:
    """From the top of each part down, move the prices so that every pair is tight. Rows' `held` values start NaN."""
    for k in range(len(basis.rows) - 1, -1, -1):
        i, j = basis.rows[k], basis.cols[k]
        if held[i] != held[i]:
            held[i] = basis.costs[k] + price[j]
        elif not priced[j]:
            price[j] = held[i] - basis.costs[k]
        priced[j] = True


def count_stops(n: int, m: int) -> int:
    return m + 2 * (n + m) + 2


def new_tree(n: int, m: int) -> Tree:
    indices, (flow, cost, guess) = np.zeros((5, n + m + WIDTH), np.uint32), np.zeros((3, n + m))
    cost[:] = np.inf
    parent, stop, marks = indices[0, : n + m], indices[1].view(np.int32), np.zeros(n + m, np.int64)
    return Tree(parent, flow, cost, stop, guess, marks, indices[2:], np.array([m, 0, 0, 0]))


@inline
def _hang(tree: Tree, child: int, parent: int, flow: float, cost: float) -> None:
    tree.parent[child], tree.flow[child], tree.cost[child] = parent, flow, cost


@kernel
def plant(lists: Shortlists, tree: Tree, basis: Basis, left: Floats, reaches: Floats) -> None:
    """Build a first tree: fill the `basis`, then the rows' best listed columns, and move the rest on artificial pairs.

    `left` starts as each node's mass, which must be positive. In each turn, rows go only one of `reaches` beyond their
    best value. Whichever end of a pair runs out becomes the child.
    """
    m, nodes = tree.counts[0], len(left)
    done, following, waiting = tree.work[0], tree.work[1], tree.work[2]
    for node in range(nodes):
        done[node], tree.parent[node], following[node] = 0, node, 0
        best = least(list_values(lists, node - m)) if node >= m else -lists.price[node]
        tree.guess[node] = best if best < HUGE else 0.0
    # On a tie the column becomes the child, which brings back a strongly feasible tree with its pairs without flow.
    for k in range(len(basis.rows)):
        row, j = m + basis.rows[k], basis.cols[k]
        if not done[row] and not done[j]:
            _fill(tree, left, row, j, basis.costs[k], left[row] < left[j])
    for reach in reaches:
        for row in range(m, nodes):
            values = splat(np.inf) if done[row] else list_values(lists, row - m)
            while not done[row] and least(values) <= tree.guess[row] + reach:
                k = first_bit(equal(values, least(values)))
                values = where(1 << k, np.inf, values)
                j, cost = lists.cols[row - m, k], lists.costs[row - m, k]
                if not done[j] and left[j] > 0:
                    _fill(tree, left, row, as_int(j), cost, left[row] <= left[j])
    # Each row that is left queues at its best column, and meets the nearest open one: that keeps the cycles short.
    for row in range(m, nodes):
        if not done[row]:
            values = list_values(lists, row - m)
            j = lists.cols[row - m, first_bit(equal(values, least(values)))]
            following[row], following[j] = following[j], row
    count = 0
    for j in range(m):
        node = j
        while node == j or node >= m:
            while count and not done[node] and (node < m) != (waiting[count - 1] < m):
                other = as_int(waiting[count - 1])
                row, col = max(node, other), min(node, other)
                if left[col] > 0:
                    _fill(tree, left, row, col, np.inf, left[row] <= left[col])
                elif node < m:
                    break
                count -= done[other] or (other < m and left[other] == 0)
            if not done[node] and (node >= m or left[node] > 0):
                waiting[count] = node
                count += 1
            node = as_int(following[node]) if following[node] else -1
    # Rounding may leave any node open. Every open column has a row below it, unless its mass is mere rounding.
    root = -1
    for j in range(m):
        root = j if not done[j] and (root < 0 or left[j] > left[root]) else root
    if root < 0:
        root = tree.marks[0]
        _hang(tree, tree.parent[root], root, tree.flow[root], tree.cost[root])
        tree.parent[root] = root
    for row in range(m, nodes):
        if tree.parent[row] == row:
            _hang(tree, row, root, left[row], np.inf)
        top = tree.parent[row]
        if top != root and tree.parent[top] == top:
            _hang(tree, top, row, tree.flow[row], tree.cost[row])
            _hang(tree, row, root, 0.0, np.inf)
    for j in range(m):
        if j != root and tree.parent[j] == j:
            _hang(tree, j, m, left[j], np.inf)
    tree.marks[0] = 0


@inline
def _fill(tree: Tree, left: Floats, row: int, j: int, cost: float, is_row_spent: bool) -> None:
    child, parent = (row, j) if is_row_spent else (j, row)
    _hang(tree, child, parent, left[child], cost)
    left[parent] -= left[child]
    tree.work[0, child], tree.marks[0] = 1, j


@kernel
def arrange(lists: Shortlists, tree: Tree, tour: Tour, big_m: float) -> float:
    """From the parents alone, rebuild the tour and the prices, free of past rounding. Returns the prices' size."""
    m, nodes = tree.counts[0], len(tree.parent)
    parent, price, stops = tree.parent, lists.price, tour.stops[0]
    children, upwards, size = tree.work[0], tree.work[1], tree.work[2]
    for node in range(nodes):
        children[node], size[node] = 0, 2 + (node < m)
    for node in range(nodes):
        children[parent[node]] += 1
    count = 0
    for node in range(nodes):
        if children[node] == 0:
            upwards[count] = node
            count += 1
            if node >= m:
                size[node] = 0
    root = 0
    for turn in range(nodes - 1):
        node = upwards[turn]
        above = parent[node]
        size[above] += size[node]
        children[above] -= 1
        upwards[count] = above
        count += children[above] == 0
        root = above
    filled, scale = children, 0.0
    stops[0], filled[root], price[root], tree.counts[1] = root, 1, 0.0, 0
    open_tour(tour, as_int(size[root]) - 2)
    for turn in range(nodes - 2, -1, -1):
        node = as_int(upwards[turn])
        above, down = parent[node], (m + 1 & -2) + 2 * node
        tree.stop[node] = down if size[node] else -down
        if size[node]:
            first = as_int(filled[above])
            stops[first], stops[first + 1], stops[first + size[node] - 1] = down, node, down ^ 1
            filled[node], filled[above] = first + 1 + (node < m), first + size[node]
        if node < m:
            price[node] = price[parent[above]] + (_cost(tree, above, big_m) - _cost(tree, node, big_m))
            scale = max(scale, abs(price[node]))
    return scale


@inline
def _cost(tree: Tree, node: int, big_m: float) -> float:
    cost = tree.cost[node]
    return tree.guess[node] + tree.guess[tree.parent[node]] + big_m if cost == np.inf else cost


@inline
def _limit(held: float, tolerance: float) -> float:
    """The value under which a pair improves the plan, for a row that holds this value."""
    return held - (tolerance + abs(held) * 2.0**-50)


@inline
def _pivot(tree: Tree, tour: Tour, price: Floats, row: int, j: int, cost: float, gain: float) -> int:
    """Bring the pair of `row` and column j into the tree. Returns the work done."""
    parent, flow, marks, m = tree.parent, tree.flow, tree.marks, tree.counts[0]
    from_row, from_column = tree.work[0], tree.work[1]

    # Both ends climb until one meets the other's mark. Along either path, every other pair loses flow, the first too.
    left, right, first, steps = np.uint32(row), np.uint32(j), tree.counts[3] + 2, 0
    while True:
        from_row[steps], from_column[steps] = left, right
        if marks[left] >= first:
            if marks[left] & 1:
                rows_up, columns_up = steps, (marks[left] - first) >> 1
                break
        else:
            marks[left] = first + 2 * steps
        if marks[right] >= first:
            if not marks[right] & 1:
                rows_up, columns_up = (marks[right] - first) >> 1, steps
                break
        else:
            marks[right] = first + 2 * steps + 1
        left, right, steps = parent[left], parent[right], steps + 1
    tree.counts[3] = first + 2 * steps
    amount, cut = np.inf, 0
    for k in range(0, rows_up, 2):
        cut = k if flow[from_row[k]] < amount else cut
        amount = min(flow[from_row[k]], amount)
    for k in range(0, columns_up, 2):
        cut = ~k if flow[from_column[k]] <= amount else cut
        amount = min(flow[from_column[k]], amount)
    if amount > 0:
        for path in from_row[:rows_up], from_column[:columns_up]:
            signed = amount
            for k in range(len(path)):
                signed = -signed
                flow[path[k]] += signed

    if tree.stop[row] < 0:
        if cut == 0:
            _hang(tree, row, j, amount, cost)
            return 2 * steps
        tree.stop[row] = -tree.stop[row]
        attach(tour, as_int(tree.stop[row]), as_int(parent[row]))
        tree.counts[1] += 1

    # The subtree below the cut turns over, so that the entering end is its top, and hangs from the other end.
    stem, above, top, anchor, change = from_row, j, as_int(tree.stop[row]), j, -gain
    if cut < 0:
        stem, above, top, anchor, change, cut = from_column, row, j, top, gain, ~cut
    stop = as_int(tree.stop[stem[cut]])
    work = rehang(tour, stop, top, anchor, change)
    for k in range(cut + 1):
        node = as_int(stem[k])
        parent[node], above = above, node
        flow[node], amount = amount, flow[node]
        tree.cost[node], cost = cost, tree.cost[node]
        tree.stop[node], stop = stop, as_int(tree.stop[node]) ^ 1
    if is_frayed(tour):
        gather_tour(tour, price, m)
    return 2 * steps + 2 * work + 20


@inline
def _offers(lists: Shortlists, tree: Tree, tour: Tour, i: int, big_m: float) -> tuple[float, Lanes]:
    """The value that row i holds, and those on its list."""
    row = tree.counts[0] + i
    held = _cost(tree, row, big_m) + lists.price[tree.parent[row]] + tour.offset[tour.chunk[tree.parent[row]]]
    return held, list_values(lists, i) + gather_via(tour.offset, tour.chunk, lists.cols, i * WIDTH)


@inline
def _look_again(cost: CostRows, i: int, lists: Shortlists, tour: Tour, scratch: Scratch) -> int:
    """Refresh a list between pivots. Returns the work done."""
    for j in range(cost.width):
        scratch.prices[j] = lists.price[j] + tour.offset[tour.chunk[j]]
    refresh(cost, i, Shortlists(lists.cols, lists.costs, lists.bound, scratch.prices), scratch, as_int(0))
    return 101 + cost.effort // 4 + cost.width // 2


@kernel
def improve(
    cost: CostRows, scratch: Scratch, lists: Shortlists, tree: Tree, tour: Tour, heavy: Bools, big_m: float,
    tolerance: float, block: int, leap: int, scanning: bool, budget: int,
) -> bool:  # fmt: skip
    """Pivot on the best pair of each `block` of rows. Returns whether no list can improve the plan any more.

    Blocks are visited `leap` apart, which must be coprime to their number: in the rows' own order, two groups that
    improve by turns would cost a sweep for each pivot. If `scanning`, one row of each block is scanned anew. A `heavy`
    row needs more columns than a list holds, so it keeps its turn, and is scanned whenever its list runs dry.
    Stops early once `budget` is spent, or when many leaves have gathered on the tour. Prices rise and fall, so the
    lists' bounds mean nothing here, and `cost` must have no boxes. Call `arrange` before and after.
    """
    m, n = tree.counts[0], len(lists.bound)
    blocks, turn, quiet, staying, fresh = (n + block - 1) // block, tree.counts[2], 0, -1, False
    gather_tour(tour, lists.price, m)
    while quiet < blocks and budget > 0 and tree.counts[1] < 2 * m + n // 32:
        lo, hi, stale = staying, staying + 1, staying if fresh else -1
        if staying < 0:
            turn, quiet = (turn + leap) % blocks, quiet + 1
            lo, hi = turn * block, min(turn * block + block, n)
            stale = lo + budget % (hi - lo) if scanning else -1
            stale = cost.last if lo <= cost.last < hi else stale
        if stale >= 0:
            budget -= _look_again(cost, stale, lists, tour, scratch)
        gain, best = 0.0, -1
        for i in range(lo, hi):
            held, values = _offers(lists, tree, tour, i, big_m)
            margin = _limit(held, tolerance) - least(values)
            best = i if margin > gain else best
            gain = max(margin, gain)
        budget -= 8 * (hi - lo)
        if best >= 0:
            held, values = _offers(lists, tree, tour, best, big_m)
            k, quiet = first_bit(equal(values, least(values))), 0
            j, paid = as_int(lists.cols[best, k]), lists.costs[best, k]
            budget -= _pivot(tree, tour, lists.price, m + best, j, paid, held - least(values))
            staying, fresh = best if heavy[best] else -1, False
        else:
            staying, fresh = -1 if fresh else staying, not fresh and staying >= 0
    tree.counts[2] = turn
    return quiet >= blocks


@kernel
def admit(
    lists: Shortlists, found: Shortlists, tree: Tree, steady: Floats, big_m: float, tolerance: float, marked: Bools
) -> int:
    """Keep the mark on the rows for which a scan `found` pairs that improve the plan, list those, and count the rows.

    A tree's prices swing widely, and at them many rows find the same few columns. So new pairs take at most half of a
    list, in place of those that are worst at the steadier prices `steady`.
    """
    count = 0
    for i in range(len(marked)):
        if marked[i]:
            row, values = tree.counts[0] + i, list_values(found, i)
            better = below(values, _limit(_cost(tree, row, big_m) + lists.price[tree.parent[row]], tolerance))
            marked[i], count = better != 0, count + (better != 0)
            listed = load(lists.costs, i * WIDTH) + gather(steady, lists.cols, i * WIDTH) if better else values
            for _ in range(min(count_bits(better), WIDTH // 2)):
                new, old = first_bit(equal(values, least(values))), first_bit(equal(listed, greatest(listed)))
                lists.cols[i, old], lists.costs[i, old] = found.cols[i, new], found.costs[i, new]
                values, listed = where(1 << new, np.inf, values), where(1 << old, -np.inf, listed)
    return count
