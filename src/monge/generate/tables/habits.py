"""What a column of numbers does that no smooth density shows: precision, spikes, rounding, and copies of others."""

from collections.abc import Mapping

import numpy as np

from monge.arrays import Bools, Floats

FEWEST_ROWS = 3  # that must share a value before the model may hold it
FEWEST_SMOOTHED = 6  # values, for a smooth distribution
DAY = 86_400.0
FEW_VALUES = 24
_MOST_SPIKES, _MOST_LISTED = 48, 400
_HEAVY = 0.06  # a value with this share of the rows is a spike even among its like
_MOST_COPIES, _MOST_GRIDS, _MOST_CLUSTERS = 6, 3, 8
_CLOCK_STEPS = [DAY, 3600.0, 900.0, 300.0, 60.0, 1.0]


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


def spikes(numbers: Floats, step: float, rows: int) -> Floats:
    """The values to draw as categories: all of them if they are few, or else those that stand out."""
    values, counts = np.unique(numbers, return_counts=True)
    shared = counts >= FEWEST_ROWS
    if len(values) <= min(FEW_VALUES, len(numbers) / 5):
        return values[shared]
    reach = min(11, len(values))
    near = np.clip(np.arange(len(values)) - 5, 0, len(values) - reach)[:, None] + np.arange(reach)
    spacing = np.diff(values, append=np.inf)
    usual = np.median(counts[near], axis=1) * np.minimum(step / np.median(spacing[near], axis=1), 1)
    lumps = (counts >= 5) & (counts > 1.5 * usual + 4 * np.sqrt(usual) + 2)
    if shared.sum() <= _MOST_LISTED and counts[lumps].sum() > 0.9 * len(numbers):
        return values[shared]
    chosen = np.flatnonzero((lumps & (counts >= rows / 2000)) | (counts >= max(40, _HEAVY * rows)))
    chosen = chosen[np.argsort(-counts[chosen], kind="stable")[:_MOST_SPIKES]]
    if counts[chosen].sum() < 0.15 * rows:  # small spikes matter only if they are much of the column
        chosen = chosen[counts[chosen] >= rows / 500]
    return np.sort(values[chosen])


def roundings(numbers: Floats, step: float, timed: bool) -> list[tuple[float, float]]:
    """Coarser grids on which far more of the numbers lie than chance would put there, widest first."""
    spread, total = float(np.subtract(*np.percentile(numbers, [90, 10]))), len(numbers)
    if timed and step == DAY and spread > 50 * DAY:
        days = np.bincount((numbers // DAY % 7).astype(int), minlength=7)
        if ((days - total / 7) ** 2).sum() > 25 * total / 7:  # chi-squared, at 1 in 3,000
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
            if hits.sum() >= max(8, 0.04 * total, 1.3 * chance + 4 * np.sqrt(chance)):
                found.append((wide, 0.0))
                numbers = numbers[~hits]
    return found


def clusters(numbers: Floats, step: float) -> list[Floats]:
    """The sorted numbers, cut where they leap over a stretch that is wide for its neighbourhood and for the column."""
    x, reach = np.sort(numbers), FEWEST_SMOOTHED
    cuts = np.arange(reach, len(x) - reach + 1)
    near = np.maximum(x[cuts - 1] - x[cuts - reach], x[cuts + reach - 1] - x[cuts]) + step
    leaps = x[cuts] - x[cuts - 1]
    wide = np.flatnonzero((leaps > 4 * near) & (leaps > x.std() / 4))
    return np.split(x, np.sort(cuts[wide[np.argsort(-leaps[wide])[: _MOST_CLUSTERS - 1]]]))


def uncommon(numbers: Floats) -> Floats:
    """With NaN for zeros, which two columns often share without one being a copy of the other."""
    return np.where(numbers == 0, np.nan, numbers)


def copied(numbers: Floats, others: Mapping[str, Floats]) -> list[str]:
    """The columns that this one often equals exactly, in the order in which they explain the most."""
    rest = uncommon(numbers)
    least, found = max(8, len(numbers) / 300), list[str]()
    shuffle = np.random.default_rng(0).permutation(len(numbers))
    others = {
        name: other
        for name, other in others.items()
        if (equal := (rest == other).sum()) >= least and equal >= least + 4 * (rest == other[shuffle]).sum()
    }
    while others and len(found) < _MOST_COPIES:
        best = max(others, key=lambda name: (rest == others[name]).sum())
        if (rest == others[best]).sum() < least:
            break
        found.append(best)
        rest = np.where(rest == others[best], np.nan, rest)
    return found


def neighbours(numbers: Floats, others: Mapping[str, Floats]) -> list[str]:
    """The columns that this one comes within 5% of far more often than by chance, as a balance does its limit."""
    own, shuffle = uncommon(numbers), np.random.default_rng(0).permutation(len(numbers))

    def near(other: Floats) -> int:
        return int((np.abs(own - other) < 0.05 * np.abs(own)).sum())

    excess = {name: near(other) - 2 * near(other[shuffle]) for name, other in others.items()}
    return [name for name in sorted(excess, key=lambda name: -excess[name]) if excess[name] > max(30, len(own) / 50)]


def anchor(numbers: Floats, others: Mapping[str, Floats], timed: bool) -> str | None:
    """The column that this one follows closely and from one side, as an end date follows a start date."""
    found, tightest = None, 0.5 if timed else 0.2
    for name, other in others.items():
        offsets = numbers - other
        both = ~np.isnan(offsets)
        if both.sum() >= 20 and min((offsets < 0).sum(), (offsets > 0).sum()) <= 0.02 * both.sum():
            width, spread = (np.subtract(*np.percentile(x[both], [95, 5])) for x in (offsets, numbers))
            if 0 < width < tightest * spread:
                found, tightest = name, width / spread
    return found


def bounds(numbers: Floats) -> tuple[float, float]:
    """Each end of the range is zero if the rows end there, or else the mean of three rows, with outliers reined in."""
    x = np.sort(numbers)
    low, high = _end(x), _end(x[::-1])
    inner = x[FEWEST_ROWS - 1], x[-FEWEST_ROWS]
    if (span := float(inner[1] - inner[0])) > 0:
        low, high = max(low, float(inner[0]) - span), min(high, float(inner[1]) + span)
    return 0.0 if x[0] == 0 else low, 0.0 if x[-1] == 0 else high


def _end(x: Floats) -> float:
    """The mean of the first three, unless the third is a common value: then the mean would give the others away."""
    third = x[FEWEST_ROWS - 1]
    common = (x == third).sum() >= max(FEWEST_ROWS, len(x) / 500)
    return float(third if common else x[0] + np.mean(x[:FEWEST_ROWS] - x[0]))
