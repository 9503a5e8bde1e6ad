"""Weigh what patches, the span and neighbours say."""

from dataclasses import dataclass, replace

import numpy as np

from monge.arrays import Floats
from monge.structure.dimension.neighbours import ANGLE, GROWTH, SHAPES, Neighbours, look_around, matched, simulate
from monge.structure.dimension.patches import MANY_PATCHES, Gap, find_gaps, standing
from monge.structure.dimension.result import Basis

_MISFIT = 0.06  # what neither simulated shape accounts for, as a share of the dimension
_NEARLY = 0.1


@dataclass(frozen=True)
class Verdict:
    estimate: float
    low: float
    high: float
    basis: Basis
    mixed: bool = False


def readings(around: Neighbours) -> tuple[Floats, Floats, Floats]:
    """Each statistic as a dimension for each simulated shape, and two standard errors below and above them all."""
    size = around.radii.shape[1] + 1
    middle = np.array([matched(shape, size, around.statistics) for shape in SHAPES])
    # Growth flattens out in high dimension, so that its error counts up to twice.
    slack = 2 * around.errors * np.clip(middle.mean(axis=0) / np.exp(around.statistics), 1, 2)
    return middle, middle.min(axis=0) * np.exp(-slack), middle.max(axis=0) * np.exp(slack)


def decide(points: Floats, columns: Floats, around: Neighbours, most: int) -> Verdict:
    """The dimension of principal components, which is at most `most`. `columns` are the same rows on their own axes."""
    span = points.shape[1]
    if most == 1:
        growth = _by_neighbours(around)[0]
        return growth if growth.estimate < 0.8 and growth.high < 1 else Verdict(1, 1, 1, "span")
    seen = find_gaps(points, around.radii)
    gaps = standing(seen)
    verdict, angle = _by_neighbours(around)
    # Only noise lets neighbours show more dimensions than there are, so what lies under a low gap must look like it.
    gap = next((gap for gap in gaps if gap.strength > (1 if gap.white or gap.dimension > verdict.low else 5)), None)
    if gap and gap.flat and any(other.dimension == gap.dimension and other.size == len(points) for other in gaps):
        inner = points[:, : gap.dimension]
        verdict = decide(inner, columns, look_around(inner), gap.dimension)
        # One or two thin directions may be noise, or real and small.
        doubtful = verdict.basis == "span" and gap.strength < (30 if span - gap.dimension <= 2 else 1.5)
        return replace(verdict, high=most) if doubtful else verdict

    # Neighbours overlook short directions, so a gap may lie above them: further if it rules out much of the span.
    if gap and gap.dimension <= verdict.high * (1.5 if gap.dimension <= 2 * span / 3 else 1 + _NEARLY):
        found = gap.dimension
        sure = gap.strength > 2 and np.quantile(gap.strengths, 0.25) > 1
        low = found if verdict.estimate > (1 - 1.5 * _NEARLY) * found else verdict.low
        verdict = Verdict(found, low, found if sure else max(found, min(verdict.high, 1.25 * found + 1)), "patches")
    elif gap:  # the thin directions are too few to account for the neighbours: a sheet that holds the data
        most = gap.dimension
    else:
        verdict = _by_span(points, columns, around, most, verdict, angle)
    hints = [other.dimension for other in gaps if not other.flat or other.strength > 1 or _rest(other, around)]
    hints += [other.dimension for other in seen if not other.flat and other.strength > 5]  # a ribbon or a noisy curve
    # The strongest gap of the least dimension tells whether some of the data lacks it.
    rest = next((_rest(other, around) for other in gaps if len(other.anchors) >= MANY_PATCHES), 0.0)
    low, high = min([verdict.low, most, *hints]), min(max(verdict.high, (1 + _NEARLY) * rest), most)
    return Verdict(min(verdict.estimate, most), low, high, verdict.basis, mixed=rest > 1.5 * low)


def _rest(gap: Gap, around: Neighbours) -> float:
    """If a gap is plain in one part of the data and absent from another, the other's dimension by angles; else 0."""
    absent = gap.strengths < 0.5
    if len(absent) < MANY_PATCHES or min(absent.mean(), (gap.strengths > 10).mean()) < 0.15:
        return 0.0
    return float(1 / around.cosines[gap.anchors[absent]].mean())


def _by_neighbours(around: Neighbours) -> tuple[Verdict, float]:
    """The verdict of distances and angles together, and the dimension by angles alone.

    Curvature shortens long chords. If chords grow as the power e < 1 of the distance along the surface, growth reads
    d/e and angles read d/e², so growth²/angle is free of it to first order.
    """
    middle, low, high = readings(around)
    growth, angle = middle[:, GROWTH], middle[:, ANGLE]
    # A neighbourhood that is a small part of the cloud has little room to bend. The limit is e for a surface whose
    # squared chords approach their ceiling as 1 - exp(-s²), and keeps the holes of a fractal from passing for bends.
    part = min(around.extent**2, 0.9)
    limit = (part - 1) * np.log1p(-part) / part
    estimate = float((growth * np.clip(growth / angle, limit, 1)).prod() ** 0.5)
    # In high dimension growth flattens out, and then the first order falls short.
    stretch = min(max(growth.mean() / np.exp(around.statistics[GROWTH]), 1), 1.4)
    lowest = low[GROWTH] * min(growth.min() / angle.min(), 1) ** (stretch / (2 - stretch))
    lowest = min(lowest, np.exp(around.statistics[GROWTH] - 2 * around.errors[GROWTH]))  # if there is no edge at all
    # An uneven density also lowers growth against angles, and then the angles are right.
    highest = max(high[GROWTH], high[ANGLE])
    verdict = Verdict(estimate, float(lowest) * (1 - _MISFIT), float(highest) * (1 + _MISFIT), "neighbours")
    return verdict, float(angle.mean())


def _by_span(points: Floats, columns: Floats, around: Neighbours, most: int, verdict: Verdict, angle: float) -> Verdict:
    """Compare the data with clouds that are just as oblong, and known to fill their span."""
    size, span = points.shape
    if span < most:  # every row adds a direction, so the spectrum tells nothing
        return replace(verdict, estimate=max(verdict.estimate, angle)) if angle > span else verdict
    widths = points.std(axis=0)
    full = [simulate(shape, size, widths) for shape in SHAPES]
    if columns.shape[1] <= 1.25 * span:  # shuffled columns keep their skew and their tails
        widest = columns[:, np.argsort(columns.var(axis=0))[-span:]]
        full.append(look_around(np.random.default_rng(0).permuted(widest, axis=0)).statistics)
    shortfall = (np.array(full) - around.statistics)[:, [GROWTH, ANGLE]]
    chance = 3 * around.errors[[GROWTH, ANGLE]]
    nearest = shortfall[np.abs(shortfall).sum(axis=1).argmin()]
    alike = ((shortfall.min(axis=0) < chance) & (shortfall.max(axis=0) > -chance - _NEARLY)).all()
    if not alike and (np.abs(nearest) > chance + _NEARLY / 2).any():
        # With no room to bend, it is clusters or tails that lower the growth. In few dimensions they do not.
        roomless = 5 < span < (1 + _NEARLY) * angle
        return replace(verdict, estimate=max(verdict.estimate, angle)) if roomless else verdict
    if span > 2 * angle:  # the thin directions may be filled too, but these rows cannot show it
        return Verdict(max(verdict.estimate, angle), verdict.low, span, "neighbours")
    if alike:
        return Verdict(span, max(verdict.low, (1 - 1.5 * _NEARLY) * angle), span, "span")
    return Verdict(max(verdict.estimate, span * float(np.exp(-max(nearest[1], 0)))), verdict.low, span, "neighbours")
