"""Rules that constrain rows but determine no column."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from monge.arrays import Bools, Indices
from monge.structure.parsing import spell
from monge.structure.rules.base import Rule, Verdict, Violation, listed
from monge.table.cells import cells_from_json, cells_to_json, codes_among, quoted, shown
from monge.table.column import Column
from monge.table.frame import Frame


@dataclass(frozen=True, eq=False, repr=False)
class Ordering(Rule):
    kind: ClassVar[str] = "ordering"
    is_arithmetic: ClassVar[bool] = True
    low: str
    high: str

    @property
    def columns(self) -> tuple[str, ...]:
        return self.low, self.high

    def __str__(self) -> str:
        return f"{spell(self.low)} <= {spell(self.high)}"

    def judge(self, frame: Frame) -> Verdict:
        low, high = frame[self.low], frame[self.high]
        return Verdict(~low.gaps & ~high.gaps, low.numbers > high.numbers)

    def violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        return listed(frame, rows, self.high, [f"at least {cell}" for cell in shown(frame[self.low].take(rows))])

    def _fields(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["low"], fields["high"])


def _holds(frame: Frame, among: Column) -> Bools:
    """The rows in which the column of that name has one of these values."""
    return codes_among(frame[among.name], among) >= 0


def _condition(among: Column) -> str:
    values = quoted(among)
    return f"{spell(among.name)} {f'= {values[0]}' if len(values) == 1 else 'is one of ' + ', '.join(values)}"


def _to_json(cells: Column) -> dict[str, Any]:
    return {"column": cells.name, **cells_to_json(cells)}


@dataclass(frozen=True, eq=False, repr=False)
class Case(Rule):
    """A lookup that holds for some keys only, as in no tip when paying cash."""

    kind: ClassVar[str] = "case"
    value: Column  # one cell, under its column's name
    where: Column  # the keys, under their column's name

    @property
    def columns(self) -> tuple[str, ...]:
        return self.value.name, self.where.name

    def __str__(self) -> str:
        return f"{_condition(self.value)} where {_condition(self.where)}"

    def judge(self, frame: Frame) -> Verdict:
        checked = _holds(frame, self.where) & ~frame[self.value.name].gaps
        return Verdict(checked, checked & ~_holds(frame, self.value))

    def violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        return listed(frame, rows, self.value.name, self.value.cells()[:1] * len(rows))

    def _fields(self) -> dict[str, Any]:
        return {"value": _to_json(self.value), "where": _to_json(self.where)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(*(cells_from_json(fields[key]["column"], fields[key]) for key in ("value", "where")))


@dataclass(frozen=True, eq=False, repr=False)
class Gaps(Rule):
    """Columns that are missing together and, if there is a `where`, present exactly for some of its values."""

    kind: ClassVar[str] = "gaps"
    together: tuple[str, ...]
    where: Column | None = None
    present: bool = True  # or missing, exactly for those values

    @property
    def columns(self) -> tuple[str, ...]:
        return self.together if self.where is None else (*self.together, self.where.name)

    def __str__(self) -> str:
        subject = f"{', '.join(map(spell, self.together))} {'is' if len(self.together) == 1 else 'are'}"
        if self.where is None:
            return f"{subject} missing together"
        return f"{subject} {'present' if self.present else 'missing'} exactly when {_condition(self.where)}"

    def _odd(self, frame: Frame) -> tuple[Bools, Bools]:
        """The rows that can be checked, and for each column the cells that are not as they should be."""
        gaps = np.array([frame[name].gaps for name in self.together])
        if self.where is None:
            return np.ones(len(frame), bool), gaps != (gaps.mean(axis=0) > 0.5)
        return ~frame[self.where.name].gaps, gaps == (_holds(frame, self.where) == self.present)

    def judge(self, frame: Frame) -> Verdict:
        checked, odd = self._odd(frame)
        return Verdict(checked, checked & odd.any(axis=0))

    def violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        culprits = self._odd(frame)[1].argmax(axis=0)[rows]
        found: dict[int, Violation] = {}
        for k, name in enumerate(self.together):
            own = rows[culprits == k]
            expected = ["a value" if gap else None for gap in frame[name].gaps[own]]
            found.update(zip(own, listed(frame, own, name, expected), strict=True))
        return [found[row] for row in rows]

    def _fields(self) -> dict[str, Any]:
        condition = {} if self.where is None else {"present" if self.present else "missing": _to_json(self.where)}
        return {"columns": list(self.together), **condition}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        where = fields.get("present", fields.get("missing"))
        return cls(tuple(fields["columns"]), where and cells_from_json(where["column"], where), "missing" not in fields)
