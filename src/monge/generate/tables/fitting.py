"""From a table to its model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError
from monge.generate.job import Job
from monge.generate.novelty import Novelty
from monge.generate.tables import learning, planning, review, scoring
from monge.generate.tables.codec import Codec
from monge.generate.tables.container import Container
from monge.generate.tables.filling import KeptRules
from monge.generate.tables.formats import Format, Role, check_finite
from monge.generate.tables.identifiers import counts_of, find_people, once_each, rare_share
from monge.generate.tables.model import TableModel
from monge.generate.tables.recoding import Recoding, unused_name
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import hold_out
from monge.structure.inspection import inspect
from monge.table.frame import Frame, as_frame
from monge.table.names import find_column, find_columns
from monge.table.roles import FEWEST_SUBJECTS
from monge.table.schema import Schema

FEWEST_ROWS, MOST_COLUMNS = 10, 500
_MOST_SCORED = 20_000  # held-out rows times labels
_FEWEST_SCORED = 100  # held-out rows, however late it is
_ROLES: dict[str, Role] = {"measure": "number", "category": "category", "key": "identifier", "personal": "identifier"}


def fit_table(
    table: Frame, container: Container, labels: Any, conditions: Sequence[Any], types: Mapping[Any, str], job: Job
) -> TableModel:
    table, label = _labelled(table, labels)
    schema = Schema(table, types)
    for column in table:
        if schema[column.name].asked != "category" and column.name != label:
            check_finite(column)
    recoding = Recoding.fit(schema, label)
    frame = recoding.inward(table)
    leading = _leading(table, recoding, label, conditions)
    asked = _asked_roles(schema, frame, label, leading) | dict.fromkeys(recoding.added, _ROLES["category"])
    marks = [each.marks for each in recoding.marked]

    found = inspect(frame.select([name for name in frame.names if name not in marks]), progress=job.progress).rules
    people: dict[str, Role] = dict.fromkeys(find_people(frame), "identifier")
    once = once_each(frame, [name for name in people if asked.get(name, "identifier") == "identifier"], label)
    roles = planning.choose_roles(frame, once, found, people | asked)
    roles = planning.with_long_axes_as_numbers(roles, frame, found) | asked
    without_stand_ins = [label, *recoding.added]
    formats = {column.name: Format.fit(column, roles[column.name], column.name in without_stand_ins) for column in once}
    formats |= {name: Format(frame[name].distinct, "category") for name in marks}  # however rare, none is a secret
    filling, holding = planning.plan(frame, once, found, formats, leading)
    holding += [each.rule for each in recoding.marked]
    kept = planning.within_bounds(KeptRules(formats, filling, holding, []), frame)
    codec = learning.routed(Codec.fit(frame, once, planning.with_day_orders(kept, frame), leading), frame)

    rows = codec.encode(frame)
    # By way of its saved form, the model has nothing that its file has not.
    saved = json.dumps(learning.with_traits(codec, frame, rows.states).to_json())
    codec = Codec.from_json(json.loads(saved))
    recoding = Recoding.from_json(json.loads(json.dumps(recoding.to_json())))
    networks = learning.build(codec, rows.states, [(each.marks, each.fmt.name) for each in recoding.marked], job)
    split = hold_out(rows.states, job.seed)
    with job.checkpoint((leading, saved), rows.states, rows.low) as checkpoint:
        networks, runs = learning.learn(networks, frame, rows, split, checkpoint, job)
        classes = len(codec.formats[label].like) if label else 1
        scored = max(_MOST_SCORED // classes, _FEWEST_SCORED) if job.left > 0 else _FEWEST_SCORED
        densities = scoring.joint(networks, frame.take(split[1][:scored]), label, job.progress)
        oddities = np.bincount(codec.breaches(frame) + (rows.states == UNSEEN).sum(1))
        return TableModel(
            networks,
            recoding,
            container,
            label,
            novelty=Novelty.fit(scoring.summed(densities).surprises),
            oddities=(oddities[::-1].cumsum()[::-1] / len(frame)).tolist(),
            notes=review.notes(codec, recoding, once, rows.states, found),
            training=job.record([split], checkpoint, runs),
            quality=review.quality(networks, frame, split, job),
            reading_notes=list(table.notes),
        )


def _labelled(frame: Frame, labels: Any) -> tuple[Frame, str | None]:
    """The table with its labels as a column, and that column's name."""
    if len(frame) < FEWEST_ROWS or not 0 < len(frame.columns) <= MOST_COLUMNS:
        raise InputError(
            f"The table has {len(frame):,} rows and {len(frame.columns):,} columns. A model needs at least "
            f"{FEWEST_ROWS} rows, and from 1 to {MOST_COLUMNS} columns."
        )
    if labels is None:
        return frame, None
    if np.ndim(labels):
        name = unused_name("label", frame.names)
        if np.shape(labels) != (len(frame),):
            raise InputError(f"`labels` has shape {tuple(np.shape(labels))}. Give one for each of {len(frame):,} rows.")
        column = as_frame({name: to_numpy(labels) if is_tensor(labels) else labels}, "labels")[name]
        frame = replace(frame, columns=[*frame, column])
    else:
        name = find_column(frame.names, labels)
    if rare_share(frame[name]) > 0.5 or counts_of(frame[name]).max(initial=0) < FEWEST_SUBJECTS:
        raise InputError(
            f"Most labels occur in fewer than {FEWEST_SUBJECTS} rows, so they are no classes. To draw rows for given "
            "amounts, make them a column and name it as a condition."
        )
    return frame, name


def _leading(table: Frame, recoding: Recoding, label: str | None, conditions: Sequence[Any]) -> list[str]:
    """The label and the conditions, as columns of the model."""
    marks = {each.fmt.name: each.marks for each in recoding.marked}
    leading = [label] if label else []
    for name in find_columns(table.names, conditions):
        leading += [marks[name], name] if name in marks else [recoding.group_of.get(name, name)]
    return list(dict.fromkeys(leading))


def _asked_roles(schema: Schema, frame: Frame, label: str | None, leading: list[str]) -> dict[str, Role]:
    asked = {field.name: _ROLES[field.asked] for field in schema if field.asked}
    for name, role in asked.items():
        can_name_rows = name not in leading and frame[name].kind in ("text", "integer", "float")
        if (role == "identifier" and not can_name_rows) or (name == label and role != "category"):
            raise InputError(f"Column {name!r} cannot have the type {role!r}, given what it holds or is named for.")
    for name in leading:
        asked.setdefault(name, "category" if frame[name].is_category or name == label else "number")
    return asked
