"""The driver of exact transport: rough prices, then the network simplex with pairs added as full scans find them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost
from monge.kernels.balance import balance, draw_rows
from monge.kernels.lanes import WIDTH, aligned_zeros
from monge.kernels.rows import HUGE
from monge.kernels.shortlist import new_shortlists
from monge.kernels.simplex import arrange, improve, new_tree, plant, rescan
from monge.solve.scanner import OutOfRange, Progress, Scanner
from monge.solve.staircase import find_staircase

_SLICE = 1 << 24  # work between returns to Python, where Ctrl-C is seen and prices shed their rounding: about 30 ms
_TOLERANCE = 2.0**-46  # of the prices' size
_BLOCK = 32  # rows priced for each pivot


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


@lru_cache(maxsize=8)
def _noise(size: int) -> Floats:
    return np.log1p(-np.random.default_rng(0).random(size))


class _Simplex(Scanner):
    def __init__(self, cost: Cost, sign: float, a: Floats, b: Floats, progress: Progress | None) -> None:
        n, m = cost.shape
        super().__init__(cost.for_kernels()._replace(sign=sign), new_shortlists(n, n + m), progress)
        self.source, self.a, self.b, self.m, self.rounds = cost, a, b, m, 0
        self.tree, self.price = new_tree(n, m), self.lists.price[:m]

    def solve(self, judge: Judge, penalty: float | None) -> Flow:
        if penalty is None:
            self._guess_prices()
        self.refresh_all()
        penalty = penalty or 64 * self.gap() or 1.0
        penalty = float(np.ceil(penalty)) if self.source.integral else penalty
        plant(self.lists, self.tree, np.concatenate([self.b, self.a]), penalty)
        tries = 0
        while penalty < HUGE * 1e-10:
            self._optimise(penalty)
            flow, a_left, b_left = self._read(penalty)
            if judge(flow, a_left, b_left, tries):
                return flow
            tries += 1
            penalty *= 16.0 ** max(tries - 6, 1)
        raise OutOfRange

    def _first_heat(self) -> float:
        """A tenth of the spread of a row's costs, less any huge value that stands for "never"; 0 if ties abound."""
        spreads = []
        for i in range(0, self.n, self.n // 5 + 1):
            row = self.source.row(i) * self.cost.sign
            row.sort()
            row = row[row.searchsorted(-HUGE) : row.searchsorted(HUGE)]
            if len(row) > 1:
                tied = row[min(WIDTH // 2, len(row) - 1)] == row[0]
                spreads.append(0.0 if tied else float(row[row.searchsorted(row[-1]) // 2] - row[0]))
        return 0.1 * sorted(spreads)[len(spreads) // 2] if spreads else 0.0

    def _guess_prices(self) -> None:
        """Cool an entropic plan until few columns compete for a row. Good prices save most pivots and scans."""
        heat = self._first_heat() if self.n + self.m > 150 else 0.0
        if heat < 1 / HUGE:
            return
        if stairs := find_staircase(self.source, self.cost.sign, self.a, self.b):
            self.price[:] = stairs.prices
            return
        weights, shares, work = aligned_zeros(self.n * WIDTH, self.n * WIDTH, 4 * self.m)
        a, b = self.a / self.a.sum(), np.maximum(self.b / self.a.sum(), 1e-100)
        noise = _noise(1 << (2 * self.m + 1000).bit_length())
        # A row with the mass of many columns cannot spread it over one list, so that much stays misplaced.
        # Pivots cost more in a larger tree, which makes better prices worth more.
        repeats, enough = 0, a[a > 8 / self.m].sum() + min(max(3.5 / math.sqrt(self.m), 0.1), 0.2)
        for _ in range(40):
            self.report("pricing", 0)
            self.scan(draw_rows, self.lists, heat * noise, heat, weights)
            gap = self.gap()
            misplaced = balance(self.lists, weights, a, b, heat, 11, shares, work.reshape(4, -1))
            repeats = repeats + 1 if misplaced > enough and repeats < 3 else 0
            if not repeats:
                if 2.5 * heat < gap or not gap:
                    break
                heat /= 6 if misplaced < 0.03 else 2
        if self.source.integral:
            np.round(self.price, out=self.price)

    def _arrange(self, penalty: float) -> float:
        """Rebuild the prices, and return the gain that rounding alone could feign. Integers have no rounding."""
        scale = arrange(self.lists, self.tree, penalty)
        return min(scale * _TOLERANCE, 0.25) if self.source.integral and scale < 2.0**49 else scale * _TOLERANCE

    def _optimise(self, penalty: float) -> None:
        marked, count, block = np.ones(self.n, np.bool_), self.n, min(_BLOCK, self.n // 4 + 1)
        blocks = -(-self.n // block)
        leap = next(leap for leap in range(int(0.38 * blocks) + 1, blocks + 2) if math.gcd(leap, blocks) == 1)
        while count:
            # Rows scanned at the same prices tend to list the same columns. If rounds drag on, scan between pivots.
            scanning, self.rounds = self.rounds > 7 and count >= self.n // 20, self.rounds + 1
            state = self.cost, self.scratch, self.lists, self.tree, penalty
            while not improve(*state, self._arrange(penalty), block, leap, scanning, _SLICE):
                self.report("improving", self.n - count)
            self.report("improving", self.n - count)
            arguments = self.lists, self.tree, penalty, self._arrange(penalty), marked
            # Rows that had better pairs last time are likely to have more, and cost little to scan again.
            count = sum(self.scan(rescan, *arguments)) if count < self.n // 10 else 0
            if not count:
                marked[:] = True
                count = sum(self.scan(rescan, *arguments))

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
