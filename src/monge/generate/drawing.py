"""Sampling images or points a batch at a time, for whichever network draws them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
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
from monge.generate.images.canvas import Canvas, to_bytes
from monge.generate.labels import Classes
from monge.generate.saved import Saved
from monge.progress import Progress

_ON_A_SHEET = 100


class Drawn(NamedTuple):
    samples: Tensor
    places: Indices | None  # of the classes that they were drawn for, if any


class Named(NamedTuple):
    """Images on their way to files."""

    samples: Tensor
    names: Sequence[str]  # within a folder
    labels: Array | None


class Drawing(Saved):
    """A model that draws for labels."""

    form: Any
    classes: Classes

    @property
    def labels(self) -> list[Any]:
        """The labels, in sorted order."""
        return list(self.classes.labels)

    @abstractmethod
    def batches(self, n: int | None = None, *, given: Any = None, seed: int | None = None) -> Iterator[Drawn]: ...

    def _places(self, n: int | None, given: Any, random: np.random.Generator) -> Indices:
        if given is None:
            return self.classes.draw(count_of(n, None), random)
        labels, each = as_conditions(given)
        return self.classes.places(labels)[in_turn(n, len(labels), each)]


def as_conditions(given: Any) -> tuple[list[Any], bool]:
    """One condition or several as a list, and whether there is one for each sample."""
    if isinstance(given, dict | set):
        raise InputError(
            "This model has no columns to ask for. Give one condition, or a list with one for each sample."
        )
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


def write_drawn(
    model: Drawing, batches: Iterator[Drawn], n: int, path: str | PathLike[str], progress: Progress | None
) -> Path:
    """To a folder, with a subfolder for each label, or to a NumPy file; and the first ones to a contact sheet."""
    path = Path(path)
    check_target(path, [])
    if not count_of(n, None):
        raise InputError("There are no images to write. Ask for 1 or more.")
    first: list[Drawn] = []
    while sum(len(each.samples) for each in first) < min(n, _ON_A_SHEET):
        first.append(next(batches))
    write_named(_numbered(chain(first, batches), n, model.labels, progress), model.form, path)
    pixels = to_bytes(torch.cat([each.samples for each in first])[:_ON_A_SHEET])
    if first[0].places is not None:
        pixels = pixels[np.concatenate([each.places for each in first])[:_ON_A_SHEET].argsort(kind="stable")]
    write_sheet(pixels, sheet_for(path))
    return sheet_for(path)


def write_named(batches: Iterable[Named], canvas: Canvas, path: Path) -> None:
    """To a NumPy file or a folder. For the path of a contact sheet there is nothing to write."""
    if is_array_file(path):
        images, labels = zip(*((canvas.array(each.samples), each.labels) for each in batches), strict=True)
        write_arrays(path, images=np.concatenate(images), labels=None if labels[0] is None else np.concatenate(labels))
    elif path != sheet_for(path):
        write_folder(
            chain.from_iterable(zip(each.names, to_bytes(each.samples), strict=True) for each in batches), path
        )


def numbered_name(place: int, count: int) -> str:
    return f"{place + 1:0{len(str(count))}}.png"


def _numbered(batches: Iterable[Drawn], count: int, labels: list[Any], progress: Progress | None) -> Iterator[Named]:
    folders = [_folder_name(str(label)) for label in labels]
    done = 0
    for samples, places in batches:
        names = [numbered_name(done + place, count) for place in range(len(samples))]
        if places is not None:
            names = [f"{folders[place]}/{name}" for place, name in zip(places, names, strict=True)]
        yield Named(samples, names, None if places is None else np.array(labels)[places])
        done += len(samples)
        if progress:
            progress("Writing images", done, count)


def _folder_name(label: str) -> str:
    """A label stays one visible folder, whatever it holds."""
    name = "".join(each if each.isalnum() else quote(each, safe=" ,()+&'") for each in label) or "%"
    return "%2E" + name[1:] if name[0] == "." else name
