"""`translate`: from two unpaired sets to the translation between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import torch
from torch import Tensor

from monge.errors import InputError, option
from monge.files.images import Images, find_images, holds_images, is_image_file, pixel_extents
from monge.files.options import Reading
from monge.files.pixel_ranges import shared_ranges
from monge.files.sources import is_path, read_frames
from monge.generate.checkpoint import Checkpoint
from monge.generate.dataset import Dataset
from monge.generate.images.canvas import Canvas, Size, as_tensor
from monge.generate.images.codec import Codec, learn_codec
from monge.generate.images.collection import decode_for_training
from monge.generate.job import IMAGE_SECONDS, TABLE_SECONDS, Job
from monge.generate.labels import Classes
from monge.generate.layers import seeded
from monge.generate.points import Axes, in_one_geometry, is_coordinate
from monge.generate.training import Run, Split, hold_out
from monge.generate.translation.bridge import Bridge, BridgeTask
from monge.generate.translation.model import Translation, check_targets, refuse_for_images
from monge.measure.wasserstein import wasserstein
from monge.progress import Progress
from monge.table.frame import Frame
from monge.table.names import find_columns, listed
from monge.table.schema import Schema

_MOST_REVIEWED = 1000
_CODEC_SHARE, _FLOW_SHARE = 0.65, 0.9  # of the time that is left


def translate(
    source: Any,
    target: Any,
    *,
    cycle: Literal["data", "code"] = "code",
    columns: Sequence[Any] | None = None,
    types: Mapping[Any, str] | None = None,
    output: str | PathLike[str] | None = None,
    back: str | PathLike[str] | None = None,
    save: str | PathLike[str] | None = None,
    size: Size = None,
    seed: int = 0,
    seconds: float | None = None,
    steps: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Translation:
    """Learn to turn samples of one set into samples of another, and back, with as little change as will do.

    Args:
        source, target: Two sets of points or two sets of images, as `fit` takes them, in any order and of any sizes.
        cycle: Where the error of the round trip is measured while training: in pixels or the columns' own units, or in
            the codes.
        columns: The coordinates, for tables. The default is every column of numbers that both have, but identifiers.
        types: For tables, "number" for a coordinate that looks like an identifier, or another type for none.
        output, back: Where to write the source translated and the target translated back, as `Translation.write` does.
        save: Where to keep the translation. All three are checked before training.
        reading: How to read tables that are given by their paths.
        size, seed, seconds, steps, checkpoint, device, progress: As for `fit`.

    Raises:
        InputError: A set is too small or not finite, or the two are not of one kind.

    Example:
        >>> old, new = np.random.default_rng(0).normal([[[0]], [[10]]], size=(2, 50, 2))
        >>> round(translate(old, new, steps=5).forward(old).mean())
        10
    """
    if cycle not in ("data", "code"):
        raise InputError(f"`cycle` is {cycle!r}. Give 'data' or 'code'.")
    inputs = [Path(each) for each in (source, target) if is_path(each)]
    for path in inputs:
        path.stat()  # so that a missing file gets Python's own error
    of_images, *others = {holds_images(each) or is_image_file(each) for each in (source, target)}
    if others:
        raise InputError("One set holds images and the other does not. Give two sets of images, or two of points.")
    if of_images:
        refuse_for_images({"columns": columns, "types": types or None, **reading})
    elif size is not None:
        raise InputError(f"{option('size')} is for images. Leave it out.")
    outputs = {side: Path(path) for side, path in enumerate((output, back)) if path}
    check_targets(list(outputs.values()), [Path(path) for path in (save, checkpoint) if path], inputs, of_images)

    if seconds is None:
        seconds = IMAGE_SECONDS if of_images else TABLE_SECONDS
    with Job.started(seed, seconds, steps, checkpoint, device, progress) as job:
        read: Sequence[Images | Frame]
        if of_images:
            read, sides = _image_sides(source, target, size, job)
        else:
            read = frames = read_frames([source, target], ["source", "target"], reading)
            sides = _point_sides([source, target], frames, columns, types or {})
        translation = _learn(sides, cycle, job)
    if save:
        translation.save(save)
    for side, path in outputs.items():
        translation.write(read[side], path, backward=side == 1)
    return translation


def _learn(sides: list[Dataset], cycle: str, job: Job) -> Translation:
    splits = [hold_out(side.places[:, None], job.seed, _MOST_REVIEWED) for side in sides]
    with job.checkpoint(cycle, *(side.samples.numpy() for side in sides)) as kept:
        runs, codec, noise = {}, None, 0.0
        if isinstance(sides[0].form, Canvas):
            codec, runs["codec"] = _shared_codec(sides, splits, job, kept)
            noise = codec.noise / math.sqrt(codec.sizes.code)
        codes = [codec.each(codec.encode, side.samples) if codec else side.samples.to(job.device) for side in sides]
        size = codes[0].shape[1]
        steps = 4 if codec else 8
        with seeded(job.seed):
            bridge = Bridge(size, min(max(4 * size, 64), 256), steps, codec.sizes if codec else None).to(job.device)
        if codec:
            bridge.codec = codec.requires_grad_(False)
            bridge.means.copy_(torch.stack([each.mean(0) for each in codes]))
            bridge.scale.copy_((sum(each.var(0).mean() for each in codes) / 2 + noise**2) ** 0.5)
        codes = [(each - mean) / bridge.scale for each, mean in zip(codes, bridge.means, strict=True)]
        task = BridgeTask(bridge, sides, codes, splits, noise / float(bridge.scale), cycle, job)
        runs["flow"] = job.train(bridge.flow, task, kept, _FLOW_SHARE)
        record = job.record(splits, kept, runs)
        quality = {name: _quality(bridge, sides, splits, side) for side, name in enumerate(("forward", "backward"))}
    notes = list(dict.fromkeys(sides[0].notes + sides[1].notes))
    return Translation([side.form for side in sides], bridge, cycle, notes, record, quality)


def _shared_codec(sides: list[Dataset], splits: list[Split], job: Job, checkpoint: Checkpoint) -> tuple[Codec, Run]:
    samples = torch.cat([side.samples for side in sides])
    both = Dataset(sides[0].form, samples, *Classes.of(None, len(samples)))
    training, held_out = (np.r_[first, second + len(sides[0].samples)] for first, second in zip(*splits, strict=True))
    shuffled = np.random.default_rng(job.seed).permutation(training)
    return learn_codec(both, (shuffled, held_out), job, checkpoint, _CODEC_SHARE)


def _point_sides(
    sets: list[Any], frames: list[Frame], columns: Sequence[Any] | None, types: Mapping[Any, str]
) -> list[Dataset]:
    first, second = frames
    if "numpy" in (first.library, second.library) and first.names != second.names:
        raise InputError(
            f"The sets have {len(first.columns)} and {len(second.columns)} columns. Give two arrays of one width, or "
            "two tables with named columns."
        )
    if columns is not None and types:
        raise InputError(f"{option('columns', flag='--on')} names the coordinates, so types have no use. Give one.")
    names = (
        _shared_numbers(first, second, types) if columns is None else find_columns(first.names, columns, "The source")
    )
    if not names:
        raise InputError("The sets share no column of numbers. Give their coordinates the same names.")
    forms = in_one_geometry(*(Axes.of(data, frame, names) for data, frame in zip(sets, frames, strict=True)))
    notes = [*first.notes, *second.notes]
    if others := [name for name in dict.fromkeys(first.names + second.names) if name not in names]:
        notes.append(f"Columns that are kept as they are: {listed(others)}.")
    return [
        Dataset(form, form.scaled(frame), *Classes.of(None, len(frame)), notes)
        for form, frame in zip(forms, frames, strict=True)
    ]


def _shared_numbers(first: Frame, second: Frame, types: Mapping[Any, str]) -> list[str]:
    shared = [name for name in first.names if name in second]
    if first.library == "numpy" and not types:  # an array holds only points
        return shared
    schemas = [Schema(frame.select(shared), types) for frame in (first, second)]
    return [name for name in shared if is_coordinate(first[name]) and all(each[name].is_measure for each in schemas)]


def _image_sides(source: Any, target: Any, size: Size, job: Job) -> tuple[list[Images], list[Dataset]]:
    """At the target's size, and in colour if either is."""
    found = [find_images(source), find_images(target)]
    # Files come back as bytes, so only one range for both keeps their difference. Arrays keep their own units.
    are_files = not any(each.is_array for each in found)
    ranges = shared_ranges(pixel_extents(found), stretch=True) if are_files else None
    second = Canvas.of(target, found[1], size, ranges)
    first = Canvas.of(source, found[0], (second.height, second.width), ranges)
    decoded = [decode_for_training(first, found[0], job), decode_for_training(second, found[1], job)]
    fewer, more = sorted(canvas.channels for canvas, _ in decoded)
    if fewer != more and (fewer, more) != (1, 3):
        raise InputError(f"The sets have {fewer} and {more} channels. Drop the alpha channel.")
    sets, sides = [], []
    for canvas, images in decoded:
        if canvas.channels < more:
            canvas = replace(canvas, channels=3, channel_axis=canvas.channel_axis or 3)
            images = replace(images, items=images.items.repeat(3, axis=3))
        sets.append(images)
        sides.append(Dataset(canvas, as_tensor(images.items), *Classes.of(None, len(images.items)), images.notes))
    return sets, sides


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
