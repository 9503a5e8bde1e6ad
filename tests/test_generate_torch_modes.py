"""Models give the same answers whatever mode the caller has put PyTorch in."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from pictures import bars

import monge
from monge.generate.flow import Flow

IMAGES, LABELS = bars(40)
POINTS = np.random.default_rng(0).normal(size=(40, 2))


@contextmanager
def float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "inference": torch.inference_mode,
    "no gradients": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "float64": float64_default,
}


def reloaded(model, folder):
    model.save(folder / "m.monge")
    return monge.load(folder / "m.monge")


def image_answers(folder):
    model = reloaded(monge.fit(IMAGES, LABELS, steps=3), folder)
    drawn = [model.sample(3, seed=0), model.sample(3, given=IMAGES[0], seed=0), model.decode(model.encode(IMAGES))]
    return [*drawn, model.log_density(IMAGES), model.posterior(IMAGES), model.score(IMAGES)["p_value"]]


def table_answers(folder):
    table = {"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": ["a", "b"] * 20}
    model = reloaded(monge.fit(table, "kind", steps=3), folder)
    return [model.sample(3, given={"x": (0, None)}, seed=0)["y"], model.log_density(table)]


def gan_answers(folder):
    return [reloaded(monge.fit(POINTS, method="wgan", steps=3), folder).sample(3, seed=0)]


def translation_answers(folder):
    return [reloaded(monge.translate(POINTS, POINTS + 1, steps=4), folder).forward(POINTS)]


@pytest.mark.parametrize("answers", [table_answers, image_answers, gan_answers, translation_answers])
def test_the_mode_changes_no_answer(answers, tmp_path):
    usual = answers(tmp_path)
    for name, mode in MODES.items():
        with mode():
            assert all(map(np.array_equal, answers(tmp_path), usual)), name


@pytest.mark.parametrize("mode", [nullcontext, *MODES.values()])
def test_an_untrained_flow_has_the_density_of_its_noise(mode):
    flow = Flow(torch.nn.Identity(), 2, 8, 1, 2)
    with mode():
        codes = torch.tensor(POINTS, dtype=torch.float32)
        logs = flow.log_density(codes, codes.new_zeros(8), torch.ones_like(codes))
    assert logs.numpy() == pytest.approx(-np.square(POINTS).sum(1) / 2 - np.log(2 * np.pi), abs=1e-5)


def test_a_seed_may_be_of_any_size():
    first, second = (monge.fit(IMAGES, steps=1, seed=2**70 + k).sample(2, seed=2**70) for k in range(2))
    assert not np.array_equal(first, second)
