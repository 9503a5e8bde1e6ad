"""The Gibbs kernel as an operator, for any cost and in the separable form that a grid has."""

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from monge.arrays import Array, Floats
from monge.costs import Cost, Grid, Matrix, Sparse
from monge.costs.boxes import boxes_for
from monge.kernels.dual import padded
from monge.kernels.gibbs import RUN, Blocks, Edges, draw_edges, sweep
from monge.kernels.lanes import WIDTH, aligned_zeros
from monge.kernels.rows import CostRows
from monge.kernels.shortlist import new_scratch
from monge.kernels.threads import run_blocks
from monge.solve.entropic.streamed import EXACT, StreamedGibbs, Tick, is_streamed

_TEAMS = 8
_MOST_KEPT = 1 << 29  # bytes, or a kilobyte a row if that is more; the kernel of a matrix is kept whole
_SLICE = 1 << 29  # pairs between returns to Python, where Ctrl-C is seen
_SHARED_ABOVE = 1 << 19  # numbers read in a sweep; with fewer, one team does it
_NARROW_WIDTH = 8192  # columns; wider rows are summed in float64
_DRAWS = 12  # pairs of a row in a sample of the plan
_FULL_DEPTH = 37  # exp(-37) is lost in float64
_NO_ROOM = np.empty((0, 0), np.float32)


class Gibbs:
    """K[i, j] = exp((row_min[i] - sign * cost[i, j] - offsets[j]) / epsilon). Vectors by column are `padded`."""

    def __init__(self, cost: Cost, sign: float, dtype: type, keep: bool, tick: Tick) -> None:
        n, m = cost.shape
        self.cost, self.dtype, self.tick = cost, dtype, tick
        self._plain = self._rows = cost.for_kernels()._replace(sign=float(sign))
        self._boxes = boxes_for(cost, self._plain)
        self.teams = _TEAMS if n * self._plain.effort > _SHARED_ABOVE else 1
        row, size = padded(m) // WIDTH, WIDTH * np.dtype(dtype).itemsize
        share = -(-n // (RUN * self.teams)) * RUN * row * keep
        if isinstance(cost, Sparse):
            share = min(share, len(cost.cols))
        elif not isinstance(cost, Matrix):
            share = min(share, max(_MOST_KEPT, 1024 * n) // (size * self.teams))
        blocks = (share + row + bool(keep)) * self.teams
        values: Array = np.empty((blocks + 1) * WIDTH, dtype)
        values = values[-values.ctypes.data % 64 // values.itemsize :]
        self._offsets, self.row_min, self.row_costs = aligned_zeros(m + 2 * WIDTH, n, n)
        self._used, self._place = np.empty(self.teams, np.int64), np.empty(n, np.int64)
        self._arrays = values, np.empty(blocks, np.uint32), self._used, self._place, np.empty(n, np.int64)
        self._narrow = _NO_ROOM
        if dtype == np.float32 and m <= _NARROW_WIDTH:
            self._narrow = aligned_zeros(self.teams * padded(m))[0].view(np.float32).reshape(2 * self.teams, -1)
        self._scratches = [new_scratch(m) for _ in range(self.teams)]

    def reset(self, offsets: Floats, epsilon: float, depth: float, prune: bool) -> None:
        """Forget all rows. `prune` says that most entries will be left out."""
        self._offsets[: len(offsets)], self._used[:], self._place[:] = offsets, 0, -1
        self._blocks = Blocks(self._offsets, epsilon, depth, *self._arrays, self.row_min, self.row_costs)
        self._rows, self._complete = self._plain, False
        self.row_length = float(len(offsets))  # the entries in a mean row, once all rows are stored
        if prune and self._boxes:
            self._boxes.fit(self._offsets)
            self._rows = self._boxes.rows

    def sweep(self, vector: Floats, weights: Floats, power: float, rows: Floats, cols: Floats, rough: bool) -> None:
        """Set `rows` to K @ vector, and the total of the teams' `cols` to K.T @ (weights * rows ** power).

        If `rough`, a float32 kernel may do its sums in float32 too.
        """
        cols.fill(0)
        self._run(sweep, vector, weights, power, rows, cols, self._narrow if rough else _NO_ROOM)
        if not self._complete and self._place.min() >= 0:
            self._complete, self.row_length = True, WIDTH * float(self._used.sum()) / len(rows)

    def sample(self, vector: Floats, scales: Floats, col_sums: Floats, negligible: float) -> Edges:
        """About a dozen pairs of each row of the plan `scales[i] * K[i, j] * vector[j]`, and some of each column."""
        n, m = self.cost.shape
        room = (2 * _DRAWS * (n // self.teams + RUN) + _DRAWS * m) * self.teams
        edges = Edges(np.empty(room, np.int32), np.empty(room), np.zeros(self.teams, int), *np.empty((2, n), int))
        self._run(draw_edges, vector, scales, _DRAWS / 2 / col_sums, _DRAWS, negligible, edges)
        return edges

    def _run(self, kernel: Callable[..., None], *arguments: Any) -> None:
        """Run it for every team over all rows: in tiles where rows must be made and are cheaper so, else in slices."""
        n, done = self.cost.shape[0], 0
        if self.teams == 1 and not self.cost.tiled:
            return kernel(0, n, 0, self._scratches[0], self._rows, self._blocks, *arguments)
        effort = 100 + (int(2 * self.row_length) if self._complete else 4 * self._plain.effort)

        def run(lo: int, hi: int, rows: CostRows) -> None:
            def job(first: int, stop: int, thread: int) -> None:
                for team in range(first, stop):
                    kernel(lo, hi, team, self._scratches[team], rows, self._blocks, *arguments)

            self.tick()
            run_blocks(job, self.teams, (hi - lo) * effort // self.teams + 1)

        if self.cost.tiled and not self._complete:
            for _, hi, tile in self.cost.tiles(np.flatnonzero(self._place < 0)):
                run(done, hi, tile._replace(sign=self._rows.sign))
                done = hi
        step = max(4 * _SLICE // effort, RUN * self.teams)
        for lo in range(done, n, step):
            run(lo, min(lo + step, n), self._rows)


class GridGibbs:
    """As `Gibbs`, by a small matrix product for each axis. It holds while float64 spans the offsets over epsilon."""

    teams = 1
    row_length = np.inf

    def __init__(self, cost: Grid, tick: Tick) -> None:
        self.shape, self.tick = cost.grid, tick
        self._rows, self._cols = (
            np.ravel_multi_index(tuple(side.T.astype(np.intp)), cost.grid) for side in (cost.sources, cost.targets)
        )
        self._squares = [np.subtract.outer(*[np.arange(float(size))] * 2) ** 2 for size in cost.grid]

    @staticmethod
    def suits(cost: Cost, sign: float, epsilon: float) -> TypeGuard[Grid]:
        """Below an epsilon of a few pixels, the kernel is sparse anyway."""
        whole_pixels = isinstance(cost, Grid) and cost.integral and max(cost.grid) <= 4096
        return whole_pixels and sign > 0 and epsilon >= 2

    def reset(self, offsets: Floats, epsilon: float) -> bool:
        """Returns whether this form will do."""
        self._factors = [np.exp(-squares / epsilon) * (squares < 700 * epsilon) for squares in self._squares]
        self._col_scales = np.exp((offsets.min() - offsets) / epsilon)
        self._sums = self._blur(self._col_scales, 1, self._factors)
        if self._sums.min() < 1e-220:  # a row is about to underflow
            return False
        self.row_min = offsets.min() - epsilon * np.log(self._sums)
        return True

    def _blur(self, values: Floats, axis: int, factors: list[Floats]) -> Floats:
        given, wanted = (self._cols, self._rows) if axis else (self._rows, self._cols)
        image = np.zeros(np.prod(self.shape))
        image[given] = values
        for factor in factors:  # each product moves its axis to the end
            image = (image.reshape(len(factor), -1).T @ factor).ravel()
        return image[wanted]  # type: ignore[no-any-return]

    @property
    def row_costs(self) -> Floats:
        row_costs = np.zeros(len(self._rows))
        for axis, squares in enumerate(self._squares):
            factors = [factor * squares if k == axis else factor for k, factor in enumerate(self._factors)]
            row_costs += self._blur(self._col_scales, 1, factors)
        return row_costs / self._sums

    def times(self, vector: Floats) -> Floats:
        return self._blur(self._col_scales * vector[: len(self._cols)], 1, self._factors) / self._sums

    def sweep(self, vector: Floats, weights: Floats, power: float, rows: Floats, cols: Floats, rough: bool) -> None:
        self.tick()
        rows[:] = self.times(vector)
        spread = self._blur(weights * rows**power / self._sums, 0, self._factors)
        cols.fill(0)
        cols[0, : len(self._cols)] = spread * self._col_scales


Kernel = Gibbs | GridGibbs | StreamedGibbs


def unstored_kernel(
    cost: Cost, sign: float, offsets: Floats, epsilon: float, tick: Tick,
    may_stream: bool = True, dtype: type = np.float64, noise: float = EXACT,
) -> Kernel | None:  # fmt: skip
    """The kernel in a form that stores no entries, where one will do: separable on a grid, or streamed on a GPU."""
    if GridGibbs.suits(cost, sign, epsilon) and (separable := GridGibbs(cost, tick)).reset(offsets, epsilon):
        return separable
    if may_stream and is_streamed(cost):
        streamed = StreamedGibbs(cost, sign, dtype == np.float32, noise if dtype == np.float32 else EXACT, tick)
        return streamed if streamed.reset(offsets, epsilon) else None
    return None


def exact_kernel(cost: Cost, sign: float, offsets: Floats, epsilon: float, prune: bool, tick: Tick) -> Kernel:
    """A kernel in full precision that is to be read only once."""
    if unstored := unstored_kernel(cost, sign, offsets, epsilon, tick):
        return unstored
    kernel = Gibbs(cost, sign, np.float64, False, tick)
    kernel.reset(offsets, epsilon, _FULL_DEPTH + np.log(cost.shape[1]), prune)
    return kernel


def c_transform(cost: Cost, sign: float, g: Floats, b: Floats, epsilon: float, tick: Tick) -> Floats:
    """For each row, -epsilon * log of the sum of b * exp((g - signed cost) / epsilon)."""
    (n, m), kernel = cost.shape, exact_kernel(cost, sign, -g - epsilon * np.log(b), epsilon, True, tick)
    row_sums = np.empty(n)
    kernel.sweep(np.ones(padded(m)), np.zeros(n), 1.0, row_sums, np.empty((kernel.teams, padded(m))), rough=False)
    soft_minima: Floats = kernel.row_min - epsilon * np.log(np.maximum(row_sums, 1e-300))
    return soft_minima
