"""From a folder to samples on one scale: each table, set of images or single image is one."""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from monge.arrays import Array, Floats
from monge.cli.compare.run import split_columns
from monge.cli.folder import refuse_options
from monge.cli.reading import read_tables
from monge.comparison.inputs import MOST_COLUMNS, read_samples, with_weights
from monge.comparison.matching import Roles, match_columns
from monge.comparison.sample import LABEL, Sample
from monge.errors import InputError
from monge.files.images import convert_images, find_images, holds_images, resized
from monge.progress import Progress
from monge.table.column import Column
from monge.table.frame import Frame
from monge.table.names import listed

_TABLES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".npy", ".npz"}
_ROWS, _SIZE = 2000, 32
_LARGEST = 256  # pixels a side; an exact distance between two such images moves 65,536 points


class Found(NamedTuple):
    names: list[str]
    samples: list[Array]
    weights: list[Floats | None] | None
    images: bool
    unit: str
    notes: list[str]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))


def list_samples(folder: Path) -> list[Path]:
    """The tables or subfolders, whichever are most. None, if single images are."""
    folder.stat()
    if not folder.is_dir():
        if holds_images(folder):
            return []
        raise InputError(f"{folder} is one data set. Give another to compare it with, or a folder of several.")
    entries, pictures = _entries(folder), Image.registered_extensions()
    tables = [path for path in entries if path.is_file() and path.suffix.lower() in _TABLES]
    tables = [path for path in tables if path.suffix.lower() != ".txt"] or tables  # beside others, it is a note
    paths = max(tables, [path for path in entries if path.is_dir()], key=len)
    if sum(path.suffix.lower() in pictures for path in entries) > len(paths):
        return []
    if len(paths) < 2:
        raise InputError(f"{folder} needs at least two tables, images or subfolders of images to compare.")
    return paths


def read_folder(folder: Path, paths: list[Path], args: Namespace, progress: Progress) -> Found:
    if not paths:
        options = "ignore", "keep", "categorical", "weights", "vectors", "embed", "rows"
        refuse_options(args, options, "tables or subfolders of images, not single images")
        return _read_images(folder, args.size, progress)
    refuse_options(args, ("size",), "single images")
    names = [path.name for path in paths]
    samples = read_samples(paths, names, args.embed, args.vectors, progress, lambda files: read_tables(files, args))
    notes = [str(note) for sample in samples for note in sample.notes]
    if others := sorted({path.name for path in _entries(folder)}.difference(names)):
        notes.append(f"Left out, since they are of another kind: {listed(others, 3)}.")
    given = [split_columns(each, samples) for each in (args.ignore, args.keep, args.categorical)]
    known = list(dict.fromkeys(name for sample in samples for name in (*sample.vectors, *sample.frame.names)))
    if unknown := [name for each in given for name in each if name not in known]:
        raise InputError(f"There is no column {unknown[0]!r}. There are: {listed(known, 20)}.")
    samples, most = with_weights(samples, args.weights), args.rows or _ROWS
    if larger := sum(len(sample.frame) > most for sample in samples):
        notes.append(f"Samples cut to {most:,} random rows: {larger:,}. Raise --rows to use more.")
    samples = [_thinned(sample, most, args.seed) for sample in samples]
    points = _on_one_scale(samples, Roles(*map(frozenset, given)), notes)
    unit = "standard deviations of all rows together"
    return Found(names, points, [sample.weights for sample in samples], False, unit, list(dict.fromkeys(notes)))


def _read_images(source: Path, size: int | None, progress: Progress) -> Found:
    if size and size > _LARGEST:
        raise InputError(f"--size is {size:,}. Exact distances between images take up to {_LARGEST} pixels a side.")
    shape: list[int] = []

    def grey(pictures: list[Image.Image]) -> Array:
        small = size is None and max(pictures[0].size) <= _SIZE
        shape[:] = shape or (pictures[0].size if small else [size or _SIZE] * 2)
        return resized(shape[0], shape[1], "L")(pictures)[..., 0]

    images = find_images(source)
    images = replace(images, names=images.names or [str(k) for k in range(len(images.items))])
    images = convert_images(images, grey, progress)
    lit = images.items.any((1, 2))
    names, black = (np.array(images.names)[side].tolist() for side in (lit, ~lit))
    notes = images.notes + [f"Left out, since they are all black: {listed(black, 3)}."] * bool(black)
    if len(names) < 2:
        raise InputError(f"{source} needs at least two images to compare. {' '.join(notes)}".strip())
    return Found(names, list(images.items[lit]), None, True, f"pixels, at {shape[0]} × {shape[1]} in grey", notes)


def _thinned(sample: Sample, most: int, seed: int) -> Sample:
    count, random, weights = len(sample.frame), np.random.default_rng(seed), sample.weights
    if count <= most:
        return sample
    if weights is None:
        rows = np.sort(random.choice(count, most, replace=False))
    else:
        rows, draws = np.unique(random.choice(count, most, p=weights / weights.sum()), return_counts=True)
        weights = draws.astype(np.float64)
    vectors = {name: each[rows] for name, each in sample.vectors.items()}
    return replace(sample, frame=sample.frame.take(rows), vectors=vectors, weights=weights)


def _on_one_scale(samples: list[Sample], roles: Roles, notes: list[str]) -> list[Array]:
    """Points whose squared distances are the costs of `compare`, with all rows together as the reference."""
    columns = [{*sample.frame.names, *sample.vectors} for sample in samples]
    shared = set.intersection(*columns) - ({LABEL} if "image" in samples[0].vectors else set())
    counts, blame = Counter(name for own in columns for name in sorted(own - roles.ignore)), ""
    if partly := [name for name, count in counts.most_common() if count < len(samples)]:
        lacking = [sample.name for sample, own in zip(samples, columns, strict=True) if partly[0] not in own]
        blame = f" There is no {partly[0]!r} in {listed(lacking, 3)}."
        notes.append(f"Left out, since some samples lack them: {listed(partly, 3)}.{blame}")
    if not shared - roles.ignore:
        raise InputError(f"The samples have no column in common.{blame} Give their columns the same names.")
    whole = _joined(samples, shared - roles.ignore)
    # Row numbers that start anew in each file look like identifiers only within one.
    largest = max(samples, key=lambda sample: len(sample.frame))
    alone = replace(roles, ignore=roles.ignore.union(set.union(*columns) - shared))
    found = [note for note in match_columns(largest, largest, alone)[1] if note.kind == "identifier"]
    pool, more = match_columns(whole, whole, replace(roles, ignore=roles.ignore | {str(note.column) for note in found}))
    notes += [str(note) for note in found + more if note.kind in ("identifier", "infinite")]
    rows = pool.take(np.arange(pool.count))
    levels = [np.unique(codes, return_inverse=True) for codes in rows.codes]
    if sum(len(values) for values, _ in levels) > MOST_COLUMNS:
        widest = max(pool.features, key=lambda each: len(each.labels or ()))
        raise InputError(f"There are over {MOST_COLUMNS:,} categories in all. Pass --ignore {widest.name}.")
    corners = [codes[:, None] == np.arange(len(values)) for values, codes in levels if len(values) > 1]
    points = np.hstack([rows.coordinates, *corners]) if rows.coordinates.size or corners else np.zeros((pool.count, 1))
    return np.split(points, np.cumsum([len(sample.frame) for sample in samples])[:-1])


def _joined(samples: list[Sample], shared: set[str]) -> Sample:
    first, count = samples[0], sum(len(sample.frame) for sample in samples)
    frame = Frame([_joined_column(samples, name) for name in first.frame.names if name in shared], count)
    vectors = {}
    for name in filter(shared.__contains__, first.vectors):
        if len(widths := {sample.vectors[name].shape[1]: sample.name for sample in samples}) > 1:
            found = listed([f"{width:,} in {where}" for width, where in widths.items()], 3)
            raise InputError(f"The vectors differ in length: {found}. Embed all with one model.")
        vectors[name] = np.concatenate([sample.vectors[name] for sample in samples])
    weights = None if first.weights is None else np.concatenate([np.asarray(sample.weights) for sample in samples])
    return Sample("the folder", frame, vectors, weights)


def _joined_column(samples: list[Sample], name: str) -> Column:
    """By its values, however each file stores them. The reader gave it one kind wherever it is filled."""
    parts = [sample.frame[name] for sample in samples]
    model = next((part for part in parts if not part.gaps.all()), parts[0])
    gaps = np.concatenate([part.gaps for part in parts])
    parts = [model.take(np.zeros(len(part), int)) if part.gaps.all() else part for part in parts]
    if model.kind == "text":
        words = [np.asarray(part.words) for part in parts]
        starts = np.cumsum([0, *map(len, words)])
        indices = np.concatenate([part.values + start for part, start in zip(parts, starts, strict=False)])
        return Column.of_text(name, indices, np.concatenate(words), gaps)
    unit = "M8[us]" if model.kind == "time" else None  # nanoseconds end in 2262
    return Column(name, np.concatenate([part.values for part in parts], dtype=unit), gaps)
