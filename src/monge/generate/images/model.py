"""A fitted model of images."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from scipy.special import logsumexp, softmax
from torch import Tensor

from monge.arrays import Floats, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import in_kind
from monge.errors import InputError, option
from monge.files.images import Images, is_image_file
from monge.generate.dataset import slices
from monge.generate.drawing import Drawing, Drawn, as_conditions, count_of, in_turn, noise, write_drawn
from monge.generate.images.canvas import Canvas, looks_like_images
from monge.generate.images.code_flow import CodeFlow
from monge.generate.images.codec import Codec
from monge.generate.images.density import Mixture
from monge.generate.images.networks import Sizes
from monge.generate.images.texts import Embedded, Reader
from monge.generate.labels import Classes, log_prior_ratios
from monge.generate.layers import plain_torch, seeded
from monge.generate.novelty import Novelty
from monge.generate.scores import check_alpha, label_columns, novelty_columns, table_of
from monge.progress import Progress
from monge.table.frame import Frame, as_stored

LIKENESS = 0.85
_STEERING = 0.5  # of the way from the class that was seen to the one that was asked for
_PLAIN = "doubt", "notes", "training", "quality"


@dataclass(frozen=True, eq=False, repr=False)
class ImageModel(Drawing):
    """What `fit` returns for images: a generator, a classifier and a detector of strangers.

    Wherever it takes images, they may be an array, a tensor, pictures, files or a folder, of any size.

    Attributes:
        notes: What was left out or changed, a sentence each.
        training: The images trained on and held out, and the steps and seconds of each network.
        quality: What the summary shows of held-out images and of samples.

    Example:
        >>> fit(np.random.default_rng(0).random((20, 8, 8)), [0, 1] * 10, steps=2).sample(3, given=1).shape
        (3, 8, 8)
    """

    kind: ClassVar[Literal["images"]] = "images"

    form: Canvas
    classes: Classes
    codec: Codec
    flow: CodeFlow
    mixture: Mixture
    reader: Reader | None  # of texts, if there were captions
    novelty: Novelty
    doubt: float  # the log posterior of its own label that few real images fall below
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any]

    def sample(
        self, n: int | None = None, *, given: Any = None, seed: int | None = None, likeness: float = LIKENESS
    ) -> Any:
        """Draw `n` images, of the kind, layout and range that the model was fitted to. A folder gives bytes.

        Args:
            n: How many. A list of conditions gives one for each, and needs no `n`.
            given: A label; a line of text, if there were captions; an image or its file; or a list of one of these.
            seed: The same seed gives the same images.
            likeness: To a given image, from 0 for any of its class to 1 for its reconstruction.
        """
        return self.form.native(torch.cat(list(self.draw(n, given, seed, likeness).batches)))

    def sample_to(
        self, path: str | PathLike[str], n: int, *, given: Any = None, seed: int | None = None,
        likeness: float = LIKENESS, progress: Progress | None = None,
    ) -> Path:  # fmt: skip
        """Write `sample(n, given, seed, likeness)` to `path`, a new folder or NumPy file. Return the contact sheet."""
        return write_drawn(self, self.draw(n, given, seed, likeness), n, path, progress)

    @plain_torch()
    def draw(self, n: int | None, given: Any, seed: int | None, likeness: float = LIKENESS) -> Drawn:
        """The images of `sample`, from 0 to 1 and with their channels first."""
        if not 0 <= likeness <= 1:
            raise InputError(f"{option('likeness')} is {likeness}. Give a share from 0 to 1.")
        random = np.random.default_rng(seed)
        conditions, which, origins = self._conditions(n, given, random)
        places = which if self.labels and origins is None and not self._is_text(given) else None

        @plain_torch()
        def batch(part: slice) -> Tensor:
            starts = noise(len(which[part]), self.codec.sizes.code, random, conditions.device)
            if origins is not None:  # this mix is standard noise again, so variations are as varied as other samples
                starts = likeness * origins[which[part]] + math.sqrt(1 - likeness**2) * starts
            codes = self.flow.sample(starts, conditions[which[part]])
            return self.codec.decode_new(codes) if places is None else self._checked(codes, places[part])

        return Drawn(map(batch, slices(len(which), self.form.shape)), places)

    def _conditions(
        self, n: int | None, given: Any, random: np.random.Generator
    ) -> tuple[Tensor, Indices, Tensor | None]:
        """The distinct conditions, which of them each sample has, and the noise that gives each reference image."""
        if self._is_reference(given):
            codes = self._codes(given)
            if self.labels:
                groups = self.mixture.log_posterior(codes, self.classes.shares).argmax(1)
            else:
                groups = self.mixture.of_parts(codes).argmax(1).numpy()
            conditions = self.flow.of_groups(groups)
            return conditions, in_turn(n, len(codes), True), self.flow.noise_of(codes, conditions)
        if self._is_text(given):
            texts, each = as_conditions(given)
            return self._of_texts(texts), in_turn(n, len(texts), each), None
        counts = self.flow.counts.numpy(force=True).astype(float)
        conditions = self.flow.of_groups(np.arange(len(counts)))
        if self.labels or given is not None:
            return conditions, self._places(n, given, random), None
        return conditions, random.choice(len(counts), count_of(n, None), p=counts / counts.sum()), None

    def _checked(self, codes: Tensor, places: Indices) -> Tensor:
        """Decode, and read the images. Where one looks like another class, steer its code back and decode again."""
        images = self.codec.decode_new(codes)
        logs = self.mixture.log_posterior(self.codec.encode(images), self.classes.shares)
        if len(astray := np.flatnonzero(logs[np.arange(len(logs)), places] < self.doubt)):
            seen = codes.new_tensor(np.exp(logs[astray])) @ self.flow.centres
            steering = _STEERING * self.flow.scale * (self.flow.centres[places[astray]] - seen)
            images[astray] = self.codec.decode_new(codes[astray] + steering)
        return images

    def encode(self, x: Any) -> Any:
        """A code of unit length for each image of `x`."""
        return in_kind(self._codes(x).numpy(force=True), x)

    def decode(self, codes: Any) -> Any:
        """An image for each of the `codes`, as `sample` gives them."""
        rows = np.atleast_2d(as_real(codes, "codes")).astype(np.float32)
        size = self.codec.sizes.code
        if rows.shape[1:] != (size,) or not np.isfinite(rows).all():
            raise InputError(f"`codes` has shape {rows.shape}. Give rows of {size} finite numbers, as `encode` does.")
        return self.form.native(self.codec.each(self.codec.decode_new, torch.as_tensor(rows)))

    @plain_torch()
    def log_density(self, x: Any, *, given: Any = None) -> Any:
        """log p(code of x | given), for each image. It is a density of codes, and not of pixels.

        Args:
            x: Images.
            given: A label or a text, or one for each image. Without any, the density is summed over the labels.
        """
        if self._is_reference(given):
            raise InputError("A density can be given a label or a text, but not an image.")
        codes = self._codes(x)
        if given is None:
            return in_kind(logsumexp(self._joint(self._log_densities(codes), None), axis=1), x)
        if not self._is_text(given):
            places = self._places(len(codes), given, np.random.default_rng())
            return in_kind(self._log_densities(codes)[np.arange(len(codes)), places], x)
        texts, _ = as_conditions(given)
        conditions = self._of_texts(texts).expand(count_of(len(codes), len(texts)), -1)
        logs = [self.flow.log_density(codes[part], conditions[part]) for part in slices(len(codes), codes.shape[1:])]
        return in_kind(torch.cat(logs).numpy(force=True).astype(float), x)

    @plain_torch()
    def posterior(self, x: Any, *, prior: Any = None) -> Any:
        """p(label | code of x) by Bayes' rule, with a column for each label in sorted order.

        Args:
            x: Images.
            prior: The labels' shares, in that order or as {label: share}. The default is their shares in training.
        """
        if not self.labels:
            raise InputError("This model was fitted without labels. Fit it with `labels` to get a posterior.")
        return in_kind(softmax(self._joint(self._log_densities(self._codes(x)), prior), axis=1), x)

    @plain_torch()
    def score(self, x: Any, *, prior: Any = None, alpha: float = 0.01) -> Any:
        """A record for each image of `x`, with the fields, the `prior` and the `alpha` of `TableModel.score`.

        `p_value` is the share of images like the training data that are as surprising in the density of their code, in
        the error of their reconstruction, or in their lack of contrast.
        """
        check_alpha(alpha)
        given, measures = surprises(self.codec, self.mixture, self.classes, self.form.all_of(x))
        columns = novelty_columns(-measures[:, 0], self.novelty.p_values(measures), alpha)
        chances = softmax(self._joint(given, prior), axis=1)
        if self.labels:
            columns |= label_columns(self.labels, as_stored({"label": self.labels}, "labels")["label"], chances, given)
        table = table_of(Frame([], len(given), "records"), columns, {})
        return table if isinstance(x, Images) else table.native()

    def unknown_words(self, text: str) -> list[str]:
        """The words of `text` that are neither in the captions nor close to one that is, and so have little effect."""
        return self.reader.unknown(text) if self.reader and self._is_text(text) else []

    def _is_reference(self, given: Any) -> bool:
        values = given if isinstance(given, list | tuple) else [given]
        texts = {each for each in values if isinstance(each, str)}
        are_files = {is_image_file(text) and self.classes.find(text) is None for text in texts}
        if len(are_files) > 1:
            raise InputError("Some conditions are image files and some are not. Give one kind at a time.")
        return True in are_files or looks_like_images(given)

    def _is_text(self, given: Any) -> bool:
        if self.reader is None or given is None or self._is_reference(given):
            return False
        values = as_conditions(given)[0]
        return all(isinstance(each, str) for each in values) and None in map(self.classes.find, values)

    def _of_texts(self, texts: list[str]) -> Tensor:
        assert self.reader is not None
        return self.flow.of_texts(self.reader.centres(Embedded.of(self.reader.model, texts, self.reader.by_mean)))

    def _codes(self, x: Any) -> Tensor:
        return self.codec.each(self.codec.encode, self.form.all_of(x))

    def _log_densities(self, codes: Tensor) -> Floats:
        return self.mixture.log_densities(codes).numpy()  # type: ignore[no-any-return]

    def _joint(self, log_densities: Floats, prior: Any) -> Floats:
        shares = self.classes.shares
        return log_densities + np.log(shares) + log_prior_ratios(prior, self.labels, shares, self.classes.places)

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
        description = {
            "canvas": asdict(self.form),
            "classes": asdict(self.classes),
            "networks": {"codec": asdict(self.codec.sizes), "flow": {"width": self.flow.flow.code.out_features}},
            "text": self.reader
            and {"model": self.reader.model, "words": self.reader.words, "by_mean": self.reader.by_mean},
            "novelty": asdict(self.novelty),
        }
        tensors = _together(self.codec, self.flow).state_dict()
        tensors |= {f"mixture.{name}": each for name, each in vars(self.mixture).items()}
        tensors |= {"text.weights": self.reader.weights} if self.reader else {}
        return description | {name: getattr(self, name) for name in _PLAIN}, tensors

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        rest, classes, sizes = dict(tensors), Classes(**saved["classes"]), Sizes(**saved["networks"]["codec"])
        mixture = Mixture(*(rest.pop(f"mixture.{name}") for name in Mixture.__dataclass_fields__))
        reader = saved["text"] and Reader(**saved["text"], weights=rest.pop("text.weights"))
        with seeded(0):
            codec, groups = Codec(sizes), len(classes.labels) or len(mixture.means)
            flow = CodeFlow(sizes.code, saved["networks"]["flow"]["width"], groups)
        _together(codec, flow).to(device).eval().load_state_dict(rest)
        parts = Canvas.from_json(saved["canvas"]), classes, codec, flow, mixture, reader, Novelty(**saved["novelty"])
        return cls(*parts, *(saved[name] for name in _PLAIN))


def surprises(codec: Codec, mixture: Mixture, classes: Classes, pixels: Tensor) -> tuple[Floats, Floats]:
    """Each code's log density in each class; and how rare the code, how poor the copy and how flat the image is."""

    def measure(images: Tensor) -> Tensor:
        codes = codec.encode(images)
        error = (codec.decode(codes) - images).square().mean((1, 2, 3))
        contrast = images.var((2, 3), correction=0).mean(1)
        return torch.column_stack([3 * (error + 1e-6).log(), -(contrast + 1e-6).log(), codes])

    found = codec.each(measure, pixels).cpu()
    given = mixture.log_densities(found[:, 2:]).numpy()
    return given, np.c_[-logsumexp(given + np.log(classes.shares), axis=1), found[:, :2].numpy()]


def _together(codec: Codec, flow: CodeFlow) -> torch.nn.Module:
    return torch.nn.ModuleDict({"codec": codec, "flow": flow})
