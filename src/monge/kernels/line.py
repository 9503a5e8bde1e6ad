"""Transport on a line."""

from monge.arrays import Floats
from monge.kernels.jit import kernel


@kernel
def pair_quantiles(x: Floats, y: Floats, a: Floats, b: Floats, distances: Floats, amounts: Floats) -> int:
    """Move sorted masses in order. Writes the length and amount of each move, and returns their number.

    Two piles that end together but for rounding end together: the crumb might have far to go.
    """
    i = j = count = 0
    have, room, noise = a[0], b[0], 0.0
    while True:
        amount = min(have, room)
        distances[count], amounts[count] = abs(x[i] - y[j]), amount
        count += amount > 0
        noise += amount * 2.0**-50
        crumb = min(noise, 1e-6 * amount)
        have, room = have - amount, room - amount
        if have <= crumb:
            i += 1
            if i == len(x):
                return count
            have = a[i]
        if room <= crumb:
            j += 1
            if j == len(y):
                return count
            room = b[j]
