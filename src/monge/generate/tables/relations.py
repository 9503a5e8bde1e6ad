"""How a column of numbers leans on others short of a rule: it often copies one, stays near one, or follows one."""

from collections.abc import Mapping

import numpy as np

from monge.arrays import Floats
from monge.generate.tables.marginals import DAY, midnight

_MOST_COPIED = 6
_NEAR = 0.05  # of a value
_FEWEST_PAIRS = 20  # rows with both values
_MOST_ON_THE_WRONG_SIDE = 0.02  # share of those rows
_WIDEST_OFFSET, _WIDEST_DELAY = 0.2, 0.5  # of the column's own spread, for numbers and for times


def without_zeros(numbers: Floats) -> Floats:
    """With NaN for zeros, which two columns often share without one being a copy of the other."""
    return np.where(numbers == 0, np.nan, numbers)


def copied(numbers: Floats, others: Mapping[str, Floats]) -> list[str]:
    """The columns that this one often equals exactly, in the order in which they explain the most."""
    rest = without_zeros(numbers)
    fewest = max(8, len(numbers) / 300)
    shuffle = np.random.default_rng(0).permutation(len(numbers))
    others = {
        name: other
        for name, other in others.items()
        if (equal := (rest == other).sum()) >= fewest and equal >= fewest + 4 * (rest == other[shuffle]).sum()
    }
    found: list[str] = []
    while others and len(found) < _MOST_COPIED:
        best = max(others, key=lambda name: (rest == others[name]).sum())
        if (rest == others[best]).sum() < fewest:
            break
        found.append(best)
        rest = np.where(rest == others[best], np.nan, rest)
    return found


def neighbours(numbers: Floats, others: Mapping[str, Floats]) -> list[str]:
    """The columns that this one comes near far more often than by chance, as a balance does its limit."""
    own = without_zeros(numbers)
    reach = _NEAR * np.abs(own)
    shuffle = np.random.default_rng(0).permutation(len(numbers))

    def near(other: Floats) -> int:
        return int(np.count_nonzero(np.abs(own - other) < reach))

    excess = {name: near(other) - 2 * near(other[shuffle]) for name, other in others.items()}
    return [name for name in sorted(excess, key=lambda name: -excess[name]) if excess[name] > max(30, len(own) / 50)]


def anchor(numbers: Floats, others: Mapping[str, Floats], timed: bool) -> str | None:
    """The column that this one follows closely and from one side, as an end date follows a start date."""
    found = None
    tightest = _WIDEST_DELAY if timed else _WIDEST_OFFSET
    for name, other in others.items():
        offsets = numbers - other
        both = ~np.isnan(offsets)
        pairs = np.count_nonzero(both)
        wrong = min(np.count_nonzero(offsets < 0), np.count_nonzero(offsets > 0))
        if pairs >= _FEWEST_PAIRS and wrong <= _MOST_ON_THE_WRONG_SIDE * pairs:
            width, spread = (np.subtract(*np.percentile(x[both], [95, 5])) for x in (offsets, numbers))
            if 0 < width < tightest * spread:
                found, tightest = name, width / spread
    return found


def day_orders(times: Mapping[str, Floats]) -> list[tuple[str, str]]:
    """Pairs of a moment and a date that is on its day or later. As moments, those of one day are in the wrong order."""
    dates = [name for name, seconds in times.items() if not (seconds % DAY > 0).any()]
    moments = [name for name in times if name not in dates]
    return [(moment, date) for moment in moments for date in dates if _keep_order(midnight(times[moment]), times[date])]


def _keep_order(early: Floats, late: Floats) -> bool:
    both = ~np.isnan(early + late)
    early, late = early[both], late[both]
    if len(early) < _FEWEST_PAIRS or not (early == late).any():
        return False
    wrong_by_chance = np.searchsorted(np.sort(late), early).mean()
    wrong = np.count_nonzero(late < early)
    return bool(wrong_by_chance >= _FEWEST_PAIRS / 4 and wrong <= _MOST_ON_THE_WRONG_SIDE * wrong_by_chance)
