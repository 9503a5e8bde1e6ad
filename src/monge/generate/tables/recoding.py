"""The columns that a model sees in another form than the table has them, as the Schema understands them.

Dates that are written as digits become dates. A sentinel becomes a gap, so that it sets no bound or scale and enters no
formula, and a column of marks beside it tells which it was. The flags of a one-hot group become one category.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from monge.arrays import Indices
from monge.errors import InputError
from monge.generate.tables.formats import Format
from monge.structure.rules import Gaps, Rule
from monge.table.cells import overwrite, quoted
from monge.table.column import Column
from monge.table.digit_dates import DateDigits, as_dates, as_digits
from monge.table.frame import Frame
from monge.table.names import common_prefix, listed, unused_name
from monge.table.one_hot import as_flags, as_levels
from monge.table.schema import Schema

AMOUNT, MISSING, NO_DATE = "an amount", "a gap", "no date"  # the marks, beside one for each sentinel
NO_FLAG = "no flag"
_FLOAT32_ERROR = 1e-7  # relative


@dataclass(frozen=True, eq=False)
class Marked:
    """A column with sentinels, or with dates as digits."""

    fmt: Format  # the table's own type. Its cells are the sentinels.
    marks: str  # the name of the column of marks
    digits: DateDigits | None

    @property
    def words(self) -> list[str]:
        return [*quoted(self.fmt.like), AMOUNT, MISSING, NO_DATE]

    def split(self, column: Column) -> tuple[Column, Column]:
        """The amounts and the marks."""
        numbers = self.fmt.read(column)
        places = np.where(column.gaps, self.words.index(MISSING), self.words.index(AMOUNT))
        for place, sentinel in enumerate(self.fmt.read(self.fmt.like)):
            places[np.isclose(numbers, sentinel, rtol=0 if self.fmt.timed else _FLOAT32_ERROR, atol=0)] = place
        is_amount = places == self.words.index(AMOUNT)
        amounts = replace(column, gaps=~is_amount)
        if self.digits:
            amounts = as_dates(amounts, self.digits)
            places[is_amount & amounts.gaps] = self.words.index(NO_DATE)
        return amounts, self.marks_at(places)

    def marks_at(self, places: Indices) -> Column:
        return Column.of_text(self.marks, places, self.words, np.zeros(len(places), bool))

    def join(self, amounts: Column, marks: Column) -> Column:
        column = as_digits(amounts, self.digits, self.fmt.like) if self.digits else amounts
        places = _places(marks, self.words)
        rows = np.flatnonzero(places < len(self.fmt.like))
        return overwrite(column, rows, self.fmt.like.take(places[rows])) if len(rows) else column

    def as_dates_between(self, low: float, high: float) -> tuple[float, float]:
        """A range of digits, whose ends need be no dates, in seconds."""
        digits = self.digits
        assert digits
        no_gap = np.zeros(1, bool)

        def spelled(second: int) -> float:
            time = Column("", np.array([second], "M8[s]"), no_gap)
            return float(as_digits(time, digits, Column("", np.zeros(1), no_gap)).values[0])

        seconds = range(*np.array(["1800", "2201"], "M8[s]").view(np.int64).tolist())
        inside = seconds[bisect_left(seconds, low, key=spelled) : bisect_right(seconds, high, key=spelled)]
        return (inside[0], inside[-1]) if inside else (np.inf, -np.inf)

    @property
    def rule(self) -> Rule:
        """What ties the marks to the amounts."""
        return Gaps((self.fmt.name,), self.marks_at(np.array([self.words.index(AMOUNT)])))


@dataclass(frozen=True, eq=False)
class OneHot:
    name: str  # of the category, whose values are the names of the flags
    flags: list[Format]

    @property
    def words(self) -> list[str]:
        names = [flag.name for flag in self.flags]
        return [*names, unused_name(NO_FLAG, names)]

    def levels_at(self, places: Indices) -> Column:
        return Column.of_text(self.name, places, self.words, np.zeros(len(places), bool))

    def join(self, frame: Frame) -> Column:
        if missing := [repr(flag.name) for flag in self.flags if flag.name not in frame]:
            raise InputError(f"The rows lack columns that the model needs: {listed(missing)}.")
        flags = [Column(flag.name, flag.read(frame[flag.name]), frame[flag.name].gaps) for flag in self.flags]
        levels = as_levels(flags, self.name)
        return replace(self.levels_at(levels.values), gaps=levels.gaps)

    def split(self, category: Column) -> list[Column]:
        levels = Column(self.name, _places(category, self.words), np.zeros(len(category), bool))
        return as_flags(levels, [flag.like for flag in self.flags])


@dataclass(frozen=True, eq=False)
class Recoding:
    marked: list[Marked] = field(default_factory=list)
    groups: list[OneHot] = field(default_factory=list)

    @classmethod
    def fit(cls, schema: Schema, label: str | None) -> Self:
        """The label stays as it is."""
        frame, recoding = schema.frame, cls()
        for each in schema:
            if each.name != label and (len(each.sentinels) or each.date_digits):
                cells = each.column.take(each.is_sentinel(each.column))
                sentinels = cells.take(np.unique(cells.codes, return_index=True)[1])
                sentinels = replace(sentinels, storage=replace(sentinels.storage, categories=None))
                marks = unused_name(f"{each.name} (sentinel)", frame.names)
                recoding.marked.append(Marked(Format(sentinels, "number"), marks, each.date_digits))
        for group in schema.one_hot:
            names = [name for name in group if name != label]
            if len(names) > 1:
                taken = [*frame.names, *(other.name for other in recoding.groups)]
                prefix = common_prefix(names)
                name = unused_name(f"{prefix}*" if prefix else f"{names[0]} to {names[-1]}", taken)
                recoding.groups.append(OneHot(name, [Format(frame[flag].take(slice(0)), "number") for flag in names]))
        return recoding

    @cached_property
    def formats(self) -> dict[str, Format]:
        """Of the table's own columns that are recoded."""
        formats = [each.fmt for each in self.marked] + [flag for group in self.groups for flag in group.flags]
        return {fmt.name: fmt for fmt in formats}

    @cached_property
    def group_of(self) -> dict[str, str]:
        """For each flag, the name of its category."""
        return {flag.name: group.name for group in self.groups for flag in group.flags}

    @property
    def added(self) -> list[str]:
        """The columns that only the model has."""
        return [each.marks for each in self.marked] + [group.name for group in self.groups]

    def inward(self, frame: Frame) -> Frame:
        """The table as the model sees it. Marks come just before their column, and a category in its flags' place."""
        replaced = {name: list[Column]() for name in [*self.group_of, *self.added]}
        for group in self.groups:
            if any(flag.name in frame for flag in group.flags):
                replaced[group.flags[0].name] = [group.join(frame)]
        columns = []
        for each in self.marked:
            if each.fmt.name in frame:
                amounts, marks = each.split(frame[each.fmt.name])
                replaced[each.fmt.name] = [marks, amounts]
            else:  # a rule may determine it
                columns.append(each.marks_at(np.full(len(frame), each.words.index(AMOUNT))))
        for column in frame:
            columns += replaced.get(column.name, [column])
        return replace(frame, columns=columns)

    def outward(self, frame: Frame) -> Frame:
        """The inverse of `inward`, but for the order of the columns."""
        columns = {column.name: column for column in frame}
        for each in self.marked:
            columns[each.fmt.name] = each.join(frame[each.fmt.name], columns.pop(each.marks))
        for group in self.groups:
            columns |= {flag.name: flag for flag in group.split(columns.pop(group.name))}
        return replace(frame, columns=list(columns.values()))

    def to_json(self) -> dict[str, Any]:
        return {
            "marked": [{"column": x.fmt.to_json(), "marks": x.marks, "digits": x.digits} for x in self.marked],
            "one_hot": [{"name": x.name, "flags": [flag.to_json() for flag in x.flags]} for x in self.groups],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        marked = [Marked(Format.from_json(x["column"]), x["marks"], x["digits"]) for x in saved.get("marked", [])]
        groups = [OneHot(x["name"], list(map(Format.from_json, x["flags"]))) for x in saved.get("one_hot", [])]
        return cls(marked, groups)


def _places(text: Column, words: list[str]) -> Indices:
    """Each cell's place among the words, or their number for a gap."""
    assert text.words is not None
    place_of = {word: place for place, word in enumerate(words)}
    places = np.array([place_of.get(word, len(words)) for word in text.words])
    return np.where(text.gaps, len(words), places[text.values])
