"""Teaching the chain, by maximum likelihood."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Bools, Indices
from monge.generate.tables.chain import Chain
from monge.generate.tables.codec import Encoded
from monge.generate.tables.variable import UNSEEN
from monge.generate.training import Task
from monge.table.roles import FEWEST_SUBJECTS

_BATCH = 256
_RARE = 0.015  # the share of a rare state
_SMALL = 5000  # rows; a larger table trains long enough for its rare states anyway


class ChainTask(Task):
    name, rate, decay, slack = "Learning the chain", 0.012, 0.12, 0.0

    def __init__(
        self, rows: Encoded, training: Indices, held_out: Indices, steps: int, seed: int, leading: Sequence[int] = ()
    ) -> None:
        self.leading = list(leading)
        self.rows, self.training, self.held_out, self.steps, self.seed = rows, training, held_out, steps, seed

    def loss(self, network: Chain, step: int) -> Tensor:
        random = np.random.default_rng([self.seed, 4, step])
        rows = random.choice(self.training, min(_BATCH, len(self.training)), False)
        return self._surprise(network, rows, random, self.leading)

    def held_out_loss(self, network: Chain) -> float:
        random = np.random.default_rng([self.seed, 5])
        parts = np.array_split(self.held_out, min(6, len(self.held_out)))
        loss = float(np.mean([float(self._surprise(network, rows, random, self.leading)) for rows in parts]))
        if len(rare := self._unspoken_for):  # or training would stop before it has learnt what goes with them
            loss += float(self._surprise(network, rare, random, network.order)) * len(rare) / len(self.training)
        return loss

    @cached_property
    def _unspoken_for(self) -> Indices:
        """The training rows with rare states, if they are so few that held-out rows cannot speak for them."""
        if len(self.training) >= _SMALL:
            return self.training[:0]
        states = self.rows.states
        counts = np.stack([np.bincount(column + 1)[column + 1] for column in states.T], axis=1)
        rare: Bools = ((counts >= FEWEST_SUBJECTS) & (counts < _RARE * len(states)) & (states != UNSEEN)).any(1)
        return self.training[rare[self.training]] if rare.mean() < 2 * _RARE else self.training[:0]

    def _surprise(self, network: Chain, rows: Indices, random: np.random.Generator, leading: list[int]) -> Tensor:
        """In the usual order, but for the `leading` variables or else a few at random, which go first."""
        first = random.permutation(network.order)[: int(len(network.order) * random.random() ** 4 + 0.4)].tolist()
        low, high = self.rows.low[rows], self.rows.high[rows]
        codes = (low + (high - low) * random.random(low.shape)).clip(-8, 8).astype(np.float32)
        parts = self.rows.states[rows], codes, self.rows.guides[rows].astype(np.float32)
        tensors = (torch.as_tensor(part, device=network.base.device) for part in parts)
        return network.surprise(*tensors, list(dict.fromkeys((leading or first) + network.order)))  # type: ignore[call-arg]
