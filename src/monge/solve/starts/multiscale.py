"""Prices from a coarser problem, in which runs of neighbouring points are merged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monge.costs import Points
from monge.costs.boxes import coarsen
from monge.solve.problem import Problem, Solution
from monge.solve.scanner import OutOfRange, Scanner, c_transform

_COARSE_ROUNDING = 1e-9  # of the mass, which a coarse plan may leave unmoved
_TIED = 1e-9  # a gap under this share of the step between neighbouring costs is a tie
_FLOAT32_RESOLVES = 2.0**-16  # of the greatest cost


def start_from_coarse(scanner: Scanner, problem: Problem, solve: Callable[[Problem], Solution | None]) -> float:
    """Set the scanner's prices to the c-transform of the coarse potentials, and return the epsilon to go on from."""
    cost = problem.cost
    assert isinstance(cost, Points)
    coarse, a, b = coarsen(cost, problem.a, problem.b)
    found = solve(replace(problem.balanced(coarse, a, b), rounding=_COARSE_ROUNDING * a.sum()))
    if found is None:
        raise OutOfRange
    to_coarse_rows = cost.between(coarse.sources, cost.targets).transposed()
    scanner.lists.price[: cost.shape[1]] = -c_transform(to_coarse_rows, problem.sign, found.row_potentials)
    some = np.arange(0, cost.shape[1] - 2, cost.shape[1] // 31 + 1)
    step = float(np.median(np.abs(cost.at(some, some) - cost.at(some, some + 1))))
    gap = scanner.sample_gap()
    epsilon = gap if gap > _TIED * step else step / 4
    scanner.rough = cost.tiled and epsilon > _FLOAT32_RESOLVES * cost.span ** (2 * cost.power)
    return epsilon
