"""Equations between columns, which hold to the precision at which the columns were stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.structure.expressions import Expression, Name, Number, isolate
from monge.structure.parsing import parse
from monge.structure.rules.base import Rule, Verdict, Violation, listed, shown_like
from monge.structure.rules.reading import read_precision
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.precision import SINGLE, Precision


def play(difference: Expression, values: Mapping[Name, Floats], centre: Floats, name: Name, error: Floats) -> Floats:
    """How far an expression moves from its value, `centre`, when one column moves by its error, either way."""
    up, down = (difference.evaluate({**values, name: values[name] + sign * error}) for sign in (1, -1))
    moved: Floats = np.nan_to_num(np.fmax(np.abs(up - centre), np.abs(down - centre)))
    return moved


@dataclass(frozen=True, eq=False, repr=False)
class Equation(Rule):
    is_arithmetic: ClassVar[bool] = True
    text: str
    rounding: Mapping[str, Precision] = field(default_factory=dict)  # the errors that it allows for
    stored: Mapping[str, Precision] = field(default_factory=dict)  # how a column that it fills is rounded

    def __str__(self) -> str:
        return self.text

    @cached_property
    def difference(self) -> Expression:
        if len(sides := parse(self.text)) != 2:
            raise InputError(f"The formula {self.text!r} needs one equals sign.")
        return Expression("-", *sides)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.column for name in self.difference.names))

    @property
    def numbers(self) -> int:
        powers = sum(node.operation == "^" for node in self.difference.nodes)
        return sum(isinstance(node, Number) for node in self.difference.nodes) - powers * (self.kind == "quadratic")

    def _judge(self, frame: Frame) -> Verdict:
        values = self.difference.inputs(frame)
        left, right = (side.evaluate(values) for side in self.difference.operands)
        checked = np.broadcast_to(self.difference.is_defined(values), len(frame))
        residual = np.broadcast_to(left - right, len(frame))
        miss = np.abs(residual)
        suspect = checked & (left != right)
        if isinstance(subject := self.difference.operands[0], Name) and subject.column in self.rounding:
            suspect &= ~(miss < self.rounding[subject.column].error(left))  # most rows need no closer look
        rows = np.flatnonzero(suspect)
        values = {name: cells[rows] for name, cells in values.items()}
        allowed = np.zeros(len(rows))
        for name, cells in values.items():
            if not name.part:
                error = self.rounding.get(name.column, Precision()).error(cells)
                narrow = frame[name.column].values.dtype == np.float32
                error = error + SINGLE * np.abs(cells) if narrow else error
                allowed += play(self.difference, values, residual[rows], name, error)
        broken = np.zeros(len(frame), bool)
        broken[rows] = ~np.isfinite(miss[rows]) | (miss[rows] > allowed)
        return Verdict(checked, broken)

    def _tidy(self, column: str, numbers: Floats) -> Floats:
        """Round as the column was stored, unless that would break a rule that holds exactly."""
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        rounded = self.stored.get(column, Precision()).round(numbers)
        if self.rounding.get(column, Precision()).is_rounded:
            return rounded
        noise = self.rounding.get(column, Precision()).noise
        return np.where(np.abs(rounded - numbers) <= max(noise, 1e-11) * (1 + np.abs(numbers)), rounded, numbers)

    def _fields(self) -> dict[str, Any]:
        rounding, stored = _spelled(self.rounding), _spelled(self.stored)
        return {"formula": self.text, "target": self.target, "rounding": rounding, "stored": stored}

    @classmethod
    def from_json(cls, fields: dict[str, Any], **more: Any) -> Self:
        rounding, stored = (
            {name: read_precision(each) for name, each in fields.get(key, {}).items()} for key in ("rounding", "stored")
        )
        rule = cls(fields["formula"], rounding, stored, target=fields.get("target"), **more)
        if strangers := {*rounding, *stored, *filter(None, [rule.target])} - set(rule.columns):
            raise InputError(f"The formula {rule.text!r} has no column {strangers.pop()!r}.")
        return rule


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Equation):
    """One column, the subject, as a function of others. Its target may be any column that it can be solved for."""

    kind: ClassVar[str] = "formula"
    json_keys: ClassVar[tuple[str, ...]] = ("formula", "target", "rounding", "stored", "otherwise")
    otherwise: float | None = None  # the subject's usual value where the function has none, as when dividing by zero

    @property
    def subject(self) -> str:
        if not isinstance(left := self.difference.operands[0], Name) or left.part:
            raise InputError(f"The formula {self.text!r} needs one column on its left side.")
        return left.column

    def solved(self, column: str) -> Expression | None:
        left, right = self.difference.operands
        return right if column == self.subject else isolate(Name(column), right, left)

    @cached_property
    def solvable(self) -> tuple[str, ...]:
        # A column that is only a small term cannot be recovered from rounded neighbours; the search narrows `stored`.
        possible = [name for name in self.stored if self.solved(name) is not None]
        return tuple(dict.fromkeys([self.target or self.subject, *possible]))

    @property
    def undetermined(self) -> dict[str, float] | None:
        found = self.difference.slopes
        if not found or any(name.part for name in found):
            return None
        length = float(np.linalg.norm(list(found.values())))
        return {name.column: slope / length for name, slope in found.items()}

    def _predict(self, frame: Frame, column: str) -> Floats:
        function = self.solved(column)
        assert function is not None
        values = function.inputs(frame)
        numbers = self._tidy(column, np.broadcast_to(function.evaluate(values), len(frame)))
        if self.otherwise is not None and column == self.subject:
            numbers[np.isnan(numbers) & ~np.isnan(list(values.values())).any(axis=0)] = self.otherwise
        return numbers

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        return like.with_numbers(self._predict(frame, self.target or self.subject))

    def _violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        expected = self._predict(frame.select(self.columns).take(rows), self.subject)
        return listed(frame, rows, self.subject, shown_like(frame[self.subject], expected))

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | ({} if self.otherwise is None else {"otherwise": self.otherwise})

    @classmethod
    def from_json(cls, fields: dict[str, Any], **more: Any) -> Self:
        rule = super().from_json(fields, otherwise=float(fields["otherwise"]) if "otherwise" in fields else None)
        if rule.solved(rule.target or rule.subject) is None:
            raise InputError(f"The formula {rule.text!r} cannot be solved for {rule.target!r}.")
        return rule


@dataclass(frozen=True, eq=False, repr=False)
class Quadratic(Equation):
    """An equation with two solutions for its target. One bit a row tells which."""

    kind: ClassVar[str] = "quadratic"
    json_keys: ClassVar[tuple[str, ...]] = ("formula", "target", "rounding", "stored")

    @property
    def solvable(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self._unknown, *self.stored]))

    @property
    def _unknown(self) -> str:
        return self.target or self.columns[-1]

    def roots(self, frame: Frame) -> tuple[Floats, Floats]:
        """The midpoint of the two solutions, and their distance from it. Where there is none, the nearest miss."""
        unknown = Name(self._unknown)
        values = {name: name.read(frame).numbers for name in self.difference.names if name != unknown}
        middle, reach = np.zeros(len(frame)), np.ones(len(frame))
        for _ in range(4):  # three points give a parabola, and better ones are chosen from it
            low, mid, high = (self.difference.evaluate(values | {unknown: middle + k * reach}) for k in (-1, 0, 1))
            bend, slope = (low + high) / 2 - mid, (high - low) / 2
            flat = np.abs(bend) <= 1e-9 * np.abs(mid)
            half = np.sqrt(np.maximum(slope**2 - 4 * bend * mid, 0)) / np.abs(2 * bend) * reach
            middle = np.where(flat, middle, middle - slope / (2 * bend) * reach)
            reach = np.where(flat, reach * 1e6, np.where(half > 0, np.maximum(half, 0.03 * reach), reach))
        return middle, half

    def _hint(self, frame: Frame) -> Bools:
        """Whether each row takes the greater solution."""
        return frame[self._unknown].numbers >= self.roots(frame)[0]

    def _predict(self, frame: Frame, greater: Bools | None) -> Floats:
        middle, half = self.roots(frame)
        return self._tidy(self._unknown, middle + (half if greater is None else np.where(greater, half, -half)))

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        return like.with_numbers(self._predict(frame, hint))

    def _violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        part = frame.select(self.columns).take(rows)
        expected = self._predict(part, self._hint(part))
        return listed(frame, rows, self._unknown, shown_like(frame[self._unknown], expected))


def _spelled(precisions: Mapping[str, Precision]) -> dict[str, Any]:
    return {name: fields for name, precision in precisions.items() if (fields := precision.to_json())}
