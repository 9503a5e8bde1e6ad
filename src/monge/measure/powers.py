"""Means of powers, and their roots, at any scale."""

import math

import numpy as np

from monge.arrays import Floats
from monge.errors import InputError

_SAFE_EXPONENT = 200  # powers within 2 ** ±200 need no scaling
_HIGH_POWER = 64  # above it, even the factor of 2 in a rounded unit matters


def check_power(p: float) -> None:
    if not 1 <= p < math.inf:
        raise InputError(f"`p` is {p}. It must be finite and at least 1.")


def safe_unit(longest: float, p: float) -> float:
    """A unit in which the longest distance ** p neither overflows nor underflows. A power of two adds no rounding."""
    if not 0 < longest < math.inf or abs(p * math.log2(longest)) <= _SAFE_EXPONENT:
        return 1.0
    return longest if p > _HIGH_POWER else 2.0 ** (math.frexp(longest)[1] - 1)


def root_of_sum(distances: Floats, amounts: Floats | float, p: float) -> float:
    """The p-th root of the sum of amount times distance ** p.

    The last axis of `distances` goes with `amounts`. They may be signed, and are overwritten.
    """
    unit = safe_unit(float(max(distances.max(), -distances.min())), p)
    if unit != 1:
        distances /= unit
    powers = np.square(distances, out=distances) if p == 2 else np.abs(distances, out=distances)
    if p not in (1, 2):
        powers **= p
    total = powers.sum() * amounts if isinstance(amounts, float) else np.multiply(powers, amounts, out=powers).sum()
    return unit * float(total) ** (1 / p)  # type: ignore[no-any-return]
