"""Sizing and training a table's networks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr, ndtri

from monge.arrays import Array, Bools, Floats, Indices
from monge.generate.checkpoint import Checkpoint
from monge.generate.flow_task import Examples, FlowTask
from monge.generate.job import Job
from monge.generate.tables.chain import find_clashes
from monge.generate.tables.chain_task import ChainTask
from monge.generate.tables.codec import Codec, Encoded
from monge.generate.tables.marginals import FEW_VALUES
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import Run, Split, train
from monge.table.frame import Frame
from monge.table.roles import FEWEST_SUBJECTS
from monge.table.subjects import Subjects


class _Steps(NamedTuple):
    for_each: float  # row, or code
    least: int
    most: int

    def of(self, size: int) -> int:
        return min(max(round(size * self.for_each), self.least), self.most)


_CHAIN_STEPS, _FLOW_STEPS = _Steps(0.27, 500, 5000), _Steps(0.08, 600, 10_000)
_PAIRED = 6, 32  # rows with one condition, from which a flow does better, in small and in large tables
_MOST_CHAINED = 40  # smooth columns; the chain takes a step for each
_IMPLIED = 0.99  # the share of rows in which a state must give a column's value, to have it as a trait
_LEAST_TRAINING = 0.2  # of the whole budget, however late it is
_CALIBRATION_ROWS, _CALIBRATION_COPIES = 30_000, 30  # at most, and for each row of the table
_PRIOR_ROWS = 50  # added to a state's real and drawn counts, so that noise moves its bias little
_FEWEST_MATCHED = 100  # drawn codes of a piece
_PLAIN_STEPS, _PLAIN_SECONDS = 500, 6  # for trying a plain flow, if there is time
_AS_WELL = 0.01  # a difference in mean log density that is too small to matter


def routed(codec: Codec, frame: Frame) -> Codec:
    """Leave the smooth columns to the chain too, if they are few and too few rows share a condition to be paired.

    A flow on random pairs needs many more steps to train and to sample, and is still the blurrier of the two.
    """
    if len(codec.flowing) > _MOST_CHAINED:
        return codec
    groups = _groups(codec, codec.encode(frame))
    can_be_paired = np.bincount(groups)[groups] >= np.clip(len(frame) / 100, *_PAIRED)
    if can_be_paired.mean() > 0.5 and not codec.pseudonymous:
        return codec
    return replace(codec, variables=[replace(each, chained=bool(each.pieces)) for each in codec.variables])


def _groups(codec: Codec, rows: Encoded) -> Indices:
    """Equal for rows that the flow is told the same about."""
    chained_codes = np.nan_to_num(rows.codes[:, [variable.chained for variable in codec.variables]])
    return np.unique(np.c_[rows.states, chained_codes], axis=0, return_inverse=True)[1]


def blur_own_values(codec: Codec, rows: Encoded, frame: Frame, once: Frame) -> None:
    """Spread each subject's own amounts over its neighbours' ranks, so that its many rows cannot teach them exactly."""
    for k, variable in enumerate(codec.variables):
        subjects = np.count_nonzero(~once[variable.column].gaps)
        if variable.pieces and 2 * subjects <= np.count_nonzero(~frame[variable.column].gaps):
            reach = FEWEST_SUBJECTS / 2 / subjects
            edge = 0.5 / (subjects + 2)  # where the quantiles end
            rows.low[:, k] = ndtri(np.clip(ndtr(rows.low[:, k]) - reach, edge, 1 - edge))
            rows.high[:, k] = ndtri(np.clip(ndtr(rows.high[:, k]) + reach, edge, 1 - edge))


def with_traits(codec: Codec, frame: Frame, states: Indices) -> Codec:
    """Tell the networks what a state implies, such as a date's weekday, when that column is left to a rule."""
    numbers = count()
    determined = [frame[name] for name in codec.rules if 1 < len(frame[name].distinct) <= FEW_VALUES]
    variables = list(codec.variables)
    for k, variable in enumerate(variables):
        if len(variable.states) <= FEW_VALUES:
            continue
        seen = states[:, k] != UNSEEN
        traits = []
        for column in determined:
            values = column.codes[seen] + 1
            usual = np.zeros(len(variable.states), np.int64)
            usual[states[seen, k]] = values
            if (usual[states[seen, k]] == values).mean() > _IMPLIED:
                trait_of_value = np.array([next(numbers) for _ in range(len(column.distinct) + 1)])
                traits.append(trait_of_value[usual].tolist())
        if traits:
            pairs = zip(variable.states, zip(*traits, strict=True), strict=True)
            variables[k] = replace(variable, states=[state._replace(traits=own) for state, own in pairs])
    return replace(codec, variables=variables)


def build(
    codec: Codec, states: Indices, is_regular: Bools, tied: list[tuple[str, str]], subjects: Subjects | None, job: Job
) -> Networks:
    """Untrained networks. In each pair of `tied` columns, states that never met never will, however rare they are.

    States that meet only in rows that break a rule, which are not `is_regular`, count as never meeting.
    """
    sizes = [len(variable.states) for variable in codec.variables]
    leading = [k for name in codec.timeline + codec.leading for k in codec.places[name]]
    rest = sorted(range(len(sizes)), key=lambda k: codec.variables[k].column in codec.pseudonymous)
    order = [k for k in dict.fromkeys(leading + rest) if sizes[k] > 1 or codec.variables[k].chained]
    tied_variables = [(codec.places[one][0], codec.places[other][0]) for one, other in tied]
    regular = np.where(is_regular[:, None], states, UNSEEN)
    clashes = find_clashes(regular, sizes, tied_variables)
    if subjects and codec.population:  # that a few subjects lack a combination is chance, and would tell on them
        is_fixed = np.repeat([each.column in codec.population.fixed for each in codec.variables], sizes)
        by_subject = find_clashes(regular[np.unique(subjects.first_rows)], sizes, tied_variables)
        is_confirmed = np.isin(clashes @ [sum(sizes), 1], by_subject @ [sum(sizes), 1])
        clashes = clashes[is_confirmed | ~is_fixed[clashes].any(axis=1)]
    rows, smooth = len(states), len(codec.flowing)
    architecture = {
        "chain": {"width": 32 if rows < 1000 else 64, "depth": 2, "parts": 4 if rows < 3000 else 8},
        "flow": {
            "width": min(max(32 * (smooth // 8), 64), 256),
            "depth": 3 if smooth > _MOST_CHAINED else min(2 + smooth // 3, 5),
            "steps": 4,
        },
        "order": order,
        "clashes": clashes.tolist(),
    }
    return Networks.seeded(codec, architecture, job.seed).to(job.device)  # type: ignore[no-any-return]


def learn(
    networks: Networks, frame: Frame, rows: Encoded, split: Split, checkpoint: Checkpoint, job: Job
) -> tuple[Networks, dict[str, Run]]:
    """Train and calibrate, in the time that the job has left."""
    chain, smooth = networks.chain, len(networks.codec.flowing)
    closing = min(job.seconds / 3, 9) if smooth else min(job.seconds / 8, 5)  # to calibrate and to compare

    def seconds_to_train() -> float:
        return max(job.left - closing, _LEAST_TRAINING * job.seconds)

    runs = {}
    if chain.learns:
        chain_task = ChainTask(rows, *split, job.steps or _CHAIN_STEPS.of(len(split[0])), job.seed)
        share = len(chain.order) / (len(chain.order) + 2 * smooth)
        runs["chain"] = train(chain, chain_task, share * seconds_to_train(), checkpoint, job.progress)
    if smooth:
        steps = job.steps or _FLOW_STEPS.of(len(split[0]) * smooth)
        examples = _examples(networks, rows)
        if job.left < closing:  # the few steps that are left would cost less than pairing for them
            examples = replace(examples, groups=np.arange(len(frame)))
        flow_task = FlowTask(examples, *split, steps, job.seed)
        runs["flow"] = train(networks.flow, flow_task, seconds_to_train(), checkpoint, job.progress)
    _calibrate(networks, rows, job)
    if smooth and job.left > _PLAIN_SECONDS:
        networks = _simplest(networks, frame, split, min(runs["flow"].steps, _PLAIN_STEPS), job)
    return networks, runs


def _examples(networks: Networks, rows: Encoded) -> Examples:
    codec = networks.codec
    low, high = (np.nan_to_num(end[:, codec.flowing]).clip(-8, 8).astype(np.float32) for end in (rows.low, rows.high))
    codes = rows.codes.astype(np.float32)
    for link, (k, state, _) in enumerate(codec.links):
        codes[:, k] = np.where(rows.states[:, k] == state, rows.guides[:, link], codes[:, k])
    return Examples(low, high, networks.active(rows.states), (rows.states, codes), _groups(codec, rows))


def _calibrate(networks: Networks, rows: Encoded, job: Job) -> None:
    """Correct the networks' small errors in each column's own distribution, by drawing rows and comparing."""
    codec, chain = networks.codec, networks.chain
    random = np.random.default_rng([job.seed, 7])
    total = min(_CALIBRATION_ROWS, _CALIBRATION_COPIES * len(rows.states))
    batches = np.array_split(np.resize(random.permutation(len(rows.states)), total), -(-total // ROWS_AT_ONCE))
    known = rows.codes
    blank = np.full((len(batches[0]), len(chain.sizes)), UNSEEN)

    def from_flow(batch: Indices) -> tuple[Indices, Floats]:
        return rows.states[batch], networks.draw_flow(rows.states[batch], known[batch], random)

    def from_chain(batch: Indices) -> tuple[Indices, Floats]:
        return networks.draw_chain(blank, np.full(blank.shape, np.nan), None, random)

    if codec.flowing:
        _match_codes(networks, codec.flowing, *_drawn_in_time(from_flow, batches, job.left / 2))
    if chain.learns:
        states, codes = _drawn_in_time(from_chain, batches, job.left / 2)
        for variable, bias, drawn in zip(codec.variables, chain.bias.split(chain.sizes), states.T, strict=True):
            real = np.array([state.rows for state in variable.states])
            expected = real * len(drawn) / real.sum()
            ratios = (expected + _PRIOR_ROWS) / (np.bincount(drawn, minlength=len(real)) + _PRIOR_ROWS)
            bias += torch.as_tensor(np.log(ratios)).to(bias)
        _match_codes(networks, chain.coded, states, codes)


def _drawn_in_time(
    draw: Callable[[Indices], tuple[Indices, Floats]], batches: Sequence[Indices], seconds: float
) -> list[Array]:
    """The states and codes of as many batches as there is time for, and of one at least."""
    deadline = time.monotonic() + seconds
    drawn = [draw(batches[0])]
    drawn += [draw(batch) for batch in batches[1:] if time.monotonic() < deadline]
    return [np.concatenate(parts) for parts in zip(*drawn, strict=True)]


def _match_codes(networks: Networks, chosen: list[int], states: Indices, codes: Floats) -> None:
    variables = list(networks.codec.variables)
    for k in chosen:
        pieces = list(variables[k].pieces)
        owners = variables[k].piece_of(states[:, k])
        for piece, quantiles in enumerate(pieces):
            if len(drawn := codes[owners == piece, k]) > _FEWEST_MATCHED:
                pieces[piece] = quantiles.matched(drawn)
        variables[k] = replace(variables[k], pieces=pieces)
    networks.codec = replace(networks.codec, variables=variables)


def _simplest(networks: Networks, frame: Frame, split: Split, steps: int, job: Job) -> Networks:
    """These networks or, if it explains held-out rows as well, a plain flow in the columns' own units.

    Where each condition is close to Gaussian, that follows the noise of the sample far less.
    """
    codec, architecture = networks.codec, networks.architecture
    variables = [replace(x, pieces=[p.straightened() for p in x.pieces]) if x.flows else x for x in codec.variables]
    architecture = {**architecture, "flow": {**architecture["flow"], "depth": 1, "plain": True}}
    plain = Networks.seeded(replace(codec, variables=variables), architecture, job.seed).to(job.device)
    plain.chain.load_state_dict(networks.chain.state_dict())
    task = FlowTask(_examples(plain, plain.codec.encode(frame)), *split, steps, job.seed)
    task.name = "Trying a plain flow"
    train(plain.flow, task, job.left / 2, Checkpoint(None, ""), job.progress)
    held_out = frame.take(split[1])
    full, simple = (each.log_density(each.codec.encode(held_out), [], 0)[0] for each in (networks, plain))
    gain = (simple - full).clip(-3, 2).mean()  # no one row decides
    return plain if gain > -_AS_WELL else networks
