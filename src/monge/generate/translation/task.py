"""Teaching a bridge: flow matching on optimal pairs of the two sets, and a round trip that should change nothing.

Source of the round trip: Zhu et al., "Unpaired image-to-image translation using cycle-consistent adversarial networks"
(2017).
"""

import math

import numpy as np
from torch import Tensor

from monge.arrays import Array
from monge.generate.dataset import Dataset
from monge.generate.flow import Flow
from monge.generate.flow_task import Examples, FlowTask
from monge.generate.job import Job
from monge.generate.layers import device_of
from monge.generate.training import Split
from monge.generate.translation.model import Bridge

_CYCLE_EVERY, _CYCLE_ROWS = 4, 32
_CYCLE_WEIGHT = 0.5  # the weight of the round trip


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
        examples = Examples(
            targets - self.reach, targets + self.reach, np.ones_like(targets), (), np.zeros(len(targets), int)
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
