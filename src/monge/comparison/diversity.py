"""Collapse: the other side has lost much of the reference's variety, overall or within a label."""

import math

import numpy as np

from monge.arrays import Floats, Indices
from monge.comparison.features import Feature, largest
from monge.comparison.neighbours import two_nearest
from monge.comparison.pool import Pool
from monge.comparison.results import Diversity
from monge.measure.rates import coding_rate

FEWEST_ROWS = 5  # a side, among which a collapse to one row shows
_MOST_ROWS = 500
_MOST_LABELS_UNASKED = 100
_MOST_CATEGORIES = 20  # that have a coordinate of their own
_MOST_COORDINATES = 64  # of a vector; a longer one counts by its principal components
_COLLAPSED = 0.6  # of the reference's variety, in a large sample
_EXPECTED_OF_LOST_LABEL = 10  # rows. To see none then has a chance of 1 in 20,000.


def measure_diversity(
    pool: Pool, sides: tuple[Indices, Indices], labels: Feature | None, changed: bool, is_gate: bool
) -> list[Diversity]:
    """Of all rows, and then of each label's."""
    found = [_diversity(pool, sides, None, changed)]
    if labels is None or pool.features == [labels]:
        return found
    rest = pool.without({labels.name})
    codes = [labels.values[side] for side in sides]
    counts = np.bincount(codes[0])
    counts[counts < FEWEST_ROWS] = 0  # so rare a label has no variety to lose
    for code in sorted(largest(counts, None if is_gate else _MOST_LABELS_UNASKED)):
        ours, theirs = (side[each == code] for side, each in zip(sides, codes, strict=True))
        if len(theirs):
            found.append(_diversity(rest, (ours, theirs), labels.show(code), changed))
        else:
            is_lost = len(ours) / len(sides[0]) * len(sides[1]) >= _EXPECTED_OF_LOST_LABEL
            summary = f"no rows, where the reference has {len(ours):,}" if is_lost else ""
            found.append(Diversity(labels.show(code), 0, (0, 0), (0.0, 0.0), (0.0, 0.0), is_lost, summary))
    return found


def _diversity(pool: Pool, sides: tuple[Indices, Indices], label: str | None, changed: bool) -> Diversity:
    size = min(*map(len, sides), _MOST_ROWS)
    samples = [side[:size] for side in sides]
    distinct = [pool.distinct(each) for each in samples]
    spacing = [math.sqrt(np.median(two_nearest(pool, each, each)[0])) if len(each) > 1 else 0.0 for each in distinct]
    points = np.hstack([_points(feature, np.concatenate(samples)) for feature in pool.features])
    eps = math.sqrt(points[:size].var(0).sum()) / 2 or 1.0
    rates = [coding_rate(side, eps=eps) for side in (points[:size], points[size:])]
    ours, theirs = map(len, distinct)
    limit = _COLLAPSED * math.exp(-2 / math.sqrt(size))  # small samples differ more by chance
    summary = ""
    if theirs < limit * ours:
        noun = "row" if theirs == 1 else "rows"
        summary = f"{theirs:,} distinct {noun} of {size:,}, where the reference has {ours:,}"
    elif changed and size >= FEWEST_ROWS - 1 and rates[1] < limit * rates[0]:
        summary = f"a coding rate of {rates[1]:.3g} bits, where the reference has {rates[0]:.3g}"
    elif changed and ours >= FEWEST_ROWS and spacing[1] < limit**2 * spacing[0]:
        summary = f"neighbouring rows are {spacing[1]:.2g} apart, where the reference's are {spacing[0]:.2g}"
    return Diversity(
        label, size, (ours, theirs), (rates[0], rates[1]), (spacing[0], spacing[1]), bool(summary), summary
    )


def _points(feature: Feature, rows: Indices) -> Floats:
    """Coordinates in which distance is as in transport, but for rare categories, which count as one."""
    parts = [] if feature.coordinates is None else [feature.coordinates[rows]]
    if feature.kind == "vector" and parts[0].shape[1] > _MOST_COORDINATES:
        parts = [feature.components[rows]]
    if feature.codes is not None:
        codes = feature.codes[rows]
        parts.append(codes[:, None] == largest(np.bincount(codes), _MOST_CATEGORIES))
    return np.hstack(parts, dtype=np.float64)
