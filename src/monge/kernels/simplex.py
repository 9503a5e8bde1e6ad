"""The network simplex method for transport, pricing only the pairs on the shortlists.

Source: Ahuja, Magnanti and Orlin, "Network Flows" (1993), chapter 11. The tree is kept strongly feasible
(Cunningham, 1976), so it cannot cycle: a pair without flow always has the row as the child.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import WIDTH, below, copy_vector, equal, first_bit, least, move, where
from monge.kernels.rows import HUGE, CostRows
from monge.kernels.shortlist import Scratch, Shortlists, list_values, refresh

OUTSIDE = -1


class Tree(NamedTuple):
    """A spanning tree over m columns (nodes 0 to m - 1) and the rows (node m + i), with a column as its root.

    Nodes lie in `order` with each subtree in one stretch, so a pivot moves stretches and follows no links. Rows that
    are leaves may stay `OUTSIDE` it, and no row has a stored price, so a thin problem pivots in time that depends on
    its short side only. A pair with an infinite `cost` is artificial, and costs the solver's penalty
    more than its ends' guessed prices, which keeps the prices near a good guess.
    """

    parent: Indices
    flow: Floats  # on the pair of a node and its parent
    cost: Floats
    guess: Floats  # each node's price before the first pivot
    size: Indices  # of a node's subtree within `order`
    position: Indices
    order: Indices
    work: Indices  # (3, nodes)
    counts: Indices  # columns, nodes in `order`, last block priced


def new_tree(n: int, m: int) -> Tree:
    indices = np.zeros((7, n + m + WIDTH), np.uint32)
    parent, size, position, order = indices[:4, : n + m]
    size, position = size.view(np.int32), position.view(np.int32)
    return Tree(
        parent,
        np.zeros(n + m),
        np.full(n + m, np.inf),
        np.zeros(n + m),
        size,
        position,
        order,
        indices[4:],
        np.array([m, 0, 0]),
    )


@inline
def _hang(tree: Tree, child: int, parent: int, flow: float, cost: float) -> None:
    tree.parent[child], tree.flow[child], tree.cost[child] = parent, flow, cost


@kernel
def plant(lists: Shortlists, tree: Tree, left: Floats, penalty: float) -> None:
    """Build a first tree: rows fill their best listed columns, and what is left moves on artificial pairs.

    `left` starts as each node's mass, which must be positive. Whichever end of a pair runs out becomes the child.
    """
    m, nodes = tree.counts[0], len(left)
    done = tree.work[0]
    for node in range(nodes):
        done[node], tree.parent[node] = 0, node
        tree.guess[node] = -lists.price[node]
    for row in range(m, nodes):
        values = list_values(lists, row - m)
        tree.guess[row] = least(values) if least(values) < HUGE else 0.0
        while not done[row] and least(values) < tree.guess[row] + penalty:
            k = first_bit(equal(values, least(values)))
            values = where(1 << k, np.inf, values)
            j, cost = lists.cols[row - m, k], lists.costs[row - m, k]
            if not done[j] and left[j] > 0:
                _fill(tree, left, row, j, cost)
    j = 0
    for row in range(m, nodes):
        while not done[row] and j < m:
            if done[j] or left[j] == 0:
                j += 1
            else:
                _fill(tree, left, row, j, np.inf)
    # Rounding may leave any node open. Every open column has a row below it, unless its mass is mere rounding.
    root = -1
    for j in range(m):
        root = j if not done[j] and (root < 0 or left[j] > left[root]) else root
    if root < 0:
        root = tree.work[1, 0]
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


@inline
def _fill(tree: Tree, left: Floats, row: int, j: int, cost: float) -> None:
    child, parent = (row, as_int(j)) if left[row] <= left[j] else (as_int(j), row)
    _hang(tree, child, parent, left[child], cost)
    left[parent] -= left[child]
    tree.work[0, child], tree.work[1, 0] = 1, j


@kernel
def arrange(lists: Shortlists, tree: Tree, penalty: float) -> float:
    """From the parents alone, rebuild the order and the prices, free of past rounding. Returns the prices' size."""
    m, nodes = tree.counts[0], len(tree.parent)
    parent, size, position, price = tree.parent, tree.size, tree.position, lists.price
    children, upwards, filled = tree.work[0], tree.work[1], tree.work[2]
    for node in range(nodes):
        children[node], size[node], position[node] = 0, 1, OUTSIDE
    for node in range(nodes):
        children[parent[node]] += 1
    count = 0
    for node in range(nodes):
        if children[node] == 0:
            upwards[count] = node
            count += 1
            if node >= m and nodes > 4 * m:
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
    position[root], tree.order[0], filled[root], price[root], tree.counts[1] = 0, root, 1, 0.0, size[root]
    scale = 0.0
    for turn in range(nodes - 2, -1, -1):
        node = upwards[turn]
        above = parent[node]
        if size[node]:
            position[node] = filled[above]
            tree.order[filled[above]], filled[node] = node, filled[above] + 1
            filled[above] += size[node]
        if node < m:
            price[node] = price[parent[above]] + (_cost(tree, above, penalty) - _cost(tree, node, penalty))
            scale = max(scale, abs(price[node]))
    return scale


@inline
def _cost(tree: Tree, node: int, penalty: float) -> float:
    cost = tree.cost[node]
    return tree.guess[node] + tree.guess[tree.parent[node]] + penalty if cost == np.inf else cost


@inline
def _limit(lists: Shortlists, tree: Tree, i: int, penalty: float, tolerance: float) -> float:
    """The value under which a pair of row i improves the plan."""
    row = tree.counts[0] + i
    held = _cost(tree, row, penalty) + lists.price[tree.parent[row]]
    return held - (tolerance + abs(held) * 2.0**-50)


@inline
def _shift(tree: Tree, lo: int, hi: int, by: int) -> None:
    """Move `order[lo:hi]` by so many places."""
    source, target, position = tree.order[lo:hi], tree.order[lo + by : hi + by], tree.position
    count = hi - lo
    if 8 * count > len(position):  # a vector sweep over all nodes beats so many scattered writes
        low, high, step = np.int32(lo), np.int32(hi), np.int32(by)
        for node in range(len(position)):
            position[node] += step if (position[node] >= low) & (position[node] < high) else np.int32(0)
    else:
        for k in range(count):
            position[source[k]] += by
    move(target, source, count)


@inline
def _append(target: Indices, count: int, source: Indices, lo: int, hi: int) -> None:
    """Copy `source[lo:hi]` to `target[count:]` in whole vectors, so it may write past the end."""
    while True:
        copy_vector(target, count, source, lo)
        count, lo = count + WIDTH, lo + WIDTH
        if lo >= hi:
            return


@inline
def _pivot(lists: Shortlists, tree: Tree, row: int, j: int, cost: float, gain: float) -> int:
    """Bring the pair of `row` and column j into the tree. Returns the work done."""
    parent, flow, size, position, order = tree.parent, tree.flow, tree.size, tree.position, tree.order
    from_row, from_column, moved = tree.work[0], tree.work[1], tree.work[2]

    # Both ends climb to their common ancestor. Along either path, every other pair loses flow, the first included.
    node, rows_up, target = row, 0, position[j]
    while np.uint32(target - position[node]) >= np.uint32(size[node]):
        from_row[rows_up], node = node, as_int(parent[node])
        rows_up += 1
    apex, node, columns_up = node, j, 0
    while node != apex:
        from_column[columns_up], node = node, as_int(parent[node])
        columns_up += 1
    amount, cut = np.inf, 0
    for k in range(0, rows_up, 2):
        cut = k if flow[from_row[k]] < amount else cut
        amount = min(flow[from_row[k]], amount)
    for k in range(0, columns_up, 2):
        cut = ~k if flow[from_column[k]] <= amount else cut
        amount = min(flow[from_column[k]], amount)
    if amount > 0:
        for k in range(rows_up):
            flow[from_row[k]] += amount if k & 1 else -amount
        for k in range(columns_up):
            flow[from_column[k]] += amount if k & 1 else -amount

    if position[row] == OUTSIDE:
        if cut == 0:
            _hang(tree, row, j, amount, cost)
            return rows_up + columns_up
        place = position[parent[row]] + 1
        _shift(tree, place, tree.counts[1], 1)
        order[place], position[row], size[row], node = row, place, 1, row
        tree.counts[1] += 1
        while parent[node] != node:
            node = as_int(parent[node])
            size[node] += 1

    # The subtree below the cut turns over, so that the entering end is its top, and hangs from the other end.
    stem, stem_up, other, other_up, anchor, change = from_row, rows_up, from_column, columns_up, j, -gain
    if cut < 0:
        stem, stem_up, other, other_up, anchor, change, cut = (
            from_column,
            columns_up,
            from_row,
            rows_up,
            row,
            gain,
            ~cut,
        )
    start, total = as_int(position[stem[cut]]), as_int(size[stem[cut]])
    place = as_int(position[anchor] + size[anchor])
    place = place if place <= start else as_int(position[anchor] + 1)
    for k in range(cut + 1, stem_up):
        size[stem[k]] -= total
    for k in range(other_up):
        size[other[k]] += total
    count, above = 0, anchor
    lo = hi = as_int(position[stem[0]])
    for k in range(cut + 1):
        node = as_int(stem[k])
        first, last = as_int(position[node]), as_int(position[node] + size[node])
        size[node] = total - count
        _append(moved, count, order, first, lo)
        count += lo - first
        _append(moved, count, order, hi, last)
        count += last - hi
        lo, hi = first, last
        parent[node], above = above, node
        flow[node], amount = amount, flow[node]
        tree.cost[node], cost = cost, tree.cost[node]
    if place <= start:
        _shift(tree, place, start, total)
    else:
        _shift(tree, start + total, place, -total)
        place -= total
    landed, price = order[place : place + total], lists.price
    for k in range(total):
        node = moved[k]
        landed[k], position[node] = node, place + k
        price[node] += change
    return rows_up + columns_up + total + abs(place - start) // 8


@kernel
def improve(
    cost: CostRows, scratch: Scratch, lists: Shortlists, tree: Tree, penalty: float, tolerance: float, block: int,
    leap: int, scanning: bool, budget: int,
) -> bool:  # fmt: skip
    """Pivot on the best pair of each `block` of rows. Returns whether no list can improve the plan any more.

    Blocks are visited `leap` apart, which must be coprime to their number: in the rows' own order, two groups that
    improve by turns would cost a sweep for each pivot. If `scanning`, one row of each block is scanned anew.
    Stops early once `budget` is spent, or when many leaves have gathered in the order. Prices rise and fall, so the
    lists' bounds mean nothing here. `lists.price` has a place for every node.
    """
    m, n = tree.counts[0], len(lists.bound)
    blocks, turn, quiet, most = (n + block - 1) // block, tree.counts[2], 0, tree.counts[1] + 2 * m + n // 32
    while quiet < blocks and budget > 0 and tree.counts[1] < most:
        turn = (turn + leap) % blocks
        lo, hi = turn * block, min(turn * block + block, n)
        if scanning:
            refresh(cost, lo + budget % (hi - lo), lists, scratch, as_int(0))
            budget -= 101 + cost.effort // 4
        gain, best = 0.0, -1
        for i in range(lo, hi):
            margin = _limit(lists, tree, i, penalty, tolerance) - least(list_values(lists, i))
            best = i if margin > gain else best
            gain = max(margin, gain)
        budget -= 8 * block
        quiet += 1
        if best >= 0:
            values = list_values(lists, best)
            k = first_bit(equal(values, least(values)))
            gain = _cost(tree, m + best, penalty) + lists.price[tree.parent[m + best]] - least(values)
            budget -= _pivot(lists, tree, m + best, as_int(lists.cols[best, k]), lists.costs[best, k], gain)
            quiet = 0
    tree.counts[2] = turn
    return quiet >= blocks


@kernel
def rescan(
    lo: int, hi: int, scratch: Scratch, cost: CostRows, lists: Shortlists, tree: Tree, penalty: float, tolerance: float,
    marked: Indices,
) -> int:  # fmt: skip
    """Refresh the marked rows among `lo` to `hi`, keep the mark on those that can improve the plan, and count them."""
    count = 0
    for i in range(lo, hi):
        if marked[i]:
            refresh(cost, i, lists, scratch, as_int(i + 1 < hi and marked[i + 1]))
            marked[i] = below(list_values(lists, i), _limit(lists, tree, i, penalty, tolerance)) != 0
            count += marked[i]
    return count
