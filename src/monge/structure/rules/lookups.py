"""Rules that need no arithmetic: constants, copies and tables of values."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from monge.arrays import Indices
from monge.errors import InputError
from monge.structure.expressions import Name
from monge.structure.parsing import parse, spell
from monge.structure.rules.base import Rule, Verdict, Violation, listed
from monge.structure.rules.reading import read_cells
from monge.table.cells import cells_to_json, codes_among, differ, overwrite, pick, quoted, shown
from monge.table.column import Column
from monge.table.frame import Frame


def groups_of(codes: list[Indices]) -> Indices:
    """Number the distinct combinations of codes from 0, in sorted order. A row with a gap (-1) gets -1."""
    joint, present = np.zeros(len(codes[0]), np.int64), np.ones(len(codes[0]), bool)
    for each in codes:
        low = each.min(initial=0)
        joint = joint * (int(each.max(initial=0)) - int(low) + 1) + (each - low)
        present &= each != -1
    return Column("", joint, ~present).codes


def mode(column: Column) -> int:
    """The code of a column's most frequent value."""
    return int(np.bincount(column.codes + 1, minlength=2)[1:].argmax())


def commonest(groups: Indices, codes: Indices) -> Indices:
    """For each group, the first row that has its most frequent code, or -1 if it has only gaps."""
    pairs = groups_of([groups, codes])
    rows = np.flatnonzero(pairs >= 0)[::-1]
    counts = np.bincount(pairs[rows])
    first = np.zeros(len(counts), np.int64)
    first[pairs[rows]] = rows
    first = first[np.lexsort((-first, counts))]
    best = np.full(groups.max(initial=-1) + 1, -1)
    best[groups[first]] = first  # of repeated assignments the last stands
    return best


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _ByValue(Rule):
    """A rule whose target must equal what it fills in, cell for cell."""

    target: str = ""

    def _expected(self, frame: Frame) -> Column:
        return self._fill(frame, frame[self.target])

    def _judge(self, frame: Frame) -> Verdict:
        expected, actual = self._expected(frame), frame[self.target]
        return Verdict(~expected.gaps & ~actual.gaps, differ(expected, actual))

    def _violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        return listed(frame, rows, self.target, shown(self._expected(frame).take(rows)))


@dataclass(frozen=True, eq=False, repr=False)
class Constant(_ByValue):
    kind: ClassVar[str] = "constant"
    json_keys: ClassVar[tuple[str, ...]] = ("target", "type", "values")
    value: Column  # one cell, which is a gap if the column is empty; or no cell, if any one value will do

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.target,)

    @property
    def numbers(self) -> int:
        return int(not self.value.gaps.any())

    def __str__(self) -> str:
        if not len(self.value):
            return f"{spell(self.target)} is the same in every row"
        return f"{spell(self.target)} {'is always' if self.value.gaps[0] else '='} {quoted(self.value)[0]}"

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        if not len(self.value):
            return pick(like.distinct, np.full(len(frame), mode(like)), like)
        return pick(self.value, np.zeros(len(frame), np.int64), like)

    def _judge(self, frame: Frame) -> Verdict:
        if self.value.gaps.any():
            return Verdict(np.ones(len(frame), bool), ~frame[self.target].gaps)
        return super()._judge(frame)

    def _fields(self) -> dict[str, Any]:
        return {"target": self.target, **cells_to_json(self.value)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        value = read_cells(fields["target"], fields["type"], fields["values"])
        if len(value) > 1:
            raise InputError(f"A constant has one value, and this has {len(value)}.")
        return cls(value, target=fields["target"])


@dataclass(frozen=True, eq=False, repr=False)
class Copy(_ByValue):
    """Two columns of the same text. Equal numbers make a formula."""

    kind: ClassVar[str] = "copy"
    json_keys: ClassVar[tuple[str, ...]] = ("target", "source")
    source: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.target, self.source

    def __str__(self) -> str:
        return f"{spell(self.target)} = {spell(self.source)}"

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        return pick(frame[self.source], np.arange(len(frame)), like)


@dataclass(frozen=True, eq=False, repr=False)
class Lookup(_ByValue):
    """One or two keys determine the target. Rows with a key that is new must agree with each other."""

    kind: ClassVar[str] = "lookup"
    json_keys: ClassVar[tuple[str, ...]] = ("keys", "target", "types", "entries")
    keys: tuple[Name, ...]
    entries: tuple[Column, ...]  # a column for each key, then the target's values

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(key.column for key in self.keys), self.target]))

    @property
    def numbers(self) -> int:
        return len(self.entries[-1])

    def __str__(self) -> str:
        keys = ", ".join(map(spell, self.keys))
        return f"{f'({keys})' if len(self.keys) > 1 else keys} -> {spell(self.target)}"

    def locate(self, frame: Frame) -> tuple[Indices, Indices]:
        """Each row's group of equal keys, and its entry; -1 where there is none."""
        size = self.numbers
        pairs = zip(self.keys, self.entries, strict=False)
        groups = groups_of([np.concatenate([own.codes, codes_among(key.read(frame), own)]) for key, own in pairs])
        entry = np.full(groups.max(initial=-1) + 2, -1)
        entry[groups[:size]] = np.arange(size)
        entry[-1] = -1
        return groups[size:], entry[groups[size:]]

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        return pick(self.entries[-1], self.locate(frame)[1], like)

    def _expected(self, frame: Frame) -> Column:
        actual = frame[self.target]
        groups, entries = self.locate(frame)
        expected = pick(self.entries[-1], entries, actual)
        new = np.flatnonzero((entries < 0) & (groups >= 0) & ~actual.gaps)
        new = new[np.bincount(groups[new])[groups[new]] > 1]
        if not self.numbers:
            expected = replace(actual, gaps=np.ones(len(frame), bool))
        if not len(new) or expected.kind != actual.kind:
            return expected
        return overwrite(expected, new, actual.take(new[commonest(groups[new], actual.codes[new])[groups[new]]]))

    def _fields(self) -> dict[str, Any]:
        return {
            "keys": [spell(key) for key in self.keys],
            "target": self.target,
            "types": [column.kind for column in self.entries],
            "entries": list(map(list, zip(*(cells_to_json(column)["values"] for column in self.entries), strict=True))),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        keys = tuple(name for key in fields["keys"] if isinstance(name := parse(key)[0], Name))
        if not keys or len(keys) < len(fields["keys"]):
            raise InputError(f"Its keys {fields['keys']} must be columns, or parts of times such as month(date).")
        names = [*map(spell, keys), fields["target"]]
        if uneven := [each for each in (fields["types"], *fields["entries"]) if len(each) != len(names)]:
            raise InputError(f"{uneven[0]} needs one item for each of {', '.join(names)}.")
        columns = ([entry[place] for entry in fields["entries"]] for place in range(len(names)))
        return cls(keys, tuple(map(read_cells, names, fields["types"], columns)), target=fields["target"])
