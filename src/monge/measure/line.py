"""The Wasserstein distance on many lines at once, and its gradients."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs.masses import Masses
from monge.kernels.line import pack_keys, sum_halves, unpack_keys
from monge.kernels.rows import HUGE
from monge.kernels.summary import summarise
from monge.kernels.threads import run_blocks
from monge.measure.powers import root_of_sum, safe_unit
from monge.solve.engines.line import pair_in_order, potentials_in_order

CACHED = 1 << 16  # places that stay in a core's cache
SORT_EFFORT = 30  # sorting a place takes as long as reading this many
_SHORT = 8000  # places on both sides, up to which the general way's checks matter


class Lines:
    """Two sets of weighted points, to be compared at any places on a line. Places have shape (lines, points)."""

    def __init__(self, a: Masses, b: Masses, p: float) -> None:
        self.masses = a, b
        self.uniform = a.uniform, b.uniform
        self.p = float(p)

    def distance(self, x: Array, y: Array, scratch: bool = False) -> float:
        """The p-th root of the sum over the lines of distance ** p.

        Two threads sort a side each, then pair half of the quantiles each. Places that are one thread's `scratch`
        stay on it, and may be overwritten. Equal weights pair the same ranks on every line, so they are paired once
        for all scratch lines, and not at all if the sides have one size.
        """
        sides: list[Any] = [x, y]

        def sort(lo: int, hi: int, thread: int) -> None:
            for side in range(lo, hi):
                if self.uniform[side]:
                    sides[side] = _sort_uniform(sides[side] if scratch else sides[side].copy())
                else:
                    sides[side] = _sort_weighted(sides[side], self.masses[side].values, self.masses[side].total)

        effort = 0 if scratch else SORT_EFFORT * (x.size + y.size)
        run_blocks(sort, 2, effort)
        (x, a), (y, b) = sides
        if all(self.uniform) and x.shape == y.shape:
            runs = (slice(k, k + CACHED) for k in range(0, x.shape[1], CACHED))
            parts = [root_of_sum(np.subtract(x[:, run], y[:, run], dtype=float), a.item(), self.p) for run in runs]
            return parts[0] if len(parts) == 1 else root_of_sum(np.array(parts), 1.0, self.p)
        if all(self.uniform) and scratch:
            rows, cols, amounts = self._moves
            return root_of_sum(x.take(rows, 1) - y.take(cols, 1), amounts, self.p)

        def sum_in(unit: float) -> list[tuple[float, float]]:
            return run_blocks(lambda lo, hi, _: sum_halves(lo, hi, x, a, y, b, self.p, unit, None), 2, effort)

        halves = sum_in(1.0)
        unit = safe_unit(max(longest for _, longest in halves), self.p)
        halves = halves if unit == 1 else sum_in(unit)
        return unit * math.pow(sum(total for total, _ in halves), 1 / self.p)

    @cached_property
    def _moves(self) -> tuple[Indices, Indices, Floats]:
        a, b = (np.full(len(side.values), 1 / len(side.values)) for side in self.masses)
        return pair_in_order(a, b, 1.0)

    def gradients(self, x: Floats, y: Floats, unit: float, by_weights: bool) -> list[Floats]:
        """The gradients of the sum of `unit * (distance / unit) ** p / p`, by `x`, `y` and the normalised weights."""
        x_order, y_order = np.empty(x.shape, np.int64), np.empty(y.shape, np.int64)
        x, a = _sort_weighted(x, self.masses[0].values, self.masses[0].total, x_order)
        y, b = _sort_weighted(y, self.masses[1].values, self.masses[1].total, y_order)
        by_x, by_y, by_a, by_b = np.zeros(x.shape), np.zeros(y.shape), np.zeros(x.shape[1]), np.zeros(y.shape[1])
        sum_halves(0, 2, x, a, y, b, self.p, unit, (x_order, by_x, y_order, by_y))
        for line in range(len(x)) if by_weights else ():
            u, v = _potentials(x[line] / unit, y[line] / unit, a[line], b[line], self.p)
            by_a[x_order[line]] += u * (unit / self.p)
            by_b[y_order[line]] += v * (unit / self.p)
        return [by_x, by_y, by_a, by_b]


def mean_cost_on_line(x: Array, y: Array, a: Array | None, b: Array | None, p: float) -> float | None:
    """The short way for flat arrays of unchecked values. None leaves long lines, and any doubt, to `Lines`."""
    if len(x) + len(y) > _SHORT or not (first := _sort_unchecked(x, a)) or not (second := _sort_unchecked(y, b)):
        return None
    mean, longest = sum_halves(0, 2, *first, *second, float(p), 1.0, None)
    return mean if mean < math.inf and safe_unit(longest, p) == 1 else None


def _sort_unchecked(places: Array, weights: Array | None) -> tuple[Array, Floats] | None:
    places = places.astype(float)
    if weights is None:  # every place has mass, so one that is not finite shows in the cost
        return _sort_uniform(places[None]) if len(places) else None
    weights = weights.astype(float)
    total, least, _ = summarise(weights)
    is_valid = len(weights) == len(places) and least >= 0 and 0 < total < HUGE and math.isfinite(summarise(places)[0])
    return _sort_weighted(places[None], weights, total) if is_valid else None


def _sort_uniform(places: Array) -> tuple[Array, Floats]:
    places.sort()
    return places, np.array(1 / places.shape[1], ndmin=2)


def _sort_weighted(places: Array, weights: Floats, total: float, order: Indices | None = None) -> tuple[Floats, Floats]:
    """Each line's places and shares of the mass, by rank. Fills in `order`, if it is given.

    NumPy sorts integers several times as fast as it finds an order, so the keys carry their indices.
    """
    places = np.ascontiguousarray(places)  # another layout would compile again
    ranked, shares = np.empty(places.shape), np.empty(places.shape)
    keys = shares.view(np.int64) if order is None else order
    mask = (1 << len(weights).bit_length()) - 1
    pack_keys(places, mask, keys)
    keys.sort()
    if not unpack_keys(keys, mask, places, weights, total, ranked, shares):
        keys[:] = places.argsort()
        unpack_keys(keys, mask, places, weights, total, ranked, shares)
    return ranked, shares


def _potentials(x: Floats, y: Floats, a: Floats, b: Floats, p: float) -> tuple[Floats, Floats]:
    return potentials_in_order(lambda rows, cols: np.abs(x[rows] - y[cols]) ** p, a, b)
