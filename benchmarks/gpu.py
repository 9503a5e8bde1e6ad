"""Test the GPU kernels, then time them against their peers: `python -m benchmarks.gpu`.

Without a CUDA device it runs tiny cases in Triton's interpreter, which checks this script and measures nothing.
"""

import argparse
import itertools
import math
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import torch

import monge
from benchmarks.page import duration, markdown, publish, times

Table = Iterator[list[str]]
Ladder = tuple[
    Callable[[float], Callable], int
]  # a peer's solver for each effort from 0 up, and the whole steps to try
REAL = torch.cuda.is_available()
DEVICE = "cuda" if REAL else "cpu"
PEERS = "torch_linear_assignment", "transformers", "flash_sinkhorn", "geomloss", "pykeops"
TOLERANCE = 1e-3  # of the marginals; the peers compute in float32
_TESTS = Path(__file__).parents[1] / "tests" / "gpu"
_PATIENCE = 3.0  # seconds for one call of a peer


def timed(call: Callable[[], object], rounds: int = 20) -> tuple[float, object]:
    """The best time until the device is idle, after a call that compiles. Slow calls get fewer rounds."""
    answer, seconds = call(), []
    while not seconds or (REAL and len(seconds) < rounds and sum(seconds) < 0.3):
        torch.cuda.synchronize() if REAL else None
        start = time.perf_counter()
        answer = call()
        torch.cuda.synchronize() if REAL else None
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def by_cpu_engine(call: Callable[[], object]) -> tuple[float, object]:
    with mock.patch.dict(os.environ, MONGE_GPU="0"):
        return timed(call)


def versus(ours: float, theirs: float | None, target: float = 0) -> str:
    if theirs is None:
        return "not run"
    if theirs == math.inf:
        return f"not reached, in calls of up to {_PATIENCE:g} s"
    return f"{times(theirs / ours, target)}, {duration(theirs)}"


def assignment() -> Table:
    yield ["uniform float32 costs", "kernel", "torch-linear-assignment", "CPU engine"]
    for shape in [(208, 300, 100), (208, 300, 300), (16, 900, 20), (5000, 10, 10)] if REAL else [(2, 4, 3)]:
        costs, theirs = torch.rand(shape, device=DEVICE), None

        def total(cols, costs=costs):
            return float((costs.gather(2, cols.clamp(min=0)[..., None])[..., 0].double() * (cols >= 0)).sum())

        def solve(costs=costs):
            return monge.assign_batch(costs).padded.cols

        (ours, cols), (host, expected) = timed(solve), by_cpu_engine(solve)
        assert math.isclose(total(cols), total(expected), rel_tol=1e-12)
        if find_spec("torch_linear_assignment"):
            from torch_linear_assignment import batch_linear_assignment

            theirs, found = timed(partial(batch_linear_assignment, costs))
            assert math.isclose(total(found), total(expected), rel_tol=1e-4)
        yield ["{:,} of {} × {}".format(*shape), duration(ours), versus(ours, theirs, 2), versus(ours, host)]


def matcher() -> Table:
    from transformers.loss.loss_for_object_detection import HungarianMatcher

    yield ["", "result", "kernels", "transformers", "CPU engine"]
    for images, count, most in [(8, 100, 14), (32, 100, 60), (32, 900, 14)] if REAL else [(2, 5, 2)]:
        with torch.device(DEVICE):
            outputs = {"logits": torch.randn(images, count, 92), "pred_boxes": torch.rand(images, count, 4)}
            sizes = torch.randint(1, most + 1, (images,)).tolist()
            targets = [{"class_labels": torch.randint(91, (size,)), "boxes": torch.rand(size, 4)} for size in sizes]
        module = monge.nn.HungarianMatcher(1, 5, 2)
        theirs, expected = timed(partial(HungarianMatcher(1, 5, 2), outputs, targets))
        torch.testing.assert_close(module(outputs, targets), expected)
        name = f"{images} images, {count} predictions, 1 to {most} objects"
        for result, method in ("lists", module), ("padded", module.padded):
            call = partial(method, outputs, targets)
            ours = timed(call)[0]
            yield [name, result, duration(ours), versus(ours, theirs, 10), versus(ours, by_cpu_engine(call)[0])]


def pairing() -> Table:
    yield ["noise to ten clusters", "kernel", "CPU engine"]
    for n, d in itertools.product((256, 1024, 4096), (2, 3072)) if REAL else [(5, 2)]:
        with torch.device(DEVICE):
            x, y = torch.randn(n, d), torch.randn(10, d)[torch.randint(10, (n,))] + 0.3 * torch.randn(n, d)
        (ours, order), (host, expected) = (time_it(partial(monge.pair, x, y)) for time_it in (timed, by_cpu_engine))
        assert math.isclose(*((x.double() - y[each]).square().sum() for each in (order, expected)), rel_tol=1e-11)
        yield [f"{n:,} of {d:,} numbers", duration(ours), versus(ours, host)]


def marginal_error(x, y, reg: float, prices) -> float:
    """Of the plan with the columns' prices given and the rows' best for them, by plain PyTorch in float64."""
    x, y, prices = x.double(), y.double(), prices.double().flatten()
    logs = (prices - y.square().sum(1)) / reg
    held = sum(torch.addmm(logs, rows, y.T, alpha=2 / reg).softmax(1).sum(0) for rows in x.split(2048))
    return float((held / len(x) - 1 / len(y)).abs().sum())


def flash_sinkhorn(x, y, reg: float, autotune: bool) -> Iterator[Ladder]:
    from flash_sinkhorn import SamplesLoss

    def solver(**options):
        loss = SamplesLoss(blur=reg**0.5, potentials=True, normalize=False, autotune=autotune, **options)
        return lambda: loss(x, y)[1]

    for tf32 in False, True:
        fixed = {"backend": "alternating", "use_epsilon_scaling": False, "eps": reg, "allow_tf32": tf32}
        yield (lambda k, fixed=fixed: solver(n_iters=round(4 * 1.5**k), **fixed)), 17
        yield (lambda k, tf32=tf32: solver(scaling=1 - 0.5 / 1.5**k, allow_tf32=tf32)), 15
    if x.shape[1] == 3:
        yield (lambda k: solver(backend="multiscale", tol=TOLERANCE * 2 / 2**k)), 5


def geomloss(x, y, reg: float) -> Iterator[Ladder]:
    from geomloss import SamplesLoss

    def solver(backend, k):  # its cost is half of ours
        options = {"scaling": 1 - 0.5 / 1.5**k, "backend": backend}
        loss = SamplesLoss(blur=(reg / 2) ** 0.5, potentials=True, debias=False, **options)
        return lambda: 2 * loss(x, y)[1]

    by_keops = ["online", *["multiscale"] * (x.shape[1] <= 3)] if find_spec("pykeops") else []
    for backend in ["tensorized"] * (len(x) <= 20_000) + by_keops:
        yield partial(solver, backend), 15


def fastest(ladders: Iterator[Ladder], error: Callable) -> float | None:
    """The least time at which any ladder reaches the tolerance."""
    best = None
    for solver, rungs in ladders:
        best = best or math.inf
        for rung in range(rungs):
            start = time.perf_counter()
            if error(solver(rung)()) <= TOLERANCE:
                enough = rung
                for part in (0.5, 0.25, 0.125) if rung else ():  # a whole rung would overcharge it by up to half
                    enough -= part * (error(solver(enough - part)()) <= TOLERANCE)
                best = min(best, timed(solver(enough), 3)[0])
                break
            if rung and time.perf_counter() - start > min(_PATIENCE, 2 * best + 0.2):
                break
    return best


def sinkhorn(autotune: bool = False) -> Table:
    flash = f"flash-sinkhorn, {'with' if autotune else 'without'} autotuning"
    yield [f"to a marginal error of {TOLERANCE:g}", "kernels", flash, "GeomLoss"]
    for n, d, share in [(10_000, 3, 0.01), (10_000, 64, 0.01), (50_000, 3, 0.01)] if REAL else [(8, 2, 0.5)]:
        x, y = torch.rand(n, d, device=DEVICE), torch.rand(n, d, device=DEVICE) ** 2
        reg = share * float((x - y).square().sum(1).mean())
        error = partial(marginal_error, x, y, reg)
        ours, result = timed(lambda x=x, y=y, reg=reg: monge.transport(monge.Points(x, y), reg=reg, tol=TOLERANCE))
        assert error(result.col_prices) <= TOLERANCE
        found = (
            fastest(flash_sinkhorn(x, y, reg, autotune), error) if REAL and find_spec("flash_sinkhorn") else None,
            fastest(geomloss(x, y, reg), error) if find_spec("geomloss") else None,
        )
        yield [
            f"{n:,} points in {d}-D, `reg` {share:g} of the mean",
            duration(ours),
            *(versus(ours, t, 2) for t in found),
        ]


TABLES = {"assignment": assignment, "matcher": matcher, "pairing": pairing, "sinkhorn": sinkhorn}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", action="append", choices=["tests", *TABLES], help="may be repeated")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks/gpu.md")
    parser.add_argument("--autotune", action="store_true", help="let flash-sinkhorn compile hundreds of kernels first")
    arguments = parser.parse_args()
    if arguments.write and (arguments.only or not REAL):
        parser.error("--write needs a CUDA device and a whole run")
    chosen, pages = arguments.only or ["tests", *TABLES], []
    tests = [sys.executable, "-m", "pytest", "-q", _TESTS, "--ignore", _TESTS / "test_compilation.py"]
    if "tests" in chosen and subprocess.run(tests).returncode:
        sys.exit("The kernels' tests failed, so nothing was timed.")
    os.environ["MONGE_GPU"] = "1"
    if not REAL:
        os.environ["TRITON_INTERPRET"] = "1"
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="triton")  # of lanes that are masked out
        mock.patch("monge.solve.entropic.streamed.FEWEST", 1).start()
    print("Peers not installed:", ", ".join(name for name in PEERS if not find_spec(name)) or "none")
    tables = TABLES | {"sinkhorn": partial(sinkhorn, arguments.autotune)}
    for name in filter(chosen.__contains__, tables):
        torch.manual_seed(2027)
        pages.append(markdown(list(tables[name]())))
        print(f"\n## {name}\n\n{pages[-1]}" if REAL else f"{name}: right in the interpreter; no figures", flush=True)
    if arguments.write:
        hardware = f"On {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}."
        publish("gpu", "\n\n".join([hardware, *pages]))


if __name__ == "__main__":
    main()
