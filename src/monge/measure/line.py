"""The Wasserstein distance on many lines at once, and its gradients."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs.masses import Masses
from monge.kernels.threads import run_blocks
from monge.measure.powers import root_of_sum
from monge.solve.line import pair_in_order, prices_in_order

_CACHED = 1 << 16  # numbers


class Moves(NamedTuple):
    """Between ranks. With equal piles on both sides, rank goes to rank."""

    rows: Indices | None
    cols: Indices | None
    amounts: Floats | float


class Lines:
    """Two sets of weighted points, to be compared at any places on a line. Places have shape (lines, points)."""

    def __init__(self, a: Masses, b: Masses, p: float) -> None:
        self.masses, self.uniform, self.p = (a, b), (a.uniform, b.uniform), p
        n, m = len(a.values), len(b.values)
        self.moves = None  # the same on every line, if the weights are equal
        if all(self.uniform):
            self.moves = (
                Moves(None, None, 1 / n) if n == m else Moves(*pair_in_order(np.full(n, 1 / n), np.full(m, 1 / m), 1.0))
            )

    def _sort(self, x: Array, y: Array, ranking: bool, spare: bool) -> list[tuple[Array, Any]]:
        """Each side sorted, in place if it is `spare`, and with its order if that is needed."""

        def sort(side: int) -> tuple[Array, Any]:
            places = (x, y)[side]
            if self.uniform[side] and not ranking:
                places = places if spare else places.copy()
                places.sort()
                return places, None
            order = places.argsort()
            return np.take_along_axis(places, order, 1) if len(order) > 1 else places[0].take(order), order

        effort = 0 if spare else 30 * (x.size + y.size)  # spare places are one thread's already
        found = run_blocks(lambda lo, hi, _: [(side, sort(side)) for side in range(lo, hi)], 2, effort)
        return [each for _, each in sorted((each for part in found for each in part), key=lambda each: each[0])]

    def _weights(self, side: int, order: Any, line: int) -> Floats:
        masses = self.masses[side]
        weights: Floats = masses.values.copy() if self.uniform[side] else masses.values.take(order[line])
        weights /= masses.total
        return weights

    def _each(self, x_order: Any, y_order: Any, count: int) -> Iterator[tuple[slice, Moves]]:
        if self.moves:
            yield slice(None), self.moves
            return
        for line in range(count):
            weights = self._weights(0, x_order, line), self._weights(1, y_order, line)
            yield slice(line, line + 1), Moves(*pair_in_order(*weights, 1.0))

    def distance(self, x: Array, y: Array, spare: bool = False) -> float:
        """The p-th root of the sum over the lines of distance ** p."""
        (x, x_order), (y, y_order) = self._sort(x, y, False, spare)
        parts, step = [], max(_CACHED // len(x), 1)
        for lines, (rows, cols, amounts) in self._each(x_order, y_order, len(x)):
            for lo in range(0, x.shape[1] if rows is None else len(rows), step):
                some = slice(lo, lo + step)
                if rows is None or cols is None or isinstance(amounts, float):
                    parts.append(root_of_sum(np.subtract(x[lines, some], y[lines, some], dtype=float), amounts, self.p))
                else:
                    gaps = np.subtract(x[lines].take(rows[some], 1), y[lines].take(cols[some], 1), dtype=float)
                    parts.append(root_of_sum(gaps, amounts[some], self.p))
        return parts[0] if len(parts) == 1 else root_of_sum(np.array(parts), 1.0, self.p)

    def gradients(self, x: Floats, y: Floats, unit: float, by_weights: bool) -> list[Floats]:
        """The gradients of the sum of `unit * (distance / unit) ** p / p`, by `x`, `y` and the normalised weights."""
        (x, x_order), (y, y_order) = self._sort(x, y, True, True)
        found = [np.zeros(x.shape), np.zeros(y.shape), np.zeros(x.shape[1]), np.zeros(y.shape[1])]
        for lines, (rows, cols, amounts) in self._each(x_order, y_order, len(x)):
            gaps = x[lines] - y[lines] if rows is None or cols is None else x[lines, rows] - y[lines, cols]
            gaps /= unit
            pulls = amounts * (gaps if self.p == 2 else np.sign(gaps) * np.abs(gaps) ** (self.p - 1))
            for gradient, order, ranks, sign in (found[0], x_order, rows, 1), (found[1], y_order, cols, -1):
                places = order[lines] if ranks is None else order[lines].take(ranks, 1)
                places = places + np.arange(len(places))[:, None] * order.shape[1]
                np.add.at(gradient[lines].reshape(-1), places.ravel(), sign * pulls.ravel())
        for line in range(len(x) * by_weights):
            a, b = self._weights(0, x_order, line), self._weights(1, y_order, line)
            u, v = _prices(x[line] / unit, y[line] / unit, a, b, self.p)
            found[2][x_order[line]] += u * (unit / self.p)
            found[3][y_order[line]] += v * (unit / self.p)
        return found


def _prices(x: Floats, y: Floats, a: Floats, b: Floats, p: float) -> tuple[Floats, Floats]:
    return prices_in_order(lambda rows, cols: np.abs(x[rows] - y[cols]) ** p, a, b)
