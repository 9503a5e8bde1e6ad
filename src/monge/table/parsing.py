"""One column of text as the numbers, times, durations or booleans that it spells."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Bools
from monge.errors import InputError, option
from monge.table.arrow import from_arrow, to_arrow
from monge.table.column import Column, Kind
from monge.table.numbers import possible_marks
from monge.table.patterns import is_in, matches
from monge.table.spelling import example_of, find_spelling
from monge.table.text import Guess, Written
from monge.table.times import ISO, ORDERS, Times, likely_first_year

NOUNS = {"number": "a number", "boolean": "true or false", "time": "a date", "duration": "a time or duration"}
_UNAMBIGUOUS = rf"-?\d+(\.\d*)?([eE][+-]?\d+)?|{ISO}"


@dataclass(frozen=True)
class Conventions:
    """What settles the cells that can be read in two ways. None means that the cells must show it."""

    decimal: str | None = None
    dates: str | None = None
    first_year: int | None = None
    gaps: Sequence[str] = ()
    usual_decimal: str | None = "."  # in this kind of file
    other_numbers: Callable[[], list[str]] = list  # cells of the table that may show the decimal mark
    other_times: Sequence[Times] = ()  # that may show the order of day and month, the nearest first


def written(column: Column, gaps: Sequence[str], place: Callable[[int], str]) -> Written:
    """A column's cells as a file would show them."""
    return Written(pc.utf8_trim_whitespace(to_arrow(column).cast(pa.string()).fill_null("")), gaps, place)


def read_written(name: str, cells: Written, guess: Guess, conventions: Conventions, *, strict: bool = True) -> Column:
    """The cells as this type. Those that do not fit it are an error or, if not `strict`, gaps.

    Raises:
        ValueError: The cells can be read in two ways.
    """
    if guess == "time":
        return _read_times(name, cells, conventions, strict=strict)
    parser = cells.numbers if guess == "number" else cells.durations
    fits = cells.booleans if guess == "boolean" else parser.fits
    if strict:
        _check(name, cells, fits, NOUNS[guess])
    if guess == "number":
        values = cells.numbers.read(_decimal_mark(cells, conventions))
    else:
        values = is_in(cells.lower, ["true"]) if guess == "boolean" else cells.durations.read()
    return Column(name, values[cells.indices], ~fits[cells.indices])


def _read_times(name: str, cells: Written, conventions: Conventions, *, strict: bool) -> Column:
    times = cells.times
    order = day_order(name, cells, conventions)
    fits = times.fits_in(order)
    if strict:
        _check(name, cells, fits, "a date" if len(times.orders) == len(ORDERS) else f"a date in {order} order")
    if strict and times.zoned.any():
        _check(name, cells, times.zoned, "a time with a zone, as others in its column are")
    column = Column(name, times.read(order, conventions.first_year)[cells.indices], ~fits[cells.indices])
    return column.with_offsets(times.offsets[cells.indices]) if times.zoned.any() else column


def read_keeping_text(text: Column, cells: Written, guess: Guess, conventions: Conventions) -> Column:
    """As `read_written`, for a column that is to go back to its owner as text."""
    column = read_written(text.name, cells, guess, conventions)
    order = day_order(text.name, cells, conventions) if guess == "time" else ""
    mark = _decimal_mark(cells, conventions) if guess == "number" else ""
    spelling = find_spelling(cells.filled.drop_null(), column, order=order, mark=mark)
    storage = replace(text.storage, zone=column.storage.zone, spelling=spelling)
    return replace(column, storage=storage).with_original(to_arrow(text))


def _check(name: str, cells: Written, fits: Bools, noun: str) -> None:
    strays = ~fits & ~cells.gaps
    if strays.any():
        word = int(strays.argmax())
        as_gap = option("gaps", [cells.words[word].as_py()]).replace("--gaps", "--gap", 1)
        raise InputError(
            f"{cells.quote(word)}, which is not {noun}. Correct it, pass {as_gap} if it marks a gap, {or_as_text(name)}"
        )


def or_as_text(name: str) -> str:
    return f"or read the column as text with {option('as_text', [name])}."


def _decimal_mark(cells: Written, conventions: Conventions) -> str:
    return conventions.decimal or cells.numbers.find_mark(conventions.usual_decimal, conventions.other_numbers)


def day_order(name: str, cells: Written, conventions: Conventions) -> str:
    """The order of day, month and year that is given, or that the column shows, or else that other times show."""
    if conventions.dates:
        return conventions.dates
    orders = cells.times.orders
    open_cell = cells.times.open_cell(orders)
    if open_cell is None:
        return orders[0]
    for other in conventions.other_times:
        if len(other.orders) == 1 and other.orders[0] in orders:
            return other.orders[0]
    options = " or ".join(option("dates", order) for order in orders)
    raise InputError(
        f"{cells.quote(open_cell)}, and no date shows which number is the day. "
        f"Say which with {options}, {or_as_text(name)}"
    )


def read_as(text: Column, like: Kind | Column) -> Column:
    """A column of text as this kind, or as the kind of this column and by its spelling.

    Cells that are not of the kind, or can be read in two ways, become gaps. Numbers are integers if all are whole.
    """
    guess = guess_of(like)
    if guess == "text":
        return text
    example = example_of(like)
    conventions = Conventions(usual_decimal=possible_marks(example) or ".", other_times=[Times(pa.array([example]))])
    cells = written(text, (), str)
    if guess == "time" and (years := cells.times.short_years(cells.times.orders[0])):
        conventions = replace(conventions, first_year=likely_first_year(years))
    with suppress(InputError):
        return read_written(text.name, cells, guess, conventions, strict=False)
    is_doubtful = ~matches(cells.words, _UNAMBIGUOUS)[cells.indices]
    return read_as(replace(text, gaps=is_doubtful), like)


def read_cell(text: str, like: Kind | Column, name: str) -> Any:
    """One cell of the column `name` as a Python value. Nothing at all is a gap, and a month is its first day."""
    guess = guess_of(like)
    if not text or guess == "text":
        return text or None
    word = text.strip()
    if guess == "time" and re.fullmatch(r"\d{4}(-\d\d)?", word):
        word = f"{word}-01-01"[: len("2024-03-01")]
    cell = read_as(from_arrow(name, pa.array([word])), like)
    if cell.gaps[0]:
        wanted = "a date such as 2024-03-31" if guess == "time" else NOUNS[guess]
        raise InputError(f"Column {name!r} takes {wanted}, and {text!r} is not.")
    return to_arrow(cell)[0].as_py()


def guess_of(like: Kind | Column) -> Guess:
    kind = like.kind if isinstance(like, Column) else like
    return "number" if kind == "integer" or kind == "float" else kind
