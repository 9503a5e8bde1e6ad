"""An estimate of the entropic potentials, with the kernel that is built at them and the error that they have."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.costs import Names
from monge.kernels.dual import RADIUS, assess, new_dual
from monge.solve.entropic.gibbs import Gibbs, Kernel, c_transform, exact_kernel, unstored_kernel
from monge.solve.entropic.hessian import dot
from monge.solve.entropic.streamed import Tick
from monge.solve.problem import Problem

BALANCED = math.inf, math.inf
SLACK = 5.0  # steps may differ by so much before the entries left out could matter to the goal
_UNCHECKED_NOISE = 1e-8  # in a streamed kernel's exponents, if no pass in full precision will check the result


def _no_tick() -> None:
    """Unlike a lambda, this lets a result be pickled."""


class Settings(NamedTuple):
    """The plan is `a[i] * b[j] / total * exp((f[i] + g[j] - sign * cost[i, j]) / reg)` for some potentials f and g."""

    reg: float
    tol: float
    total: float = 1.0  # the geometric mean of the two sides' totals
    penalties: tuple[float, float] = BALANCED  # on the rows' and the columns' sums; infinite where those are fixed
    symmetric: bool = False  # a cloud against itself
    with_cost: bool = True  # which takes a last pass in full precision
    names: Names = Names()
    tick: Tick = _no_tick

    @property
    def balanced(self) -> bool:
        return self.penalties == BALANCED


@dataclass
class Isolated(Exception):
    """These rows (axis 0) or columns have no finite cost, or an invalid one."""

    axis: int
    indices: Indices


@dataclass
class Estimate:
    """Holds the columns' potentials `g`, and after `rebuild` or `evaluate` the rows' potentials and the error."""

    problem: Problem  # its masses are positive, and their totals multiply to 1
    settings: Settings
    g: Floats
    spread: float  # how far a typical cost is above its row's least
    keeps_all: bool = False  # the kernel keeps all that could count within the radius
    may_stream: bool = True  # until L-BFGS drags, and Newton's sparse steps take over
    by_newton: bool = False
    damping: float = 0.0  # of Newton's steps
    coarse: "Estimate | None" = None  # the same problem with neighbours merged, converged
    route: tuple[str, ...] = ()  # how it was started
    _stored: Gibbs | None = None

    def rebuild(self, epsilon: float, goal: float, dtype: type | None) -> None:
        """Build the kernel at the present potentials and assess them. With no `dtype`, it is exact and not kept."""
        self.epsilon = epsilon
        self.kernel = self._kernel(goal, dtype)
        self.by_newton &= isinstance(self.kernel, Gibbs)
        row_penalty, col_penalty = self.settings.penalties
        relax = epsilon / (row_penalty + epsilon), epsilon / col_penalty
        self.dual = new_dual(self.problem.a, self.problem.b, goal, self.kernel.teams, relax)
        self.evaluate()
        self.row_min = self.kernel.row_min
        if not math.isfinite(self.row_min.sum()):
            raise Isolated(0, np.flatnonzero(~np.isfinite(self.row_min)))
        if not self.settings.balanced:
            self._translate()

    def _kernel(self, goal: float, dtype: type | None) -> Kernel:
        cost, sign, tick = self.problem.cost, self.problem.sign, self.settings.tick
        offsets = -self.g - self.epsilon * np.log(self.problem.b)
        depth = math.log(len(offsets)) + 3 + max(SLACK - math.log(goal), 2 * RADIUS if self.keeps_all else 0)
        prune = depth * self.epsilon < self.spread / 2
        if dtype is None:
            return exact_kernel(cost, sign, offsets, self.epsilon, prune, tick)
        noise = goal / 4 if self.settings.with_cost else _UNCHECKED_NOISE
        if unstored := unstored_kernel(cost, sign, offsets, self.epsilon, tick, self.may_stream, dtype, noise):
            return unstored
        if not self._stored or self._stored.dtype != dtype:
            self._stored = Gibbs(cost, sign, dtype, True, tick)
        self._stored.reset(offsets, self.epsilon, depth, prune)
        return self._stored

    def _translate(self) -> None:
        """Shift all potentials so that both sides ask for the same total, and count mass in units of that total."""
        dual, epsilon = self.dual, self.epsilon
        rows = np.log(self.problem.a) - dual.row_relax * self.row_min / epsilon
        cols = np.log(self.problem.b) - dual.col_relax * self.g / epsilon
        sent, asked = np.logaddexp.reduce(rows + dual.row_relax * np.log(dual.row_sums)), np.logaddexp.reduce(cols)
        # Under huge penalties, a difference that is only rounding would shift the potentials far.
        shift = (asked - sent) / (dual.row_relax + dual.col_relax) if abs(asked - sent) > 1e-14 else 0.0
        self.g, self.row_min = self.g + epsilon * shift, self.row_min - epsilon * shift
        self.log_unit = sent + dual.row_relax * shift
        dual.row_mass[:], dual.col_mass[: dual.width] = np.exp(rows - sent), np.exp(cols - asked)
        self.evaluate()

    def evaluate(self) -> None:
        dual, rough = self.dual, self.settings.balanced and not self.by_newton
        self.kernel.sweep(dual.scale, dual.row_mass, dual.row_relax - 1, dual.row_sums, dual.col_sums, rough)
        self.value, self.error = assess(dual)

    @property
    def f(self) -> Floats:
        soft_minima: Floats = self.row_min - self.epsilon * np.log(self.dual.row_sums)
        return (1 - self.dual.row_relax) * soft_minima

    @property
    def rounding(self) -> float:
        """How far the plan may be from the one that was measured, once it is worked out from these potentials."""
        dual = self.dual
        by_rows = dot(dual.row_mass * dual.row_sums**dual.row_relax, np.abs(self.row_min))
        return 2.0**-53 * (by_rows + dot(dual.target[: dual.width], np.abs(self.g))) / self.epsilon

    def total_cost(self) -> float:
        """The signed cost of the plan, after a `rebuild` with no `dtype`."""
        total = dot(self.dual.row_mass * self.dual.row_sums ** (self.dual.row_relax - 1), self.kernel.row_costs)
        return total if self.settings.balanced else total * math.exp(self.log_unit)

    def transform_columns(self, chosen: Array) -> bool:
        """Set the chosen columns' potentials to the c-transform of the rows', and say whether there are any.

        The kernel may hold nothing of such a column, so this goes back to the cost.
        """
        problem, cols = self.problem, chosen.nonzero()[0]
        if len(cols):
            part = problem.cost.take(np.arange(len(problem.a)), cols).transposed()
            found = c_transform(part, problem.sign, self.f, problem.a, self.epsilon, self.settings.tick)
            if not np.isfinite(found).all():
                raise Isolated(1, cols[~np.isfinite(found)])
            self.g[cols] = found / (1 + self.dual.col_relax)
        return bool(len(cols))
