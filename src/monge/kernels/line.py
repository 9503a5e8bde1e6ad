"""Transport on a line."""

from monge.arrays import Floats, Indices
from monge.kernels.jit import kernel


@kernel
def pair_half(a: Floats, b: Floats, half: float, way: int, rows: Indices, cols: Indices, amounts: Floats) -> int:
    """Move `half` of two sorted masses in order: the lower half if `way` is 1, the upper if it is -1.

    Writes the moves, and returns their number. Two piles that end together but for rounding end together: the crumb
    might have far to go.
    """
    i, j = (0, 0) if way > 0 else (len(a) - 1, len(b) - 1)
    have, room, moved, count = a[i], b[j], 0.0, 0
    while True:
        amount = min(have, room, half - moved)
        rows[count], cols[count], amounts[count] = i, j, amount
        count += amount > 0
        have, room, moved = have - amount, room - amount, moved + amount
        crumb = min(moved * 2.0**-50, 1e-6 * amount)
        if half - moved <= crumb:
            return count
        if have <= crumb:
            i += way
            have = a[i]
        if room <= crumb:
            j += way
            room = b[j]


@kernel
def share_out(
    groups: Indices, a: Floats, other_groups: Indices, b: Floats, rows: Indices, cols: Indices, amounts: Floats
) -> int:
    """As `pair_half`, for all the mass and within each of the ascending groups. Its last column takes any rest."""
    j, room, count = 0, b[0], 0
    for i in range(len(a)):
        while other_groups[j] < groups[i]:
            j += 1
            room = b[j]
        have = a[i]
        while have > 0:
            last = j + 1 == len(b) or other_groups[j + 1] != groups[i]
            amount = have if last or have - room <= a[i] * 2.0**-50 else room
            rows[count], cols[count], amounts[count] = i, j, amount
            have, room, count = have - amount, room - amount, count + 1
            if room <= b[j] * 2.0**-50 and not last:
                j += 1
                room = b[j]
    return count
