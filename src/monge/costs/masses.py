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

    @property
    def uniform(self) -> bool:
        return bool(self.values[0] == self.values[-1] and (self.values == self.values[0]).all())


def float64_rounding(size: int) -> float:
    """How far a total of so many masses may be off, relative to itself."""
    return 2.0**-52 * (8 + math.sqrt(size))


def are_counts(*masses: Floats) -> bool:
    """Whether these are whole numbers that float64 adds up exactly."""
    return all(side.sum() < EXACT_INTEGERS / 4 and (side == np.rint(side)).all() for side in masses)


def as_masses(value: Any, size: int, axis: int, names: Names) -> Masses:
    """Check the masses of the rows (axis 0, `a`) or columns (axis 1, `b`). None gives each 1 / size."""
    name, side = "ab"[axis], ("rows", "columns")[axis]
    refuse_gradients(**{name: value})
    given = np.full(size, 1 / max(size, 1)) if value is None else as_real(_in_order(value, names[axis]), name)
    if given.shape != (size,):
        raise ValueError(f"`{name}` has shape {given.shape}, but there are {size} {side}. Give one mass for each.")
    values = given.astype(np.float64)
    largest = values.max(initial=0)
    if not (values.min(initial=0) >= 0 and largest < np.inf):
        first = int(np.argmin((values >= 0) & (values < np.inf)))
        raise ValueError(
            f"The mass of {names.phrase(axis, [first])} is {values[first]}. Masses must be finite and not negative."
        )
    total = float(values.sum()) if largest < 1e290 else math.inf
    if total > 1e290:
        raise ValueError(f"`{name}` is too large to add up in float64. Divide the masses by a common unit.")
    if given.dtype.kind != "f" and total < EXACT_INTEGERS / 4:
        return Masses(values, total, 0.0)
    rounding = float64_rounding(size)
    if given.dtype.kind == "f" and given.itemsize < 8:
        half = given.itemsize == 2 or (is_tensor(value) and value.element_size() == 2)
        rounding = (2.0**-7 if is_tensor(value) else 2.0**-9) if half else 2.0**-20
    return Masses(values, total, rounding)


def _in_order(value: Any, names: Any) -> Any:
    """A pandas Series goes by its labels, unless they are row numbers that the cost does not share."""
    if names is None or not hasattr(value, "reindex") or list(value.index) == list(names):
        return value
    if value.index.is_unique and len(names) == len(value) and set(names) == set(value.index):
        return value.reindex(names)
    if value.index.dtype.kind in "iu" or not all(isinstance(name, str) for name in names):
        return value
    odd = next(iter(set(names) ^ set(value.index)), names[0])
    raise ValueError(f"The masses' labels are not the cost's, as with {odd!r}. Align them, or pass `.to_numpy()`.")
