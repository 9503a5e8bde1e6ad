"""The training loop: it stops by itself on held-out data, keeps to a time budget and can be resumed."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from monge.generate.checkpoint import Checkpoint
from monge.generate.optimizer import Soap

Progress = Callable[[str, int, int], None]

_WARM_UP = 20  # steps
_COOLING = 0.6  # the last share of the run, over which the rate falls to 0
_AVERAGED = 8  # the kept weights average about the last 1/8 of the steps


class Task(Protocol):
    """What a network is to learn."""

    name: str
    steps: int  # at most
    rate: float
    slack: float  # a held-out loss that is above the best by less than this share is noise
    decay: float  # of the weights

    def loss(self, network: nn.Module, step: int) -> Tensor:
        """The loss on one batch, which depends on `step` and on no earlier call."""

    def held_out_loss(self, network: nn.Module) -> float: ...


@dataclass
class Run:
    """How far training went."""

    steps: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float = math.inf
    stopped: str = ""  # "converged", "steps" or "time"


def train(network: nn.Module, task: Task, seconds: float, checkpoint: Checkpoint, progress: Progress | None) -> Run:
    """Train `network`, and leave in it the running average of its weights that did best on held-out data."""
    live, average = copy.deepcopy(network), copy.deepcopy(network)
    optimizer = Soap(live.parameters(), task.decay)
    state = dict(optimizer.state)
    for role, module in {"live": live, "average": average, "best": network}.items():
        state |= {f"{role}.{name}": weight.data for name, weight in module.named_parameters()}
    run = Run(**checkpoint.restore(task.name, state))
    started, next_look = time.monotonic() - run.seconds, _next_look(run.steps)
    while not run.stopped:
        run.steps += 1
        run.seconds = time.monotonic() - started
        done = min(max((run.steps - 1) / task.steps, run.seconds / max(seconds, 1e-9)), 1)
        task.loss(live, run.steps).backward()
        nn.utils.clip_grad_norm_(live.parameters(), 1.0)
        optimizer.step(run.steps, task.rate * min(run.steps / _WARM_UP, 1, (1 - done) / _COOLING))
        for mean, weight in zip(average.parameters(), live.parameters(), strict=True):
            mean.data.lerp_(weight.data, min(1, _AVERAGED / run.steps))
        run.stopped = "steps" if run.steps >= task.steps else "time" if done == 1 else ""
        if run.stopped or run.steps >= next_look:
            with torch.no_grad():
                loss = task.held_out_loss(average)
            if loss < run.best_loss + task.slack * abs(loss):
                network.load_state_dict(average.state_dict())
            if loss < run.best_loss:
                run.best_loss, run.best_step = loss, run.steps
            elif run.steps > 1.5 * run.best_step + 60:
                run.stopped = "converged"
            next_look = _next_look(run.steps)
            checkpoint.keep(task.name, asdict(run), state)
        if progress and run.steps % 10 == 0:
            progress(task.name, round(1000 * done), 1000)
    if not math.isfinite(run.best_loss):
        raise ValueError("Training gave no finite loss. Look for extreme values in the data, or try another seed.")
    return run


def _next_look(step: int) -> int:
    return step + min(max(step // 8, 10), 200)
