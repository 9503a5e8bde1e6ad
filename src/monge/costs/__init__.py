"""What a move costs. Input is checked here, once."""

import sys
from typing import Any

import numpy as np

from monge.arrays.convert import labels
from monge.arrays.tensors import is_tensor
from monge.costs.base import Cost, as_costs
from monge.costs.grid import Grid
from monge.costs.matrix import Matrix
from monge.costs.names import NO_NAMES, Names
from monge.costs.points import Points
from monge.costs.sparse import Sparse
from monge.errors import InputError

__all__ = ["Cost", "Grid", "Matrix", "Names", "Points", "Sparse", "as_cost", "names_of"]


def as_cost(cost: Any) -> Cost:
    """Wrap a nested list, an array, a tensor, a DataFrame or a SciPy sparse matrix. NaN is found while solving."""
    if type(cost) is np.ndarray and cost.ndim == 2 and cost.dtype.char in "dfl":  # nothing to convert
        return Matrix(cost)
    if isinstance(cost, Cost):
        return cost
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(cost):
        _require_table(cost.shape)
        return Sparse.from_scipy(cost)
    if is_tensor(cost) and cost.layout != sys.modules["torch"].strided:
        _require_table(tuple(cost.shape))
        return Sparse.from_tensor(cost)
    masked = hasattr(cost, "fill_value") and np.ma.isMaskedArray(cost)
    values = as_costs(cost.data if masked else cost)
    values = values.reshape(0, 0) if values.shape == (0,) else values
    _require_table(values.shape)
    if masked:
        rows, cols = np.nonzero(~np.ma.getmaskarray(cost))
        return Sparse.from_pairs(values.shape, rows, cols, values[rows, cols])
    matrix = Matrix(values)
    if is_tensor(cost):
        matrix.tensor, matrix.inputs = cost, (cost,)
    return matrix


def names_of(cost: Any, shape: tuple[int, int], given: Any = None) -> Names:
    """The names that the caller gave, or else those of a DataFrame, or of the DataFrames that `Points` were made of."""
    if given is None and type(cost) is np.ndarray:
        return NO_NAMES
    names = Names(*(given or (cost.names if isinstance(cost, Points) else labels(cost))))
    for side, found, size in zip(("rows", "columns"), names, shape, strict=True):
        if found is not None and len(found) != size:
            raise InputError(f"`names` has {len(found)} names for {size} {side}. Give one for each.")
    return Names(*(None if side is None else list(side) for side in names))


def _require_table(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"`cost` has shape {shape}, but it must have two axes: a row for each source, a column for each target."
        )
