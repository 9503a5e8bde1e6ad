"""What the user asks of sampled rows, checked against what the model can draw."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from monge.arrays import Array, Bools, Floats, Indices
from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError
from monge.generate.tables.codec import Codec
from monge.generate.tables.formats import Format
from monge.generate.tables.grids import off_grid, reaches, steps_in_words
from monge.generate.tables.recoding import AMOUNT, NO_DATE, Marked, OneHot, Recoding
from monge.table.cells import quoted
from monge.table.column import Column
from monge.table.column_types import type_tables
from monge.table.frame import Frame, as_stored
from monge.table.names import find_column, listed
from monge.table.untyped import Source

Range = tuple[float, float]

# The relative errors within which a given value counts as one at the column's precision.
_FLOAT32_SLACK, _TIME_SLACK, _FLOAT64_SLACK = 2e-7, 4e-16, 1e-12


@dataclass(frozen=True, eq=False)
class Condition:
    """What one column must hold: exact `cells`, one of `choices`, or else a value `among` some or between `ends`."""

    fmt: Format
    cells: Column | None = None  # one for all rows, or one for each
    choices: Bools | None = None  # rows by the column's categories
    among: Column | None = None
    ends: Range | None = None
    moments: Range = (-np.inf, np.inf)  # the same range in UTC, if each row has its own clocks

    @property
    def length(self) -> int | None:
        """The rows that it speaks of one by one, if it does."""
        rows = self.choices if self.cells is None else self.cells
        return None if rows is None else len(rows)

    def take(self, rows: Indices) -> Self:
        if self.length in (None, 1):
            return self
        if self.choices is not None:
            return replace(self, choices=self.choices[rows])
        return replace(self, cells=self.cells and self.cells.take(rows))

    def accepts(self, column: Column) -> Bools:
        """For a condition without exact cells, the cells that meet it."""
        met = np.zeros(len(column), bool)
        if self.choices is not None:
            places = np.nan_to_num(self.fmt.read(column)).astype(np.intp)
            return np.take_along_axis(self.choices, places[:, None], axis=1)[:, 0] & ~column.gaps
        if self.among is not None:
            own, wanted = (exactly(self.fmt, each)[~each.gaps] for each in (column, self.among))
            met[column.gaps] = self.among.gaps.any()
            met[~column.gaps] = np.isin(own, wanted)
        if self.ends is not None:
            within = _within(self.fmt.read(column) if self.fmt.role == "number" else column.numbers, self.ends)
            met |= within & _within(column.numbers, self.moments) if column.storage.zone else within
        return met


def _within(numbers: Floats, ends: Range) -> Bools:
    return (numbers >= ends[0]) & (numbers <= ends[1])


def exactly(fmt: Format, column: Column) -> Array:
    """As `fmt.read`, but whole numbers stay whole, since a float rounds those beyond 2^53."""
    if fmt.role == "number" and fmt.like.kind == column.kind == "integer":
        return column.values.astype(fmt.like.values.dtype)
    return fmt.read(column)


def read_conditions(
    given: Any, formats: Mapping[str, Format], label: str | None, lists_are_rows: bool = False
) -> dict[str, Condition]:
    """The conditions in a label, an array of labels, a mapping of columns to what they should hold, or a table."""
    if given is None:
        return {}
    if isinstance(given, Frame) or isinstance(nw.from_native(given, pass_through=True), nw.DataFrame | nw.LazyFrame):
        given = {column.name: column for column in as_stored(given, "given")}
    elif not isinstance(given, Mapping):
        if label is None:
            raise InputError("This model was fitted without labels. Name the column: given={column: value}.")
        given = {label: given}
    conditions = {}
    for key, value in given.items():
        name = find_column(formats, key, "The model")
        if name in conditions:
            raise InputError(f"Column {name!r} is given twice. Give it once, with a choice of values or a range.")
        if isinstance(value, tuple):
            conditions[name] = _range(formats[name], value)
        elif isinstance(value, set | frozenset | range) or (isinstance(value, list) and not lists_are_rows):
            if not value:
                raise InputError(f"The choice for {name!r} is empty. List at least one value.")
            conditions[name] = Condition(formats[name], among=_column(formats[name], list(value)))
        else:
            conditions[name] = Condition(formats[name], cells=_column(formats[name], value))
    return conditions


def _column(fmt: Format, value: Any) -> Column:
    """Text is read as the model's column was, and by its spelling."""
    cells = value if isinstance(value, Column) else _stored(fmt.name, value)
    like = None if fmt.role == "identifier" else {fmt.name: fmt.like}
    return type_tables([Source("given", {fmt.name: replace(cells, name=fmt.name)})], like)[0][0]


def _stored(name: str, value: Any) -> Column:
    if is_tensor(value):
        value = to_numpy(value)
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = np.array([value])
    return as_stored({name: value if np.ndim(value) else [value]}, "given")[name]


def _range(fmt: Format, pair: tuple[Any, ...]) -> Condition:
    if len(pair) != 2 or fmt.like.kind == "text":
        raise InputError(
            f"A tuple is a range of numbers or times, (low, high), which {pair!r} for {fmt.name!r} is not. "
            "For a choice of values, give a list."
        )
    ends, moments = [-np.inf, np.inf], [-np.inf, np.inf]
    for side, (end, inwards) in enumerate(zip(pair, (np.inf, -np.inf), strict=True)):
        cell = _column(fmt, None if end in (-np.inf, np.inf) else end)
        if cell.gaps[0]:
            continue
        ends[side] = fmt.unrounded.read(cell)[0]
        if fmt.utc_offsets and cell.storage.zone:
            moments[side] = cell.numbers[0]
            ends[side] = moments[side] + (max if side else min)(fmt.utc_offsets)
        if isinstance(end, Integral):  # a float rounds whole numbers beyond 2^53, perhaps outwards
            excess = int(ends[side]) - int(end)
            if excess > 0 if side else excess < 0:
                ends[side] = np.nextafter(ends[side], inwards)
    if ends[0] > ends[1] or moments[0] > moments[1]:
        raise InputError(f"The range for {fmt.name!r} runs backwards, from {pair[0]} to {pair[1]}. Swap its ends.")
    return Condition(fmt, ends=(ends[0], ends[1]), moments=(moments[0], moments[1]))


def recoded(conditions: Mapping[str, Condition], recoding: Recoding, codec: Codec) -> dict[str, Condition]:
    """Conditions on the table's columns, as conditions on the model's."""
    found = {name: condition for name, condition in conditions.items() if name not in recoding.formats}
    for marked in recoding.marked:
        if condition := conditions.get(marked.fmt.name):
            found[marked.marks], found[marked.fmt.name] = _on_marked(condition, marked, codec)
    for group in recoding.groups:
        if any(flag.name in conditions for flag in group.flags):
            found[group.name] = _on_category(conditions, group, codec.formats[group.name])
    return found


def _on_marked(condition: Condition, marked: Marked, codec: Codec) -> tuple[Condition, Condition]:
    """The conditions on the marks and on the amounts."""
    marks_format, fmt = codec.formats[marked.marks], codec.formats[marked.fmt.name]
    if condition.ends is not None:  # as filtering would, a range takes in the sentinels that lie in it
        sentinels = np.flatnonzero(condition.accepts(marked.fmt.like))
        marks = marked.marks_at(np.append(sentinels, marked.words.index(AMOUNT)))
        ends = marked.as_dates_between(*condition.ends) if marked.digits else condition.ends
        gap = fmt.write(np.full(1, np.nan)) if len(sentinels) else None
        return Condition(marks_format, among=marks), replace(condition, fmt=fmt, among=gap, ends=ends)
    asked = condition.among if condition.cells is None else condition.cells
    assert asked is not None
    amounts, marks = marked.split(asked)
    if len(rows := np.flatnonzero(marks_format.read(marks) < 0)):
        reason = "It holds dates" if marks.cells()[rows[0]] == NO_DATE else "No row of the table was"
        raise InputError(f"Column {fmt.name!r} cannot be {quoted(asked.take(rows))[0]}. {reason}.")
    if condition.cells is None:
        return Condition(marks_format, among=marks), Condition(fmt, among=amounts)
    return Condition(marks_format, cells=marks), Condition(fmt, cells=amounts)


def _on_category(conditions: Mapping[str, Condition], group: OneHot, fmt: Format) -> Condition:
    """The levels whose flags meet the conditions."""
    given = [conditions[flag.name] for flag in group.flags if flag.name in conditions]
    flags = {flag.name: flag for flag in group.split(fmt.like)}
    choices = np.ones((count_rows(None, given) if any(x.length is not None for x in given) else 1, len(fmt.like)), bool)
    for condition in given:
        flag = flags[condition.fmt.name]
        if condition.cells is None:
            choices &= condition.accepts(flag)
        else:
            choices &= condition.fmt.read(condition.cells)[:, None] == flag.numbers
    if not (possible := choices.any(axis=1)).all():
        place = f" in row {possible.argmin() + 1} of the conditions" if len(choices) > 1 else ""
        raise InputError(
            f"No row has the values that {listed([repr(each.fmt.name) for each in given])} are given{place}. These "
            f"are flags of one category, each 0 or 1, and a row has one of {listed(quoted(fmt.like))}."
        )
    if (choices.sum(axis=1) == 1).all():
        return Condition(fmt, cells=fmt.like.take(choices.argmax(axis=1)))
    return Condition(fmt, choices=choices)


def count_rows(n: int | None, conditions: list[Condition]) -> int:
    """How many rows to draw."""
    lengths = {condition.length for condition in conditions if condition.length is not None}
    if n is None and not lengths:
        raise InputError("Say how many rows to draw, or give a table of conditions.")
    if n is not None and (not isinstance(n, Integral) or n < 0):
        raise InputError(f"`n` is {n}. Ask for 0 rows or more, as a whole number.")
    count = max(lengths - {1}, default=1) if n is None else int(n)
    if others := lengths - {1, count}:
        raise InputError(f"The conditions have {others.pop():,} rows, which give one row each, and not {count:,}.")
    return count


def check_possible(condition: Condition, codec: Codec) -> None:
    """Raise if no row can meet the condition, and say what a row can hold."""
    name = condition.fmt.name
    if condition.fmt.role == "identifier" or name in codec.running:
        reason = "follows from the rows before" if name in codec.running else "is an identifier"
        raise InputError(f"Column {name!r} {reason}, so it cannot be given. Name it as a condition when fitting.")
    drawable = _drawable(codec, name)
    has_gaps = bool(len(codec.first_variable(name).where("gap")))
    asked = condition.among if condition.cells is None else condition.cells
    if asked is not None:
        fits = np.where(asked.gaps, has_gaps, _can_hold(codec, asked, drawable))
        if fits.all():
            return
        row = int(fits.argmin())
        place = f" (row {row + 1} of the conditions)" if condition.cells is not None and len(asked) > 1 else ""
        what = f"be {quoted(asked.take(np.array([row])))[0]}{place}"
    elif condition.ends is None or (
        reaches(codec, name, *condition.ends) if drawable is None else condition.accepts(drawable).any()
    ):
        return
    else:
        what = "lie in that range"
    if drawable is None:
        possible = f"It runs {steps_in_words(codec, name)}{', or is missing' if has_gaps else ''}."
    else:
        possible = f"It can be {listed([*quoted(drawable), 'missing'] if has_gaps else quoted(drawable))}."
        if asked is not None:
            possible += " Values that only one or two rows had are not kept."
    raise InputError(f"Column {name!r} cannot {what}. {possible}")


def _drawable(codec: Codec, name: str) -> Column | None:
    """Every value that a column can have, if they are a list."""
    fmt, variable = codec.formats[name], codec.first_variable(name)
    if fmt.role == "category":
        return fmt.like
    only_listed = variable.part == "whole" and all(state.kind in ("gap", "value") for state in variable.states)
    return fmt.write(variable.values[variable.where("value")]) if only_listed else None


def _can_hold(codec: Codec, asked: Column, drawable: Column | None) -> Bools:
    fmt = codec.formats[asked.name]
    numbers = fmt.read(asked)
    if fmt.role == "category":
        return numbers >= 0
    slack = _FLOAT32_SLACK if asked.values.dtype == np.float32 else _TIME_SLACK if fmt.timed else _FLOAT64_SLACK
    fits: Bools = np.isclose(numbers, fmt.unrounded.read(asked), rtol=slack, atol=0)
    if fmt.like.kind == "integer" or fmt.monthly:  # the limits may lie beyond what a narrow type holds
        fits &= fmt.read(fmt.write(numbers)) == numbers
    if fmt.name not in codec.copied:
        fits &= ~off_grid(codec, asked)
    return fits & (_within(numbers, fmt.limits) if drawable is None else np.isin(numbers, fmt.read(drawable)))
