import numpy as np
import pytest
from PIL import Image

import monge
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
