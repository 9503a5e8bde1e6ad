"""A flow from noise to codes, for a condition. It knows neither what the codes stand for nor what the condition is.

Sources: Lipman et al., "Flow matching for generative modeling" (2023); for the density, Chen et al., "Neural ordinary
differential equations" (2018).
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from monge.generate.layers import GatedBlocks, plain_torch

_WAVES = 8
_DENSITY_STEPS = 10
_PROBES = 32  # of the divergence, which is exact for codes up to this size
_EDGE = 5.0  # beyond it the network has seen nothing, and the density falls as a Gaussian's


class Flow(nn.Module):
    """Velocities that carry standard Gaussian noise at time 0 to codes at time 1.

    Args:
        condition: Turns a batch of conditions into vectors of `width` numbers.
        size: The numbers in a code. A row may use only some: the others are not `active`, and stay 0.
        steps: The midpoint steps of a sample, each of two evaluations.
        plain: The hidden layers do not see the points, so the codes of each condition are close to Gaussian.
    """

    def __init__(
        self, condition: nn.Module, size: int, width: int, depth: int, steps: int, plain: bool = False
    ) -> None:
        super().__init__()
        self.condition, self.steps, self.plain = condition, steps, plain
        self.code, self.time = nn.Linear(size, width), nn.Linear(_WAVES, width, bias=False)
        self.body = GatedBlocks(width, depth)
        self.output = nn.Linear(width, 2 * size)
        for weight in self.output.parameters():
            nn.init.zeros_(weight)

    def forward(self, points: Tensor, times: Tensor, context: Tensor, active: Tensor | float = 1.0) -> Tensor:
        waves = torch.cos(times[:, None] * torch.arange(1, _WAVES + 1, device=times.device) * (math.pi / 2))
        seen, told = self.code(points), self.time(waves) + context
        shift, gain = self.output(seen + self.body(told) if self.plain else self.body(seen + told)).chunk(2, 1)
        return (shift + gain * points) * active

    def sample(self, noise: Tensor, context: Tensor, active: Tensor | float = 1.0, backward: bool = False) -> Tensor:
        """Carry noise to codes or, `backward`, codes to noise."""
        points, times = noise * active, _times(self.steps, noise)
        for start, end in pairwise(times.flip(0) if backward else times):
            middle = points + (end - start) / 2 * self(points, start, context, active)
            points = points + (end - start) * self(middle, (start + end) / 2, context, active)
        return points

    @plain_torch()
    def log_density(self, codes: Tensor, context: Tensor, active: Tensor) -> Tensor:
        """Carry codes back to noise, and count how much the flow squeezes space on the way."""
        context, active = context.clone(), active.clone()  # autograd refuses tensors from inference mode
        points = codes.clamp(-_EDGE, _EDGE) * active
        total = (points.square() - codes.square() * active).sum(1) / 2
        probes = _probes(points.shape[1]).to(points)
        for start, end in pairwise(_times(_DENSITY_STEPS, points).flip(0)):
            middle = points + (end - start) / 2 * self(points, start, context, active)
            with torch.enable_grad():
                velocity = self(middle.requires_grad_(), (start + end) / 2, context, active)
            for probe in probes:
                (slope,) = torch.autograd.grad(velocity, middle, probe.expand_as(velocity), retain_graph=True)
                total = total + (end - start) * (slope @ probe)
            points = points + (end - start) * velocity.detach()
        return total - (points.square().sum(1) + math.log(2 * math.pi) * active.sum(1)) / 2


def _times(steps: int, like: Tensor) -> Tensor:
    """From 0 to 1, closer together at the end, where fine detail forms."""
    return (1 - torch.linspace(1, 0, steps + 1) ** 1.5).to(like)[:, None]


def _probes(size: int) -> Tensor:
    """Rows of signs that together touch each number of a code once."""
    signs = 2 * torch.randint(2, (size,), generator=torch.Generator().manual_seed(0)) - 1
    return (torch.arange(size) % _PROBES == torch.arange(min(size, _PROBES))[:, None]) * signs
