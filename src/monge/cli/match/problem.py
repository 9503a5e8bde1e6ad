"""The one problem that every form of input is read into, and the steps that the forms share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monge.files import Table
from monge.files.cells import Masked
from monge.report.matching import Positions


@dataclass(frozen=True)
class Problem:
    cost: Any
    names: tuple[list[str], list[str]]
    titles: tuple[str, str]
    cost_title: str | None
    reading: str
    supply: NDArray[np.float64] | None = None
    demand: NDArray[np.float64] | None = None
    positions: Positions | None = None
    notes: list[str] = field(default_factory=list)


def numbered(count: int) -> list[str]:
    return [str(k) for k in range(1, count + 1)]


def distinct(names: Sequence[str], unit: str, places: Sequence[int]) -> list[str]:
    """Add their row or column to names that are empty or repeated, so that each names one item."""
    counts = Counter(names)
    return [
        name if name and counts[name] == 1 else f"{name} ({unit} {place})".lstrip()
        for name, place in zip(names, places, strict=True)
    ]


def side_titles(*choices: tuple[str, str]) -> tuple[str, str]:
    """The first choice that tells the two sides apart."""
    return next((pair for pair in choices if all(pair) and pair[0].casefold() != pair[1].casefold()), ("from", "to"))


def column_list(table: Table, text: str) -> list[int]:
    columns = [table.find(name.strip()) for name in text.split(",")]
    if len(set(columns)) < len(columns):
        raise ValueError(f"{text!r} names a column of {table.source} twice. Give each once.")
    return columns


def masses(table: Table, columns: Sequence[int], rows: slice = slice(None)) -> NDArray[np.float64]:
    """Read one column, or one row, of supplies or demands."""
    amounts = table.finite_numbers(columns, rows).astype(np.float64)
    if (amounts < 0).any():
        row, column = np.argwhere(amounts < 0)[0]
        place = table.place(range(len(table))[rows][row], columns[column])
        raise ValueError(f"{place} is negative. Supply and demand must be 0 or more.")
    if not amounts.any():
        raise ValueError(f"{table.source} has only zeros as its supply or demand. Give at least one amount above 0.")
    return amounts.ravel()


def costs(table: Table, columns: Sequence[int], rows: slice, maximize: bool) -> Masked:
    """Read costs, with the pairs that are not allowed masked."""
    numbers = table.numbers(columns, rows)
    if numbers.dtype.kind != "f":
        return numbers
    worst = -np.inf if maximize else np.inf
    values, gaps = numbers.data, np.ma.getmaskarray(numbers)
    unusable = np.argwhere((np.isnan(values) | (values == -worst)) & ~gaps)
    if len(unusable):
        row, column = unusable[0]
        raise ValueError(
            f"{table.place(range(len(table))[rows][row], columns[column])} is {values[row, column]}. "
            f"Give a number, or forbid the pair with {worst} or an empty cell."
        )
    return np.ma.MaskedArray(values, gaps | (values == worst))
