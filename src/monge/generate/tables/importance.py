"""Drawing the variables that come before a given one in the chain's order, as the chain's own density has them.

The chain can be told any variable first, but has seldom trained so, and hardly ever with a rare value. So it only
proposes, and each row is chosen among a few proposals by importance weights. Where a value is rare, a copy of the chain
first learns to propose for it, from rows that the chain draws in its usual order.
"""

import math
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from monge.arrays import Bools, Floats, Indices
from monge.generate.checkpoint import Checkpoint
from monge.generate.layers import plain_torch
from monge.generate.tables.chain import Chain
from monge.generate.tables.chain_task import ChainTask
from monge.generate.tables.codec import Encoded
from monge.generate.tables.networks import ROWS_AT_ONCE, Networks, Restriction
from monge.generate.tables.variable import UNSEEN, Variable
from monge.generate.training import train

_RARE = 0.03
_MOST_EVENTS = 500  # more would each have too few examples to be taught
_EXAMPLES, _POOL = 100, (8 * ROWS_AT_ONCE, 64 * ROWS_AT_ONCE)  # of the rarest value, and the rows drawn to find them
_STEPS, _RATE = 80, 0.004
_TRIAL = 128, 8  # rows, and proposals for each, that show how much the weights vary
_PROPOSALS, _MOST_PROPOSALS = 40, 16  # for each unit of the weights' variance, and for a row
_ESTIMATES, _FOR_EACH = 32 * ROWS_AT_ONCE, (16, 4096)  # proposals that estimate the densities of conditions


class Event(NamedTuple):
    """A variable is in one of some states, each with the lowest and the highest code."""

    variable: int
    cells: tuple[tuple[int, float, float], ...]

    def share(self, variable: Variable) -> float:
        rows = sum(variable.states[state].rows * (ndtr(high) - ndtr(low)) for state, low, high in self.cells)
        return float(rows / variable.rows)

    def holds(self, states: Indices, codes: Floats) -> Bools:
        ends = np.full((states[:, self.variable].max() + 1, 2), (np.inf, -np.inf))
        for state, low, high in self.cells:
            ends[state : state + 1] = low, high
        code, (lows, highs) = np.nan_to_num(codes[:, self.variable]), ends[states[:, self.variable]].T
        return (code >= lows) & (code <= highs)  # type: ignore[no-any-return]


class ImportanceSampler:
    """For each row, the given states and codes, with `UNSEEN` for those to draw, and perhaps a restriction."""

    def __init__(self, networks: Networks, states: Indices, codes: Floats, first: Restriction | None = None) -> None:
        self.networks, self.states, self.codes, self.first = networks, states, codes, first
        order, given = networks.chain.order, (states != UNSEEN).any(0)
        self.leading = [k for k in order if given[k]] + [k for k in order if first and k == first.variable]
        self.earlier = order[: max(map(order.index, self.leading), default=-1) + 1]
        self.in_order = bool((states[:, self.earlier[:-1]] != UNSEEN).all())

    def draw(self, rows: Indices, random: np.random.Generator) -> tuple[Indices, Floats]:
        """The states and the chain's codes for these rows."""
        if self.in_order:
            return self.networks.draw_chain(self.states[rows], self.codes[rows], self._first(rows), random)
        states, codes, weights = self._proposed(rows, self._count, random)
        chosen = np.arange(len(rows)) * self._count + (weights + random.gumbel(size=weights.shape)).argmax(1)
        return self.networks.draw_chain(states[chosen], codes[chosen], None, random)

    def log_density(self) -> Floats:
        """Of what is given in each row, in the units of the codes. It is an estimate unless that leads the order."""
        if self.in_order and (self.states[:, self.earlier] != UNSEEN).all():
            return self.networks.weigh(self.networks.chain, self.states, self.codes, self.earlier).log_density
        told = np.c_[self.states, np.nan_to_num(self.codes)]
        _, rows, places = np.unique(told, axis=0, return_index=True, return_inverse=True)
        count = int(np.clip(_ESTIMATES // len(rows), *_FOR_EACH))
        weights = self._proposed(rows, count, np.random.default_rng(0))[2]
        return logsumexp(weights, axis=1)[places] - math.log(count)

    def _first(self, rows: Indices) -> Restriction | None:
        return self.first and self.first._replace(allowed=self.first.allowed[rows])

    def _proposed(self, rows: Indices, count: int, random: np.random.Generator) -> tuple[Indices, Floats, Floats]:
        """`count` proposals of the earlier variables for each row, and their log weights, as rows by proposals."""
        parts, networks = [], self.networks
        for part in np.array_split(np.repeat(rows, count), -(-len(rows) * count // ROWS_AT_ONCE)):
            given = self.states[part], self.codes[part]
            proposed = networks.propose(self._proposer, *given, self.earlier, self._first(part), random)
            own = networks.weigh(networks.chain, proposed.states, proposed.codes, self.earlier)
            parts.append((own.states, own.codes, own.log_density - proposed.log_density))
        states, codes, weights = map(np.concatenate, zip(*parts, strict=True))
        return states, codes, weights.reshape(len(rows), count)

    @cached_property
    def _count(self) -> int:
        """The error of choosing among proposals is about the variance of their weights over their number."""
        (rows, count), random = _TRIAL, np.random.default_rng(0)
        shares = softmax(self._proposed(random.integers(len(self.states), size=rows), count, random)[2], axis=1)
        variance = count * (shares**2).sum(1).mean() - 1
        return int(np.clip(math.ceil(_PROPOSALS * variance), 4 if self._rare else 1, _MOST_PROPOSALS))

    @cached_property
    def _proposer(self) -> Chain:
        return _taught(self.networks, tuple(self.leading), self._rare) if self._rare else self.networks.chain

    @cached_property
    def _rare(self) -> tuple[Event, ...]:
        """The values, and stretches of codes, that are asked for and that few rows have."""
        events, anywhere = [], (-math.inf, math.inf)
        for k in self.leading:
            lows = np.nan_to_num(np.floor(self.codes[:, k].clip(-3, 2)), nan=math.inf)
            for state, low in np.unique(np.c_[self.states[:, k], lows][self.states[:, k] != UNSEEN], axis=0).tolist():
                low, high = anywhere if low == math.inf else (low, low + 1)
                events.append(Event(k, ((int(state), low, high),)))
        if first := self.first:
            for allowed in {row.tobytes(): row for row in first.allowed}.values():
                cells = ((state, *first.within.get(state, anywhere)) for state in np.flatnonzero(allowed).tolist())
                events.append(Event(first.variable, tuple(cells)))
        rare = tuple(each for each in events if each.share(self.networks.codec.variables[each.variable]) < _RARE)
        return rare if len(rare) <= _MOST_EVENTS else ()


@lru_cache(maxsize=8)
def _taught(networks: Networks, leading: tuple[int, ...], events: tuple[Event, ...]) -> Chain:
    """The chain or, if it does better, a copy trained on rows with these events and these variables first."""
    random, chain = np.random.default_rng(0), networks.chain
    rarest = min(event.share(networks.codec.variables[event.variable]) for event in events)
    blank = np.full((ROWS_AT_ONCE, len(chain.sizes)), UNSEEN)
    parts = [
        networks.propose(chain, blank, np.full(blank.shape, np.nan), chain.order, None, random)
        for _ in range(int(np.clip(_EXAMPLES / (rarest + 1e-12), *_POOL)) // ROWS_AT_ONCE)
    ]
    states, codes, guides, _ = map(np.concatenate, zip(*parts, strict=True))
    # Choosing rows by their leading variables alone leaves the distribution of the others, given those, as it is.
    weights = np.full(len(states), len(events) / len(states) / 2)
    for event in events:
        found = event.holds(states, codes)
        weights += found / (found.sum() + 5)
    training, held_out = (
        random.choice(rows, n, p=weights[rows] / weights[rows].sum())
        for rows, n in zip(np.split(np.arange(len(states)), [3 * len(states) // 4]), (_POOL[0], 600), strict=True)
    )
    task = ChainTask(Encoded(states, codes, codes, codes, guides), training, held_out, _STEPS, 0, leading)
    task.rate = _RATE
    with plain_torch():
        proposer = deepcopy(chain)
        train(proposer, task, math.inf, Checkpoint(None, ""), None)
    judged = states[held_out], codes[held_out], chain.order, leading
    return max(chain, proposer, key=lambda each: networks.weigh(each, *judged).log_density.mean())
