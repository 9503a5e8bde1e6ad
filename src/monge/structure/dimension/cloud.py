"""From a sample of rows to points whose distances mean something, along their principal axes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from monge.arrays import Floats, Indices
from monge.structure.dimension.neighbours import squared_distances
from monge.structure.dimension.rows import sample_rows
from monge.structure.dimension.sources import Source, as_floats

_ROUNDING = 1e-12  # of the largest variance: no direction below it is real
_MOST_MEASUREMENTS = 63  # columns; more are pixels or an embedding, with one unit
_FAR = 20  # times the distance from the centre that holds 95% of the rows
_WILDEST = 1e100  # spreads, so that a square does not overflow
_PROBES = 256
_MOST_COPIES = 16


@dataclass
class Cloud:
    points: Floats  # principal components, the widest first
    columns: Floats  # the same rows along the caller's own axes, less the constant ones
    most: int  # the highest dimension that the rows allow
    unit: float  # of the points, in the caller's units
    standardized: bool


def as_cloud(source: Source, standardize: bool | None, rng: np.random.Generator) -> Cloud:
    sample = sample_rows(source, bool(standardize), rng)
    columns, units = _varying(as_floats(sample))
    if not columns.size:
        return Cloud(columns, columns, 0, 1.0, False)
    narrow = source.array.ndim <= 2 and source.width <= _MOST_MEASUREMENTS
    if standardize is None:
        standardize = source.is_table or (narrow and _units_differ(np.log(_spreads(columns)) + np.log(units)))
    if standardize:
        source.notes.append("Each column was divided by its spread.")
        spreads = _spreads(columns)
        columns = columns.clip(-_WILDEST * spreads, _WILDEST * spreads) / spreads
    else:
        columns *= units / units.max()
    lengths = np.linalg.norm(columns, axis=1)
    fence = _FAR * np.quantile(lengths, 0.95, method="lower")
    if fence and (far := lengths > fence).any():
        source.notes.append(f"Rows far from all the rest were left out: {far.sum():,}.")
        columns = columns[~far]
    size = float(np.abs(columns).max())
    columns /= size
    columns -= columns.mean(axis=0)
    points, axes = _principal(columns)
    if len(points) > 2 * _MOST_COPIES:
        nearest = np.sort(squared_distances(points[:_PROBES], points), axis=1)[:, 1 : _MOST_COPIES + 2]
        if radius := _copy_radius(nearest, points):
            kept = _apart(points, radius)
            source.notes.append(f"Rows that nearly repeat another count once: {len(points) - len(kept):,} left out.")
            columns = columns[kept] - columns[kept].mean(axis=0)
            points = _principal(columns)[0]
        elif columns.shape[1] <= _MOST_MEASUREMENTS:
            shifts = _unrounding(columns, (np.diff(nearest) < 1e-9 * nearest[:, 1:]).mean() > 0.1, rng)
            columns, points = columns + shifts, points + shifts @ axes  # within the span, so linear rules survive
    count, span = points.shape
    # If each row adds a direction, more rows might too.
    most = span if span < count - 1 else columns.shape[1] + source.width - sample.shape[1]
    return Cloud(points, columns, most, size * (1.0 if standardize else float(units.max())), standardize)


def _varying(values: Floats) -> tuple[Floats, Floats]:
    """The columns that vary by more than rounding, about their medians, each with the unit that keeps it in range."""
    low, high = values.min(axis=0), values.max(axis=0)
    units = np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])
    varies = high / units - low / units > 4 * np.finfo(float).eps
    values = values[:, varies] / units[varies]
    return values - np.median(values, axis=0) if values.size else values, units[varies]


def _spreads(centred: Floats) -> Floats:
    """Root mean squares that a few wild cells cannot move."""
    sizes = np.abs(centred)
    limits = np.quantile(sizes, 0.98, axis=0, method="lower")
    typical = limits * np.sqrt(((np.minimum(sizes, limits) / np.where(limits > 0, limits, 1)) ** 2).mean(axis=0))
    # A rare flag must not make its rows outliers.
    return np.asarray(np.where(limits > 0, typical, sizes.max(axis=0) / 4))


def _units_differ(log_spreads: Floats) -> bool:
    """Whether columns lie orders of magnitude apart, and the smallest are not one level floor of noise."""
    ordered = np.sort(log_spreads)
    level = np.searchsorted(ordered, ordered[0] + 0.3)
    if level == len(ordered) or (level > 1 and ordered[level] - ordered[level - 1] > np.log(5)):
        return False
    # One small column alone may be the noise across a flat figure, so it has to be much smaller.
    return bool(ordered[-1] - ordered[0] > np.log(800) or ordered[-1] - ordered[1] > np.log(50))


def _unrounding(columns: Floats, tied: bool, rng: np.random.Generator) -> Floats:
    """Shifts that put each value of a stepped column at a random place within its step.

    Seen closely, a sheet with a column of whole numbers is a row of curves. A column with very few values may rather
    mark clusters, and is spread out only if distances tie, as they do on a lattice.
    """
    steps = np.diff(np.sort(columns, axis=0), axis=0)
    levels = (steps > 1e-13).sum(axis=0) + 1
    stepped = (levels >= (2 if tied else 4)) & (levels <= len(columns) / 2)
    widths = np.where(stepped, np.where(steps > 1e-13, steps, 2).min(axis=0), 0)
    shifts: Floats = rng.uniform(-0.5, 0.5, columns.shape) * widths
    return shifts


def _principal(centred: Floats) -> tuple[Floats, Floats]:
    """Principal components and their axes."""
    wide = centred.shape[1] > len(centred)
    variances, vectors = eigh(centred @ centred.T if wide else centred.T @ centred, driver="evd")
    real = variances > _ROUNDING * variances[-1]
    lengths, vectors = np.sqrt(variances[real][::-1]), np.ascontiguousarray(vectors[:, real][:, ::-1])
    return (vectors * lengths, centred.T @ vectors / lengths) if wide else (centred @ vectors, vectors)


def _copy_radius(nearest: Floats, points: Floats) -> float:
    """A squared distance that parts a row's near copies from its neighbours, or 0 if few rows have any."""
    nearest = np.maximum(nearest, _ROUNDING * points.var(axis=0).sum())
    jumps = nearest[:, 1:] / nearest[:, :-1]
    # By chance, one point in nine has a tenfold jump in distance on a line, and a threefold one on a sheet.
    linear = np.median(nearest[:, -1] / nearest[:, _MOST_COPIES // 2]) > 2
    copied = jumps.max(axis=1) > (10 if linear else 3) ** 2
    if copied.mean() < 0.25:
        return 0.0
    at = jumps[copied].argmax(axis=1)
    inner, outer = np.median(nearest[copied, at]), np.median(nearest[copied, at + 1])
    return float(np.sqrt(inner * outer))


def _apart(points: Floats, radius: float) -> Indices:
    """The rows that have no earlier row within this squared distance."""
    firsts = [
        (squared_distances(points[start : start + _PROBES], points[: start + _PROBES]) <= radius).argmax(axis=1)
        for start in range(0, len(points), _PROBES)
    ]
    return np.flatnonzero(np.concatenate(firsts) == np.arange(len(points)))
