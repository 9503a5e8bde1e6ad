import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import monge
from monge.cli import main
from monge.files.images import convert_images, find_images, holds_images, resized

R = np.random.default_rng
PHOTO = np.kron(R(0).integers(0, 256, (2, 4, 1)), np.ones((4, 4, 3))).astype(np.uint8)  # grey, 8 high and 16 wide


def pixels(source):
    return convert_images(find_images(source), resized(16, 8))


def test_every_mode_and_rotation_gives_the_same_picture(tmp_path):
    picture, turned = Image.fromarray(PHOTO), Image.Exif()
    turned[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=turned)
    picture.convert("L").save(tmp_path / "grey.PNG")
    picture.quantize(method=Image.Quantize.MEDIANCUT).save(tmp_path / "palette.gif")  # the octree would merge greys
    picture.convert("RGBA").save(tmp_path / "alpha.png")
    picture.convert("CMYK").save(tmp_path / "print.tif")
    Image.fromarray(PHOTO[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.pad(PHOTO, ((0, 0), (5, 5), (0, 0)))).save(tmp_path / "wide.bmp")
    read = pixels(tmp_path)
    assert (len(read.items), read.notes, read.labels) == (7, [], None)
    assert (read.items == PHOTO).all()


def test_transparent_pixels_are_white():
    assert (pixels([Image.new("RGBA", (3, 3), (9, 9, 9, 0))]).items == 255).all()


@pytest.mark.parametrize(
    "array", [PHOTO, PHOTO[..., 0], PHOTO / 255, PHOTO / 127.5 - 1, PHOTO.astype(int), PHOTO.transpose(2, 0, 1)]
)
def test_arrays_in_any_range_and_order(array):
    assert (pixels(array[None]).items == PHOTO).all()


def test_unreadable_files_are_named_and_labels_stay_in_step(tmp_path):
    for name in "cat/1.png", "cat/2.png", "dog/more/1.png", ".cache/1.png":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(PHOTO).save(tmp_path / name)
    (tmp_path / "cat/2.png").write_bytes((tmp_path / "cat/2.png").read_bytes()[:60])
    (tmp_path / "cat/0.jpg").write_text("not found")
    (tmp_path / "readme.txt").write_text("cats and dogs")
    (tmp_path / "dog/loop").symlink_to(tmp_path)
    read = pixels(tmp_path)
    assert (read.names, read.labels.tolist()) == (["cat/1.png", "dog/more/1.png"], ["cat", "dog"])
    assert "readme.txt" in read.notes[0]
    assert "cat/0.jpg, cat/2.png" in read.notes[1]


def test_folders_without_images_are_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        find_images(tmp_path)
    (tmp_path / "a.png").touch()
    with pytest.raises(ValueError, match=r"No image can be read: a\.png"):
        pixels(tmp_path)


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "set.npz", images=np.stack([PHOTO] * 2), labels=[3, 4])
    np.save(tmp_path / "table.npy", np.eye(3))
    assert (holds_images(tmp_path / "set.npz"), holds_images(tmp_path / "table.npy")) == (True, False)
    assert find_images(tmp_path / "set.npz").labels.tolist() == [3, 4]


def test_comparing_folders_finds_a_copy_and_a_collapsed_label(tmp_path):
    noise = R(0).integers(0, 256, (2, 40, 4, 4, 3), np.uint8)
    noise[1, 20:], noise[1, 3] = noise[1, 20], noise[0, 5]
    for side, name in enumerate("ab"):
        for k, image in enumerate(noise[side]):
            (folder := tmp_path / name / ("cat" if k < 20 else "dog")).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{k}.png")
    result = monge.compare(tmp_path / "a", tmp_path / "b")
    assert [each.label for each in result.diversity if each.collapsed] == ["dog"]
    assert result.copies.rows == ["cat/3.png"]


def test_bytes_and_floats_of_the_same_images_are_the_same():
    images = R(0).integers(0, 256, (30, 6, 6), np.uint8)
    assert monge.compare(images, images / 255).distance == 0


def save_flat(folder, values, dtype, suffix):
    folder.mkdir(exist_ok=True)
    for k, value in enumerate(values):
        Image.fromarray(np.full((8, 16), value, dtype)).save(folder / f"{k:03}.{suffix}")
    return folder


@pytest.mark.parametrize(
    ("values", "dtype", "suffix", "white"),
    [
        ([250, 1000, 60000], np.uint16, "pgm", 65535),
        ([250, 1000, 4000], np.uint16, "png", 4095),
        ([250, 1000, 70000], np.int32, "tif", 70000),
        ([0.25, 0.5, 0.75], np.float32, "tif", 1),
        ([1, 100, 310], np.float32, "tif", 310),
        ([1e-4, 2e-4, 8e-4], np.float32, "tif", 8e-4),
    ],
)
def test_deep_files_share_one_scale(values, dtype, suffix, white, tmp_path):
    read = pixels(save_flat(tmp_path, values, dtype, suffix)).items[:, 0, 0, 0]
    assert read == pytest.approx(np.array(values) / white * 255, abs=1)


def test_arrays_of_several_shapes_share_one_scale():
    images = [np.full((4 + k, 5), value) for k, value in enumerate([1.0, 100.0, 400.0])]
    assert pixels(images).items[:, 0, 0, 0].tolist() == [1, 64, 255]


def test_a_pixel_that_is_no_number_does_not_set_the_scale(tmp_path):
    assert pixels(save_flat(tmp_path, [np.nan, 0.2, 1, np.inf], np.float32, "tif")).items[:, 0, 0, 0].tolist() == [
        0, 51, 255, 255,
    ]  # fmt: skip


@pytest.mark.parametrize(("white", "peaks"), [(250, (290, 310)), (1, (1.4, 1.6)), (1, (-0.4, -0.6))])
def test_one_bright_pixel_does_not_give_a_side_its_own_scale(white, peaks):
    sides = R(0).uniform(0, white, (2, 40, 65, 65))
    sides[:, 0, 0, 0] = peaks
    result = monge.compare(*sides)
    assert not result.changed and not any(each.collapsed for each in result.diversity)


@pytest.mark.parametrize(("low", "high"), [(260, 280), (-900, -800), (1e5, 1e5 + 50), (0, 1e-4)])
def test_a_change_is_seen_in_any_units(low, high):
    first, second = R(0).uniform(low, high, (2, 30, 65, 65))
    assert monge.compare(first, second + (high - low) / 4).changed


@pytest.mark.parametrize("in_files", [False, True])
def test_a_hot_pixel_hides_no_change(in_files, tmp_path):
    reference, same, brighter = sets = R(1).uniform(0, 250, (3, 30, 65, 65)).astype(np.float32)
    brighter += 30
    sets[:, 0, 9, 9] = 1e6
    if in_files:
        reference, same, brighter = folders = [tmp_path / name for name in "abc"]
        for folder, images in zip(folders, sets, strict=True):
            folder.mkdir()
            (folder / "broken.tif").touch()
            for k, image in enumerate(images):
                Image.fromarray(image).save(folder / f"{k}.tif")
    assert monge.compare(reference, brighter).changed and not monge.compare(reference, same).changed


def test_folders_of_other_brightness_differ(tmp_path):
    images = R(0).integers(0, 1024, (30, 4, 4)).astype(np.uint16)
    for name, factor in ("dim", 1), ("bright", 4):
        (tmp_path / name).mkdir()
        for k, image in enumerate(images):
            Image.fromarray(image * factor).save(tmp_path / name / f"{k}.png")
    assert monge.compare(tmp_path / "dim", tmp_path / "bright").changed


@pytest.mark.parametrize("side", [6, 65])
def test_floats_that_overshoot_are_on_the_scale_of_bytes(side):
    images = R(0).integers(0, 256, (30, side, side), np.uint8)
    for white in 1, 255:
        floats = images / 255 * white
        floats[0, 0, 0] = 1.3 * white
        assert not monge.compare(images, floats).changed


def test_inspect_measures_deep_files_on_one_scale(tmp_path, capsys):
    for k, brightness in enumerate(np.linspace(100, 4000, 120)):
        Image.fromarray((PHOTO[..., 0] / 255 * brightness).astype(np.float32)).save(tmp_path / f"{k}.tif")
    read = pixels(tmp_path).items.mean((1, 2, 3))
    assert read.max() / read.min() == pytest.approx(40, rel=0.1)
    assert main(["inspect", str(tmp_path), "--json"]) == 0 and json.loads(capsys.readouterr().out)["dimension"]


def test_the_folder_command_clips_no_bright_pixel(tmp_path, capsys):
    for name, row in ("a", [300, 100]), ("b", [100, 300]):
        Image.fromarray(np.float32([row])).save(tmp_path / f"{name}.tif")
    assert main(["compare", str(tmp_path), "--json"]) == 0
    half_moves_one_pixel = 0.5**0.5
    assert json.loads(capsys.readouterr().out)["distances"][0][1] == pytest.approx(half_moves_one_pixel, abs=0.01)


def test_labels_of_a_comparison_come_from_metadata(tmp_path):
    noise = R(0).integers(0, 256, (2, 40, 4, 4, 3), np.uint8)
    noise[1, 20:] = noise[1, 20]
    table = pd.DataFrame({"file_name": [f"é{k}.png" for k in range(40)], "label": ["cat"] * 20 + ["dog"] * 20})
    for side, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        table.to_csv(tmp_path / name / "metadata.csv", index=False)
        for file, image in zip(table["file_name"], noise[side], strict=True):
            Image.fromarray(image).save(tmp_path / name / unicodedata.normalize("NFD", file))
    assert [each.label for each in monge.compare(tmp_path / "a", tmp_path / "b").diversity if each.collapsed] == ["dog"]
    table[1:].to_csv(tmp_path / "b" / "metadata.csv", index=False)
    assert any("no label for" in str(note) for note in monge.compare(tmp_path / "a", tmp_path / "b").notes)
