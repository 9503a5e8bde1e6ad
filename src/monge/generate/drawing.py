"""Sampling images or points a batch at a time, for whichever network draws them."""

import operator
from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Array, Indices
from monge.errors import InputError
from monge.files import write_images
from monge.generate.images.canvas import Canvas, to_bytes
from monge.generate.labels import Classes
from monge.generate.saved import Saved
from monge.progress import Progress

_PIXELS_AT_ONCE = 250_000


class Drawn(NamedTuple):
    samples: Tensor
    places: Indices | None  # of the classes that they were drawn for, if any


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
        labels, each = listed(given)
        return self.classes.places(labels)[in_turn(n, len(labels), each)]


def listed(given: Any) -> tuple[list[Any], bool]:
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
    count = operator.index(conditions if n is None else n)  # type: ignore[arg-type]
    if count < 0:
        raise InputError(f"`n` is {count}. Ask for 0 samples or more.")
    if conditions not in (None, 1, count):
        raise InputError(f"There are {conditions:,} conditions, which give one sample each, and not {count:,}.")
    return count


def slices(count: int, form: Any) -> Iterator[slice]:
    """At least one, so that no samples still have a shape."""
    size = max(_PIXELS_AT_ONCE // (form.height * form.width), 1) if isinstance(form, Canvas) else 8192
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


def noise(count: int, size: int, random: np.random.Generator, device: torch.device) -> Tensor:
    return torch.as_tensor(random.standard_normal((count, size), np.float32), device=device)


def write_drawn(
    batches: Iterator[Drawn], count: int, canvas: Canvas, labels: list[Any], path: str | PathLike[str],
    progress: Progress | None = None,
) -> Path:  # fmt: skip
    """To a folder, with a subfolder for each label, or to a NumPy file; and the first ones to a contact sheet."""
    path = Path(path)
    first: list[Drawn] = []
    if not count:
        raise InputError("There are no images to write. Ask for 1 or more.")
    while sum(len(each.samples) for each in first) < min(count, write_images.ON_A_SHEET):
        first.append(next(batches))
    sheet, batches = write_images.sheet_for(path), chain(first, batches)
    if write_images.is_array_file(path):
        parts = [(canvas.array(each.samples), each.places) for each in batches]
        known = None if parts[0][1] is None else np.array(labels)[np.concatenate([part[1] for part in parts])]
        write_images.write_arrays(path, images=np.concatenate([part[0] for part in parts]), labels=known)
    elif path != sheet:
        write_images.write_folder(_named(batches, count, labels, progress), path)
    pixels = to_bytes(torch.cat([each.samples for each in first])[: write_images.ON_A_SHEET])
    if first[0].places is not None:
        pixels = pixels[np.concatenate([each.places for each in first])[: len(pixels)].argsort(kind="stable")]
    write_images.write_sheet(pixels, sheet)
    return sheet


def _named(
    batches: Iterator[Drawn], count: int, labels: list[Any], progress: Progress | None
) -> Iterator[tuple[str, Array]]:
    folders, done = [_folder_name(str(label)) for label in labels], 0
    for samples, places in batches:
        for k, pixels in enumerate(to_bytes(samples)):
            done += 1
            yield f"{'' if places is None else folders[places[k]] + '/'}{done:0{len(str(count))}}.png", pixels
        if progress:
            progress("Writing images", done, count)


def _folder_name(label: str) -> str:
    """A label stays one visible folder, whatever it holds."""
    name = "".join(each if each.isalnum() else quote(each, safe=" ,()+&'") for each in label) or "%"
    return "%2E" + name[1:] if name[0] == "." else name
