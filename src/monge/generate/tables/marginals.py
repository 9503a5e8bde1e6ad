"""What one column of numbers does that no smooth density shows: precision, spikes, rounding, clusters and bounds."""

import numpy as np

from monge.arrays import Bools, Floats
from monge.table.calendar import UNITS
from monge.table.roles import FEWEST_SUBJECTS

DAY = UNITS["day"]
FEWEST_SMOOTHED = 6  # values, for a smooth distribution
FEW_VALUES = 24

_NEIGHBOURHOOD = 11  # values, whose counts show what is usual around the middle one
_MOST_SPIKES = 48
_MOST_LISTED = 400  # values, of a column that is nearly all spikes
_HEAVY_SHARE, _HEAVY_ROWS = 0.06, 40  # a value with both is a spike even among its like
_RAREST_SPIKE, _RAREST_LONE_SPIKE = 1 / 2000, 1 / 500  # shares of the rows
_SPIKY = 0.15  # the share of rows in spikes, from which the small ones matter too
_MOST_GRIDS = 3
_RAREST_GRID = 0.04  # share of the rows
_MOST_CLUSTERS = 8
_CLOCK_STEPS = [DAY, 3600.0, 900.0, 300.0, 60.0, 1.0]
_UNEVEN_WEEK = 25  # chi-squared of the weekdays, which chance reaches once in 3,000


def finest_grid(numbers: Floats, decimals: int | None) -> tuple[float, float]:
    """The step and origin of the widest grid that holds every number. The step is 0 if there is none."""
    if decimals is None or not len(numbers) or np.abs(numbers).max() * 10.0**decimals > 2**53:
        return 0.0, 0.0
    whole = np.unique(np.rint(numbers * 10.0**decimals).astype(np.int64))
    step = max(int(np.gcd.reduce(np.diff(whole) if len(whole) > 8 else whole)), 1)
    return step / 10.0**decimals, int(whole[0] % step) / 10.0**decimals


def on_grid(numbers: Floats, step: float, origin: float) -> Bools:
    places = (numbers - origin) / step
    return np.abs(places - np.rint(places)) <= 1e-9 + 4e-16 * np.abs(places)


def midnight(seconds: Floats) -> Floats:
    return seconds // DAY * DAY


def spikes(numbers: Floats, step: float, rows: int) -> Floats:
    """The values to draw as categories: all of them if they are few, or else those that stand out."""
    values, counts = np.unique(numbers, return_counts=True)
    shared = counts >= FEWEST_SUBJECTS
    if len(values) <= min(FEW_VALUES, len(numbers) / 5):
        return values[shared]
    reach = min(_NEIGHBOURHOOD, len(values))
    near = np.clip(np.arange(len(values)) - _NEIGHBOURHOOD // 2, 0, len(values) - reach)[:, None] + np.arange(reach)
    spacing = np.diff(values, append=np.inf)
    usual = np.median(counts[near], axis=1) * np.minimum(step / np.median(spacing[near], axis=1), 1)
    stands_out = (counts >= 5) & (counts > 1.5 * usual + 4 * np.sqrt(usual) + 2)
    if shared.sum() <= _MOST_LISTED and counts[stands_out].sum() > 0.9 * len(numbers):
        return values[shared]
    is_heavy = counts >= max(_HEAVY_ROWS, _HEAVY_SHARE * rows)
    chosen = np.flatnonzero((stands_out & (counts >= _RAREST_SPIKE * rows)) | is_heavy)
    chosen = chosen[np.argsort(-counts[chosen], kind="stable")[:_MOST_SPIKES]]
    if counts[chosen].sum() < _SPIKY * rows:
        chosen = chosen[counts[chosen] >= _RAREST_LONE_SPIKE * rows]
    return np.sort(values[chosen])


def roundings(numbers: Floats, step: float, timed: bool) -> list[tuple[float, float]]:
    """Coarser grids on which far more of the numbers lie than chance would put there, widest first."""
    spread = float(np.subtract(*np.percentile(numbers, [90, 10])))
    total = len(numbers)
    if timed and step == DAY and spread > 50 * DAY:
        days = np.bincount((numbers // DAY % 7).astype(int), minlength=7)
        if ((days - total / 7) ** 2).sum() > _UNEVEN_WEEK * total / 7:
            return [(7 * DAY, float(numbers[0] % DAY + day * DAY)) for day in np.flatnonzero(days)]
    if not 1e-200 < spread < 1e200:
        return []
    power = int(np.log10(spread))
    steps = _CLOCK_STEPS if timed else [float(f"{m}e{power - k}") for k in range(7) for m in (5, 1)]
    found: list[tuple[float, float]] = []
    for wide in steps:
        if max(2 * step, spread / 20_000) <= wide <= spread / 4 and len(found) < _MOST_GRIDS:
            hits = on_grid(numbers, wide, 0)
            finer = [k for k in (2, 5, 10) if not step or on_grid(np.r_[wide / k], step, 0)]
            chance = max([len(numbers) * step / wide, *(on_grid(numbers, wide / k, 0).sum() / k for k in finer)])
            if hits.sum() >= max(8, _RAREST_GRID * total, 1.3 * chance + 4 * np.sqrt(chance)):
                found.append((wide, 0.0))
                numbers = numbers[~hits]
    return found


def clusters(numbers: Floats, step: float) -> list[Floats]:
    """The sorted numbers, cut where they leap over a stretch that is wide for its neighbourhood and for the column."""
    x = np.sort(numbers)
    cuts = np.arange(FEWEST_SMOOTHED, len(x) - FEWEST_SMOOTHED + 1)
    near = np.maximum(x[cuts - 1] - x[cuts - FEWEST_SMOOTHED], x[cuts + FEWEST_SMOOTHED - 1] - x[cuts]) + step
    leaps = x[cuts] - x[cuts - 1]
    wide = np.flatnonzero((leaps > 4 * near) & (leaps > x.std() / 4))
    widest = wide[np.argsort(-leaps[wide])[: _MOST_CLUSTERS - 1]]
    return np.split(x, np.sort(cuts[widest]))


def bounds(numbers: Floats) -> tuple[float, float]:
    """Each end of the range is zero if the rows end there, or else the mean of three rows, with outliers reined in."""
    x = np.sort(numbers)
    low, high = _end(x), _end(x[::-1])
    inner = x[FEWEST_SUBJECTS - 1], x[-FEWEST_SUBJECTS]
    if (span := float(inner[1] - inner[0])) > 0:
        low, high = max(low, float(inner[0]) - span), min(high, float(inner[1]) + span)
    return 0.0 if x[0] == 0 else low, 0.0 if x[-1] == 0 else high


def _end(x: Floats) -> float:
    """The mean of the first three, unless the third is a common value: then the mean would give the others away."""
    third = x[FEWEST_SUBJECTS - 1]
    is_common = (x == third).sum() >= max(FEWEST_SUBJECTS, _RAREST_LONE_SPIKE * len(x))
    return float(third if is_common else x[0] + np.mean(x[:FEWEST_SUBJECTS] - x[0]))
