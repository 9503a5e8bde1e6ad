"""Means of powers, and their roots, at any scale."""

import math

import numpy as np

from monge.arrays import Floats
from monge.errors import InputError


def check_power(p: float) -> None:
    if not 1 <= p < math.inf:
        raise InputError(f"`p` is {p}. It must be finite and at least 1.")


def root_of_sum(distances: Floats, amounts: Floats | float, p: float) -> float:
    """The p-th root of the sum of amount times distance ** p, scaled so that no power overflows or all underflow.

    The last axis of `distances` goes with `amounts`. They may be signed, and are overwritten.
    """
    longest = float(max(distances.max(), -distances.min()))
    if not longest:
        return 0.0
    unit = 1.0
    if abs(p * math.log2(longest)) > 200:
        unit = 2.0 ** (math.frexp(longest)[1] - 1) if p <= 64 else longest  # a power of two adds no rounding
        distances /= unit
    powers = np.square(distances, out=distances) if p == 2 else np.abs(distances, out=distances)
    if p not in (1, 2):
        powers **= p
    total = powers.sum() * amounts if isinstance(amounts, float) else np.multiply(powers, amounts, out=powers).sum()
    return unit * float(total) ** (1 / p)  # type: ignore[no-any-return]
