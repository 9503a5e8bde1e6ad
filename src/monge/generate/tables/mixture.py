"""Mixtures of logistic distributions, one for each row."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Mixture(NamedTuple):
    """The last axis runs over the parts."""

    logits: Tensor
    centres: Tensor
    log_scales: Tensor

    def log_density(self, codes: Tensor) -> Tensor:
        steps = (codes[..., None] - self.centres) * (-self.log_scales).exp()
        parts = self.logits.log_softmax(-1) - self.log_scales - steps - 2 * functional.softplus(-steps)
        return parts.logsumexp(-1)

    def _on_host(self) -> "Mixture":
        """A range far out in a tail needs float64, which Apple's GPUs do not have."""
        return Mixture(*(each.cpu() for each in self))

    def _below(self, *ends: float | Tensor) -> list[Tensor]:
        return [torch.sigmoid((end - self.centres.double()) * (-self.log_scales).exp()) for end in ends]

    def log_mass(self, low: float, high: float) -> Tensor:
        host = self._on_host()
        start, end = host._below(low, high)
        return (host.logits.softmax(-1) * (end - start)).sum(-1).clamp(min=1e-300).log().float().to(self.logits)

    def draw(self, levels: Tensor, within: Tensor | None) -> Tensor:
        """A code for each row, from two uniform `levels`, and perhaps `within` two ends."""
        if within is None:
            return self._draw(levels, None)
        return self._on_host()._draw(levels.cpu(), within.cpu()).to(levels)

    def _draw(self, levels: Tensor, within: Tensor | None) -> Tensor:
        weights, level = self.logits.clamp(-60, 60).exp(), levels[:, 1:]
        if within is not None:
            start, end = self._below(*within.split(1, 1))
            weights, level = weights * (end - start) + 1e-300, start + (end - start) * level
        part = choose(weights, levels[:, 0])[:, None]
        steps = level.logit(1e-7) if within is None else level.gather(1, part).logit(1e-15)
        return (self.centres.gather(1, part) + self.log_scales.gather(1, part).exp() * steps)[:, 0].float()


def choose(weights: Tensor, levels: Tensor) -> Tensor:
    """For each row a column, by its weight, from a uniform level above 0."""
    totals = weights.cumsum(1)
    return torch.searchsorted(totals, levels[:, None] * totals[:, -1:])[:, 0]
