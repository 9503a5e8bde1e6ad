"""The training loop: it stops by itself on held-out data, keeps to a time budget, and can be resumed and shared."""

import copy
import math
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from monge.arrays import Indices
from monge.errors import InputError
from monge.generate.checkpoint import Checkpoint
from monge.generate.optimizer import Soap
from monge.generate.workers import ALONE, Workers
from monge.progress import Progress

Split = tuple[Indices, Indices]  # rows to train on, and rows to judge by

_WARM_UP = 20  # steps
_COOLING = 0.6  # the last share of the run, over which the rate falls to 0
_AVERAGED = 8  # the kept weights average about the last 1/8 of the steps
_MOST_FAILED = 10  # steps in a row whose gradient is not finite
_MOST_HELD_OUT = 1500
_PATIENCE, _PATIENT_STEPS = 1.5, 60  # training stops at so many times the steps to its best loss, and so many more


class Task(ABC):
    """What a network is to learn."""

    name: str
    steps: int  # at most
    rate: float
    slack: float  # a held-out loss that is above the best by less than this share is noise
    decay: float  # of the weights
    momentum = 0.9  # a game needs less
    converges = True  # or the held-out loss may rise for long and then fall again

    @abstractmethod
    def loss(self, network: Any, step: int) -> Tensor:
        """The loss on one batch, which depends on `step` and on no earlier call."""

    @abstractmethod
    def held_out_loss(self, network: Any) -> float: ...


@dataclass
class Run:
    """How far training went."""

    steps: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float = math.inf
    stopped: str = ""  # "converged", "steps", "time" or "diverged"


def train(
    network: nn.Module, task: Task, seconds: float, checkpoint: Checkpoint, progress: Progress | None,
    workers: Workers = ALONE,
) -> Run:  # fmt: skip
    """Train `network`, and leave in it the running average of its weights that did best on held-out data.

    Raises:
        ValueError: Training diverged before its rate began to fall. Later, the best weights are kept.
    """
    live, average = copy.deepcopy(network).train(), copy.deepcopy(network.eval())
    optimizer = Soap(live.parameters(), task.decay, task.momentum)
    state = dict(optimizer.state)
    for role, module in {"live": live, "average": average, "best": network}.items():
        state |= {
            f"{role}.{name}": weight for name, weight in module.state_dict().items() if weight.is_floating_point()
        }
    run = Run(**workers.first(checkpoint.restore(task.name, state)))
    workers.follow(state.values())
    started = time.monotonic() - run.seconds
    next_look = _next_look(run.steps)
    failed = 0
    while not run.stopped:
        run.steps += 1
        run.seconds = time.monotonic() - started
        with torch.enable_grad():
            task.loss(live, run.steps).backward()
        gradients = [weight.grad for weight in live.parameters() if weight.grad is not None]
        used = gradients[0].new_tensor(min(run.seconds / max(seconds, 1e-9), 1))
        workers.average([used, *gradients])
        done = min(max((run.steps - 1) / task.steps, float(used) + 1e-6), 1)
        if nn.utils.clip_grad_norm_(live.parameters(), 1.0).isfinite():
            failed = 0
            optimizer.step(run.steps, task.rate * min(run.steps / _WARM_UP, 1, (1 - done) / _COOLING))
        else:
            failed += 1
            live.zero_grad()
        if failed == _MOST_FAILED and done < 1 - _COOLING:
            raise _diverged(task, run)
        for mean, weight in zip(average.parameters(), live.parameters(), strict=True):
            mean.data.lerp_(weight.data, min(1, _AVERAGED / run.steps))
        ends = {"diverged": failed == _MOST_FAILED, "steps": run.steps >= task.steps, "time": done == 1}
        run.stopped = next((reason for reason, reached in ends.items() if reached), "")
        if run.stopped or run.steps >= next_look:
            workers.follow(state.values())  # unlike machines round differently, and would drift apart
            _look(network, average, task, run, workers)
            next_look = _next_look(run.steps)
            checkpoint.keep(task.name, asdict(run), state)
        if progress and run.steps % 10 == 0:
            progress(task.name, round(1000 * done), 1000)
    if not math.isfinite(run.best_loss):
        raise _diverged(task, run)
    return run


def _look(best: nn.Module, average: nn.Module, task: Task, run: Run, workers: Workers) -> None:
    """Keep the averaged weights unless they are clearly worse, and stop once they have long been no better."""
    with torch.no_grad():
        loss = float(np.mean(workers.gather(task.held_out_loss(average))))
    if loss < run.best_loss + task.slack * abs(loss):
        best.load_state_dict(average.state_dict())
    if loss < run.best_loss:
        run.best_loss, run.best_step = loss, run.steps
    elif task.converges and run.steps > _PATIENCE * run.best_step + _PATIENT_STEPS:
        run.stopped = "converged"


def _diverged(task: Task, run: Run) -> InputError:
    return InputError(
        f"{task.name} diverged: its loss was no longer finite at step {run.steps:,}. Look for extreme values in the "
        "data, or try another seed."
    )


def _next_look(step: int) -> int:
    return step + min(max(step // 8, 10), 200)


def hold_out(states: Indices, seed: int, most: int = _MOST_HELD_OUT, subjects: Indices | None = None) -> Split:
    """Rows to train on, which have every value of each column of `states`, and rows to judge by.

    The rows of one of the `subjects` stay together.
    """
    random = np.random.default_rng([seed, 6])
    order = random.permutation(len(states))
    turns = np.arange(len(order))
    if subjects is not None:
        turns = random.permutation(subjects.max() + 1)[subjects[order]]
    wanted = min(max(len(order) // 10, min(len(order) // 5, 100)), most)
    held = turns <= np.sort(turns)[wanted - 1] if wanted else np.zeros(len(order), bool)
    for column in states[order].T:
        held &= ~np.isin(turns, turns[held & ~np.isin(column, column[~held])])
    if not held.any() or held.all():
        _, values, counts = np.unique(states[order, 0], return_inverse=True, return_counts=True)
        held = turns == turns[counts[values].argmax()]
    return order[~held], order[held]
