"""The one problem that every form of input is read into, and the steps that the forms share."""

import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monge.errors import InputError
from monge.files import Table
from monge.files.table import SAMPLE_ROWS
from monge.report.matching import Positions
from monge.table.names import fold, words
from monge.table.numbers import TEXT, Masked, NotANumberError, is_number, is_word, plain_number

_CROSSES = ["x", "X", "×", "✗", "✘"]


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
        raise InputError(f"{text!r} names a column of {table.source} twice. Give each once.")
    return columns


def masses(table: Table, columns: Sequence[int], rows: slice = slice(None)) -> NDArray[np.float64]:
    """Read one column, or one row, of supplies or demands."""
    amounts = table.finite_numbers(columns, rows).astype(np.float64)
    if (amounts < 0).any():
        row, column = np.argwhere(amounts < 0)[0]
        place = table.place(range(len(table))[rows][row], columns[column])
        raise InputError(f"{place} is negative. Supply and demand must be 0 or more.")
    if not amounts.any():
        raise InputError(f"{table.source} has only zeros as its supply or demand. Give at least one amount above 0.")
    return amounts.ravel()


def first_column(table: Table) -> int:
    """1 if the table starts with the row counter that pandas and R save, else 0."""
    untitled = table.header is not None and fold(table.header[0]) in ("", "unnamed: 0", "index")
    return int(untitled and len(table.columns) > 3 and all(map(str.isdecimal, table.text(0, SAMPLE_ROWS))))


def forbidding_marks(args: Namespace) -> list[str]:
    return [*_CROSSES, *args.forbid]


def holds_names(table: Table, column: int, args: Namespace) -> bool:
    """Whether a column holds text, as opposed to costs with one word that marks forbidden pairs."""
    if not table.holds_text(column):
        return False
    cells = set(table.text(column, SAMPLE_ROWS)) - set(forbidding_marks(args))
    return sum(map(is_word, cells)) > any(map(is_number, cells))


def is_id_column(title: str) -> bool:
    """Stricter than `is_id_title`, since a column of costs may well be for a task called code or label."""
    return "id" in words(title).split()


def costs(table: Table, columns: Sequence[int], rows: slice, args: Namespace) -> Masked:
    """Read costs, with the pairs that are not allowed masked."""
    numbers = _unmarked_numbers(table, columns, rows, forbidding_marks(args))
    if numbers.dtype.kind != "f":
        return numbers
    worst = -np.inf if args.maximize else np.inf
    values, gaps = numbers.data, np.ma.getmaskarray(numbers)
    unusable = np.argwhere((np.isnan(values) | (values == -worst)) & ~gaps)
    if len(unusable):
        row, column = unusable[0]
        raise InputError(
            f"{table.place(range(len(table))[rows][row], columns[column])} is {values[row, column]}. "
            f"Give a number, or forbid the pair with {worst} or an empty cell."
        )
    return np.ma.MaskedArray(values, gaps | (values == worst))


def _unmarked_numbers(table: Table, columns: Sequence[int], rows: slice, marks: list[str]) -> Masked:
    def blank(cells: NDArray[Any]) -> NDArray[Any]:
        if cells.dtype != TEXT:
            return cells
        marked = np.any([cells == mark for mark in marks], axis=0)
        return np.where(marked, "", cells) if marked.any() else cells

    try:
        numbers = replace(table, columns=list(map(blank, table.columns))).numbers(columns, rows)
    except NotANumberError as error:
        raise InputError(
            f"{error.cause} Correct it, or pass --forbid {shlex.quote(error.cell)} if it forbids the pair. "
            "A list of pairs takes --pairs FROM,TO,COST."
        ) from error
    for mark in marks:
        if number := plain_number(mark, "."):  # 999 also stands for 999.0
            numbers[numbers.data == float(number)] = np.ma.masked
    return numbers
