"""From images to their model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monge.generate.dataset import Dataset
from monge.generate.images import review
from monge.generate.images.canvas import Canvas
from monge.generate.images.code_flow import CodeFlow, CodeFlowTask
from monge.generate.images.codec import learn_codec
from monge.generate.images.density import Mixture
from monge.generate.images.model import ImageModel, surprises
from monge.generate.images.texts import Embedded, Reader
from monge.generate.job import Job
from monge.generate.layers import seeded
from monge.generate.novelty import Novelty
from monge.generate.training import Split, hold_out
from monge.measure.loop import diagnose
from monge.table.names import listed

_CODEC_SHARE, _FLOW_SHARE = 0.65, 0.8  # of the time that is left
_TIME_TO_REVIEW = 10  # seconds; with less, fewer images are looked at
_SMALL_CLASS = 10
_DOUBTED, _SURE = 0.01, 0.9  # a sample is steered if its label is less likely than in 99% of real images, and than this


def fit_images(data: Dataset, text_model: str, job: Job) -> ImageModel:
    assert isinstance(data.form, Canvas)
    workers = job.workers
    texts = [text for _, text in data.captions]
    captions = Embedded.of(text_model, texts, progress=job.progress) if texts else None
    split = training, held_out = hold_out(data.places[:, None], job.seed)
    with job.checkpoint((data.captions, text_model), data.samples.numpy(), data.places) as kept:
        codec, codec_run = learn_codec(data, split, job, kept, _CODEC_SHARE)
        codes = codec.each(codec.encode, data.samples)
        size = codec.sizes.code
        noise = codec.noise / math.sqrt(size)
        known = torch.cat(workers.gather(codes[training].cpu()))
        places = torch.as_tensor(np.concatenate(workers.gather(data.places[training])))
        mixture = Mixture.fit(known, places, noise**2, job.seed)
        groups = data.places
        if not data.classes.labels:
            groups, places = mixture.of_parts(codes).argmax(1).numpy(), mixture.of_parts(known).argmax(1)
        with seeded(job.seed):
            width = max(size, 192 if len(known) > 5000 else 128 if len(known) > 1000 else 32)
            flow = CodeFlow(size, width, len(data.classes.labels) or len(mixture.means)).to(job.device)
        flow.adapt(known, places, noise)
        captioned = codes[[row for row, _ in data.captions]]
        reader, centres = _read_captions(captions, captioned, job) if captions else (None, None)
        task = CodeFlowTask(flow, data, codes, groups, centres, split, noise, job)
        runs = {"codec": codec_run, "flow": job.train(flow.flow, task, kept, _FLOW_SHARE)}

        measures = surprises(codec, mixture, data.classes, data.samples[held_out])[1]
        novelty = Novelty.fit(np.concatenate(workers.gather(measures)))
        logs = mixture.log_posterior(codes[held_out], data.classes.shares)
        wanted = data.places[held_out]
        own = np.concatenate(workers.gather(logs[np.arange(len(logs)), wanted]))
        doubt = min(float(np.quantile(own, _DOUBTED)), math.log(_SURE))
        parts = data.form, data.classes, codec, flow, mixture, reader, novelty, doubt
        model = ImageModel(*parts, _notes(data), job.record([split], kept, runs), {})
        right = np.concatenate(workers.gather(logs.argmax(1) == wanted))
        accuracy = {"accuracy": float(right.mean())} if model.labels else {}
        return replace(model, quality=accuracy | workers.first(_quality(model, data, split, job)))


def _read_captions(captions: Embedded, codes: Tensor, job: Job) -> tuple[Reader, Tensor]:
    """The first worker's share is enough to learn from."""
    own = None if job.workers.rank else Reader.fit(captions, codes)
    reader: Reader = job.workers.first(own and own[0])  # type: ignore[assignment]
    return reader, own[1] if own else reader.centres(captions)


def _notes(data: Dataset) -> list[str]:
    counts = zip(data.classes.labels, data.classes.counts, strict=False)
    small = [f"{label} ({count})" for label, count in counts if count < _SMALL_CLASS]
    warning = "Classes with so few images are hard to recognise, and their samples may be near copies"
    return [*data.notes, f"{warning}: {listed(small)}."] if small else data.notes


def _quality(model: ImageModel, data: Dataset, split: Split, job: Job) -> dict[str, Any]:
    rows = split[1][: review.MOST_REVIEWED if job.left > _TIME_TO_REVIEW else review.MOST_REVIEWED // 8]
    given = [model.labels[place] for place in data.places[rows]] if model.labels else None
    samples = torch.cat(list(model.draw(len(rows), given, job.seed).batches))
    found = diagnose(model.codec.encode, model.codec.decode, data.batch(rows, samples.device), data.places[rows])
    quality = {name: getattr(found, name) for name in ("unexplained", "inconsistency", "rate_distance", "collapsed")}
    return quality | review.against_held_out(samples, data, split)
