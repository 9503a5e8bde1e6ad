"""Exact transport without a matrix, and distances on lines."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import wasserstein_distance

import monge
from benchmarks.apart import once
from benchmarks.families import cloud
from benchmarks.page import duration, times
from benchmarks.race import best_time
from benchmarks.solvers import NO_CAP, ot
from benchmarks.suites import Options

PATIENCE = 60  # seconds
Table = Iterator[list[str]]


def points(options: Options) -> Table:
    sizes = [size for size in (10**4, 10**5, 10**6) if size <= 125 * options.largest]
    yield ["", f"POT, {sizes[0]:,}", *(f"{size:,}" for size in sizes)]
    for name, d, metric, weighted, most in [
        ("2-D clusters", 2, "sqeuclidean", False, 10**6),
        ("2-D clusters, unequal masses", 2, "sqeuclidean", True, 10**5),
        ("2-D clusters, Euclidean", 2, "euclidean", False, 10**5),
        ("3-D clusters", 3, "sqeuclidean", False, 10**5),
        ("50-D clusters", 50, "sqeuclidean", False, 10**5),
    ]:

        def problem(n, d=d, weighted=weighted):
            rng = np.random.default_rng([options.seed, d])
            x, y = cloud(rng, n, n, d, True)
            a, b = rng.random((2, n)) if weighted else np.ones((2, n))
            return x, y, a / a.sum(), b / b.sum()

        def ours(x, y, a, b, metric=metric):
            return monge.transport(monge.Points(x, y, metric), a, b).cost

        def theirs(x, y, a, b, metric=metric):
            return ot.emd2(a, b, ot.dist(x, y, metric), numItermax=NO_CAP)

        ours(*problem(5000))
        runs = [_run(theirs, problem(sizes[0])), *(_run(ours, problem(size)) for size in sizes if size <= most)]
        assert math.isclose(runs[0][2], runs[1][2], rel_tol=1e-9)
        cells = [f"{duration(seconds)}, {memory:.2f} GB" for seconds, memory, _ in runs]
        yield [name, *cells, *[""] * (len(sizes) + 1 - len(cells))]


def _run(solver, problem, patience=None):
    return once(lambda: solver(*problem), patience)


def grids(options: Options) -> Table:
    if not options.data:
        return
    photos = np.load(options.data / "grids" / "photos128.npz")["images"].astype(np.float64)
    yield ["", "mean", "slowest", "POT, first pairs", "monge, the same", "ratio"]
    for side, raced in (32, 10), (64, 3), (128, 1), (256, 0), (512, 0):
        if side**2 > 32 * options.largest:
            return
        large = photos.repeat(max(side // 128, 1), 1).repeat(max(side // 128, 1), 2)
        images = large.reshape(10, side, len(large[0]) // side, side, -1).sum((2, 4))
        images /= images.sum((1, 2), keepdims=True)
        pairs = [(images[k], images[k - 3]) for k in range(10 if side <= 128 else 3 if side == 256 else 1)]
        grid = monge.Grid((side, side))
        monge.transport(grid, *pairs[0]) if side <= 64 else None
        ours = [best_time(lambda pair, grid=grid: monge.transport(grid, *pair).cost, [pair]) for pair in pairs]
        seconds = [each[0] for each in ours]
        row = [f"{side} × {side}", duration(np.mean(seconds)), duration(max(seconds)), "", "", ""]
        if raced:
            cost = ot.dist(grid.x, grid.y)
            theirs = [
                _run(lambda a, b, cost=cost: ot.emd2(a.ravel(), b.ravel(), cost, 1, NO_CAP), pair, PATIENCE)
                for pair in pairs[:raced]
            ]
            assert all(not run or math.isclose(run[2], own[1][0]) for run, own in zip(theirs, ours, strict=False))
            pot, same = np.mean([run[0] if run else PATIENCE for run in theirs]), np.mean(seconds[:raced])
            over = "" if all(theirs) else "over "
            row[3:] = over + duration(pot), duration(same), over + times(pot / same)
        yield row


def lines(options: Options) -> Table:
    yield ["", "monge", "over the fastest of SciPy and POT", "time over NumPy's sort"]
    rng = np.random.default_rng(options.seed)

    def row(name, problems, ours, peers, numbers):
        seconds, values = best_time(lambda problem: ours(*problem), problems)
        raced = [best_time(lambda problem, peer=peer: peer(*problem), problems) for peer in peers]
        assert all(np.allclose(values, found, rtol=1e-6, atol=0) for _, found in raced)
        sorting = best_time(lambda parts: [np.sort(part) for part in parts], numbers)[0]
        ratio = times(min(peer for peer, _ in raced) / seconds) if raced else ""
        return [name, duration(seconds), ratio, f"{seconds / sorting:.2f}"]

    def weights(n, m, weighted):
        return [rng.dirichlet(np.ones(size)) if weighted else None for size in (n, m)]

    peers = [wasserstein_distance, partial(ot.wasserstein_1d, p=1), partial(ot.emd2_1d, metric="cityblock")]
    shapes = [(n, n, weighted) for n in (5, 50, 400, 5000, 10**5, 10**6) for weighted in (False, True)]
    for n, m, weighted in [*shapes, (10**6, 700_001, False), (10**7, 10**7, False)]:
        count = min(max(10**5 // n, 1), 200)  # many short lines, or the chip would learn one's branches
        problems = [(rng.normal(size=n), rng.exponential(size=m), *weights(n, m, weighted)) for _ in range(count)]
        name = f"line, {n:,} × {m:,}" + ", weighted" * weighted
        yield row(name, problems, partial(monge.wasserstein, p=1), peers * (n < 10**7), [each[:2] for each in problems])
    for n, d, weighted in (20_000, 3, False), (20_000, 3, True), (20_000, 50, False), (200_000, 3, False):
        x, y, axes = rng.normal(size=(n, d)), rng.random((n, d)), rng.normal(size=(256, d))
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        yield row(
            f"sliced, {n:,} points in {d}-D, 256 directions" + ", weighted" * weighted,
            [(x, y, *weights(n, n, weighted))],
            partial(monge.sliced_wasserstein, directions=axes),
            [partial(ot.sliced_wasserstein_distance, projections=axes.T)] * (n < 10**5),
            [(axes @ x.T, axes @ y.T)],
        )
