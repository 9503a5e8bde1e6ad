"""The steps of a training loop: batches of assignments, a detector's matcher, and pairing for flows."""

import math
from collections.abc import Iterator
from statistics import geometric_mean

import lapcpp
import numpy as np
from scipy.optimize import linear_sum_assignment

import monge
from benchmarks.apart import apart
from benchmarks.page import duration, times
from benchmarks.race import best_time
from benchmarks.solvers import NO_CAP, ot
from benchmarks.suites import Options

Table = Iterator[list[str]]


def _race(ours, peers, total, target):
    """Solvers are calls without arguments. `total` of an answer must agree."""
    ours()
    seconds, (answer,) = best_time(lambda _: ours(), [0])
    raced = {}
    for name, peer in peers.items():
        theirs, (found,) = best_time(lambda _, peer=peer: peer(), [0])
        assert math.isclose(total(found), total(answer), rel_tol=1e-6), name
        raced[name] = theirs
    peer = min(raced, key=raced.get)
    return raced[peer] / seconds, f"{times(raced[peer] / seconds, target)} {peer}, {duration(seconds)}"


def _with_mean(header, rows):
    """Each row is a name and its races."""
    ratios = []
    yield header
    for name, races in rows:
        ratios += [ratio for ratio, _ in races]
        yield [name, *(text for _, text in races)]
    yield ["*geometric mean of all*", times(geometric_mean(ratios)), *[""] * (len(header) - 2)]


def batches(options: Options) -> Table:
    rng = np.random.default_rng(options.seed)

    def scene(n, m):
        return np.abs(rng.random((n, 1, 4)) - rng.random((m, 4))).sum(2) - rng.random((n, m))

    def race(costs):
        def total(answers):
            return sum(cost[tuple(pairs)].sum(dtype=float) for cost, pairs in zip(costs, answers, strict=True))

        def one_by_one(solve):
            return lambda: [solve(cost) if cost.size else ([], []) for cost in costs]

        peers = {
            "SciPy": one_by_one(linear_sum_assignment),
            "lapcpp": one_by_one(lambda cost: lapcpp.lapjv(cost, True, return_cost=False)),
        }
        if isinstance(costs, np.ndarray):
            peers["lapcpp batch"] = lambda: zip(*lapcpp.lapjv_batch(costs, True, return_cost=False), strict=True)
        return _race(lambda: monge.assign_batch(costs), peers, total, 1)

    def rows():
        for count, n, most in (16, 100, 20), (200, 100, 100), (16, 300, 50), (64, 900, 20), (32, 900, 100):
            costs = [scene(n, m) for m in rng.integers(0, most + 1, count)]
            yield f"list of {count}, {n} × 0 to {most}", [race(costs), race([cost.astype("f") for cost in costs])]
        for count, n, m in (5000, 10, 10), (100, 100, 30):
            costs = np.stack([scene(n, m) for _ in range(count)])
            yield f"array of {count:,}, {n} × {m}", [race(costs), race(costs.astype("f"))]
            yield f"list of {count:,}, {n} × {m}", [race([*costs]), race([*costs.astype("f")])]

    yield from _with_mean(["", "float64", "float32"], rows())


def _in_child(table):
    """PyTorch's threads must not reach the suites that fork."""

    def job():
        yield list(table())

    return apart(job)


def matcher(options: Options) -> Table:
    def table():
        import torch
        from transformers.loss.loss_deformable_detr import DeformableDetrHungarianMatcher
        from transformers.loss.loss_for_object_detection import HungarianMatcher

        torch.manual_seed(options.seed)

        def race(images, predictions, most, focal):
            outputs = {"logits": torch.randn(images, predictions, 92), "pred_boxes": torch.rand(images, predictions, 4)}
            sizes = torch.randint(1, most + 1, (images,)).tolist()
            targets = [{"class_labels": torch.randint(91, (size,)), "boxes": torch.rand(size, 4)} for size in sizes]
            ours = monge.nn.HungarianMatcher(1, 5, 2, focal=focal)
            theirs = (DeformableDetrHungarianMatcher if focal else HungarianMatcher)(1, 5, 2)
            return _race(
                lambda: ours(outputs, targets),
                {"": lambda: theirs(outputs, targets)},
                lambda matches: sum(int(rows @ (cols + 1)) for rows, cols in matches),
                0,
            )

        cases = (100, 14, False), (100, 60, False), (300, 14, True), (900, 14, True)
        rows = (
            (f"{n} predictions, 1 to {most} objects{', focal' * focal}", [race(k, n, most, focal) for k in (2, 8, 32)])
            for n, most, focal in cases
        )
        return _with_mean(["images", "2", "8", "32"], rows)

    yield from ([cell.replace(" ,", ",") for cell in row] for row in _in_child(table))


def pairs(options: Options) -> Table:
    sizes = [n for n in (256, 1024, 4096) if n <= 2 * options.largest]

    def table():
        import torch

        torch.manual_seed(options.seed)

        def race(n, d):
            centres = torch.randn(10, d)
            x, y = torch.randn(n, d), centres[torch.randint(10, (n,))] + 0.3 * torch.randn(n, d)

            def costs():  # as torchcfm has them; its own call then draws from POT's plan, which only adds time
                return torch.cdist(x, y).square().numpy()

            peers = {"POT": lambda: ot.emd(np.ones(n), np.ones(n), costs(), NO_CAP, center_dual=False).argmax(1)}
            if n < 2000 or d > 2:
                peers["SciPy"] = lambda: linear_sum_assignment(costs())[1]
            return _race(
                lambda: monge.pair(x, y), peers, lambda order: float((x - y[order]).double().square().sum()), 2
            )

        rows = ((f"{d:,} numbers", [race(n, d) for n in sizes]) for d in (2, 64, 784, 3072))
        return _with_mean(["samples", *(f"{n:,}" for n in sizes)], rows)

    yield from _in_child(table)
