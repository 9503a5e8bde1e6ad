"""The driver of exact transport: rough prices, then the network simplex with pairs added as full scans find them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Points
from monge.costs.boxes import coarsen
from monge.kernels.rows import HUGE
from monge.kernels.shortlist import new_shortlists, refresh_marked
from monge.kernels.simplex import admit, arrange, count_stops, improve, new_tree, plant
from monge.kernels.tour import new_tour
from monge.progress import Progress
from monge.solve.guess import cool, heat_from_coarse_prices, heat_from_nothing
from monge.solve.scanner import OutOfRange, Scanner, least_values
from monge.solve.staircase import find_staircase

_SLICE = 1 << 24  # work between returns to Python, where Ctrl-C is seen and prices shed their rounding: about 30 ms
_TOLERANCE = 2.0**-46  # of the prices' size
_REACHES = np.array([0.01, 0.1, 0.25, 0.5, 1])  # of the first plan's turns, in gaps


class Flow(NamedTuple):
    """A plan, and prices with `row_prices[i] + col_prices[j] <= cost[i, j]`, equal on the plan's pairs."""

    rows: Indices
    cols: Indices
    amounts: Floats
    row_prices: Array
    col_prices: Array

    def transposed(self) -> "Flow":
        return Flow(self.cols, self.rows, self.amounts, self.col_prices, self.row_prices)


# Gets the flow so far, the mass left in each row and column, and the tries made. Says whether that will do, or raises.
Judge = Callable[[Flow, Floats, Floats, int], bool]


def solve_network(
    cost: Cost, sign: float, a: Floats, b: Floats, judge: Judge, progress: Progress | None, penalty: float | None = None
) -> Flow:
    """Minimise `sign * cost`, for positive masses with equal totals.

    Pairs that the first plan needs but cannot find are artificial. Their penalty grows until `judge` is content.
    Giving the `penalty` starts from prices of zero.
    """
    n, m = cost.shape
    if n < m or (n == m and cost.reads_faster_transposed):
        turned = cost.transposed()
        solver = _Simplex(turned, sign, b, a, progress)
        return solver.solve(
            lambda flow, b_left, a_left, tries: judge(flow.transposed(), a_left, b_left, tries), penalty
        ).transposed()
    return _Simplex(cost, sign, a, b, progress).solve(judge, penalty)


class _Simplex(Scanner):
    def __init__(self, cost: Cost, sign: float, a: Floats, b: Floats, progress: Progress | None) -> None:
        n, m = cost.shape
        super().__init__(cost, sign, new_shortlists(n, n + m), progress)
        self.a, self.b, self.m, self.rounds = a, b, m, 0
        self.tree, self.tour, self.price = new_tree(n, m), new_tour(count_stops(n, m), 5 * m), self.lists.price[:m]
        self.found = new_shortlists(n, 0)._replace(price=self.lists.price)

    def solve(self, judge: Judge, penalty: float | None) -> Flow:
        heat = self._guess_prices() if penalty is None else 0.0
        if self.source.integral:
            np.round(self.price, out=self.price)
        if not heat or np.isnan(self.lists.bound).any():
            self.refresh_all()
        gap = self.gap()
        penalty = penalty or (500 if self.boxes or self.source.tiled else 64) * max(gap, heat) or 1.0
        penalty = float(np.ceil(penalty)) if self.source.integral else penalty
        plant(
            self.lists,
            self.tree,
            np.concatenate([self.b, self.a]),
            np.append(np.minimum(gap * _REACHES, penalty), penalty),
        )
        tries, centre = 0, self.price.copy()
        while penalty < HUGE * 1e-10:
            if self._optimise(penalty, centre, tries < 2):
                flow, a_left, b_left = self._read(penalty)
                if judge(flow, a_left, b_left, tries):
                    return flow
            tries += 1
            penalty *= 16.0 ** max(tries - 6, 1)
        raise OutOfRange

    def _guess_prices(self) -> float:
        """Returns the heat at which the lists were drawn, or 0 if they are yet to be filled."""
        cost, sign = self.source, self.cost.sign
        if isinstance(cost, Points) and (self.boxes or cost.tiled):
            coarse, a, b = coarsen(cost, self.a, self.b)
            flow = solve_network(coarse, sign, a, b, lambda _, left, *__: left.sum() < 1e-9 * a.sum(), self._progress)
            to_coarse_rows = cost.between(coarse.sources, cost.targets).transposed()
            self.price[:] = -least_values(to_coarse_rows, sign, -flow.row_prices)
            heat = heat_from_coarse_prices(self)
            self.rough = cost.tiled and heat > 2.0**-16 * cost.span ** (2 * cost.power)
        else:
            heat = heat_from_nothing(self) if self.n + self.m > 150 else 0.0
            if heat > 1 / HUGE and (stairs := find_staircase(cost, sign, self.a, self.b)):
                self.price[:], heat = stairs.prices, 0.0
        return cool(self, self.a, self.b, heat) if heat > 1 / HUGE else 0.0

    def _arrange(self, penalty: float) -> float:
        """Rebuild the prices, and return the gain that rounding alone could feign. Integers have no rounding."""
        scale = arrange(self.lists, self.tree, self.tour, penalty)
        return min(scale * _TOLERANCE, 0.25) if self.source.integral and scale < 2.0**49 else scale * _TOLERANCE

    def _optimise(self, penalty: float, centre: Floats, hasty: bool) -> bool:
        """Pivot and scan by turns, and say whether that ended at the optimum. `centre` follows the prices slowly.

        If `hasty`, it stops once it is clear that the penalty is too low to move all the mass.
        """
        n, by_rows = self.n, not (self.boxes or self.source.tiled)
        block = min(10 if self.boxes else 24, n // 4 + 1)  # rows priced for each pivot
        blocks = -(-n // block)
        leap = next(leap for leap in range(int(0.38 * blocks) + 1, blocks + 2) if math.gcd(leap, blocks) == 1)
        heavy = self.a > self.a.sum() / self.m * max(8, 0 if by_rows else self.m / 256)
        state = self.cost._replace(boxes=0), self.scratch, self.lists, self.tree, self.tour, heavy, penalty
        marked, count, partial = np.ones(n, np.bool_), n, 0
        while True:
            # Rows scanned at the same prices tend to list the same columns. If rounds drag on, scan between pivots.
            scanning, self.rounds = by_rows and self.rounds > 7 and count >= n // 20, self.rounds + 1
            while not improve(*state, self._arrange(penalty), block, leap, scanning, max(_SLICE, 200 * n)):
                self.report("improving", n - count)
            self.report("improving", n - count)
            if hasty and count < n // 50 and self.tree.flow[self.tree.cost == np.inf].sum() > 1e-6 * self.a.sum():
                return False
            tolerance = self._arrange(penalty)
            centre += 0.3 * (self.price - centre)
            # Rows that had better pairs last time are likely to have more, and cost little to scan again.
            partial = partial + 1 if count < n // 10 and (partial < 4 or not self.boxes) else 0
            count = self._rescan(marked, centre, penalty, tolerance) if partial else 0
            while not count:
                marked[:], partial = True, 0
                count = self._rescan(marked, centre, penalty, tolerance)
                if not count and not self.rough:
                    return True
                self.rough = self.rough and count > 0  # the proof needs every digit

    def _rescan(self, marked: Array, centre: Floats, penalty: float, tolerance: float) -> int:
        self.scan(refresh_marked, self.found, marked, marked=marked)
        if self.rough:
            self.sharpen(self.found, np.flatnonzero(marked))
        return admit(self.lists, self.found, self.tree, centre, penalty, tolerance, marked)

    def _read(self, penalty: float) -> tuple[Flow, Array, Array]:
        tree, n, m = self.tree, self.n, self.m
        nodes, parent = np.arange(n + m), tree.parent.astype(np.int64)
        rows, cols, real = np.maximum(nodes, parent) - m, np.minimum(nodes, parent), tree.cost < np.inf
        carrying = (parent != nodes) & (tree.flow > 0)
        used, unmoved = carrying & real, carrying & ~real
        paid = np.where(real[m:], tree.cost[m:], tree.guess[m:] + tree.guess[parent[m:]] + penalty)
        flow = Flow(rows[used], cols[used], tree.flow[used], paid + self.price[parent[m:]], -self.price)
        return (
            flow,
            np.bincount(rows[unmoved], tree.flow[unmoved], n),
            np.bincount(cols[unmoved], tree.flow[unmoved], m),
        )
