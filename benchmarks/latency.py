"""The fixed cost of a call: on tiny problems, and in a new process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

import monge
from benchmarks.race import best_time

UNIT = "import numba; numba.njit(lambda: None)()"
SETUP = "import monge, numpy, sys; random = numpy.random.default_rng(int(sys.argv[1])).random"
FIRST_CALLS = {
    "`assign`, 3 × 3": "monge.assign(random((3, 3)))",
    "`assign`, 1,000 × 1,000": "monge.assign(random((1000, 1000)))",
    "`assign`, 1,000 × 1,000 distances": "monge.assign(((random((1000, 1, 2)) - random((1000, 2))) ** 2).sum(2))",
    "`assign`, sparse, 2,000": "import scipy.sparse as s; monge.assign(s.random(2000, 2000, rng=0) + s.eye(2000))",
    "`assign_batch`, 100 of 10 × 10": "monge.assign_batch(random((100, 10, 10)))",
    "`transport`, 30 × 20": "monge.transport(random((30, 20)))",
    "`transport`, 1,000 × 900": "monge.transport(random((1000, 900)))",
    "`transport`, 3,000 `Points`": "monge.transport(monge.Points(random((3000, 2)), random((2900, 2))))",
    "`transport`, 30 × 20, `reg`": "monge.transport(random((30, 20)), reg=0.05)",
    "`transport`, 3,000 `Points`, `reg`": "monge.transport(monge.Points(*random((2, 3000, 2))), reg=0.001)",
    "`wasserstein`, 300 and 200 points": "monge.wasserstein(random((300, 3)), random((200, 3)))",
}
ROUNDS = 3


def tiny(seed: int) -> list[list[str]]:
    functions = {
        "SciPy": linear_sum_assignment,
        "`assign`": monge.assign,
        "`compat`": monge.compat.linear_sum_assignment,
    }
    table = [["µs a call", *functions]]
    rng = np.random.default_rng(seed)
    for n, m in (2, 2), (5, 5), (10, 10), (20, 5), (30, 30), (100, 100):
        costs = list(rng.random((200, n, m)))
        table.append([f"{n} × {m}", *(f"{best_time(function, costs)[0] * 1e6:.1f}" for function in functions.values())])
    return table


def process_seconds(code: str, seed: int, cache: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, str(seed)], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


def first_call(seed: int) -> Iterator[list[str]]:
    """The unit is timed beside each call, as a machine's speed drifts."""
    yield ["Python's start included", "first ever, s", "unit, s", "first ever, units", "once compiled, s"]
    for name, call in FIRST_CALLS.items():
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as cache:
                rounds.append([process_seconds(code, seed, cache) for code in (UNIT, *[f"{SETUP}; {call}"] * 2)])
        unit, first, later = np.min(rounds, axis=0)
        yield [name, f"{first:.1f}", f"{unit:.2f}", f"{first / unit:.1f}", f"{later:.2f}"]
