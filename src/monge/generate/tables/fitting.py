"""`fit`: from a table to its model."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from monge.arrays.frames import Frame, as_frame
from monge.arrays.tensors import is_tensor, to_numpy
from monge.files.write import check_outputs
from monge.generate.checkpoint import Checkpoint
from monge.generate.layers import choose_device
from monge.generate.novelty import Novelty
from monge.generate.tables import learning, planning, review, scoring
from monge.generate.tables.codec import Codec
from monge.generate.tables.container import Container
from monge.generate.tables.formats import Format, Role
from monge.generate.tables.habits import FEWEST_ROWS
from monge.generate.tables.identifiers import counts_of, find_people, once_each, rare_share
from monge.generate.tables.model import TableModel
from monge.generate.tables.variable import UNSEEN
from monge.generate.tables.wishes import find_name
from monge.generate.training import Progress
from monge.structure.inspection import inspect

FEWEST, MOST_COLUMNS = 10, 500
_PLAIN_STEPS, _PLAIN_SECONDS = 500, 6  # for trying a plain flow, if there is time
_MOST_SCORED = 20_000  # held-out rows times labels


def fit(
    data: Any,
    labels: Any = None,
    *,
    seed: int = 0,
    conditions: Sequence[Any] = (),
    types: Mapping[Any, Role] | None = None,
    seconds: float = 300.0,
    steps: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> TableModel:
    """Learn to draw rows like those of `data`, and to score new ones.

    Args:
        data: A pandas, Polars or Arrow table, a dict of columns, or an array or tensor of points: at least 10 rows,
            and up to 500 columns.
        labels: The name of the column of labels, or a label for each row.
        seed: The same seed, device and threads give the same model, unless `seconds` cuts training short.
        conditions: Columns of numbers or times that `sample` should take directly, however rare the value.
        types: "category", "number" or "identifier" for columns whose type should not be guessed.
        seconds: The most time to take, roughly. Training usually stops by itself before.
        steps: The most steps for each network. The default grows with the table.
        checkpoint: A file that keeps unfinished training. The same call goes on from it, and removes it at the end.
        device: Where the networks run. The default is a GPU if there is one.
        progress: Called with the name of a stage, the work done and the whole. The default is a bar on a terminal.

    Raises:
        ValueError: The table is too small or too wide, holds infinity, or lacks a column that is named.
        TypeError: A column mixes types.
    """
    deadline, place = time.monotonic() + seconds, choose_device(device)
    if not seconds > 0 or seed < 0 or (steps is not None and steps < 1):
        raise ValueError(f"Give `seconds` and `steps` above 0, and a `seed` from 0 up, not {seconds}, {steps}, {seed}.")
    path = None if checkpoint is None else Path(checkpoint)
    check_outputs([path] if path else [], [])
    frame = as_frame(data, "data")
    container = Container.of(data, frame)
    frame, label = _labelled(frame, labels)
    named = [conditions] if isinstance(conditions, str) else conditions
    first = list(dict.fromkeys([*filter(None, [label]), *(find_name(frame.names, key, "table") for key in named)]))
    asked = _asked_roles(frame, types or {}, label, first)

    with nullcontext(progress) if progress else import_module("monge.report.terminal").progress_bar() as report:
        found = inspect(frame, progress=report).rules
        people: dict[str, Role] = dict.fromkeys(find_people(frame), "identifier")
        once = once_each(frame, [name for name in people if asked.get(name, "identifier") == "identifier"], label)
        roles = planning.choose_roles(frame, once, found, people | asked)
        formats = {column.name: Format.fit(column, roles[column.name], column.name == label) for column in once}
        codec = Codec.fit(frame, once, formats, *planning.plan(frame, once, found, formats, first), first)
        codec = learning.routed(codec, frame)
        rows = codec.encode(frame)
        # By way of its saved form, the model has nothing that its file has not.
        saved = json.dumps(learning.with_traits(codec, frame, rows.states).to_json())
        codec = Codec.from_json(json.loads(saved))
        networks = learning.build(codec, rows.states, codec.timeline + first, seed).to(place)
        split = learning.hold_out(rows.states, seed)
        fingerprint = hashlib.sha256(
            b"".join([f"{seed}{steps}{first}{saved}".encode(), rows.states.tobytes(), rows.low.tobytes()])
        )
        with Checkpoint(path, fingerprint.hexdigest()) as kept:
            closing = min(seconds / 3, 9) if codec.flowing else min(seconds / 8, 5)  # to calibrate and to compare
            left = deadline - time.monotonic() - closing
            runs = learning.learn(networks, rows, split, left, steps, seed, kept, report)
            learning.calibrate(networks, rows, seed)
            if codec.flowing and (left := deadline - time.monotonic()) > _PLAIN_SECONDS:
                plain_steps = min(runs["flow"].steps, _PLAIN_STEPS)
                networks = learning.simplest(networks, frame, split, left / 2, plain_steps, seed, report)
            classes = len(codec.formats[label].like) if label else 1
            held_out = frame.take(split[1][: max(_MOST_SCORED // classes, 100)])
            novelty = Novelty.fit(scoring.summed(scoring.joint(networks, held_out, label, report)).surprises)
            oddities = np.bincount(codec.breaches(frame) + (rows.states == UNSEEN).sum(1))
            shares = (oddities[::-1].cumsum()[::-1] / len(frame)).tolist()
            training: dict[str, Any] = {
                "rows": len(split[0]),
                "held_out": len(split[1]),
                "seed": seed,
                "resumed": kept.resumed,
            }
            training["runs"] = {name: asdict(run) for name, run in runs.items()}
            notes, quality = review.notes(codec, once, rows.states, found), review.quality(networks, frame, split, seed)
    return TableModel(networks, container, label, novelty, shares, notes, training, quality)


def _labelled(frame: Frame, labels: Any) -> tuple[Frame, str | None]:
    """The table with its labels as a column, and that column's name."""
    if len(frame) < FEWEST or not 0 < len(frame.columns) <= MOST_COLUMNS:
        raise ValueError(
            f"The table has {len(frame):,} rows and {len(frame.columns):,} columns. A model needs at least {FEWEST} "
            f"rows, and from 1 to {MOST_COLUMNS} columns."
        )
    if labels is None:
        return frame, None
    if np.ndim(labels):
        name = "label"
        while name in frame:
            name += "_"
        if np.shape(labels) != (len(frame),):
            raise ValueError(f"`labels` has shape {tuple(np.shape(labels))}. Give one for each of {len(frame):,} rows.")
        column = as_frame({name: to_numpy(labels) if is_tensor(labels) else labels}, "labels")[name]
        frame = replace(frame, columns=[*frame, column])
    else:
        name = find_name(frame.names, labels, "table")
    if rare_share(frame[name]) > 0.5 or counts_of(frame[name]).max(initial=0) < FEWEST_ROWS:
        raise ValueError(
            f"Most labels occur in fewer than {FEWEST_ROWS} rows, so they are no classes. To draw rows for given "
            "amounts, make them a column and name it as a condition."
        )
    return frame, name


def _asked_roles(frame: Frame, types: Mapping[Any, Role], label: str | None, first: list[str]) -> dict[str, Role]:
    asked = {find_name(frame.names, key, "table"): role for key, role in types.items()}
    for name, role in asked.items():
        if role not in get_args(Role):
            raise ValueError(f"There is no type {role!r}. The types are {', '.join(get_args(Role))}.")
        if role == "number" and frame[name].kind == "text":
            raise ValueError(f"Column {name!r} holds text, so it cannot be a number. Convert it first.")
        if (role == "identifier" and (name in first or frame[name].kind not in ("text", "integer", "float"))) or (
            name == label and role != "category"
        ):
            raise ValueError(f"Column {name!r} cannot have the type {role!r}, given what it holds or is named for.")
    usual = {name: "category" if frame[name].is_category or name == label else "number" for name in first}
    return usual | asked  # type: ignore[return-value]
