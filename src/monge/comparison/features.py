"""Columns of both sides as features: what a move costs in each, on a scale that the reference alone sets."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.comparison.results import Kind
from monge.table.column import Column

MISSING = "(missing)"
_FENCE = 2  # widths of the central 90%, beyond which values count logarithmically
_ROUNDING = 1e-14  # of a number; R and spreadsheets write 15 digits
_FARTHEST = 1e9  # standard deviations


@dataclass(frozen=True, eq=False)
class Feature:
    """One column, the reference's rows first. A move costs its squared step in `coordinates`, 2 if `codes` differ."""

    name: str
    kind: Kind
    values: Array  # numbers in their own units with NaN for gaps; else a code for each distinct value
    coordinates: Array | None = None  # shape (rows, k)
    codes: Indices | None = None
    labels: list[str] | None = None  # what the codes in `values` stand for
    gap: int = -1  # the code of a missing value

    @property
    def is_ordered(self) -> bool:
        return self.labels is None

    def show(self, value: float, digits: int = 6) -> str:
        """One of `values`, for a person."""
        if self.labels is not None:
            return self.labels[int(value)]
        if math.isnan(value):
            return MISSING
        if self.kind == "time":
            return show_time(value)
        return show_span(value) if self.kind == "duration" else show_number(value, digits)

    def show_step(self, step: float) -> str:
        return show_number(step, 3) if self.kind == "number" else show_span(step)

    @cached_property
    def ranks(self) -> tuple[Floats, Indices]:
        return ranked(self.values)

    @cached_property
    def components(self) -> Floats:
        """A vector's leading principal components, which know nothing of the side that a row is on."""
        from scipy.linalg import eigh

        vectors = np.asarray(self.coordinates)
        some = vectors[np.random.default_rng(0).permutation(len(vectors))[:2000]].astype(np.float64)
        some -= some.mean(0)
        wide = some.shape[1] > len(some)
        gram = some @ some.T if wide else some.T @ some
        sizes, axes = eigh(gram, subset_by_index=(max(len(gram) - 16, 0), len(gram) - 1))
        kept = np.flatnonzero(sizes > 1e-10 * sizes[-1])[::-1]
        if not len(kept):
            return np.zeros((len(vectors), 1))
        axes = some.T @ axes[:, kept] / np.sqrt(sizes[kept]) if wide else axes[:, kept]
        return np.asarray(vectors @ axes.astype(vectors.dtype), np.float64)


def ranked(values: Floats) -> tuple[Floats, Indices]:
    """The distinct numbers in order, and each value's place among them. Gaps come last."""
    column = Column("", values, np.isnan(values))
    return column.distinct.values, np.where(column.gaps, np.int32(len(column.distinct)), column.codes)


def show_number(value: float, digits: int) -> str:
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def show_time(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def show_span(seconds: float) -> str:
    unit, name = next(each for each in ((86400, "days"), (3600, "h"), (60, "min"), (0, "s")) if abs(seconds) >= each[0])
    return f"{show_number(seconds / (unit or 1), 3)} {name}"


def number_feature(name: str, kind: Kind, values: Floats, count: int, weights: Floats | None) -> Feature:
    """Numbers in the standard deviations of the first `count`. If those are all equal, any move is a mismatch."""
    gaps = np.isnan(values)
    known = values[:count][~gaps[:count]]
    if known.min() == known.max():
        return Feature(name, kind, values, codes=ranked(values)[1])
    weights = None if weights is None else weights[~gaps[:count]]
    size = 2.0 ** (math.frexp(np.abs(known).max())[1] - 1)  # keeps squares within float64
    known = known / size
    low, high = _fences(known, weights)
    inside = np.clip(known, low, high)
    mean = np.average(inside, weights=weights)
    # In a column that is nearly constant, the few other values would lie a hundred deviations out.
    deviation = max(math.sqrt(np.average((inside - mean) ** 2, weights=weights)), (high - low) / (2 * _FENCE + 1) / 8)
    with np.errstate(over="ignore"):
        scaled = np.clip((values / size - mean) / deviation, -_FARTHEST, _FARTHEST)
    fenced = np.clip(scaled, (low - mean) / deviation, (high - mean) / deviation)
    beyond = np.flatnonzero((scaled != fenced) & ~gaps)
    over = scaled[beyond] - fenced[beyond]
    fenced[beyond] += np.sign(over) * np.log1p(np.abs(over))
    fenced[gaps] = 0
    return Feature(name, kind, values, fenced[:, None], gaps.view(np.int8) if gaps.any() else None)


def without_rounding(values: Floats) -> Floats:
    """Make numbers equal that differ only as 0.1 + 0.2 and 0.3 do. Tests on ranks would take that for a change."""
    ordered = np.sort(values)[: np.count_nonzero(~np.isnan(values))]
    if len(ordered) < 2:
        return values
    halves = ordered / 2  # whose steps cannot overflow
    steps, width = np.diff(halves), halves[-1] - halves[0]
    room = np.minimum(_ROUNDING * np.abs(halves[1:]), 0.25)  # whole numbers stay apart
    if width > room[-1]:  # and so do close values far from 0
        room = np.minimum(room, 1e-9 * width)
    starts = steps > room
    if not steps[~starts].any():
        return values
    firsts = ordered[np.append(True, starts)]
    return np.where(np.isnan(values), np.nan, firsts[np.searchsorted(firsts, values, "right") - 1])


def _fences(values: Floats, weights: Floats | None) -> tuple[float, float]:
    """Bounds that ordinary values stay within, so that a few wild ones neither set the scale nor swamp the cost."""
    low, high = _central(values, weights)
    if low == high:  # nearly all are one value, so the rest must tell
        rest = values != low
        ends = _central(values[rest], None if weights is None else weights[rest])
        low, high = min(low, ends[0]), max(high, ends[1])
    return low - _FENCE * (high - low), high + _FENCE * (high - low)


def _central(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:  # sorting is faster than selection, on many ties most of all
        return np.sort(values)[np.ceil(np.array([0.05, 0.95]) * len(values)).astype(int) - 1]  # type: ignore[no-any-return]
    return np.quantile(values, [0.05, 0.95], weights=weights, method="inverted_cdf")


def category_feature(name: str, sides: tuple[Column, Column]) -> Feature:
    """Values that are the same or different. A gap is one more value."""
    words = [[_word(cell) for cell in side.distinct.cells()] for side in sides]
    # Codes break ties in the permutation test, so their order must not tell which side a value came from.
    are_numbers = all(side.kind in ("integer", "float") for side in sides)
    labels = sorted(dict.fromkeys([*words[0], *words[1]]), key=float if are_numbers else None)
    code = {label: k for k, label in enumerate(labels)}
    narrow = np.min_scalar_type(-len(labels) - 1)
    recode = [np.array([*(code[word] for word in each), len(labels)], narrow) for each in words]
    codes = np.concatenate([table[side.codes] for table, side in zip(recode, sides, strict=True)])
    return Feature(name, "category", codes, codes=codes, labels=[*labels, MISSING], gap=len(labels))


def _word(cell: object) -> str:
    """A cell as text, the same whether a whole number was held as an integer or as a float."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18 else str(cell)


def vector_feature(name: str, sides: tuple[Array, Array], values: Array, labels: list[str], gap: int = -1) -> Feature:
    """Vectors in one unit for all their numbers: the reference's root mean square distance from its mean."""
    gaps = values == gap
    known = sides[0][~gaps[: len(sides[0])]]
    mean = known.mean(0, dtype=np.float64)
    vectors = np.concatenate(sides, dtype=np.result_type(*sides, np.float32))
    vectors -= mean
    vectors[gaps] = 0
    own = vectors[: len(sides[0])]
    varies = (known != known[0]).any()
    unit = np.sqrt(np.einsum("ij,ij", own, own, dtype=np.float64) / len(known)) if varies else np.linalg.norm(mean)
    vectors /= unit or 1.0
    return Feature(name, "vector", values, vectors, gaps.view(np.int8) if gaps.any() else None, labels, gap)
