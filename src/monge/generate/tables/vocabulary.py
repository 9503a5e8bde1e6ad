"""States and codes as the vectors that networks read."""

import math
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn
from torch.nn import functional

from monge.generate.tables.variable import UNSEEN, Variable

_FEATURES = 7
_CODED = "grid", "derived"  # states in which the chain may know a code
_OWN = 0.3  # the weight of an ordered state's own vector, beside what it shares with its neighbours


def _features(levels: Tensor) -> Tensor:
    """Smooth functions of Gaussian scores, and zeros for NaN."""
    k = torch.arange(1, _FEATURES, device=levels.device)
    waves = torch.cos(math.pi * torch.special.ndtr(levels)[..., None] * k) / k
    return torch.cat([levels[..., None].clamp(-6, 6), waves], -1).nan_to_num()


class Vocabulary(nn.Module):
    """A vector for each state of each variable, and zeros for `UNSEEN`. Close values get close vectors."""

    def __init__(self, variables: Sequence[Variable], width: int, scale: float) -> None:
        super().__init__()
        states = [state for variable in variables for state in variable.states]
        sizes = torch.tensor([len(variable.states) for variable in variables])
        levels = torch.tensor([math.nan if state.level is None else state.level for state in states] + [math.nan])
        traits = [state.traits for state in states]
        fixed = {
            "starts": sizes.cumsum(0) - sizes,
            "owners": torch.arange(len(sizes)).repeat_interleave(sizes),
            "levels": levels,
            "features": _features(levels[:-1]),
            "coded": torch.tensor([x.chained and s.kind in _CODED for x in variables for s in x.states] + [False]),
            "share": torch.where(levels[:-1, None].isnan(), 1, _OWN),
            "traits": torch.tensor([*chain(*traits)], dtype=torch.long),
            "firsts": torch.tensor([0, *map(len, traits)]).cumsum(0)[:-1],
        }
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)
        self.own = nn.Parameter(scale * torch.randn(len(states), width))
        self.smooth = nn.Parameter(scale * torch.randn(len(sizes) * _FEATURES, width))
        self.implied = nn.Parameter(scale * torch.randn(max(chain([0], *traits)) + 1, width))

    def table(self) -> Tensor:
        """The vectors of the states, and last that of `UNSEEN`."""
        rows = self.owners[:, None] * _FEATURES + torch.arange(_FEATURES, device=self.owners.device)
        vectors = functional.embedding_bag(rows, self.smooth, per_sample_weights=self.features, mode="sum")
        if len(self.traits):
            vectors = vectors + functional.embedding_bag(self.traits, self.implied, self.firsts, mode="sum")
        return functional.pad(vectors + self.own * self.share, (0, 0, 0, 1))

    def rows(self, states: Tensor, variables: int | slice = slice(None)) -> Tensor:
        return torch.where(states == UNSEEN, len(self.own), states + self.starts[variables])

    def of_codes(self, rows: Tensor, codes: Tensor) -> Tensor:
        """The features of the codes that the chain draws, to be multiplied by `weights`."""
        return _features(torch.where(self.coded[rows], codes, math.nan))

    @property
    def weights(self) -> Tensor:
        return self.smooth.view(len(self.starts), _FEATURES, -1)

    def scores(self, rows: Tensor, codes: Tensor) -> Tensor:
        """Each value as a Gaussian score, or 0 if it has none."""
        return torch.where(self.coded[rows], codes.clamp(-6, 6), self.levels[rows]).nan_to_num()

    def forward(self, states: Tensor, codes: Tensor) -> Tensor:
        """All that is known of each row, as one vector."""
        rows = self.rows(states)
        total = functional.embedding_bag(rows, self.table(), mode="sum")
        return total + self.of_codes(rows, codes).flatten(1) @ self.smooth if self.coded[rows].any() else total
