"""`transport`: the least-cost plan that moves one distribution of mass to another."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from monge.arrays import Array, Floats
from monge.arrays.tensors import first_tensor, needs_gradient
from monge.costs import Cost, Grid, Points, as_cost, names_of
from monge.costs.masses import Masses, are_counts, as_masses, float64_rounding
from monge.errors import InfeasibleError, InputError
from monge.progress import Progress
from monge.solve.assign import as_limit, solve_assignment
from monge.solve.flows import Problem, move
from monge.solve.network import Flow
from monge.solve.precision import WHOLE_LIMIT, as_exact, as_reported, exact_sum
from monge.solve.problem import Terms
from monge.solve.results import Transport

if TYPE_CHECKING:
    from monge.solve.entropic.result import EntropicTransport

Penalties = float | tuple[float, float]


@overload
def transport(cost: Any, a: Any = None, b: Any = None, *, reg: Literal[0] = 0, **options: Any) -> Transport: ...
@overload
def transport(
    cost: Any, a: Any = None, b: Any = None, *, reg: float, **options: Any
) -> "Transport | EntropicTransport": ...
def transport(  # type: ignore[misc]
    cost: Any,
    a: Any = None,
    b: Any = None,
    *,
    reg: float = 0.0,
    tol: float = 1e-6,
    unbalanced: Penalties | None = None,
    start: Any = None,
    amount: float | None = None,
    maximize: bool = False,
    max_cost: float | None = None,
    names: tuple[Sequence[Any] | None, Sequence[Any] | None] | None = None,
    progress: Progress | None = None,
) -> "Transport | EntropicTransport":
    """Move the rows' masses to the columns at the least total of amount times cost.

    Args:
        cost: The cost of moving one unit, shape (n, m), in any form that `assign` takes.
        a: What each row has, in any unit. The default is 1 / n each.
        b: What each column takes. The default is 1 / m each.
        reg: Add this, in the cost's units, times the plan's KL divergence from the product of the masses.
            The default, 0, gives the exact plan.
        tol: The error of the marginals that an entropic plan may have. An exact plan has rounding only.
        unbalanced: With `reg`, let the plan's sums differ from the masses, for this times their KL divergence.
            A pair gives the rows and the columns a penalty each, and `inf` holds a side to its masses.
        start: With `reg`, an earlier result of the same shape or its `(row_prices, col_prices)`, to start from.
        amount: Move just this much; `a` and `b` are then upper limits, and their totals may differ.
        maximize: Find the greatest total instead.
        max_cost: Move just what is worth moving: minimise the total of amount times `cost - max_cost`.
            `a` and `b` are then upper limits. With `maximize`, it is the least score that a pair may have.
        names: Names of the rows and of the columns, for the result and for errors.
        progress: Called as `progress(stage, done, total)` a few times a second during a long solve.

    Returns:
        An optimal sparse plan with prices that prove it or, with `reg`, a lazy dense one.

    Raises:
        InfeasibleError: The allowed pairs cannot carry the mass.
        ConvergenceError: `reg` or `tol` is too small for float64.
        ValueError: The totals differ, a mass is negative, or a cost is NaN or minus infinity.

    Example:
        >>> transport([[1, 4], [2, 3]], [2, 1], [1, 2]).plan.toarray()
        array([[1., 1.],
               [0., 1.]])
    """
    reg, tol = check_entropy(reg, tol, exact=True)
    if reg and (amount is not None or max_cost is not None):
        raise InputError("`amount` and `max_cost` are for exact transport. With `reg`, pass `unbalanced` instead.")
    if not reg and unbalanced is not None:
        raise InputError("`unbalanced` needs a positive `reg`. For exact transport, pass `amount` or `max_cost`.")
    if not reg and start is not None:
        raise InputError("`start` needs a positive `reg`. An exact solve finds its own start, so leave it out.")
    problem = as_cost(cost)
    limit = None if max_cost is None else as_limit(max_cost, maximize)
    terms = Terms(maximize, limit, names_of(cost, problem.shape, names))
    grid = problem.grid if isinstance(problem, Grid) else None
    supply, demand = (as_masses(mass, problem.shape[axis], axis, terms.names, grid) for axis, mass in enumerate((a, b)))
    if reg:
        return _transport_entropically(problem, supply, demand, (a, b), terms, reg, tol, unbalanced, start, progress)
    result = solve_transport(problem, supply, demand, terms, amount, progress)
    return result if first_tensor(problem.tensor, a, b) is None else result.as_tensors(problem, (a, b))


def check_entropy(reg: float, tol: float, exact: bool) -> tuple[float, float]:
    """`reg` and `tol` as floats. If `exact`, `reg` may be 0."""
    if needs_gradient(reg):
        raise InputError("`reg` has no gradient. Pass `reg.detach()`.")
    if reg is None or not (0 < reg < math.inf or (exact and reg == 0)):
        or_none = ", or 0 for none" if exact else ""
        raise InputError(f"`reg` is {reg}. Give a positive number in the cost's units{or_none}.")
    if not tol > 0:
        raise InputError(f"`tol` is {tol}. It must be positive.")
    return float(reg), min(float(tol), 1.0)


def _transport_entropically(
    cost: Cost, a: Masses, b: Masses, given: tuple[Any, Any], terms: Terms, reg: float, tol: float,
    unbalanced: Penalties | None, start: Any, progress: Progress | None,
) -> "EntropicTransport":  # fmt: skip
    from monge.solve.entropic.result import as_result
    from monge.solve.entropic.solver import BALANCED, Entropic, as_penalties, as_start, solve_entropic

    penalties = as_penalties(unbalanced)
    masses = _levelled(a, b, "pass `unbalanced`") if penalties == BALANCED else (a.values, b.values)

    def require_feasible() -> None:
        if penalties == BALANCED and cost.forbids_any:
            solve_transport(cost, a, b, terms)

    problem = Entropic(cost, terms.sign, *masses, float(reg), penalties)
    prices = None if start is None else terms.sign * as_start(start, cost.shape)
    solution = solve_entropic(
        problem, float(tol), terms.names, start=prices, require_feasible=require_feasible, progress=progress
    )
    return as_result(problem, solution, given, terms)


def _levelled(a: Masses, b: Masses, remedy: str) -> tuple[Floats, Floats]:
    """The masses with equal totals. The side with the coarser dtype gives way, by no more than rounding."""
    if abs(a.total - b.total) > a.rounding * a.total + b.rounding * b.total:
        raise InputError(
            f"`a` sums to {a.total!r} and `b` to {b.total!r}, but the totals must be equal. "
            f"Divide each by its sum, or {remedy}."
        )
    if a.total == b.total:
        return a.values, b.values
    if a.rounding > b.rounding:
        return a.values * (b.total / a.total), b.values
    return a.values, b.values * (a.total / b.total)


def solve_transport(
    cost: Cost, a: Masses, b: Masses, terms: Terms, amount: float | None = None, progress: Progress | None = None
) -> Transport:
    dust = a.rounding * a.total + b.rounding * b.total
    problem = Problem(cost, terms.sign, a.values, b.values, dust, terms.names, progress)
    marginal = None
    if amount is None and terms.max_cost is None:
        problem.a, problem.b = _levelled(a, b, f"pass `amount={min(a.total, b.total)!r}` to move only that much")
        problem.dust = 0.0 if dust and a.total == b.total and are_counts(a.values, b.values) else dust
        flow = _move_all(problem, a, b, terms)
    else:
        amount = _checked_amount(amount, a, b, terms)
        # A limit far above what can move, such as 1e18 for "any", would only drown the others in its rounding.
        ample = 2 * (min(a.total, b.total) if amount is None else amount) or 1.0
        problem.a, problem.b = np.minimum(a.values, ample), np.minimum(b.values, ample)
        exact = are_counts(problem.a, problem.b, np.array([amount or 0]))
        problem.dust = 0.0 if exact else float64_rounding(sum(cost.shape)) * (problem.a.sum() + problem.b.sum())
        problem.amount, problem.limit = amount, terms.max_cost
        flow, marginal = move(problem)
    order = (flow.rows * cost.shape[1] + flow.cols).argsort()
    rows, cols, amounts = flow.rows[order], flow.cols[order], flow.amounts[order]
    sign = int(terms.sign)
    return Transport(
        rows=rows,
        cols=cols,
        amounts=amounts,
        cost=_total(cost, cost.at(rows, cols), amounts, whole=not (a.rounding or b.rounding or problem.dust)),
        row_prices=as_reported(sign * flow.row_prices, cost),
        col_prices=as_reported(sign * flow.col_prices, cost),
        marginal_cost=None if marginal is None else as_reported(np.array([sign * marginal]), cost).tolist()[0],
        a=a.values,
        b=b.values,
        amount=amount,
        terms=terms,
        rounding=problem.dust,
        points=cost if isinstance(cost, Points) else None,
    )


def _checked_amount(amount: float | None, a: Masses, b: Masses, terms: Terms) -> float | None:
    if amount is None:
        return None
    if terms.max_cost is not None:
        raise InputError("`amount` and `max_cost` both decide how much is moved. Give only one of them.")
    most = min(a.total, b.total)
    if not 0 <= amount <= most * (1 + max(a.rounding, b.rounding)):
        raise InputError(
            f"`amount` is {amount}, but `a` sums to {a.total!r} and `b` to {b.total!r}. Give 0 to {most!r}."
        )
    return min(float(amount), most)


def _move_all(problem: Problem, a: Masses, b: Masses, terms: Terms) -> Flow:
    n, m = problem.cost.shape
    if not a.total or not (a.uniform and b.uniform):
        return move(problem)[0]
    if n == m:
        try:
            matching = solve_assignment(problem.cost, terms, problem.progress)
        except InfeasibleError:
            pass  # the simplex words it in terms of mass
        else:
            u, v = (int(terms.sign) * prices for prices in (matching.row_prices, matching.col_prices))
            return Flow(matching.rows, matching.cols, a.values, u, v)
    # Equal masses are counted in a unit that divides both, so no rounding splits a pile.
    share = m // math.gcd(n, m)
    counted = replace(problem, a=np.full(n, float(share)), b=np.full(m, float(n * share // m)), dust=0.0)
    flow, _ = move(counted, a.values[0] / share)
    return flow._replace(amounts=flow.amounts * (a.values[0] / share))


def _total(cost: Cost, values: Array, amounts: Floats, whole: bool) -> float:
    """The sum of amount times cost: an integer, if both are."""
    floats = values.astype(np.float64)
    if cost.integral and whole and np.abs(floats).max(initial=0) * amounts.sum() < WHOLE_LIMIT:
        return int(np.sum(floats * amounts))
    if cost.integral and (whole or np.abs(floats).max(initial=0) > WHOLE_LIMIT):
        total = sum((as_exact(values) * as_exact(amounts)).tolist(), Fraction(0))
        return int(total) if whole else float(total)
    with np.errstate(over="ignore"):
        return exact_sum(floats * amounts)
