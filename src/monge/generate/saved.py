"""What every model does alike: it goes into one file, and shows a summary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from monge.files.write import check_outputs
from monge.generate import file
from monge.views import view


class Saved(ABC):
    kind: ClassVar[str]  # in its file; a type checker tells the models apart by it

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file at `path`, whole or not at all."""
        check_outputs([Path(path)], [])
        file.write(Path(path), self.kind, *self.to_saved())

    @abstractmethod
    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
        """The description and the tensors."""

    @classmethod
    @abstractmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self: ...

    def __repr__(self) -> str:
        return view("model").as_text(self)  # type: ignore[no-any-return]
