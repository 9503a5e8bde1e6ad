"""Columns that follow from the order of the rows: counters, timetables, cycles and running totals."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.structure.parsing import parse, spell
from monge.structure.rules.base import Rule, Verdict, Violation, listed, shown_like
from monge.structure.rules.reading import read_precision
from monge.table.calendar import CALENDARS, local_seconds, off_calendar, on_calendar
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.precision import Precision

_STEADY = 3  # rows in step that show a new start, and not a slip


class Starts(NamedTuple):
    """The rows at which a sequence starts afresh, and by how much it is then ahead of its steps."""

    rows: Indices
    offsets: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Sequence(Rule):
    """Each row is a step on from the last. Another table may start anywhere; a slip or a jump is one exception."""

    kind: ClassVar[str] = "sequence"
    json_keys: ClassVar[tuple[str, ...]] = ("target", "start", "step", "low", "high", "stored", "tolerance", "calendar")
    is_arithmetic: ClassVar[bool] = True
    start: str  # these four are formulas; the start is empty if it is not told
    step: str
    low: str | None = None  # of a cycle
    high: str | None = None
    stored: Precision = field(default_factory=Precision)
    tolerance: float = 0.0
    calendar: str = ""  # one of CALENDARS, for times whose steps are even on a calendar only
    target: str = field(default="", kw_only=True)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.target, *(name.column for name in parse(self.step)[0].names)

    @property
    def numbers(self) -> int:
        return 1 + (not self.sources) + 2 * (self.low is not None)

    def __str__(self) -> str:
        name = spell(self.target)
        falls = self.step.startswith("-")
        if self.low is not None:
            first, last = (self.high, self.low) if falls else (self.low, self.high)
            return f"{name} cycles from {first} to {last} in steps of {self.step.removeprefix('-')}"
        step = f"- {self.step[1:]}" if falls else f"+ {self.step}"
        if self.calendar.startswith("month"):
            step += " month" if abs(_value(self.step)) == 1 else " months"
        if self.sources or not self.start:
            formula = f"previous {name} {step}"
        else:
            formula = f"{self.start} {step} * row".replace(" 1 * ", " ").removeprefix("0 + ")
        notes = {"local": ", in local time", "month ends": ", at the month's end"}
        return f"{name} = {formula}{notes.get(self.calendar, '')}"

    def _cells(self, frame: Frame) -> Floats:
        column = frame[self.target]
        return on_calendar(local_seconds(column), self.calendar) if self.calendar else column.numbers

    def _as_column(self, numbers: Floats, like: Column) -> Column:
        if self.calendar:
            return off_calendar(numbers, self.calendar, like)
        return like.with_numbers(self.stored.round(numbers))

    @property
    def _from_start(self) -> Starts:
        start = np.full(1, _value(self.start or "0"))
        return Starts(np.zeros(1, int), on_calendar(start, self.calendar) if self.calendar else start)

    def _steps(self, frame: Frame) -> Floats:
        step = parse(self.step)[0]
        return np.broadcast_to(step.evaluate(step.inputs(frame)), len(frame))

    def _climb(self, frame: Frame) -> Floats:
        """The sum of the steps up to each row."""
        if not self.sources:
            return np.arange(len(frame), dtype=np.float64) * _value(self.step)
        steps = np.nan_to_num(self._steps(frame), posinf=0, neginf=0)
        return np.asarray(np.cumsum(steps) - steps[:1])

    def _after_unknown(self, frame: Frame, rows: Indices) -> Bools:
        """Which of these rows, all that have a value, come after a step that is missing."""
        return np.diff(np.cumsum(~np.isfinite(self._steps(frame)))[rows], prepend=0) > 0

    def _wrapped(self, numbers: Floats, around: float | None = None) -> Floats:
        """In a cycle, the values at the same place in it that are nearest to `around`, or else to its middle."""
        if self.low is None or self.high is None:
            return numbers
        low, high = _value(self.low), _value(self.high)
        span = high - low + abs(_value(self.step))
        return numbers - span * np.rint((numbers - ((low + high) / 2 if around is None else around)) / span)

    def _apart(self, offsets: Floats, others: Floats, size: Floats) -> Bools:
        distance = np.abs(self._wrapped(offsets - others, 0))
        return ~np.isfinite(distance) | (distance > self.tolerance + 4 * self.stored.noise * size)

    def _hint(self, frame: Frame) -> Starts:
        cells, climb = self._cells(frame), self._climb(frame)
        rows = np.flatnonzero(np.isfinite(cells))
        if not len(rows):
            return self._from_start
        offsets, size = (cells - climb)[rows], self._size(cells, climb)[rows]
        runs = np.flatnonzero(np.r_[True, self._apart(offsets[1:], offsets[:-1], size[1:])])
        lengths = np.diff(runs, append=len(rows))
        steady = (lengths >= _STEADY) | self._after_unknown(frame, rows)[runs]
        if not steady[:_STEADY].any():
            steady[lengths[:_STEADY].argmax()] = True
        runs = runs[steady]
        runs = runs[np.r_[True, self._apart(offsets[runs[1:]], offsets[runs[:-1]], size[runs[1:]])]]
        return Starts(np.r_[0, rows[runs[1:]]], offsets[runs])

    @staticmethod
    def _size(cells: Floats, climb: Floats) -> Floats:
        return np.abs(np.nan_to_num(cells, posinf=0, neginf=0)) + np.maximum.accumulate(np.abs(climb))

    def _predict(self, frame: Frame, starts: Starts | None, side: Any) -> Floats:
        rows, offsets = starts or self._from_start
        latest = np.maximum(np.searchsorted(rows, np.arange(len(frame)), side) - 1, 0)
        return self._wrapped(self._climb(frame) + offsets[latest])

    def _fill(self, frame: Frame, like: Column, hint: Any = None) -> Column:
        return self._as_column(self._predict(frame, hint, "right"), like)

    def _judge(self, frame: Frame) -> Verdict:
        cells, expected = self._cells(frame), self._predict(frame, self._hint(frame), "left")
        outside = np.abs(self._wrapped(cells) - cells) > 0
        apart = self._apart(cells, expected, self._size(cells, self._climb(frame)))
        checked = ~frame[self.target].gaps
        checked[checked] = ~self._after_unknown(frame, np.flatnonzero(checked))
        return Verdict(checked, checked & (apart | outside))

    def _violations(self, frame: Frame, rows: Indices) -> list[Violation]:
        expected, actual = self._predict(frame, self._hint(frame), "left")[rows], frame[self.target]
        numbers = self._as_column(expected, actual).numbers if self.calendar else self.stored.round(expected)
        return listed(frame, rows, self.target, shown_like(actual, numbers))

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields() | {"stored": self.stored.to_json()}
        return {key: value for key, value in fields.items() if value not in (None, "")}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        low, high = (fields["low"], fields["high"]) if fields.keys() & {"low", "high"} else (None, None)
        start = fields.get("start", "")
        for text in filter(None, (start, low, high)):
            _value(text)
        stored = read_precision(fields.get("stored", {}))
        tolerance = float(fields.get("tolerance", 0))
        if (calendar := fields.get("calendar", "")) not in ("", *CALENDARS):
            raise InputError(f"There is no calendar {calendar!r}. The calendars are {', '.join(CALENDARS)}.")
        return cls(start, fields["step"], low, high, stored, tolerance, calendar, target=fields["target"])


@np.errstate(all="ignore")
def _value(text: str) -> float:
    expression = parse(text)[0]
    if expression.names:
        raise InputError(f"{text!r} stands where a number or a time belongs.")
    return float(expression.evaluate({}))
