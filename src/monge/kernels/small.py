"""Assignment in one call, for a matrix so small that a vector scan of a whole row costs no more than a shortlist.

Source: Jonker and Volgenant (1987): column reduction, bidding, then shortest augmenting paths. A bid here is at least
epsilon, as in Bertsekas's auction, which ends the price wars that slow their method on distances.
"""

from typing import Any, NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.jit import as_int, inline, kernel, routine
from monge.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    address_of,
    below,
    below_or_nan,
    count_bits,
    equal,
    first_bit,
    float32_at,
    float64_at,
    greatest,
    int64_at,
    lane,
    least,
    load,
    load_apart,
    load_until,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    total,
    where,
)
from monge.kernels.matching import FREE, HUGE_LEAD, rounding
from monge.kernels.rows import FLOAT32, FLOAT64, HUGE, INT64

FAILED = -1
_FEW = 28  # so few waiting rows, or rows with so few choices, are matched sooner without bidding
_CACHED_BYTES = 1_200_000  # up to here a matrix and its copy stay in cache
_MANY_TIES = 4  # lanes that hold the least distance
_MOST_PHASES, _BIDS_A_ROW = 12, 3
_READS, _READS_A_ROW = 5000, 40  # of a row by all paths; past this, shortlists are faster
_VECTORS = 10  # arrays of one value a column in `_Work`


class View(NamedTuple):
    """A matrix in memory."""

    address: int
    height: int
    breadth: int
    down: int  # bytes to the next row
    across: int
    kind: int  # `FLOAT64`, `FLOAT32` or `INT64`


class _Work(NamedTuple):
    """The problem with no more rows than columns, rows padded with infinity to `width`, and the solver's state."""

    n: int
    m: int
    width: int
    stride: int  # from a row of `costs` to the next: `width`, or 0 if it holds only the row in use
    costs: Floats
    price: Floats
    open_price: Floats  # the price, or infinity once a search has settled the column
    distance: Floats
    via_row: Floats
    settled_at: Floats  # between searches, each row's least value
    settled: Indices
    col_of: Indices
    row_of: Indices
    waiting: Indices
    free: Indices  # a bit for each free column, `WIDTH` to a word


def work_size(short: Any, long: Any) -> Any:
    """The memory for a problem with these sides, or for each of many."""
    return (short + _VECTORS + 1) * (long + WIDTH)


@inline
def _carve(memory: Floats, n: int, m: int, in_place: bool) -> _Work:
    width = (m + WIDTH - 1) // WIDTH * WIDTH
    at, size = (address_of(memory) + 63) // 64 * 64, 8 * width
    return _Work(
        n, m, width, 0 if in_place else width, float64_at(at + _VECTORS * size),
        float64_at(at), float64_at(at + size), float64_at(at + 2 * size), float64_at(at + 3 * size),
        float64_at(at + 4 * size), int64_at(at + 5 * size), int64_at(at + 6 * size), int64_at(at + 7 * size),
        int64_at(at + 8 * size), int64_at(at + 9 * size),
    )  # fmt: skip


@inline
def _cell(address: int, kind: int) -> float:
    if kind == FLOAT64:
        return float64_at(address)[0]
    return np.float64(int64_at(address)[0]) if kind == INT64 else np.float64(float32_at(address)[0])


@routine
def _as_float64(row: int, kind: int, m: int, spare: int) -> int:
    """The address of a contiguous row as float64: its own, or `spare` once it is converted."""
    for j in range(m if kind == FLOAT32 else 0):
        float64_at(spare)[j] = float32_at(row)[j]
    for j in range(m if kind == INT64 else 0):
        float64_at(spare)[j] = int64_at(row)[j]
    return row if kind == FLOAT64 else spare


@inline
def _copy(view: View, w: _Work) -> None:
    """A vector of every row at a time: if the matrix is tall, those lie together."""
    down, across = (view.across, view.down) if view.height > view.breadth else (view.down, view.across)
    for start in range(0, w.m if w.m >= WIDTH else 0, WIDTH):
        j = start if start + WIDTH <= w.m else w.m - WIDTH
        for i in range(w.n):
            at = view.address + i * down + j * across
            if view.kind == FLOAT64:
                store(w.costs, i * w.width + j, load_apart(float64_at(at), across))
            elif view.kind == INT64:
                store(w.costs, i * w.width + j, load_apart(int64_at(at), across))
            else:
                store(w.costs, i * w.width + j, load_apart(float32_at(at), across))
    for i in range(w.n if w.m < WIDTH else 0):
        for j in range(w.m):
            w.costs[i * w.width + j] = _cell(view.address + i * down + j * across, view.kind)


@inline
def _unpadded(j: int, m: int) -> int:
    """A bit for each real column in the vector at j."""
    return (1 << (WIDTH if j + WIDTH <= m else m - j)) - 1


@inline
def _vector(row: int, single: bool, j: int, m: int) -> Lanes:
    if j + WIDTH <= m:
        return load(float32_at(row), j) if single else load(float64_at(row), j)
    return load_until(float32_at(row), j, m) if single else load_until(float64_at(row), j, m)


@inline
def _read(view: View, sign: float, limit: float, w: _Work) -> tuple[float, int]:
    """Copy the costs, capped at the limit, and let each row claim a column while it is in cache.

    Returns the least size of a cost that is not 0, or NaN if a cost is invalid; and how many pairs are allowed.
    """
    finest, invalid, allowed = splat(np.inf), 0, 0
    down, across = (view.across, view.down) if view.height > view.breadth else (view.down, view.across)
    first, kind = view.address, view.kind
    if across != (4 if kind == FLOAT32 else 8):
        _copy(view, w)
        first, down, kind = address_of(w.costs), 8 * w.width, FLOAT64
    single = kind == FLOAT32
    plain = sign > 0 and limit == np.inf
    for i in range(w.n):
        start, source, lowest = i * w.stride, first + i * down, splat(np.inf)
        if kind == INT64:
            source = _as_float64(source, kind, w.m, address_of(w.costs) + 8 * start)
        if plain:  # most rows need only a copy and their least value
            sizes = splat(0.0)
            for j in range(0, w.width, WIDTH):
                costs = _vector(source, single, j, w.m)
                store(w.costs, start + j, costs)
                if not w.stride:
                    prefetch(first + (i + 1) * down + 8 * j)
                    prefetch(first + (i + 1) * down + 8 * j + 64)
                size = absolute(costs)
                lowest, finest = minimum(costs, lowest), where(equal(size, 0.0), finest, minimum(size, finest))
                sizes = sizes + (size if j + WIDTH <= w.m else where((1 << w.m - j) - 1, size, 0.0))
            plain = total(sizes) < HUGE
            allowed += w.m * plain
        for j in range(0, 0 if plain else w.width, WIDTH):
            costs = _vector(source, single, j, w.m)
            if sign < 0:
                costs = where(equal(costs, np.inf), np.inf, costs * sign)
            invalid |= below_or_nan(costs, -HUGE)
            allowed += count_bits(below(costs, min(limit, HUGE)))
            if limit < np.inf:
                costs = where(_unpadded(j, w.m), minimum(costs, limit), np.inf)
            costs = where(below(costs, HUGE), costs, np.inf)
            store(w.costs, start + j, costs)
            lowest = minimum(costs, lowest)
            finest = minimum(where(equal(costs, 0.0), np.inf, absolute(costs)), finest)
        w.settled_at[i] = least(lowest)
        _claim(w, i, w.settled_at[i])
    return np.nan if invalid else least(finest), allowed


@inline
def _free_all(w: _Work) -> None:
    for j in range(0, w.width, WIDTH):
        w.free[j // WIDTH] = _unpadded(j, w.m)


@inline
def _claim(w: _Work, i: int, best: float) -> None:
    """Give row i the first free column of its least value, if there is one."""
    j = _free_at(w, w.costs, i * w.stride, 1.0, best) if best < np.inf else FREE
    if j != FREE:
        w.col_of[i], w.row_of[j] = j, i
        w.free[j // WIDTH] ^= 1 << j % WIDTH


@inline
def _best_two(w: _Work, i: int) -> tuple[int, float, float]:
    """Row i's best column, its value, and the second-best value."""
    first = second = splat(np.inf)
    starts = splat(0.0)
    for j in range(0, w.width, WIDTH):
        values = load(w.costs, i * w.width + j) + load(w.price, j)
        starts = where(below(values, first), float(j), starts)
        second = minimum(maximum(values, first), second)
        first = minimum(values, first)
    best = least(first)
    k = first_bit(equal(first, best))
    return as_int(lane(starts, k)) + k, best, least(where(1 << k, second, first))


@inline
def _keep_best(w: _Work) -> None:
    """After bidding, free each row that is not at its least value, and let it claim a column that is."""
    _free_all(w)
    for i in range(w.n):
        lowest = splat(np.inf)
        for j in range(0, w.width, WIDTH):
            lowest = minimum(load(w.costs, i * w.width + j) + load(w.price, j), lowest)
        j, w.settled_at[i] = w.col_of[i], least(lowest)
        if j != FREE and w.costs[i * w.width + j] + w.price[j] == w.settled_at[i]:
            w.free[j // WIDTH] ^= 1 << j % WIDTH
        elif j != FREE:
            w.row_of[j] = w.col_of[i] = FREE
    for i in range(w.n):
        if w.col_of[i] == FREE:
            _claim(w, i, w.settled_at[i])


@inline
def _free_at(w: _Work, values: Floats, start: int, priced: float, value: float) -> int:
    """The first free column at which `values[start:]`, plus `priced` times the price, are at most `value`."""
    for j in range(0, w.width, WIDTH):
        bits = w.free[j // WIDTH]
        if bits:
            bits &= ~below(value, load(values, start + j) + load(w.price, j) * priced)
        if bits:
            return j + as_int(first_bit(bits))
    return FREE


@inline
def _typical_gap(w: _Work) -> float:
    """The mean lead of a row's best column over its second, in a sample of rows, with huge leads cut down."""
    finest, gap = np.inf, 0.0
    for k in range(WIDTH):
        _, best, second = _best_two(w, k * w.n // WIDTH)
        w.distance[k] = second - best if second < np.inf else 0.0
        finest = min(finest, w.distance[k] if w.distance[k] > 0 else np.inf)
    for k in range(WIDTH):
        gap += min(w.distance[k], HUGE_LEAD * finest) / WIDTH
    return gap


@inline
def _reduce_columns(w: _Work, after_rows: bool) -> None:
    """Price each column of a square problem by its least cost, or by its least excess over a row's least."""
    for j in range(0, w.width, WIDTH):
        store(w.distance, j, np.inf)
    for i in range(w.n):
        best = w.settled_at[i] if after_rows else 0.0
        for j in range(0, w.width, WIDTH):
            store(w.distance, j, minimum(load(w.costs, i * w.width + j) - best, load(w.distance, j)))
    for j in range(w.m):
        w.price[j] = -w.distance[j] if w.distance[j] < np.inf else 0.0


@inline
def _bid(w: _Work) -> None:
    """Bring the prices of a square problem near their optimum, as epsilon shrinks from above the gap to under it.

    The first phase raises epsilon for as long as it runs out of bids. Each phase leaves the last few rows waiting.
    """
    n = w.n
    epsilon = 0.0
    for phase in range(_MOST_PHASES):
        gap = _typical_gap(w)
        epsilon = epsilon / 4 if phase else 2 * gap
        if not 8 * epsilon > gap > 0:
            return
        for i in range(n):
            w.col_of[i] = w.row_of[i] = FREE
            w.waiting[i] = i
        head, count, budget = 0, n, _BIDS_A_ROW * n
        while count > n // 16:
            i = w.waiting[head]
            j, best, second = _best_two(w, i)
            budget -= 1
            if budget < 0:
                if phase or epsilon > 1e4 * gap:
                    break
                epsilon, budget = 8 * epsilon, _BIDS_A_ROW * n
            if best == np.inf:
                return
            w.price[j] += min(second - best, HUGE_LEAD * epsilon) / 2 + epsilon
            loser = w.row_of[j]
            w.col_of[i], w.row_of[j] = j, i
            w.waiting[head + count - n if head + count >= n else head + count] = loser
            head = head + 1 if head + 1 < n else 0
            if loser == FREE:
                count -= 1
            else:
                w.col_of[loser] = FREE


@inline
def _next_tie(w: _Work, length: float, last: int) -> int:
    """A column at this distance, going round from `last`. The first ones soon have no free column next to them."""
    j, bits = last // WIDTH * WIDTH, 0
    while not bits:
        j = j + WIDTH if j + WIDTH < w.width else 0
        bits = equal(load(w.distance, j), length)
    return j + as_int(first_bit(bits))


@inline
def _augment(view: View, w: _Work, source: int) -> int:
    """Match a row along its shortest path to a free column. Returns how many rows that read, or 0 if there is none."""
    for j in range(0, w.width, WIDTH):
        store(w.distance, j, np.inf)
        store(w.open_price, j, load(w.price, j))
    store(w.open_price, w.width - WIDTH, load_until(w.price, w.width - WIDTH, w.m))
    i = last_tie = source
    previous, count = np.nan, 0
    while True:
        row = address_of(w.costs) + 8 * i * w.stride
        # In place, a row's last vector runs into the next row, at an infinite price. The last row is still in `costs`.
        if not w.stride and (i < w.n - 1 or view.kind != FLOAT64):
            row = _as_float64(view.address + i * view.down, view.kind, w.m, row)
        offset = previous - (float64_at(row)[w.col_of[i]] + w.price[w.col_of[i]]) if count else 0.0
        nearest, starts = splat(np.inf), splat(0.0)
        for j in range(0, w.width, WIDTH):
            through, known = load(float64_at(row), j) + load(w.open_price, j) + offset, load(w.distance, j)
            store(w.via_row, j, where(below(through, known), float(i), load(w.via_row, j)))
            known = minimum(through, known)
            store(w.distance, j, known)
            starts = where(below(known, nearest), float(j), starts)
            nearest = minimum(known, nearest)
        length = least(nearest)
        if length >= HUGE:
            return 0
        k = first_bit(equal(nearest, length))
        j = as_int(lane(starts, k)) + k
        tie = rounding(length, w.price[j])
        if length <= previous + tie:
            free = _free_at(w, w.distance, 0, 0.0, length + tie)
            if free != FREE:
                j = free
            elif count_bits(equal(nearest, length)) > _MANY_TIES:
                j = last_tie = _next_tie(w, length, last_tie)
        i = w.row_of[j]
        if i == FREE:
            break
        w.settled[count], w.settled_at[count] = j, length
        w.distance[j] = w.open_price[j] = np.inf
        previous = length
        count += 1
    for k in range(count):
        w.price[w.settled[k]] -= min(w.settled_at[k] - length, 0.0)
    w.free[j // WIDTH] ^= 1 << j % WIDTH
    while j != FREE:
        i = w.row_of[j] = as_int(w.via_row[j])
        w.col_of[i], j = j, w.col_of[i]
    return count + 1


@kernel
def solve_small(
    matrix: Array, kind: int, sign: float, limit: float, whole: bool, memory: Floats,
    rows: Indices, cols: Indices, prices: Floats,
) -> tuple[int, float, float, float]:  # fmt: skip
    """`matrix` is its bytes, row by row, so that this compiles once for every dtype."""
    height, breadth, size = len(matrix), len(prices) - len(matrix), 4 if kind == FLOAT32 else 8
    view = View(address_of(matrix), height, breadth, breadth * size, size, kind)
    return solve_at(view, sign, limit, whole, memory, rows, cols, prices)


@routine
def solve_at(
    view: View, sign: float, limit: float, whole: bool, memory: Floats,
    rows: Indices, cols: Indices, prices: Floats,
) -> tuple[int, float, float, float]:  # fmt: skip
    """Solve `sign` times the matrix, which is not empty, and write the pairs and the row and column prices.

    Rows first claim their best column. A square problem then reduces its columns, and bids if many rows still wait.
    Paths match the rest. `whole` keeps the prices of integer costs integers.

    Returns the number of pairs, their total, the greatest size of a chosen cost or a price, and the least size of a
    cost. The number is `FAILED` if a cost is invalid, or a matching is impossible or slow to find.
    """
    height, breadth = view.height, view.breadth
    tall = height > breadth
    # Paths read few rows of a wide matrix, and read those where they are rather than keep a large copy.
    is_packed = view.across == (4 if view.kind == FLOAT32 else 8) and view.down == breadth * view.across
    in_place = is_packed and height < breadth and height * view.down > _CACHED_BYTES and sign > 0 and limit == np.inf
    w = _carve(memory, breadth if tall else height, height if tall else breadth, in_place)
    for j in range(w.width):
        w.price[j], w.col_of[j], w.row_of[j] = 0.0, FREE, FREE
    _free_all(w)
    finest, allowed = _read(view, sign, limit, w)
    if finest != finest:
        return FAILED, 0.0, 0.0, 0.0
    waiting = 0
    for i in range(w.n):
        waiting += w.col_of[i] == FREE
    bidding = w.n == w.m and waiting >= _FEW + w.n // 6 and allowed > _FEW * w.n
    # Under a limit, columns that no row wants tie, and are best left so.
    if bidding or (w.n == w.m and waiting > 2 + w.n // 32 and limit == np.inf):
        _reduce_columns(w, not bidding)
    if bidding:
        _bid(w)
        integers = True
        for j in range(w.m):  # bids blur the ties between integers, which paths would then have to sort out
            integers &= w.costs[j] == np.floor(w.costs[j])
        for j in range(w.m if whole or integers else 0):
            w.price[j] = np.floor(w.price[j])
        _keep_best(w)
    budget = _READS + _READS_A_ROW * w.n
    for i in range(w.n):
        if w.col_of[i] == FREE:
            read = _augment(view, w, i)
            budget -= read
            if read == 0 or budget < 0:
                return FAILED, 0.0, 0.0, 0.0

    lowest, largest = splat(np.inf), splat(0.0)
    for j in range(0, w.m, WIDTH):
        lowest, largest = minimum(load_until(w.price, j, w.m), lowest), maximum(absolute(load(w.price, j)), largest)
    floor = least(lowest)
    # The short side's prices stay under the limit, and the long side's under 0: the caller's rows take the limit.
    shift = limit if tall and limit < np.inf else 0.0
    largest = maximum(abs(shift) if whole else 0.0, largest)  # integers need exact prices
    short, long = (height, 0) if tall else (0, height)
    for j in range(w.m):
        prices[long + j] = sign * (floor - w.price[j] + shift)
    count, paid_in_all = 0, 0.0
    for i in range(height):
        j = w.row_of[i] if tall else w.col_of[i]
        if j == FREE:
            continue
        value = _cell(view.address + i * view.down + j * view.across, view.kind)
        paid = limit if value == np.inf else min(sign * value, limit)
        bidder, held = (j, i) if tall else (i, j)
        prices[short + bidder] = sign * (paid + (w.price[held] - floor) - shift)
        largest = maximum(abs(paid), largest)
        if sign * value <= limit and value < np.inf:
            rows[count], cols[count] = i, j
            count, paid_in_all = count + 1, paid_in_all + value
    return count, paid_in_all, greatest(largest), finest
