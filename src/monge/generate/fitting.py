"""`fit`: from data to the kind of model that suits it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from monge.errors import InputError, option
from monge.files.images import holds_images, is_image_file
from monge.files.options import Reading
from monge.files.sources import is_path, read_frames
from monge.generate.gan.fitting import fit_gan
from monge.generate.gan.model import GanModel
from monge.generate.images.collection import read_collection
from monge.generate.images.fitting import fit_images
from monge.generate.images.model import ImageModel
from monge.generate.images.texts import TEXT_MODEL
from monge.generate.job import IMAGE_SECONDS, TABLE_SECONDS, Job
from monge.generate.points import read_points
from monge.generate.tables.container import Container
from monge.generate.tables.fitting import fit_table
from monge.generate.tables.model import TableModel
from monge.generate.workers import ALONE, Workers
from monge.progress import Progress

_TYPES = "--number, --category, --identifier or --personal"


def fit(
    data: Any,
    labels: Any = None,
    *,
    seed: int = 0,
    method: Literal["flow", "wgan"] = "flow",
    conditions: Sequence[Any] = (),
    types: Mapping[Any, str] | None = None,
    ignore: str | Sequence[str] = (),
    captions: Any = None,
    text_model: str = TEXT_MODEL,
    size: int | tuple[int, int] | None = None,
    seconds: float | None = None,
    steps: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    device: str | None = None,
    distributed: bool = False,
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> TableModel | ImageModel | GanModel:
    """Learn to draw rows or images like those of `data`, and to score new ones.

    Args:
        data: At least 10 rows or images. A pandas, Polars or Arrow table, a table's file, a dict of columns, or an
            array or tensor of points, with up to 500 columns; or a folder, a list of pictures or their files, or an
            array, a tensor or a NumPy file of three or four dimensions.
        labels: A label for each row or image, or the name of a table's column of labels. Images take theirs from
            subfolders or from a NumPy file's `labels`, unless this is False.
        seed: The same seed, device and threads give the same model, unless `seconds` cuts training short.
        method: "wgan" trains a Wasserstein GAN on images or points, which samples but does not score.
        conditions: For tables, columns of numbers or times that `sample` should take directly, however rare the value.
        types: For tables, "number", "category", "identifier" or "personal" for columns, in place of the guess.
        ignore: For tables, columns that are not read at all.
        captions: For images, a text for each, or a mapping or a file from their names to texts. A folder's own
            captions file is used unless this is False.
        text_model: The Hugging Face model, or its folder, that embeds captions.
        size: For images, the longer side or (height, width), in pixels. The default is their own, up to 64.
        seconds: The most time to take, roughly: by default 300 for a table and 1,200 for images. Training usually
            stops by itself before.
        steps: The most steps for each network. The default grows with the data.
        checkpoint: A file that keeps unfinished training. The same call goes on from it, and removes it at the end.
        device: Where the networks run. The default is a GPU if there is one.
        distributed: Share images among the processes of PyTorch's default group, which all make this same call.
        progress: Called with the name of a stage, the work done and the whole. The default is a bar on a terminal.
        reading: How to read the file of a table or of captions, such as `decimal=","`.

    Raises:
        InputError: The data is too small, too large or not finite, an option does not suit it, or training diverged.

    Example:
        >>> pets = {"kg": [3, 4, 20, 30] * 10, "pet": ["cat", "cat", "dog", "dog"] * 10}
        >>> fit(pets, "pet", steps=20).sample(2, given="cat")["pet"]
        ['cat', 'cat']
    """
    if method not in ("flow", "wgan"):
        raise InputError(f"There is no method {method!r}. The methods are 'flow' and 'wgan'.")
    if is_path(data) and is_image_file(data) and not Path(data).is_dir():
        raise InputError(f"{data} is one image. Give a folder of them.")
    images = holds_images(data)
    for_tables = {option("conditions", flag="--condition"): len(conditions) > 0, option("types", flag=_TYPES): types}
    for_tables[option("ignore")] = len(ignore) > 0
    for_captions = {option("captions"): captions is not None, option("text_model"): text_model != TEXT_MODEL}
    for_images = {
        option("labels", False): labels is False,
        option("size"): size is not None,
        "`distributed`": distributed,
    }
    _refuse(for_tables if images else for_captions | for_images, "images" if images else "tables")
    if method == "wgan":
        _refuse(for_tables | ({} if captions is False else for_captions), "the method 'wgan'")
    seconds = (IMAGE_SECONDS if images else TABLE_SECONDS) if seconds is None else seconds
    workers = Workers.joined(device) if distributed else ALONE
    with Job.started(seed, seconds, steps, checkpoint, device, progress, workers) as job:
        if images:
            collection = read_collection(data, labels, method == "flow" and captions, size, job, reading)
            return fit_gan(collection, job) if method == "wgan" else fit_images(collection, text_model, job)
        (table,) = read_frames([data], ["data"], reading, ignore=ignore)
        if method == "wgan":
            return fit_gan(read_points(table if is_path(data) else data, labels), job)
        return fit_table(table, Container.of(data, table), labels, conditions, types or {}, job)


def _refuse(options: Mapping[str, object], subject: str) -> None:
    for name, is_given in options.items():
        if is_given:
            raise InputError(f"{name} is not for {subject}. Leave it out.")
