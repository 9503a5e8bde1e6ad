"""Training a Wasserstein GAN. Generator and critic step at once, which takes less time than turns do."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from monge.arrays import Indices
from monge.generate.dataset import Dataset
from monge.generate.gan.model import GanModel
from monge.generate.gan.networks import Generator, players
from monge.generate.images import review
from monge.generate.job import Job, generator
from monge.generate.layers import device_of, seeded
from monge.generate.points import Axes
from monge.generate.training import Split, Task, hold_out
from monge.measure.sliced import sliced_wasserstein
from monge.measure.wasserstein import wasserstein

_SHARE = 0.95  # of the time


class GanTask(Task):
    name, rate, decay, slack, momentum, converges = "Learning the GAN", 4e-3, 0.0, 0.2, 0.0, False

    def __init__(self, data: Dataset, split: Split, job: Job) -> None:
        self.data = data
        self.training, self.held_out = split
        self.seed = job.own_seed
        images, root = data.samples.ndim == 4, math.sqrt(sum(data.classes.counts))
        self.steps = job.steps or (min(max(round(33 * root), 1000), 16_000) if images else 3000)
        self.batch = max(64 // job.workers.count, 32) if images else 256

    def loss(self, network: nn.ModuleList, step: int) -> Tensor:
        rows = np.random.default_rng([self.seed, 14, step]).choice(self.training, self.batch)
        random = generator(self.seed, 14, step)
        real, fake, places = self.both(network[0], rows, random)
        return network[1].loss(real, fake, places, share=0.5, generator=random)

    def held_out_loss(self, network: nn.ModuleList) -> float:
        """The sliced distance, which unlike the exact one in many dimensions does not reward blur."""
        rows = np.resize(self.held_out, max(len(self.held_out), 256))
        real, fake, _ = self.both(network[0], rows, generator(self.seed, 15))
        if not fake.isfinite().all():
            return math.inf
        return float(sliced_wasserstein(real.flatten(1), fake.flatten(1), directions=64))

    def both(self, drawer: Generator, rows: Indices, random: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """These real samples, as many new ones of the same classes, and the classes."""
        device = device_of(drawer)
        places = torch.as_tensor(self.data.places[rows], device=device)
        fake = drawer(torch.randn(len(rows), drawer.size, generator=random).to(device), places)
        return self.data.batch(rows, device), fake, places


def fit_gan(data: Dataset, job: Job) -> GanModel:
    split = hold_out(data.places[:, None], job.seed)
    classes = len(data.classes.counts)
    with seeded(job.seed):
        drawer, _ = network = nn.ModuleList(players(data.batch(split[0][:512], job.device), classes)).to(job.device)
    with job.checkpoint("wgan", data.samples.numpy(), data.places) as kept:
        task = GanTask(data, split, job)
        runs = {"gan": job.train(network, task, kept, _SHARE)}
        record = job.record([split], kept, runs)
        return GanModel(data.form, data.classes, drawer, data.notes, record, job.workers.first(_quality(drawer, task)))


def _quality(drawer: Generator, task: GanTask) -> dict[str, Any]:
    data, form = task.data, task.data.form
    rows = task.held_out if isinstance(form, Axes) else task.held_out[: review.MOST_REVIEWED]
    real, fake, _ = task.both(drawer, rows, generator(task.seed, 16))
    if not isinstance(form, Axes):
        return review.against_held_out(fake, data, (task.training, task.held_out))
    others = data.samples[task.training[: len(rows)]]
    distance, floor = (float(wasserstein(form.unscaled(real), form.unscaled(each))) for each in (fake, others))
    return {"distance": distance, "noise_floor": floor}
