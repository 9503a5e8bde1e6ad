"""A set of rules, and holding a table against it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from monge.arrays import Indices
from monge.structure.rule_file import read_rules, write_rules
from monge.structure.rules import Rule, Violation
from monge.table.column import Column, Kind
from monge.table.frame import Frame, as_frame
from monge.views import view

_ENOUGH_ROWS = 10
_FAMILIES = {"integer": "numbers", "float": "numbers", "boolean": "numbers", "time": "times", "duration": "durations"}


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
    """How a table fares under a set of rules. It iterates over the violations, and `ok` is the verdict.

    Attributes:
        breaches: One for each rule that some row breaks.
        rows: The labels of all those rows, in the table's order.
        skipped: The rules that could not be checked, for the reasons in `unusable`, by column.
    """

    rules: list[Rule]
    breaches: list[Breach]
    rows: list[Any]
    length: int
    skipped: list[Rule]
    unusable: dict[str, str]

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
    """Rules to hold tables against, as `inspect` finds them and as a rule file stores them."""

    rules: list[Rule]
    types: Mapping[str, Kind]  # of the columns

    def check(self, table: Any) -> Check:
        """List the rows that break a rule. A row with a gap in one of a rule's columns does not break it."""
        return self.judge(as_frame(table))

    def judge(self, frame: Frame) -> Check:
        """As `check`, for a table that is read already, and with no error if there is nothing to check."""
        breaches, skipped, unusable = [], [], {}
        for rule in self.rules:
            if faults := {name: fault for name in rule.columns if (fault := self._fault(frame, name, rule))}:
                skipped.append(rule)
                unusable.update(faults)
                continue
            verdict = rule.judge(frame)
            if empty := [name for name in rule.columns if self._is_lost(frame[name]) and not verdict.checked.any()]:
                skipped.append(rule)
                unusable.update(dict.fromkeys(empty, "is empty"))
            elif verdict.broken.any():
                breaches.append(Breach(rule, np.flatnonzero(verdict.broken), int(verdict.checked.sum()), frame))
        rows = np.unique(np.concatenate([np.zeros(0, int), *(breach.rows for breach in breaches)]))
        return Check(self.rules, breaches, frame.row_names(rows), len(frame), skipped, unusable)

    def _is_lost(self, column: Column) -> bool:
        """Whether a column is empty in too many rows for chance, and no rule is about its gaps."""
        is_explained = (rule.kind == "gaps" and column.name in rule.columns for rule in self.rules)
        return len(column) >= _ENOUGH_ROWS and bool(column.gaps.all()) and not any(is_explained)

    def _fault(self, frame: Frame, name: str, rule: Rule) -> str | None:
        if name not in frame:
            return "is not in the table"
        wanted, found = _FAMILIES.get(self.types.get(name, "float"), "text"), _FAMILIES.get(frame[name].kind, "text")
        by_spelling = not rule.is_arithmetic and {wanted, found} == {"numbers", "text"}  # codes such as 12 and 12a
        return None if wanted == found or by_spelling or frame[name].gaps.all() else f"holds {found}, not {wanted}"

    def save(self, path: str | PathLike[str]) -> None:
        """Write a rule file. It holds no rows, but it does hold the entries of lookups."""
        write_rules(Path(path), self.rules, self.types)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Rules":
        """Read a rule file.

        Raises:
            ValueError: It is damaged, is no rule file, or comes from a later version of monge.
        """
        return Rules(*read_rules(Path(path)))

    def __repr__(self) -> str:
        return "\n".join(map(str, self.rules)) or "No rules."
