"""Which columns are compared, and as what. The reference decides, and whatever is odd gets a note."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from monge.arrays import Array, Floats
from monge.comparison.features import Feature, category_feature, number_feature, vector_feature, without_rounding
from monge.comparison.inputs import MOST_COLUMNS, is_prose
from monge.comparison.pool import Pool
from monge.comparison.results import Kind, Note, percent
from monge.comparison.sample import Sample
from monge.errors import InputError
from monge.table.column import Column
from monge.table.names import listed

ONE_SIDE, TYPES = "one side", "types"  # the kinds of note that say that the tables' layouts differ
_NAMED_AS_ID = re.compile(r"(?i:(^|[^a-z])(id|uuid|guid|key)$|^(index|unnamed: \d+)$)|[a-z](Id|ID)$|^[A-Z]ID$|^$")
_TYPE_NAMES = {"number": "numbers", "time": "dates", "duration": "durations", "category": "text"}
_ENOUGH_TO_TELL = 20  # values
_ROWS_EACH = 20  # with more for each value, a column such as store_id holds categories


@dataclass(frozen=True)
class Roles:
    """What the caller said of the columns."""

    ignore: frozenset[str]
    keep: frozenset[str]
    categorical: frozenset[str]


def match_columns(reference: Sample, other: Sample, roles: Roles) -> tuple[Pool, list[Note]]:
    ours, theirs = ([name for name in _names(each) if name not in roles.ignore] for each in (reference, other))
    if max(len(ours), len(theirs)) > MOST_COLUMNS:
        raise InputError(
            f"There are {max(len(ours), len(theirs)):,} columns, and up to {MOST_COLUMNS:,} are compared one by one. "
            "Select fewer or, if rows are embeddings, pass `vectors=True` or --vectors."
        )
    shared = [name for name in ours if name in theirs]
    if not shared:
        raise InputError(
            f"{reference.name} ({listed(ours) or 'none'}) and {other.name} ({listed(theirs) or 'none'}) have no column "
            "in common. Columns are matched by name: give them the same names."
        )
    notes = [
        Note(name, ONE_SIDE, f"only in {sample.name}, so left out.")
        for sample, names in ((reference, ours), (other, theirs))
        for name in names
        if name not in shared
    ]
    if reference.frame.library == other.frame.library == "numpy" and notes:
        raise InputError(
            f"{reference.name} has {len(ours)} columns and {other.name} has {len(theirs)}. Give both the same."
        )
    plain = [name for name in shared if name not in reference.vectors and name not in roles.keep | roles.categorical]
    is_histogram = reference.weights is not None and len(shared) == 1  # its bins are all different too
    identifiers = set() if is_histogram else {name for name in plain if _is_identifier(reference.frame[name])}
    if len(identifiers) == len(shared):  # numbers that are all there is are data
        identifiers = {name for name in identifiers if reference.frame[name].kind == "text"}
    named = [name for name in plain if _NAMED_AS_ID.search(name) and name not in identifiers]
    codes = [name for name in named if _is_whole(reference.frame[name]) and len(shared) > 1]
    notes += [Note(name, "codes", "named like an identifier, so its numbers count as categories.") for name in codes]
    roles, features = replace(roles, categorical=roles.categorical.union(codes)), []
    for name in shared:
        if name in identifiers:
            prose = is_prose(reference.frame[name])
            text = "free text, so left out. Embed it to compare it." if prose else "an identifier, so left out."
            notes.append(Note(name, "identifier", text))
            continue
        is_vector = name in reference.vectors
        found = list(_vector(name, reference, other) if is_vector else _plain(name, reference, other, roles))
        notes += [each for each in found if isinstance(each, Note)]
        features += [each for each in found if isinstance(each, Feature)]
    if not features:
        raise InputError(f"No column is left to compare. {' '.join(map(str, notes[-3:]))}")
    weights = None if reference.weights is None else np.concatenate([reference.weights, np.asarray(other.weights)])
    return Pool(features, len(reference.frame), weights), notes


def _names(sample: Sample) -> list[str]:
    return list(dict.fromkeys([*sample.vectors, *sample.frame.names]))


def _is_whole(column: Column) -> bool:
    if column.kind == "float":
        return bool((column.values == np.rint(column.values))[~column.gaps].all())
    return column.kind == "integer"


def _is_identifier(column: Column) -> bool:
    """Whether values name rows."""
    if column.kind != "text" and not _is_whole(column):
        return False
    present, is_named = int((~column.gaps).sum()), bool(_NAMED_AS_ID.search(column.name))
    distinct = len(column.distinct)
    if is_named and distinct > min(max(present / 2, 2), max(present / _ROWS_EACH, _ENOUGH_TO_TELL)):
        return True
    if present < _ENOUGH_TO_TELL:
        return False
    if column.kind == "text":
        return distinct > 0.9 * present
    if distinct < present or not np.isfinite(ordered := column.distinct.numbers).all():
        return False
    return bool(present / np.percentile(np.diff(ordered), 50) > 60 or (np.diff(ordered) == 1).all())  # else some repeat


def _vector(name: str, reference: Sample, other: Sample) -> Iterator[Feature | Note]:
    ours = reference.vectors[name]
    theirs = other.vectors.get(name, np.zeros((len(other.frame), ours.shape[1]), ours.dtype))
    if ours.shape[1] != theirs.shape[1]:
        raise InputError(
            f"Vectors of {reference.name} have {ours.shape[1]} numbers and those of {other.name} have "
            f"{theirs.shape[1]}. Embed both with one model."
        )
    if name in reference.frame:
        texts = category_feature(name, (reference.frame[name], other.frame[name]))
        yield vector_feature(name, (ours, theirs), texts.values, texts.labels or [], texts.gap)
        return
    first: dict[int, int] = {}  # the row at which each vector first stands
    wide = np.result_type(ours, theirs)
    rows = (row.astype(wide).tobytes() for side in (ours, theirs) for row in side)
    codes = np.array([first.setdefault(hash(row), k) for k, row in enumerate(rows)])
    names = [
        str(row) if sample.frame.index is not None and isinstance(row, str) else f"row {row} of {sample.name}"
        for sample in (reference, other)
        for row in sample.frame.row_names(np.arange(len(sample.frame)))
    ]
    yield vector_feature(name, (ours, theirs), codes, names)


def _plain(name: str, reference: Sample, other: Sample, roles: Roles) -> Iterator[Feature | Note]:
    ours, theirs = reference.frame[name], other.frame[name]
    if ours.gaps.all() and theirs.gaps.all():
        yield Note(name, "empty", "empty on both sides, so left out.")
        return
    if ours.gaps.all():
        yield Note(name, "empty", f"empty in {reference.name}, so only whether a value is present counts.")
        sides = (Column.of_text(name, np.zeros(len(side), int), ["(present)"], side.gaps) for side in (ours, theirs))
        yield category_feature(name, (next(sides), next(sides)))
        return
    if theirs.gaps.all():
        yield Note(name, "empty", f"empty in {other.name}.")
        theirs = replace(ours.take(np.zeros(len(theirs), int)), gaps=theirs.gaps)
    kind = _kind(ours)
    if kind != _kind(theirs):
        mixed = f"{_TYPE_NAMES[kind]} in {reference.name} and {_TYPE_NAMES[_kind(theirs)]} in {other.name}"
        if "category" not in (kind, _kind(theirs)):
            yield Note(name, TYPES, f"{mixed}, so left out.")
            return
        if kind != "category":
            theirs, failed = _parsed(theirs, kind)
            mixed += f"; {percent(failed)} cannot be read as such, and count as missing" if failed else ""
        yield Note(name, TYPES, f"{mixed}.")
    is_category = ours.is_category or name in roles.categorical
    if {ours.kind, theirs.kind} & {"boolean"} and ours.kind != theirs.kind and "text" not in (ours.kind, theirs.kind):
        ours, theirs = (replace(side, values=side.values.astype(np.float64)) for side in (ours, theirs))
    if is_category:
        feature = category_feature(name, (ours, theirs))
        yield from _constant_notes(feature, np.split(feature.values, [len(ours)]), reference, other)
        yield feature
        return
    yield from _numbers(name, kind, (ours, theirs), reference, other)


def _kind(column: Column) -> Kind:
    kinds: dict[str, Kind] = {"text": "category", "time": "time", "duration": "duration"}
    return kinds.get(column.kind, "number")


def _parsed(text: Column, kind: Kind) -> tuple[Column, float]:
    """Text as numbers or as seconds, and the share of it that is neither."""

    def parse(word: str) -> float:
        with suppress(ValueError):
            if kind == "time":
                return float((np.datetime64(word.removesuffix("Z")) - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
            return float({"true": "1", "false": "0"}.get(word.lower(), word))
        return np.nan

    values = np.array([*map(parse, text.distinct.cells()), np.nan])[text.codes]
    return Column(text.name, values, np.isnan(values)), float((np.isnan(values) & ~text.gaps).mean())


def _numbers(
    name: str, kind: Kind, sides: tuple[Column, Column], reference: Sample, other: Sample
) -> Iterator[Feature | Note]:
    if any(side.values.dtype == np.float32 for side in sides):  # or equal values would differ in their last digits
        with np.errstate(over="ignore"):
            sides = (_narrowed(sides[0]), _narrowed(sides[1]))
    values: Floats = np.concatenate([replace(side).numbers for side in sides])  # a copy caches nothing on the caller's
    count = len(sides[0])
    if (infinite := np.isinf(values)).any():
        values[infinite] = np.nan
        yield Note(name, "infinite", f"infinite values ({infinite.sum():,}) count as missing.")
    if any(side.kind == "float" for side in sides) and kind == "number":
        values = without_rounding(values)
    known, later = (side[~np.isnan(side)] for side in np.split(values, [count]))
    if not len(known):
        yield category_feature(name, sides)
        return
    feature = number_feature(name, kind, values, count, reference.weights)
    yield from _constant_notes(feature, (known, later), reference, other)
    are_apart = len(later) and (later.min() >= known.max() or later.max() <= known.min())
    if kind == "time" and are_apart and np.nanmin(values) < np.nanmax(values):
        yield Note(name, "period", "the periods do not overlap, which counts. Ignore it if it only dates the rows.")
    yield feature


def _narrowed(column: Column) -> Column:
    return replace(column, values=column.values.astype(np.float32)) if column.kind == "float" else column


def _constant_notes(feature: Feature, sides: Sequence[Array], reference: Sample, other: Sample) -> Iterator[Note]:
    ours, theirs = (len(side) > 1 and side.min() == side.max() for side in sides)
    if ours and theirs and sides[0][0] == sides[1][0]:
        yield Note(feature.name, "constant", f"always {feature.show(sides[0][0])} on both sides.")
    elif ours:
        text = f"always {feature.show(sides[0][0])} in {reference.name}, so any other value counts as a new category."
        yield Note(feature.name, "constant", text)
    elif theirs and (feature.is_ordered or sides[1][0] != feature.gap):
        yield Note(feature.name, "constant", f"constant in {other.name}.")
