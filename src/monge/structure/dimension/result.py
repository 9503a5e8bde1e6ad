"""What `dimension` returns."""

from dataclasses import dataclass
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

    Example:
        >>> dimension(np.random.default_rng(0).random((500, 3))).estimate
        3.0
    """

    estimate: float  # without noise, where noise can be told from structure
    interval: tuple[float, float]  # what sampling error, and the unknown shape and curvature, leave open
    basis: Basis  # what the estimate rests on
    scales: tuple[Scale, ...]  # from the finest to the coarsest, noise included
    too_few_rows: bool  # the estimate is then a guess
    rows: int  # of the input
    columns: int  # or pixels
    rows_used: int  # the distinct rows that were measured
    span: int  # the dimension of the smallest flat space that holds the rows
    standardized: bool  # whether each column was divided by its spread, which is then the unit of `radius`
    notes: tuple[str, ...]  # what was left out, and what else to know

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        low, high = self.interval
        doubt = ", too few rows to tell" if self.too_few_rows else ""
        return f"Dimension({round(self.estimate, 1):g}, from {low:g} to {high:g}{doubt})"
