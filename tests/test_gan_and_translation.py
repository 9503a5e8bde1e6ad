"""The Wasserstein GAN, and translation between unpaired sets."""

import numpy as np
import pandas as pd
import pytest
import torch
from pictures import SIDE, bars, directions, places, save_all

import monge

R = np.random.default_rng


def test_a_gan_closes_the_gap_to_two_thin_lines(tmp_path):
    side = np.arange(2000) % 2
    points = np.c_[100 + 8 * side, R(0).uniform(0, 4, 2000)]
    monge.fit(points, side, method="wgan", steps=700).save(tmp_path / "m.monge")
    model = monge.load(tmp_path / "m.monge")
    for label in (0, 1):
        drawn = model.sample(1000, given=label, seed=0)
        assert drawn.dtype == np.float64 and monge.wasserstein(drawn, points[side == label], p=1) < 0.35
    assert "Wasserstein GAN of points with 2 coordinates" in repr(model)
    with pytest.raises(ValueError, match="only draws"):
        model.posterior(points)


def test_a_gan_gives_a_table_its_columns_and_types():
    table = pd.DataFrame({"kind": ["a", "b"] * 20, "n": np.arange(40, dtype=np.uint8), "same": np.float32(2.5)})
    drawn = monge.fit(table, "kind", method="wgan", steps=5).sample(30, given="b")
    assert (
        drawn.dtypes.to_dict() == table.dtypes.to_dict() and set(drawn["kind"]) == {"b"} and set(drawn["same"]) == {2.5}
    )
    with pytest.raises(ValueError, match="'kind' holds no amounts"):
        monge.fit(table, method="wgan")
    with pytest.raises(ValueError, match="'id' looks like an identifier"):
        monge.fit(table.rename(columns={"n": "id"}), "kind", method="wgan")


def test_a_gan_draws_images_for_labels(tmp_path):
    model = monge.fit(*bars(600), method="wgan", steps=300)
    model.save(tmp_path / "m.monge")
    drawn = model.sample(200, given="standing", seed=0)
    assert drawn.shape == (200, SIDE, SIDE) and (directions(drawn) == "standing").mean() > 0.9
    assert places(drawn).std() > 1
    assert np.array_equal(monge.load(tmp_path / "m.monge").sample(200, given="standing", seed=0), drawn)


@pytest.mark.parametrize("cycle", ["data", "code"])
def test_between_gaussians_it_is_the_optimal_map(cycle):
    stretch, shift = np.array([[2.0, 0.6], [0.6, 0.7]]), np.array([10.0, -3])  # symmetric, so the map is x -> Ax + b
    source, target, new = (
        R(0).normal(size=(2000, 2)),
        R(1).normal(size=(1500, 2)) @ stretch + shift,
        R(2).normal(size=(500, 2)),
    )
    model = monge.translate(source, target, cycle=cycle, steps=150)
    moved = model.forward(new)
    assert np.linalg.norm(moved - (new @ stretch + shift), axis=1).mean() < 0.25
    assert np.abs(model.backward(moved) - new).mean() < 0.01
    found = model.quality["forward"]["data"]
    assert found["before"] > 10 and found["after"] < 1.6 * found["noise_floor"] and found["round_trip"] < 0.02


def test_tables_keep_their_other_columns_and_their_index(tmp_path):
    source = pd.DataFrame({"x": R(0).normal(size=300), "name": "a", "y": R(1).normal(size=300)}, np.arange(300) + 7)
    target = pd.DataFrame({"y": R(2).normal(size=200) * 1e3, "x": R(3).normal(size=200) + 1e9})
    monge.translate(source, target, steps=60).save(tmp_path / "m.monge")
    moved = monge.load(tmp_path / "m.monge").forward(source)
    assert moved.index.equals(source.index) and list(moved) == ["x", "name", "y"] and set(moved["name"]) == {"a"}
    assert np.corrcoef(moved["x"], source["x"])[0, 1] > 0.9 and moved["x"].mean() == pytest.approx(1e9, abs=0.3)
    assert moved["y"].std() == pytest.approx(1e3, rel=0.25)


def test_tensors_and_lines_come_back_as_they_came():
    source = torch.tensor(R(0).normal(size=50)).float()
    moved = monge.translate(source, source + 5, steps=3).forward(source)
    assert (
        moved.dtype == torch.float32 and moved.shape == (50,) and (moved - source).mean() == pytest.approx(5, abs=0.2)
    )


@pytest.mark.parametrize("cycle", ["data", "code"])
def test_images_change_what_differs_and_keep_the_rest(cycle, tmp_path):
    dim, bright, new = bars(500)[0] // 2, bars(500, 1)[0], bars(100, 2)[0] // 2
    monge.translate(dim, bright, cycle=cycle, steps=150).save(tmp_path / "m.monge")
    model = monge.load(tmp_path / "m.monge")
    moved = model.forward(new)
    assert moved.mean() == pytest.approx(2 * new.mean(), rel=0.15)
    assert (directions(moved) == directions(new)).mean() > 0.9 and np.median(np.abs(places(moved) - places(new))) <= 1
    assert np.square(model.backward(moved) - new.astype(float)).mean() < 0.25 * new.var()
    assert model.quality["forward"]["data"]["after"] < 0.75 * model.quality["forward"]["data"]["before"]


@pytest.mark.parametrize(
    ("source", "target", "options", "words"),
    [
        (np.ones((20, 2)), np.ones((20, 3)), {}, "2 and 3 columns"),
        (np.ones((20, 2)), bars(20)[0], {}, "One set holds images"),
        (np.ones((5, 2)), np.ones((20, 2)), {}, "at least 10"),
        ({"a": [1.0] * 20}, {"b": [1.0] * 20}, {}, "share no column"),
        ({"a": [1.0] * 20}, {"a": [1.0] * 19 + [None]}, {}, "gap or infinity in row 19"),
        (np.ones((20, 2)), np.ones((20, 2)), {"cycle": "both"}, "'data' or 'code'"),
    ],
)
def test_bad_sets_are_named(source, target, options, words):
    with pytest.raises(ValueError, match=words):
        monge.translate(source, target, **options)


def test_tables_are_translated_from_file_to_file(tmp_path):
    x = R(0).normal(size=100)
    for name, shift in ("a", 0), ("b", 5):
        table = pd.DataFrame({"id": np.arange(100) + shift, "x": x + shift})
        table.to_csv(tmp_path / f"{name}.csv", index=False, sep="|", decimal=",")
    paths, reading = (tmp_path / "a.csv", tmp_path / "b.csv"), {"separator": "|", "decimal": ","}
    model = monge.translate(*paths, output=tmp_path / "out.csv", steps=5, **reading)
    moved = pd.read_csv(tmp_path / "out.csv")
    assert moved["id"].tolist() == list(range(100)) and moved["x"].mean() == pytest.approx(x.mean() + 5, abs=0.2)
    assert np.array(model.forward(paths[0], **reading)["x"]) == pytest.approx(moved["x"])
    model.write(moved, tmp_path / "back.npy", backward=True)
    assert np.load(tmp_path / "back.npy")[:, 0] == pytest.approx(x, abs=0.05)
    assert monge.translate(*paths, types={"id": "number"}, steps=1, **reading).forms[0].names == ["id", "x"]
    with pytest.raises(ValueError, match="is an input"):
        monge.translate(*paths, back=paths[0], **reading)


def test_folders_of_deep_files_are_translated_on_one_scale(tmp_path):
    images = bars(20)[0].astype(np.uint16)
    names = save_all(tmp_path / "dim", images * 4)
    save_all(tmp_path / "bright", images * 16)
    model = monge.translate(tmp_path / "dim", tmp_path / "bright", output=tmp_path / "out", steps=1)
    assert np.array_equal(model.forms[0].read(tmp_path / "dim").items[..., 0], images // 4)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == names
