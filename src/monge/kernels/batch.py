"""Many small assignments in one call."""

import math

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, kernel
from monge.kernels.lanes import int32_at, int64_at
from monge.kernels.rows import FLOAT32, FLOAT64, INT64
from monge.kernels.small import FAILED, View, solve_at, work_size

# A problem's row in the table: its `View`, whether its costs are integers, and where its pairs and prices go.
ADDRESS, HEIGHT, BREADTH, DOWN, ACROSS, KIND, WHOLE, PAIRS, PRICES, COUNT, FIELDS = range(11)
_work_size = inline(work_size)
UNREAD = -1  # in place of a kind

# Asking Python for each array's address and shape takes longer than solving it. So they are read from the object, as
# a C extension does: `PyArrayObject_fields` follows the object's header, and is part of NumPy's stable ABI.
_DATA, _AXES, _SHAPE, _STRIDES, _BASE, _DTYPE = range(6)
_HEADER = object.__basicsize__
IDENTITIES = np.array([id(each) for each in (np.ndarray, *map(np.dtype, (np.float64, np.float32, np.int64)))])


@kernel
def locate(objects: Indices, identities: Indices, table: Indices) -> int:
    """Describe the aligned matrices of float64, float32 or int64 among the objects with these `id`s.

    Returns how many others there are.
    """
    others = 0
    for k in range(len(objects)):
        fields, row = int64_at(objects[k] + _HEADER), table[k]
        row[KIND] = UNREAD
        if (
            int64_at(objects[k] + _HEADER - 8)[0] == identities[0]
            and int32_at(objects[k] + _HEADER + 8 * _AXES)[0] == 2
        ):
            shape, strides, dtype = int64_at(fields[_SHAPE]), int64_at(fields[_STRIDES]), fields[_DTYPE]
            kind = FLOAT64 if dtype == identities[1] else FLOAT32 if dtype == identities[2] else INT64
            aligned = (fields[_DATA] | strides[0] | strides[1]) & (3 if kind == FLOAT32 else 7) == 0
            if aligned and (kind != INT64 or dtype == identities[3]):
                row[ADDRESS], row[HEIGHT], row[BREADTH] = fields[_DATA], shape[0], shape[1]
                row[DOWN], row[ACROSS], row[KIND], row[WHOLE] = strides[0], strides[1], kind, kind == INT64
        others += row[KIND] == UNREAD
    return others


@kernel
def lay_out(table: Indices, most: int) -> tuple[int, int, int, int]:
    """Place the results of the problems with at most so many cells, and mark the others as unread.

    Returns the number of pairs and of prices, the memory that a solve needs, and the effort of all.
    """
    pairs = prices = memory = effort = 0
    for k in range(len(table)):
        row = table[k]
        if row[KIND] == UNREAD or row[HEIGHT] * row[BREADTH] > most:
            row[KIND] = UNREAD
            continue
        short, long = min(row[HEIGHT], row[BREADTH]), max(row[HEIGHT], row[BREADTH])
        row[PAIRS], row[PRICES] = pairs, prices
        pairs, prices, memory = pairs + short, prices + short + long, max(memory, _work_size(short, long))
        effort += 8000 + short * long * (10 + int(math.sqrt(short)))
    return pairs, prices, memory, effort


@kernel
def solve_batch(
    lo: int, hi: int, table: Indices, sign: float, limit: float, whole_limit: float, headroom: float, memory: Floats,
    pairs: Indices, prices: Floats, totals: Floats,
) -> int:  # fmt: skip
    """Solve these problems. Returns how many are left with a count of `FAILED`, as unread or in doubt."""
    left = 0
    for k in range(lo, hi):
        row, count, totals[k] = table[k], FAILED, 0.0
        if row[KIND] != UNREAD:
            view = View(row[ADDRESS], row[HEIGHT], row[BREADTH], row[DOWN], row[ACROSS], row[KIND])
            own = prices[row[PRICES] : row[PRICES] + view.height + view.breadth]
            if view.height and view.breadth:
                rows, cols = pairs[0, row[PAIRS] :], pairs[1, row[PAIRS] :]
                count, totals[k], scale, finest = solve_at(view, sign, limit, row[WHOLE] != 0, memory, rows, cols, own)
                count = count if scale < (whole_limit if row[WHOLE] else finest * headroom) else FAILED
            else:
                count = as_int(0)
                for j in range(len(own)):
                    own[j] = sign * limit if view.height and limit < np.inf else 0.0
        row[COUNT] = count
        left += count == FAILED
    return left
