"""Sampling images or points a batch at a time, for whichever network draws them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Array, Indices
from monge.errors import InputError
from monge.files.write_images import check_target, is_array_file, sheet_for, write_arrays, write_folder, write_sheet
from monge.generate.dataset import slices
from monge.generate.images.canvas import Canvas, to_bytes
from monge.generate.labels import Classes
from monge.generate.saved import Saved
from monge.progress import Progress

_ON_A_SHEET = 100


class Drawn(NamedTuple):
    batches: Iterator[Tensor]
    places: Indices | None  # of the classes that they are drawn for, if any


class Drawing(Saved):
    """A model that draws for labels."""

    form: Any
    classes: Classes

    @property
    def labels(self) -> list[Any]:
        """The labels, in sorted order."""
        return list(self.classes.labels)

    def _places(self, n: int | None, given: Any, random: np.random.Generator) -> Indices:
        if given is None:
            return self.classes.draw(count_of(n, None), random)
        labels, each = as_conditions(given)
        return self.classes.places(labels)[in_turn(n, len(labels), each)]


def as_conditions(given: Any) -> tuple[list[Any], bool]:
    """One condition or several as a list, and whether there is one for each sample."""
    if isinstance(given, dict | set):
        raise InputError("This model has no columns to ask for. Give one condition, or a list with one a sample.")
    values = given.tolist() if hasattr(given, "tolist") else given
    values = values.to_list() if hasattr(values, "to_list") else values
    each = isinstance(values, list | tuple | range)
    return list(values) if each else [values], each


def in_turn(n: int | None, conditions: int, one_each: bool) -> Indices:
    """The condition of each sample."""
    return np.resize(np.arange(conditions), count_of(n, conditions if one_each else None))


def count_of(n: int | None, conditions: int | None) -> int:
    if n is None and conditions is None:
        raise InputError("Say how many samples to draw.")
    count = conditions if n is None else n
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"`n` is {count}. Ask for a whole number of samples, 0 or more.")
    if conditions not in (None, 1, count):
        raise InputError(f"There are {conditions:,} conditions, which give one sample each, and not {count:,}.")
    return int(count)


def noise(count: int, size: int, random: np.random.Generator, device: torch.device) -> Tensor:
    return torch.as_tensor(random.standard_normal((count, size), np.float32), device=device)


def write_drawn(model: Drawing, drawn: Drawn, n: int, path: str | PathLike[str], progress: Progress | None) -> Path:
    """To a folder, with a subfolder for each label, or to a NumPy file; and the first ones to a contact sheet."""
    path = Path(path)
    check_target(path, [])
    if not count_of(n, None):
        raise InputError("There are no images to write. Ask for 1 or more.")
    batches = _reported(drawn.batches, n, progress)
    first = [next(batches) for _ in slices(min(n, _ON_A_SHEET), model.form.shape)]
    shown = to_bytes(torch.cat(first)[:_ON_A_SHEET])
    names, labels = numbered_names(n), None
    if drawn.places is not None:
        folders = [_folder_name(str(label)) for label in model.labels]
        names = (f"{folders[place]}/{name}" for place, name in zip(drawn.places, names, strict=True))
        labels = np.array(model.labels)[drawn.places]
        shown = shown[drawn.places[:_ON_A_SHEET].argsort(kind="stable")]
    write_batches(chain(first, batches), names, labels, model.form, path)
    write_sheet(shown, sheet_for(path))
    return sheet_for(path)


def write_batches(
    batches: Iterable[Tensor], names: Iterable[str], labels: Array | None, canvas: Canvas, path: Path
) -> None:
    """To a NumPy file with the labels, or to a folder under the names. For a contact sheet there is nothing to do."""
    if is_array_file(path):
        write_arrays(path, images=np.concatenate([canvas.array(batch) for batch in batches]), labels=labels)
    elif path != sheet_for(path):
        write_folder(zip(names, chain.from_iterable(map(to_bytes, batches)), strict=True), path)


def numbered_names(count: int) -> Iterator[str]:
    return (f"{number:0{len(str(count))}}.png" for number in range(1, count + 1))


def _reported(batches: Iterable[Tensor], count: int, progress: Progress | None) -> Iterator[Tensor]:
    done = 0
    for batch in batches:
        yield batch
        done += len(batch)
        if progress:
            progress("Writing images", done, count)


def _folder_name(label: str) -> str:
    """A label stays one visible folder, whatever it holds."""
    name = "".join(each if each.isalnum() else quote(each, safe=" ,()+&'") for each in label) or "%"
    return "%2E" + name[1:] if name[0] == "." else name
