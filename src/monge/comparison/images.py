"""Sets of images as samples, by their pixels or by their embeddings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monge.comparison.results import Note
from monge.comparison.sample import LABEL, Sample
from monge.files.images import Images, as_bytes, convert_images, resized
from monge.progress import Progress
from monge.table.frame import Frame, as_frame

_THUMBNAIL = 32
_MOST_PIXELS = 64 * 64  # of arrays that are compared as they are


def image_samples(sets: list[Images], names: Sequence[str], embed: str | None, progress: Progress) -> list[Sample]:
    shape, *others = {each.items.shape[1:] if isinstance(each.items, np.ndarray) else None for each in sets}
    if embed:
        from monge.embed import ImageEmbedder

        embedder = ImageEmbedder(embed)
        sets, how = [convert_images(each, embedder, progress) for each in sets], f"embedded by {embed}."
    elif others or shape is None or shape[0] * shape[1] > _MOST_PIXELS:
        sets = [convert_images(each, resized(_THUMBNAIL, _THUMBNAIL), progress) for each in sets]
        how = f"compared by pixels, at {_THUMBNAIL} × {_THUMBNAIL}. Embed them to compare what they show."
    else:
        how = "compared by pixels."
        if len({each.items.dtype == np.uint8 for each in sets}) > 1:
            sets, how = [replace(each, items=as_bytes(each.items)) for each in sets], "compared by pixels, as bytes."
    samples = []
    for each, name in zip(sets, names, strict=True):
        labels = [] if each.labels is None else as_frame({LABEL: each.labels}).columns
        frame = Frame(labels, len(each.items), index=None if each.names is None else np.array(each.names))
        notes = [Note(None, "reading", f"{name}: {note}") for note in each.notes] + [Note("image", "vectors", how)]
        samples.append(Sample(name, frame, {"image": each.items.reshape(len(frame), -1)}, notes=notes))
    return samples
