"""Formulas as trees: their values, their inverses and their linear coefficients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.table.calendar import part_of
from monge.table.column import Column
from monge.table.frame import Frame

_NUDGE = 1e-9  # so that 0.29 * 100 counts as 29
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ceil": lambda x: np.ceil(x - _NUDGE),
    "exp": np.exp,
    "floor": lambda x: np.floor(x + _NUDGE),
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "sqrt": np.sqrt,
}
_SIGNS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "negative": np.negative}
_OPERATIONS = FUNCTIONS | _SIGNS
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*", "negative": "negative", "exp": "log", "log": "exp"}


class Expression:
    """A `Name`, a `Number`, or an operation on other expressions."""

    def __init__(self, operation: str, *operands: "Expression") -> None:
        self.operation, self.operands = operation, operands

    @property
    def nodes(self) -> list["Expression"]:
        return [self, *(node for operand in self.operands for node in operand.nodes)]

    @cached_property
    def names(self) -> list["Name"]:
        """Each mention of a column, from left to right."""
        return [node for node in self.nodes if isinstance(node, Name)]

    @property
    def squared(self) -> list[str]:
        """The columns that stand under a power."""
        return [name.column for node in self.nodes if node.operation == "^" for name in node.names]

    def inputs(self, frame: Frame) -> dict["Name", Floats]:
        return {name: name.read(frame).numbers for name in dict.fromkeys(self.names)}

    def evaluate(self, values: Mapping["Name", Any]) -> Any:
        """The value for each row. Where there is none, as after dividing by zero, it is NaN or infinite."""
        return _OPERATIONS[self.operation](*[operand.evaluate(values) for operand in self.operands])

    def is_defined(self, values: Mapping["Name", Floats]) -> Any:
        """The rows that have no gap, and neither divide by zero nor take its logarithm."""
        defined: Any = True
        for node in self.nodes:
            if isinstance(node, Name):
                defined = defined & ~np.isnan(values[node])
            elif node.operation.startswith(("/", "log")):
                defined = defined & (node.operands[-1].evaluate(values) != 0)
        return defined

    @property
    @np.errstate(all="ignore")
    def slopes(self) -> dict["Name", float] | None:
        """The coefficient of each name, or None if the expression is not linear."""
        if not self.operands or not self.names:
            return dict.fromkeys(self.names, 1.0)
        first, last = self.operands[0].slopes, self.operands[-1].slopes
        if first is None or last is None:
            return None
        operation = _OPERATIONS[self.operation]
        match self.operation:
            case "+" | "-":
                return {name: float(operation(first.get(name, 0), last.get(name, 0))) for name in first | last}
            case "negative":
                return {name: -slope for name, slope in first.items()}
            case "*" | "/" if not last or (not first and self.operation == "*"):
                factor = self.operands[1 if first else 0].evaluate({})
                return {name: float(operation(slope, factor)) for name, slope in (first or last).items()}
        return None


@dataclass(frozen=True)
class Name(Expression):
    """A column, or a part of its times such as the month."""

    operation, operands = "", ()
    column: str
    part: str = ""

    def read(self, frame: Frame) -> Column:
        return part_of(frame[self.column], self.part) if self.part else frame[self.column]

    def evaluate(self, values: Mapping["Name", Any]) -> Any:
        return values[self]


@dataclass(frozen=True)
class Number(Expression):
    operation, operands = "", ()
    value: float  # in seconds, for times and durations
    text: str

    def evaluate(self, values: Mapping[Name, Any]) -> Any:
        return np.float64(self.value)


def isolate(name: Name, side: Expression, other: Expression) -> Expression | None:
    """Solve `side = other` for a name that `side` mentions once, if the operations around it can be undone."""
    if side.names.count(name) != 1 or name in other.names:
        return None
    while side.operands:
        first = name in side.operands[0].names
        rest = side.operands[-1 if first else 0]
        match side.operation:
            case "-" | "/" if not first:
                other = Expression(side.operation, rest, other)
            case "+" | "-" | "*" | "/":
                other = Expression(_INVERSES[side.operation], other, rest)
            case "negative" | "exp" | "log":
                other = Expression(_INVERSES[side.operation], other)
            case "log10" | "log2":
                other = Expression("^", Number(float(side.operation[3:]), side.operation[3:]), other)
            case _:
                return None
        side = side.operands[0 if first else -1]
    return other
