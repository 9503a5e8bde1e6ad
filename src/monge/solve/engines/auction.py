"""The driver of assignment on shortlists: augmenting paths while they are cheap, an auction if they stop being so.

Everything before the last augmenting paths only finds good prices, so none of its rules of thumb can make an
answer wrong.
"""

import math
from itertools import count
from threading import Lock

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.auction import bid
from monge.kernels.matching import FREE, find_offers, line_up, new_matching, release_rows
from monge.kernels.paths import BLOCKED, DONE, PAUSED, augment, new_search
from monge.kernels.rows import HUGE, SPARSE, CostRows
from monge.kernels.sample import RUN, sample_rows
from monge.kernels.shortlist import Scratch, new_shortlists
from monge.solve.feasibility import trapped
from monge.solve.problem import Problem, Solution, Unsolvable
from monge.solve.scanner import Blocked, OutOfRange, Scanner
from monge.solve.starts.monge_array import find_staircase

_SLICE = 1 << 20  # work between returns to Python, where Ctrl-C is seen: about 30 ms
_EPSILON_FACTOR = 4
_FINEST_EPSILON = 1 / 20  # of the gap between a row's best columns
_FINEST_IN_QUANTA = 1 / 8  # of the spacing of costs that take few values
_RESOLUTION = 2.0**-26  # of the highest price
_CROWDED = 0.7  # the share of rows that find their best column taken
_MOST_TURNS = 20  # of paths; an auction costs about half as many
_SAMPLE_WIDTH, _SAMPLE_FACTOR = 128, 16  # a sample has at least so many pairs a row, and one in so many
_PROBED_PAIRS = 9
_NEARLY_BEST = 1 / 32  # the share of a row's columns that may beat its earlier one
_ROOMY = 1.2  # columns for each row
_TYPICAL_SHARE = 0.9  # of the rows; the rest may have changed outright


def solve(problem: Problem, bidding: bool = True) -> Solution | None:
    """Match every row, of no more rows than columns. A limit gives each row a column of its own.

    Without `bidding`, paths alone are slower, but their prices are no larger than they must be. Gives up if a cost is
    invalid or huge.
    """
    m = len(problem.b)
    solver = _Matcher(problem)
    is_warm = solver.take_start()
    try:
        solver.match(bidding)
    except OutOfRange:
        return None
    except Blocked as blocked:
        group, reach = trapped(problem.cost, blocked.stuck, blocked.rows, blocked.cols)
        if len(group) > len(reach) and problem.limit is None:
            raise Unsolvable from None
        return None
    col_of, paid, price = solver.matching.col_of, solver.matching.paid, solver.price
    rows, floor = np.flatnonzero(col_of < m), price.min()
    cols = col_of[rows]
    u = np.where(col_of < m, paid + (price[col_of] - floor), solver.cost.limit)  # nobody else wants a row's own column
    moves = rows, cols, np.ones(len(rows)), paid[rows]
    route = ("warm start", "auction") if is_warm else ("auction",)
    return Solution(*moves, u, floor - price[:m], route, np.abs(price).max(), (rows, cols), problem.limit)


class _Matcher(Scanner):
    def __init__(self, problem: Problem) -> None:
        n, m = problem.cost.shape
        limit = math.inf if problem.limit is None else float(problem.limit)
        m += n if limit < np.inf else 0
        super().__init__(problem.cost, problem.sign, new_shortlists(n, m), problem.progress, limit)
        self.problem = problem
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

    def take_start(self) -> bool:
        """Take a warm start's prices and pairs, unless it would not help.

        It would not if a few of its pairs are far from their rows' best, as another problem's are. Nor would it if
        there are columns to spare and the mean price is under the gap: paths then need little more than one scan.
        """
        start, cost, sign = self.problem.start, self.source, self.problem.sign
        if start is None:
            return False
        prices = start.col_potentials.max() - start.col_potentials
        if len(self.price) >= _ROOMY * self.n and prices.sum() < self.n * self.sample_gap():
            return False
        is_real = (start.rows < self.n) & (start.cols < len(prices))
        rows, cols = start.rows[is_real], start.cols[is_real]
        misfits = []
        for k in range(0, len(rows), len(rows) // _PROBED_PAIRS + 1):
            row = cost.row(rows[k])
            values = np.where(row < np.inf, sign * row + prices, np.inf)
            rivals = min(int(np.count_nonzero(row < np.inf)), self.n)
            misfits.append(np.count_nonzero(values < values[cols[k]]) > 1 + _NEARLY_BEST * rivals)
        if 2 * sum(misfits) > len(misfits):
            return False
        self.place(rows, cols, np.floor(prices) if cost.integral else prices)
        return True

    def place(self, rows: Indices, cols: Indices, prices: Floats) -> None:
        """Set the prices, and match the allowed pairs among these; one for each row and column, as a basis has more."""
        col_of, row_of = self.matching.col_of, self.matching.row_of
        self.price[: len(prices)] = prices
        paid = self.problem.costs_at(rows, cols)
        col_of[rows], row_of[cols] = cols, rows
        is_kept = (col_of[rows] == cols) & (row_of[cols] == rows) & (np.abs(paid) < HUGE)
        rows, cols = rows[is_kept], cols[is_kept]
        col_of[:] = row_of[:] = FREE
        col_of[rows], row_of[cols], self.matching.paid[rows] = cols, rows, paid[is_kept]

    def match(self, bidding: bool) -> None:
        """Earlier pairs need only the auction's last phases. Without any, paths alone are tried first: from the prices
        as they are, then from those of a Monge array. After an auction, paths make the matching exact."""
        cost, (n, m) = self.source, self.source.shape
        if (self.matching.col_of != FREE).any():
            epsilon = self._reopen()
        else:
            self.restart()
            if self.try_paths(bidding):
                return
            if n == len(self.price) and (stairs := find_staircase(cost, self.problem.sign, np.ones(n), np.ones(m))):
                self.place(*stairs)
                self.refresh_all()
                self.release(0.0 if cost.integral else 2.0**-46 * stairs.prices.max())
                if self.try_paths(bidding):
                    return
            epsilon = self._open(self.full.width)
        self.auction(epsilon)
        self.round_prices(cost.integral)
        self.release(0.0)
        self.finish()

    def restart(self) -> None:
        self.matching.col_of[:] = self.matching.row_of[:] = FREE
        self.refresh_all()
        line_up(self.lists, self.matching, True)

    def try_paths(self, bidding: bool) -> bool:
        """Solve outright what is easy, or is all ties, which bidding cannot break. Returns whether that was all."""
        if bidding and self.waiting > _CROWDED * self.n and self.gap():
            return False
        spare = len(self.price) - self.n + 1
        for turn in count():
            before = self.waiting
            if self.augment(0.0, self.n):
                break
            # Paths lengthen as free columns run out.
            left = self.waiting
            turns_left = (left + spare) * math.log1p(left / spare) / max(before - left, 1)
            if bidding and turn + 2 * turns_left > _MOST_TURNS and self.price.any():
                return False
        return True

    def auction(self, epsilon: float) -> None:
        quantum = self._quantum()
        finest = _FINEST_EPSILON / (_EPSILON_FACTOR if self.full.kind == SPARSE else 1)  # there, bids are cheap
        while (gap := self.gap()) and epsilon > max(gap * finest, quantum * _FINEST_IN_QUANTA):
            if not self._resolves(epsilon):
                return
            epsilon /= _EPSILON_FACTOR
            self.release(epsilon)
            self._settle(epsilon, self.stragglers * (1 + (_EPSILON_FACTOR * epsilon < gap)))

    def _resolves(self, epsilon: float) -> bool:
        """Whether so small an epsilon still tells prices apart. Among ties the gap shrinks with it for ever."""
        return bool(epsilon > self.price.max() * _RESOLUTION)

    def _open(self, width: int) -> float:
        """Run the first phase, on the cost or on a sample with `width` pairs a row, and return its epsilon.

        Prices that must move by many gaps need a large epsilon first, at which every bid costs a scan. Those phases
        run on a thin sample of the pairs.
        """
        epsilon = 2 * self.gap() or float(self.price.max())
        if width <= 2 * _SAMPLE_WIDTH or self.full.kind == SPARSE:
            return self._escalate(epsilon)
        if self.waiting < _CROWDED * self.n:
            self._bid(epsilon, self.stragglers, 3 * self.round // 2)
        if self.waiting > 8 * self.stragglers:
            epsilon = self._bid_on_sample(max(width // _SAMPLE_FACTOR, _SAMPLE_WIDTH) // RUN * RUN)
            epsilon = max(self.gap(), epsilon / _EPSILON_FACTOR)
            self.release(epsilon)
        self._settle(epsilon, self.stragglers)
        return epsilon

    def _reopen(self) -> float:
        """Run the first phase of a warm start, and return its epsilon: how far a typical row is from its best."""
        self.refresh_all()
        col_of, lists = self.matching.col_of, self.lists
        rows = np.flatnonzero(col_of != FREE)[:: self.n // 256 + 1]
        best = (lists.costs[rows] + self.price[lists.cols[rows]]).min(1)
        excess = np.sort(self.matching.paid[rows] + self.price[col_of[rows]] - best)
        epsilon = float(np.minimum(excess, excess[int(_TYPICAL_SHARE * len(rows))]).mean())
        if epsilon > self._quantum() * _FINEST_IN_QUANTA and self._resolves(epsilon):
            self.release(epsilon)
            self._settle(epsilon, self.stragglers)
        return epsilon

    def _escalate(self, epsilon: float) -> float:
        """Bid with an ever larger epsilon until nearly all rows have a column."""
        for _ in range(10):
            if self._bid(epsilon, self.stragglers, 12 * self.n) or self.waiting <= 2 * self.stragglers:
                break
            epsilon *= _EPSILON_FACTOR
        self._settle(epsilon, self.stragglers)
        return epsilon

    def _bid_on_sample(self, width: int) -> float:
        outer, values, columns = self.cost, np.empty((self.n, width)), np.empty((self.n, width), np.int32)
        starts = np.arange(0, values.size + 1, width)
        self.cost = self.full
        self.scan(sample_rows, values, columns)
        addresses = values.ctypes.data, 0, columns.ctypes.data, starts.ctypes.data
        self.cost = CostRows(SPARSE, outer.width, 2 * width, *addresses, limit=outer.limit)
        self.restart()
        epsilon = self._open(width)
        while (gap := self.gap()) and epsilon > gap / _EPSILON_FACTOR and self._resolves(epsilon):
            epsilon /= _EPSILON_FACTOR
            self.release(epsilon)
            self._settle(epsilon, self.stragglers)
        self.cost = outer
        self.refresh_all()
        return epsilon

    def _settle(self, epsilon: float, spare: int) -> None:
        """End a phase with few rows waiting. Where bidding drags on, a path lifts a whole region's prices at once."""
        if self._bid(epsilon, spare, 5 * self.round) or self.cost is not self.full:  # a sample may have no matching
            return
        while not self.augment(epsilon, self.round // 4) and not self._bid(epsilon, spare, self.round):
            pass

    def _bid(self, epsilon: float, spare: int, budget: int) -> bool:
        """Returns whether the phase ended within the budget."""
        for spent in range(0, budget, _SLICE):
            self.report("bidding", self.n - self.waiting)
            if bid(self.cost, self.lists, self.scratch, self.matching, epsilon, spare, min(budget - spent, _SLICE)) > 0:
                return True
        return False

    def release(self, epsilon: float) -> None:
        self.scan(release_rows, self.lists, self.matching, epsilon)
        line_up(self.lists, self.matching, epsilon == 0)

    def augment(self, epsilon: float, budget: int) -> bool:
        """Returns whether the matching was completed within the budget."""
        matching, status, budget = self.matching, PAUSED, budget + 1
        while status == PAUSED:
            self.report("matching", self.n - self.waiting)
            status, budget = augment(
                self.cost, self.lists, self.scratch, matching, self.search, epsilon, budget, _SLICE
            )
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
