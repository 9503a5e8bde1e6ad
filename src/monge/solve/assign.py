"""`assign`: the least-cost matching of rows to columns."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Cost, Matrix, Points, Sparse, as_cost, names_of
from monge.costs.base import as_costs
from monge.costs.boxes import suits_boxes
from monge.costs.matrix import KINDS
from monge.errors import InputError, InputTypeError
from monge.kernels.rows import FLOAT64, HUGE
from monge.kernels.small import FAILED, solve_small, work_size
from monge.progress import Progress
from monge.solve.feasibility import too_few, trapped
from monge.solve.flows import Problem, move
from monge.solve.gates import assign_gated, looks_gated
from monge.solve.geometry import are_far_apart
from monge.solve.matching import match
from monge.solve.precision import HEADROOM, WHOLE_LIMIT, as_reported, exact_sum, is_bloated, is_precise, price_scale
from monge.solve.problem import Terms
from monge.solve.results import Assignment
from monge.solve.scanner import Blocked, OutOfRange

SMALL = 140_000  # cells; up to here the matrix stays in cache, and one dense kernel beats shortlists
_SIMPLEX_FROM = 2500  # points a side; from here, coarse to fine beats the auction
_BYTE = np.dtype(np.uint8)
_PLAIN = Terms()


class _Memory(threading.local):
    """Each thread's room for the dense kernel. Fresh pages would take longer than an easy solve."""

    def __init__(self) -> None:
        self.array = np.empty(work_size(450, 450))


_MEMORY = _Memory()


def room(size: int) -> Floats:
    """So much of this thread's memory, or fresh memory if that is too little."""
    return _MEMORY.array if size <= len(_MEMORY.array) else np.empty(size)


Solution = tuple[Indices, Indices, Array, Array]  # rows, columns, their costs, and the prices of rows and columns


def assign(
    cost: Any,
    *,
    maximize: bool = False,
    max_cost: float | None = None,
    names: tuple[Sequence[Any] | None, Sequence[Any] | None] | None = None,
    progress: Progress | None = None,
) -> Assignment:
    """Give each row its own column at the least total cost. If rows outnumber columns, each column gets a row.

    Args:
        cost: Shape (n, m): a nested list, an array, a tensor, a DataFrame, a SciPy sparse matrix or `Points`.
            `inf` or an absent sparse cell forbids a pair. Integers are solved and totalled exactly.
        maximize: Find the greatest total instead.
        max_cost: Let rows stay unmatched, and minimise the sum of `cost - max_cost` over the chosen pairs.
            With `maximize`, it is the least score that a pair may have.
        names: Names of the rows and of the columns, for the result and for errors.
        progress: Called as `progress(stage, done, total)` a few times a second during a long solve.

    Returns:
        An optimal matching with prices that prove it. It unpacks as `rows, cols`.

    Raises:
        InfeasibleError: The allowed pairs admit no complete matching.
        ValueError: A cost is NaN or minus infinity, or the shape is wrong.

    Example:
        >>> taxis = assign([[2, 3, 9], [4, 10, 9], [9, 9, 4]])
        >>> taxis.cols, taxis.cost
        (array([1, 0, 2]), 11)
    """
    limit = None if max_cost is None else as_limit(max_cost, maximize)
    tried_small = False
    # Callers with many tiny arrays feel every microsecond, so those skip the wrappers.
    if type(cost) is np.ndarray and cost.ndim == 2 and 0 < cost.size <= SMALL and names is None:
        kind = cost.dtype.kind
        if kind in "fiub":
            terms = Terms(maximize, limit) if maximize or limit is not None else _PLAIN
            result, sure = _assign_small(cost, kind != "f", terms)
            if sure:
                return result
            tried_small = True
    problem = as_cost(cost)
    result = solve_assignment(
        problem, Terms(maximize, limit, names_of(cost, problem.shape, names)), progress, tried_small
    )
    return result if problem.tensor is None else result.as_tensors(problem)


def as_limit(max_cost: Any, maximize: bool) -> float | None:
    """`max_cost` as a Python number, or None if it limits nothing."""
    if type(max_cost) is not float:
        if not isinstance(max_cost, Real) and np.ndim(max_cost) == 0 and hasattr(max_cost, "item"):
            max_cost = max_cost.item()
        if not isinstance(max_cost, Real):
            raise InputTypeError(f"`max_cost` must be one number, not {max_cost!r:.40}.")
        max_cost = int(max_cost) if isinstance(max_cost, Integral) else float(max_cost)
    if -HUGE < max_cost < HUGE:
        return max_cost  # type: ignore[no-any-return]
    if max_cost == (-math.inf if maximize else math.inf):
        return None
    raise InputError(f"`max_cost` is {max_cost}. Give a number within ±1e290, or None for no limit.")


def _assign_small(values: Array, whole: bool, terms: Terms) -> tuple[Assignment, bool]:
    """Solve in one kernel call. Also returns whether the result is beyond doubt."""
    kind = KINDS.get(values.dtype)
    if kind is None or not values.flags.carray:
        values, kind = (values if whole else as_costs(values)).astype(np.float64, order="C"), FLOAT64
    n, m = values.shape
    most, sign = min(n, m), -1.0 if terms.maximize else 1.0
    rows, cols, prices = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(n + m)
    limit = math.inf if terms.max_cost is None else sign * terms.max_cost
    memory = _MEMORY.array if n + m < 900 else room(work_size(most, max(n, m)))
    count, total, scale, finest = solve_small(values.view(_BYTE), kind, sign, limit, whole, memory, rows, cols, prices)
    if count < most:
        if count == FAILED:
            return Assignment(rows[:0], cols[:0], math.nan, prices, n, terms), False
        rows, cols = rows[:count], cols[:count]
    sure = scale < (WHOLE_LIMIT if whole else finest * HEADROOM)
    if not sure and not whole and scale < HUGE * 1e-10:
        paid = np.full(most, limit)
        paid[:count] = values[rows, cols]
        sure, total = is_precise(Matrix(values), paid, scale), exact_sum(paid[:count])
    return Assignment(rows, cols, int(total) if whole and sure else total, prices, n, terms), sure


def solve_assignment(cost: Cost, terms: Terms, progress: Progress | None, tried_small: bool = False) -> Assignment:
    n, m = cost.shape
    if not n or not m:
        prices = np.concatenate([np.full(n, float(terms.max_cost or 0)), np.zeros(m)])
        return Assignment(np.zeros(0, np.int64), np.zeros(0, np.int64), 0 if cost.integral else 0.0, prices, n, terms)
    far = isinstance(cost, Points) and n == m and terms.max_cost is None and are_far_apart(cost)
    if far or cost.tiled or (min(n, m) >= _SIMPLEX_FROM and suits_boxes(cost, terms.sign)):
        return _as_assignment(_assign_as_flow(cost, terms, progress, exact=False), cost, terms)
    if not tried_small and n * m <= (SMALL // 16 if isinstance(cost, Sparse) else SMALL):
        result, sure = _assign_small(cost.block(0, n), cost.integral, terms)
        if sure:
            return result

    def gated() -> Assignment | None:
        return assign_gated(cost, terms, lambda pairs, limited: solve_assignment(pairs, limited, progress))

    if terms.max_cost is None and looks_gated(cost, terms.sign) and (matching := gated()):
        return matching
    solution = None
    with suppress(OutOfRange):
        solution = _assign_on_lists(cost, terms, progress)
    if solution is None:
        cost.check(terms.sign, terms.names)
        if not cost.vast and (matching := gated()):
            return matching
    return _as_assignment(solution or _assign_as_flow(cost, terms, progress, exact=True), cost, terms)


def _as_assignment(solution: Solution, cost: Cost, terms: Terms) -> Assignment:
    rows, cols, chosen, prices = solution
    total = exact_sum(chosen.astype(np.int64) if cost.integral and isinstance(cost, Points) else chosen)
    return Assignment(rows, cols, total, as_reported(int(terms.sign) * prices, cost), cost.shape[0], terms)


def _assign_on_lists(cost: Cost, terms: Terms, progress: Progress | None) -> Solution | None:
    """Solve in float64, or return None if that is not enough."""
    n, m = cost.shape
    limit = math.inf if terms.max_cost is None else terms.sign * terms.max_cost
    either_way = n == m or (limit < math.inf and max(n, m) < 1.25 * min(n, m))
    turn = cost.reads_faster_transposed if either_way else n > m
    oriented = cost.transposed() if turn else cost
    width = oriented.shape[1]
    for bidding in True, False:  # paths alone are slower, but their prices are no larger than they must be
        try:
            col_of, paid, price = match(oriented, terms.sign, limit, bidding, progress)
        except Blocked as blocked:
            group, reach = trapped(oriented, blocked.stuck, blocked.rows, blocked.cols)
            if len(group) > len(reach) and limit == math.inf:
                raise too_few(cost, terms.names, int(turn), group, reach) from None
            return None
        scale = price_scale(price)
        if is_precise(oriented, paid, scale):
            break
        if cost.integral or not bidding or not is_bloated(paid, scale):
            return None
    rows, floor = np.flatnonzero(col_of < width), price.min()
    cols, u, v = col_of[rows], paid + (price[col_of] - floor), floor - price[:width]
    u[col_of >= width] = limit  # a row may have bid up its own column, which nobody else wants
    chosen = (terms.sign * paid[rows]).astype(np.int64 if cost.integral else np.float64, copy=False)
    if not turn:
        return rows, cols, chosen, np.concatenate([u, v])
    order, shift = np.argsort(cols), limit if limit < math.inf else 0.0
    return cols[order], rows[order], chosen, np.concatenate([v + shift, u - shift])


def _assign_as_flow(cost: Cost, terms: Terms, progress: Progress | None, exact: bool) -> Solution:
    n, m = cost.shape
    problem = Problem(cost, terms.sign, np.ones(n), np.ones(m), 0.0, terms.names, progress, None, terms.max_cost, exact)
    if terms.max_cost is None and (n != m or (exact and not cost.vast)):
        problem.amount = min(n, m)
    flow, marginal = move(problem)
    shift = marginal if marginal and n > m and terms.max_cost is None else 0
    order = np.argsort(flow.rows)
    rows, cols = flow.rows[order], flow.cols[order]
    return rows, cols, cost.at(rows, cols), np.concatenate([flow.row_prices - shift, flow.col_prices + shift])
