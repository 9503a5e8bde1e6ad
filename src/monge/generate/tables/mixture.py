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

    def _below(self, *ends: float | Tensor) -> list[Tensor]:
        """On the host, since a range far out in a tail needs float64 and Apple's GPUs have none."""
        return [torch.sigmoid((end - self.centres.cpu().double()) * (-self.log_scales.cpu()).exp()) for end in ends]

    def log_mass(self, low: float, high: float) -> Tensor:
        start, end = self._below(low, high)
        return (self.logits.softmax(-1).cpu() * (end - start)).sum(-1).clamp(min=1e-300).log().float().to(self.logits)

    def draw(self, levels: Tensor, within: Tensor | None) -> Tensor:
        """A code for each row, from two uniform `levels`, and perhaps `within` two ends."""
        weights, level = self.logits.clamp(-60, 60).exp(), levels[:, 1:]
        if within is not None:
            start, end = self._below(*within.cpu().split(1, 1))
            weights, level = weights.cpu() * (end - start) + 1e-300, start + (end - start) * level.cpu()
        part = choose(weights, levels[:, 0].to(weights.device))[:, None]
        steps = level.logit(1e-7) if within is None else level.gather(1, part).logit(1e-15)
        centres, log_scales = (each.to(part.device).gather(1, part) for each in (self.centres, self.log_scales))
        return (centres + log_scales.exp() * steps)[:, 0].float().to(levels)


def choose(weights: Tensor, levels: Tensor) -> Tensor:
    """For each row a column, by its weight, from a uniform level above 0."""
    totals = weights.cumsum(1)
    return torch.searchsorted(totals, levels[:, None] * totals[:, -1:])[:, 0]
