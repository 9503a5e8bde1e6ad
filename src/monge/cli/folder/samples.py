"""From a folder to samples on one scale: each table, set of images or single image is one."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image

from monge.arrays import Array, Floats
from monge.arrays.arrow import to_arrow
from monge.arrays.frames import Frame, as_frame
from monge.cli.compare.run import split_columns
from monge.cli.folder import refuse_options
from monge.cli.reading import read_tables
from monge.comparison.inputs import LABEL, MOST_COLUMNS, Sample, listed, read_samples, with_weights
from monge.comparison.matching import Roles, match_columns
from monge.files.images import convert_images, find_images, holds_images, resized
from monge.solve.scanner import Progress

_TABLES = {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".npy", ".npz"}
_ROWS, _SIZE = 2000, 32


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
        raise ValueError(f"{folder} is one data set. Give another to compare it with, or a folder of several.")
    entries, pictures = _entries(folder), Image.registered_extensions()
    tables = [path for path in entries if path.is_file() and path.suffix.lower() in _TABLES]
    tables = [path for path in tables if path.suffix.lower() != ".txt"] or tables  # beside others, it is a note
    paths = max(tables, [path for path in entries if path.is_dir()], key=len)
    if sum(path.suffix.lower() in pictures for path in entries) > len(paths):
        return []
    if len(paths) < 2:
        raise ValueError(f"{folder} needs at least two tables, images or subfolders of images to compare.")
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
        raise ValueError(f"There is no column {unknown[0]!r}. There are: {listed(known, 20)}.")
    samples, most = with_weights(samples, args.weights), args.rows or _ROWS
    if larger := sum(len(sample.frame) > most for sample in samples):
        notes.append(f"Samples cut to {most:,} random rows: {larger:,}. Raise --rows to use more.")
    samples = [_thinned(sample, most, args.seed) for sample in samples]
    points = _on_one_scale(samples, Roles(*map(frozenset, given)), notes)
    unit = "standard deviations of all rows together"
    return Found(names, points, [sample.weights for sample in samples], False, unit, list(dict.fromkeys(notes)))


def _read_images(source: Path, size: int | None, progress: Progress) -> Found:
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
        raise ValueError(f"{source} needs at least two images to compare. {' '.join(notes)}".strip())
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
    if partly := sorted(set.union(*columns) - set.intersection(*columns) - roles.ignore):
        notes.append(f"Left out, since some samples lack them: {listed(partly, 3)}.")
    if not shared - roles.ignore:
        raise ValueError("The samples have no column in common. Columns are matched by name: give them the same names.")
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
        raise ValueError(f"There are over {MOST_COLUMNS:,} categories in all. Pass --ignore {widest.name}.")
    corners = [codes[:, None] == np.arange(len(values)) for values, codes in levels if len(values) > 1]
    points = np.hstack([rows.coordinates, *corners]) if rows.coordinates.size or corners else np.zeros((pool.count, 1))
    return np.split(points, np.cumsum([len(sample.frame) for sample in samples])[:-1])


def _joined(samples: list[Sample], shared: set[str]) -> Sample:
    def join(name: str, parts: list[Any], concatenate: Any) -> Any:
        try:
            return concatenate(parts)
        except (ValueError, TypeError, NotImplementedError) as error:
            raise ValueError(
                f"The samples hold different kinds of {name!r}. Make them alike, or --ignore it."
            ) from error

    def column(name: str) -> Any:
        parts = [pa.table({name: to_arrow(sample.frame[name])}) for sample in samples]
        return as_frame(join(name, parts, lambda parts: pa.concat_tables(parts, promote_options="permissive")))[name]

    first, count = samples[0], sum(len(sample.frame) for sample in samples)
    frame = Frame([column(name) for name in first.frame.names if name in shared], count)
    vectors = {
        name: join(name, [sample.vectors[name] for sample in samples], np.concatenate)
        for name in first.vectors
        if name in shared
    }
    weights = None if first.weights is None else np.concatenate([np.asarray(sample.weights) for sample in samples])
    return Sample("the folder", frame, vectors, weights)
