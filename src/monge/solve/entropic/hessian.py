"""Linear systems in the Hessian of the entropic dual, for Newton's steps and for implicit gradients."""

import numpy as np

from monge.arrays import Floats
from monge.kernels.cholesky import factorise, substitute
from monge.kernels.dual import Dual
from monge.solve.entropic.gibbs import Gibbs, Kernel


def dot(u: Floats, v: Floats) -> float:
    """Not by BLAS, whose sums depend on its threads."""
    return float(np.einsum("i,i", u, v))


def solve_hessian(
    kernel: Kernel, dual: Dual, damping: Floats, right: Floats, accuracy: float, most: int
) -> tuple[Floats, bool]:
    """Solve (Hessian + diag(damping)) z = right at the point last assessed, by at most so many conjugate gradients.

    Also returns whether the residual fell to `accuracy` times `right`, in the L1 norm. A stored kernel is
    preconditioned by a Cholesky factor of a sample of its plan, and any other by the diagonal.
    """
    held, scales = dual.gradient + dual.target, dual.row_mass * dual.row_sums ** (dual.row_relax - 1)
    ground = damping + dual.col_relax * dual.target + 1e-14 * held + 1e-300
    diagonal, weights = held + ground, scales * (1 - dual.row_relax) / dual.row_sums
    factor = None
    if isinstance(kernel, Gibbs):
        edges = kernel.sample(dual.scale, scales, diagonal, float(ground.sum() / held.sum()))
        factor = factorise(edges, dual.row_relax, ground[: dual.width], held[: dual.width])
    row_sums, col_sums = np.empty(len(scales)), np.empty(dual.col_sums.shape)
    solution, direction, preconditioned, work = np.zeros((4, len(right)))
    residual, goal, energy = right.copy(), accuracy * np.abs(right).sum(), 1.0
    for _ in range(most):
        if np.abs(residual).sum() <= goal:
            return solution, True
        if factor:
            substitute(factor, residual, work, preconditioned)
        else:
            preconditioned = residual / diagonal
        before, energy = energy, dot(residual, preconditioned)
        direction = preconditioned + energy / before * direction
        kernel.sweep(direction * dual.scale, weights, 1.0, row_sums, col_sums, rough=False)
        product = diagonal * direction - dual.scale * col_sums.sum(0)
        curvature = dot(direction, product)
        if not (curvature > 0 and energy > 0):  # only rounding is left
            break
        solution += energy / curvature * direction
        residual -= energy / curvature * product
    return solution, False
