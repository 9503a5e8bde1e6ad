"""Drawing for a text. The default text model is downloaded."""

import numpy as np
import pandas as pd
import pytest
from pictures import bars, directions, places, save_all

import monge
from monge.cli import main
from monge.files import read_table
from monge.files.captions import caption_rows, places_of
from monge.files.images import find_images
from monge.generate.images.annotations import read_captions, read_labels
from monge.generate.images.texts import TEXT_MODEL, embedder


@pytest.fixture(scope="module", autouse=True)
def text_model():
    try:
        embedder(TEXT_MODEL)
    except ValueError as error:
        pytest.skip(f"The model cannot be had: {error}")


def described(images):
    return [
        f"a {way} bar, {'early' if place < 6 else 'late'}"
        for way, place in zip(directions(images), places(images), strict=True)
    ]


@pytest.fixture(scope="module")
def model():
    images, labels = bars(1200)
    return monge.fit(images, labels, captions=described(images), steps=250)


def test_samples_have_the_traits_of_the_text(model):
    for way in ("lying", "standing"):
        for when in ("early", "late"):
            for text in (f"a {way} bar, {when}", f"{when.upper()} and {way}!"):
                drawn = model.sample(100, given=text, seed=0)
                assert np.mean(np.array(described(drawn)) == f"a {way} bar, {when}") > 0.9
                assert len(set(places(drawn))) > 1


def test_new_words_count_only_if_they_are_close_to_known_ones(model):
    assert model.unknown_words("lying bars, earlier, zebra") == ["zebra"]
    assert (places(model.sample(50, given="lying bars, earlier", seed=0)) < 6).mean() > 0.9


def test_a_text_model_that_is_missing_is_named_before_training(tmp_path):
    images = bars(20)[0]
    with pytest.raises(ValueError, match="cannot be used"):
        monge.fit(images, captions=described(images), text_model=str(tmp_path))


def test_a_label_stays_a_label(model):
    drawn = model.sample(200, given="lying", seed=0)
    assert (directions(drawn) == "lying").mean() > 0.97 and (places(drawn) < 6).mean() == pytest.approx(0.5, abs=0.15)


def test_an_image_is_likelier_under_its_own_caption(model, tmp_path):
    model.save(tmp_path / "m.monge")
    images, loaded = bars(40, 1)[0], monge.load(tmp_path / "m.monge")
    own = described(images)
    other = [text.replace("early", "?").replace("late", "early").replace("?", "late") for text in own]
    assert (loaded.log_density(images, given=own) > loaded.log_density(images, given=other)).mean() > 0.85
    assert np.array_equal(loaded.sample(given=own, seed=0), model.sample(given=own, seed=0))


def test_an_empty_text_is_refused(model):
    with pytest.raises(ValueError, match="empty"):
        model.sample(1, given=" ")


NAMES = ["cats/A.png", "cats/b.png", "dogs/b.png"]


@pytest.mark.parametrize(
    "text",
    [
        "file,caption\ncats/A.png,a black cat\ndogs/b.png,a dog asleep\n",
        "cats/A.png,a black cat\ndogs/b.png,a dog asleep\n",
        "Text;Image;Author\na black cat;a.PNG;Some one\n\na dog asleep;dogs\\b.png;Some other\n",
        "id\tfile_name\tdescription\n1\tphotos/cats/A.png\ta black cat\n2\tdogs/b\ta dog asleep\n",
    ],
)
def test_captions_files_as_people_save_them(text, tmp_path):
    (tmp_path / "captions.csv").write_text(text)
    files, captions = zip(*caption_rows(read_table(tmp_path / "captions.csv"), NAMES), strict=True)
    assert places_of(files, NAMES) == [0, 2] and captions == ("a black cat", "a dog asleep")


def test_a_name_that_could_be_two_images_is_neither():
    assert places_of(["b.png", "birds/A.png", "c.png", ""], NAMES) == [None, 0, None, None]


@pytest.mark.parametrize(
    ("text", "words"),
    [("file,caption\nx.png,a cat\n", "names an image"), ("file,a,b\nA.png,one cat,two\n", "2 columns")],
)
def test_an_unclear_captions_file_is_named(text, words, tmp_path):
    (tmp_path / "captions.csv").write_text(text)
    with pytest.raises(ValueError, match=words):
        caption_rows(read_table(tmp_path / "captions.csv"), NAMES)


def test_the_command_finds_a_folders_captions(tmp_path, capsys):
    images = bars(40)[0]
    rows = [f'{name},"{text}"' for name, text in zip(save_all(tmp_path / "in", images), described(images), strict=True)]
    (tmp_path / "in" / "Captions.csv").write_text("\n".join(["file,caption", *rows[2:], "gone.png,a bar"]))
    saved = str(tmp_path / "m.monge")
    assert main(["fit", str(tmp_path / "in"), "-o", saved, "--steps", "3"]) == 0
    summary = capsys.readouterr().out
    assert all(words in summary for words in ("with captions", "gone.png", "2 of the images have no caption"))
    assert "Captions.csv" not in summary
    assert main(["sample", saved, "-n", "3", "-o", str(tmp_path / "out"), "--given", "a late bar"]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["1.png", "2.png", "3.png"]


NUMBERED = sorted(f"{k}.png" for k in range(12))


@pytest.mark.parametrize("kind", ["file", "bare file", "frame", "series", "mapping", "two folders"])
def test_each_caption_finds_its_own_image(kind, tmp_path):
    folder = tmp_path / "train"
    folder.mkdir()
    for name in NUMBERED:
        (folder / name).touch()
    table = pd.DataFrame({"file": NUMBERED[::-1], "caption": [f"{name} is this" for name in NUMBERED[::-1]]})
    if kind == "two folders":
        table = pd.concat(
            [
                table.assign(file="test/" + table["file"], caption="other"),
                table.assign(file="data/train/" + table["file"]),
            ]
        )
    if kind == "bare file":
        table["file"] = table["file"].str.removesuffix(".png")
    table.to_csv(folder / "captions.csv")  # with row numbers, which also look like these files
    series = table.set_index("file")["caption"]
    given = {"frame": table, "series": series, "mapping": dict(series)}.get(kind)
    found = find_images(folder)
    assert sorted(read_captions(found, given, {})[0]) == [(k, f"{name} is this") for k, name in enumerate(NUMBERED)]
    if kind == "series":
        assert read_labels(found, series, False, {}).tolist() == [f"{name} is this" for name in NUMBERED]


def test_metadata_without_captions_is_passed_over(tmp_path):
    names = save_all(tmp_path, bars(12)[0])
    pd.DataFrame({"file": names, "licence": ["CC0", "CC BY"] * 6}).to_csv(tmp_path / "metadata.csv", index=False)
    model = monge.fit(tmp_path, steps=1)
    assert model.reader is None and "metadata.csv is passed over" in repr(model)
