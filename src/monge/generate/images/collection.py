"""Training images with their labels and captions, of which each worker reads only its own share."""

from dataclasses import replace
from typing import Any

import numpy as np

from monge.errors import InputError, option
from monge.files.captions import with_listed_labels
from monge.files.images import Images, find_images
from monge.files.options import Reading
from monge.files.sources import is_path
from monge.generate.dataset import FEWEST, Dataset
from monge.generate.images.annotations import read_captions, read_labels
from monge.generate.images.canvas import Canvas, Size, as_tensor
from monge.generate.job import Job
from monge.generate.labels import Classes
from monge.generate.workers import Workers


def read_collection(source: Any, labels: Any, captions: Any, size: Size, job: Job, reading: Reading) -> Dataset:
    """`labels` and `captions` are None for the source's own, and False for none. `reading` is for their files."""
    workers = job.workers
    found = find_images(source)
    if reading and not found.tables and not is_path(captions):
        raise InputError(f"{option(next(iter(reading)))} is for a table, and these images have none. Leave it out.")
    if labels is None and captions is not None:  # the folder's own table was not asked for, so it may be unusable
        found = with_listed_labels(found, reading)
    texts, caption_notes = read_captions(found, captions, reading)
    known = read_labels(found, labels, bool(texts), reading)

    count = len(found.items)
    _check_count(count // workers.count, workers)
    canvas = Canvas.of(source, found, size)
    own = np.sort(np.random.default_rng(job.seed).permutation(count)[workers.rank :: workers.count])
    numbered = replace(found, labels=np.arange(count))  # so that each image's position comes through decoding
    canvas, images = decode_for_training(canvas, numbered.take(own), job)
    positions = np.asarray(images.labels)

    classes, places = Classes.of(None if known is None else known[positions], len(positions), workers)
    row_at = {position: row for row, position in enumerate(positions.tolist())}
    captioned = [(row_at[position], text) for position, text in texts if position in row_at]
    if texts:
        _check_count(len(dict(captioned)), workers, "images with captions")
    return Dataset(canvas, as_tensor(images.items), classes, places, images.notes + caption_notes, captioned)


def decode_for_training(canvas: Canvas, found: Images, job: Job) -> tuple[Canvas, Images]:
    """This worker's images as bytes, with every worker's notes. The canvas turns grey if all files are."""
    workers = job.workers
    images = canvas.convert(found, job.progress)
    pixels = images.items
    _check_count(len(pixels), workers)
    if not found.is_array and all(workers.gather(all((each == each[..., :1]).all() for each in pixels))):
        pixels = pixels[..., :1]
        canvas = replace(canvas, channels=1, channel_axis=None)
    if not any(workers.gather(any((each != pixels[0]).any() for each in pixels))):
        raise InputError("All the images are the same, so there is nothing to learn. Check how they were read.")
    notes = list(dict.fromkeys(note for each in workers.gather(images.notes) for note in each))
    if scaled := sum(workers.gather(images.resized)):
        subject = "1 image was" if scaled == 1 else f"{scaled:,} images were"
        notes.append(f"{subject} scaled, and cropped if need be, to {canvas.width} × {canvas.height}.")
    return canvas, replace(images, items=pixels, notes=notes)


def _check_count(own: int, workers: Workers, noun: str = "readable images") -> None:
    if (fewest := min(workers.gather(own))) < FEWEST:
        share = f" for each of {workers.count} workers" if workers.count > 1 else ""
        raise InputError(f"A model needs at least {FEWEST} {noun}{share}, and has {fewest}.")
