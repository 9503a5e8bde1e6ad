"""What `dimension` returns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Basis = Literal["patches", "span", "neighbours"]


class Scale(NamedTuple):
    """The dimension that the data shows within `radius` of a row, where it has so many `neighbours`."""

    neighbours: int
    radius: float
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Dimension:
    """How many numbers it takes to say where a row lies.

    Attributes:
        estimate: The dimension, without noise where noise can be told from structure.
        interval: The dimensions that the data leaves open: sampling error, and the unknown shape and curvature.
        basis: What the estimate rests on. "patches": neighbourhoods are thin in all other directions. "span": the
            rows fill the flat space that they span. "neighbours": the distances and angles between near rows.
        scales: The reading from the finest scale to the coarsest, noise included.
        too_few_rows: Whether there are too few distinct rows to tell. The estimate is then a guess.
        rows, columns: The size of the input, with an image's pixels as columns.
        rows_used: The distinct rows that were measured.
        span: The dimension of the smallest flat space that holds them.
        standardized: Whether each column was divided by its spread, which is then the unit of `radius`.
        notes: What was left out, and what else to know, as sentences.
    """

    estimate: float
    interval: tuple[float, float]
    basis: Basis
    scales: tuple[Scale, ...] = field(repr=False)
    too_few_rows: bool
    rows: int
    columns: int
    rows_used: int
    span: int
    standardized: bool
    notes: tuple[str, ...]

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        low, high = self.interval
        doubt = ", too few rows to tell" if self.too_few_rows else ""
        return f"Dimension({round(self.estimate, 1):g}, from {low:g} to {high:g}{doubt})"
