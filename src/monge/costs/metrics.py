"""What each metric does to points: coordinates in which it is a function of differences, and the way back."""

from typing import Any, Literal

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import labels
from monge.costs.names import Names
from monge.errors import InputError

Metric = Literal["sqeuclidean", "euclidean", "cityblock", "cosine", "haversine"]


def embed(points: Floats, metric: Metric, names: Names, axis: int) -> Floats:
    """Cosine puts points on a sphere of radius 1 / √2, and haversine on the unit sphere."""
    if metric == "cosine":
        largest = np.abs(points).max(1, keepdims=True)
        if not largest.all():
            zero = names.phrase(axis, [int(largest.argmin())])
            raise InputError(f"The point of {zero} is all zeros, so it has no angle. Drop it, or use another metric.")
        points = points / largest
        points /= np.sqrt(2 * (points * points).sum(1, keepdims=True))
    if metric == "haversine" and len(points):
        if points.shape[1] != 2:
            raise InputError(f"Haversine needs two coordinates, latitude and longitude, not {points.shape[1]}.")
        if (outside := np.flatnonzero((np.abs(points) > (90, 360)).any(1))).size:
            where, place = names.phrase(axis, outside[:1].tolist()), tuple(points[outside[0]].tolist())
            raise InputError(
                f"The point of {where} is {place}, which is not on the Earth. "
                "Give degrees, with latitude (-90 to 90) before longitude."
            )
        north, east = np.radians(points).T
        points = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1)
    return np.ascontiguousarray(points)


def through_embedding(gradient: Floats, points: Floats, embedded: Floats, metric: Metric) -> Floats:
    """From the gradient by the embedded points to the gradient by the points."""
    if metric == "cosine":
        along, length = (np.sum(each * embedded, 1, keepdims=True) for each in (gradient, points))
        gradient = (gradient - 2 * along * embedded) / (2 * length)
    if metric == "haversine":
        north, east = np.radians(points).T
        x, y, z = gradient.T
        northwards = z * np.cos(north) - (x * np.cos(east) + y * np.sin(east)) * np.sin(north)
        gradient = np.radians(np.stack([northwards, y * embedded[:, 0] - x * embedded[:, 1]], axis=1))
    return gradient


def as_degrees(vectors: Floats) -> Floats:
    """The latitude and longitude that vectors of any length point to."""
    x, y, z = vectors.T
    radians: Floats = np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1)
    return np.degrees(radians)


def latitude_first(points: Any) -> Any:
    columns = labels(points)[1] or []
    swapped = len(columns) == 2 and [("lat" in str(column).lower()) for column in columns] == [False, True]
    return points[columns[::-1]] if swapped else points
