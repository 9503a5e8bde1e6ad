"""Coding rates: the bits that a Gaussian code needs to give a set of vectors to within `eps`.

Source: Yu, Chan, You, Song and Ma, "Learning Diverse and Discriminative Representations via the Principle of Maximal
Coding Rate Reduction" (2020).
"""

import math
from typing import Any, overload

import numpy as np

from monge.arrays import Floats, Indices
from monge.arrays.convert import as_real
from monge.arrays.tensors import Tensor, TensorLike, as_loss, is_tensor, needs_gradient, to_numpy
from monge.errors import InputError

# A factor, and the rows whose rate it multiplies, in parts that weigh the same.
Term = tuple[float, list[Indices]]


@overload
def coding_rate(z: TensorLike, *, eps: float, centre: bool = True) -> Tensor: ...
@overload
def coding_rate(z: Any, *, eps: float, centre: bool = True) -> float: ...
def coding_rate(z: Any, *, eps: float, centre: bool = True) -> float | Tensor:
    """½ log₂ det(I + d / (n eps²) ZᵀZ), in bits, for n codes of d numbers.

    Args:
        z: Codes, shape (n, d), or (n,) for codes of one number.
        eps: The length of the error that is allowed, in the codes' units.
        centre: Measure from the codes' mean. Turn it off to train on codes of unit length.

    Raises:
        InputError: There are no codes, one is not finite, or `eps` is not above 0.

    Example:
        >>> round(coding_rate([-1, 1], eps=1), 6)
        0.5
    """
    codes = _as_codes(z, "z")
    return _sum_of_rates([(1.0, [np.arange(len(codes))])], [z], [codes], eps, centre)


@overload
def rate_reduction(z: TensorLike, labels: Any, *, eps: float, centre: bool = True) -> Tensor: ...
@overload
def rate_reduction(z: Any, labels: Any, *, eps: float, centre: bool = True) -> float: ...
def rate_reduction(z: Any, labels: Any, *, eps: float, centre: bool = True) -> float | Tensor:
    """The coding rate of all codes, less each class's rate times its share: the bits that `labels`, one a row, save.

    `z`, `eps` and `centre` are as for `coding_rate`. A row without a label raises `InputError`.

    Example:
        >>> round(rate_reduction([-1, -1, 1, 1], ["a", "a", "b", "b"], eps=1), 6)
        0.5
    """
    codes = _as_codes(z, "z")
    classes = rows_by_class(labels, len(codes), "z").values()
    terms: list[Term] = [(1.0, [np.arange(len(codes))]), *((-len(rows) / len(codes), [rows]) for rows in classes)]
    return _sum_of_rates(terms, [z], [codes], eps, centre)


@overload
def rate_distance(z: TensorLike, z_hat: Any, labels: Any = None, *, eps: float, centre: bool = True) -> Tensor: ...
@overload
def rate_distance(z: Any, z_hat: Any, labels: Any = None, *, eps: float, centre: bool = True) -> float: ...
def rate_distance(z: Any, z_hat: Any, labels: Any = None, *, eps: float, centre: bool = True) -> float | Tensor:
    """The coding rate of two sets together, less the mean of their own rates, summed over the classes.

    The sets weigh the same in their union, so it is never negative. It sees means and covariances only.

    Args:
        z, z_hat: Codes, shapes (n, d) and (m, d).
        labels: One for each row of both sets, or a tuple of two arrays, one for each set.
        eps, centre: As for `coding_rate`.

    Raises:
        InputError: As for `coding_rate`, or the sets differ in d or in their classes.

    Example:
        >>> round(rate_distance([-1, -1], [1, 1], eps=1), 6)
        0.5
    """
    codes = [_as_codes(z, "z"), _as_codes(z_hat, "z_hat")]
    (n, d), (m, d_hat) = codes[0].shape, codes[1].shape
    if d != d_hat:
        raise InputError(f"Codes of `z` have {d} numbers and codes of `z_hat` have {d_hat}. They need the same.")
    if labels is None:
        labels = np.zeros(n, int), np.zeros(m, int)
    is_pair = isinstance(labels, tuple) and len(labels) == 2 and hasattr(labels[0], "__len__")
    if not is_pair or isinstance(labels[0], str):
        labels = labels, labels
    first, second = rows_by_class(labels[0], n, "z"), rows_by_class(labels[1], m, "z_hat")
    if lone := first.keys() ^ second.keys():
        raise InputError(f"Only one set has the label {min(lone, key=str)!r}. Give both sets the same classes.")
    terms: list[Term] = []
    for label, rows in first.items():
        terms += [(1.0, [rows, second[label] + n]), (-0.5, [rows]), (-0.5, [second[label] + n])]
    return _sum_of_rates(terms, [z, z_hat], codes, eps, centre)


def _as_codes(z: Any, name: str) -> Floats:
    codes = as_real(z, name).astype(np.float64, copy=False)
    if codes.ndim not in (1, 2) or not codes.size:
        raise InputError(f"`{name}` has shape {codes.shape}. Give at least one code, in shape (n, d).")
    codes = codes.reshape(len(codes), -1)
    if not np.isfinite(codes).all():
        raise InputError(f"Row {np.argwhere(~np.isfinite(codes))[0, 0]} of `{name}` is not finite. Drop or fill it.")
    return codes


def rows_by_class(labels: Any, count: int, name: str) -> dict[Any, Indices]:
    labels = to_numpy(labels) if is_tensor(labels) else np.asarray(labels)
    if labels.shape != (count,):
        raise InputError(f"`labels` has shape {labels.shape} and `{name}` has {count} rows. Give one label a row.")
    classes: dict[Any, list[int]] = {}
    for row, label in enumerate(labels.tolist()):
        if label is None or (isinstance(label, float) and math.isnan(label)):
            raise InputError(f"Row {row} of `{name}` has no label. Drop it, or give it one.")
        classes.setdefault(label, []).append(row)
    return {label: np.array(rows) for label, rows in classes.items()}


def _sum_of_rates(terms: list[Term], inputs: list[Any], sets: list[Floats], eps: float, centre: bool) -> float:
    if not 0 < eps < math.inf:
        raise InputError(f"`eps` is {eps}. Give the allowed error as a finite number above 0.")
    codes = np.concatenate(sets)
    total = 0.0
    slopes = np.zeros(codes.shape) if needs_gradient(*inputs) else None
    for factor, parts in terms:
        rows = np.concatenate(parts)
        weights = np.concatenate([np.full(len(part), 1 / (len(part) * len(parts))) for part in parts])
        stretch = np.sqrt(weights * codes.shape[1])[:, None] / eps
        moved = codes[rows] - codes[rows[0]] if centre else codes[rows]  # so that equal codes give exactly 0
        scaled = (moved - weights @ moved if centre else moved) * stretch
        if slopes is None:
            sizes = np.linalg.svd(scaled, compute_uv=False)
        else:  # these slopes sum to 0 over centred codes, so the mean adds nothing
            left, sizes, right = np.linalg.svd(scaled, full_matrices=False)
            slopes[rows] += factor / math.log(2) * stretch * ((left * (sizes / (1 + sizes**2))) @ right)
        total += factor * float(np.log2(np.hypot(1, sizes)).sum())
    split = [] if slopes is None else np.split(slopes, [len(sets[0])])[: len(sets)]
    return as_loss(max(total, 0.0), inputs, lambda _: split)  # type: ignore[no-any-return]
