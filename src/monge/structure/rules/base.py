"""What every rule can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputTypeError
from monge.table.cells import shown
from monge.table.column import Column
from monge.table.frame import Frame


class Violation(NamedTuple):
    """A row that breaks a rule."""

    row: Any  # its label in the index, its line in the file, or else its position
    column: str
    expected: Any
    actual: Any


class Verdict(NamedTuple):
    """Masks of the rows that a rule applies to, and of those among them that break it."""

    checked: Bools
    broken: Bools


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rule(ABC):
    """A statement about every row of a table. It reads as text.

    Attributes:
        target: The column that the rule determines. None if it only constrains rows.
        exceptions: The rows of the inspected table that break it.
        checked: The number of rows of that table that it applies to.
    """

    kind: ClassVar[str]
    is_arithmetic: ClassVar[bool] = False  # whether its columns must hold numbers or times
    target: str | None = None
    exceptions: list[Violation] = field(default_factory=list)
    checked: int = 0

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def judge(self, frame: Frame) -> Verdict: ...

    @abstractmethod
    def violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        """What was expected in these broken rows, and what is there."""

    @abstractmethod
    def _fields(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_json(cls, fields: dict[str, Any]) -> Self: ...

    def __repr__(self) -> str:
        return f"<{self.kind}: {self}>"

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name != self.target)

    @property
    def solvable(self) -> tuple[str, ...]:
        """The columns that it could determine, `target` first."""
        return () if self.target is None else (self.target,)

    @property
    def numbers(self) -> int:
        """How many numbers it takes to write down."""
        return 0

    @property
    def undetermined(self) -> dict[str, float] | None:
        """For a linear rule, the unit direction in which a regression's weights can move and predict the same."""
        return None

    def broken(self, frame: Frame) -> Bools:
        return self.judge(frame).broken

    def hint(self, frame: Frame) -> Any:
        """What `fill` needs beyond the sources to come near this table's target."""
        return None

    def fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        """The target, with the type of `like`, from the sources in `frame`. It has gaps where they do not tell."""
        raise InputTypeError(f"The rule {self} determines no column.")

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **self._fields()}


def listed(frame: Frame, rows: Indices, column: str, expected: list[Any]) -> list[Violation]:
    found = zip(frame.row_names(rows), expected, shown(frame[column].take(rows)), strict=True)
    return [Violation(row, column, wanted, actual) for row, wanted, actual in found]


def shown_like(column: Column, numbers: Floats) -> list[Any]:
    """Numbers as a column's times, or else as plain numbers, which its own type might not hold."""
    if column.kind in ("time", "duration"):
        return shown(column.with_numbers(numbers))
    whole = column.kind != "float" and bool(np.all(np.isfinite(numbers) & (numbers == np.rint(numbers))))
    return [int(number) if whole else number for number in numbers.tolist()]
