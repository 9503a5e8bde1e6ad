"""An approximate Cholesky factor of a plan's Laplacian, which preconditions Newton's steps at any spread of weights.

Eliminating a node joins all its neighbours. Here a random tree with the same expected weights joins them, so the graph
never grows.

Source: Gao, Kyng and Spielman, "Robust and practical solution of Laplacian equations by approximate elimination"
(2023).
"""

from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.gibbs import Edges
from monge.kernels.jit import inline, kernel

_PRIME = 2**31 - 1


class Factor(NamedTuple):
    """Nodes are the plan's columns, numbered in the order of their elimination."""

    rank: Indices  # each column's node
    starts: Indices
    others: Indices
    shares: Floats
    pivots: Floats  # starts as each node's weight to the ground


class Graph(NamedTuple):
    """An edge is listed with its earlier node."""

    head: Indices  # by node; starts as -1
    links: Indices  # by edge: the next edge, and the later node
    link_weights: Floats
    slot: Indices  # by node: its place among the neighbours; starts as -1
    neighbours: Indices  # of the node in hand
    weights: Floats
    rest: Floats  # the sum of `weights` from each place on


def factorise(edges: Edges, row_relax: float, ground: Floats, held: Floats) -> Factor:
    """`ground` is what the diagonal has beyond the Laplacian, and `held` is the whole plan's column sums."""
    m, count, shape = len(ground), int(edges.used.sum()) + 1, (len(edges.used), -1)
    teams = zip(edges.cols.reshape(shape), edges.amounts.reshape(shape), edges.used, strict=True)
    missed = sum(np.bincount(cols[:used], amounts[:used], m) for cols, amounts, used in teams) < held / 20
    rank, room = np.random.default_rng(0).permutation(m).astype(np.int32), 4 * count
    while True:
        head, slot, neighbours = np.full((3, m + 1), -1, np.int32)
        graph = Graph(head, np.empty((count, 2), np.int32), np.empty(count), slot, neighbours, *np.empty((2, m + 1)))
        factor = Factor(rank, np.zeros(m + 1, np.int64), np.empty(room, np.uint32), np.empty(room), np.empty(m))
        factor.pivots[rank] = ground + held * missed  # a column that the sample missed would seem free to move
        if _eliminate(edges, row_relax, graph, factor):
            return factor
        room *= 4


@inline
def _sort(neighbours: Indices, weights: Floats, count: int) -> None:
    """Shell's sort, by ascending weight."""
    gap = 1
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for k in range(gap, count):
            node, weight = neighbours[k], weights[k]
            while k >= gap and weights[k - gap] > weight:
                neighbours[k], weights[k] = neighbours[k - gap], weights[k - gap]
                k -= gap
            neighbours[k], weights[k] = node, weight
        gap //= 3


@kernel
def _eliminate(edges: Edges, row_relax: float, graph: Graph, factor: Factor) -> bool:
    """Eliminate the rows, then the columns. Returns False if the factor ran out of room."""
    neighbours, weights, rest, links = graph.neighbours, graph.weights, graph.rest, graph.links
    free = -1  # the first of a chain of edges that may be used again
    unused = stored = 0
    random = 1
    for node in range(-len(edges.length), len(factor.rank)):  # rows have negative numbers
        count = 0
        if node < 0:
            for edge in range(edges.place[node], edges.place[node] + edges.length[node]):
                neighbours[count], weights[count] = factor.rank[edges.cols[edge]], edges.amounts[edge]
                count += 1
        while node >= 0 and graph.head[node] >= 0:
            edge = graph.head[node]
            other = links[edge, 1]
            if graph.slot[other] < 0:
                graph.slot[other], neighbours[count], weights[count] = count, other, 0.0
                count += 1
            weights[graph.slot[other]] += graph.link_weights[edge]
            graph.head[node], links[edge, 0], free = links[edge, 0], free, edge
        _sort(neighbours, weights, count)
        rest[count] = 0.0
        for k in range(count - 1, -1, -1):
            rest[k] = rest[k + 1] + weights[k]
        ground = rest[0] * row_relax / (1 - row_relax) if node < 0 else factor.pivots[node]
        pivot = rest[0] + ground + 1e-300
        if node >= 0:
            if stored + count > len(factor.others):
                return False
            for k in range(count):
                factor.others[stored + k], factor.shares[stored + k] = neighbours[k], weights[k] / pivot
            stored += count
            factor.pivots[node], factor.starts[node + 1] = pivot, stored
        for k in range(count):
            graph.slot[neighbours[k]] = -1
            factor.pivots[neighbours[k]] += ground * (weights[k] / pivot)
            if k == count - 1:
                break
            random = random * 48271 % _PRIME  # Lehmer's generator, which never overflows
            drawn, lo, hi = rest[k + 1] * (random / _PRIME), k + 1, count - 1
            while lo < hi:
                middle = (lo + hi + 1) // 2
                lo, hi = (middle, hi) if rest[middle] > drawn else (lo, middle - 1)
            if free >= 0:
                edge, free = free, links[free, 0]
            else:
                edge, unused = unused, unused + 1
            early, late = min(neighbours[k], neighbours[lo]), max(neighbours[k], neighbours[lo])
            links[edge, 0], links[edge, 1], graph.head[early] = graph.head[early], late, edge
            graph.link_weights[edge] = weights[k] * (rest[k + 1] / pivot)
    return True


@kernel
def substitute(factor: Factor, right: Floats, work: Floats, out: Floats) -> None:
    """Solve the factored system."""
    m, others, shares = len(factor.rank), factor.others, factor.shares
    for j in range(m):
        work[factor.rank[j]] = right[j]
    for node in range(m):
        for k in range(factor.starts[node], factor.starts[node + 1]):
            work[others[k]] += shares[k] * work[node]
    for node in range(m - 1, -1, -1):
        value = work[node] / factor.pivots[node]
        for k in range(factor.starts[node], factor.starts[node + 1]):
            value += shares[k] * work[others[k]]
        work[node] = value
    for j in range(m):
        out[j] = work[factor.rank[j]]
