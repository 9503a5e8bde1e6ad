"""Points with one more column and one more row, which take the mass that stays where it is."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from monge.arrays import Floats, Indices
from monge.costs.points import Points
from monge.kernels.rows import CostRows


class BorderedPoints(Points):
    """The last column costs `right` and the last row `bottom`, unless that is None; they meet at `corner`."""

    def __init__(self, points: Points, right: float | None, bottom: float | None, corner: float) -> None:
        vars(self).update(vars(points))
        self.inner, self.right, self.bottom, self.corner = points, right, bottom, corner
        self.shape = points.shape[0] + (bottom is not None), points.shape[1] + (right is not None)
        self.integral = points.integral and (right or 0) % 1 == (bottom or 0) % 1 == 0
        self.forbids_any = points.forbids_any or corner == np.inf

    def between(self, sources: Floats, targets: Floats) -> Self:
        return type(self)(self.inner.between(sources, targets), self.right, self.bottom, self.corner)

    def transposed(self) -> Self:
        return type(self)(self.inner.transposed(), self.bottom, self.right, self.corner)

    def take(self, rows: Indices, cols: Indices) -> Self:
        n, m = self.inner.shape
        right, bottom = self.right if m in cols[-1:] else None, self.bottom if n in rows[-1:] else None
        return type(self)(self.inner.take(rows[rows < n], cols[cols < m]), right, bottom, self.corner)

    def marked_boxed(self) -> Self:
        return type(self)(self.inner.marked_boxed(), self.right, self.bottom, self.corner)

    @property
    def tiled(self) -> bool:  # type: ignore[override]
        return self.inner.tiled

    def _with_border(self, rows: CostRows) -> CostRows:
        right, last = np.inf if self.right is None else float(self.right), self.inner.shape[0]
        return rows._replace(limit=right, own=0, last=last, bottom=float(self.bottom or 0), corner=float(self.corner))

    def for_kernels(self) -> CostRows:
        return self._with_border(self.inner.for_kernels())

    def tiles(self, rows: Indices, rough: bool = False) -> Iterator[tuple[int, int, CostRows]]:
        n = self.inner.shape[0]
        for lo, hi, tile in self.inner.tiles(rows[rows < n], rough):
            yield lo, hi, self._with_border(tile)
        if n in rows[-1:]:
            yield n, n + 1, self.for_kernels()

    def block(self, lo: int, hi: int) -> Floats:
        n, m = self.inner.shape
        block = np.empty((hi - lo, self.shape[1]))
        block[:, m:] = self.right or 0
        block[: n - lo, :m] = self.inner.block(lo, min(hi, n))
        block[n - lo :, :m], block[n - lo :, m:] = self.bottom or 0, self.corner
        return block

    def at(self, rows: Indices, cols: Indices) -> Floats:
        below, beside = rows == self.inner.shape[0], cols == self.inner.shape[1]
        values = np.where(below, np.where(beside, self.corner, float(self.bottom or 0)), float(self.right or 0))
        inside = ~(below | beside)
        values[inside] = self.inner.at(rows[inside], cols[inside])
        return values
