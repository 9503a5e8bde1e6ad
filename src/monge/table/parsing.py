"""Text as the numbers, times and booleans that it spells."""

from typing import Any

import numpy as np
import pyarrow as pa

from monge.errors import InputError, option
from monge.table.arrow import to_arrow
from monge.table.column import Column, Kind
from monge.table.numbers import TEXT, parse_numbers
from monge.table.text import Written, is_in

_NOUNS = {"boolean": "true or false", "time": "a date such as 2024-03-31", "duration": "a time such as 05:30"}


def read_as(text: Column, kind: Kind) -> Column:
    """A column of text as this kind, with a gap for each cell that is none. Numbers are integers if all are whole.

    Raises:
        ValueError: The text can be read in two ways.
    """
    if kind == "text":
        return text
    words = to_arrow(text).cast(pa.string()).fill_null("")
    cells = Written(pa.chunked_array([words]), (), lambda row: f"Column {text.name!r}")
    if kind == "boolean":
        fits, values = cells.booleans, is_in(cells.lower, ["true"])
    elif kind == "duration":
        fits, values = cells.durations.fits, cells.durations.read()
    elif kind == "time":
        orders = cells.times.orders
        if (word := cells.times.open_cell(orders)) is not None:
            raise InputError(f"{cells.quote(word)}, and no date shows which number is the day. Set {option('dates')}.")
        fits, values = cells.times.fits, cells.times.read(orders[0])
    else:
        fits = cells.numbers
        numbers = np.where(fits, np.array(cells.words.to_pylist(), TEXT), "0")
        values = parse_numbers(numbers, cells.place, decimal=None, usual_decimal=".", context=()).data
    column = Column(text.name, values[cells.indices], ~fits[cells.indices])
    return (
        column.with_offsets(cells.times.offsets[cells.indices])
        if kind == "time" and cells.times.zoned.any()
        else column
    )


def read_cell(text: str, kind: Kind, name: str) -> Any:
    """One cell of the column `name` as a Python value. Nothing at all is a gap, and a month is its first day."""
    if not text or kind == "text":
        return text or None
    word = text.strip()
    if kind == "time" and word.replace("-", "").isdecimal():
        word += {len("2024"): "-01-01", len("2024-03"): "-01"}.get(len(word), "")
    cell = read_as(Column.of_text(name, np.zeros(1, int), [word], np.zeros(1, bool)), kind)
    if cell.gaps[0]:
        raise InputError(f"Column {name!r} takes {_NOUNS.get(kind, 'a number')}, and {text!r} is not.")
    return to_arrow(cell)[0].as_py()
