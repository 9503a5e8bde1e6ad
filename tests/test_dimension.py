"""`dimension`, against shapes whose dimension is known by construction."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import monge
from monge.report.dimension import as_json, as_text, save_plot

R = np.random.default_rng


def circle(n=600, seed=0):
    turn = R(seed).uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(turn), np.sin(turn)]


def roll(n=1500):
    turn, height = R(1).uniform([5, 0], [14, 21], (n, 2)).T
    return np.c_[turn * np.cos(turn), height, turn * np.sin(turn)]


def sphere(d, n=1000):
    x = R(2).normal(size=(n, d + 1))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def network(d, n=1000, width=40):
    rng = R(3)
    return np.tanh(rng.normal(size=(n, d)) @ rng.normal(size=(d, width)) / np.sqrt(d))


def turned(x, width):
    return x @ np.linalg.qr(R(4).normal(size=(width, x.shape[1])))[0].T


def noisy(x, size):
    return x + size * R(5).normal(size=x.shape)


def grid(*sides):
    return np.indices(sides).reshape(len(sides), -1).T


def helix(n):
    turn = np.linspace(0, 20, n)
    return np.c_[np.cos(turn), np.sin(turn), turn / 5]


def receipts():
    price, quantity = R(0).uniform(1, 20, 1000).round(2), R(1).integers(1, 10, 1000)
    return np.c_[price, quantity, price * quantity]


def one_strong_factor():
    x = 4 * R(0).normal(size=(1500, 1)) + 0.3 * R(1).normal(size=(1500, 6))
    return np.c_[x, np.sin(x / 4)]


def discs():
    across, down = R(0).uniform(25, 55, (2, 400, 1, 1))
    return (np.arange(80) - across) ** 2 + (np.arange(80)[:, None] - down) ** 2 < 300


SHAPES = {
    "torus": (9, lambda: np.hstack([circle(1000, seed) for seed in range(9)])),
    "noisy torus": (7, lambda: noisy(np.hstack([circle(1500, seed) for seed in range(7)]), 0.03)),
    "many clusters": (8, lambda: R(0).normal(size=(1000, 8)) + np.repeat(9 * R(1).normal(size=(50, 8)), 20, axis=0)),
    "long tails": (5, lambda: R(0).standard_cauchy((1500, 5))),
    "whole years and an amount": (2, lambda: np.c_[R(0).integers(20, 30, 1500), 3 * R(1).normal(size=1500)]),
    "shares of a whole": (12, lambda: R(0).dirichlet(np.ones(13), 1000)),
    "one strong factor": (6, one_strong_factor),
    "receipts": (2, receipts),
    "large binary images": (2, discs),
    "line": (1, lambda: R(0).random(300)),
    "circle": (1, circle),
    "circle of 30 rows": (1, lambda: circle(30)),
    "even helix": (1, lambda: helix(800)),
    "roll": (2, roll),
    "long strip": (2, lambda: R(0).random((1000, 2)) * [6, 1]),
    "thin ribbon": (2, lambda: np.c_[circle(1500), 0.2 * R(1).random(1500)]),
    "cube": (3, lambda: R(0).random((1000, 3))),
    "sphere": (15, lambda: sphere(15)),
    "network": (10, lambda: network(10)),
    "gaussian": (20, lambda: R(0).normal(size=(1000, 20))),
    "oblong gaussian": (8, lambda: R(0).normal(size=(1000, 8)) * np.geomspace(1, 0.1, 8)),
    "skewed columns": (6, lambda: R(0).lognormal(size=(1000, 6))),
    "noisy circle": (1, lambda: noisy(circle(), 0.05)),
    "noisy circle, padded": (1, lambda: noisy(np.pad(circle(), ((0, 0), (0, 8))), 1e-4)),
    "noisy roll": (2, lambda: noisy(turned(roll(), 20), 0.2)),
    "noisy network": (5, lambda: noisy(network(5), 0.05)),
    "noisy subspace": (30, lambda: noisy(turned(R(0).normal(size=(1000, 30)), 150), 0.1)),
    "printed rule": (2, lambda: (R(0).normal(size=(500, 2)) @ [[1, 0, 0.5], [0, 1, 0.3]]).round(3)),
    "integer grid": (2, lambda: grid(30, 30) @ [[1, 0, 1], [0, 1, 2]]),
    "ratings": (4, lambda: R(0).integers(1, 6, (1000, 4))),
    "bits": (12, lambda: R(0).random((1000, 12)) < 0.5),
    "circle in whole numbers": (1, lambda: (60 * circle(2000)).round().astype(int)),
    "clusters": (6, lambda: R(0).normal(size=(900, 6)) + np.repeat(30 * R(1).normal(size=(3, 6)), 300, axis=0)),
    "near copies": (5, lambda: noisy(np.repeat(R(0).normal(size=(400, 5)), 3, axis=0), 1e-3)),
    "wild rows": (2, lambda: np.vstack([roll(), 1e9 * R(0).normal(size=(3, 3))])),
    "columns in their own units": (3, lambda: R(0).random((1000, 3)) * [1e9, 1, 1e-9]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_known_shapes(name):
    truth, draw = SHAPES[name]
    found = monge.dimension(draw())
    assert found.estimate == pytest.approx(truth, rel=0.07)
    assert found.interval[0] <= truth <= found.interval[1]
    assert not found.too_few_rows


def test_the_interval_spans_a_mixture():
    found = monge.dimension(np.vstack([np.pad(circle(), ((0, 0), (0, 3))) + 9, R(0).random((600, 5))]))
    assert found.interval == (1, 5)
    assert "Parts" in found.notes[-1]


def test_falling_variances_are_not_a_noisy_curve():
    headings = R(0).uniform(-1, 1, (1500, 7)).cumsum(axis=1)
    joints = np.c_[np.cos(headings).cumsum(axis=1), np.sin(headings).cumsum(axis=1)]
    assert monge.dimension(noisy(joints, 0.06)).estimate > 4


def test_a_fractal_keeps_its_fraction():
    corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])[R(0).integers(3, size=(2000, 20))]
    found = monge.dimension(np.einsum("ijk,j->ik", corners, 0.5 ** np.arange(20)))
    assert found.estimate == pytest.approx(np.log2(3), abs=0.15)
    assert found.interval[0] <= np.log2(3) <= found.interval[1]


def test_intervals_cover_and_are_not_idle():
    rng, covered, widths = R(6), [], []
    for _ in range(25):
        d, bend = int(rng.integers(1, 11)), rng.uniform(0.3, 1.5)
        phases = rng.normal(size=(500, d)) @ rng.normal(size=(d, 30)) * bend / np.sqrt(d) + rng.uniform(0, 6, 30)
        low, high = monge.dimension(np.sin(phases)).interval
        covered.append(low <= d <= high)
        widths.append((high - low) / d)
    assert np.mean(covered) >= 0.9
    assert np.median(widths) < 0.8


def test_noise_shows_at_fine_scales_only():
    found = monge.dimension(noisy(turned(circle(1500), 10), 0.02))
    readings = {scale.neighbours: scale.estimate for scale in found.scales}
    assert found.estimate == 1
    assert readings[2] > 5
    assert readings[256] == pytest.approx(1, abs=0.15)
    assert "noise" in found.notes[-1]


def test_radii_are_in_the_callers_units():
    for scale in monge.dimension(1e5 * circle(1000)).scales[3:]:
        assert scale.radius == pytest.approx(2e5 * np.sin(np.pi * scale.neighbours / 2000), rel=0.1)


def test_few_rows_and_constant_columns():
    x = np.pad(R(9).normal(size=(80, 40)), ((0, 0), (0, 460)))
    found = monge.dimension(x)
    assert 30 < found.estimate <= 40
    assert found.estimate == pytest.approx(monge.dimension(x[:, :40]).estimate)
    assert found.too_few_rows
    assert found.interval[1] == 40
    assert "too few rows" in repr(found)


def test_noise_images_are_far_above_digits():
    datasets = pytest.importorskip("sklearn.datasets")
    digits = datasets.load_digits().images
    assert 5 < monge.dimension(digits).estimate < 15
    assert monge.dimension(R(0).integers(17, size=digits.shape)).estimate > 55


def test_more_pixels_than_rows():
    found = monge.dimension(R(0).integers(256, size=(200, 28, 28), dtype=np.uint8))
    assert found.estimate > 400
    assert found.too_few_rows
    assert found.interval[1] == found.columns == 784


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1e300,
        lambda x: x * 1e-300,
        lambda x: x + 1e7,
        lambda x: np.c_[x, np.full(len(x), 1e200), np.zeros(len(x))],
        lambda x: np.tile(x, (3, 1)),
        lambda x: (x * 2**20).astype(np.int64) + 2**62,
        lambda x: x.reshape(-1, 5, 2, 4),
        lambda x: x.astype(np.float32).tolist(),
        lambda x: turned(x, 700),
    ],
)
def test_what_cannot_matter_does_not(change):
    x = np.sin(2 * network(12, n=300))
    x.flags.writeable = False
    plain, changed = monge.dimension(x), monge.dimension(change(x))
    assert plain.basis == "neighbours"  # so the estimate is no round number
    assert changed.estimate == pytest.approx(plain.estimate, rel=1e-3)


def test_tensors():
    torch = pytest.importorskip("torch")
    assert monge.dimension(torch.tensor(roll(), requires_grad=True).bfloat16()).estimate == 2


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_tables_have_units_text_and_gaps(kind):
    price, quantity = R(0).uniform([1e4, 1], [5e4, 9], (800, 2)).T
    amount = [None, *(price * quantity)[1:].tolist()]
    found = monge.dimension(kind({"price": price, "quantity": quantity, "amount": amount, "shop": ["a", "b"] * 400}))
    assert (found.estimate, found.rows, found.rows_used, found.columns) == (2, 800, 799, 3)
    assert found.standardized
    assert "'shop'" in found.notes[0]
    assert "'amount'" in found.notes[1]


def test_a_column_of_gaps_does_not_cost_the_rows():
    table = pd.DataFrame(roll()).assign(early=pd.Series(range(100)), late=pd.Series(1.5, range(1400, 1500)))
    found = monge.dimension(table)
    assert (found.estimate, found.rows_used, found.columns) == (2, 1500, 3)
    assert "'early', 'late'" in found.notes[0]


def test_standardize_overrides_the_default():
    x = R(0).normal(size=(800, 5)) * [1, 1, 0.01, 0.01, 0.01]
    assert monge.dimension(x).estimate == monge.dimension(pd.DataFrame(x), standardize=False).estimate == 2
    assert monge.dimension(x, standardize=True).estimate == 5


def test_one_point():
    alone, repeated = monge.dimension([[1.0, 2.0]]), monge.dimension(np.ones((100, 3)))
    assert (alone.estimate, alone.interval, alone.too_few_rows) == (0, (0, 2), True)
    assert (repeated.estimate, repeated.interval, repeated.too_few_rows) == (0, (0, 0), False)


def test_small_and_odd_inputs_give_a_sound_answer():
    rng = R(7)
    for n in [*range(2, 20), 33, 34, 60]:
        for width in (1, 3, 30, 5000)[: 3 + (n in (3, 9))]:
            for x in rng.normal(size=(n, width)), rng.integers(3, size=(n, width)), np.eye(n, width):
                found = monge.dimension(x)
                assert 0 <= found.interval[0] <= found.estimate <= found.interval[1] <= width
                assert found.too_few_rows or n >= 20
                json.dumps(as_json(found), allow_nan=False)


def test_many_rows_are_sampled_after_repeats_are_dropped():
    x = np.zeros((1_000_000, 8), np.float32)
    x[::1000] = turned(sphere(3), 8)
    tracemalloc.start()
    found = monge.dimension(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.estimate, found.rows_used) == (3, 1001)
    assert peak < 2 * x.nbytes


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.empty((0, 3)), "empty"),
        (np.empty((5, 0)), "empty"),
        (3.0, "one number"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, 2], [3, np.nan]], r"x\[1, 1\]` is nan"),
        ([[1, 2], [2**70, np.inf]], r"x\[1, 1\]` is inf"),
        ({"a": [1, np.inf]}, "'a' is infinite in row 1"),
        ({"a": ["x", "y"]}, "no column of numbers"),
        (pd.DataFrame({"a": []}), "no rows"),
    ],
)
def test_bad_input(x, message):
    with pytest.raises(ValueError, match=message):
        monge.dimension(x)


def test_views(tmp_path):
    found = monge.dimension({"x": circle()[:, 0], "y": circle()[:, 1], "\x1b[2J": ["a"] * 600})
    assert as_text(found).startswith("Intrinsic dimension: 1, in 2 columns\n")
    assert "\x1b" not in as_text(found)
    saved = json.loads(json.dumps(as_json(found)))
    assert (saved["estimate"], saved["interval"], saved["scales"][0]["neighbours"]) == (1, [1, 1], 2)
    for each in found, monge.dimension([[1, 2], [3, 5]]):
        save_plot(each, tmp_path / "scales.png")
        assert np.asarray(Image.open(tmp_path / "scales.png")).std() > 5


def test_a_cell_near_the_largest_float_is_one_far_row():
    x, y = np.random.default_rng(0).random((2, 300))
    x[0] = 1.7e308
    measured = monge.dimension({"x": x, "y": y})
    assert measured.estimate == 2 and measured.rows_used == 299
