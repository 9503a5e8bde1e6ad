"""A thin, balanced sample of a cost's pairs, on which rough prices are cheap to find."""

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import kernel
from monge.kernels.rows import CostRows, row_values
from monge.kernels.shortlist import Scratch

RUN = 8  # neighbouring columns are taken together: they share a cache line


@kernel
def sample_rows(lo: int, hi: int, scratch: Scratch, cost: CostRows, values: Floats, columns: Indices) -> None:
    """Fill rows `lo` to `hi` of `values` and `columns` with one run of columns from each stretch of the row.

    Consecutive rows take a stretch's runs in turn, so every column is sampled about equally often, and each round
    starts at a scrambled place, so rows share columns at random.
    """
    stretches = values.shape[1] // RUN
    runs = (cost.width + RUN - 1) // RUN
    for i in range(lo, hi):
        row, m = row_values(cost, i, scratch.costs)
        for stretch in range(stretches):
            first = stretch * runs // stretches
            choices = (stretch + 1) * runs // stretches - first
            scrambled = (i // choices * 7919 + stretch * 104729 + 1) * 0x2545F491 & 0x7FFFFFFF
            scrambled = (scrambled ^ scrambled >> 15) * 0x2C1B3C6D >> 20
            columns[i, stretch * RUN] = (first + (i + scrambled) % choices) * RUN
        for stretch in range(stretches):
            start = columns[i, stretch * RUN]
            for k in range(RUN):
                j = min(start + k, m - 1)
                values[i, stretch * RUN + k] = row[j] if j == start + k else np.inf
                columns[i, stretch * RUN + k] = j
