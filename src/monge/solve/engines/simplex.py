"""The network simplex on shortlists: it pivots on the listed pairs, and full scans add better ones until none is left.

Pairs that the first tree needs but cannot find are artificial. They cost a big M, which grows until none has flow.
"""

import math
from dataclasses import replace

import numpy as np

from monge.arrays import Array, Bools, Floats
from monge.kernels.rows import HUGE
from monge.kernels.shortlist import new_shortlists, refresh_marked
from monge.kernels.simplex import Basis, admit, arrange, count_stops, follow_basis, improve, new_tree, plant
from monge.kernels.tour import new_tour
from monge.solve.certify import LARGEST_SCALE
from monge.solve.feasibility import trapped
from monge.solve.problem import Problem, Solution, Start, Unsolvable
from monge.solve.scanner import OutOfRange, Scanner
from monge.solve.starts.monge_array import find_staircase
from monge.solve.starts.multiscale import start_from_coarse
from monge.solve.starts.sinkhorn import first_epsilon, scale_epsilon

_SLICE = 1 << 24  # work between returns to Python, where Ctrl-C is seen and prices shed their rounding: about 30 ms
_TOLERANCE = 2.0**-46  # of the prices' size
_WHOLE_PRICES = 2.0**49  # integer prices under this size have no rounding
_REACHES = np.array([0.01, 0.1, 0.25, 0.5, 1])  # of the first plan's turns, in gaps
_FEW_NODES = 150  # so few need no guess
_FIRST_BIG_M = {"fine": 64, "multiscale": 500}  # in gaps; more than a price is likely to move
_HASTY_ROUNDS = 2  # of the big M, which are given up as soon as it proves too low
_UNMOVED = 1e-6  # of a mass; more than this on artificial pairs is not rounding
_DRAGGING_SCANS = 7
_BLOCK = {"fine": 24, "multiscale": 10}  # rows priced for each pivot
_HEAVY_ROW = 8  # times a column's mean mass; such a row needs more columns than a list holds
_STEADY_STEP = 0.3  # of the way from the steady prices to the tree's, after each round of pivots
_MOST_PARTIAL_SCANS = 4  # in a row, where boxes make a full one cheap
_SAMPLED_PAIRS = 200
_MOST_BEHIND = {"fine": 2.5, "multiscale": 2.0}  # in gaps
_MOST_UNPLACED = {"fine": 0.03, "multiscale": 0.003, "prices alone": 0.06}  # of the mass
_NO_BASIS = Basis(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


def solve(problem: Problem, big_m: float | None = None) -> Solution | None:
    """Assumes: all mass moves, and every mass is positive. Gives up if a cost is invalid or huge.

    With a `big_m`, it starts from that and from potentials of 0.
    """
    try:
        return _Simplex(problem).solve(big_m)
    except OutOfRange:
        return None


class _Simplex(Scanner):
    def __init__(self, problem: Problem) -> None:
        n, m = problem.cost.shape
        super().__init__(problem.cost, problem.sign, new_shortlists(n, n + m), problem.progress)
        self.problem, self.a, self.b, self.m = problem, problem.a, problem.b, m
        self.tree = new_tree(n, m)
        self.tour = new_tour(count_stops(n, m), 5 * m)
        self.price = self.lists.price[:m]
        self.found = new_shortlists(n, 0)._replace(price=self.lists.price)
        self.found.bound[:] = -np.inf
        self.scanned_price = np.zeros(m)
        self.route: tuple[str, ...] = ("simplex",)
        self.basis = _NO_BASIS
        self.scans = 0

    def solve(self, big_m: float | None) -> Solution:
        is_warm = big_m is None and self.problem.start is not None
        epsilon = self._start() if big_m is None else 0.0
        if self.source.integral:
            np.round(self.price, out=self.price)
        if not epsilon or np.isnan(self.lists.bound).any():
            self.refresh_all()
        gap = self.gap()
        big_m = big_m or _FIRST_BIG_M["multiscale" if self.is_multiscale else "fine"] * max(gap, epsilon) or 1.0
        big_m = float(np.ceil(big_m)) if self.source.integral else big_m
        reaches = np.append(np.minimum(gap * _REACHES, big_m), big_m)
        plant(self.lists, self.tree, self.basis, np.concatenate([self.b, self.a]), reaches)
        if is_warm and self._was_misled(gap):
            return _Simplex(replace(self.problem, start=None)).solve(None)
        rounds, steady_price = 0, self.price.copy()
        while big_m < LARGEST_SCALE:
            is_hasty = rounds < _HASTY_ROUNDS
            if self._optimise(big_m, steady_price, is_hasty):
                solution, a_left, b_left = self._read(big_m)
                if self._has_moved_all(a_left, b_left) or (not is_hasty and self._is_stuck(solution, a_left)):
                    return solution
            rounds += 1
            big_m *= 16.0 ** max(rounds - 6, 1)
        raise OutOfRange

    def _start(self) -> float:
        """Set the prices. Returns the epsilon at which the lists were drawn, or 0 if they are yet to be filled.

        An earlier basis is best, then a Monge array's order. Otherwise Sinkhorn's iteration finds them, starting for
        large `Points` from a coarser problem.
        """
        problem = self.problem
        if problem.start is not None:
            self._start_warm(problem.start)
            return 0.0
        if self.is_multiscale:
            self.route = "multiscale", *self.route
            epsilon = start_from_coarse(self, problem, solve)
        else:
            epsilon = first_epsilon(self) if self.n + self.m > _FEW_NODES else 0.0
            if epsilon > 1 / HUGE and (stairs := find_staircase(problem.cost, problem.sign, self.a, self.b)):
                self.route = "Monge array", *self.route
                self.price[:] = stairs.prices
                return 0.0
        return scale_epsilon(self, self.a, self.b, epsilon) if epsilon > 1 / HUGE else 0.0

    def _start_warm(self, start: Start) -> None:
        self.route = "warm start", *self.route
        costs = self.problem.costs_at(start.rows, start.cols)
        allowed = np.abs(costs) < HUGE
        self.basis = Basis(start.rows[allowed], start.cols[allowed], costs[allowed])
        self.price[:] = -start.col_potentials
        follow_basis(self.basis, self.price, np.full(self.n, np.nan), np.zeros(self.m, np.bool_))

    def _was_misled(self, gap: float) -> bool:
        """Whether the first tree from a warm start is so far from optimal that a cold start would be quicker.

        Changed costs leave its pairs behind their rows' best, and changed masses leave mass on artificial pairs.
        """
        lists, kind = self.lists, "multiscale" if self.is_multiscale else "fine"
        unplaced = self._artificial_flow() / self.a.sum()
        if not len(self.basis.rows):
            return bool(unplaced > _MOST_UNPLACED["prices alone"])
        some = slice(None, None, len(self.basis.rows) // _SAMPLED_PAIRS + 1)
        rows, cols, costs = self.basis.rows[some], self.basis.cols[some], self.basis.costs[some]
        behind = costs + self.price[cols] - (lists.costs[rows] + lists.price[lists.cols[rows]]).min(1)
        return bool(np.median(behind) > _MOST_BEHIND[kind] * gap or unplaced > _MOST_UNPLACED[kind])

    def _has_moved_all(self, a_left: Floats, b_left: Floats) -> bool:
        one_side_moved = (a_left <= _UNMOVED * self.a).all() or (b_left <= _UNMOVED * self.b).all()
        return bool(one_side_moved and a_left.sum() <= self.problem.rounding)

    def _is_stuck(self, solution: Solution, a_left: Floats) -> bool:
        """Whether the mass left over is mere rounding that has nowhere to go. Raises if it is more, and cannot move."""
        if not self.source.forbids_any:
            return False
        a, b, rounding = self.a, self.b, self.problem.rounding
        rows, cols = trapped(self.source, np.flatnonzero(a_left), solution.rows, solution.cols)
        if a[rows].sum() - b[cols].sum() > rounding:
            raise Unsolvable
        room = b - np.bincount(solution.cols, solution.amounts, len(b))
        return bool(a_left.sum() <= 2 * rounding and (room[cols] <= np.minimum(rounding, _UNMOVED * b[cols])).all())

    def _arrange(self, big_m: float) -> float:
        """Rebuild the prices, and return the gain that rounding alone could feign."""
        self.scale = arrange(self.lists, self.tree, self.tour, big_m)
        is_whole = self.source.integral and self.scale < _WHOLE_PRICES
        return min(self.scale * _TOLERANCE, 0.25) if is_whole else self.scale * _TOLERANCE

    def _optimise(self, big_m: float, steady_price: Floats, is_hasty: bool) -> bool:
        """Pivot and scan by turns, and say whether that ended at the optimum. `steady_price` follows the prices slowly.

        If `is_hasty`, it stops once it is clear that the big M is too low to move all the mass.
        """
        n = self.n
        block = min(_BLOCK["multiscale" if self.boxes else "fine"], n // 4 + 1)
        blocks = -(-n // block)
        # Blocks are visited about a golden section apart.
        leap = next(leap for leap in range(int(0.38 * blocks) + 1, blocks + 2) if math.gcd(leap, blocks) == 1)
        is_heavy = self.a > self.a.sum() / self.m * max(_HEAVY_ROW, self.m / 256 if self.is_multiscale else 0)
        state = self.cost._replace(boxes=0), self.scratch, self.lists, self.tree, self.tour, is_heavy, big_m
        marked = np.ones(n, np.bool_)
        improvable, partial_scans = n, 0
        while True:
            # Rows scanned at the same prices tend to list the same columns. If scans drag on, scan between pivots.
            scanning = not self.is_multiscale and self.scans > _DRAGGING_SCANS and improvable >= n // 20
            self.scans += 1
            while not improve(*state, self._arrange(big_m), block, leap, scanning, max(_SLICE, 200 * n)):
                self.report("improving", n - improvable)
            self.report("improving", n - improvable)
            if is_hasty and improvable < n // 50 and self._artificial_flow() > _UNMOVED * self.a.sum():
                return False
            tolerance = self._arrange(big_m)
            steady_price += _STEADY_STEP * (self.price - steady_price)
            # Rows that had better pairs last time are likely to have more, and cost little to scan again.
            is_partial = improvable < n // 10 and (partial_scans < _MOST_PARTIAL_SCANS or not self.boxes)
            partial_scans = partial_scans + 1 if is_partial else 0
            improvable = self._rescan(marked, steady_price, big_m, tolerance) if is_partial else 0
            while not improvable:
                marked[:], partial_scans = True, 0
                improvable = self._rescan(marked, steady_price, big_m, tolerance)
                if not improvable and not self.rough:
                    return True
                self.rough = self.rough and improvable > 0  # the proof needs every digit

    def _artificial_flow(self) -> float:
        return float(self.tree.flow[self.tree.cost == np.inf].sum())

    def _rescan(self, marked: Bools, steady_price: Floats, big_m: float, tolerance: float) -> int:
        """List the better pairs of the marked rows, keep the mark on those that have any, and count them.

        What a scan found bounds the rest of its row, less the most that any price has fallen since. A row that
        holds no more than that need not be read again.
        """
        bound = self.found.bound
        rounding = 2.0**-51 * (self.scale + np.abs(self.scanned_price).max())
        bound += (self.price - self.scanned_price).min() - rounding
        self.scanned_price[:] = self.price
        stale = marked & ~(bound >= self._held(big_m) - tolerance / 2)
        if stale.any():
            self.scan(refresh_marked, self.found, stale, marked=stale)
        if self.rough:
            self.sharpen(self.found, np.flatnonzero(stale))
            bound[:] = -np.inf
        return admit(self.lists, self.found, self.tree, steady_price, big_m, tolerance, marked)

    def _held(self, big_m: float) -> Floats:
        """Each row's potential: the value of the pair above it."""
        tree, m = self.tree, self.m
        above = tree.parent[m:]
        costs = np.where(tree.cost[m:] < np.inf, tree.cost[m:], tree.guess[m:] + tree.guess[above] + big_m)
        return costs + self.price[above]

    def _read(self, big_m: float) -> tuple[Solution, Array, Array]:
        """The plan on real pairs, and what each row and column has on artificial ones."""
        tree, n, m = self.tree, self.n, self.m
        nodes = tree.work[1, : n + m - 1].astype(np.int64)  # as `arrange` left them: leaves first, without the root
        parent, flow, costs = tree.parent[nodes], tree.flow[nodes], tree.cost[nodes]
        rows, cols = np.maximum(nodes, parent) - m, np.minimum(nodes, parent)
        real = costs < np.inf
        used = np.flatnonzero(real & (flow > 0))
        used = used[np.argsort(rows[used] * m + cols[used])]
        moves = rows[used], cols[used], flow[used], costs[used]
        potentials = self._held(big_m), -self.price
        solution = Solution(*moves, *potentials, self.route, self.scale, (rows[real], cols[real]))
        return solution, np.bincount(rows[~real], flow[~real], n), np.bincount(cols[~real], flow[~real], m)
