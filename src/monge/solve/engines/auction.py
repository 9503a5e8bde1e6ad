"""The driver of assignment on shortlists: augmenting paths while they are cheap, an auction if they stop being so.

Everything before the last augmenting paths only finds good prices, so none of its rules of thumb can make an
answer wrong.
"""

import math
from itertools import count
from threading import Lock

import numpy as np

from monge.arrays import Floats, Indices
from monge.costs import Cost
from monge.kernels.auction import bid
from monge.kernels.matching import FREE, find_offers, line_up, new_matching, release_rows
from monge.kernels.paths import BLOCKED, DONE, PAUSED, augment, new_search
from monge.kernels.rows import SPARSE, CostRows
from monge.kernels.sample import RUN, sample_rows
from monge.kernels.shortlist import Scratch, new_shortlists
from monge.progress import Progress
from monge.solve.feasibility import trapped
from monge.solve.problem import Problem, Solution, Unsolvable
from monge.solve.scanner import Blocked, OutOfRange, Scanner
from monge.solve.starts.monge_array import Staircase, find_staircase

_SLICE = 1 << 20  # work between returns to Python, where Ctrl-C is seen: about 30 ms
_STEP_FACTOR = 4
_FINEST_STEP = 1 / 20  # of the gap
_SAMPLE_WIDTH = 128
_SAMPLE_FACTOR = 16


def solve(problem: Problem, bidding: bool = True) -> Solution | None:
    """Match every row, of no more rows than columns. A limit gives each row a column of its own.

    Without `bidding`, paths alone are slower, but their prices are no larger than they must be. Gives up if a cost is
    invalid or huge.
    """
    cost, m = problem.cost, len(problem.b)
    limit = math.inf if problem.limit is None else float(problem.limit)
    try:
        col_of, paid, price = _match(cost, problem.sign, limit, bidding, problem.progress)
    except OutOfRange:
        return None
    except Blocked as blocked:
        group, reach = trapped(cost, blocked.stuck, blocked.rows, blocked.cols)
        if len(group) > len(reach) and problem.limit is None:
            raise Unsolvable from None
        return None
    rows, floor = np.flatnonzero(col_of < m), price.min()
    cols = col_of[rows]
    u = np.where(col_of < m, paid + (price[col_of] - floor), limit)  # nobody else wants a row's own column
    moves = rows, cols, np.ones(len(rows)), paid[rows]
    return Solution(*moves, u, floor - price[:m], ("auction",), np.abs(price).max(), (rows, cols), problem.limit)


def _match(
    cost: Cost, sign: int, limit: float, bidding: bool, progress: Progress | None
) -> tuple[Indices, Floats, Floats]:
    """Returns each row's column, what it pays, and the columns' prices. Free columns have the lowest price."""
    n, m = cost.shape
    solver = _Matcher(cost, sign, limit, progress)
    solver.restart()
    done = solver.try_paths(bidding)
    if not done and n == len(solver.price) and (stairs := find_staircase(cost, sign, np.ones(n), np.ones(m))):
        solver.start_from(stairs, sign * cost.at(stairs.rows, stairs.cols).astype(np.float64), cost.integral)
        done = solver.try_paths(bidding)
    if not done:
        solver.auction()
        solver.round_prices(cost.integral)
        solver.release(0.0)
        solver.finish()
    matching = solver.matching
    return matching.col_of, matching.paid, solver.price


class _Matcher(Scanner):
    def __init__(self, cost: Cost, sign: float, limit: float, progress: Progress | None) -> None:
        n, m = cost.shape
        m += n if limit < np.inf else 0
        super().__init__(cost, sign, new_shortlists(n, m), progress, limit)
        self.price = self.lists.price[:m]
        self.matching, self.search = new_matching(n, m), new_search(m)
        # A phase leaves so many rows waiting: they would take most of its bids, and hardly move the prices.
        self.stragglers = int(0.15 * n**0.5)

    @property
    def waiting(self) -> int:
        return int(self.matching.ring[1])

    @property
    def round(self) -> int:
        """The work of scanning and bidding for every row once."""
        return self.n * (8 + self.cost.effort // 128)

    def restart(self) -> None:
        self.matching.col_of[:] = self.matching.row_of[:] = FREE
        self.refresh_all()
        line_up(self.lists, self.matching, True)

    def start_from(self, stairs: Staircase, paid: Floats, whole: bool) -> None:
        """Take its matching and prices, and free the rows that turn out to have a better column."""
        rows, cols, self.price[:] = stairs
        self.matching.col_of[rows], self.matching.row_of[cols], self.matching.paid[rows] = cols, rows, paid
        self.refresh_all()
        self.release(0.0 if whole else 2.0**-46 * stairs.prices.max())

    def try_paths(self, bidding: bool) -> bool:
        """Solve outright what is easy, or is all ties, which bidding cannot break. Returns whether that was all."""
        if bidding and self.waiting > 0.7 * self.n and self.gap():
            return False
        spare = len(self.price) - self.n + 1
        for turn in count():
            before = self.waiting
            if self.augment(0.0, self.n):
                break
            # Paths lengthen as free columns run out. An auction costs about ten turns.
            left = self.waiting
            turns_left = (left + spare) * math.log1p(left / spare) / max(before - left, 1)
            if bidding and turn + 2 * turns_left > 20 and self.price.any():
                return False
        return True

    def auction(self) -> None:
        step = self._open(self.full.width)
        quantum = self._quantum()
        while (gap := self.gap()) and step > max(gap * _FINEST_STEP, quantum / 8) and self._resolves(step):
            step /= _STEP_FACTOR
            self.release(step)
            self._settle(step, self.stragglers * (1 + (4 * step < gap)))

    def _resolves(self, step: float) -> bool:
        """Whether so small a step still tells prices apart. Among ties the gap shrinks with the step for ever."""
        return bool(step > self.price.max() * 2.0**-26)

    def _open(self, width: int) -> float:
        """Run the first phase, on the cost or on a sample with `width` pairs a row, and return its step.

        Prices that must move by many gaps need large steps first, at which every bid costs a scan. Those phases
        run on a thin sample of the pairs.
        """
        step = 2 * self.gap() or float(self.price.max())
        if width <= 2 * _SAMPLE_WIDTH or self.full.kind == SPARSE:
            return self._escalate(step)
        if self.waiting < 0.7 * self.n:
            self._bid(step, self.stragglers, 3 * self.round // 2)
        if self.waiting > 8 * self.stragglers:
            step = self._bid_on_sample(max(width // _SAMPLE_FACTOR, _SAMPLE_WIDTH) // RUN * RUN)
            step = max(self.gap(), step / 4)
            self.release(step)
        self._settle(step, self.stragglers)
        return step

    def _escalate(self, step: float) -> float:
        """Bid with ever larger steps until nearly all rows have a column."""
        for _ in range(10):
            if self._bid(step, self.stragglers, 12 * self.n) or self.waiting <= 2 * self.stragglers:
                break
            step *= 4
        self._settle(step, self.stragglers)
        return step

    def _bid_on_sample(self, width: int) -> float:
        outer, values, columns = self.cost, np.empty((self.n, width)), np.empty((self.n, width), np.int32)
        starts = np.arange(0, values.size + 1, width)
        self.cost = self.full
        self.scan(sample_rows, values, columns)
        addresses = values.ctypes.data, 0, columns.ctypes.data, starts.ctypes.data
        self.cost = CostRows(SPARSE, outer.width, 2 * width, *addresses, limit=outer.limit)
        self.restart()
        step = self._open(width)
        while (gap := self.gap()) and step > gap / 4 and self._resolves(step):
            step /= _STEP_FACTOR
            self.release(step)
            self._settle(step, self.stragglers)
        self.cost = outer
        self.refresh_all()
        return step

    def _settle(self, step: float, spare: int) -> None:
        """End a phase with few rows waiting. Where bidding drags on, a path lifts a whole region's prices at once."""
        if self._bid(step, spare, 5 * self.round) or self.cost is not self.full:  # a sample may have no matching
            return
        while not self.augment(step, self.round // 4) and not self._bid(step, spare, self.round):
            pass

    def _bid(self, step: float, spare: int, budget: int) -> bool:
        """Returns whether the phase ended within the budget."""
        for spent in range(0, budget, _SLICE):
            self.report("bidding", self.n - self.waiting)
            if bid(self.cost, self.lists, self.scratch, self.matching, step, spare, min(budget - spent, _SLICE)) > 0:
                return True
        return False

    def release(self, slack: float) -> None:
        self.scan(release_rows, self.lists, self.matching, slack)
        line_up(self.lists, self.matching, slack == 0)

    def augment(self, slack: float, budget: int) -> bool:
        """Returns whether the matching was completed within the budget."""
        matching, status, budget = self.matching, PAUSED, budget + 1
        while status == PAUSED:
            self.report("matching", self.n - self.waiting)
            status, budget = augment(self.cost, self.lists, self.scratch, matching, self.search, slack, budget, _SLICE)
        if status == BLOCKED:
            rows = np.flatnonzero(matching.col_of != FREE)
            raise Blocked(matching.waiting[matching.ring[:1]], rows, matching.col_of[rows])
        return status == DONE

    def finish(self) -> None:
        budget = 4 * self.round
        while not self.augment(0.0, budget):
            self._cheapen_free_columns()
            budget *= 2

    def _cheapen_free_columns(self) -> None:
        """Lower each free column's price until some row would take it.

        Among wide ties, bidding leaves each free column a hair dearer than the rest, and each search would have to read
        all the tied rows to learn that.
        """
        self.release(np.inf)
        square = self.n == len(self.price)
        offers = np.full(len(self.price), -np.inf if square else self.matching.floor[0])

        def job(lo: int, hi: int, scratch: Scratch, cost: CostRows) -> None:
            part = offers.copy()
            find_offers(lo, hi, scratch, cost, self.lists, self.matching, part)
            with lock:
                np.maximum(offers, part, out=offers)

        lock = Lock()
        self.scan(job)
        free = (self.matching.row_of == FREE) & (offers > -np.inf)
        free[self.cost.width :] = False
        self.price[free] = np.minimum(offers[free], self.price[free])
        self.refresh_all()
        line_up(self.lists, self.matching, True)

    def _quantum(self) -> float:
        """The spacing of the costs if they take few values, as whole minutes do; else 0."""
        costs = self.lists.costs[:: self.n // 16 + 1]
        costs = np.sort(costs[costs < np.inf])
        spacings = costs[1:] - costs[:-1]
        spacings = spacings[spacings > 0]
        return float(spacings.min()) if 0 < len(spacings) < len(costs) // 2 else 0.0

    def round_prices(self, whole: bool) -> None:
        """Restore the exact ties that bidding blurred: paths find a free column among ties at once."""
        quantum = self._quantum()
        quantum = quantum if quantum > self.price.max() * 2.0**-30 else float(whole)
        if quantum:
            for prices in self.price, self.matching.floor:
                np.maximum(np.ceil(prices / quantum) * quantum, prices, out=prices)
        if whole:
            np.ceil(self.lists.bound, out=self.lists.bound)
