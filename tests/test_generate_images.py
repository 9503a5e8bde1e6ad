"""Models of images: what they draw, read and flag, and the kinds of input that they take."""

import numpy as np
import pytest
import torch
from pictures import SIDE, bars, directions, places, save_all
from PIL import Image
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_t

import monge
from monge.generate.flow import Flow
from monge.generate.images.codec import CodecTask
from monge.generate.images.density import Mixture
from monge.generate.training import hold_out

R = np.random.default_rng
NEW, NEW_LABELS = bars(400, 1)


@pytest.fixture(scope="module")
def model():
    return monge.fit(*bars(1200), steps=250)


def test_samples_have_the_label_and_the_variety_of_real_ones(model):
    for label in model.labels:
        drawn, real = model.sample(300, given=label, seed=0), NEW[label == NEW_LABELS]
        assert drawn.shape == (300, SIDE, SIDE) and drawn.dtype == np.uint8
        assert (directions(drawn) == label).mean() > 0.97
        assert drawn.std(0).mean() == pytest.approx(real.std(0).mean(), rel=0.2)
        assert monge.wasserstein(places(drawn), places(real), p=1) < 0.7
    assert (directions(model.sample(400, seed=0)) == "lying").mean() == pytest.approx(0.5, abs=0.08)
    assert (directions(model.sample(given=NEW_LABELS, seed=0)) == NEW_LABELS).mean() > 0.97


def test_a_sample_takes_four_evaluations_of_the_flow(model, monkeypatch):
    rows, forward = [], Flow.forward
    monkeypatch.setattr(
        Flow, "forward", lambda self, points, *rest: rows.append(len(points)) or forward(self, points, *rest)
    )
    model.sample(1000, given="lying")
    assert sum(rows) == 4000


def test_seeds_repeat(model):
    assert np.array_equal(model.sample(5, seed=3), model.sample(5, seed=3))
    assert not np.array_equal(model.sample(5), model.sample(5))
    assert model.sample(0).shape == (0, SIDE, SIDE)
    state = torch.get_rng_state()
    assert np.array_equal(*(monge.fit(NEW, steps=5, seed=1).sample(3, seed=0) for _ in range(2)))
    assert torch.equal(state, torch.get_rng_state())


def test_a_reference_image_gives_variations(model, tmp_path):
    reference = NEW[np.flatnonzero((NEW_LABELS == "standing") & (places(NEW) == 3))[0]]
    drawn = {share: model.sample(100, given=reference, likeness=share, seed=0) for share in (0, 0.9, 1)}
    gaps = {share: np.abs(places(each) - 3).mean() for share, each in drawn.items()}
    assert all((directions(each) == "standing").mean() > 0.95 for each in drawn.values())
    assert gaps[1] == 0 and gaps[0.9] < 0.6 * gaps[0]
    assert len(np.unique(drawn[0.9], axis=0)) == 100
    Image.fromarray(reference).convert("RGB").save(tmp_path / "one.png")
    for given in (tmp_path / "one.png", str(tmp_path / "one.png"), Image.fromarray(reference), reference / 255):
        assert np.array_equal(model.sample(100, given=given, likeness=0.9, seed=0), drawn[0.9])
    assert (directions(model.sample(given=NEW[:20])) == NEW_LABELS[:20]).all()


def test_the_posterior_follows_bayes(model):
    chances = model.posterior(NEW)
    assert (np.array(model.labels)[chances.argmax(1)] == NEW_LABELS).all()
    crosses = np.maximum(NEW[:40:2], NEW[1:40:2])
    logs = np.stack([model.log_density(crosses, given=label) for label in model.labels], 1)
    assert model.posterior(crosses, prior={"lying": 0.1}) == pytest.approx(softmax(logs + np.log([0.1, 0.9]), axis=1))
    assert model.log_density(crosses) == pytest.approx(logsumexp(logs, axis=1, b=0.5))
    assert model.log_density(crosses[:2], given=["standing", "lying"]) == pytest.approx(
        [logs[0, 1], logs[1, 0]], abs=0.01
    )
    assert model.posterior(NEW[0]) == pytest.approx(chances[:1], abs=1e-6)
    assert model.posterior(torch.tensor(NEW[:3, None]) / 255).numpy() == pytest.approx(chances[:3], abs=1e-6)


def test_densities_are_students():
    codes = R(0).multivariate_normal([1, 2, 3], [[2, 1, 0], [1, 2, 0], [0, 0, 1]], 100)
    mixture = Mixture.fit(torch.tensor(codes), torch.zeros(100, dtype=int), 0.0, 0)
    truth = multivariate_t(codes.mean(0), np.cov(codes.T, bias=True) * 0.8, df=10).logpdf(codes)
    assert mixture.log_densities(torch.tensor(codes))[:, 0].numpy() == pytest.approx(truth, abs=0.03)


def test_strangers_are_flagged_and_others_seldom(model):
    noise, blank = R(0).integers(256, size=(20, SIDE, SIDE), dtype=np.uint8), np.zeros((1, SIDE, SIDE), np.uint8)
    strangers = np.r_[noise, blank, 255 - NEW[:20], np.maximum(NEW[:40:2], NEW[1:40:2])]
    assert model.score(strangers)["unusual"].all()
    scores = model.score(NEW, alpha=0.1)
    assert scores["unusual"].mean() == pytest.approx(0.1, abs=0.08)
    assert (scores["predicted"] == NEW_LABELS).all()


def test_the_codec_can_be_diagnosed(model):
    found = monge.diagnose(model.encode, model.decode, NEW, NEW_LABELS)
    assert found.unexplained < 0.1 and not found.collapsed
    assert np.linalg.norm(model.encode(NEW), axis=1) == pytest.approx(1, abs=1e-5)


def test_a_saved_model_does_all_the_same(model, tmp_path):
    model.save(tmp_path / "bars.monge")
    loaded = monge.load(tmp_path / "bars.monge")
    assert np.array_equal(loaded.sample(20, seed=0), model.sample(20, seed=0))
    assert loaded.score(NEW[:20]).tolist() == model.score(NEW[:20]).tolist()
    assert repr(loaded) == repr(model) and "12 × 12, with 2 labels" in repr(model)


COLOUR = NEW[:40, :9, :, None] * np.array([1, 0, 1], np.uint8)
KINDS = {
    "floats": NEW[:40] / 255,
    "signed floats": (NEW[:40, ..., None] / 127.5 - 1).astype(np.float32),
    "standardised": (NEW[:40] / 255 - 0.13) / 0.31,
    "sixteen levels": NEW[:40].astype(np.int64) // 16,
    "sixteen bits": NEW[:40].astype(np.uint16) * 257,
    "booleans": NEW[:40] > 100,
    "colour": COLOUR,
    "with alpha": np.concatenate([COLOUR, COLOUR[..., :1]], 3),
    "tensor": torch.tensor(COLOUR).permute(0, 3, 1, 2) / 255,
    "bfloat16": torch.tensor(NEW[:40, None] / 255).bfloat16(),
    "long": np.tile(NEW[:40], (1, 1, 5))[:, :5, :57],
}


@pytest.mark.parametrize("name", KINDS)
def test_samples_are_of_the_kind_that_was_fitted(name, tmp_path):
    data = KINDS[name]
    monge.fit(data, steps=25).save(tmp_path / "m.monge")
    model = monge.load(tmp_path / "m.monge")
    drawn = model.sample(40, seed=0)
    assert type(drawn) is type(data) and drawn.dtype == data.dtype and drawn.shape == data.shape
    low, high, mean = float(data.min()), float(data.max()), float((1.0 * data).mean())
    assert float((1.0 * drawn).mean()) == pytest.approx(mean, abs=0.15 * (high - low))
    assert len(model.score(data)) == 40 and len(model.score(data[0])) == 1


def test_pictures_give_pictures_and_large_ones_are_scaled():
    model = monge.fit([Image.fromarray(each).resize((200, 100)) for each in NEW[:12]], steps=2)
    assert [(each.size, each.mode) for each in model.sample(2)] == [((64, 32), "L")] * 2
    assert monge.fit(NEW, size=(6, 8), steps=2).sample(1).shape == (1, 6, 8)


def test_an_untidy_folder_gives_what_a_clean_one_does(tmp_path):
    images, labels = NEW[:30, :, :10], NEW_LABELS[:30]
    names = save_all(tmp_path / "clean", images, labels)
    save_all(tmp_path / "untidy", images, labels)
    turned = Image.Exif()
    turned[0x0112] = 6
    changes = [
        lambda p: p.convert("RGB"),
        lambda p: p.convert("P"),
        lambda p: p.convert("LA"),
        lambda p: Image.fromarray(np.asarray(p).astype(np.uint16) * 257),
    ]
    for name, image, change in zip(names, images, changes, strict=False):
        change(Image.fromarray(image)).save(tmp_path / "untidy" / name)
    Image.fromarray(np.rot90(images[5])).save(tmp_path / "untidy" / names[5], exif=turned)
    (tmp_path / "untidy" / "lying" / "broken.png").write_bytes(b"no image")
    (tmp_path / "untidy" / "notes.txt").write_text("hello")
    clean, untidy = (monge.fit(tmp_path / name, steps=3) for name in ("clean", "untidy"))
    assert np.array_equal(clean.sample(4, seed=0), untidy.sample(4, seed=0))
    assert untidy.labels == ["lying", "standing"] and "lying/broken.png" in repr(untidy) and "notes.txt" in repr(untidy)
    assert not clean.notes
    with pytest.raises(ValueError, match=r"broken\.png cannot be read"):
        untidy.posterior(tmp_path / "untidy")


def test_mixed_sizes_take_the_usual_one(tmp_path):
    names = save_all(tmp_path, NEW[:20])
    Image.fromarray(NEW[0]).resize((90, 40)).save(tmp_path / names[0])
    Image.fromarray(COLOUR[0]).save(tmp_path / names[1])
    model = monge.fit(tmp_path, steps=2)
    assert model.sample(1).shape == (1, SIDE, SIDE, 3) and "2 images were scaled" in repr(model)


def test_a_class_of_one_image_is_drawn_recognised_and_named():
    square = np.pad(np.full((1, 6, 6), 255, np.uint8), [(0, 0), (3, 3), (3, 3)])
    model = monge.fit(np.r_[NEW[:150], square], [*NEW_LABELS[:150], "square"], steps=150)
    assert model.labels[model.posterior(square).argmax()] == "square"
    assert np.abs(model.sample(20, given="square", seed=0).mean(0) - square).mean() < 45
    assert "square (1)" in repr(model)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: monge.fit(NEW[:9]), "at least 10"),
        (lambda _: monge.fit(NEW[[0] * 20]), "All the images are the same"),
        (lambda _: monge.fit(NEW, NEW_LABELS[:5]), "one for each of 400"),
        (lambda _: monge.fit(NEW, np.arange(400)), "400 labels for 400"),
        (lambda _: monge.fit(NEW, [None, *NEW_LABELS[1:]]), "position 0 has no label"),
        (lambda _: monge.fit(np.where(NEW > 250, np.nan, NEW)), "not finite"),
        (lambda m: m.sample(2.5), "whole number"),
        (lambda _: monge.fit(NEW, size=500), "up to 128"),
        (lambda _: monge.fit(NEW, conditions=["a"]), "not for images"),
        (lambda _: monge.fit(NEW, method="vae"), "no method"),
        (lambda _: monge.fit(NEW, captions=["a"]), "1 captions"),
        (lambda _: monge.fit(NEW, distributed=True), "init_process_group"),
        (lambda m: m.sample(2, given="sitting"), "'lying', 'standing'"),
        (lambda m: m.sample(3, given=["lying"] * 2), "2 conditions"),
        (lambda m: m.sample(1, given=NEW[0], likeness=2), "likeness"),
        (lambda m: m.sample(), "how many"),
        (lambda m: m.score(NEW * 300.0), "Scale them"),
        (lambda m: m.posterior((NEW / 255 - 0.13) / 0.31), "Scale them"),
        (lambda m: m.sample(given=[[1, 2]]), "no label"),
        (lambda m: m.log_density(NEW, given=NEW[0]), "not an image"),
        (lambda m: m.posterior(NEW.reshape(400, -1)), "reshape"),
        (lambda m: m.decode(np.ones((2, 3))), "rows of 24"),
    ],
)
def test_bad_input_is_named(model, call, words):
    with pytest.raises(ValueError, match=words):
        call(model)


@pytest.mark.parametrize(("folders", "words"), [(["a", "b", "."], "into a subfolder"), (["train", "test"], "parts of")])
def test_subfolders_that_may_not_be_classes_are_refused(folders, words, tmp_path):
    save_all(tmp_path, NEW[:12], np.resize(folders, 12))
    with pytest.raises(ValueError, match=words):
        monge.fit(tmp_path)
    assert monge.fit(tmp_path, False, steps=1).labels == []


def spoil(monkeypatch, when, effect):
    loss = CodecTask.loss
    monkeypatch.setattr(
        CodecTask, "loss", lambda self, net, step: loss(self, net, step) * (effect() if when(step) else 1)
    )


def test_a_run_that_diverges_early_is_an_error(monkeypatch):
    spoil(monkeypatch, lambda step: step > 12, lambda: np.nan)
    with pytest.raises(ValueError, match="codec diverged"):
        monge.fit(NEW, steps=100)


@pytest.mark.parametrize(("when", "stopped"), [(lambda step: step == 5, "steps"), (lambda step: step > 25, "diverged")])
def test_a_bad_step_or_a_late_divergence_leaves_good_weights(monkeypatch, when, stopped):
    spoil(monkeypatch, when, lambda: np.inf)
    model = monge.fit(NEW / 255, steps=40)
    assert model.training["runs"]["codec"]["stopped"] == stopped and ("diverged" in repr(model)) == (
        stopped == "diverged"
    )
    assert np.isfinite(model.sample(5)).all() and model.quality["unexplained"] < 0.7


def test_an_interrupted_fit_goes_on_to_the_same_model(monkeypatch, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        spoil(patch, lambda step: step == 15, interrupt)
        monge.fit(NEW, steps=25, checkpoint=tmp_path / "kept")
    resumed = monge.fit(NEW, steps=25, checkpoint=tmp_path / "kept")
    assert resumed.training["resumed"] and not (tmp_path / "kept").exists()
    assert np.array_equal(resumed.sample(4, seed=0), monge.fit(NEW, steps=25).sample(4, seed=0))


def test_no_class_is_held_out_whole():
    for lone in range(30):
        places = np.where(np.arange(30) == lone, 2, np.arange(30) % 2)
        training, held_out = hold_out(places[:, None], 0)
        assert set(places[training]) == {0, 1, 2} and len(held_out)


def test_dim_bytes_mean_the_same_in_an_array_and_in_a_picture():
    images = NEW[:30] // 6 + 100
    model = monge.fit(images, steps=2)
    assert np.array_equal(model.encode(images), model.encode([Image.fromarray(each) for each in images]))


def test_twelve_bits_and_alpha_are_kept(tmp_path):
    save_all(tmp_path, NEW[:12].astype(np.uint16) * 16)
    assert np.array_equal(monge.fit(tmp_path, steps=1).form.read(tmp_path).items[..., 0], NEW[:12])
    clear = np.repeat(NEW[:12, ..., None], 4, 3)
    assert monge.fit(clear, size=6, steps=1).form.read(clear).items[..., 3].mean() == pytest.approx(clear.mean(), abs=5)


def test_the_scale_of_files_comes_from_all_of_them_and_stays_with_the_model(tmp_path):
    images = NEW[:200].astype(np.uint16)
    images[1] *= 16  # not among the files that decide the size
    names = save_all(tmp_path / "deep", images)
    monge.fit(tmp_path / "deep", steps=1).save(tmp_path / "m.monge")
    canvas = monge.load(tmp_path / "m.monge").form
    for same in (tmp_path / "deep", images, images.astype(float)):
        assert np.array_equal(canvas.read(same).items[..., 0], images // 16)
    assert np.array_equal(canvas.read(tmp_path / "deep" / names[0]).items[0, ..., 0], images[0] // 16)
    with pytest.raises(ValueError, match="Scale them"):
        canvas.read(Image.fromarray(images[1] * 16))


def test_deep_files_are_scored_on_the_scale_of_the_arrays_that_were_fitted(model, tmp_path):
    images = NEW[:12].astype(np.uint16) * 16
    names = save_all(tmp_path, np.r_[images, images[:1] // 8])
    assert np.array_equal(model.encode(tmp_path)[:12], model.encode(np.r_[NEW[:12], NEW[:1]])[:12])
    deep = monge.fit(images, steps=1)
    assert np.array_equal(deep.encode(tmp_path / names[12]), deep.encode(images[0] // 8))
