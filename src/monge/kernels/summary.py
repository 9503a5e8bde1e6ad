"""What NumPy finds in three slow calls, for the checks that every small problem pays."""

import numpy as np

from monge.arrays import Floats
from monge.kernels.jit import kernel

_RUN = 64


@kernel
def summarise(values: Floats) -> tuple[float, float, float]:
    """The total, the least value and the greatest. NaN shows in the total.

    Runs are added plainly, and their totals with compensation (Kahan, 1965), so rounding does not grow with the size.
    """
    total = lost = run = 0.0
    least, greatest = np.inf, -np.inf
    for k in range(len(values)):
        value = values[k]
        run += value
        least = value if value < least else least
        greatest = value if value > greatest else greatest
        if k % _RUN == _RUN - 1:
            before = total
            total += run + lost
            lost = (run + lost) - (total - before)
            run = 0.0
    return total + (run + lost), least, greatest
