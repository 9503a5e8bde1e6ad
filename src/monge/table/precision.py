"""How finely a column of numbers was written."""

import numpy as np

from monge.arrays import Floats


def decimals_of(values: Floats) -> int | None:
    """The fewest decimals that spell every value in its own dtype, or None if the values use all their digits."""
    wide = np.unique(values[np.isfinite(values)]).astype(np.float64)
    room = 1 / np.finfo(values.dtype).eps / max(np.abs(wide).max(initial=0), 1e-30)
    for decimals in range(23):
        if decimals and 10.0**decimals > room:
            break
        if (np.round(wide, decimals).astype(values.dtype) == wide).all():
            return decimals
    return None
