"""A fitted Wasserstein GAN."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, NoReturn, Self

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Indices
from monge.errors import InputError
from monge.files.write import check_outputs
from monge.files.write_frames import write_frames
from monge.generate.dataset import slices
from monge.generate.drawing import Drawing, Drawn, noise, write_drawn
from monge.generate.gan.networks import Generator
from monge.generate.images.canvas import Canvas, looks_like_images
from monge.generate.labels import Classes
from monge.generate.layers import device_of, plain_torch, seeded
from monge.generate.points import Axes
from monge.progress import Progress
from monge.table.frame import Frame, as_stored

_PLAIN = "notes", "training", "quality"


@dataclass(frozen=True, eq=False, repr=False)
class GanModel(Drawing):
    """What `fit` returns for the method "wgan". It draws images or points, and has no densities.

    Attributes:
        notes, training, quality: As in `ImageModel`.

    Example:
        >>> fit(np.random.default_rng(0).random((30, 2)), method="wgan", steps=2).sample(5).shape
        (5, 2)
    """

    kind: ClassVar[Literal["gan"]] = "gan"

    form: Canvas | Axes
    classes: Classes
    generator: Generator
    notes: list[str]
    training: dict[str, Any]
    quality: dict[str, Any]

    def sample(self, n: int | None = None, *, given: Any = None, seed: int | None = None) -> Any:
        """Draw `n` samples like the data, `given` a label or a list with one for each. One `seed` repeats them."""
        drawn = self._draw(n, given, seed)
        samples = torch.cat(list(drawn.batches))
        if isinstance(self.form, Canvas):
            return self.form.native(samples)
        return self.form.container.native(self._frame(samples, drawn.places), samples.device)

    def sample_to(
        self, path: str | PathLike[str], n: int, *, given: Any = None, seed: int | None = None,
        progress: Progress | None = None,
    ) -> Path | None:  # fmt: skip
        """Write `sample(n, given, seed)` to `path`: points as a table, and images as `ImageModel.sample_to` does."""
        if isinstance(self.form, Canvas):
            return write_drawn(self, self._draw(n, given, seed), n, path, progress)
        check_outputs([Path(path)], [])
        write_frames(self.chunks(n, given=given, seed=seed), Path(path))
        return None

    def chunks(self, n: int | None = None, *, given: Any = None, seed: int | None = None) -> Iterator[Frame]:
        """Points, as monge's own frames."""
        batches, places = self._draw(n, given, seed)
        done = 0
        for batch in batches:
            yield self._frame(batch, None if places is None else places[done : done + len(batch)])
            done += len(batch)

    def _draw(self, n: int | None, given: Any, seed: int | None) -> Drawn:
        if looks_like_images(given):
            raise InputError("A GAN draws for labels only. Fit with the default method to give it an image.")
        random, device = np.random.default_rng(seed), device_of(self.generator)
        places = self._places(n, given, random)

        @plain_torch()
        def batch(part: slice) -> Tensor:
            starts = noise(len(places[part]), self.generator.size, random, device)
            return self.generator(starts, torch.as_tensor(places[part], device=device))

        return Drawn(map(batch, slices(len(places), self.form.shape)), places if self.labels else None)

    def log_density(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("A GAN only draws samples. Fit with the default method for densities, posteriors and scores.")

    posterior = score = log_density

    def _frame(self, points: Tensor, places: Indices | None) -> Frame:
        assert isinstance(self.form, Axes)
        columns = self.form.columns(points)
        if self.form.label is not None and places is not None:
            columns.append(as_stored({self.form.label: self.labels}, "labels")[self.form.label].take(places))
        return Frame(columns, len(points)).select(self.form.container.names)

    def to_saved(self) -> tuple[dict[str, Any], Mapping[str, Tensor]]:
        form: dict[str, Any] = {"canvas" if isinstance(self.form, Canvas) else "axes": asdict(self.form)}
        description = form | {"classes": asdict(self.classes), "networks": self.generator.sizes}
        return description | {name: getattr(self, name) for name in _PLAIN}, self.generator.state_dict()

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any], tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        form = Canvas.from_json(saved["canvas"]) if "canvas" in saved else Axes.from_json(saved["axes"])
        classes = Classes(**saved["classes"])
        with seeded(0):
            generator = Generator(saved["networks"], len(classes.counts))
        generator.load_state_dict(tensors)
        return cls(form, classes, generator.to(device).eval(), *(saved[name] for name in _PLAIN))
