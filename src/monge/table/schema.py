"""What each column of a table is, and which rows belong to one subject."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Bools
from monge.errors import InputError
from monge.table.field import Field, Role
from monge.table.frame import Frame
from monge.table.names import find_columns
from monge.table.one_hot import find_one_hot

FEWEST_SUBJECTS = 3  # that must share a value before it may be stored or shown to others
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

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[Field]:
        return iter(self._fields.values())

    @cached_property
    def one_hot(self) -> list[tuple[str, ...]]:
        """The groups of flags that are one category each."""
        return find_one_hot(self.frame.select([field.name for field in self if not field.asked]))

    def role(self, name: str) -> Role:
        field = self[name]
        return field.asked or ("measure" if field.is_measure else "key" if field.names_rows else "category")

    def public(self, name: str) -> Bools:
        """For each of a column's distinct values, whether it may be stored or shown word for word."""
        column = self.frame[name]
        shared = np.bincount(column.codes + 1, minlength=1)[1:] >= FEWEST_SUBJECTS
        return shared & (self.role(name) in ("measure", "category"))

    def is_private(self, name: str) -> bool:
        """Whether a column names subjects, or holds amounts or dates that each belong to one of them."""
        return self.role(name) in ("key", "personal", "free text")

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
