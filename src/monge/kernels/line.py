"""Transport on a line."""

from monge.arrays import Floats
from monge.kernels.jit import kernel


@kernel
def pair_half(x: Floats, y: Floats, a: Floats, b: Floats, way: int, distances: Floats, amounts: Floats) -> int:
    """Move half of two sorted unit masses in order: the lower half if `way` is 1, the upper if it is -1.

    Writes the length and amount of each move, and returns their number. Two piles that end together but for rounding
    end together: the crumb might have far to go.
    """
    i, j = (0, 0) if way > 0 else (len(x) - 1, len(y) - 1)
    have, room, moved, count = a[i], b[j], 0.0, 0
    while True:
        amount = min(have, room, 0.5 - moved)
        distances[count], amounts[count] = abs(x[i] - y[j]), amount
        count += amount > 0
        have, room, moved = have - amount, room - amount, moved + amount
        crumb = min(moved * 2.0**-50, 1e-6 * amount)
        if 0.5 - moved <= crumb:
            return count
        if have <= crumb:
            i += way
            have = a[i]
        if room <= crumb:
            j += way
            room = b[j]
