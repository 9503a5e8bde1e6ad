"""Models give the same answers whatever mode the caller has put PyTorch in, and on a device without float64."""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from pictures import bars
from simulated_device import DEVICE, SimulatedDevice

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


def reloaded(model, folder, device):
    model.save(folder / "m.monge")
    return monge.load(folder / "m.monge", device=device)


def image_answers(folder, device="cpu"):
    model = reloaded(monge.fit(IMAGES, LABELS, steps=3, device=device), folder, device)
    drawn = [model.sample(3, seed=0), model.sample(3, given=IMAGES[0], seed=0), model.decode(model.encode(IMAGES))]
    return [*drawn, model.log_density(IMAGES), model.posterior(IMAGES), model.score(IMAGES)["p_value"]]


def table_answers(folder, device="cpu"):
    table = {"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": ["a", "b"] * 20}
    model = reloaded(monge.fit(table, "kind", steps=3, device=device), folder, device)
    return [model.sample(3, given={"x": (0, None)}, seed=0)["y"], model.log_density(table)]


def spiked_table_answers(folder, device="cpu"):
    """The chain draws a column with a spike, from a mixture that a range cuts off."""
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=400), "debt": rng.normal(size=400).clip(min=0), "kind": ["a", "b"] * 200}
    model = reloaded(monge.fit(table, steps=3, device=device), folder, device)
    assert model.networks.chain.coded
    drawn = model.sample(3, seed=0), model.sample(3, given={"debt": (1, 2)}, seed=0)
    return [*(each["debt"] for each in drawn), model.log_density(table), model.score(table)["p_value"]]


def gan_answers(folder, device="cpu"):
    return [reloaded(monge.fit(POINTS, method="wgan", steps=3, device=device), folder, device).sample(3, seed=0)]


def translation_answers(folder, device="cpu"):
    return [reloaded(monge.translate(POINTS, POINTS + 1, steps=4, device=device), folder, device).forward(POINTS)]


ANSWERS = [table_answers, image_answers, gan_answers, translation_answers]


@pytest.mark.parametrize("answers", ANSWERS)
def test_the_mode_changes_no_answer(answers, tmp_path):
    usual = answers(tmp_path)
    for name, mode in MODES.items():
        with mode():
            assert all(map(np.array_equal, answers(tmp_path), usual)), name


@pytest.mark.parametrize("answers", [*ANSWERS, spiked_table_answers])
def test_a_device_without_float64_changes_no_answer(answers, tmp_path, monkeypatch):
    monkeypatch.setattr("monge.generate.images.networks.half_precision", lambda device, training: nullcontext())
    usual = answers(tmp_path)
    with SimulatedDevice():
        assert all(map(np.array_equal, answers(tmp_path, str(DEVICE)), usual))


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
