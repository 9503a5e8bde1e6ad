"""The codec of images, and how it learns: the closed loop, and a linear reading of the labels from the codes."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from monge.generate.checkpoint import Checkpoint
from monge.generate.dataset import Dataset, as_floats, slices
from monge.generate.images.networks import Decoder, Encoder, Sizes
from monge.generate.job import Job, generator
from monge.generate.layers import device_of, plain_torch, seeded
from monge.generate.training import Run, Split, Task
from monge.nn.closed_loop import ClosedLoop

_BATCH = 128
_SMALL_IMAGE = 40 * 40  # pixels; larger images come in half batches
_IMAGES_SEEN = 2500  # times the root of their number
_REALISM, _REALISM_UP_TO = 0.05, 28 * 28  # numbers; on larger images the full weight swamps the reconstruction
_LABEL_WEIGHT = 0.3  # of reading the labels from the codes
_SHARPNESS = 10  # of that reading, for codes of unit length
_SHIFTED = 16  # parts of a batch, of which every other one is moved a little


class Codec(ClosedLoop):
    def __init__(self, sizes: Sizes) -> None:
        realism = _REALISM * min(_REALISM_UP_TO / (sizes.height * sizes.width * sizes.channels), 1)
        super().__init__(Encoder(sizes, sizes.code + 1), Decoder(sizes, sizes.code), realism=realism, share=0.4)
        self.sizes = sizes

    def decode_new(self, codes: Tensor) -> Tensor:
        """For codes that may have left the unit sphere."""
        return self.decode(functional.normalize(codes))

    def each(self, function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        """Of codes or of images as bytes, a few at a time and without gradients."""
        parts = slices(len(batch), (self.sizes.height, self.sizes.width))
        with plain_torch():
            return torch.cat([function(as_floats(batch[part], device_of(self))) for part in parts])


class CodecTask(Task):
    """For the codec together with the layer that reads labels."""

    name, rate, decay, slack, momentum = "Learning the codec", 4e-3, 0.02, 0.15, 0.7
    converges = False  # the error stalls for a while when the encoder learns to tell decoded images

    def __init__(self, data: Dataset, split: Split, job: Job) -> None:
        self.data = data
        self.training, self.held_out = split
        self.seed = job.own_seed
        batch = _BATCH if math.prod(data.samples.shape[1:3]) <= _SMALL_IMAGE else _BATCH // 2
        usual = round(_IMAGES_SEEN * math.sqrt(sum(data.classes.counts)) / batch)
        self.steps = job.steps or min(max(usual, 500), 20_000)
        self.batch = min(max(batch // job.workers.count, 32), len(self.training))

    def loss(self, network: nn.ModuleList, step: int) -> Tensor:
        codec, reader = network
        random, device = np.random.default_rng([self.seed, 10, step]), device_of(codec)
        rows = random.choice(self.training, self.batch, False)
        labels = torch.as_tensor(self.data.places[rows], device=device) if self.data.classes.labels else None
        played = codec.play(_shifted(self.data.batch(rows, device), random), labels, generator(self.seed, 10, step))
        if labels is None:
            return played.loss
        return played.loss + _LABEL_WEIGHT * functional.cross_entropy(reader(_SHARPNESS * played.codes), labels)

    def held_out_loss(self, network: nn.ModuleList) -> float:
        """The unexplained share of the variance, and half the share of labels that are misread."""
        codec, reader = network
        samples = self.data.samples[self.held_out]
        codes, images = codec.each(codec.encode, samples), as_floats(samples, device_of(codec))
        variance = images.var(0, correction=0).mean().clamp(min=1e-4)
        error = (codec.each(codec.decode, codes) - images).square().mean() / variance
        misread = reader(_SHARPNESS * codes).argmax(1).numpy(force=True) != self.data.places[self.held_out]
        return float(error) + float(misread.mean()) / 2


def learn_codec(data: Dataset, split: Split, job: Job, checkpoint: Checkpoint, share: float) -> tuple[Codec, Run]:
    """With this share of the time that is left."""
    with seeded(job.seed):
        codec = Codec(Sizes.of(*data.samples.shape[1:]))
        network = nn.ModuleList([codec, nn.Linear(codec.sizes.code, len(data.classes.counts))]).to(job.device)
    codec.encoder.adapt(data.batch(split[0][:512], job.device))
    return codec, job.train(network, CodecTask(data, split, job), checkpoint, share)


def _shifted(images: Tensor, random: np.random.Generator) -> Tensor:
    """An encoder that has seen images a pixel or two aside reads new ones far better."""
    height, width = images.shape[2:]
    reach = round(min(height, width) / 32)
    parts = list(images.chunk(_SHIFTED))
    for k in range(1, len(parts), 2) if reach else ():
        top, left = random.integers(2 * reach + 1, size=2)
        parts[k] = functional.pad(parts[k], [reach] * 4, "replicate")[..., top : top + height, left : left + width]
    return torch.cat(parts)
