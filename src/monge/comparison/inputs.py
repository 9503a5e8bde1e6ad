"""From whatever the caller has to samples: a table, and vectors that belong to its rows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from monge.arrays import Array
from monge.arrays.convert import as_real
from monge.arrays.tensors import is_tensor
from monge.comparison.images import image_samples
from monge.comparison.results import Note
from monge.comparison.sample import LABEL, Sample
from monge.errors import InputError
from monge.files import Table, read_table
from monge.files.frames import to_frames
from monge.files.images import find_images, holds_images
from monge.progress import Progress
from monge.table.column import Column
from monge.table.frame import Frame, as_frame
from monge.table.names import listed

MOST_COLUMNS = 2000  # a wider array is taken as vectors


def read_samples(
    sources: Sequence[Any],
    names: Sequence[str],
    embed: str | None,
    vectors: bool,
    progress: Progress,
    read: Callable[[list[Path]], list[Table]] = lambda paths: list(map(read_table, paths)),
) -> list[Sample]:
    """Read every source in the same way. `read` gives the tables of those that are files."""
    images = [holds_images(source) for source in sources]
    if any(images):
        if not all(images):
            with_images, without = names[images.index(True)], names[images.index(False)]
            raise InputError(f"{with_images} holds images and {without} does not. Compare data of one kind.")
        return image_samples([find_images(source) for source in sources], names, embed, progress)
    vectors = vectors or all(
        (isinstance(source, np.ndarray) or is_tensor(source)) and source.shape[1:] > (MOST_COLUMNS,)
        for source in sources
    )
    if vectors and not any(map(is_path, sources)):
        return [_vector_sample(source, name) for source, name in zip(sources, names, strict=True)]
    samples = _table_samples(sources, names, embed is not None, read)
    if vectors:
        return [_vector_sample(_as_matrix(sample), sample.name) for sample in samples]
    return _with_embedded_text(samples, embed, progress) if embed else samples


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _table_samples(
    sources: Sequence[Any], names: Sequence[str], by_lines: bool, read: Callable[[list[Path]], list[Table]]
) -> list[Sample]:
    paths = {k: Path(source) for k, source in enumerate(sources) if is_path(source)}
    frames = {k: _lines(path) for k, path in paths.items() if by_lines and path.suffix.lower() == ".txt"}
    files = [k for k in paths if k not in frames]
    tables = read([paths[k] for k in files]) if files else []
    frames |= dict(zip(files, to_frames(tables), strict=True)) if files else {}
    notes = {k: [Note(None, "reading", note) for note in table.notes] for k, table in zip(files, tables, strict=True)}
    del tables
    pa.default_memory_pool().release_unused()  # or Arrow keeps the room that the files' text took
    samples = []
    for k, (source, name) in enumerate(zip(sources, names, strict=True)):
        frame = frames[k] if k in frames else as_frame(source, name)
        if frame.library == "numpy" and [column.kind for column in frame] == ["text"]:
            frame = replace(frame, columns=[replace(frame.columns[0], name="text")])
        if not len(frame) or not frame.columns:
            raise InputError(f"{name} is empty. Give at least one row and one column.")
        samples.append(Sample(name, frame, notes=notes.get(k, [])))
    return samples


def _lines(path: Path) -> Frame:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    filled = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    return replace(as_frame({"text": list(filled.values())}), index=np.array(list(filled)))


def _as_matrix(sample: Sample) -> Array:
    for column in sample.frame:
        if column.is_category:
            raise InputError(f"Column {column.name!r} of {sample.name} is not a number, so its rows are no vectors.")
    return np.column_stack([column.numbers for column in sample.frame])


def _vector_sample(source: Any, name: str) -> Sample:
    values = as_real(source, name)
    if values.ndim != 2 or not values.size:
        raise InputError(f"{name} has shape {values.shape}. Vectors need the shape (n, d), and at least one row.")
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"Vector {finite.argmin()} of {name} is not finite. Drop or fill it.")
    note = Note("vector", "vectors", f"all {values.shape[1]:,} numbers of a row share one scale.")
    return Sample(name, Frame([], len(values)), {"vector": values}, notes=[note])


def is_prose(column: Column) -> bool:
    """Whether a column holds phrases of three words or more."""
    if column.kind != "text" or column.gaps.all():
        return False
    texts = column.distinct.take(slice(1000)).cells()
    return bool(np.mean([max(len(text.split()), sum(ord(each) > 0x2E7F for each in text) / 2) for text in texts]) >= 3)


def _with_embedded_text(samples: list[Sample], model: str, progress: Progress) -> list[Sample]:
    from monge.embed import TextEmbedder

    columns = [column for column in samples[0].frame if column.kind == "text" and not column.gaps.all()]
    names = [column.name for column in columns if is_prose(column) or len(samples[0].frame.columns) == 1]
    if not names:
        raise InputError(f"{samples[0].name} has no images and no column of free text to embed. Leave out the model.")
    embedder, embedded = TextEmbedder(model), []
    for sample in samples:
        texts = [sample.frame[name] for name in names if name in sample.frame and not sample.frame[name].gaps.all()]
        vectors = {each.name: embedder(list(map(str, each.distinct.cells())), progress)[each.codes] for each in texts}
        notes = [Note(name, "vectors", f"embedded by {model}.") for name in vectors]
        embedded.append(replace(sample, vectors=vectors, notes=sample.notes + notes))
    return embedded


def with_labels(samples: list[Sample], label: Any) -> tuple[list[Sample], str | None]:
    """The samples, with labels that were given as arrays in a column, and the name of the column of labels."""
    if label is None:
        return samples, LABEL if all("image" in each.vectors and LABEL in each.frame for each in samples) else None
    if isinstance(label, str | int):
        for sample in samples:
            _column(sample, str(label), "label")
        return samples, str(label)
    labelled = []
    for sample, labels in zip(samples, _one_each(label, samples, "label"), strict=True):
        columns = [column for column in sample.frame if column.name != LABEL or "image" not in sample.vectors]
        if any(column.name == LABEL for column in columns):
            raise InputError(f"{sample.name} already has a column {LABEL!r}. Pass that name as `label`, or rename it.")
        column = replace(as_frame(labels, "label").columns[0], name=LABEL)
        labelled.append(replace(sample, frame=replace(sample.frame, columns=[*columns, column])))
    return labelled, LABEL


def with_weights(samples: list[Sample], weights: Any) -> list[Sample]:
    """The samples with their weights, and without the rows that weigh nothing."""
    if weights is None:
        return samples
    named = isinstance(weights, str)
    weighted = []
    for sample, given in zip(
        samples, [None] * len(samples) if named else _one_each(weights, samples, "weights"), strict=True
    ):
        frame = sample.frame
        if named:
            column = _column(sample, weights, "weights")
            given = np.full(len(frame), np.nan) if column.kind == "text" else column.numbers
            frame = replace(frame, columns=[each for each in frame if each is not column])
        values = np.ones(len(frame)) if given is None else as_real(given, "weights").astype(np.float64).ravel()
        if not (valid := (values >= 0) & (values < 1e15)).all():
            row = frame.row_names(np.flatnonzero(~valid)[:1])[0]
            raise InputError(f"The weight of row {row} of {sample.name} is no number from 0 to 1e15. Correct it.")
        if not values.any():
            raise InputError(f"All weights of {sample.name} are 0. Give some rows a weight.")
        vectors = {name: each[values > 0] for name, each in sample.vectors.items()}
        weighted.append(replace(sample, frame=frame.take(values > 0), vectors=vectors, weights=values[values > 0]))
    return weighted


def _column(sample: Sample, name: str, purpose: str) -> Column:
    if name not in sample.frame:
        raise InputError(
            f"{sample.name} has no column {name!r} for the {purpose}. It has: {listed(sample.frame.names)}."
        )
    return sample.frame[name]


def _one_each(arrays: Any, samples: list[Sample], name: str) -> Sequence[Any]:
    fits = isinstance(arrays, list | tuple) and len(arrays) == len(samples)
    if not fits or not all(hasattr(each, "__len__") or (each is None and name == "weights") for each in arrays):
        raise InputError(f"`{name}` must be a column's name, or a tuple with one array for each data set.")
    for sample, each in zip(samples, arrays, strict=True):
        if each is not None and (len(each) != len(sample.frame) or np.shape(each)[1:] not in ((), (1,))):
            raise InputError(
                f"{sample.name} has {len(sample.frame):,} rows and {np.shape(each)} in `{name}`. Give one a row."
            )
    return arrays  # type: ignore[no-any-return]
