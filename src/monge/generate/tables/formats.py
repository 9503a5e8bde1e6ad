"""A column's type, and the way from its cells to plain numbers and back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Bools, Floats, Indices
from monge.errors import InputError
from monge.generate.tables import habits
from monge.generate.tables.identifiers import counts_of, is_identifier, rare_share
from monge.table.cells import cells_from_json, cells_to_json, codes_among, pick, shown
from monge.table.column import Column, Storage
from monge.table.precision import decimals_of

Role = Literal["number", "category", "identifier"]

_TIMED = "time", "duration"
_MOST_UNUSED = 100  # levels of a scale; any other list may be left over from other people's rows
NEGLIGIBLE = 0.02  # the share of rows that samples may do without, since their values are too rare to keep


def guess_role(column: Column) -> Role:
    if is_identifier(column):
        return "identifier"
    return "category" if column.is_category and rare_share(column) <= 0.5 else "number"


@dataclass(frozen=True, eq=False)
class Format:
    like: Column  # for a category, those that enough rows share; otherwise no cells
    role: Role
    decimals: int | None = None
    bounds: tuple[float, float] = (0.0, 0.0)  # of samples
    limits: tuple[float, float] = (0.0, 0.0)  # of conditions: round numbers outside every row but wild ones
    makes_up: bool = False  # whether made-up text stands in for the categories that are too rare to keep

    @classmethod
    def fit(cls, column: Column, role: Role, is_label: bool = False) -> Self:
        shared = counts_of(column) >= habits.FEWEST_ROWS
        like = column.distinct.take(shared & (role == "category"))
        if role == "category":
            makes_up = not is_label and needs_stand_ins(column)
            return cls(replace(like, storage=_without_rare(column, shared)), role, makes_up=makes_up)
        if column.storage.categories is not None or (column.storage.decimal and column.kind == "text"):
            like = replace(like, storage=Storage(separator=column.storage.separator))
        if role == "identifier" or column.gaps.all():
            return cls(like, role)
        numbers = cls(like, role).read(column)[~column.gaps]
        decimals = decimals_of(numbers.astype(column.values.dtype) if column.kind == "float" else numbers)
        numbers = cls(like, role, decimals).read(column)[~column.gaps]
        if len(numbers) < habits.FEWEST_ROWS:
            return cls(like, role, decimals)
        low, high = habits.bounds(numbers)
        if decimals is not None:
            low, high = np.round([low, high], decimals).tolist()
        numbers = numbers.clip(2 * low - high, 2 * high - low)
        unit = 10 ** np.floor(np.log10(np.ptp(numbers) / 2 or 1))
        limits = float(np.floor(numbers.min() / unit) * unit), float(np.ceil(numbers.max() / unit) * unit)
        return cls(like, role, decimals, (low, high), (min(limits[0], low), max(limits[1], high)))

    @property
    def name(self) -> str:
        return self.like.name

    @property
    def timed(self) -> bool:
        return self.like.kind in _TIMED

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
        numbers = column.numbers
        if np.isinf(numbers).any() or np.nanmax(np.abs(numbers)) > 1e150:
            raise InputError(f"Column {self.name!r} holds infinity, or a number beyond 1e150. Make such cells gaps.")
        if column.storage.zone:  # a time without one is on those clocks already
            seconds = np.floor(np.nan_to_num(numbers)).astype(np.int64)
            local = pc.local_timestamp(
                pa.array(seconds, pa.timestamp("s", self.like.storage.zone or column.storage.zone))
            )
            numbers = numbers + (local.cast(pa.int64()).to_numpy() - seconds)
        return self.tidy(numbers)

    def tidy(self, numbers: Floats) -> Floats:
        return numbers if self.decimals is None else np.round(numbers, self.decimals) + 0.0

    def write(self, numbers: Floats) -> Column:
        if self.role == "category":
            return pick(self.like, np.nan_to_num(numbers, nan=-1).astype(np.int64), self.like)
        if zone := self.like.storage.zone:
            seconds = np.floor(np.nan_to_num(numbers)).astype(np.int64)
            moments = pc.assume_timezone(seconds.view("M8[s]"), zone, ambiguous="earliest", nonexistent="latest")
            numbers = numbers + (moments.cast(pa.int64()).to_numpy() - seconds)
        column = self.like.with_numbers(self.tidy(numbers))
        if self.like.values.dtype == "M8[ns]":  # float64 has no room for the nanoseconds of a date
            return replace(column, values=(column.values + np.timedelta64(500, "ns")).astype("M8[us]").astype("M8[ns]"))
        return column

    def unlisted(self, column: Column) -> Bools:
        """The cells for which made-up text stands in."""
        return self.read(column) < 0 if self.makes_up else np.zeros(len(column), bool)

    def made_up(self, places: Indices) -> Column:
        """Text in place of identifiers and rare categories: the column's name and the row's number."""
        distinct, indices = np.unique(places, return_inverse=True)
        words = [f"{self.name}#{place + 1}" for place in distinct.tolist()]
        return Column.of_text(self.name, indices, words, np.zeros(len(places), bool), self.like.storage)

    def to_json(self) -> dict[str, Any]:
        cells = {"name": self.name, **cells_to_json(self.like), "dtype": str(self.like.values.dtype)}
        limits = {"decimals": self.decimals, "bounds": self.bounds, "limits": self.limits, "makes_up": self.makes_up}
        return cells | {"storage": asdict(self.like.storage), "role": self.role} | limits

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        # The gap keeps the list from being empty.
        like = cells_from_json(saved["name"], {"type": saved["type"], "values": [*saved["values"], None]})
        storage = Storage(**saved["storage"])
        listed = storage.categories if storage.categories is None else tuple(storage.categories)
        storage = replace(storage, categories=listed, decimal=storage.decimal and tuple(storage.decimal))  # type: ignore[arg-type]
        like = replace(like, values=like.values.astype(saved["dtype"]), storage=storage).take(slice(-1))
        ends = tuple(saved["bounds"]), tuple(saved["limits"])
        return cls(like, saved["role"], saved["decimals"], *ends, saved.get("makes_up", False))


def needs_stand_ins(column: Column) -> bool:
    """Whether so many rows hold rare text that their share would be missed."""
    counts = counts_of(column)
    rare = counts[counts < habits.FEWEST_ROWS].sum()
    return column.kind == "text" and not column.storage.ordered and bool(rare > max(NEGLIGIBLE * counts.sum(), 2))


def _without_rare(column: Column, shared: Any) -> Storage:
    declared = column.storage.categories
    if declared is None:
        return column.storage
    rare, common = ({*cells.cells(), *shown(cells)} for cells in map(column.distinct.take, (~shared, shared)))
    scale = column.storage.ordered and len(declared) <= _MOST_UNUSED
    kept = (cell for cell in declared if cell in common or (scale and cell not in rare))
    return replace(column.storage, categories=tuple(kept))
