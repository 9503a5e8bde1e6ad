"""Teaching the chain, by maximum likelihood."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Indices
from monge.generate.tables.chain import Chain
from monge.generate.tables.codec import Encoded

_BATCH = 256


class ChainTask:
    name, rate, decay, slack = "Learning the chain", 0.012, 0.12, 0.0

    def __init__(
        self, rows: Encoded, training: Indices, held_out: Indices, steps: int, seed: int, leading: Sequence[int] = ()
    ) -> None:
        self.leading = list(leading)
        self.rows, self.training, self.held_out, self.steps, self.seed = rows, training, held_out, steps, seed

    def loss(self, network: Chain, step: int) -> Tensor:
        random = np.random.default_rng([self.seed, 4, step])
        return self._surprise(network, random.choice(self.training, min(_BATCH, len(self.training)), False), random)

    def held_out_loss(self, network: Chain) -> float:
        random = np.random.default_rng([self.seed, 5])
        parts = np.array_split(self.held_out, min(6, len(self.held_out)))
        return float(np.mean([float(self._surprise(network, rows, random)) for rows in parts]))

    def _surprise(self, network: Chain, rows: Indices, random: np.random.Generator) -> Tensor:
        """In the usual order, but for the `leading` variables or else a few at random, which go first."""
        first = random.permutation(network.order)[: int(len(network.order) * random.random() ** 4 + 0.4)].tolist()
        low, high = self.rows.low[rows], self.rows.high[rows]
        codes = (low + (high - low) * random.random(low.shape)).clip(-8, 8).astype(np.float32)
        parts = self.rows.states[rows], codes, self.rows.guides[rows].astype(np.float32)
        tensors = (torch.as_tensor(part, device=network.base.device) for part in parts)
        return network.surprise(*tensors, list(dict.fromkeys((self.leading or first) + network.order)))  # type: ignore[call-arg]
