"""Using a plan between points: where each goes, and what lies on the way."""

import sys
from abc import ABC, abstractmethod
from itertools import product
from typing import Any

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_real
from monge.arrays.memory import require_room
from monge.arrays.tensors import first_tensor, in_kind, is_tensor
from monge.costs import Grid, Points
from monge.costs.metrics import as_degrees
from monge.costs.names import by_label
from monge.errors import InputError
from monge.solve.problem import Terms


class Mapping(ABC):
    points: Points | None  # the cost, if it was one between points
    terms: Terms

    @abstractmethod
    def _apply(self, values: Any) -> Any:
        """The plan times a matrix."""

    @abstractmethod
    def _routes(self, targets: Any) -> tuple[Any, Any, Any]:
        """For each straight route: its row, where it ends among these targets, and its mass."""

    def map(self, values: Any = None) -> Any:
        """For each row, the mean of the columns' points, weighted by what the row sends there. NaN if it sends nothing.

        Args:
            values: One number or row of numbers for each column, to average in place of the points. Text gives each
                label's share, in sorted order. A Series or DataFrame goes by its index.
        """
        if values is not None:
            return self._mean_of_given(by_label(values, self.terms.names.cols, "values"))
        points = self._require_points("Pass the columns' points, as in `result.map(y)`.")
        if points.metric == "haversine":
            return in_kind(as_degrees(as_real(self._mean(points.targets), "points")), points.tensor)
        return self._mean(_given(points, 1))

    def interpolate(self, t: float) -> Any:
        """The mass once it has gone the share `t` of its way: points and their masses, or for a `Grid` an image."""
        if not 0 <= t <= 1:
            raise InputError(f"`t` is {t}. Give 0 for the rows' side, 1 for the columns', or a share between.")
        points = self._require_points("Solve on `monge.Points` or `monge.Grid` to interpolate.")
        if points.metric != "haversine" and not isinstance(points, Grid):
            rows, ends, masses = self._routes(_given(points, 1))
            return (1 - t) * in_kind(_given(points, 0), ends)[rows] + t * ends, masses
        routes = self._routes(points.targets)
        rows, ends, masses = (as_real(part, "plan") for part in routes)
        tensor, starts = first_tensor(*routes), points.sources[rows]
        if isinstance(points, Grid):
            return in_kind(_paint(starts + t * (ends - starts), masses, points.grid), tensor)
        return in_kind(as_degrees(_along_great_circles(starts, ends, t)), tensor), routes[2]

    def _require_points(self, remedy: str) -> Points:
        if self.points is None:
            raise InputError(f"The cost was a matrix, so the result has no points. {remedy}")
        return self.points

    def _mean_of_given(self, values: Any) -> Any:
        if hasattr(values, "tocsr"):
            require_room(values.shape, "Map a few of its columns at a time.")
            values = values.toarray()
        cells = np.empty(0) if is_tensor(values) else np.asarray(values, None if hasattr(values, "dtype") else object)
        if cells.ndim != 1 or cells.dtype.kind not in "OUT" or not any(isinstance(cell, str) for cell in cells):
            return self._mean(values if is_tensor(values) else as_real(values, "values"))
        if not all(isinstance(cell, str) for cell in cells):
            raise InputError("`values` mixes text with gaps or numbers. Give every column a label.")
        labels, codes = np.unique(cells, return_inverse=True)
        require_room((len(cells), len(labels)), "Give fewer distinct labels.")
        shares = self._mean((codes[:, None] == np.arange(len(labels))).astype(np.float64))
        if not hasattr(values, "reindex"):
            return shares
        return sys.modules["pandas"].DataFrame(as_real(shares, "plan"), self.terms.names.rows, labels)

    def _mean(self, values: Any) -> Any:
        moved = self._apply(values[:, None] if values.ndim == 1 else values)
        sent = self._apply(in_kind(np.ones((len(values), 1)), values))
        means = moved / (sent + (sent == 0))
        means[sent[:, 0] == 0] = np.nan
        means = means.to(values.dtype) if is_tensor(values) and values.is_floating_point() else means
        return means[:, 0] if values.ndim == 1 else means


def _given(points: Points, axis: int) -> Any:
    """A side's points, as the caller's tensor if it was one."""
    checked = (points.x, points.y)[axis]
    return points.inputs[axis].reshape(checked.shape) if points.inputs and is_tensor(points.inputs[axis]) else checked


def _paint(places: Floats, masses: Floats, shape: tuple[int, ...]) -> Floats:
    """Share each mass among the pixels around its place."""
    corners = np.clip(np.floor(places), 0, np.subtract(shape, 1))
    beyond, image = np.clip(places - corners, 0, 1), np.zeros(np.prod(shape))
    for offset in product((0, 1), repeat=len(shape)):
        pixels = np.ravel_multi_index(tuple((corners + offset).astype(int).T), shape, mode="clip")
        image += np.bincount(pixels, masses * np.where(offset, beyond, 1 - beyond).prod(1), len(image))
    return image.reshape(shape)


def _along_great_circles(starts: Floats, ends: Floats, t: float) -> Floats:
    ends = ends / np.linalg.norm(ends, axis=1, keepdims=True)
    turns = np.arctan2(np.linalg.norm(np.cross(starts, ends), axis=1), np.sum(starts * ends, 1))[:, None] / np.pi
    return (1 - t) * np.sinc((1 - t) * turns) * starts + t * np.sinc(t * turns) * ends  # type: ignore[no-any-return]
