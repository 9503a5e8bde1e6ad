"""Entropic solvers of other libraries. Each is set up for a problem, and gives a call that returns a dense plan."""

import warnings
from functools import partial

import numpy as np

from benchmarks.solvers import ot

MANY = 10**6  # iterations


def pot(method, dtype, a, b, reg, tol):
    a, b = a.astype(dtype), b.astype(dtype)
    warnings.simplefilter("ignore")
    # POT and regot stop on the L2 norm, and this is the loosest that secures the L1 norm.
    options = {"method": method, "numItermax": MANY, "stopThr": tol / np.sqrt(len(b))}
    return lambda cost: ot.sinkhorn(a, b, cost, dtype(reg), **options), lambda plan: plan


def regot(method, dtype, a, b, reg, tol):
    import regot

    solve = getattr(regot, f"sinkhorn_{method}")
    return lambda cost: solve(cost, a, b, reg, tol / np.sqrt(len(a) + len(b)), MANY), lambda result: result.plan


def ott(method, dtype, a, b, reg, tol):
    import jax

    jax.config.update("jax_enable_x64", dtype == np.float64)
    from ott.geometry.geometry import Geometry
    from ott.problems.linear.linear_problem import LinearProblem
    from ott.solvers.linear import acceleration, sinkhorn

    options = {
        "kernel": {"lse_mode": False, "inner_iterations": 2},
        "momentum": {"lse_mode": False, "momentum": acceleration.Momentum(30)},
        "log": {"anderson": acceleration.AndersonAcceleration(8), "inner_iterations": 2},
    }[method]
    solver = sinkhorn.Sinkhorn(threshold=0.9 * tol, max_iterations=20_000, **options)

    def solve(cost):
        result = solver(LinearProblem(Geometry(cost, epsilon=reg), a, b))
        return result.f, result.g

    compiled = jax.jit(solve).lower(jax.ShapeDtypeStruct((len(a), len(b)), dtype)).compile()

    def plan(answer):
        cost, (f, g) = answer
        return np.exp((np.asarray(f, float)[:, None] + np.asarray(g, float) - cost) / reg)

    return lambda cost: (cost, jax.block_until_ready(compiled(cost))), plan


def geomloss(iterations, dtype, a, b, reg, tol):
    import torch
    from geomloss.ot import solve

    a, b = torch.as_tensor(a), torch.as_tensor(b)
    return lambda cost: solve(torch.as_tensor(cost), reg=reg, a=a, b=b, max_iter=iterations), lambda r: r.plan.numpy()


# A peer's settings are tried in order, until one reaches the tolerance.
PEERS = {
    "POT float32": (np.float32, [partial(pot, "sinkhorn")]),
    "POT": (np.float64, [partial(pot, "sinkhorn")]),
    "POT stabilised": (np.float64, [partial(pot, "sinkhorn_stabilized")]),
    "OTT float32": (np.float32, [partial(ott, "kernel")]),
    "OTT momentum": (np.float64, [partial(ott, "momentum")]),
    "OTT Anderson": (np.float64, [partial(ott, "log")]),
    "regot L-BFGS": (np.float64, [partial(regot, "lbfgs_dual")]),
    "regot SPLR": (np.float64, [partial(regot, "splr")]),
    "regot SSNS": (np.float64, [partial(regot, "ssns")]),
    "GeomLoss": (np.float64, [partial(geomloss, 16 << k) for k in range(12)]),
}
