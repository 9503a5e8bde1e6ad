"""Folders in the layout of the Hugging Face Hub."""

import unicodedata

import pandas as pd
import pytest
from pictures import bars
from PIL import Image

import monge
from monge.files.images import find_images
from monge.generate.images.annotations import read_captions, read_labels

ROWS = pd.DataFrame(
    {
        "file_name": [f"café {k:02}.png" for k in range(12)],
        "text": [f"bar number {k}" for k in range(12)],
        "label": [2, 10] * 6,
    }
)


def save(folder, rows, kind="csv", form="NFC"):
    for name, image in zip(rows["file_name"], bars(len(rows))[0], strict=True):
        path = folder / unicodedata.normalize(form, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    rows, path = rows[::-1], folder / f"metadata.{kind}"
    if kind == "jsonl":
        rows.to_json(path, orient="records", lines=True)
    else:
        getattr(rows, f"to_{kind}")(path, index=False)


def annotations(folder, **reading):
    found = find_images(folder)
    assert not found.notes
    captions, _ = read_captions(found, None, reading)
    return [text for _, text in sorted(captions)], read_labels(found, None, True, reading).tolist()


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
def test_metadata_gives_captions_and_labels(kind, form, tmp_path):
    save(tmp_path, ROWS, kind, form)
    assert annotations(tmp_path) == (ROWS["text"].tolist(), ROWS["label"].tolist())


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_nested_fields_do_no_harm(kind, tmp_path):
    save(tmp_path, ROWS.assign(objects=[{"bbox": [[1.0, 2.0]], "categories": [0]}] * 12), kind)
    assert annotations(tmp_path) == (ROWS["text"].tolist(), ROWS["label"].tolist())


def test_each_split_has_its_own_metadata(tmp_path):
    save(tmp_path / "test", ROWS.assign(text="held out", label=7))
    save(tmp_path / "train", ROWS)
    assert annotations(tmp_path) == (["held out"] * 12 + ROWS["text"].tolist(), [7] * 12 + ROWS["label"].tolist())


def test_subfolders_keep_their_names_only_if_they_are_the_classes(tmp_path):
    for name, folders in ("classes", ["a/", "b/"] * 6), ("shards", ["a/"] * 6 + ["b/"] * 6):
        save(tmp_path / name, ROWS.assign(file_name=folders + ROWS["file_name"]))
    assert annotations(tmp_path / "classes")[1] == ["a"] * 6 + ["b"] * 6
    assert annotations(tmp_path / "shards")[1] == ROWS["label"].tolist()


def test_a_model_learns_the_listed_labels(tmp_path):
    save(tmp_path, ROWS.drop(columns="text").assign(way=["lying", "standing"] * 6))
    assert monge.fit(tmp_path, steps=1).labels == [2, 10]
    assert monge.fit(tmp_path, "way", steps=1).labels == ["lying", "standing"]
    assert monge.fit(tmp_path, False, steps=1).labels == []


def test_a_label_is_found_however_its_accents_are_written(tmp_path):
    save(tmp_path, ROWS[["file_name"]].assign(file_name=["thé/", "café/"] * 6 + ROWS["file_name"]), form="NFD")
    model = monge.fit(tmp_path, steps=1)
    assert model.labels == ["café", "thé"] and len(model.sample(1, given=unicodedata.normalize("NFD", "thé"))) == 1


def test_an_image_without_a_label_is_named(tmp_path):
    save(tmp_path, ROWS.assign(label=[None, *"ab" * 5, "a"]))
    with pytest.raises(ValueError, match=r"no label for café 00\.png"):
        annotations(tmp_path)


def test_a_table_that_is_passed_over_need_not_be_readable(tmp_path):
    save(tmp_path, ROWS, "parquet")
    (tmp_path / "metadata.parquet").write_text("damaged")
    assert "gives no labels" in repr(monge.fit(tmp_path, captions=False, steps=1))


def test_reading_options_reach_the_metadata(tmp_path):
    save(tmp_path, ROWS)
    ROWS.to_csv(tmp_path / "metadata.csv", index=False, encoding="cp1252")
    assert annotations(tmp_path, encoding="cp1252") == (ROWS["text"].tolist(), ROWS["label"].tolist())
