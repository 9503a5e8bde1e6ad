"""Divergences that compare two histograms bin by bin, and so know nothing of how far apart the bins are."""

import math
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import as_real
from monge.arrays.tensors import Tensor, TensorLike, as_loss
from monge.errors import InputError

Slopes = Callable[[Floats, Floats], tuple[Floats, Floats]]

_SERIES_BELOW = 1e-3  # relative difference of two bins; four terms are then exact to about 1e-13
_LARGEST_COUNT = 1e280  # that any number of bins can add up


@overload
def total_variation(p: TensorLike, q: Any) -> Tensor: ...
@overload
def total_variation(p: Any, q: Any) -> float: ...
def total_variation(p: Any, q: Any) -> float | Tensor:
    """The share of the mass that lies in other bins, from 0 to 1. Counts `p` and `q` are divided by their sums.

    Raises:
        InputError: The shapes differ, a count is negative or not finite, or a side has no mass.

    Example:
        >>> total_variation([3, 1, 0], [1, 1, 2])
        0.5
    """
    return _compare(
        p, q, lambda p, q: min(np.abs(p - q).sum() / 2, 1), lambda p, q: (np.sign(p - q) / 2, np.sign(q - p) / 2)
    )


@overload
def kl_divergence(p: TensorLike, q: Any) -> Tensor: ...
@overload
def kl_divergence(p: Any, q: Any) -> float: ...
def kl_divergence(p: Any, q: Any) -> float | Tensor:
    """The mean under `p` of log(p / q), in nats. It is infinite if `q` is empty where `p` is not.

    Counts are divided by their sums, and raise `InputError`, as in `total_variation`.

    Example:
        >>> round(kl_divergence([1, 0], [1, 1]), 3)
        0.693
    """

    def slopes(p: Floats, q: Floats) -> tuple[Floats, Floats]:
        return _log_ratio(p, q), np.where(p > 0, -p / q, 0.0)

    return _compare(p, q, lambda p, q: _surprise(p, q).sum(), slopes)


@overload
def js_divergence(p: TensorLike, q: Any) -> Tensor: ...
@overload
def js_divergence(p: Any, q: Any) -> float: ...
def js_divergence(p: Any, q: Any) -> float | Tensor:
    """The mean KL divergence of `p` and `q` from their mixture, in nats: the square of SciPy's `jensenshannon`.

    Counts are divided by their sums, and raise `InputError`, as in `total_variation`.

    Example:
        >>> round(js_divergence([1, 0], [0, 1]), 3)  # log 2, the most that it can be
        0.693
    """

    def value(p: Floats, q: Floats) -> float:  # doubled, since half of a subnormal bin is 0
        return min(float(np.sum(_surprise(2 * p, p + q) + _surprise(2 * q, p + q))) / 4, math.log(2))

    return _compare(p, q, value, lambda p, q: (_log_ratio(2 * p, p + q) / 2, _log_ratio(2 * q, p + q) / 2))


def _log_ratio(p: Floats, q: Floats) -> Floats:
    """log(p / q), and 0 in place of the infinite slope at an empty bin of `p`."""
    near = np.abs(p - q) < q / 2
    return np.where(p > 0, np.where(near, np.log1p((p - q) / q), np.log(p) - np.log(q)), 0.0)


def _surprise(p: Floats, q: Floats) -> Floats:
    """p log(p / q) - p + q. No term is negative, so nearly equal histograms lose nothing to cancellation."""
    excess = (p - q) / q
    series = q * excess**2 * (1 / 2 - excess * (1 / 6 - excess * (1 / 12 - excess / 20)))
    return np.where(np.abs(excess) < _SERIES_BELOW, series, np.maximum(p * _log_ratio(p, q) - (p - q), 0))


def _compare(p: Any, q: Any, value: Callable[[Floats, Floats], float], slopes: Slopes) -> float:
    inputs = p, q
    if all(hasattr(side, "reindex") and side.index.is_unique for side in inputs):  # such as two `value_counts()`
        p, q = p.align(q, fill_value=0)
    (p, p_total), (q, q_total) = _shares(p, "p"), _shares(q, "q")
    if p.shape != q.shape:
        raise InputError(f"`p` has shape {p.shape} and `q` has shape {q.shape}. Count both in the same bins.")

    def gradients(wanted: Sequence[bool]) -> list[Floats]:
        with np.errstate(all="ignore"):
            sides = zip(slopes(p, q), (p, q), (p_total, q_total), strict=True)
            return [(slope - np.sum(slope * shares, where=shares > 0)) / total for slope, shares, total in sides]

    with np.errstate(all="ignore"):
        return as_loss(float(value(p, q)), inputs, gradients)  # type: ignore[no-any-return]


def _shares(counts: Any, name: str) -> tuple[Floats, float]:
    values = np.atleast_1d(as_real(counts, name)).astype(np.float64)
    if not (valid := (values >= 0) & (values < np.inf)).all():
        place = tuple(np.argwhere(~valid)[0].tolist())
        raise InputError(f"`{name}{list(place)}` is {values[place]}. Counts must be finite and not negative.")
    largest = float(values.max(initial=0))
    if not largest:
        raise InputError(f"`{name}` is empty or all 0. A histogram needs some mass.")
    unit = largest if largest > _LARGEST_COUNT else 1.0
    total = float((values / unit).sum())
    return values / unit / total, unit * total
