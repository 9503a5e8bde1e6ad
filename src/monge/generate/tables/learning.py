"""Sizing and training a table's networks."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count

import numpy as np
import torch

from monge.arrays import Floats, Indices
from monge.generate.checkpoint import Checkpoint
from monge.generate.flow_task import Examples, FlowTask
from monge.generate.tables import habits
from monge.generate.tables.chain import find_clashes
from monge.generate.tables.chain_task import ChainTask
from monge.generate.tables.codec import Codec, Encoded
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import Run, Task, train
from monge.progress import Progress
from monge.table.frame import Frame

_PAIRED = 6, 32  # rows with one condition, from which a flow does better, in small and in large tables
_MOST_CHAINED = 40  # smooth columns; the chain takes a step for each
_AS_WELL = 0.01  # a difference in mean log density that is too small to matter
_CALIBRATION_ROWS = 30_000
_CHAIN_STEPS, _FLOW_STEPS = (0.27, 500, 5000), (0.08, 600, 10_000)  # for each row or code, at least and at most


def routed(codec: Codec, frame: Frame) -> Codec:
    """Leave the smooth columns to the chain too, if they are few and too few rows share a condition to be paired.

    A flow on random pairs needs many more steps to train and to sample, and is still the blurrier of the two.
    """
    groups = _groups(codec, codec.encode(frame))
    paired = (np.bincount(groups)[groups] >= np.clip(len(frame) / 100, *_PAIRED)).mean() > 0.5
    if paired or len(codec.flowing) > _MOST_CHAINED:
        return codec
    return replace(codec, variables=[replace(each, chained=bool(each.pieces)) for each in codec.variables])


def _groups(codec: Codec, rows: Encoded) -> Indices:
    """Equal for rows that the flow is told the same about."""
    told = np.nan_to_num(rows.codes[:, [variable.chained for variable in codec.variables]])
    return np.unique(np.c_[rows.states, told], axis=0, return_inverse=True)[1]


def with_traits(codec: Codec, frame: Frame, states: Indices) -> Codec:
    """Tell the networks what a state implies, such as a date's weekday, when that column is left to a rule."""
    numbers = count()
    implied = [frame[name] for name in codec.rules if 1 < len(frame[name].distinct) <= habits.FEW_VALUES]
    variables = list(codec.variables)
    for k, variable in enumerate(variables):
        seen = states[:, k] != UNSEEN
        traits = []
        for column in implied if len(variable.states) > habits.FEW_VALUES else ():
            usual = np.zeros(len(variable.states), np.int64)
            usual[states[seen, k]] = column.codes[seen] + 1
            if (usual[states[seen, k]] == column.codes[seen] + 1).mean() > 0.99:
                traits.append(np.array([next(numbers) for _ in range(len(column.distinct) + 1)])[usual].tolist())
        if traits:
            pairs = zip(variable.states, zip(*traits, strict=True), strict=True)
            variables[k] = replace(variable, states=[state._replace(traits=own) for state, own in pairs])
    return replace(codec, variables=variables)


def build(codec: Codec, states: Indices, first: Collection[str], seed: int) -> Networks:
    """Untrained networks. The variables of the `first` columns lead the order."""
    sizes = [len(variable.states) for variable in codec.variables]
    leading = [k for name in first for k in codec.places[name]]
    order = [k for k in dict.fromkeys([*leading, *range(len(sizes))]) if sizes[k] > 1 or codec.variables[k].chained]
    shape = {
        "chain": {"width": 32 if len(states) < 1000 else 64, "depth": 2, "parts": 4 if len(states) < 3000 else 8},
        "flow": {
            "width": min(max(32 * (len(codec.flowing) // 8), 64), 256),
            "depth": 3 if len(codec.flowing) > _MOST_CHAINED else min(2 + len(codec.flowing) // 3, 5),
            "steps": 4,
        },
        "order": order,
        "clashes": find_clashes(states, sizes).tolist(),
    }
    return Networks.seeded(codec, shape, seed)


def learn(
    networks: Networks,
    rows: Encoded,
    split: tuple[Indices, Indices],
    seconds: float,
    steps: int | None,
    seed: int,
    checkpoint: Checkpoint,
    progress: Progress | None,
) -> dict[str, Run]:
    runs, chain, flowing = {}, networks.chain, networks.codec.flowing
    if len(chain.order) > 1 or chain.coded:  # one variable alone is drawn by its counts
        task: Task = ChainTask(rows, *split, steps or _steps(len(split[0]), *_CHAIN_STEPS), seed)
        share = len(chain.order) / (len(chain.order) + 2 * len(flowing))
        runs["chain"] = train(chain, task, share * seconds, checkpoint, progress)
    if flowing:
        task = FlowTask(
            _examples(networks, rows), *split, steps or _steps(len(split[0]) * len(flowing), *_FLOW_STEPS), seed
        )
        left = seconds - sum(run.seconds for run in runs.values())
        runs["flow"] = train(networks.flow, task, left, checkpoint, progress)
    return runs


def _steps(rows: int, for_each_row: float, least: int, most: int) -> int:
    return min(max(round(rows * for_each_row), least), most)


def _examples(networks: Networks, rows: Encoded) -> Examples:
    codec = networks.codec
    low, high = (np.nan_to_num(end[:, codec.flowing]).clip(-8, 8).astype(np.float32) for end in (rows.low, rows.high))
    codes = rows.codes.astype(np.float32)
    for link, (k, state, _) in enumerate(codec.links):
        codes[:, k] = np.where(rows.states[:, k] == state, rows.guides[:, link], codes[:, k])
    return Examples(low, high, networks.active(rows.states), (rows.states, codes), _groups(codec, rows))


def calibrate(networks: Networks, rows: Encoded, seed: int) -> None:
    """Correct the networks' small errors in each column's own distribution, by drawing rows and comparing."""
    random, count = np.random.default_rng([seed, 7]), min(_CALIBRATION_ROWS, 30 * len(rows.states))
    parts = np.array_split(np.resize(random.permutation(len(rows.states)), count), -(-count // ROWS_AT_ONCE))
    codec, chain = networks.codec, networks.chain
    if codec.flowing:
        known = rows.codes
        drawn = [networks.draw_flow(rows.states[part], known[part], random) for part in parts]
        _match_codes(networks, codec.flowing, rows.states[np.concatenate(parts)], np.concatenate(drawn))
    if len(chain.order) > 1 or chain.coded:
        blank = np.full((len(parts[0]), len(chain.sizes)), UNSEEN)
        pairs = [networks.draw_chain(blank, np.full(blank.shape, np.nan), None, random) for _ in parts]
        states, codes = map(np.concatenate, zip(*pairs, strict=True))
        for variable, bias, own in zip(codec.variables, chain.bias.split(chain.sizes), states.T, strict=True):
            real = np.array([state.rows for state in variable.states])
            ratios = (real * len(own) / real.sum() + 50) / (np.bincount(own, minlength=len(real)) + 50)
            bias += torch.as_tensor(np.log(ratios)).to(bias)
        _match_codes(networks, chain.coded, states, codes)


def simplest(
    networks: Networks,
    frame: Frame,
    split: tuple[Indices, Indices],
    seconds: float,
    steps: int,
    seed: int,
    progress: Progress | None,
) -> Networks:
    """These networks or, if it explains held-out rows as well, a plain flow in the columns' own units.

    Where each condition is close to Gaussian, that follows the noise of the sample far less.
    """
    codec = networks.codec
    variables = [replace(x, pieces=[p.straightened() for p in x.pieces]) if x.flows else x for x in codec.variables]
    shape = {**networks.shape, "flow": {**networks.shape["flow"], "depth": 1, "plain": True}}
    plain = Networks.seeded(replace(codec, variables=variables), shape, seed).to(networks.chain.base.device)
    plain.chain.load_state_dict(networks.chain.state_dict())
    task = FlowTask(_examples(plain, plain.codec.encode(frame)), *split, steps, seed)
    task.name = "Trying a plain flow"
    train(plain.flow, task, seconds, Checkpoint(None, ""), progress)
    held_out = frame.take(split[1])
    full, simple = (each.log_density(each.codec.encode(held_out), [], 0)[0] for each in (networks, plain))
    return plain if (simple - full).clip(-3, 2).mean() > -_AS_WELL else networks  # no one row decides


def _match_codes(networks: Networks, chosen: list[int], states: Indices, codes: Floats) -> None:
    variables = list(networks.codec.variables)
    for k in chosen:
        pieces, owners = list(variables[k].pieces), variables[k].piece_of(states[:, k])
        for piece, quantiles in enumerate(pieces):
            if len(drawn := codes[owners == piece, k]) > 100:
                pieces[piece] = quantiles.matched(drawn)
        variables[k] = replace(variables[k], pieces=pieces)
    networks.codec = replace(networks.codec, variables=variables)
