"""What each part of the codec's loss adds, and the pure closed-loop game on its own."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

import monge
from benchmarks import page
from benchmarks.image_judge import Judge, judge
from benchmarks.suites import Options
from monge.files.write_images import write_sheet
from monge.generate.images import codec
from monge.nn import ClosedLoop

_PLAIN = {"consistency": 0, "realism": 1e-12}  # above 0, so that the encoder's last output stays out of the code
_VARIANTS = {
    "the pure game": _PLAIN | {"game": 1, "reconstruction": 0, "noise": 1e-3, "share": 1},
    "pixels and labels alone": _PLAIN | {"game": 0},
    "the default": {},
}
_PURE_STEPS, _PURE_CODE = 3500, 30


def objectives(options: Options) -> Iterator[list[str]]:
    if not options.data:
        return
    referee = judge("MNIST", options.data)
    yield ["", "posterior", "unexplained", "rate distance", "read as asked", "spread", "nearness", "excess"]
    for title, weights in _VARIANTS.items():

        def build(self, sizes, weights=weights, original=codec.Codec.__init__):
            original(self, sizes)
            vars(self).update(weights)

        with (
            patch.object(codec.Codec, "__init__", build),
            patch.object(codec, "_LABELS", codec._LABELS * ("reconstruction" not in weights)),
            patch.multiple(codec.CodecTask, converges=False, slack=1e9),
        ):
            model = monge.fit(referee.train, referee.train_labels, seed=options.seed, steps=1000)
        found = monge.diagnose(model.encode, model.decode, referee.test, referee.labels, eps=0.5**0.5)
        read, *figures = referee.figures(model.sample(given=referee.labels, seed=options.seed)).values()
        right = (model.posterior(referee.test).argmax(1) == referee.labels).mean()
        cells = f"{right:.1%}", f"{found.unexplained:.1%}", f"{found.rate_distance:.2f}", f"{read:.1%}"
        yield [title, *cells, *(f"{figure:.2f}" for figure in figures)]


def pure(options: Options) -> Iterator[list[str]]:
    """On perceptrons with Adam, as a user would play it."""
    if not options.data:
        return
    referee = judge("MNIST", options.data)
    torch.manual_seed(options.seed)
    hidden = nn.Linear(784, 256), nn.LeakyReLU(0.2), nn.Linear(256, 128), nn.LeakyReLU(0.2)
    encoder = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, _PURE_CODE))
    pixels = nn.Linear(256, 784), nn.Sigmoid(), nn.Unflatten(1, (28, 28))
    nn.init.constant_(pixels[0].bias, -2)
    loop = ClosedLoop.pure(encoder, nn.Sequential(nn.Linear(_PURE_CODE, 256), nn.LeakyReLU(0.2), *pixels))
    groups = [
        {"params": each.parameters(), "lr": rate} for each, rate in zip(loop.children(), (3e-5, 1e-3), strict=True)
    ]
    optimizer = torch.optim.Adam(groups, betas=(0.0, 0.9))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, 2 - 2 * step / _PURE_STEPS))
    images, labels = torch.as_tensor(referee.train), torch.as_tensor(referee.train_labels)

    yield ["step", "ΔR(Z)", "ΔR(Ẑ)", "Σ ΔR(Z_j, Ẑ_j)", "nearest subspace", "reconstructions read right"]
    for step in range(_PURE_STEPS + 1):
        if step in (0, 500, _PURE_STEPS):
            cells, copies = _state(loop, referee)
            yield [f"{step:,}", *cells]
        rows = torch.randint(len(images), (512,))
        optimizer.zero_grad()
        loop(images[rows] / 255, labels[rows]).backward()
        optimizer.step()
        schedule.step()
    write_sheet(np.r_[referee.test[:20], copies[:20]][..., None], page.PICTURES / "pure_game.png", 20)


@torch.no_grad()
def _state(loop: ClosedLoop, referee: Judge) -> tuple[list[str], np.ndarray]:
    """On the test images; and their reconstructions."""
    test, known = torch.as_tensor(referee.test) / 255, loop.encode(torch.as_tensor(referee.train[:10_000]) / 255)
    codes, rates = loop.encode(test), loop.play(test, torch.as_tensor(referee.labels)).rates
    bases = [
        torch.linalg.svd(known[referee.train_labels[:10_000] == k], False).Vh[: _PURE_CODE // 10] for k in range(10)
    ]
    nearest = torch.stack([(codes @ basis.T).norm(dim=1) for basis in bases]).argmax(0).numpy()
    copies = (loop.decode(codes) * 255).round().byte().numpy()
    shares = ((each == referee.labels).mean() for each in (nearest, referee.read(copies)[1]))
    return [*(f"{rate:.2f}" for rate in rates), *(f"{share:.1%}" for share in shares)], copies


TABLES = {"objectives": objectives, "pure": pure}
