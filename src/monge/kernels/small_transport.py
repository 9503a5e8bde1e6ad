"""The least total of one small dense transport problem, by a network simplex in a single call.

Rows are the nodes from `width` on and columns those below it. A pair of the tree has `cost + price[column]` equal to
`price[row]`. The tree is kept in preorder, where a subtree is one run.
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, kernel, routine
from monge.kernels.lanes import (
    WIDTH,
    address_of,
    below,
    equal,
    first_bit,
    float64_at,
    lane,
    least,
    load,
    minimum,
    splat,
    where,
)
from monge.kernels.rows import HUGE, CostRows, distances

_TOLERANCE = 2.0**-46  # of the prices' size
_BLOCK = 4  # rows priced for each pivot


class Tree(NamedTuple):
    """By node, but for `order` and `spare`. Each has room for the padded columns and the rows."""

    price: Floats
    flow: Floats  # between a node and its parent
    shut: Floats  # infinity for a column that is full, or is padding
    parent: Indices
    size: Indices  # of the subtree
    place: Indices  # in `order`
    order: Indices
    spare: Indices


def new_tree(nodes: int) -> Tree:
    return Tree(*np.zeros((3, nodes)), *np.empty((5, nodes), np.uint32))


@inline
def _best_column(row: Floats, price: Floats) -> int:
    lows, starts = splat(np.inf), splat(0.0)
    for j in range(0, len(row), WIDTH):
        lanes = load(row, j) + load(price, j)
        lows, starts = minimum(lanes, lows), where(below(lanes, lows), float(j), starts)
    k = first_bit(equal(lows, least(lows)))
    return int(lane(starts, k)) + k


@routine
def _plant(costs: Floats, a: Floats, b: Floats, tree: Tree) -> None:
    """Rows in turn fill their best open columns. Each move uses up one node, which hangs from the other."""
    (n, width), m = costs.shape, len(b)
    _, flow, shut, parent, size, place, order, used = tree
    for j in range(width):
        flow[j], shut[j], size[j] = b[j] if j < m else 0.0, tree.price[j] if j < m else np.inf, 1
    for i in range(n):
        flow[width + i], size[width + i] = a[i], 1
    i, open_cols = 0, m
    for step in range(n + m - 1):
        node, above = _best_column(costs[i], shut), width + i
        if open_cols == 1 or (i < n - 1 and flow[above] < flow[node]):
            node, above, i = above, node, i + 1
        else:
            shut[node], open_cols = np.inf, open_cols - 1
        flow[above] = max(flow[above] - flow[node], 0.0)
        parent[node], used[step], place[node] = above, node, size[above]
        size[above] += size[node]
    parent[above], place[above], order[0] = above, 0, above
    for step in range(n + m - 2, -1, -1):
        node = used[step]
        place[node] += place[parent[node]]
        order[place[node]] = node


@routine
def _settle(costs: Floats, nodes: int, tree: Tree) -> tuple[float, float]:
    """Work the prices out anew, which sheds their rounding. Returns the plan's total and the prices' size."""
    width, price, total, scale = costs.shape[1], tree.price, 0.0, 0.0
    price[tree.order[0]] = 0.0
    for k in range(1, nodes):
        node = tree.order[k]
        above = tree.parent[node]
        cost = costs[max(node, above) - width, min(node, above)]
        price[node] = price[above] + (cost if node > above else -cost)
        total, scale = total + cost * tree.flow[node], max(scale, abs(price[node]))
    return total, scale


@inline
def _copy(source: Indices, lo: int, hi: int, target: Indices, at: int) -> int:
    source, target = source[lo:hi], target[at:]
    for k in range(len(source)):
        target[k] = source[k]
    return at + len(source)


@inline
def _pivot(row: np.uint32, col: np.uint32, gain: float, width: int, tree: Tree) -> None:
    """Send all that the cycle allows from the row to the column, and cut the pair that this empties."""
    price, flow, _, parent, size, place, order, spare = tree
    u, v, by_row, by_col, row_cut, col_cut = row, col, np.inf, np.inf, row, col
    while u != v:
        if size[u] < size[v]:
            if (u >= width) & (flow[u] < by_row):
                by_row, row_cut = flow[u], u
            u = np.uint32(parent[u])
        else:
            if (v < width) & (flow[v] <= by_col):
                by_col, col_cut = flow[v], v
            v = np.uint32(parent[v])
    apex, amount = u, min(by_row, by_col)
    inner, outer, cut, shift = (row, col, row_cut, -gain) if by_row < by_col else (col, row, col_cut, gain)
    start, count, is_row = as_int(place[cut]), as_int(size[cut]), inner >= width
    u = outer
    while u != apex:
        flow[u] += amount if (u >= width) == is_row else -amount
        size[u] += count
        u = parent[u]
    u = parent[cut]
    while u != apex:
        flow[u] += -amount if (u >= width) == is_row else amount
        size[u] -= count
        u = parent[u]
    # The path from the inner end to the cut turns over, and what hangs from it follows in that order.
    after = as_int(place[outer]) + 1
    first = min(after, start)
    at = _copy(order, start + count, after, spare, first)
    moved, u, above, carried, lo, hi = at, inner, outer, amount, as_int(place[inner]), as_int(place[inner])
    while above != cut:
        own = as_int(place[u])
        end, size[u] = own + size[u], count - (hi - lo)
        at, lo, hi = _copy(order, hi, end, spare, _copy(order, own, lo, spare, at)), own, end
        flow[u], carried = carried, flow[u] + (-amount if (u >= width) == is_row else amount)
        parent[u], above, u = above, u, parent[u]
    for node in spare[moved:at]:
        price[node] += shift
    changed, target = spare[first : _copy(order, after, start, spare, at)], order[first:]
    for k in range(len(changed)):
        target[k], place[changed[k]] = changed[k], first + k


@routine
def _least_total(costs: Floats, a: Floats, b: Floats, tree: Tree) -> tuple[float, float]:
    """`costs` are not negative, and their rows have room to whole vectors. The masses have equal totals.

    The columns' prices in the tree guide the first plan, and so affect time only.
    Returns the total, which a scan of every pair has proved least, and the prices' size. The total is NaN if
    a number is huge or pivots stall.
    """
    (n, width), nodes, price = costs.shape, len(a) + len(b), tree.price
    wild = False
    for i in range(n):
        row = costs[i]
        for j in range(len(b)):
            wild |= not row[j] + abs(price[j]) < HUGE
        for j in range(len(b), width):
            row[j] = np.inf
    if wild:
        return np.nan, np.inf
    _plant(costs, a, b, tree)
    total, scale = _settle(costs, nodes, tree)
    i, idle, settled, budget = 0, 0, True, 100 * nodes
    while budget:
        gain, best = scale * _TOLERANCE, -1
        for _ in range(_BLOCK):
            row, lows = costs[i], splat(np.inf)
            for j in range(0, width, WIDTH):
                lows = minimum(load(row, j) + load(price, j), lows)
            found = price[width + i] - least(lows)
            gain, best, i = max(found, gain), i if found > gain else best, i + 1 if i + 1 < n else 0
        if best >= 0:
            _pivot(np.uint32(width + best), np.uint32(_best_column(costs[best], price)), gain, width, tree)
            idle, settled, budget = 0, False, budget - 1
        elif (idle := idle + _BLOCK) >= n:
            if settled:
                return total, scale
            (total, scale), idle, settled = _settle(costs, nodes, tree), 0, True
    return np.nan, scale


class Targets(NamedTuple):
    """Clouds one after another."""

    starts: Indices
    masses: Floats
    by_axis: Floats  # flat; each cloud's part has shape (d, m)
    centres: Floats  # shape (clouds, d)


@kernel
def least_totals(
    source: CostRows, a: Floats, centre: Floats, targets: Targets, wanted: Indices, filled: bool, headroom: float,
    work: Floats, tree: Tree, totals: Floats,
) -> None:  # fmt: skip
    """From one cloud to each wanted one. A total is NaN unless it is proved, by prices within `headroom` times it.

    If `filled`, `work` holds the costs already, in rows of whole vectors.
    """
    n, d = len(a), len(centre)
    for k in wanted:
        lo, m = targets.starts[k], targets.starts[k + 1] - targets.starts[k]
        points, width = targets.by_axis[lo * d :], (m + WIDTH - 1) // WIDTH * WIDTH
        cost = CostRows(source.kind, m, *source[2:])
        for i in range(0 if filled else n):
            distances(cost, i, address_of(points), m, float64_at(address_of(work) + 8 * i * width))
        for j in range(width):
            tree.price[j] = 0.0
        for axis in range(d if source.power == 1 else 0):  # the prices of a pure shift
            slope, places = 2 * (centre[axis] - targets.centres[k, axis]), points[axis * m :]
            for j in range(m):
                tree.price[j] += slope * places[j]
        total, scale = _least_total(work[: n * width].reshape(n, width), a, targets.masses[lo : lo + m], tree)
        totals[k] = total if scale < headroom * total else np.nan
