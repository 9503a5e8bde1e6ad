"""From a table to its model."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from monge.arrays.tensors import is_tensor, to_numpy
from monge.errors import InputError, option
from monge.generate.job import Job
from monge.generate.novelty import Novelty
from monge.generate.tables import learning, planning, review, scoring
from monge.generate.tables.codec import Codec
from monge.generate.tables.container import Container
from monge.generate.tables.disguise import Disguise
from monge.generate.tables.filling import KeptRules
from monge.generate.tables.formats import Format, Role, check_finite
from monge.generate.tables.model import TableModel
from monge.generate.tables.population import Population
from monge.generate.tables.recoding import Recoding
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import hold_out
from monge.progress import quietly
from monge.structure.rules import Rule
from monge.structure.search import find_rules
from monge.table.frame import Frame, as_frame
from monge.table.names import find_column, find_columns, unused_name
from monge.table.roles import FEWEST_SUBJECTS, rare_share
from monge.table.schema import Schema, named_types

FEWEST_ROWS, MOST_COLUMNS = 10, 500
_MOST_SCORED = 20_000  # held-out rows times labels
_FEWEST_SCORED = 100  # held-out rows, however late it is


def fit_table(
    table: Frame, container: Container, labels: Any, conditions: Sequence[Any], types: Mapping[Any, str], job: Job
) -> TableModel:
    table, label = _labelled(table, labels)
    conditions = find_columns(table.names, conditions)
    schema = _schema(table, types, label, conditions)
    disguise = Disguise.of(schema, job.seed)
    recoding = Recoding.fit(schema, label)
    frame = recoding.inward(disguise.frame)
    marks = [each.marks for each in recoding.marked]
    unmarked = frame.select([name for name in frame.names if name not in marks])
    found, _ = find_rules(Schema(unmarked, types), job.progress or quietly)
    population, frame = Population.fit(schema, disguise, frame, job.seed)
    once = disguise.counted_once(frame)
    leading = _leading(recoding, label, conditions)
    roles = planning.with_axes({name: disguise.roles.get(name, "category") for name in frame.names}, schema, found)
    settled = [field.name for field in schema if field.asked or field.name in leading]
    roles = planning.with_listed_keys(roles, frame, once, found) | {name: disguise.roles[name] for name in settled}
    formats = _formats(once, roles, disguise, label)
    formats |= {name: Format(frame[name].distinct, "category") for name in marks}  # however rare, none is a secret
    codec = _codec(frame, once, formats, found, recoding, leading, population)

    rows = codec.encode(frame)
    learning.blur_own_values(codec, rows, frame, once)
    # By way of its saved form, the model has nothing that its file has not.
    saved = json.dumps(learning.with_traits(codec, frame, rows.states).to_json())
    codec = Codec.from_json(json.loads(saved))
    recoding = Recoding.from_json(json.loads(json.dumps(recoding.to_json())))
    subjects = schema.subjects
    tied = [(each.marks, each.fmt.name) for each in recoding.marked]
    breaches = codec.breaches(frame)
    networks = learning.build(codec, rows.states, breaches == 0, tied, subjects, job)
    split = hold_out(rows.states, job.seed, subjects=None if subjects is None else subjects.of_rows)
    with job.checkpoint((leading, saved), rows.states, rows.low) as checkpoint:
        networks, runs = learning.learn(networks, frame, rows, split, checkpoint, job)
        classes = len(codec.formats[label].like) if label else 1
        scored = max(_MOST_SCORED // classes, _FEWEST_SCORED) if job.left > 0 else _FEWEST_SCORED
        densities = scoring.joint(networks, frame.take(split[1][:scored]), label, job.progress)
        oddities = np.bincount(breaches + (rows.states == UNSEEN).sum(1))
        return TableModel(
            networks,
            recoding,
            container,
            label,
            novelty=Novelty.fit(scoring.summed(densities).surprises),
            oddities=(oddities[::-1].cumsum()[::-1] / len(frame)).tolist(),
            notes=review.notes(schema, codec, recoding, once, rows.states, found),
            training=job.record([split], checkpoint, runs),
            quality=review.quality(networks, frame, split, subjects, job),
            reading_notes=list(table.notes),
        )


def _formats(once: Frame, roles: dict[str, Role], disguise: Disguise, label: str | None) -> dict[str, Format]:
    formats = {}
    for column in once:
        name = column.name
        role = "category" if name == label else roles[name]
        formats[name] = Format.fit(column, role, no_stand_ins=name == label or name not in disguise.frame)
        if role != "number":
            formats[name] = replace(formats[name], stand_ins=disguise.stand_ins.get(name))
    return formats


def _codec(
    frame: Frame,
    once: Frame,
    formats: dict[str, Format],
    found: list[Rule],
    recoding: Recoding,
    leading: list[str],
    population: Population | None,
) -> Codec:
    pseudonymous = {name for name, fmt in formats.items() if fmt.is_pseudonymous}
    by_subject = population.fixed if population and population.keys else []
    # A pseudonym fills no column, or real rows could not be scored on that column.
    by_pseudonym = [str(rule.target) for rule in found if rule.target and pseudonymous.intersection(rule.sources)]
    filling, holding = planning.plan(frame, once, found, formats, leading + by_subject + by_pseudonym)
    holding += [each.rule for each in recoding.marked]
    kept = planning.within_bounds(KeptRules(formats, filling, holding, []), frame)
    if population:
        population = replace(population, fixed=[name for name in population.fixed if name not in kept.rules])
    leading = leading + [name for name in by_subject if name not in {*kept.rules, *pseudonymous, *leading}]
    return learning.routed(Codec.fit(frame, once, planning.with_day_orders(kept, frame), leading, population), frame)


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
    if rare_share(frame[name].counts) > 0.5 or frame[name].counts.max(initial=0) < FEWEST_SUBJECTS:
        raise InputError(
            f"Most labels occur in fewer than {FEWEST_SUBJECTS} rows, so they are no classes. To draw rows for given "
            "amounts, make them a column and name it as a condition."
        )
    return frame, name


def _schema(table: Frame, types: Mapping[Any, str], label: str | None, conditions: list[str]) -> Schema:
    """A label or a condition is kept as it is. To name it so settles a doubt, but does not publish people."""
    asked = named_types(table.names, types)
    schema = Schema(table, asked)
    settled = {}
    for name in [label, *conditions] if label else conditions:
        if name == label and asked.get(name) == "number":
            raise InputError(f"Column {name!r} holds the labels, so it cannot have the type 'number'.")
        if not schema.is_hidden(name):
            continue
        word = "category" if table[name].is_category or name == label else "number"
        if (verdict := schema.verdict(name)).names_people:
            remedy = option("types", {name: word}, flag=f"--{word} {shlex.quote(name)}")
            raise InputError(
                f"Column {name!r} is hidden because {verdict.reason}, but the values of a label or a condition are "
                f"stored as they are. If they are no secret, pass {remedy}."
            )
        settled[name] = word
    for field in schema:
        if field.asked in ("key", "personal") and field.column.kind not in ("text", "integer", "float"):
            raise InputError(f"Column {field.name!r} holds no text or numbers, so it cannot be an identifier.")
        if field.asked != "category" and field.name != label:
            check_finite(field.column)
    return Schema(table, asked | settled) if settled else schema


def _leading(recoding: Recoding, label: str | None, conditions: list[str]) -> list[str]:
    """The label and the conditions, as columns of the model."""
    marks = {each.fmt.name: each.marks for each in recoding.marked}
    leading = [label] if label else []
    for name in conditions:
        leading += [marks[name], name] if name in marks else [recoding.group_of.get(name, name)]
    return list(dict.fromkeys(leading))
