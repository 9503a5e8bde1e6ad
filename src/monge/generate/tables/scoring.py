"""Densities of rows, for each label."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from monge.arrays import Floats, Indices
from monge.errors import InputError
from monge.generate.tables.codec import Codec
from monge.generate.tables.conditions import Condition
from monge.generate.tables.grids import off_grid
from monge.generate.tables.importance import ImportanceSampler
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks
from monge.generate.tables.variable import UNSEEN
from monge.progress import Progress
from monge.table.frame import Frame
from monge.table.names import listed


class Densities(NamedTuple):
    in_units: Floats  # logarithms, as is the next
    in_codes: Floats
    oddities: Indices  # values that the model cannot draw, and broken rules

    @property
    def surprises(self) -> Floats:
        return -np.stack([self.in_units, self.in_codes], axis=1)


def completed(frame: Frame, codec: Codec, label: str | None) -> Frame:
    """With the columns that need not be there, as the model would fill them."""
    columns = {column.name: column for column in frame if column.name in codec.formats}
    for name, fmt in codec.formats.items():
        if name in codec.pseudonymous or (codec.population and name == codec.population.cohort):
            columns[name] = fmt.write(np.zeros(len(frame)))
        elif name in columns:
            fmt.read(columns[name])  # which says if its type is wrong, before a rule stumbles over it
        elif fmt.role == "identifier" or name == label or name in codec.running:
            columns[name] = fmt.write(np.zeros(len(frame)))
    frame = codec.following(Frame(list(columns.values()), len(frame)))
    if missing := [repr(name) for name in codec.formats if name not in frame]:
        raise InputError(f"The rows lack columns that the model needs: {listed(missing)}.")
    return frame


def densities(networks: Networks, frame: Frame, progress: Progress | None = None) -> Densities:
    """Of whole rows, given their places in time if the table has those."""
    population = networks.codec.population
    if population and population.cohort:
        return summed(_for_each_value(population.cohort, _given_cohort, networks, frame, progress))
    return _given_cohort(networks, frame, progress)


def _given_cohort(networks: Networks, frame: Frame, progress: Progress | None) -> Densities:
    """Pseudonyms take no part, since real rows have the real values."""
    codec, parts = networks.codec, []
    unknown = [k for name in codec.pseudonymous for k in codec.places[name]]
    told = [k for name in codec.timeline for k in codec.places[name]] + unknown
    unseen = _unseen(codec)
    for start in range(0, max(len(frame), 1), ROWS_AT_ONCE):
        part = frame.take(slice(start, start + ROWS_AT_ONCE))
        rows, breaches = codec.encode(part), codec.breaches(part, codec.pseudonymous)
        rows.states[:, unknown] = UNSEEN
        for name, (k, *_) in codec.places.items():
            breaches += off_grid(codec, part[name]) & ~np.isin(rows.states[:, k], codec.variables[k].where("derived"))
        logs = networks.log_density(rows, told, unseen) if len(part) else (np.zeros(0), np.zeros(0))
        oddities = breaches + (rows.states == UNSEEN).sum(1) - len(unknown)
        parts.append([*(each + unseen * breaches for each in logs), oddities])
        if progress:
            progress("Scoring", start + len(part), len(frame))
    return Densities(*map(np.concatenate, zip(*parts, strict=True)))


def of_conditions(networks: Networks, frame: Frame, conditions: Mapping[str, Condition]) -> Floats:
    """The log density of what each row is given: exact cells, which the frame holds, or choices of a category."""
    owners = np.arange(len(frame))
    for name, condition in conditions.items():
        if (choices := condition.take(owners).choices) is not None:  # a row for each choice, summed below
            rows, places = np.nonzero(np.broadcast_to(choices, (len(frame), choices.shape[1])))
            columns = [condition.fmt.like.take(places) if each.name == name else each.take(rows) for each in frame]
            frame, owners = Frame(columns, len(rows)), owners[rows]
    logs = _of_columns(networks, frame, list(conditions))
    return np.logaddexp.reduceat(logs, np.flatnonzero(np.diff(owners, prepend=-1)))


def _of_columns(networks: Networks, frame: Frame, names: list[str]) -> Floats:
    """As `densities`, of these columns alone and in their own units."""
    codec, parts = networks.codec, [np.zeros(0)]
    timeline, own = ([k for name in each for k in codec.places[name]] for each in (codec.timeline, names))
    for start in range(0, len(frame), 8 * ROWS_AT_ONCE):
        part = frame.take(slice(start, start + 8 * ROWS_AT_ONCE))
        rows, logs = codec.encode(part), []
        for chosen in (timeline + own, timeline):
            told = np.isin(np.arange(len(codec.variables)), chosen)
            states, codes = np.where(told, rows.states, UNSEEN), np.where(told, rows.codes, np.nan)
            logs.append(ImportanceSampler(networks, states, codes).log_density())
        odd = (rows.states[:, own] == UNSEEN).sum(1) + sum(off_grid(codec, part[name]) for name in names)
        parts.append(logs[0] - logs[1] + rows.log_slope[:, own].sum(1) + _unseen(codec) * odd)
    return np.concatenate(parts)


def _unseen(codec: Codec) -> float:
    return float(np.log(0.5 / codec.length))


def _for_each_value(
    label: str,
    score: Callable[[Networks, Frame, Progress], Densities],
    networks: Networks,
    frame: Frame,
    progress: Progress | None,
) -> Densities:
    """Rows by the states of a category: the density of the row together with that value."""
    fmt, variable = networks.codec.formats[label], networks.codec.first_variable(label)
    each = []
    for k, value in enumerate(variable.values[:-1]):
        labelled = [fmt.write(np.full(len(frame), value)) if c.name == label else c for c in frame]

        def report(stage: str, done: int, total: int, k: int = k) -> None:
            if progress:
                progress(stage, k * total + done, len(variable.states) * total)

        each.append(score(networks, replace(frame, columns=labelled), report))
    return Densities(*(np.stack(part, axis=1) for part in zip(*each, strict=True)))


def joint(networks: Networks, frame: Frame, label: str | None, progress: Progress | None) -> Densities:
    """Rows by labels, with one column if there are none."""
    if label is not None:
        return _for_each_value(label, densities, networks, frame, progress)
    return Densities._make(part[:, None] for part in densities(networks, frame, progress))


def summed(joint: Densities) -> Densities:
    """Whatever the label."""
    return Densities(logsumexp(joint.in_units, axis=1), logsumexp(joint.in_codes, axis=1), joint.oddities.min(1))
