"""What the text of a cell means: a number, a gap or neither."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monge.errors import InputError

TEXT = np.dtypes.StringDType()
Cells = NDArray[Any]
Masked = np.ma.MaskedArray[Any, Any]

_SAMPLE_CELLS = 200
GAPS = frozenset({"", "-", "–", "—", "?", "na", "n/a", "#n/a", "null", "none", "\\n"})
_CURRENCY = re.compile(r"\s*([$€£¥₹])\s*")
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan)", re.IGNORECASE)
_SPELLINGS = {
    mark: re.compile(
        rf"(?P<whole>[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+))"
        rf"(?P<fraction>[{mark}]\d*)?(?P<power>[eE][+-]?\d+|\s*%)?"
    )
    for mark, group in (".,", ",.")
}


class NotANumberError(InputError):
    """A word among numbers, for callers that know a better remedy."""

    def __init__(self, cause: str, cell: str) -> None:
        super().__init__(f"{cause} Correct it, or remove its row or column.")
        self.cause, self.cell = cause, cell


def is_gap(cell: str) -> bool:
    return cell.casefold() in GAPS


def plain_number(cell: str, decimal: str) -> str | None:
    """Respell a number as Python writes it, or return None if `cell` is no number under that decimal mark."""
    cell = _CURRENCY.sub("", cell, count=1).replace("−", "-").replace("∞", "inf")
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
        cell = "-" + cell[1:-1]
    elif cell.endswith("-") and decimal in cell:  # as SAP writes it
        cell = "-" + cell[:-1]
    if _NOT_FINITE.fullmatch(cell):
        return cell
    parts = _SPELLINGS[decimal].fullmatch(cell)
    if parts is None:
        return None
    power = (parts["power"] or "").strip().replace("%", "e-2")
    return re.sub(r"[^\d+-]", "", parts["whole"]) + (parts["fraction"] or "").replace(",", ".") + power


def is_number(cell: str) -> bool:
    return any(plain_number(cell, mark) is not None for mark in ".,")


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_number(cell)


def mostly_words(cells: Iterable[str]) -> bool:
    """Whether these cells hold text, as opposed to numbers with the odd typing error."""
    words = [is_word(cell) for cell in cells if not is_gap(cell)]
    return 2 * sum(words) > len(words)


def could_be_ids(cells: list[str]) -> bool:
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def counts_up(ids: list[str]) -> bool:
    """Whether these are whole numbers that rise too regularly to be measurements."""
    if len(ids) < 2 or not could_be_ids(ids):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(ids)]
    return min(steps) > 0 and (max(steps) == 1 or len(ids) > 5)


def has_leading_zero(cells: Iterable[str]) -> bool:
    """Whether a cell such as 007 shows that these digits are names and not amounts."""
    return any(len(cell) > 1 and cell[0] == "0" and cell.isdecimal() for cell in cells)


def form_a_series(names: list[str]) -> bool:
    """Whether the names differ only in a counter, as do A, B, C or job 1, job 2."""
    return len({re.sub(r"\d+|\b[^\W\d]$", "#", name.casefold()) for name in names}) == 1


def parse_numbers(
    cells: Cells, place: Callable[[int], str], *, decimal: str | None, usual_decimal: str | None, context: Iterable[str]
) -> Masked:
    """Turn text into int64 if every cell is a whole number, else float64, with gaps masked.

    Args:
        cells: Text of any shape.
        place: Describes, for an error, where the cell with this flat index is.
        decimal: The decimal mark, if the user gave it.
        usual_decimal: The mark that this kind of file implies, if any.
        context: Other cells of the file, read only if `cells` leave the decimal mark open.
    """
    likely = likely_mark(cells.ravel()[:_SAMPLE_CELLS].tolist(), decimal, usual_decimal)
    with suppress(ValueError):
        return _parse_in_bulk(cells, likely)

    flat: list[str] = cells.ravel().tolist()
    distinct = [cell for cell in dict.fromkeys(flat) if not is_gap(cell)]

    def quote(cell: str) -> str:
        return f"{place(flat.index(cell))} has {cell!r}"

    _check_one_currency(distinct, quote)
    decimal = decimal or _decimal_mark(distinct, quote, usual_decimal, context)
    plain = {cell: plain_number(cell, decimal) for cell in distinct}
    for cell, number in plain.items():
        if number is None and is_number(cell):
            raise InputError(
                f"{quote(cell)}, but the decimal mark elsewhere is {decimal!r}. Correct the cell, or set --decimal."
            )
        if number is None:
            raise NotANumberError(f"{quote(cell)}, which is not a number.", cell)
    numbers = _cast(np.array([plain.get(cell, "0") for cell in flat], TEXT))
    return np.ma.MaskedArray(numbers, [cell not in plain for cell in flat]).reshape(cells.shape)


def likely_mark(first_cells: list[str], decimal: str | None, usual_decimal: str | None) -> str | None:
    return decimal or _proven_mark(first_cells, usual_decimal) or usual_decimal


def only_mark(cell: str) -> str | None:
    """The decimal mark of a number that can be read with one only: 1,5 can, 1,500 cannot."""
    return _proven_mark([cell], None)


def _parse_in_bulk(cells: Cells, decimal: str | None) -> Masked:
    """Parse bare numbers and empty cells at array speed; raise ValueError if any cell needs a closer look."""
    if decimal != "." and (np.strings.find(cells, ".") >= 0).any():
        raise InputError("a point that may separate thousands")
    if decimal == ",":
        cells = np.strings.replace(cells, ",", ".")
    blank = cells == ""
    return np.ma.MaskedArray(_cast(np.where(blank, "0", cells) if blank.any() else cells), blank)


def _cast(cells: Cells) -> Cells:
    try:
        return cells.astype(np.int64)
    except (ValueError, OverflowError):
        return cells.astype(np.float64)


def _check_one_currency(cells: list[str], quote: Callable[[str], str]) -> None:
    examples = {found[1]: cell for cell in cells if (found := _CURRENCY.search(cell))}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(f"{quote(second)}, but another cell has {first!r}. Convert them to one currency.")


def _decimal_mark(cells: list[str], quote: Callable[[str], str], usual: str | None, context: Iterable[str]) -> str:
    if mark := _proven_mark(cells, usual):
        return mark
    open_cell = next((cell for cell in cells if plain_number(cell, ".") != plain_number(cell, ",")), None)
    if open_cell is None:
        return "."
    if mark := _proven_mark(context, usual):
        return mark
    raise InputError(
        f"{quote(open_cell)}, where the mark may separate decimals or thousands. "
        "Name the decimal mark with --decimal point or --decimal comma."
    )


def _proven_mark(cells: Iterable[str], usual: str | None) -> str | None:
    """The decimal mark that these cells show. Where the point is usual, 1.500 shows it too."""
    proven = None
    for cell in cells:
        by_point, by_comma = plain_number(cell, "."), plain_number(cell, ",")
        if by_point is not None and (by_comma is None or (usual == "." and "." in cell)):
            return "."
        if by_point is None and by_comma is not None:
            proven = ","
            if usual is None:
                break
    return proven
