"""A set of rules, and holding a table against it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from monge.arrays import Indices
from monge.errors import InputError
from monge.files import read_table
from monge.files.frames import to_frame
from monge.files.options import Reading, read_options
from monge.files.sources import is_path, read_frames
from monge.structure.rule_file import read_rules, write_rules
from monge.structure.rules import Rule, Violation
from monge.table.column import Column, Kind
from monge.table.frame import Frame, column_names
from monge.table.names import places_of
from monge.table.parsing import guess_of
from monge.views import view

_ENOUGH_ROWS = 10


@dataclass(frozen=True, eq=False)
class Breach:
    """The rows that break one rule."""

    rule: Rule
    rows: Indices  # positions
    checked: int
    frame: Frame

    @property
    def exceptions(self) -> list[Violation]:
        return self.first(len(self.rows))

    def first(self, count: int) -> list[Violation]:
        return self.rule.violations(self.frame, self.rows[:count])


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """How a table fares under a set of rules. It iterates over the violations, and `ok` is the verdict."""

    rules: list[Rule]
    breaches: list[Breach]  # one for each rule that some row breaks
    rows: list[Any]  # the labels of all those rows, in the table's order
    length: int
    skipped: list[Rule]  # that could not be checked
    unusable: dict[str, str]  # the reasons for that, by column
    notes: Sequence[str] = ()  # what the reader of a file left out or assumed

    @property
    def ok(self) -> bool:
        return not self.breaches and not self.skipped

    def __len__(self) -> int:
        return sum(len(breach.rows) for breach in self.breaches)

    def __iter__(self) -> Iterator[Violation]:
        return (violation for breach in self.breaches for violation in breach.exceptions)

    def __repr__(self) -> str:
        return str(view("rules").check_as_text(self))


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """Rules to hold tables against, as `inspect` finds them and as a rule file stores them.

    Example:
        >>> inspect({"year": [2024] * 20}).save("rules.json")
        >>> Rules.load("rules.json").check({"year": [2024, 1924]}).rows
        [1]
    """

    rules: list[Rule]  # each reads as text
    types: Mapping[str, Kind]  # of the columns

    def check(self, table: Any, **reading: Unpack[Reading]) -> Check:
        """List the rows that break a rule. A row with a gap in one of a rule's columns does not break it.

        Args:
            table: A table or a file's path. Its columns may have any order, letter case and spacing.
            reading: How to read a file.

        Raises:
            InputError: Nothing can be checked: there are no rows, or no rule has its columns.
        """
        source = str(table) if is_path(table) else "the table"
        frame = self._read(table, reading)
        if not len(frame):
            raise InputError(f"There are no rows to check in {source}.")
        check = self.judge(frame)
        if not self.rules:
            return check
        if len(check.skipped) == len(self.rules):
            name, fault = next(iter(check.unusable.items()))
            raise InputError(f"No rule can be checked on {source}: column {name!r} {fault}. Is it the right file?")
        if check.ok and not any(_has_cells(rule, frame) for rule in self.rules):
            raise InputError(f"No rule can be checked on {source}: every row has a gap in each rule's columns.")
        return check

    def _read(self, table: Any, reading: Reading) -> Frame:
        """The columns that the rules use, with their names and types. No other column can stop a check."""
        file = read_table(table, read_options(reading, 1)[0]) if is_path(table) else None
        names = column_names(table, "table") if file is None else file.names
        saved = self._saved_names(names)
        kinds = {name: self.types[saved[name]] if name in saved else "text" for name in names}
        if file is None:
            unused = [name for name in names if saved and name not in saved]
            (frame,) = read_frames([table], ["table"], reading, like=kinds, ignore=unused)
        else:
            frame = to_frame(file, kinds)
        return replace(frame, columns=[replace(frame[name], name=saved[name]) for name in saved if name in frame])

    def _saved_names(self, names: Sequence[str]) -> dict[str, str]:
        """For each of a table's columns that a rule uses, the name that the rule has for it."""
        used = dict.fromkeys(name for rule in self.rules for name in rule.columns)
        saved = {name: name for name in names if name in used}
        strangers = [name for name in names if name not in self.types]
        for name in (name for name in used if name not in names):
            if len(places := places_of(strangers, name)) == 1:
                saved[strangers.pop(places[0])] = name
        return saved

    def judge(self, frame: Frame) -> Check:
        """As `check`, for a table that is read already, and with no error if there is nothing to check."""
        breaches, skipped, unusable = [], [], {}
        for rule in self.rules:
            faults = {name: fault for name in rule.columns if (fault := self._fault(frame, name, rule))}
            if not faults:
                checked, broken = rule.judge(frame)
                if broken.any():
                    breaches.append(Breach(rule, np.flatnonzero(broken), int(checked.sum()), frame))
                elif not checked.any():
                    amounts = rule.amounts(frame)
                    faults = {name: "is empty" for name in rule.columns if self._is_lost(amounts[name])}
            if faults:
                skipped.append(rule)
                unusable.update(faults)
        rows = np.unique(np.concatenate([np.zeros(0, int), *(breach.rows for breach in breaches)]))
        return Check(self.rules, breaches, frame.row_names(rows), len(frame), skipped, unusable, frame.notes)

    def _is_lost(self, column: Column) -> bool:
        """Whether a column is empty in too many rows for chance, and no rule is about its gaps."""
        is_explained = (rule.kind == "gaps" and column.name in rule.columns for rule in self.rules)
        return len(column) >= _ENOUGH_ROWS and bool(column.gaps.all()) and not any(is_explained)

    def _fault(self, frame: Frame, name: str, rule: Rule) -> str | None:
        if name not in frame:
            return "is not in the table"
        wanted = _contents(self.types.get(name, "float"))
        found = _contents(frame[name].kind)
        if name in rule.date_digits and found == "times":
            return None
        by_spelling = not rule.is_arithmetic and {wanted, found} == {"numbers", "text"}  # codes such as 12 and 12a
        return None if wanted == found or by_spelling or frame[name].gaps.all() else f"holds {found}, not {wanted}"

    def save(self, path: str | PathLike[str]) -> None:
        """Write a rule file to `path`."""
        write_rules(Path(path), self.rules, self.types)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Rules":
        """Read the rule file at `path`. One that is damaged, or from a later monge, raises `InputError`."""
        return Rules(*read_rules(Path(path)))

    def __repr__(self) -> str:
        return "\n".join(map(str, self.rules)) or "No rules."


def _contents(kind: Kind) -> str:
    """What a column of this type holds, as far as a rule can tell. Flags are numbers."""
    return "text" if kind == "text" else "numbers" if kind == "boolean" else f"{guess_of(kind)}s"


def _has_cells(rule: Rule, frame: Frame) -> bool:
    """Whether some row gives a rule something to look at."""
    amounts = rule.amounts(frame)
    has_gap = np.any([amounts[name].gaps for name in rule.columns], axis=0)
    return bool(not has_gap.all() or rule.judge(frame).checked.any())
