"""Points: columns of numbers, scaled for a network and given back in their own units and types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from monge.arrays import Floats
from monge.errors import InputError
from monge.generate.dataset import FEWEST, Dataset
from monge.generate.labels import Classes, as_labels
from monge.generate.tables.container import Container
from monge.table.column import Column
from monge.table.field import Field
from monge.table.frame import Frame, as_frame
from monge.table.names import find_column
from monge.table.schema import Schema

_MOST_COLUMNS = 2048
_ALIKE_SPREADS = 10  # columns whose spreads are within this factor are taken to share a unit


@dataclass(frozen=True)
class Axes:
    """The columns that are coordinates. A network sees each less its centre and over its scale."""

    container: Container
    names: list[str]
    dtypes: list[str]
    centres: list[float]
    scales: list[float]
    label: str | None = None  # the container's column of labels

    @classmethod
    def of(cls, data: Any, frame: Frame, names: Sequence[str], label: str | None = None) -> Self:
        if len(frame) < FEWEST or not 0 < len(names) <= _MOST_COLUMNS:
            raise InputError(
                f"There are {len(frame):,} points with {len(names):,} coordinates. A model needs at least {FEWEST} "
                f"points, and from 1 to {_MOST_COLUMNS:,} columns of numbers."
            )
        points = coordinates(frame, names)
        dtypes = [frame[name].values.dtype.name for name in names]
        centres, scales = points.mean(0).tolist(), points.std(0).tolist()
        return cls(Container.of(data, frame), list(names), dtypes, centres, scales, label)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), container=Container(**saved["container"]))

    @property
    def shape(self) -> tuple[int]:
        return (len(self.names),)

    def scaled(self, frame: Frame) -> Tensor:
        return torch.as_tensor((coordinates(frame, self.names) - self.centres) / self._divisors).float()

    def unscaled(self, points: Tensor) -> Tensor:
        """In float64, since a centre may dwarf its scale. A constant column stays constant."""
        points = points.cpu().double()
        return points * points.new_tensor(self.scales) + points.new_tensor(self.centres)

    def columns(self, points: Tensor) -> list[Column]:
        found = zip(self.names, self.unscaled(points).numpy().T, self.dtypes, strict=True)
        return [
            Column(name, _typed(values, np.dtype(dtype)), np.zeros(len(values), bool)) for name, values, dtype in found
        ]

    @property
    def _divisors(self) -> Floats:
        return np.where(self.scales, self.scales, 1.0)


def in_one_geometry(*sides: Axes) -> list[Axes]:
    """Columns of like spread share a scale, which keeps the shape of each set and so the optimal pairs between them."""
    spreads = np.linalg.norm([side.scales for side in sides], axis=0)
    if not 0 < spreads.max() <= _ALIKE_SPREADS * spreads[spreads > 0].min(initial=np.inf):
        return list(sides)
    shared = [np.sign(side.scales) * np.sqrt(np.mean(np.square(side.scales))) for side in sides]
    return [replace(side, scales=scales.tolist()) for side, scales in zip(sides, shared, strict=True)]


def read_points(data: Any, labels: Any) -> Dataset:
    """All columns are coordinates, but for the one that `labels` may name."""
    frame = as_frame(data, "data")
    label = None if labels is None or np.ndim(labels) else find_column(frame.names, labels)
    axes = Axes.of(data, frame, [name for name in frame.names if name != label], label)
    schema = Schema(frame)
    if keys := [name for name in axes.names if _is_identifier(schema[name])]:
        raise InputError(
            f"Column {keys[0]!r} looks like an identifier, which a GAN would take for a coordinate. Leave it out."
        )
    cells = labels if label is None else frame[label].cells()
    classes = Classes.of(None if labels is None else as_labels(cells, len(frame), "row"), len(frame))
    return Dataset(axes, axes.scaled(frame), *classes)


def _is_identifier(field: Field) -> bool:
    """A GAN takes no `types` to overrule the Schema, so consecutive numbers alone are not refused."""
    return field.names_rows and (field.is_headed_as_key or field.is_personal_number)


def is_coordinate(column: Column) -> bool:
    return column.kind in ("integer", "float") and not column.is_category


def coordinates(frame: Frame, names: Sequence[str]) -> Floats:
    columns = [frame[find_column(frame.names, name)] for name in names]
    for column in columns:
        if not is_coordinate(column):
            raise InputError(f"Column {column.name!r} holds no amounts, and points have only numbers. Leave it out.")
        if not (finite := np.isfinite(column.numbers)).all():
            row = frame.row_names(np.flatnonzero(~finite))[0]
            raise InputError(f"Column {column.name!r} has a gap or infinity in row {row}. Drop or fill that row.")
    return np.stack([column.numbers for column in columns], axis=1)


def _typed(values: Floats, dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.nextafter(np.iinfo(dtype).max + 1.0, 0))
    return values.astype(dtype)
