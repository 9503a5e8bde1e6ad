"""The intrinsic dimension of points, embeddings and images."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from monge.files.options import Reading
from monge.progress import Progress
from monge.structure.dimension.cloud import as_cloud
from monge.structure.dimension.neighbours import FEWEST_ROWS, SCALES, Neighbours, look_around
from monge.structure.dimension.quadratics import rows_to_fit
from monge.structure.dimension.result import Dimension, Scale
from monge.structure.dimension.sources import read_source
from monge.structure.dimension.verdict import Verdict, decide, readings

__all__ = ["Dimension", "Scale", "dimension"]

_ENOUGH_ROWS = 20


def dimension(
    x: Any,
    *,
    standardize: bool | None = None,
    seed: int = 0,
    types: Mapping[Any, str] | None = None,
    ignore: Sequence[str] = (),
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Dimension:
    """Estimate how many numbers it takes to say where a row of `x` lies: 1 on a circle, 2 on a rolled-up sheet.

    Args:
        x: An array or tensor of shape (n, ...), a table, or the path of a file or of a folder of images. A table's
            text columns and rows with gaps are left out.
        standardize: Whether to divide each column by its spread. By default tables are, and arrays only if their
            columns are plainly in different units.
        seed: Chooses the rows that are measured.
        types: As for `inspect`. A column that it calls anything but "number" is left out.
        ignore: Columns that are not read.
        progress: Called while images are read.
        reading: How to read a file.

    Raises:
        InputError: There are no rows or no numbers, or a value is infinite or, in an array, NaN.

    Example:
        >>> turn = np.random.default_rng(0).uniform(0, 2 * np.pi, 500)
        >>> dimension(np.c_[np.cos(turn), np.sin(turn)])
        Dimension(1, from 1 to 1)
    """
    source = read_source(x, types, ignore, reading, progress)
    cloud = as_cloud(source, standardize, np.random.default_rng(seed))
    (size, span), most = cloud.points.shape, cloud.most
    scales: tuple[Scale, ...] = ()
    if size < FEWEST_ROWS or not span:
        verdict = Verdict(span, 0, most if size > 1 or source.rows > 1 else source.width, "span")
    else:
        around = look_around(cloud.points)
        verdict, scales = decide(cloud.points, cloud.columns, around, most), _scales(around, cloud.unit, most)
    low, high = verdict.low, verdict.high
    needed = max(_ENOUGH_ROWS, 4 * rows_to_fit(round(verdict.estimate)) // 3)
    too_few = size < needed if span else source.rows < _ENOUGH_ROWS
    if too_few:
        # Any surface of more than about √n dimensions can bend through these rows unseen.
        low = min(low, max(min(verdict.estimate / 2, math.sqrt(size)), 1))
        high = high if verdict.basis == "patches" and size >= _ENOUGH_ROWS else max(high, most)
        source.notes.append(f"Too few rows to tell: this dimension takes about {needed:,} distinct rows to test.")
    elif verdict.mixed:
        source.notes.append("Parts of the data seem to differ in dimension. The interval spans them.")
    elif scales and (finest := scales[0]).low > 1.2 * verdict.estimate and verdict.basis != "neighbours":
        source.notes.append(f"At the finest scale, noise or tight folds raise the reading to {finest.estimate:.1f}.")
    interval = math.floor(10 * min(low, verdict.estimate)) / 10, math.ceil(10 * max(high, verdict.estimate)) / 10
    return Dimension(
        estimate=float(verdict.estimate),
        interval=interval,
        basis=verdict.basis,
        scales=scales,
        too_few_rows=too_few,
        rows=source.rows,
        columns=source.width,
        rows_used=size,
        span=span,
        standardized=cloud.standardized,
        notes=tuple(source.notes),
    )


def _scales(around: Neighbours, unit: float, most: int) -> tuple[Scale, ...]:
    middle, low, high = readings(around)
    values = np.minimum([np.sqrt(middle.prod(axis=0)), low, high], most)[:, SCALES]
    radii = np.median(around.radii[:, around.counts - 1], axis=0)
    return tuple(
        Scale(count, unit * radius, *reading)
        for count, radius, reading in zip(around.counts.tolist(), radii.tolist(), values.T.tolist(), strict=True)
    )
