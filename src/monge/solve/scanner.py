"""What the drivers of both solvers share: threaded scans of the cost, the scale of its gaps, and progress."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from monge.kernels.rows import CostRows
from monge.kernels.shortlist import Scratch, Shortlists, measure_gaps, new_scratch, refresh_rows
from monge.kernels.threads import THREADS, run_blocks

Progress = Callable[[str, int, int], None]

_REPORT_EVERY = 0.2  # seconds


class OutOfRange(Exception):
    """The kernels met a cost that is invalid, or too large to add up in float64."""


class Blocked(Exception):
    """These rows found no way to a column with room, given the pairs chosen so far."""

    def __init__(self, stuck: Any, rows: Any, cols: Any) -> None:
        self.stuck, self.rows, self.cols = stuck, rows, cols


class Scanner:
    def __init__(self, cost: CostRows, lists: Shortlists, progress: Progress | None) -> None:
        self.cost, self.lists, self.n = cost, lists, len(lists.bound)
        self.scratch = new_scratch(cost.width)
        self.status = "scanning", 0
        self._scratches: list[Scratch | None] = [self.scratch] + [None] * (THREADS - 1)
        self._progress, self._reported = progress, time.monotonic()

    def scan(self, kernel: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Run `kernel(lo, hi, scratch, cost, *arguments)` over all rows."""

        def job(lo: int, hi: int, thread: int) -> Any:
            scratch = self._scratches[thread] = self._scratches[thread] or new_scratch(self.cost.width)
            if not thread:
                self.report(*self.status)
            return kernel(lo, hi, scratch, self.cost, *arguments)

        return run_blocks(job, self.n, self.cost.effort + 400)

    def refresh_all(self) -> None:
        if not all(self.scan(refresh_rows, self.lists)):
            raise OutOfRange

    def gap(self) -> float:
        """How far a typical row's fifth-best column is behind its best, or 0 if all listed columns tie."""
        gaps = np.empty(31)
        measure_gaps(self.lists, gaps)
        positive = sorted(gap for gap in gaps.tolist() if gap > 0)
        return positive[len(positive) // 2] if positive else 0.0

    def report(self, stage: str, done: int) -> None:
        self.status = stage, done
        if self._progress is not None and time.monotonic() - self._reported > _REPORT_EVERY:
            self._progress(stage, int(done), self.n)
            self._reported = time.monotonic()
