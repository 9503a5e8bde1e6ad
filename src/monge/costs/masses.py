"""Masses: how much each row has and each column takes."""

import math
from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Floats
from monge.arrays.convert import EXACT_INTEGERS, as_real
from monge.arrays.tensors import is_tensor, refuse_gradients
from monge.costs.names import Names


class Masses(NamedTuple):
    values: Floats
    total: float
    rounding: float  # how far the total may be off, relative to itself; 0 for integers


def as_masses(value: Any, size: int, axis: int, names: Names) -> Masses:
    """Check the masses of the rows (axis 0, `a`) or columns (axis 1, `b`). None gives each 1 / size."""
    name, side = "ab"[axis], ("rows", "columns")[axis]
    refuse_gradients(**{name: value})
    given = np.full(size, 1 / max(size, 1)) if value is None else as_real(_in_order(value, names[axis]), name)
    if given.shape != (size,):
        raise ValueError(f"`{name}` has shape {given.shape}, but there are {size} {side}. Give one mass for each.")
    values = given.astype(np.float64)
    if (invalid := np.flatnonzero(~((values >= 0) & (values < np.inf)))).size:
        where = names.phrase(axis, invalid[:1].tolist())
        raise ValueError(f"The mass of {where} is {values[invalid[0]]}. Masses must be finite and not negative.")
    with np.errstate(over="ignore"):
        total = float(values.sum())
    if total > 1e300:
        raise ValueError(f"`{name}` sums to more than 1e300. Divide the masses by a common unit.")
    if given.dtype.kind != "f" and total < EXACT_INTEGERS / 4:
        return Masses(values, total, 0.0)
    rounding = 2.0**-52 * (8 + math.sqrt(size))
    if given.dtype.kind == "f" and given.itemsize < 8:
        half = given.itemsize == 2 or (is_tensor(value) and value.element_size() == 2)
        rounding = (2.0**-7 if is_tensor(value) else 2.0**-9) if half else 2.0**-20
    return Masses(values, total, rounding)


def _in_order(value: Any, names: Any) -> Any:
    """A pandas Series that has the same labels as the cost goes by its labels."""
    if names is None or not hasattr(value, "reindex") or not value.index.is_unique:
        return value
    return value.reindex(names) if len(names) == len(value) and set(names) == set(value.index) else value
