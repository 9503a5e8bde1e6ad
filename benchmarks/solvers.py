"""monge and each peer, at its best settings, for each kind of problem."""

import os

os.environ["POT_BACKEND_DISABLE_PYTORCH"] = os.environ["POT_BACKEND_DISABLE_JAX"] = "1"

import lap
import lapcpp
import numpy as np
import ot
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

import monge
from benchmarks.families import GATE
from benchmarks.race import Solver

NO_CAP = 10**12  # POT stops early otherwise


def verified(cost, result):
    result.verify(cost)
    return result.cost


def pairs_total(cost, pairs):
    return float(cost[tuple(pairs)].sum(dtype=np.float64))


def lap_pairs(answer):
    rows = np.flatnonzero(answer[0] >= 0)
    return rows, answer[0][rows]


def gated_total(cost, pairs):
    return float(np.minimum(cost[tuple(pairs)] - GATE, 0).sum())


ASSIGN = Solver(monge.assign, verified)
RECTANGLE_PEERS = {
    "lapcpp": Solver(lambda cost: lapcpp.lapjv(cost, True, return_cost=False), pairs_total),
    "SciPy": Solver(linear_sum_assignment, pairs_total),
    "lap": Solver(
        lambda cost: lap.lapjv(cost, cost.shape[0] != cost.shape[1], return_cost=False),
        lambda cost, answer: pairs_total(cost, lap_pairs(answer)),
    ),
}
SQUARE_PEERS = {
    "POT": Solver(
        lambda cost: ot.emd(
            np.ones(len(cost)), np.ones(len(cost)), cost, NO_CAP, center_dual=False, check_marginals=False
        ),
        lambda cost, plan: pairs_total(cost, plan.nonzero()),
    )
} | RECTANGLE_PEERS

GATED = Solver(
    lambda cost: monge.assign(cost, max_cost=GATE),
    lambda cost, result: verified(cost, result) - GATE * len(result.rows),
)
GATED_PEERS = {
    "lapcpp": Solver(lambda cost: lapcpp.lapjv(cost, True, GATE, False), gated_total),
    "SciPy": Solver(linear_sum_assignment, gated_total, lambda cost: np.minimum(cost, GATE)),
    "lap": Solver(
        lambda cost: lap.lapjv(cost, True, GATE, False), lambda cost, answer: gated_total(cost, lap_pairs(answer))
    ),
}

SPARSE_PEERS = {
    "lap": Solver(
        lambda cost: lap.lapmod(cost.shape[0], cost.data, cost.indptr, cost.indices, return_cost=False),
        lambda cost, answer: pairs_total(cost, lap_pairs(answer)),
    ),
    "SciPy": Solver(min_weight_full_bipartite_matching, pairs_total),
    "POT": Solver(
        lambda cost: ot.emd(np.ones(cost.shape[0]), np.ones(cost.shape[0]), cost, NO_CAP, center_dual=False),
        lambda cost, plan: float(cost.multiply(plan).sum()),
        lambda cost: cost.tocoo(),
    ),
}

TRANSPORT = Solver(lambda problem: monge.transport(*problem), lambda problem, result: verified(problem[0], result))
TRANSPORT_PEERS = {
    "POT": Solver(
        lambda problem: ot.emd(*problem[1:], problem[0], NO_CAP, center_dual=False, check_marginals=False),
        lambda problem, plan: float(np.vdot(plan, problem[0])),
    )
}
