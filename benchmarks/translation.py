"""Benchmarks of `translate`, and of the critic against the exact distance."""

import time
from collections.abc import Iterator

import numpy as np
import torch

import monge
from benchmarks import captions, page
from benchmarks.image_judge import judge
from benchmarks.suites import Options
from monge.files.write_images import write_sheet
from monge.nn import Critic

_DIGITS = 2000  # a side


def _row(title: str, cycle: str, source, target, seed: int) -> tuple[object, list[str]]:
    start = time.perf_counter()
    model = monge.translate(source, target, cycle=cycle, seed=seed)
    found = model.quality["forward"]["data"]
    figures = (f"{found[name]:.3g}" for name in ("before", "after", "noise_floor"))
    return model, [
        title,
        cycle,
        f"{time.perf_counter() - start:.0f} s",
        *figures,
        f"{found['round_trip'] / found['spread']:.2%}",
    ]


def translations(options: Options) -> Iterator[list[str]]:
    from sklearn.datasets import make_moons, make_s_curve, make_swiss_roll

    random = np.random.default_rng(options.seed)
    ring = 4 * np.exp(1j * np.pi / 4 * random.integers(8, size=5000))
    eight = np.c_[ring.real, ring.imag] + 0.3 * random.normal(size=(5000, 2))
    roll, curve = (make(5000, noise=0.05, random_state=1)[0] for make in (make_swiss_roll, make_s_curve))
    yield ["", "cycle", "fit", "distance before", "after", "noise floor", "round trip", ""]
    yield [
        *_row("moons to eight Gaussians", "data", make_moons(5000, noise=0.05, random_state=0)[0], eight, options.seed)[
            1
        ],
        "",
    ]
    yield [*_row("Swiss roll to S-curve", "code", roll, curve, options.seed)[1], ""]
    if not options.data:
        return
    referee = judge("MNIST", options.data)
    weights, test_weights = (
        captions.traits(*each, referee.train)[:, 2]
        for each in ((referee.train, referee.train_labels), (referee.test, referee.labels))
    )
    thin, labels = referee.test[test_weights == 0], referee.labels[test_weights == 0]
    for cycle in ("data", "code"):
        model, row = _row(
            "thin to thick digits", cycle, *(referee.train[weights == k][:_DIGITS] for k in (0, 2)), options.seed
        )
        moved = model.forward(thin)
        got = captions.traits(moved, referee.read(moved)[1], referee.train)
        yield [*row, f"{(got[:, 2] == 2).mean():.0%} thick, {(got[:, 0] == labels).mean():.0%} the same digit"]
    write_sheet(
        np.r_[thin[:20], moved[:20], model.backward(moved[:20])][..., None], page.PICTURES / "translation.png", 20
    )


def critic(options: Options) -> Iterator[list[str]]:
    random, n = np.random.default_rng(options.seed), 4000
    circle = np.exp(2j * np.pi * random.random((2, n)))
    cases = {
        "parallel lines, 5 apart": [np.c_[np.full(n, x), random.random(n)] for x in (0, 5)],
        "circles of radius 1 and 3": [
            radius * np.c_[each.real, each.imag] for radius, each in zip((1, 3), circle, strict=True)
        ],
        "Gaussians of spread 1 and 2, 2-D": [spread * random.normal(size=(n, 2)) for spread in (1, 2)],
        "Gaussians 2 apart, 2-D": [random.normal(size=(n, 2)) + shift / 2**0.5 for shift in (0, 2)],
        "Gaussians 2 apart, 16-D": [random.normal(size=(n, 16)) + shift / 4 for shift in (0, 2)],
    }
    yield ["", "critic", "exact, between the samples"]
    for title, sides in cases.items():
        torch.manual_seed(options.seed)
        real, fake = (torch.tensor(side).float() for side in sides)
        network = Critic(real.shape[1])
        optimizer = torch.optim.Adam(network.parameters(), 5e-3, betas=(0.5, 0.99))
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, 1000)
        for _ in range(1000):
            optimizer.zero_grad()
            network.loss(*(side[torch.randint(n, (256,))] for side in (real, fake))).backward()
            optimizer.step()
            schedule.step()
        yield [title, f"{network.distance(real, fake):.3f}", f"{monge.wasserstein(*sides, p=1):.3f}"]


TABLES = {"translation": translations, "critic": critic}
