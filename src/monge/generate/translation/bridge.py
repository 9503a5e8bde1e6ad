"""The network of a translation, which learns from optimal pairs and from a round trip that should change nothing.

Source of the round trip: Zhu et al., "Unpaired image-to-image translation using cycle-consistent adversarial networks"
(2017).
"""

import math
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

from monge.arrays import Array
from monge.generate.dataset import Dataset
from monge.generate.flow import Flow
from monge.generate.flow_task import Examples, FlowTask
from monge.generate.images.codec import Codec
from monge.generate.images.networks import Sizes
from monge.generate.job import Job
from monge.generate.layers import device_of
from monge.generate.training import Split

_CYCLE_EVERY, _CYCLE_ROWS = 4, 32
_CYCLE_WEIGHT = 0.5


class Bridge(nn.Module):
    """A flow from the codes of side 0 to those of side 1. Points are their own codes; images share one codec."""

    def __init__(self, size: int, width: int, steps: int, sizes: Sizes | None) -> None:
        super().__init__()
        self.shape = {"size": size, "width": width, "steps": steps, "sizes": sizes and asdict(sizes)}
        self.codec = Codec(sizes) if sizes else None
        self.flow = Flow(nn.Identity(), size, width, 3, steps)
        self.register_buffer("means", torch.zeros(2, size))
        self.register_buffer("scale", torch.ones(()))

    def encode(self, samples: Tensor, side: int) -> Tensor:
        return ((self.codec.encode(samples) if self.codec else samples) - self.means[side]) / self.scale

    def decode(self, codes: Tensor, side: int) -> Tensor:
        codes = codes * self.scale + self.means[side]
        return self.codec.decode_new(codes) if self.codec else codes

    def forward(self, samples: Tensor, side: int, flow: Flow | None = None) -> Tensor:
        """From this side to the other."""
        codes = self.encode(samples, side)
        return self.decode((flow or self.flow).sample(codes, codes.new_zeros(()), backward=side == 1), 1 - side)


class BridgeTask(FlowTask):
    name, rate, largest_batch, largest_group = "Learning the translation", 6e-3, 512, 2048

    def __init__(
        self, bridge: Bridge, sides: list[Dataset], codes: list[Tensor], splits: list[Split], noise: float, cycle: str,
        job: Job,
    ) -> None:  # fmt: skip
        self.bridge = bridge
        self.sides = sides
        self.splits = splits
        self.cycle = cycle
        sources, targets = (each.numpy(force=True) for each in codes)
        self.sources = sources[splits[0][0]]
        self.reach = math.sqrt(3) * noise  # of uniform noise with that spread
        no_condition = np.zeros((len(targets), 1), np.float32)
        one_group = np.zeros(len(targets), int)
        examples = Examples(
            targets - self.reach, targets + self.reach, np.ones_like(targets), (no_condition,), one_group
        )
        device = device_of(bridge)
        self.variances = [
            float(side.batch(split[0][:1024], device).var(0).mean()) + 1e-12
            for side, split in zip(sides, splits, strict=True)
        ]
        steps = job.steps or min(max(round(20 * math.sqrt(min(map(len, codes)))), 600), 3000)
        super().__init__(examples, *splits[1], steps, job.seed)

    def starts(self, shape: tuple[int, ...], random: np.random.Generator) -> Array:
        rounds = math.ceil(shape[0] / len(self.sources))
        rows = np.concatenate([random.permutation(len(self.sources)) for _ in range(rounds)])[: shape[0]]
        return np.asarray(self.sources[rows] + self.reach * (2 * random.random(shape, np.float32) - 1))

    def loss(self, network: Flow, step: int) -> Tensor:
        loss = super().loss(network, step)
        if step % _CYCLE_EVERY:
            return loss
        bridge = self.bridge
        side = step // _CYCLE_EVERY % 2
        rows = np.random.default_rng([self.seed, 17, step]).choice(self.splits[side][0], _CYCLE_ROWS)
        samples = self.sides[side].batch(rows, device_of(network))
        back = bridge(bridge(samples, side, network), 1 - side, network)
        if self.cycle == "code":
            return loss + _CYCLE_WEIGHT * (bridge.encode(back, side) - bridge.encode(samples, side)).square().mean()
        return loss + _CYCLE_WEIGHT * self._data_error(back, samples, side)

    def _data_error(self, back: Tensor, samples: Tensor, side: int) -> Tensor:
        """As a share of the variance, in pixels or in the columns' own units."""
        form = self.sides[side].form
        if self.bridge.codec:
            return (back - samples).square().mean() / self.variances[side]
        weights = np.square(form.scales)  # type: ignore[union-attr]
        return ((back - samples).square() @ samples.new_tensor(weights / (weights.sum() or 1))).mean()
