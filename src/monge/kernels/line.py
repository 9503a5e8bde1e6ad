"""Transport on a line: a sort that carries weights, and a walk that pairs the quantiles of two sorted sides."""

import math
from typing import Any

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.jit import inline, kernel
from monge.kernels.lanes import choose

_ROUNDING = 2.0**-50  # of a sum of masses
_LARGEST_CRUMB = 1e-6  # of a move; a larger rest is real mass
_SWAPS_PER_POINT = 4  # beyond these, `argsort` is quicker than an insertion sort

# Row i, column j, what the row still has, the room left in the column, and the mass moved so far.
Walk = tuple[int, int, float, float, float]


@kernel
def pack_keys(places: Array, mask: int, keys: Indices) -> None:
    """Integers that sort as each line's places do but for near ties, with each point's index in the bits of `mask`."""
    for line in range(len(places)):
        origin = np.float64(places[line, 0])  # so that an offset takes none of the bits
        for k in range(places.shape[1]):
            bits = np.float64(places[line, k] - origin).view(np.int64)
            ascending = bits if bits >= 0 else bits ^ (2**63 - 1)  # a negative float's other bits descend
            keys[line, k] = ascending & ~mask | k


@kernel
def unpack_keys(keys: Indices, mask: int, places: Array, a: Floats, total: float, x: Floats, shares: Floats) -> bool:
    """Turn sorted keys into the exact order, and write the places and the shares of the mass in that order.

    An insertion sort mends the near ties. Returns False if they are too many. `keys` may lie in the memory of `shares`.
    Each step has its own loop, as a short loop overlaps more cache misses.
    """
    swaps_left = _SWAPS_PER_POINT * keys.size
    for line in range(len(keys)):
        order, ranked, weights = keys[line], x[line], shares[line]
        for k in range(len(order)):
            order[k] = index = order[k] & mask
            ranked[k] = places[line, np.uint64(index)]
        for k in range(1, len(order)):
            while k and ranked[k - 1] > ranked[k]:
                ranked[k - 1], ranked[k] = ranked[k], ranked[k - 1]
                order[k - 1], order[k] = order[k], order[k - 1]
                k -= 1
                swaps_left -= 1
                if not swaps_left:
                    return False
        for k in range(len(order)):
            weights[k] = a[np.uint64(order[k])]
        for k in range(len(order)):
            weights[k] /= total
    return True


@inline
def _mass(a: Floats, rank: int) -> float:
    """Past either end this is the last mass, so one number can stand for equal masses."""
    return a[min(np.uint64(rank), np.uint64(len(a) - 1))]


@inline
def _start(a: Floats, b: Floats, n: int, m: int, way: int) -> Walk:
    i, j = (0, 0) if way > 0 else (n - 1, m - 1)
    return i, j, _mass(a, i), _mass(b, j), 0.0


@inline
def _advance(a: Floats, b: Floats, half: float, way: int, walk: Walk) -> Walk:
    """Make one move. Piles that end together but for rounding end together, as the crumb might have far to go."""
    i, j, have, room, moved = walk
    moved += min(have, room)
    crumb = min(_ROUNDING * moved, _LARGEST_CRUMB * min(have, room))
    if half - moved <= crumb:
        return i, j, have, room, half
    next_have, next_room = _mass(a, i + way), _mass(b, j + way)
    excess = have - room
    if abs(excess) <= crumb:
        return i + way, j + way, next_have, next_room, moved
    # Which pile ends is a coin toss, so the excess's sign picks the next masses. A branch would take twice as long.
    i, j = choose(have < room, i + way, i), choose(have < room, j, j + way)
    have = max(excess, math.copysign(next_have, -excess))
    room = max(-excess, math.copysign(next_room, excess))
    return i, j, have, room, moved


@kernel
def pair_half(a: Floats, b: Floats, half: float, way: int, rows: Indices, cols: Indices, amounts: Floats) -> int:
    """Write and count the moves of `half` of two sorted masses: the lower half if `way` is 1, the upper if it is -1."""
    count = 0
    i, j, have, room, moved = _start(a, b, len(a), len(b), way)
    while moved < half:
        rows[count], cols[count], amounts[count] = i, j, min(have, room, half - moved)
        count += amounts[count] > 0
        i, j, have, room, moved = _advance(a, b, half, way, (i, j, have, room, moved))
    return count


@kernel
def sum_halves(
    lo: int, hi: int, x: Array, a: Floats, y: Array, b: Floats, p: float, unit: float, slopes: Any
) -> tuple[float, float]:
    """The sum of amount * (length / unit) ** p over the moves on all lines, and the longest move.

    Half 0 is the lower quantiles and half 1 the upper. Each line of `x` is sorted, and `a` has its shares of the mass
    or is [[1 / n]]. `slopes` is None, or for each side its order and an array that gathers the moves' pulls.
    """
    total = lost = longest = 0.0
    for task in range(lo * len(x), hi * len(x)):
        line = task % len(x)
        way = 1 if task < len(x) else -1
        gives, takes = a[line % len(a)], b[line % len(b)]
        i, j, have, room, moved = _start(gives, takes, x.shape[1], y.shape[1], way)
        while moved < 0.5:
            amount = min(have, room, 0.5 - moved)
            shift = (np.float64(x[line, i]) - y[line, j]) / unit
            if amount > 0:
                length = abs(shift)
                longest = max(longest, length)
                cost = amount * (length if p == 1 else length * length if p == 2 else length**p)
                lost += cost - (total + cost - total)  # compensated summation
                total += cost
                if slopes is not None and shift != 0:
                    x_order, by_x, y_order, by_y = slopes
                    by_x[line, x_order[line, i]] += cost / shift
                    by_y[line, y_order[line, j]] -= cost / shift
            i, j, have, room, moved = _advance(gives, takes, 0.5, way, (i, j, have, room, moved))
    return (total + lost if total < np.inf else total), longest


@kernel
def share_out(
    groups: Indices, a: Floats, other_groups: Indices, b: Floats, rows: Indices, cols: Indices, amounts: Floats
) -> int:
    """As `pair_half`, for all the mass and within each of the ascending groups. Its last column takes any rest."""
    j = count = 0
    room = b[0]
    for i in range(len(a)):
        while other_groups[j] < groups[i]:
            j += 1
            room = b[j]
        have = a[i]
        while have > 0:
            last = j + 1 == len(b) or other_groups[j + 1] != groups[i]
            amount = have if last or have - room <= a[i] * _ROUNDING else room
            rows[count], cols[count], amounts[count] = i, j, amount
            have, room = have - amount, room - amount
            count += 1
            if room <= b[j] * _ROUNDING and not last:
                j += 1
                room = b[j]
    return count
