"""What every kind of fit is told: its seed, its budget, and where it runs and reports."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from monge.arrays import Array
from monge.errors import InputError, option
from monge.files.write import check_outputs
from monge.generate.checkpoint import Checkpoint
from monge.generate.layers import choose_device, plain_torch
from monge.generate.training import Run, Split, Task, train
from monge.generate.workers import ALONE, Workers
from monge.progress import Progress, progress_bar

TABLE_SECONDS, IMAGE_SECONDS = 300.0, 1200.0


@dataclass(frozen=True)
class Job:
    seed: int
    seconds: float
    deadline: float
    steps: int | None  # for each network, in place of the default
    path: Path | None  # of the checkpoint
    device: torch.device
    progress: Progress | None
    workers: Workers

    @classmethod
    @contextmanager
    def started(
        cls, seed: int, seconds: float, steps: int | None, checkpoint: str | PathLike[str] | None, device: str | None,
        progress: Progress | None, workers: Workers = ALONE,
    ) -> Iterator[Self]:  # fmt: skip
        """Check the settings and start the clock. Without `progress`, a terminal gets a bar."""
        for name, value in {"seconds": seconds, "steps": steps}.items():
            if value is not None and not value > 0:
                raise InputError(f"{option(name)} is {value}. Give a number above 0.")
        if seed < 0:
            raise InputError(f"{option('seed')} is {seed}. Give a number from 0 up.")
        path = None if checkpoint is None or workers.rank else Path(checkpoint)
        check_outputs([path] if path else [], [])
        job = cls(seed, seconds, time.monotonic() + seconds, steps, path, choose_device(device), progress, workers)
        quiet = progress or workers.rank
        with nullcontext(progress) if quiet else progress_bar() as report, plain_torch():
            yield replace(job, progress=report)

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def own_seed(self) -> int:
        """For this worker's batches."""
        return self.seed * self.workers.count + self.workers.rank

    def checkpoint(self, settings: object, *data: Array) -> Checkpoint:
        """It resumes only what was trained with the same settings and data."""
        digest = hashlib.sha256(f"{self.seed} {self.steps} {self.workers.count} {settings}".encode())
        for array in data:
            digest.update(np.ascontiguousarray(array).data)
        return Checkpoint(self.path, "".join(self.workers.gather(digest.hexdigest())))

    def train(self, network: torch.nn.Module, task: Task, checkpoint: Checkpoint, share: float) -> Run:
        """With this share of the time that is left. To be a little late is better than an untrained network."""
        return train(network, task, max(share * self.left, self.seconds / 10), checkpoint, self.progress, self.workers)

    def record(self, splits: Sequence[Split], checkpoint: Checkpoint, runs: Mapping[str, Run]) -> dict[str, Any]:
        """A model's `training`."""
        trained, held_out = (sum(self.workers.gather(sum(map(len, rows)))) for rows in zip(*splits, strict=True))
        found = {"rows": trained, "held_out": held_out, "seed": self.seed, "resumed": checkpoint.resumed}
        return found | {"workers": self.workers.count, "runs": {name: asdict(run) for name, run in runs.items()}}


def generator(*keys: int) -> torch.Generator:
    """Random numbers that depend on these keys alone."""
    return torch.Generator().manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))
