"""`translate`: from two unpaired sets to the translation between them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from monge.errors import InputError
from monge.files.images import holds_images
from monge.generate.checkpoint import Checkpoint
from monge.generate.dataset import Dataset
from monge.generate.images.canvas import Canvas
from monge.generate.images.codec import Codec, learn_codec
from monge.generate.images.collection import read_collection
from monge.generate.job import IMAGE_SECONDS, TABLE_SECONDS, Job
from monge.generate.labels import Classes, listing
from monge.generate.layers import seeded
from monge.generate.points import Axes, in_one_geometry, is_coordinate, is_key
from monge.generate.tables.wishes import find_name
from monge.generate.training import Run, Split, hold_out
from monge.generate.translation.model import Bridge, Translation
from monge.generate.translation.task import BridgeTask
from monge.measure.wasserstein import wasserstein
from monge.progress import Progress
from monge.table.frame import as_frame

_MOST_REVIEWED = 1000


def translate(
    source: Any,
    target: Any,
    *,
    cycle: Literal["data", "code"] = "code",
    columns: Sequence[Any] | None = None,
    size: int | tuple[int, int] | None = None,
    seed: int = 0,
    seconds: float | None = None,
    steps: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> Translation:
    """Learn to turn samples of one set into samples of another, and back, with as little change as will do.

    Args:
        source, target: Two sets of points or two sets of images, as `fit` takes them, in any order and of any sizes.
        cycle: Where the error of the round trip is measured while training: in pixels or the columns' own units, or in
            the codes.
        columns: The coordinates, for tables. The default is every column of numbers that both have, but identifiers.
        size, seed, seconds, steps, checkpoint, device, progress: As for `fit`.

    Raises:
        ValueError: A set is too small or not finite, or the two are not of one kind.
    """
    if cycle not in ("data", "code"):
        raise InputError(f"`cycle` is {cycle!r}. Give 'data' or 'code'.")
    images = holds_images(source)
    if images != holds_images(target):
        raise InputError("One set holds images and the other does not. Give two sets of images, or two of points.")
    if (columns if images else size) is not None:
        raise InputError("`columns` is for points and `size` is for images. Leave out the one that does not apply.")
    seconds = (IMAGE_SECONDS if images else TABLE_SECONDS) if seconds is None else seconds
    with Job.started(seed, seconds, steps, checkpoint, device, progress) as job:
        sides = _image_sides(source, target, size, job) if images else _point_sides(source, target, columns)
        return _learn(sides, cycle, job)


def _learn(sides: list[Dataset], cycle: str, job: Job) -> Translation:
    splits = [hold_out(side.places[:, None], job.seed, _MOST_REVIEWED) for side in sides]
    with job.checkpoint(cycle, *(side.samples.numpy() for side in sides)) as kept:
        runs, codec, noise = {}, None, 0.0
        if isinstance(sides[0].form, Canvas):
            codec, runs["codec"] = _shared_codec(sides, splits, job, kept)
            noise = codec.noise / math.sqrt(codec.sizes.code)
        codes = [codec.each(codec.encode, side.samples) if codec else side.samples.to(job.device) for side in sides]
        size, steps = codes[0].shape[1], 4 if codec else 8
        with seeded(job.seed):
            bridge = Bridge(size, min(max(4 * size, 64), 256), steps, codec.sizes if codec else None).to(job.device)
        if codec:
            bridge.codec = codec.requires_grad_(False)
            bridge.means.copy_(torch.stack([each.mean(0) for each in codes]))
            bridge.scale.copy_((sum(each.var(0).mean() for each in codes) / 2 + noise**2) ** 0.5)
        codes = [(each - mean) / bridge.scale for each, mean in zip(codes, bridge.means, strict=True)]
        task = BridgeTask(bridge, sides, codes, splits, noise / float(bridge.scale), cycle, job)
        runs["flow"] = job.train(bridge.flow, task, kept, 0.9)
        record = job.record(splits, kept, runs)
        quality = {name: _quality(bridge, sides, splits, side) for side, name in enumerate(("forward", "backward"))}
    forms: Any = tuple(side.form for side in sides)
    return Translation(forms, bridge, cycle, list(dict.fromkeys(sides[0].notes + sides[1].notes)), record, quality)


def _shared_codec(sides: list[Dataset], splits: list[Split], job: Job, checkpoint: Checkpoint) -> tuple[Codec, Run]:
    samples = torch.cat([side.samples for side in sides])
    both = Dataset(sides[0].form, samples, *Classes.of(None, len(samples)))
    training, held_out = (np.r_[first, second + len(sides[0].samples)] for first, second in zip(*splits, strict=True))
    return learn_codec(both, (np.random.default_rng(job.seed).permutation(training), held_out), job, checkpoint, 0.65)


def _point_sides(source: Any, target: Any, columns: Sequence[Any] | None) -> list[Dataset]:
    frames = first, second = as_frame(source, "source"), as_frame(target, "target")
    if "numpy" in (first.library, second.library) and first.names != second.names:
        raise InputError(
            f"The sets have {len(first.columns)} and {len(second.columns)} columns. Give two arrays of one width, or "
            "two tables with named columns."
        )
    shared = [column.name for column in first if is_coordinate(column) and column.name in second]
    shared = [name for name in shared if not (is_key(first, name) or is_key(second, name))]
    named = [columns] if isinstance(columns, str) else columns
    names = shared if named is None else list(dict.fromkeys(find_name(first.names, key, "source") for key in named))
    if not names:
        raise InputError("The sets share no column of numbers. Give their coordinates the same names.")
    forms = in_one_geometry(Axes.of(source, first, names), Axes.of(target, second, names))
    others = [name for name in dict.fromkeys(first.names + second.names) if name not in names]
    notes = [f"Columns that are kept as they are: {listing(others)}."] * bool(others)
    return [
        Dataset(form, form.scaled(frame), *Classes.of(None, len(frame)), notes)
        for form, frame in zip(forms, frames, strict=True)
    ]


def _image_sides(source: Any, target: Any, size: int | tuple[int, int] | None, job: Job) -> list[Dataset]:
    """At the target's size, and in colour if either is."""
    second = read_collection(target, False, False, size, job)
    sides = [read_collection(source, False, False, tuple(second.samples.shape[1:3]), job), second]
    channels = sorted(side.samples.shape[3] for side in sides)
    if channels[0] != channels[1] and channels != [1, 3]:
        raise InputError(f"The sets have {channels[0]} and {channels[1]} channels. Drop the alpha channel.")
    for k, side in enumerate(sides):
        if isinstance(side.form, Canvas) and side.form.channels < channels[1]:
            form = replace(side.form, channels=3, channel_axis=side.form.channel_axis or 3)
            sides[k] = replace(side, form=form, samples=side.samples.repeat(1, 1, 1, 3))
    return sides


@torch.no_grad()
def _quality(bridge: Bridge, sides: list[Dataset], splits: list[Split], side: int) -> dict[str, Any]:
    device, other = bridge.scale.device, 1 - side
    start, goal = (sides[k].batch(splits[k][1], device) for k in (side, other))
    real = sides[other].batch(splits[other][0][: len(start)], device)
    moved = bridge(start, side)
    back = bridge(moved, other)

    def in_data(samples: Tensor, k: int) -> Tensor:
        form = sides[k].form
        return form.unscaled(samples) if isinstance(form, Axes) else samples.flatten(1)

    def in_code(samples: Tensor, _: int) -> Tensor:
        return bridge.codec.encode(samples) if bridge.codec else samples

    found = {}
    for space, view in ({"data": in_data, "code": in_code} if bridge.codec else {"data": in_data}).items():
        first, wanted = view(start, side), view(goal, other)
        sets = {"before": first, "after": view(moved, other), "noise_floor": view(real, other)}
        found[space] = {name: float(wasserstein(each, wanted)) for name, each in sets.items()}
        errors = {"round_trip": view(back, side) - first, "spread": first - first.mean(0)}
        found[space] |= {name: float(each.square().sum(1).mean().sqrt()) for name, each in errors.items()}
    return found
