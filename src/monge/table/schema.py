"""What each column of a table is, and which rows belong to one subject."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Bools, Indices
from monge.errors import InputError
from monge.table.column import Column
from monge.table.field import Field, Role
from monge.table.frame import Frame
from monge.table.headings import THING, hints
from monge.table.names import find_columns
from monge.table.one_hot import find_one_hot
from monge.table.roles import FEWEST_SUBJECTS, Verdict, is_part_of_name, judge, stray_personal_values
from monge.table.subjects import (
    FEW_ROWS_EACH,
    FEWEST_FOR_A_POPULATION,
    Subjects,
    counts_of,
    find_unnamed,
    is_one_for_each,
    own_measures,
)

_OPEN_ROLES = "measure", "category"
_NEARLY_ALL = 0.9
_ROLES: dict[str, Role] = {
    "number": "measure",
    "category": "category",
    "identifier": "key",
    "personal": "personal",
}


class Schema:
    """The one understanding of a table. Each finding is worked out when it is first asked for.

    Args:
        frame: The table.
        types: "number", "category", "identifier" or "personal" for columns whose role should not be guessed.
    """

    def __init__(self, frame: Frame, types: Mapping[Any, str] | None = None) -> None:
        self.frame = frame
        asked = {}
        for name, word in named_types(frame.names, types).items():
            if word not in _ROLES:
                raise InputError(f"There is no type {word!r}. The types are {', '.join(_ROLES)}.")
            if word == "number" and frame[name].kind == "text":
                raise InputError(f"Column {name!r} holds text, so it cannot be a number. Convert it first.")
            asked[name] = _ROLES[word]
        self._fields = {column.name: Field(column, asked.get(column.name)) for column in frame}
        self._verdicts: dict[str, Verdict] = {}
        self._owner_lists: dict[str, list[Subjects]] = {}

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    @cached_property
    def one_hot(self) -> list[tuple[str, ...]]:
        """The groups of flags that are one category each."""
        return find_one_hot(self.frame.select([field.name for field in self if not field.asked]))

    def role(self, name: str) -> Role:
        return self.verdict(name).role

    def verdict(self, name: str) -> Verdict:
        """A column's role, and the reason for it."""
        verdict = self._verdict_alone(name)
        if verdict.role == "category" and self.frame[name].kind == "text" and not self[name].asked:
            is_rare = self._holders(name) < FEWEST_SUBJECTS
            if counts_of(self.frame[name])[is_rare].sum() > counts_of(self.frame[name])[~is_rare].sum():
                return Verdict("personal", "most of its values belong to one or two subjects")
        return verdict

    def _verdict_alone(self, name: str) -> Verdict:
        """Before the table's subjects are known."""
        if name not in self._verdicts:
            self._verdicts[name] = judge(self[name], self._measures)
        return self._verdicts[name]

    @cached_property
    def _measures(self) -> list[Column]:
        return [field.column for field in self if field.is_measure]

    @cached_property
    def _groupings(self) -> list[Subjects]:
        """Every way in which rows belong to someone: people first, and of those the most numerous."""
        verdicts = {field.name: self._verdict_alone(field.name) for field in self}
        categories = [self.frame[name] for name, verdict in verdicts.items() if verdict.role == "category"]
        things = [column for column in categories if hints(column.name, THING)]
        hidden = [self.frame[name] for name, verdict in verdicts.items() if verdict.role in ("key", "personal")]
        people = [column for column in hidden if verdicts[column.name].names_people]
        keys = [column for column in hidden if column not in people and self._may_name_subjects(column, things)]
        name_parts = [column for column in people if is_part_of_name(column)]
        by_people = [[column] for column in people] + ([name_parts] if len(name_parts) > 1 else [])
        found = _finest_first(by_people) + _finest_first([[column] for column in keys])
        loose = [
            column
            for column in self._measures
            if not self[column.name].asked and not any(each.fixes(column) for each in found)
        ]
        unnamed = find_unnamed(loose, categories)
        return found if unnamed is None else [*found, unnamed]

    def _may_name_subjects(self, key: Column, things: list[Column]) -> bool:
        """Not if it only numbers the states or the products, or if nothing at all is known of its values."""
        if hints(key.name, THING) or self[key.name].is_serial or any(is_one_for_each(key, each) for each in things):
            return False
        if self[key.name].is_headed_as_key or own_measures(key, self._measures):
            return True
        subjects = Subjects.by([key])
        has_few_rows = subjects.sizes.mean() <= FEW_ROWS_EACH
        return bool(has_few_rows) and any(subjects.fixes(each) for each in self.frame if each is not key)

    @cached_property
    def subjects(self) -> Subjects | None:
        """Whose rows these are, or None if each row stands alone."""
        return next((each for each in self._groupings if each.count >= FEWEST_FOR_A_POPULATION), None)

    def _owners(self, name: str) -> list[Subjects]:
        """The groupings by which a column's values are counted."""
        if name not in self._owner_lists:
            column, is_thing = self.frame[name], self.frame[name].is_category and hints(name, THING)
            is_open = self[name].asked == "category" or self._verdict_alone(name).role not in _OPEN_ROLES
            self._owner_lists[name] = [
                each
                for each in ([] if is_open else self._groupings)
                if each is self.subjects
                or (each.fixes(column) and (each.count >= FEWEST_FOR_A_POPULATION or not is_thing))
            ]
        return self._owner_lists[name]

    def _holders(self, name: str) -> Indices:
        """For each of a column's distinct values, how many subjects have it."""
        column = self.frame[name]
        holders = counts_of(column)
        for subjects in self._owners(name):
            is_first = ~subjects.repeats(column) & ~column.gaps
            holders = np.minimum(holders, np.bincount(column.codes[is_first], minlength=len(holders)))
        return holders

    def public(self, name: str) -> Bools:
        """For each of a column's distinct values, whether it may be stored or shown word for word."""
        column = self.frame[name]
        if self.role(name) not in _OPEN_ROLES:
            return np.zeros(len(column.distinct), bool)
        is_public = self._holders(name) >= FEWEST_SUBJECTS
        if column.kind == "text" and not self[name].asked:
            is_public &= ~stray_personal_values(column)
        return is_public

    def is_private(self, name: str) -> bool:
        """Whether a column names subjects, or has values that recur and still may not be shown."""
        recurs = counts_of(self.frame[name]) >= FEWEST_SUBJECTS
        is_own = any(each.fixes(self.frame[name]) for each in self._owners(name)) and self[name].is_measure
        is_public = self.public(name)
        return self.role(name) not in _OPEN_ROLES or bool((~is_public & (recurs | is_own)).any())

    def counted_once(self, name: str) -> Column:
        """A column in which counting rows counts subjects: gaps stand for what a subject merely repeats."""
        column = self.frame[name]
        is_rare = np.append(self._holders(name) < FEWEST_SUBJECTS, False)[column.codes]
        gaps = column.gaps.copy()
        for subjects in self._owners(name):
            gaps |= subjects.repeats(column) & (is_rare | subjects.fixes(column))
        return replace(column, gaps=gaps)

    @property
    def notes(self) -> dict[str, str]:
        """What each column was taken for, where its type does not say it all: sentinels, dates and one-hot groups."""
        notes = {group[0]: f"with the next {len(group) - 1}, the flags of one category." for group in self.one_hot}
        for field in self:
            said = [f"dates, written as {field.date_digits}"] if field.date_digits else []
            if len(field.sentinels):
                marks = field.column.take(field.is_sentinel(field.column)).distinct.cells()
                said.append(f"{' and '.join(str(mark).removesuffix('.0') for mark in marks)} is a mark, not an amount")
            if said:
                notes[field.name] = "; ".join(said) + "."
        return notes


def named_types(names: list[str], types: Mapping[Any, str] | None) -> dict[str, str]:
    """The user's `types`, under the exact names of their columns."""
    return {name: word for key, word in (types or {}).items() for name in find_columns(names, [key])}


def _finest_first(keys: list[list[Column]]) -> list[Subjects]:
    groupings = map(Subjects.by, keys)
    repeating = [each for each in groupings if len(each.sizes) < _NEARLY_ALL * len(each.of_rows)]
    return sorted(repeating, key=lambda each: -each.count)
