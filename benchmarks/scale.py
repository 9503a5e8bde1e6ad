"""Exact transport without a matrix, and distances on lines."""

import math
from collections.abc import Iterator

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
    yield ["", "monge", "over the faster of SciPy and POT", "time over NumPy's sort"]
    rng = np.random.default_rng(options.seed)

    def row(name, ours, peers, numbers):
        seconds, (value,) = best_time(lambda _: ours(), [0])
        raced = [best_time(lambda _, peer=peer: peer(), [0]) for peer in peers]
        assert all(math.isclose(value, found, rel_tol=1e-6) for _, (found,) in raced)
        sorting = best_time(lambda _: [np.sort(part) for part in numbers], [0])[0]
        return [name, duration(seconds), times(min(raced)[0] / seconds) if raced else "", f"{seconds / sorting:.2f}"]

    for n, m, weighted in (10**6, 10**6, False), (10**6, 700_001, False), (10**6, 10**6, True), (10**7, 10**7, False):
        x, y = rng.normal(size=n), rng.exponential(size=m)
        a, b = (rng.dirichlet(np.ones(size)) if weighted else None for size in (n, m))
        given = x, y, a, b
        peers = [lambda g=given: wasserstein_distance(*g), lambda g=given: ot.wasserstein_1d(*g, p=1)]
        name = f"line, {n:,} × {m:,}" + ", weighted" * weighted
        yield row(name, lambda g=given: monge.wasserstein(*g, p=1), peers * (n < 10**7), (x, y))
    for n, d in (20_000, 3), (20_000, 50), (200_000, 3):
        x, y, axes = rng.normal(size=(n, d)), rng.random((n, d)), rng.normal(size=(256, d))
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        peers = [lambda x=x, y=y, axes=axes: ot.sliced_wasserstein_distance(x, y, projections=axes.T)]
        yield row(
            f"sliced, {n:,} points in {d}-D, 256 directions",
            lambda x=x, y=y, axes=axes: monge.sliced_wasserstein(x, y, directions=axes),
            peers * (n < 10**5),
            (axes @ x.T, axes @ y.T),
        )
