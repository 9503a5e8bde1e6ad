"""Training images with their labels and captions, of which each worker reads only its own share."""

from dataclasses import replace
from typing import Any

import numpy as np

from monge.arrays import Array
from monge.errors import InputError
from monge.files.images import find_images
from monge.files.options import Reading
from monge.generate.dataset import FEWEST, Dataset
from monge.generate.images.annotations import read_captions, read_labels
from monge.generate.images.canvas import Canvas, as_tensor
from monge.generate.job import Job
from monge.generate.labels import Classes


def read_collection(
    source: Any,
    labels: Any,
    captions: Any,
    size: int | tuple[int, int] | None,
    job: Job,
    reading: Reading | None = None,
) -> Dataset:
    """`labels` and `captions` are None for the source's own, and False for none. `reading` is for a captions file."""
    found, workers = find_images(source), job.workers
    count, canvas = len(found.items), Canvas.of(source, found, size)
    texts, notes = read_captions(source, found, captions, reading)
    known = read_labels(source, found, labels, bool(texts))
    _check_count(count // workers.count, workers.count)

    own = np.sort(np.random.default_rng(job.seed).permutation(count)[workers.rank :: workers.count])
    images = canvas.convert(replace(found, labels=np.arange(count), notes=[]).take(own), job.progress)
    pixels, rows = images.items, np.asarray(images.labels)  # the labels carry each image's position through reading
    _check_count(min(workers.gather(len(rows))), workers.count)
    if not isinstance(found.items, np.ndarray) and all(workers.gather(_is_grey(pixels))):
        pixels, canvas = pixels[..., :1], replace(canvas, channels=1, channel_axis=None)
    if not any(workers.gather(any((each != pixels[0]).any() for each in pixels))):
        raise InputError(
            "All the images are the same, so there is nothing to learn. Check that they were read rightly."
        )

    classes, places = Classes.of(None if known is None else known[rows], len(rows), workers)
    notes = found.notes + [note for each in workers.gather(images.notes) for note in each] + notes
    if scaled := sum(workers.gather(images.resized)):
        shape = f"{canvas.width} × {canvas.height}"
        notes.append(
            f"{scaled:,} {'image was' if scaled == 1 else 'images were'} scaled, and cropped if need be, to {shape}."
        )
    place = {row: k for k, row in enumerate(rows.tolist())}
    captioned = [(place[k], text) for k, text in texts if k in place]
    if texts:
        _check_count(min(workers.gather(len(dict(captioned)))), workers.count, "images with captions")
    return Dataset(canvas, as_tensor(pixels), classes, places, notes, captioned)


def _check_count(each: int, workers: int, noun: str = "readable images") -> None:
    if each < FEWEST:
        share = f" for each of {workers} workers" * (workers > 1)
        raise InputError(f"A model needs at least {FEWEST} {noun}{share}, and has {each}.")


def _is_grey(pixels: Array) -> bool:
    return all((each == each[..., :1]).all() for each in pixels)
