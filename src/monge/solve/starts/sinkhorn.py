"""Rough prices from Sinkhorn's iteration on a few sampled pairs a row, under epsilon scaling."""

import math
from functools import lru_cache

import numpy as np

from monge.arrays import Floats
from monge.kernels.balance import LIFT, balance, draw_rows
from monge.kernels.lanes import WIDTH, aligned_zeros
from monge.kernels.rows import HUGE
from monge.solve.scanner import Scanner

_FIRST_EPSILON = 0.1  # of the spread of a row's costs
_LAST_EPSILON = 0.4  # of the gap between a row's best columns
_MOST_DRAWS = 40
_MOST_REPEATS = 3  # of a draw at one epsilon
_WELL_PLACED = 0.03  # with less of the mass misplaced, epsilon falls faster
_HEAVY_ROW = 8  # times a column's mean mass; such a row cannot spread over one list, so it stays misplaced


@lru_cache(maxsize=8)
def _noise(size: int) -> Floats:
    return np.maximum(np.log1p(-np.random.default_rng(0).random(size)) + LIFT, 0)


def first_epsilon(scanner: Scanner) -> float:
    """From the spread of a few rows' costs, less any big M; 0 if ties abound."""
    spreads = []
    for i in range(0, scanner.n, scanner.n // 5 + 1):
        row = scanner.source.row(i) * scanner.cost.sign
        row.sort()
        row = row[row.searchsorted(-HUGE) : row.searchsorted(HUGE)]
        if len(row) > 1:
            tied = row[min(WIDTH // 2, len(row) - 1)] == row[0]
            spreads.append(0.0 if tied else float(row[row.searchsorted(row[-1]) // 2] - row[0]))
    return _FIRST_EPSILON * sorted(spreads)[len(spreads) // 2] if spreads else 0.0


def scale_epsilon(scanner: Scanner, a: Floats, b: Floats, epsilon: float) -> float:
    """Lower epsilon until few columns compete for a row, and return its last value.

    The lists are left with a sample of the entropic plan, which joins the rows far better than their best columns.
    """
    n, m, lists = len(a), len(b), scanner.lists
    weights, shares, work = aligned_zeros(n * WIDTH, n * WIDTH, 4 * m)
    a, b = a / a.sum(), np.maximum(b / a.sum(), 1e-100)
    noise = _noise(1 << (2 * m + 1000).bit_length())
    # Pivots cost more in a larger tree, which makes better prices worth more.
    iterations = 20 if scanner.is_multiscale else 11
    enough = a[a > _HEAVY_ROW / m].sum() + min(max(3.5 / math.sqrt(m), 0.1), 0.2)
    repeats = 0
    for _ in range(_MOST_DRAWS):
        scanner.report("pricing", 0)
        scanner.scan(draw_rows, lists, epsilon * noise, epsilon, weights)
        gap = scanner.gap()
        misplaced = balance(lists, weights, a, b, epsilon, iterations, shares, work.reshape(4, -1))
        repeats = repeats + 1 if misplaced > enough and repeats < _MOST_REPEATS else 0
        if not repeats:
            if epsilon < _LAST_EPSILON * gap or not gap:
                break
            epsilon /= 6 if misplaced < _WELL_PLACED else 2
    scanner.sharpen(lists, np.arange(n))
    return epsilon
