"""Linear systems in the Hessian of the entropic dual, for Newton's steps and for implicit gradients."""

import numpy as np

from monge.arrays import Floats
from monge.kernels.cholesky import Factor, Graph, eliminate, substitute
from monge.kernels.dual import Dual
from monge.kernels.gibbs import Edges
from monge.solve.entropic.gibbs import Gibbs, Kernel


def dot(u: Floats, v: Floats) -> float:
    """Not by BLAS, whose sums depend on its threads."""
    return float(np.einsum("i,i", u, v))


def solve_curvature(
    kernel: Kernel, dual: Dual, damping: Floats, right: Floats, accuracy: float, most: int
) -> tuple[Floats, bool]:
    """Solve (Hessian + diag(damping)) z = right at the point last assessed, by at most so many conjugate gradients.

    Also returns whether the residual fell to `accuracy` times `right`, in the L1 norm.
    """
    held, scales = dual.excess + dual.wanted, dual.row_mass * dual.sums ** (dual.row_give - 1)
    ground = damping + dual.col_give * dual.wanted + 1e-14 * held + 1e-300
    diagonal, weights = held + ground, scales * (1 - dual.row_give) / dual.sums
    factor = None
    if isinstance(kernel, Gibbs):
        edges = kernel.sample(dual.scale, scales, diagonal, float(ground.sum() / held.sum()))
        factor = _factorise(edges, dual.row_give, ground[: dual.width], held[: dual.width])
    sums, drawn, work = np.empty(len(scales)), np.empty((kernel.teams, len(right))), np.empty(len(right))
    solution, direction, eased = np.zeros((3, len(right)))
    residual, goal, energy = right.copy(), accuracy * np.abs(right).sum(), 1.0
    for _ in range(most):
        if np.abs(residual).sum() <= goal:
            return solution, True
        if factor:
            substitute(factor, residual, work, eased)
        else:
            eased = residual / diagonal
        before, energy = energy, dot(residual, eased)
        direction = eased + energy / before * direction
        kernel.sweep(direction * dual.scale, weights, 1.0, sums, drawn)
        product = diagonal * direction - dual.scale * drawn.sum(0)
        curvature = dot(direction, product)
        if not (curvature > 0 and energy > 0):  # rounding has the last word
            break
        solution += energy / curvature * direction
        residual -= energy / curvature * product
    return solution, False


def _factorise(edges: Edges, row_give: float, ground: Floats, held: Floats) -> Factor:
    m, share = len(ground), len(edges.cols) // len(edges.used)
    parts = [slice(team * share, team * share + used) for team, used in enumerate(edges.used.tolist())]
    drawn = sum(np.bincount(edges.cols[part], edges.amounts[part], m) for part in parts)
    ground = ground + held * (drawn < held / 20)  # a column that the sample missed would seem free to move
    rank, count = np.random.default_rng(0).permutation(m).astype(np.int32), int(edges.used.sum()) + 1
    room = 4 * count
    while True:
        head, slot, near = np.full((3, m + 1), -1, np.int32)
        graph = Graph(head, np.empty((count, 2), np.int32), np.empty(count), slot, near, *np.empty((2, m + 1)))
        factor = Factor(rank, np.zeros(m + 1, np.int64), np.empty(room, np.uint32), np.empty(room), np.empty(m))
        factor.pivots[rank] = ground
        if eliminate(edges, row_give, graph, factor):
            return factor
        room *= 4
