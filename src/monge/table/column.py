"""One column of a table, in a form that no dataframe library owns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from monge.arrays import Array, Bools, Floats, Indices

Kind = Literal["integer", "float", "boolean", "time", "duration", "text"]

_KINDS: dict[str, Kind] = {"i": "integer", "u": "integer", "f": "float", "b": "boolean", "M": "time", "m": "duration"}


@dataclass(frozen=True)
class Storage:
    """How the user's library held a column, so that it can be given back the same. Every field fits in JSON."""

    arrow: str | None = None  # the Arrow type's name; None for the type that the values suggest
    pandas: str | None = None  # the pandas dtype's name
    zone: str | None = None  # of times, whose values are in UTC
    decimal: tuple[int, int] | None = None  # precision and scale
    categories: tuple[Any, ...] | None = None  # of a column declared as categorical
    ordered: bool = False
    index: str = "int32"  # the Arrow type of a categorical column's codes
    separator: str | None = None  # of times that were text: what followed the date or, for 05:30, the hour's format


@dataclass(frozen=True, eq=False)
class Column:
    """Values and gaps. Text is held as indices into `words`. A value under a gap means nothing."""

    name: str
    values: Array  # integers, floats, booleans, datetime64 or timedelta64
    gaps: Bools
    words: Array | None = None  # distinct strings, sorted, in an object array; some may be unused
    storage: Storage = Storage()

    @classmethod
    def of_text(cls, name: str, indices: Indices, words: Any, gaps: Bools, storage: Storage | None = None) -> Self:
        """A column whose cells are `words[indices]`, for words in any order and with repeats."""
        distinct, rank = np.unique(np.array(list(words) or [""], object), return_inverse=True)
        return cls(name, rank.astype(np.int32)[np.where(gaps, 0, indices)], gaps, distinct, storage or Storage())

    def __len__(self) -> int:
        return len(self.values)

    @property
    def kind(self) -> Kind:
        return "text" if self.words is not None else _KINDS[self.values.dtype.kind]

    @property
    def is_category(self) -> bool:
        """Whether the type says that values are names and not amounts."""
        return self.kind in ("text", "boolean") or self.storage.categories is not None

    @cached_property
    def numbers(self) -> Floats:
        """The cells as float64, with NaN for gaps. Times are seconds since 1970; text gives its index in `words`."""
        if self.kind in ("time", "duration"):
            return np.where(self.gaps, np.nan, self.values.view(np.int64) * self._tick[0] / self._tick[1])
        return np.where(self.gaps, np.nan, self.values.astype(np.float64, copy=False))

    @property
    def _tick(self) -> tuple[float, float]:
        """The seconds in one step of a time, as a fraction, so that neither way of converting rounds twice."""
        step, second = np.timedelta64(1, np.datetime_data(self.values.dtype)[0]), np.timedelta64(1, "s")  # type: ignore[call-overload]
        return max(float(step / second), 1.0), max(float(second / step), 1.0)

    @cached_property
    def _numbered(self) -> tuple[Array, Indices]:
        if self.values.dtype.kind == "i" and len(self) and 0 <= self.values.min() <= self.values.max() < 4 * len(self):
            slots = np.where(self.gaps, 0, self.values.astype(np.intp) + 1)  # counting beats hashing
            occurs = np.bincount(slots) > 0
            occurs[0] = False
            return (np.flatnonzero(occurs) - 1).astype(self.values.dtype), (np.cumsum(occurs, dtype=np.int32) - 1)[
                slots
            ]
        timed = self.kind in ("time", "duration")
        plain = self.values.view(np.int64) if timed else self.values + 0 if self.kind == "float" else self.values
        hashed = pa.array(plain, mask=self.gaps).dictionary_encode()  # adding 0 made -0.0 the same as 0.0
        distinct = hashed.dictionary.to_numpy(zero_copy_only=False)
        order = np.argsort(distinct)
        rank = np.full(len(order) + 1, -1, np.int32)
        rank[order] = np.arange(len(order))
        return distinct[order].view(self.values.dtype), rank[hashed.indices.fill_null(-1).to_numpy()]

    @property
    def codes(self) -> Indices:
        """For each cell, its position in `distinct`, or -1 for a gap."""
        return self._numbered[1]

    @property
    def distinct(self) -> "Column":
        """The values that occur, sorted, without gaps."""
        values = self._numbered[0]
        return replace(self, values=values, gaps=np.zeros(len(values), bool))

    def take(self, rows: Indices | Bools | slice) -> Self:
        return replace(self, values=self.values[rows], gaps=self.gaps[rows])

    def with_numbers(self, numbers: Floats) -> Self:
        """A column of this name and type with these `numbers`, rounded if the type is whole. NaN is a gap."""
        gaps = np.isnan(numbers)
        numbers = np.where(gaps, 0.0, numbers)
        with np.errstate(over="ignore"):
            if self.kind == "float":
                return replace(self, values=numbers.astype(self.values.dtype), gaps=gaps)
        if self.kind == "boolean":
            return replace(self, values=numbers > 0.5, gaps=gaps)
        timed = self.kind in ("time", "duration")
        whole = np.dtype(np.int64) if timed else self.values.dtype
        numbers = np.rint(numbers * self._tick[1] / self._tick[0] if timed else numbers)
        values = np.clip(numbers, np.iinfo(whole).min, np.nextafter(np.iinfo(whole).max + 1.0, 0)).astype(whole)
        return replace(self, values=values.view(self.values.dtype), gaps=gaps)

    def cells(self) -> list[Any]:
        """The cells for JSON and for people: None for a gap, ISO text for a time, and seconds for a duration."""
        if self.words is not None:
            plain = self.words[self.values]
        elif self.kind == "time":
            plain = _iso(np.where(self.gaps, np.zeros(1, self.values.dtype), self.values))
        elif self.kind == "duration":
            plain = self.numbers
        else:  # a narrow float shows the digits that it was given
            plain = self.values.astype(str).astype(np.float64) if self.values.dtype == np.float32 else self.values
        return [None if gap else cell for cell, gap in zip(plain.tolist(), self.gaps.tolist(), strict=True)]


def _iso(times: Array) -> Array:
    """Times as text, to the coarsest of days, seconds and their fractions that loses nothing."""
    exact = (coarse for unit in ("D", "s", "ms", "us") if ((coarse := times.astype(f"M8[{unit}]")) == times).all())
    return next(exact, times).astype(str)
