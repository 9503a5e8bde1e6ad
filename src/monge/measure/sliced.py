"""The sliced Wasserstein distance."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any, overload

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_point_pair, as_real, labels
from monge.arrays.tensors import Gradients, Tensor, TensorLike, as_loss, needs_gradient
from monge.costs import Names
from monge.costs.masses import as_weights
from monge.errors import InputError
from monge.kernels.threads import run_blocks
from monge.measure.line import CACHED, SORT_EFFORT, Lines
from monge.measure.powers import check_power, root_of_sum

_PROJECTED = 1 << 21  # numbers at a time
_FEWEST_AXES = 8  # at a time, for each reading of the points


@overload
def sliced_wasserstein(
    x: TensorLike, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> Tensor: ...
@overload
def sliced_wasserstein(
    x: Any, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> float: ...
def sliced_wasserstein(
    x: Any, y: Any, a: Any = None, b: Any = None, *, p: float = 2, directions: Any = 256, seed: Any = 0
) -> float | Tensor:
    """The p-th root of the mean, over random directions, of the Wasserstein distance ** p between the projections.

    Args:
        x, y: Points, shapes (n, d) and (m, d).
        a, b: Weights or counts, each divided by its sum. The default is equal weights.
        p: Any finite number from 1 up.
        directions: How many to draw, evenly over the sphere, or the directions themselves, shape (k, d).
        seed: For `numpy.random.default_rng`. In a training loop, change it at each step.

    Raises:
        InputError: The shapes disagree, a point is not finite, a weight is negative, or a direction is zero.

    Example:
        >>> sliced_wasserstein([[0, 0], [1, 0]], [[3, 4], [4, 4]], directions=[[3, 4]])
        5.0
    """
    value, gradients = measure_sliced(x, y, a, b, p, directions, seed)
    return as_loss(value, (x, y, a, b), gradients)


def measure_sliced(x: Any, y: Any, a: Any, b: Any, p: float, directions: Any, seed: Any) -> tuple[float, Gradients]:
    check_power(p)
    names = Names(labels(x)[0], labels(y)[0])
    x, y = as_point_pair(x, y)
    weights = as_weights(a, b, (len(x), len(y)), names)
    axes = _unit_vectors(directions, x.shape[1], seed)
    lines = Lines(*weights, p)
    origin = x[weights[0].values.argmax()]  # so that an offset costs the projections no digits
    x, y = x - origin, y - origin
    size = len(x) + len(y)
    group = max(CACHED // size, 1)  # lines that a thread takes at a time

    def measure(on_x: Floats, on_y: Floats, lo: int, hi: int, thread: int) -> list[float]:
        starts = range(lo * group, hi * group, group)
        return [lines.distance(on_x[k : k + group], on_y[k : k + group], scratch=True) for k in starts]

    parts: list[float] = []
    for some, on_x, on_y in _projections(x, y, axes):
        blocks = run_blocks(partial(measure, on_x, on_y), math.ceil(len(some) / group), SORT_EFFORT * group * size)
        parts += chain(*blocks)
    distance = root_of_sum(np.sort(parts), 1 / len(axes), p)  # sorted, as threads finish in any order

    def gradients(wanted: Sequence[bool]) -> list[Floats]:
        by_x, by_y, by_a, by_b = np.zeros(x.shape), np.zeros(y.shape), np.zeros(len(x)), np.zeros(len(y))
        for some, on_x, on_y in _projections(x, y, axes) if distance else ():
            along_x, along_y, u, v = lines.gradients(on_x, on_y, distance, any(wanted[2:]))
            by_x += along_x.T @ some
            by_y += along_y.T @ some
            by_a += u
            by_b += v
        by_weights = weights[0].through_normalising(by_a), weights[1].through_normalising(by_b)
        return [part / len(axes) for part in (by_x, by_y, *by_weights)]

    return distance, gradients


def _projections(x: Floats, y: Floats, axes: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Some axes at a time, with the places of both sides on them. The next overwrite these."""
    step = min(max(_PROJECTED // (len(x) + len(y)), _FEWEST_AXES), len(axes))
    on_x, on_y = np.empty((step, len(x))), np.empty((step, len(y)))
    for lo in range(0, len(axes), step):
        some = axes[lo : lo + step]
        yield some, np.matmul(some, x.T, out=on_x[: len(some)]), np.matmul(some, y.T, out=on_y[: len(some)])


def _unit_vectors(directions: Any, d: int, seed: Any) -> Floats:
    if isinstance(directions, Integral) and int(directions) > 0:
        vectors = np.random.default_rng(seed).normal(size=(int(directions), d))
    elif needs_gradient(directions):
        raise InputError("`directions` has no gradient. Pass `directions.detach()`.")
    else:
        vectors = as_real(directions, "directions").astype(np.float64)
    if vectors.ndim != 2 or vectors.shape[1] != d or not len(vectors):
        raise InputError(f"`directions` is {directions!r:.40}. Give a count from 1 up, or vectors of shape (k, {d}).")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not ((lengths > 0) & (lengths < np.inf)).all():
        raise InputError("One of the `directions` is zero or not finite. Drop it.")
    return vectors / lengths  # type: ignore[no-any-return]
