"""Formulas as trees: their values, their inverses and their linear coefficients."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.table.calendar import part_of
from monge.table.column import Column
from monge.table.frame import Frame


@dataclass(frozen=True)
class Name:
    """A column, or a part of its times such as the month."""

    column: str
    part: str = ""

    def read(self, frame: Frame) -> Column:
        return part_of(frame[self.column], self.part) if self.part else frame[self.column]


@dataclass(frozen=True)
class Number:
    value: float  # in seconds, for times and durations
    text: str


@dataclass(frozen=True)
class Apply:
    operation: str
    operands: tuple["Expression", ...]


Expression = Name | Number | Apply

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
_OPERATIONS = FUNCTIONS | {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_OPERATIONS["negative"] = np.negative


def apply(operation: str, *operands: Expression) -> Apply:
    return Apply(operation, operands)


def nodes(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Apply):
        for operand in expression.operands:
            yield from nodes(operand)


def names(expression: Expression) -> list[Name]:
    """Each mention of a column, from left to right."""
    return [node for node in nodes(expression) if isinstance(node, Name)]


def squared(expression: Expression) -> list[str]:
    """The columns that stand under a power."""
    powers = (node for node in nodes(expression) if isinstance(node, Apply) and node.operation == "^")
    return [name.column for node in powers for name in names(node)]


def inputs(expression: Expression, frame: Frame) -> dict[Name, Floats]:
    return {name: name.read(frame).numbers for name in dict.fromkeys(names(expression))}


def evaluate(expression: Expression, values: Mapping[Name, Any]) -> Any:
    """The value for each row. Where there is none, as after dividing by zero, it is NaN or infinite."""

    def value(node: Expression) -> Any:
        if isinstance(node, Apply):
            return _OPERATIONS[node.operation](*map(value, node.operands))
        return values[node] if isinstance(node, Name) else np.float64(node.value)

    with np.errstate(all="ignore"):
        return value(expression)


def is_defined(expression: Expression, values: Mapping[Name, Floats]) -> Any:
    """The rows that have no gap, and neither divide by zero nor take its logarithm."""
    defined: Any = True
    for node in nodes(expression):
        if isinstance(node, Name):
            defined = defined & ~np.isnan(values[node])
        elif isinstance(node, Apply) and node.operation.startswith(("/", "log")):
            defined = defined & (evaluate(node.operands[-1], values) != 0)
    return defined


def isolate(name: Name, side: Expression, other: Expression) -> Expression | None:
    """Solve `side = other` for a name that `side` mentions once, if the operations around it can be undone."""
    if names(side).count(name) != 1 or name in names(other):
        return None
    while isinstance(side, Apply):
        first = name in names(side.operands[0])
        rest = side.operands[-1 if first else 0]
        match side.operation, first:
            case "+", _:
                other = apply("-", other, rest)
            case "*", _:
                other = apply("/", other, rest)
            case "-" | "/", True:
                other = apply("+" if side.operation == "-" else "*", other, rest)
            case "-" | "/", False:
                other = apply(side.operation, rest, other)
            case "negative", _:
                other = apply("negative", other)
            case "exp" | "log", _:
                other = apply("log" if side.operation == "exp" else "exp", other)
            case "log10" | "log2", _:
                other = apply("^", Number(float(side.operation[3:]), side.operation[3:]), other)
            case _:
                return None
        side = side.operands[0 if first else -1]
    return other


def slopes(expression: Expression) -> dict[Name, float] | None:
    """The coefficient of each name, or None if the expression is not linear."""
    if not isinstance(expression, Apply):
        return {expression: 1.0} if isinstance(expression, Name) else {}
    if not names(expression):
        return {}
    first, last = slopes(expression.operands[0]), slopes(expression.operands[-1])
    if first is None or last is None:
        return None
    match expression.operation:
        case "+" | "-":
            sign = 1 if expression.operation == "+" else -1
            return {name: first.get(name, 0) + sign * last.get(name, 0) for name in first | last}
        case "negative":
            return {name: -slope for name, slope in first.items()}
        case "*" | "/" if not last or (not first and expression.operation == "*"):
            factor = evaluate(expression.operands[1 if first else 0], {})
            operation = _OPERATIONS[expression.operation]
            return {name: float(operation(slope, factor)) for name, slope in (first or last).items()}
    return None
