"""The state of unfinished training, kept in a file so that it can go on."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from torch import Tensor

from monge.errors import InputError
from monge.generate import file

_SECONDS_BETWEEN_WRITES = 10


class Checkpoint:
    """Writes now and then, and when the block that it guards fails. With no path it does nothing.

    A file is resumed only if it has the same `fingerprint` of data and settings.
    """

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self.path, self.fingerprint, self.written = path, fingerprint, time.monotonic()
        self.runs: dict[str, Any] = {}
        self.tensors: dict[str, Tensor] = {}
        if path and path.exists():
            description, tensors = file.read(path)
            if description["kind"] != "checkpoint":
                raise InputError(f"{path} is a model, and would be overwritten. Give the checkpoint another name.")
            if description["fingerprint"] == fingerprint:
                self.runs, self.tensors = description["runs"], tensors
        self.resumed = bool(self.runs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error:
            self._write()
        elif self.path:
            self.path.unlink(missing_ok=True)

    def restore(self, task: str, state: Mapping[str, Tensor]) -> dict[str, Any]:
        """Fill `state` with what was kept for this task, and return how far it had come."""
        for name, tensor in state.items() if task in self.runs else ():
            tensor.copy_(self.tensors[f"{task}/{name}"])
        return dict(self.runs.get(task, {}))

    def keep(self, task: str, run: Mapping[str, Any], state: Mapping[str, Tensor]) -> None:
        if self.path and math.isfinite(run["best_loss"]):
            copies = {f"{task}/{name}": tensor.clone() for name, tensor in state.items()}
            self.runs, self.tensors = self.runs | {task: run}, self.tensors | copies
            if time.monotonic() > self.written + _SECONDS_BETWEEN_WRITES:
                self._write()

    def _write(self) -> None:
        if self.path and self.runs:
            file.write(self.path, "checkpoint", {"fingerprint": self.fingerprint, "runs": self.runs}, self.tensors)
            self.written = time.monotonic()
