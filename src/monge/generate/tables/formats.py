"""A column's type, and the way from its cells to plain numbers and back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from monge.arrays import Array, Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.tables import marginals
from monge.table.calendar import UNITS, from_local_seconds, local_seconds
from monge.table.cells import cells_from_json, cells_to_json, codes_among, pick, shown
from monge.table.column import Column, Storage, spell_offset
from monge.table.made_up import MadeUp
from monge.table.precision import decimals_of
from monge.table.roles import FEWEST_SUBJECTS

Role = Literal["number", "category", "identifier"]

_TIMED = "time", "duration"
_MOST_UNUSED = 100  # levels of a scale; any other list may be left over from other people's rows
_LARGEST = 1e150  # its square is still a float
_YEARS = np.array(["0001", "10000"], "M8[s]").astype(float)  # where Python's times begin and end
_MOST_CHANGES_A_YEAR, _FEWEST_ROWS_A_CHANGE = 3, 10  # of offsets that are those of one place, with its summer time
NEGLIGIBLE = 0.02  # the share of rows that samples may do without, since their values are too rare to keep


@dataclass(frozen=True, eq=False)
class Format:
    like: Column  # for a category, those that enough rows share; otherwise no cells
    role: Role
    decimals: int | None = None
    bounds: tuple[float, float] = (0.0, 0.0)  # of samples
    limits: tuple[float, float] = (0.0, 0.0)  # of conditions: round numbers outside every row but wild ones
    makes_up: bool = False  # whether made-up text stands in for the categories that are too rare to keep
    utc_offsets: tuple[int, ...] = ()  # of times that each have their own, the commonest first
    clock_changes: tuple[tuple[float, int], ...] = ()  # if the offset follows the time: from when on it is which
    monthly: bool = False  # whether every time is the start of a month
    stand_ins: MadeUp | None = None  # of a hidden column. If it is a category, its values are the first of these.

    @classmethod
    def fit(cls, column: Column, role: Role, no_stand_ins: bool = False) -> Self:
        shared = column.counts >= FEWEST_SUBJECTS
        like = column.distinct.take(shared & (role == "category"))
        if role == "category":
            makes_up = not no_stand_ins and needs_stand_ins(column)
            like = replace(like, storage=_without_rare(column, shared))
            return cls(like, role, makes_up=makes_up, utc_offsets=_shared_offsets(column))
        if column.storage.categories is not None or (column.storage.decimal and column.kind == "text"):
            like = replace(like, storage=Storage(separator=column.storage.separator))
        if role == "identifier" or column.gaps.all():
            return cls(like, role)
        offsets = _shared_offsets(column)
        return cls(like, role, utc_offsets=offsets, clock_changes=_clock_changes(column))._measured(column)

    def _measured(self, column: Column) -> Self:
        """With the precision, the bounds and the limits of these cells."""
        numbers = self.read(column)[~column.gaps]
        decimals = decimals_of(numbers.astype(column.values.dtype) if column.kind == "float" else numbers)
        measured = replace(self, decimals=decimals)
        numbers = measured.rounded(numbers)
        if len(numbers) < FEWEST_SUBJECTS:
            return measured
        measured = replace(measured, monthly=column.kind == "time" and bool((_nearest_month(numbers) == numbers).all()))
        bounds = measured.rounded(np.array(marginals.bounds(numbers)))
        low, high = (_nearest_month(bounds) if measured.monthly else bounds).tolist()
        numbers = numbers.clip(2 * low - high, 2 * high - low)
        unit = 10 ** np.floor(np.log10(np.ptp(numbers) / 2 or 1))
        least, most = float(np.floor(numbers.min() / unit) * unit), float(np.ceil(numbers.max() / unit) * unit)
        return replace(measured, bounds=(low, high), limits=(min(least, low), max(most, high)))

    @property
    def name(self) -> str:
        return self.like.name

    @property
    def is_hidden(self) -> bool:
        return self.role == "identifier" or self.is_pseudonymous

    @property
    def is_pseudonymous(self) -> bool:
        return self.role == "category" and self.stand_ins is not None

    @property
    def timed(self) -> bool:
        return self.like.kind in _TIMED

    @property
    def step(self) -> float:
        """The unit of the last decimal, or 0 if the numbers use all their digits."""
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    @property
    def unrounded(self) -> "Format":
        return Format(self.like, "number", utc_offsets=self.utc_offsets)

    @property
    def capacity(self) -> tuple[float, float]:
        """The least and the greatest number that the type holds. For floats, that is while they can count in ones."""
        dtype, decimal = self.like.values.dtype, self.like.storage.decimal
        if self.like.kind == "time":
            first, last = self.like.with_numbers(_YEARS).numbers
            return first + 1, last - 1
        most = 10.0 ** (decimal[0] - decimal[1]) - 10.0 ** -decimal[1] if decimal else np.inf
        if self.like.kind == "integer":
            return max(np.iinfo(dtype).min, -most), min(np.iinfo(dtype).max, most)
        if self.like.kind == "float" and self.role == "identifier":
            most = min(most, 2.0 ** (np.finfo(dtype).nmant + 1) - 1)
        return -most, most

    def check_room(self, numbers: Floats) -> None:
        low, high = self.capacity
        if ((numbers < low) | (numbers > high)).any():
            raise InputError(
                f"In so many rows, column {self.name!r} would run past what its type holds. Ask for fewer rows, or "
                "give it a wider type before fitting."
            )

    def outside(self, numbers: Floats) -> Bools:
        return (numbers < self.bounds[0]) | (numbers > self.bounds[1])

    def read(self, column: Column) -> Floats:
        """Numbers, with NaN for gaps: a category's place in `like` or -1, and a time's seconds on its own clocks."""
        if self.role == "category" and self.like.storage.zone and column.kind == "time" and not column.storage.zone:
            column = Format(self.like, "number").write(column.numbers)
        if self.role != "number" or column.gaps.all():
            places = codes_among(column, self.like) if self.role == "category" and len(self.like) else -1
            return np.where(column.gaps, np.nan, np.maximum(places, -1))
        if column.kind == "text" or (column.kind != self.like.kind and (self.timed or column.kind in _TIMED)):
            wanted = {"time": "times", "duration": "durations"}.get(self.like.kind, "numbers")
            raise InputError(f"Column {self.name!r} holds {column.kind} values, and the model has {wanted} there.")
        check_finite(column)
        if not column.storage.zone:  # such a time is on those clocks already
            return self.rounded(column.numbers)
        if self.like.storage.zone and not self.utc_offsets:
            column = replace(column, storage=self.like.storage, offsets=None)
        return self.rounded(local_seconds(column))

    def rounded(self, numbers: Floats) -> Floats:
        return numbers if self.decimals is None else np.round(numbers, self.decimals) + 0.0

    def day_and_clock(self, seconds: Floats) -> tuple[Floats, Floats]:
        return marginals.midnight(seconds), self.rounded(seconds % marginals.DAY)

    def write(self, numbers: Floats) -> Column:
        """The inverse of `read`. Times that each have their own offset come without it, until `in_zones` adds it."""
        if self.role == "category":
            return pick(self.like, np.nan_to_num(numbers, nan=-1).astype(np.int64), self.like)
        numbers = _nearest_month(numbers) if self.monthly else self.rounded(numbers)
        if self.like.kind != "time":
            return self.like.with_numbers(numbers)
        zone = None if self.utc_offsets else self.like.storage.zone
        return from_local_seconds(numbers, replace(self.like, storage=replace(self.like.storage, zone=zone)))

    def zones_of(self, times: Column) -> Floats:
        """Each cell's place in `utc_offsets`, or -1, with NaN for gaps."""
        is_at = times.utc_offsets[:, None] == self.utc_offsets
        return np.where(times.gaps, np.nan, np.where(is_at.any(1), is_at.argmax(1), -1))

    def zone_name(self, place: int) -> str:
        return spell_offset(self.utc_offsets[place])

    def in_zones(self, times: Column, places: Floats) -> Column:
        """As `on_clocks`, for the places in `utc_offsets` that were drawn, unless the time tells its offset."""
        if self.clock_changes:
            starts, offsets = np.array(self.clock_changes).T
            starts = starts if times.storage.zone else starts + offsets
            return self.on_clocks(times, offsets[np.searchsorted(starts[1:], times.numbers, "right")].astype(np.int32))
        return self.on_clocks(times, np.take(self.utc_offsets, np.nan_to_num(places).astype(np.intp)))

    def on_clocks(self, times: Column, offsets: Array) -> Column:
        """With these offsets. A time without a zone keeps its hour, and one with a zone its moment."""
        values = times.values if times.storage.zone else times.values - offsets.astype("m8[s]")
        return Column(self.name, values, times.gaps, None, self.like.storage, offsets.astype(np.int32))

    def unlisted(self, column: Column) -> Bools:
        """The cells for which made-up text stands in."""
        return self.read(column) < 0 if self.makes_up else np.zeros(len(column), bool)

    def made_up(self, places: Indices) -> Column:
        """Text in place of identifiers and rare categories: a different one for each place."""
        distinct, indices = np.unique(places, return_inverse=True)
        pseudonyms = len(self.like) if self.stand_ins else 0
        words = (self.stand_ins or MadeUp.numbered(self.name)).spell((pseudonyms + distinct).tolist())
        return Column.of_text(self.name, indices, words, np.zeros(len(places), bool), self.like.storage)

    def to_json(self) -> dict[str, Any]:
        like = self.like
        cells = {"name": self.name, **cells_to_json(like), "dtype": str(like.values.dtype)}
        offsets = None if like.offsets is None else like.offsets.tolist()
        stand_ins = self.stand_ins and asdict(self.stand_ins)
        plain = {name: getattr(self, name) for name in _PLAIN}
        return cells | {"offsets": offsets, "storage": asdict(like.storage), "stand_ins": stand_ins} | plain

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        # The gap keeps the list from being empty.
        like = cells_from_json(saved["name"], {"type": saved["type"], "values": [*saved["values"], None]})
        like = replace(like, values=like.values.astype(saved["dtype"])).take(slice(-1))
        offsets = np.array(saved["offsets"], np.int32) if saved.get("offsets") else None
        like = replace(like, storage=Storage(**_with_tuples(saved["storage"])), offsets=offsets)
        stand_ins = MadeUp(**saved["stand_ins"]) if saved.get("stand_ins") else None
        return cls(like, stand_ins=stand_ins, **_with_tuples({name: saved[name] for name in _PLAIN if name in saved}))


_PLAIN = "role", "decimals", "bounds", "limits", "makes_up", "utc_offsets", "clock_changes", "monthly"


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def check_finite(column: Column) -> None:
    if column.kind == "float" and (np.abs(column.numbers) > _LARGEST).any():
        raise InputError(f"Column {column.name!r} holds infinity, or a number beyond 1e150. Make such cells gaps.")


def _nearest_month(seconds: Floats) -> Floats:
    middles = (np.nan_to_num(seconds) + 15 * marginals.DAY).astype(np.int64).astype("M8[s]")
    return np.where(np.isnan(seconds), np.nan, middles.astype("M8[M]").astype("M8[s]").view(np.int64))


def _clock_changes(column: Column) -> tuple[tuple[float, int], ...]:
    """Each change is placed between two rows. The first entry has the offset before them all."""
    if column.offsets is None:
        return ()
    times = column.take(~column.gaps)
    times = times.take(np.argsort(times.values))
    offsets, moments = times.utc_offsets, times.numbers
    firsts = np.flatnonzero(np.diff(offsets)) + 1
    years = np.ptp(moments) / UNITS["year"]
    if len(firsts) > min(_MOST_CHANGES_A_YEAR * (years + 1), len(times) / _FEWEST_ROWS_A_CHANGE):
        return ()
    if len(_shared_offsets(column)) < len(set(offsets.tolist())):
        return ()
    starts = (moments[firsts - 1] + moments[firsts]) / 2
    return (0.0, int(offsets[0])), *zip(starts.tolist(), offsets[firsts].tolist(), strict=True)


def _shared_offsets(column: Column) -> tuple[int, ...]:
    if column.offsets is None or column.gaps.all():
        return ()
    offsets, counts = np.unique(column.offsets[~column.gaps], return_counts=True)
    kept = max(np.count_nonzero(counts >= FEWEST_SUBJECTS), 1)
    return tuple(offsets[np.argsort(-counts, kind="stable")[:kept]].tolist())


def needs_stand_ins(column: Column) -> bool:
    """Whether so many rows hold rare text that their share would be missed."""
    counts = column.counts
    rare = counts[counts < FEWEST_SUBJECTS].sum()
    return column.kind == "text" and not column.storage.ordered and bool(rare > max(NEGLIGIBLE * counts.sum(), 2))


def _without_rare(column: Column, shared: Any) -> Storage:
    declared = column.storage.categories
    if declared is None:
        return column.storage
    rare, common = ({*cells.cells(), *shown(cells)} for cells in map(column.distinct.take, (~shared, shared)))
    scale = column.storage.ordered and len(declared) <= _MOST_UNUSED
    kept = (cell for cell in declared if cell in common or (scale and cell not in rare))
    return replace(column.storage, categories=tuple(kept))
