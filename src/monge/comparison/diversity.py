"""Collapse: the other side has lost much of the reference's variety, overall or within a label."""

import math
from dataclasses import replace

import numpy as np

from monge.arrays import Floats, Indices
from monge.comparison.features import Feature
from monge.comparison.neighbours import two_nearest
from monge.comparison.pool import Pool
from monge.comparison.results import Diversity
from monge.measure.rates import coding_rate

_ROWS, _LABELS, _CATEGORIES = 500, 100, 20  # at most
_FEWEST = 4  # rows that can show a collapse


def measure_diversity(pool: Pool, sides: tuple[Indices, Indices], label: str | None, changed: bool) -> list[Diversity]:
    """Of all rows, and then of each label's that both sides have."""
    found = [_diversity(pool, sides, None, changed)]
    labels = next((feature for feature in pool.features if feature.name == label), None)
    if labels is not None and len(pool.features) > 1:
        rest = replace(pool, features=[feature for feature in pool.features if feature is not labels])
        codes = [labels.values[side] for side in sides]
        counts = np.bincount(codes[0])
        for code in sorted(np.argsort(-counts, kind="stable")[:_LABELS]):
            ours, theirs = (side[each == code] for side, each in zip(sides, codes, strict=True))
            if len(ours) and len(theirs):
                found.append(_diversity(rest, (ours, theirs), labels.show(code), changed))
    return found


def _diversity(pool: Pool, sides: tuple[Indices, Indices], label: str | None, changed: bool) -> Diversity:
    size = min(*map(len, sides), _ROWS)
    samples = [side[:size] for side in sides]
    distinct = [pool.distinct(each) for each in samples]
    spacing = [math.sqrt(np.median(two_nearest(pool, each, each)[0])) if len(each) > 1 else 0.0 for each in distinct]
    points = np.hstack([_points(feature, np.concatenate(samples)) for feature in pool.features])
    eps = math.sqrt(points[:size].var(0).sum()) / 2 or 1.0
    rates = [coding_rate(side, eps=eps) for side in (points[:size], points[size:])]
    ours, theirs = map(len, distinct)
    limit = 0.6 * math.exp(-2 / math.sqrt(size)) * (size >= _FEWEST)  # small samples differ more by chance
    summary = ""
    if theirs < limit * ours:
        summary = (
            f"{theirs:,} distinct {'row' if theirs == 1 else 'rows'} of {size:,}, where the reference has {ours:,}"
        )
    elif changed and rates[1] < limit * rates[0]:
        summary = f"a coding rate of {rates[1]:.3g} bits, where the reference has {rates[0]:.3g}"
    elif changed and spacing[1] < limit**2 * spacing[0] and ours > _FEWEST:
        summary = f"neighbouring rows are {spacing[1]:.2g} apart, where the reference's are {spacing[0]:.2g}"
    return Diversity(
        label, size, (ours, theirs), (rates[0], rates[1]), (spacing[0], spacing[1]), bool(summary), summary
    )


def _points(feature: Feature, rows: Indices) -> Floats:
    """Coordinates in which distance is as in transport, but for rare categories, which count as one."""
    parts = [] if feature.coordinates is None else [feature.coordinates[rows]]
    if feature.kind == "vector" and parts[0].shape[1] > 64:
        parts = [feature.components[rows]]
    if feature.codes is not None:
        codes = feature.codes[rows]
        counts = np.bincount(codes)
        parts.append(codes[:, None] == np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _CATEGORIES)])
    return np.hstack(parts, dtype=np.float64)
