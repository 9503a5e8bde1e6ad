"""What the user asks of sampled rows, checked against what the model can draw."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from monge.arrays import Array, Bools, Floats
from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError
from monge.generate.labels import listing
from monge.generate.tables.codec import Codec
from monge.generate.tables.formats import Format
from monge.generate.tables.grids import off_grid, reaches, steps_in_words
from monge.table.cells import quoted
from monge.table.column import Column
from monge.table.frame import Frame, as_frame


@dataclass(frozen=True, eq=False)
class Wish:
    """One column's exact `cells`, or a choice `among` some, or else a range."""

    shape: Format
    cells: Column | None = None  # one for all rows, or one for each
    among: Column | None = None
    ends: tuple[float, float] = (-np.inf, np.inf)

    def accepts(self, column: Column) -> Bools:
        """For a choice or a range, the cells that meet it."""
        if self.among is not None:
            own, listed = (exactly(self.shape, each)[~each.gaps] for each in (column, self.among))
            met = column.gaps & self.among.gaps.any()
            met[~column.gaps] = np.isin(own, listed)
            return met
        numbers = self.shape.read(column) if self.shape.role == "number" else column.numbers
        return (numbers >= self.ends[0]) & (numbers <= self.ends[1])


def exactly(shape: Format, column: Column) -> Array:
    """As `shape.read`, but whole numbers stay whole, since a float rounds those beyond 2^53."""
    if shape.role == "number" and shape.like.kind == column.kind == "integer":
        return column.values.astype(shape.like.values.dtype)
    return shape.read(column)


def read_wishes(given: Any, codec: Codec, labels: str | None, lists_are_rows: bool = False) -> dict[str, Wish]:
    """The wishes in a label, an array of labels, a mapping of columns to what they should hold, or a table."""
    if given is None:
        return {}
    if isinstance(given, Frame) or isinstance(nw.from_native(given, pass_through=True), nw.DataFrame | nw.LazyFrame):
        given = {column.name: column for column in as_frame(given, "given")}
    elif not isinstance(given, Mapping):
        if labels is None:
            raise InputError("This model was fitted without labels. Name the column: given={column: value}.")
        given = {labels: given}
    wishes = {}
    for key, value in given.items():
        shape = codec.formats[find_name(codec.formats, key, "model")]
        if isinstance(value, tuple):
            wishes[shape.name] = Wish(shape, ends=_ends(shape, value))
        elif isinstance(value, set | frozenset | range) or (isinstance(value, list) and not lists_are_rows):
            if not value:
                raise InputError(f"The choice for {shape.name!r} is empty. List at least one value.")
            wishes[shape.name] = Wish(shape, among=_column(shape.name, list(value)))
        else:
            wishes[shape.name] = Wish(shape, cells=_column(shape.name, value))
    return wishes


def find_name(names: Collection[str], key: Any, owner: str) -> str:
    if str(key) not in names:
        close = get_close_matches(str(key), names, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing([*map(repr, names)])}."
        raise InputError(f"The {owner} has no column {key!r}. {hint}")
    return str(key)


def _column(name: str, value: Any) -> Column:
    if isinstance(value, Column):
        return value
    value = to_numpy(value) if is_tensor(value) else value
    value = value[()] if isinstance(value, np.ndarray) else value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = np.array([value])
    return as_frame({name: value if np.ndim(value) else [value]}, "given")[name]


def _ends(shape: Format, pair: tuple[Any, ...]) -> tuple[float, float]:
    if len(pair) != 2 or shape.like.kind == "text":
        raise InputError(
            f"A tuple is a range of numbers or times, (low, high), which {pair!r} for {shape.name!r} is not. "
            "For a choice of values, give a list."
        )
    plain = Format(shape.like, "number")  # which does not round
    opened = [None if end in (-np.inf, np.inf) else end for end in pair]
    low, high = (plain.read(_column(shape.name, end))[0] for end in opened)
    if low > high:
        raise InputError(f"The range for {shape.name!r} runs backwards, from {pair[0]} to {pair[1]}. Swap its ends.")
    if isinstance(pair[0], Integral) and float(low) < int(pair[0]):  # a float rounds whole numbers beyond 2^53
        low = np.nextafter(low, np.inf)
    if isinstance(pair[1], Integral) and float(high) > int(pair[1]):
        high = np.nextafter(high, -np.inf)
    return -np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high


def check_possible(wish: Wish, codec: Codec) -> None:
    """Raise if no row can meet the wish, and say what a row can hold."""
    shape, name = wish.shape, wish.shape.name
    if shape.role == "identifier" or name in codec.running:
        reason = "is an identifier" if shape.role == "identifier" else "follows from the rows before"
        raise InputError(f"Column {name!r} {reason}, so it cannot be given. Name it as a condition when fitting.")
    listed, has_gaps = _listed(codec, name), bool(len(codec.variables[codec.places[name][0]].where("gap")))
    asked = wish.among if wish.cells is None else wish.cells
    if asked is None:
        if wish.accepts(listed).any() if listed is not None else reaches(codec, name, *wish.ends):
            return
        what = "lie in that range"
    else:
        fits = np.where(asked.gaps, has_gaps, _fit(asked, shape, codec, listed))
        if fits.all():
            return
        row = int(fits.argmin())
        place = f" (row {row + 1} of the conditions)" if wish.cells is not None and len(asked) > 1 else ""
        what = f"be {quoted(asked.take(np.array([row])))[0]}{place}"
    if listed is not None:
        possible = f"It can be {listing(quoted(listed) + ['missing'] * has_gaps)}."
        possible += " Values that only one or two rows had are not kept." * (asked is not None)
    else:
        possible = f"It runs {steps_in_words(codec, name)}{', or is missing' * has_gaps}."
    raise InputError(f"Column {name!r} cannot {what}. {possible}")


def _listed(codec: Codec, name: str) -> Column | None:
    """Every value that a column can have, if they are a list."""
    shape, variable = codec.formats[name], codec.variables[codec.places[name][0]]
    if shape.role == "category":
        return shape.like
    only_listed = variable.part == "whole" and all(state.kind in ("gap", "value") for state in variable.states)
    return shape.write(variable.values[variable.where("value")]) if only_listed else None


def _fit(asked: Column, shape: Format, codec: Codec, listed: Column | None) -> Bools:
    numbers = shape.read(asked)
    if shape.role == "category":
        return numbers >= 0
    exact: Floats = Format(shape.like, "number").read(asked)
    slack = 2e-7 if asked.values.dtype == np.float32 else 4e-16 if shape.timed else 1e-12
    fits = np.isclose(numbers, exact, rtol=slack, atol=0)
    if shape.like.kind == "integer":  # the limits may lie beyond what a narrow type holds
        fits &= shape.write(numbers).numbers == numbers
    if shape.name not in codec.ties:
        fits &= ~off_grid(codec, asked)
    if listed is not None:
        return fits & np.isin(numbers, shape.read(listed))
    return fits & (numbers >= shape.limits[0]) & (numbers <= shape.limits[1])
