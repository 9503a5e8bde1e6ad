"""Time monge and its peers on the same problems, and check every answer."""

import math
import multiprocessing
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass
class Solver:
    solve: Callable[[Any], Any]  # timed
    total: Callable[[Any, Any], float]  # of a problem and its answer
    prepare: Callable[[Any], Any] = lambda problem: problem  # into the form that suits the solver; not timed


@dataclass
class Result:
    ours: float  # seconds
    theirs: float
    peer: str
    wrong: list[str]  # peers that failed, or whose total is not the optimum
    one_pass: float  # NumPy's `min` over the same numbers

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def at_limit(self) -> bool:
        return self.ours <= 3 * self.one_pass


def best_time(
    function: Callable[[Any], Any], inputs: Sequence[Any], first_round: Callable[[], None] = lambda: None
) -> tuple[float, list]:
    """The best mean over the inputs, in rounds for a quarter second, and at least two if one is under a second."""
    times: list[float] = []
    began = time.perf_counter()
    while time.perf_counter() - began < (1.0 if len(times) < 2 else 0.25):
        start = time.perf_counter()
        answers = [function(each) for each in inputs]
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            first_round()
    return min(times) / len(inputs), answers


def _time_apart(solver: Solver, problems: Sequence[Any], patience: float | None) -> tuple[float, list[float]]:
    """Time in a child process, which can be ended once it has lost, and whose crash is only a wrong answer."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run() -> None:
        inputs = [solver.prepare(problem) for problem in problems]
        sender.send("prepared")
        seconds, answers = best_time(solver.solve, inputs, lambda: sender.send("in time"))
        sender.send((seconds, [solver.total(*both) for both in zip(problems, answers, strict=True)]))

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        receiver.recv()
        if not receiver.poll(patience):
            return math.inf, []
        receiver.recv()
        return receiver.recv()
    except EOFError:
        return math.inf, [math.nan] * len(problems)
    finally:
        child.kill()
        child.join()


def race(
    ours: Solver, peers: dict[str, Solver], problems: Sequence[Any], one_pass: Callable[[Any], Any], favourite: str = ""
) -> Result:
    """`ours.total` must verify the answer. The `favourite` peer runs first, so that the others can be ended early."""
    optima = [ours.total(problem, ours.solve(ours.prepare(problem))) for problem in problems]
    result = Result(_time_apart(ours, problems, None)[0], math.inf, "", [], best_time(one_pass, problems)[0])
    for name in sorted(peers, key=lambda name: name != favourite):
        patience = 1.2 * result.theirs * len(problems) + 0.3 if result.peer else None
        seconds, totals = _time_apart(peers[name], problems, patience)
        if not all(math.isclose(*both, rel_tol=1e-9, abs_tol=1e-12) for both in zip(totals, optima, strict=False)):
            result.wrong.append(name)
        elif seconds < result.theirs:
            result.theirs, result.peer = seconds, name
    return result
