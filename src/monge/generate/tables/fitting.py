"""From a table to its model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError
from monge.generate.job import Job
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
from monge.generate.training import hold_out
from monge.structure.inspection import inspect
from monge.table.frame import Frame, as_frame

FEWEST, MOST_COLUMNS = 10, 500
_PLAIN_STEPS, _PLAIN_SECONDS = 500, 6  # for trying a plain flow, if there is time
_MOST_SCORED = 20_000  # held-out rows times labels


def fit_table(data: Any, labels: Any, conditions: Sequence[Any], types: Mapping[Any, Role], job: Job) -> TableModel:
    seed, report = job.seed, job.progress
    frame = as_frame(data, "data")
    container = Container.of(data, frame)
    frame, label = _labelled(frame, labels)
    named = [conditions] if isinstance(conditions, str) else conditions
    first = list(dict.fromkeys([*filter(None, [label]), *(find_name(frame.names, key, "table") for key in named)]))
    asked = _asked_roles(frame, types, label, first)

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
    networks = learning.build(codec, rows.states, codec.timeline + first, seed).to(job.device)
    split = hold_out(rows.states, seed)
    with job.checkpoint((first, saved), rows.states, rows.low) as kept:
        closing = min(job.seconds / 3, 9) if codec.flowing else min(job.seconds / 8, 5)  # to calibrate and to compare
        runs = learning.learn(networks, rows, split, job.left - closing, job.steps, seed, kept, report)
        learning.calibrate(networks, rows, seed)
        if codec.flowing and job.left > _PLAIN_SECONDS:
            plain_steps = min(runs["flow"].steps, _PLAIN_STEPS)
            networks = learning.simplest(networks, frame, split, job.left / 2, plain_steps, seed, report)
        classes = len(codec.formats[label].like) if label else 1
        held_out = frame.take(split[1][: max(_MOST_SCORED // classes, 100)])
        novelty = Novelty.fit(scoring.summed(scoring.joint(networks, held_out, label, report)).surprises)
        oddities = np.bincount(codec.breaches(frame) + (rows.states == UNSEEN).sum(1))
        shares = (oddities[::-1].cumsum()[::-1] / len(frame)).tolist()
        training = job.record([split], kept, runs)
        notes, quality = review.notes(codec, once, rows.states, found), review.quality(networks, frame, split, seed)
    return TableModel(networks, container, label, novelty, shares, notes, training, quality)


def _labelled(frame: Frame, labels: Any) -> tuple[Frame, str | None]:
    """The table with its labels as a column, and that column's name."""
    if len(frame) < FEWEST or not 0 < len(frame.columns) <= MOST_COLUMNS:
        raise InputError(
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
            raise InputError(f"`labels` has shape {tuple(np.shape(labels))}. Give one for each of {len(frame):,} rows.")
        column = as_frame({name: to_numpy(labels) if is_tensor(labels) else labels}, "labels")[name]
        frame = replace(frame, columns=[*frame, column])
    else:
        name = find_name(frame.names, labels, "table")
    if rare_share(frame[name]) > 0.5 or counts_of(frame[name]).max(initial=0) < FEWEST_ROWS:
        raise InputError(
            f"Most labels occur in fewer than {FEWEST_ROWS} rows, so they are no classes. To draw rows for given "
            "amounts, make them a column and name it as a condition."
        )
    return frame, name


def _asked_roles(frame: Frame, types: Mapping[Any, Role], label: str | None, first: list[str]) -> dict[str, Role]:
    asked = {find_name(frame.names, key, "table"): role for key, role in types.items()}
    for name, role in asked.items():
        if role not in get_args(Role):
            raise InputError(f"There is no type {role!r}. The types are {', '.join(get_args(Role))}.")
        if role == "number" and frame[name].kind == "text":
            raise InputError(f"Column {name!r} holds text, so it cannot be a number. Convert it first.")
        if (role == "identifier" and (name in first or frame[name].kind not in ("text", "integer", "float"))) or (
            name == label and role != "category"
        ):
            raise InputError(f"Column {name!r} cannot have the type {role!r}, given what it holds or is named for.")
    usual = {name: "category" if frame[name].is_category or name == label else "number" for name in first}
    return usual | asked  # type: ignore[return-value]
