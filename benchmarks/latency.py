"""The fixed cost of a call: on tiny problems, and in a new process."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy.optimize import linear_sum_assignment

import monge
from benchmarks.race import best_time

FIRST_CALLS = {
    "`assign`, 3 × 3": "monge.assign(rng.random((3, 3)))",
    "`assign`, 1,000 × 1,000": "monge.assign(rng.random((1000, 1000)))",
    "`transport`, 300 × 200": "monge.transport(rng.random((300, 200)))",
    "`transport`, 300 × 200, `reg`": "monge.transport(rng.random((300, 200)), reg=0.05)",
}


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


def first_call(seed: int) -> list[list[str]]:
    table = [["seconds, Python's start included", "first ever", "once compiled"]]
    for name, call in FIRST_CALLS.items():
        code, seconds = f"import monge, numpy; rng = numpy.random.default_rng({seed}); {call}", []
        with tempfile.TemporaryDirectory() as cache:
            for _ in range(4):
                start = time.perf_counter()
                subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
                seconds.append(time.perf_counter() - start)
        table.append([name, f"{seconds[0]:.1f}", f"{min(seconds[1:]):.2f}"])
    return table
