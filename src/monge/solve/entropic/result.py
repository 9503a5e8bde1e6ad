"""What `transport` returns for a positive `reg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monge.arrays import Array, Floats
from monge.arrays.convert import as_real
from monge.arrays.tensors import first_tensor, like, scaled_by, with_gradient
from monge.costs import Points
from monge.solve.entropic.plan import LazyPlan
from monge.solve.entropic.solver import Entropic, Solution
from monge.solve.mapping import Mapping
from monge.solve.problem import Terms


@dataclass(frozen=True, eq=False, repr=False)
class EntropicTransport(Mapping):
    """A plan that spreads each row over many columns, within `tol` of the asked marginals.

    Attributes:
        cost: The sum of plan times cost.
        objective: What was minimised: the cost, the entropy term and any penalties on the marginals.
        plan: A `LazyPlan`, `a[i] * b[j] / total * exp((row_prices[i] + col_prices[j] - cost[i, j]) / reg)`.
        marginal_error: The L1 distance of the plan's sums from those asked, relative to its mass.

    Example:
        >>> transport([[1, 4], [2, 3]], reg=0.5).plan.toarray()[0].round(2)
        array([0.44, 0.06])
    """

    cost: float
    objective: float
    plan: LazyPlan
    row_prices: Floats
    col_prices: Floats
    marginal_error: float
    reg: float
    points: Points | None
    terms: Terms

    def __repr__(self) -> str:
        return f"EntropicTransport(cost={self.cost:.7g}, objective={self.objective:.7g}, reg={self.reg:g})"

    def _apply(self, values: Any) -> Any:
        return self.plan @ values

    def _routes(self, targets: Any) -> tuple[Any, Any, Any]:
        sent = self.plan.sum(1)
        rows = np.flatnonzero(as_real(sent, "plan"))
        return rows, self._mean(targets)[rows], sent[rows]


def as_result(problem: Entropic, solution: Solution, masses: tuple[Any, Any], terms: Terms) -> EntropicTransport:
    """`masses` are `a` and `b` as the caller gave them."""
    plan, sign = LazyPlan(problem, solution, masses), problem.sign
    cost, objective = sign * solution.cost, sign * solution.objective
    f, g = sign * solution.row_prices, sign * solution.col_prices
    if (tensor := first_tensor(*plan.inputs)) is not None:

        def gradients_of_cost(wanted: Sequence[bool]) -> list[Array | None]:
            return plan.gradients_through_plan(
                lambda _, __, costs: np.where(np.isfinite(costs), costs, 0), wanted, True
            )

        cost = with_gradient(cost, tensor, plan.inputs, scaled_by(gradients_of_cost))
        objective = with_gradient(objective, tensor, plan.inputs, scaled_by(plan.gradients_of_objective))
        f, g = like(f, tensor), like(g, tensor)
    points = problem.cost if isinstance(problem.cost, Points) else None
    return EntropicTransport(cost, objective, plan, f, g, solution.error, problem.reg, points, terms)
