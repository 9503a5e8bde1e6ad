"""Entropic transport to a marginal error of 1e-6, and the Sinkhorn loss with its backward pass."""

import math
import time
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean
from timeit import repeat

import numpy as np

import monge
from benchmarks.apart import apart, once
from benchmarks.entropic_peers import PEERS
from benchmarks.families import cloud
from benchmarks.page import duration, times
from benchmarks.race import best_time
from benchmarks.solvers import ot
from benchmarks.suites import Options, label

TOL = 1e-6
SHARES = 0.1, 0.01, 0.001  # reg, of the mean cost
FAMILIES = {
    "2-D clusters, `Points`": (2, True, True),
    "3-D even, matrix": (3, False, False),
    "50-D clusters, matrix": (50, True, False),
}
SMALL_SHARES = 1, 0.1, 0.01, 0.001
SMALL_SHAPES = (5, 5), (20, 20), (50, 50), (150, 150), (400, 400), (10, 400), (300, 40)
SMALL_FAMILIES = {  # dimensions, and whether as `Points`
    "uniform": (0, False),
    "2-D, matrix": (2, False),
    "2-D, `Points`": (2, True),
    "50-D, matrix": (50, False),
    "50-D, `Points`": (50, True),
}
SMALL_PEERS = {
    "POT float32": ("sinkhorn", np.float32),
    "POT": ("sinkhorn", np.float64),
    "POT in the log domain": ("sinkhorn_log", np.float64),
}
SMALL_ITERATIONS = {"sinkhorn": 2000, "sinkhorn_log": 50}  # POT is ended there, and its time is then a lower bound


def _race_peer(name, x, y, a, b, reg, from_points, patience) -> float:
    dtype, settings = PEERS[name]

    def job():
        given = x.astype(dtype), y.astype(dtype)
        order = "F" if name.startswith("regot") else "C"

        def matrix():
            return ot.dist(*given) if order == "C" else ot.dist(*given[::-1]).T

        cost = None if from_points else matrix()
        calls = (setting(dtype, a, b, reg, TOL) for setting in settings)
        for solve, as_plan in calls:
            yield math.inf
            start = time.perf_counter()
            answer = solve(matrix() if from_points else cost)
            seconds = time.perf_counter() - start
            yield math.inf
            plan = as_plan(answer)
            error = _marginal_error(plan, a, b)
            del plan, answer
            if error <= TOL:
                if seconds < 1:
                    seconds = best_time(lambda _, solve=solve: solve(matrix() if from_points else cost), [0])[0]
                yield seconds
                return

    return apart(job, patience + 1.3) or math.inf


def entropic(options: Options) -> Iterator[list[str]]:
    sizes = [n for n in (500, 2000, 20_000) if n <= 2.5 * options.largest]
    yield ["", "reg", *(f"{n:,}" for n in sizes)]
    ratios = []
    for name, (d, clustered, from_points) in FAMILIES.items():
        for share in SHARES:
            row, contenders = [name, str(share)], list(PEERS)
            for n in sizes:
                rng = np.random.default_rng([options.seed, n, d])
                (x, y), (a, b) = cloud(rng, n, n, d, clustered), rng.dirichlet(np.full(n, 5.0), 2)
                reg = share * float(ot.dist(x[:500], y[:500]).mean())

                def ours(x=x, y=y, a=a, b=b, reg=reg, from_points=from_points):
                    cost = None if from_points else ot.dist(x, y)
                    seconds, (result,) = best_time(
                        lambda _: monge.transport(monge.Points(x, y) if from_points else cost, a, b, reg=reg), [0]
                    )
                    assert np.abs(result.plan.sum(0) - b).sum() + np.abs(result.plan.sum(1) - a).sum() <= TOL
                    yield seconds

                apart(ours) if n == sizes[0] else None
                seconds, found = apart(ours), {}
                limit = max(6 * seconds, 2)
                for peer in contenders:
                    patience = min(limit, 1.5 * min(found.values(), default=limit))
                    found[peer] = _race_peer(peer, x, y, a, b, reg, from_points, patience)
                contenders = sorted(found, key=found.get)[: 4 if n < 1000 else 2]
                ratios.append(min(found[contenders[0]], limit) / seconds)
                peer = f" {contenders[0]}" if found[contenders[0]] < math.inf else " or more"
                row.append(f"{times(ratios[-1], 2)}{peer}, {duration(seconds)}")
            yield row
    yield ["*geometric mean*", "", *(times(geometric_mean(ratios[k :: len(sizes)])) for k in range(len(sizes)))]


def small_entropic(options: Options) -> Iterator[list[str]]:
    yield ["", "reg", *map(label, SMALL_SHAPES)]
    for name, (d, from_points) in SMALL_FAMILIES.items():
        for share in SMALL_SHARES:
            yield [
                name,
                str(share),
                *(_race_small(shape, d, from_points, share, options.seed) for shape in SMALL_SHAPES),
            ]


def _race_small(shape, d, from_points, share, seed) -> str:
    """Each contender solves the same four problems, in turns, and its best round counts."""
    rng = np.random.default_rng([seed, *shape, d])
    problems = [_small_problem(rng, shape, d, share) for _ in range(4)]

    def ours(x, y, cost, a, b, reg):
        return monge.transport(monge.Points(x, y) if from_points else cost, a, b, reg=reg)

    calls = {"ours": [partial(ours, *problem) for problem in problems]}
    for call, (*_, a, b, _) in zip(calls["ours"], problems, strict=True):
        assert _marginal_error(call().plan.toarray(), a, b) <= TOL
    unfinished = set()
    for peer, (method, dtype) in SMALL_PEERS.items():
        if method != "sinkhorn" and len(calls) > 1:  # the other forms take the same steps as the plain one, more slowly
            break
        found = [_pot_call(problem, from_points, method, dtype) for problem in problems]
        if all(found):
            calls[peer] = [call for call, _ in found]
            unfinished |= {peer for _, finished in found if not finished}
    best, began, rounds = dict.fromkeys(calls, math.inf), time.perf_counter(), 0
    while rounds < 2 or time.perf_counter() - began < 0.1:
        rounds += 1
        for name, each in calls.items():
            best[name] = min(best[name], *repeat(lambda each=each: [call() for call in each], number=1, repeat=2))
    seconds = best.pop("ours")
    peer = min(best, key=best.get)
    return f"{times(best[peer] / seconds, 2)}{' or more' if peer in unfinished else ''}, {duration(seconds / 4)}"


def _small_problem(rng, shape, d, share):
    x, y = cloud(rng, *shape, d, False)
    cost = ot.dist(x, y) if d else rng.random(shape)
    a, b = (rng.dirichlet(np.full(size, 5.0)) for size in shape)
    return x, y, cost, a, b, share * float(cost.mean())


def _pot_call(problem, from_points, method, dtype):
    """POT's call at the loosest threshold that reaches `TOL`, and whether it finished. None if it breaks down."""
    x, y, cost, a, b, reg = (np.asarray(part, dtype)[()] for part in problem)

    def solve(threshold, **options):
        matrix = ot.dist(x, y) if from_points else cost
        return ot.sinkhorn(a, b, matrix, reg, method, SMALL_ITERATIONS[method], threshold, warn=False, **options)

    for threshold in TOL, TOL / 3, TOL / 10, TOL / 30:
        with warnings.catch_warnings(record=True) as broke:
            warnings.simplefilter("always")
            plan, log = solve(threshold, log=True)
        if broke and method == "sinkhorn":  # the log domain overflows only in what it logs
            return None
        finished = _marginal_error(plan, *problem[3:5]) <= TOL
        if finished or log["err"][-1] > threshold:
            return partial(solve, threshold), finished
    return None


def _marginal_error(plan, a, b) -> float:
    return np.abs(plan.sum(1, float) - a).sum() + np.abs(plan.sum(0, float) - b).sum()


def entropic_growth(options: Options) -> Iterator[list[str]]:
    sizes = [n for n in (2000, 20_000, 200_000) if n <= 25 * options.largest]
    yield ["reg", *(f"{n:,}" for n in sizes)]
    monge.transport(monge.Points(*cloud(np.random.default_rng(0), 1500, 1500, 2, True)), reg=1e-6)
    for share in 1e-3, 1e-5:
        row = [f"{share:g}"]
        for n in sizes:
            x, y = cloud(np.random.default_rng(options.seed), n, n, 2, True)
            reg = share * float(ot.dist(x[:500], y[:500]).mean())
            seconds, memory, _ = once(lambda x=x, y=y, reg=reg: monge.transport(monge.Points(x, y), reg=reg).cost)
            row.append(f"{duration(seconds)}, {memory:.2f} GB")
        yield row


def loss(options: Options) -> Iterator[list[str]]:
    yield ["", "GeomLoss", "its gradient's error", "monge, no less accurate", "monge, default `tol`"]
    for d, blur in (3, 0.05), (64, 0.5):
        for n in 128, 512, 4096:
            if n <= 2 * options.largest:
                yield apart(lambda n=n, d=d, blur=blur: _race_loss(n, d, blur, options.seed))


def _race_loss(n, d, blur, seed):
    import torch
    from geomloss import SamplesLoss

    x, y = (torch.tensor(side, dtype=torch.float32) for side in cloud(np.random.default_rng(seed), n, n, d, False))
    y = y**2

    def step(function):
        def call(_):
            moving = x.clone().requires_grad_()
            value = function(moving)
            value.backward()
            return value.item(), moving.grad

        call(0)
        seconds, ((value, gradient),) = best_time(call, [0])
        return seconds, value, gradient

    def ours(tol):  # GeomLoss halves the cost
        return step(lambda moving: monge.sinkhorn_divergence(moving, y, reg=2 * blur**2, tol=tol) / 2)

    def errors(run):
        return abs(run[1] / truth[1] - 1), float((run[2] - truth[2]).norm() / truth[2].norm())

    truth = ours(1e-6)
    backends = ["tensorized"] + ["online"] * (find_spec("pykeops") is not None and n > 1000)
    runs = [step(lambda moving, name=name: SamplesLoss(blur=blur, backend=name)(moving, y)) for name in backends]
    theirs = min(runs, key=lambda run: run[0])
    matched = next(
        (run for run in map(ours, (1e-2, 1e-3, 1e-4, 1e-5)) if np.less_equal(errors(run), errors(theirs)).all()), truth
    )
    cells = (f"{times(theirs[0] / run[0], 2)}, {duration(run[0])}" for run in (matched, truth))
    yield [f"{n:,} points in {d}-D, blur {blur}", duration(theirs[0]), f"{errors(theirs)[1]:.1%}", *cells]
