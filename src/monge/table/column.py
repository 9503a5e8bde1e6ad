"""One column of a table, in a form that no dataframe library owns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array, Bools, Floats, Indices

Kind = Literal["integer", "float", "boolean", "time", "duration", "text"]

_KINDS: dict[str, Kind] = {"i": "integer", "u": "integer", "f": "float", "b": "boolean", "M": "time", "m": "duration"}
_FIXED_ZONE = re.compile(r"([+-])(\d\d):(\d\d)")
_SLOTS_A_ROW = 4  # up to which counting whole numbers beats hashing them
_END_OF_TIME = np.datetime64("10000-01-01")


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
    spelling: str | None = None  # of times, numbers and booleans that were text: a pattern of `monge.table.spelling`
    separator: str | None = None  # in place of `spelling` in older model files
    is_mixed: bool = False  # whether Python's numbers stood among the text


class Original(NamedTuple):
    """The very cells that were given, where values do not say it all: $12 or $12.00, or a decimal of 30 digits."""

    cells: pa.Array  # in the type of `to_arrow`, with nulls for cells that were not given
    values: Array  # that they were read as
    gaps: Bools


@dataclass(frozen=True, eq=False)
class Column:
    """Values and gaps. Text is held as indices into `words`. A value under a gap means nothing."""

    name: str
    values: Array  # integers, floats, booleans, datetime64 or timedelta64
    gaps: Bools
    words: Array | None = None  # distinct strings, sorted, in an object array; some may be unused
    storage: Storage = Storage()
    offsets: Array | None = None  # of times that share no zone: the seconds by which each is ahead of UTC
    _original: Original | None = None

    @classmethod
    def of_text(cls, name: str, indices: Indices, words: Any, gaps: Bools, storage: Storage | None = None) -> Self:
        """A column whose cells are `words[indices]`, for words in any order and with repeats."""
        words = words if isinstance(words, pa.Array) else pa.array(list(map(str, words)), pa.large_string())
        hashed = (words if len(words) else pa.array([""])).dictionary_encode()
        order = pc.sort_indices(hashed.dictionary).to_numpy()
        ranks = np.argsort(order).astype(np.int32)[hashed.indices.to_numpy()]
        distinct = hashed.dictionary.take(order).to_numpy(zero_copy_only=False)
        return cls(name, ranks[np.where(gaps, 0, indices)], gaps, distinct, storage or Storage())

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
        """The distinct values, sorted, and each cell's place among them."""
        values = self.values
        if values.dtype.kind == "i" and len(self) and 0 <= values.min() <= values.max() < _SLOTS_A_ROW * len(self):
            slots = np.where(self.gaps, 0, values.astype(np.intp) + 1)
            occurs = np.bincount(slots) > 0
            occurs[0] = False
            places = np.cumsum(occurs, dtype=np.int32) - 1
            return (np.flatnonzero(occurs) - 1).astype(values.dtype), places[slots]
        if self.kind in ("time", "duration"):
            values = values.view(np.int64)
        elif self.kind == "float":
            values = values + 0  # makes -0.0 the same as 0.0
        hashed = pa.array(values, mask=self.gaps).dictionary_encode()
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
        return Column(self.name, values, np.zeros(len(values), bool), self.words, self.storage)

    @cached_property
    def counts(self) -> Indices:
        """How many rows hold each of `distinct`."""
        return np.bincount(self.codes + 1)[1:]

    def take(self, rows: Indices | Bools | slice) -> Self:
        offsets = None if self.offsets is None else self.offsets[rows]
        taken = replace(self, values=self.values[rows], gaps=self.gaps[rows], offsets=offsets, _original=None)
        return taken if self.original is None else taken.with_original(self.original.take(np.arange(len(self))[rows]))

    @property
    def original(self) -> pa.Array | None:
        """The cells as they were given, for as long as the values and gaps are those that were read from them."""
        kept = self._original
        return kept.cells if kept and kept.values is self.values and kept.gaps is self.gaps else None

    def with_original(self, cells: pa.Array) -> Self:
        return replace(self, _original=Original(cells, self.values, self.gaps))

    def with_numbers(self, numbers: Floats) -> "Column":
        """A column of this name and type with these `numbers`, rounded if the type is whole. NaN is a gap."""
        gaps = np.isnan(numbers)
        numbers = np.where(gaps, 0.0, numbers)
        if self.kind == "float":
            with np.errstate(over="ignore"):
                values = numbers.astype(self.values.dtype)
        elif self.kind == "boolean":
            values = numbers > 0.5
        elif self.kind in ("time", "duration"):
            ticks = _nearest_integers(numbers * self._tick[1] / self._tick[0], np.dtype(np.int64))
            if self.kind == "time":  # float64 rounds `datetime.max` up into the year 10000
                ticks -= numbers == _END_OF_TIME.astype("M8[s]").astype(np.int64)
            values = ticks.view(self.values.dtype)
        else:
            values = _nearest_integers(numbers, self.values.dtype)
        return Column(self.name, values, gaps, self.words, self.storage)

    @property
    def utc_offsets(self) -> Array:
        """The seconds by which each time's clocks are ahead of UTC, by its zone or its own offset. 0 with neither."""
        zone = self.storage.zone
        if self.offsets is not None:
            return self.offsets
        if self.kind != "time" or fixed_offset(zone) is not None:
            return np.full(len(self), fixed_offset(zone) or 0, np.int32)
        seconds = np.where(self.gaps, 0, self.values.astype("M8[s]").view(np.int64))
        local = pc.local_timestamp(pa.array(seconds, pa.timestamp("s", zone)))
        return np.asarray(local.cast(pa.int64()).to_numpy() - seconds, np.int32)

    def with_offsets(self, offsets: Array) -> Self:
        """The same moments on clocks that are so many seconds ahead of UTC. One offset for all becomes the zone."""
        offsets = np.where(self.gaps, 0, offsets).astype(np.int32)
        filled = offsets[~self.gaps]
        first = int(filled[0]) if len(filled) else 0
        is_shared = (filled == first).all() and first % 60 == 0
        zone = spell_offset(first) if is_shared and first else "UTC"
        return replace(self, offsets=None if is_shared else offsets, storage=replace(self.storage, zone=zone))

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


def concatenate(columns: Sequence[Column]) -> Column:
    """The cells of columns of one kind, one after another. A column of gaps only may be of any kind."""
    first = next((column for column in columns if not column.gaps.all()), columns[0])
    parts = [first.with_numbers(np.full(len(part), np.nan)) if part.gaps.all() else part for part in columns]
    joined = _joined_text(parts, first) if first.kind == "text" else _joined_values(parts, first)
    originals = [column.original for column in columns]
    types = {cells.type for cells in originals if cells is not None}
    if len(types) != 1 or any(replace(each.storage, zone=joined.storage.zone) != joined.storage for each in columns):
        return joined
    filled = [pa.nulls(len(part), *types) if own is None else own for part, own in zip(parts, originals, strict=True)]
    return joined.with_original(pa.concat_arrays(filled))


def _joined_text(parts: list[Column], like: Column) -> Column:
    words = [np.asarray(part.words) for part in parts]
    starts = np.cumsum([0, *map(len, words[:-1])])
    indices = np.concatenate([part.values + start for part, start in zip(parts, starts, strict=True)])
    gaps = np.concatenate([part.gaps for part in parts])
    return Column.of_text(like.name, indices, np.concatenate(words), gaps, like.storage)


def _joined_values(parts: list[Column], like: Column) -> Column:
    is_one_type = all(part.values.dtype == like.values.dtype for part in parts)
    unit = "M8[us]" if like.kind == "time" and not is_one_type else None  # nanoseconds end in 2262
    values = np.concatenate([part.values for part in parts], dtype=unit)
    storage = like.storage if is_one_type else Storage(zone=like.storage.zone)
    joined = Column(like.name, values, np.concatenate([part.gaps for part in parts]), None, storage)
    if any(part.offsets is not None or part.storage.zone != like.storage.zone for part in parts):
        return joined.with_offsets(np.concatenate([part.utc_offsets for part in parts]))
    return joined


def fixed_offset(zone: str | None) -> int | None:
    """The seconds by which a zone such as +05:30 is ahead of UTC, or None for a zone whose clocks may change."""
    if found := _FIXED_ZONE.fullmatch(zone or ""):
        seconds = 3600 * int(found[2]) + 60 * int(found[3])
        return -seconds if found[1] == "-" else seconds
    return 0 if zone in (None, "UTC") else None


def spell_offset(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _nearest_integers(numbers: Floats, dtype: np.dtype[Any]) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(numbers), limits.min, np.nextafter(limits.max + 1.0, 0)).astype(dtype))


def _iso(times: Array) -> Array:
    """Times as text, to the coarsest of days, seconds and their fractions that loses nothing."""
    exact = (coarse for unit in ("D", "s", "ms", "us") if ((coarse := times.astype(f"M8[{unit}]")) == times).all())
    return next(exact, times).astype(str)
