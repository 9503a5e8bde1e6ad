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

    A file is resumed if it has the same `fingerprint` of data and settings. Any other is refused, and left as it is.
    """

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self.path = path
        self.fingerprint = fingerprint
        self.written = time.monotonic()
        self.runs: dict[str, Any] = {}
        self.tensors: dict[str, Tensor] = {}
        if path and path.exists():
            description, tensors = file.read(path)
            if description["kind"] != "checkpoint":
                raise InputError(f"{path} is a model, and would be overwritten. Give the checkpoint another name.")
            if description["fingerprint"] != fingerprint:
                raise InputError(
                    f"{path} holds unfinished training on other data or with other settings. Run that fit again to "
                    "finish it, or delete or rename the file."
                )
            self.runs = description["runs"]
            self.tensors = tensors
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
        if task not in self.runs:
            return {}
        for name, tensor in state.items():
            tensor.copy_(self.tensors[f"{task}/{name}"])
        return dict(self.runs[task])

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
