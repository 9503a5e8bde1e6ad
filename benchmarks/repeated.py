"""Solves that users repeat: very many small ones, and large ones that differ little from the last."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

import monge
from benchmarks.families import FAMILIES, cloud
from benchmarks.page import TARGET, duration, times
from benchmarks.race import best_time
from benchmarks.solvers import NO_CAP, ot

SMALL_SHAPES = [(5, 5), (10, 10), (20, 20), (50, 50), (100, 100), (200, 200), (400, 400), (300, 30)]
SMALL_FAMILIES = "uniform", "integers below 10", "rank 5", "2-D squared", "2-D clusters, Euclidean", "784-D squared"
SMALL_CLOUDS = {"2-D": (2, False), "3-D clusters": (3, True), "300-D": (300, False)}
BEST = {"numItermax": NO_CAP, "center_dual": False, "check_marginals": False}
WARM_TARGET = 3
MOVE = 1e-3  # of the points' spread


def shares(rng, size):
    weights = rng.random(size)
    return weights / weights.sum()


def small(options) -> Iterator[list[str]]:
    """Each of ours against POT's call that gives as much: the plan, or the total alone."""

    def row(name, draw, ours, peers):
        cells = [name]
        for n, m in SMALL_SHAPES:
            rng = np.random.default_rng([options.seed, n, m])
            problems = [(draw(rng, n, m), shares(rng, n), shares(rng, m)) for _ in range(max(4, 2000 // (n + m)))]
            ours(*problems[0])
            seconds, totals = best_time(lambda problem: ours(*problem), problems)
            fastest = math.inf
            for solve, total in peers:
                theirs, answers = best_time(lambda problem, solve=solve: solve(*problem), problems)
                found = [total(problem[0], answer) for problem, answer in zip(problems, answers, strict=True)]
                np.testing.assert_allclose(found, totals, rtol=1e-9, atol=1e-12)
                fastest = min(fastest, theirs)
            cells.append(f"{times(fastest / seconds, TARGET)}, {seconds * 1e6:,.0f} µs")
        return cells

    def as_given(_, total):
        return total

    emd = (lambda cost, a, b: ot.emd(a, b, cost, **BEST)), np.vdot
    emd2 = (lambda cost, a, b: ot.emd2(a, b, cost, **BEST)), as_given
    on_points = [
        (lambda xy, a, b, costs=costs: ot.emd2(a, b, costs(*xy, metric="sqeuclidean"), **BEST) ** 0.5, as_given)
        for costs in (cdist, ot.dist)
    ]
    yield ["", *(str(n) if n == m else f"{n} × {m}" for n, m in SMALL_SHAPES)]
    calls = {
        "transport": (lambda cost, a, b: monge.transport(cost, a, b).cost, [emd, emd2]),
        "emd2": (lambda cost, a, b: monge.compat.emd2(a, b, cost), [emd2]),
    }
    for call, solvers in calls.items():
        for name in SMALL_FAMILIES:
            yield row(f"`{call}`, {name}", lambda *shape, name=name: FAMILIES[name](*shape).astype(float), *solvers)
    for name, kind in SMALL_CLOUDS.items():
        draw = lambda *shape, kind=kind: cloud(*shape, *kind)  # noqa: E731
        yield row(f"`wasserstein`, {name}", draw, lambda xy, a, b: monge.wasserstein(*xy, a, b), on_points)


def warm(options) -> Iterator[list[str]]:
    """Our own solve from the last result, against the same from nothing, after every point has moved a little."""
    clouds = {"2-D even": (2, False), "2-D clusters": (2, True), "16-D clusters": (16, True)}
    work = [
        ("transport", "matrix", 200, 200),
        ("transport", "matrix", 2000, 2000),
        ("transport", "matrix", 20_000, 50),
        ("transport", "`Points`", 20_000, 20_000),
        ("transport", "`Points`", 60_000, 60_000),
        ("transport", "`Points`", 100_000, 100),
        ("assign", "matrix", 1000, 1000),
        ("assign", "matrix", 4000, 4000),
        ("assign", "matrix", 2000, 4000),
        ("assign", "`Points`", 20_000, 20_000),
    ]
    yield ["", *clouds]
    for call, form, n, m in work:
        cells = [f"`{call}`, {form}, {n:,} × {m:,}"]
        build = (lambda x, y: cdist(x, y, "sqeuclidean")) if form == "matrix" else monge.Points
        for kind in clouds.values():
            if kind[0] > 2 and n * m > 20_000**2:  # minutes
                cells.append("")
                continue
            rng = np.random.default_rng([options.seed, n, m])
            x, y = cloud(rng, n, m, *kind)
            masses = (shares(rng, n), shares(rng, m)) if call == "transport" else ()
            moved = build(*(side + MOVE * x.std(0).mean() * rng.normal(size=side.shape) for side in (x, y)))

            def solve(start, cost=moved, call=call, masses=masses):
                return getattr(monge, call)(cost, *masses, start=start)

            first = solve(None, build(x, y))
            (cold, [fresh]), (warmed, [resumed]) = best_time(solve, [None]), best_time(solve, [first])
            assert math.isclose(fresh.cost, resumed.cost, rel_tol=1e-10)
            cells.append(f"{times(cold / warmed, WARM_TARGET)}, {duration(warmed)}")
        yield cells


TABLES = {"small": small, "warm": warm}
