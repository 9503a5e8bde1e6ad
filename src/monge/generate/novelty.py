"""How unusual a row is: its surprise, set against that of held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monge.arrays import Floats

_LEVELS = 1.0, 0.9, 0.75, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005
_FEWEST_BEYOND = 4  # held-out rows that a level must rest on


@dataclass(frozen=True)
class Novelty:
    """A share `levels[k]` of held-out rows is more surprising than `thresholds[k]`; then comes a tail.

    The tail is exponential with the scale `tail`, and the heavier the fewer rows (`witnesses`) that scale rests on.
    Surprise is the greatest of several measures, each less its `centres` and over its `spreads`.
    """

    centres: list[float]
    spreads: list[float]
    levels: list[float]
    thresholds: list[float]
    tail: float
    witnesses: int

    @classmethod
    def fit(cls, measures: Floats) -> Self:
        """From held-out rows by measures."""
        centres, high = np.quantile(measures, [0.5, 0.9], axis=0)
        spreads = np.maximum(high - centres, 0.5)
        surprise = ((measures - centres) / spreads).max(1)
        levels = [level for level in _LEVELS if level * len(surprise) >= _FEWEST_BEYOND or level >= 0.5]
        thresholds = np.quantile(surprise, 1 - np.array(levels)) + 1e-6 * np.arange(len(levels))
        beyond = surprise[surprise > thresholds[-1]] - thresholds[-1]
        tail = max(float(beyond.clip(max=5).mean()) if len(beyond) else 0, 0.6)
        return cls(centres.tolist(), spreads.tolist(), levels, thresholds.tolist(), tail, max(len(beyond), 1))

    def p_values(self, measures: Floats) -> Floats:
        """The share of rows like the training data that are at least as surprising."""
        surprise = ((measures - self.centres) / self.spreads).max(1)
        excess = np.maximum(surprise - self.thresholds[-1], 0) / self.tail
        beyond = self.witnesses * np.log1p(excess / self.witnesses)
        return np.exp(np.interp(surprise, self.thresholds, np.log(self.levels)) - beyond)  # type: ignore[no-any-return]
