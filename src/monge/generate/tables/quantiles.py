"""A smooth, rising map from a column's values to codes that are close to a standard Gaussian."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr, ndtri

from monge.arrays import Floats
from monge.table.roles import FEWEST_SUBJECTS

_SMOOTH, _ROUGH = 1.6, 1.15  # Kolmogorov's statistic, from which a stretch between two knots gets another
_ROUNDS, _ENOUGH = 10, 400  # of refinement, and knots after which it stops
_PIECES = 12  # straight pieces between two knots


@dataclass(frozen=True)
class Quantiles:
    """Knots: the same share of rows is below `values[k]` as of a Gaussian below `scores[k]`.

    There are only as many knots as the rows can justify, and they lie between rows, not on them.
    """

    values: list[float]
    scores: list[float]
    codes: list[float]

    @classmethod
    def fit(cls, numbers: Floats, low: float, high: float) -> Self:
        """Smooth the distribution of `numbers` between two bounds."""
        x = np.sort(numbers[(numbers > low) & (numbers < high)])
        n = len(x)
        shares = {low: 0.5 / (n + 2), high: 1 - 0.5 / (n + 2)}
        last = 0
        for cut in np.rint(n * ndtr(np.arange(-3, 3.1, 0.5))).astype(int):
            if min(cut - last, n - cut) >= max(4 * FEWEST_SUBJECTS, np.sqrt(n)):
                shares[_knot(x, cut, -1)], last = cut / n, cut
        # Once a column has shown that it is rough all over, less evidence is asked for each further knot.
        first = len(shares)
        for _ in range(_ROUNDS):
            values, scores = _rising(shares)
            significant = _ROUGH if len(shares) > 1.5 * first + 3 else _SMOOTH
            knots = _refinements(x, values, ndtr(_curve(values, scores)(x)), significant)
            if len(shares) >= _ENOUGH or not knots:
                break
            shares |= knots
        values, scores = _rising(shares)
        return cls(values.tolist(), scores.tolist(), scores.tolist())

    def matched(self, drawn: Floats) -> Self:
        """Move the knots' codes so that the codes which a flow draws decode to the column's own distribution."""
        scores, codes = np.array(self.scores), np.array(self.codes)
        # Few knots are measured, so that the noise of the draw stays small beside each step between them.
        spaced = np.abs(scores - np.arange(-4, 4.1, 0.25)[:, None]).argmin(1)
        measured = np.unique([0, *spaced, len(codes) - 1])
        found = np.quantile(drawn, ndtr(scores[measured])) + 1e-5 * np.arange(len(measured))
        return replace(self, codes=np.interp(codes, codes[measured], found).tolist())

    def straightened(self) -> Self:
        """With the same ends, and codes that only shift and scale the values."""
        typical = self.decode(self.at((np.arange(200) + 0.5) / 200))
        ends = [self.values[0], self.values[-1]]
        codes = ((np.array(ends) - typical.mean()) / typical.std()).tolist()
        return type(self)(ends, codes, codes)

    def at(self, shares: Floats) -> Floats:
        """The codes below which these shares of the rows lie."""
        inside = ndtr(self.scores[0]) + shares * (ndtr(self.scores[-1]) - ndtr(self.scores[0]))
        return np.interp(ndtri(inside), self.scores, self.codes)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        knots = np.array(self.values)
        values = np.unique(np.append(np.linspace(knots[:-1], knots[1:], _PIECES, endpoint=False), knots[-1]))
        return values, np.interp(_curve(knots, np.array(self.scores))(values), self.scores, self.codes)

    def encode(self, numbers: Floats) -> Floats:
        values, codes = self._table
        beyond = (numbers - np.clip(numbers, values[0], values[-1])) / (values[-1] - values[0])
        return np.interp(numbers, values, codes) + np.clip(beyond * (codes[-1] - codes[0]), -1e6, 1e6)  # type: ignore[no-any-return]

    def slope(self, numbers: Floats) -> Floats:
        values, codes = self._table
        overall = (codes[-1] - codes[0]) / (values[-1] - values[0])
        return np.r_[overall, np.diff(codes) / np.diff(values), overall][np.searchsorted(values, numbers)]  # type: ignore[no-any-return]

    def decode(self, drawn: Floats) -> Floats:
        """The inverse of `encode`. A code beyond the last knot is mirrored in it, so that no bound becomes a spike."""
        values, codes = self._table
        return np.interp(2 * np.clip(drawn, codes[0], codes[-1]) - drawn, codes, values)


def _curve(values: Floats, scores: Floats) -> Callable[[Floats], Floats]:
    """A monotone cubic, on a scale on which its coefficients cannot overflow."""
    scale = values[-1] - values[0]
    cubic = PchipInterpolator(values / scale, scores)
    return lambda x: cubic(x / scale)


def _rising(shares: dict[float, float]) -> tuple[Floats, Floats]:
    values, levels = np.array(sorted(shares.items())).T
    scaled = values / (values[-1] - values[0])
    apart = np.append(True, np.diff(scaled) > 1e-60)
    return values[apart], ndtri(np.sort(levels[apart])) + 1e-9 * np.arange(apart.sum())


def _knot(x: Floats, cut: int, side: int) -> float:
    """A point between `x[cut - 1]` and `x[cut]`, about one spacing from the rows on the given side."""
    edge, inner = (x[cut - 1], x[cut - FEWEST_SUBJECTS]) if side < 0 else (x[cut], x[cut + FEWEST_SUBJECTS - 1])
    return float(edge - side * min((x[cut] - x[cut - 1]) * 0.45, abs(edge - inner) * 0.45))


def _refinements(x: Floats, values: Floats, shares: Floats, significant: float) -> dict[float, float]:
    """A new knot for each stretch whose rows do not follow the curve, where they stray the most."""
    found = {}
    edges = np.searchsorted(x, values)
    for start, end in pairwise(edges):
        cuts = np.arange(start + FEWEST_SUBJECTS, end - FEWEST_SUBJECTS + 1)
        if len(cuts):
            ahead, behind = cuts - len(x) * shares[cuts - 1], len(x) * shares[cuts] - cuts
            side, strays = (-1, ahead) if ahead.max() > behind.max() else (1, behind)
            if strays.max() > significant * np.sqrt(end - start):
                cut = cuts[strays.argmax()]
                found[_knot(x, cut, side)] = cut / len(x)
    return found
