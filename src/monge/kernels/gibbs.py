"""The Gibbs kernel of entropic transport, exp(-(cost + offset) / epsilon), with each row scaled to a peak of 1.

A row keeps only the blocks of `WIDTH` columns that hold an entry worth keeping, so one format serves from dense to
nearly diagonal. Rows are stored as they are first read, while there is room, and the rest are worked out each time.
Runs of `RUN` rows are dealt to a fixed number of teams, each with its own room and sums, so that results do not depend
on the threads.

Source: Schmitzer, "Stabilized sparse scaling algorithms for entropy regularized transport problems" (2019).
"""

import math
from typing import NamedTuple

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.kernels.boxes import near_leaves
from monge.kernels.jit import compact_kernel, inline, kernel, routine
from monge.kernels.lanes import (
    LOG2_E,
    WIDTH,
    address_of,
    below,
    below_or_nan,
    count_bits,
    first_bit,
    float64_at,
    least,
    load,
    load_until,
    maximum,
    minimum,
    multiply_add,
    multiply_add_like,
    power_of_two,
    prefetch,
    splat,
    store,
    store_until,
    total,
    where,
)
from monge.kernels.rows import FLOAT64, HUGE, SPARSE, CostRows, row_columns, row_values
from monge.kernels.shortlist import Scratch

RUN = 8
_SUMMED_NARROW = 32  # rows, before float64 takes over
_NOISE = np.random.default_rng(0).random(4096 + WIDTH)
_TRACE = 1e-37  # a sum that starts here never meets the slow subnormal numbers


class Blocks(NamedTuple):
    offsets: Floats  # -g - epsilon * log(b), and a vector more
    epsilon: float
    depth: float  # entries under exp(-depth) may be left out
    values: Array  # float32 or float64; a team's share ends with room for one row that is not kept
    firsts: Indices  # the first column of each block
    used: Indices  # blocks, by team
    place: Indices  # by row: its first block, or -1
    length: Indices
    row_min: Floats  # by row: its least cost plus offset; NaN if it holds NaN
    row_costs: Floats  # by row: the sum of entry times cost


@inline
def _sparse_blocks(cost: CostRows, i: int, offsets: Floats, scratch: Scratch) -> int:
    """Lay a sparse row out as `near_leaves` does."""
    row, m = row_values(cost, i, scratch.values)
    stored, count = row_columns(cost, i), 0
    for k in range(m):
        leaf = stored[k] // WIDTH
        if not count or leaf != scratch.leaves[count - 1]:
            store(scratch.costs, count * WIDTH, np.inf)
            store(scratch.prices, count * WIDTH, load(offsets, leaf * WIDTH))
            scratch.leaves[count] = leaf
            count += 1
        scratch.costs[(count - 1) * WIDTH + stored[k] % WIDTH] = row[k]
    return count


@routine
def _build(cost: CostRows, i: int, blocks: Blocks, scratch: Scratch, place: int) -> int:
    """Write row i's blocks from `place` on, and return their number."""
    offsets, margin, hits, listed = blocks.offsets, blocks.depth * blocks.epsilon, scratch.hits, True
    row = float64_at(address_of(scratch.costs))
    if cost.boxes:
        m, offsets = WIDTH * near_leaves(cost, i, offsets, scratch, np.inf, margin)[0], scratch.prices
    elif cost.kind == SPARSE:
        m, offsets = WIDTH * _sparse_blocks(cost, i, offsets, scratch), scratch.prices
    else:
        (row, m), listed = row_values(cost, i, scratch.costs), False
    values, minima = scratch.values, splat(np.inf)
    for j in range(0, m - WIDTH + 1, WIDTH):
        lanes = load(row, j) + load(offsets, j)
        store(values, j, lanes)
        minima = minimum(lanes, minima)
    last = m // WIDTH * WIDTH
    lanes = load_until(row, last, m) + load(offsets, last)
    store(values, last, lanes)
    low, count = least(minimum(lanes, minima)), 0
    for j in range(0, m, WIDTH):
        hits[count] = j
        count += below_or_nan(load(values, j), low + margin + abs(low) * 2.0**-51) != 0
    ahead = cost.values + (i + 1) * cost.stride if cost.kind == FLOAT64 else address_of(values)
    rate, row_costs, entries, invalid = -LOG2_E / blocks.epsilon, splat(0.0), blocks.values, int(low < -HUGE)
    for k in range(count):
        j = hits[k]
        excess = load(values, j) - low
        lanes = power_of_two(excess * rate, entries)
        store(entries, (place + k) * WIDTH, lanes)
        blocks.firsts[place + k] = scratch.leaves[j // WIDTH] * WIDTH if listed else j
        invalid |= below_or_nan(excess, 0.0)
        if entries.itemsize == 8:
            row_costs = multiply_add(lanes, minimum(load_until(row, j, m), HUGE), row_costs)
        prefetch(ahead + 8 * j)
        prefetch(ahead + 8 * j + 64)
    blocks.row_min[i], blocks.row_costs[i] = np.nan if invalid else low, total(row_costs)
    return count


@inline
def _fetch(cost: CostRows, i: int, team: int, blocks: Blocks, scratch: Scratch) -> tuple[int, int]:
    """Where row i's blocks start and end."""
    if blocks.place[i] >= 0:
        return blocks.place[i], blocks.place[i] + blocks.length[i]
    share = len(blocks.firsts) // len(blocks.used)
    place = team * share + blocks.used[team]
    count = _build(cost, i, blocks, scratch, place)
    if blocks.used[team] + count + (cost.width + WIDTH - 1) // WIDTH < share:
        blocks.place[i], blocks.length[i] = place, count
        blocks.used[team] += count
    return place, place + count


@inline
def _next_row(i: int, team: int, teams: int) -> int:
    """The team's first row from i on."""
    skipped = (team - i // RUN) & teams - 1
    return (i // RUN + skipped) * RUN if skipped else i


@inline
def _pass_row(blocks: Blocks, first: int, last: int, vector: Array, weight: float, power: float, out: Array) -> float:
    values, firsts, even, odd = blocks.values[first * WIDTH :], blocks.firsts[first:last], splat(0.0), splat(0.0)
    for k in range(len(firsts) // 2):
        even = multiply_add_like(load(values, 2 * k * WIDTH), load(vector, firsts[2 * k]), even, out)
        odd = multiply_add_like(load(values, (2 * k + 1) * WIDTH), load(vector, firsts[2 * k + 1]), odd, out)
    if len(firsts) & 1:
        even = multiply_add_like(load(values, (len(firsts) - 1) * WIDTH), load(vector, firsts[-1]), even, out)
    row_sum = total(even + odd)
    weight *= row_sum if power == 1 else 1 / row_sum if power == -1 else math.pow(row_sum, power)
    ahead = address_of(values) + len(firsts) * WIDTH * values.itemsize
    for k in range(len(firsts)):
        store(out, firsts[k], multiply_add_like(load(values, k * WIDTH), weight, load(out, firsts[k]), out))
        prefetch(ahead + k * WIDTH * values.itemsize)
    return row_sum


@compact_kernel
def sweep(
    lo: int, hi: int, team: int, scratch: Scratch, cost: CostRows, blocks: Blocks,
    vector: Floats, weights: Floats, power: float, row_sums: Floats, col_sums: Floats, narrow: Array,
) -> None:  # fmt: skip
    """Set `row_sums` to K @ vector, and add K.T @ (weights * row_sums ** power) to the team's `col_sums`.

    Unless it is empty, `narrow` has two float32 vectors a team, in which a few rows at a time are summed.
    """
    i, out, pending = _next_row(lo, team, len(col_sums)), col_sums[team], 0
    if blocks.values.itemsize == 8 or not len(narrow):
        while i < hi:
            first, last = _fetch(cost, i, team, blocks, scratch)
            row_sums[i] = _pass_row(blocks, first, last, vector, weights[i], power, out)
            i = _next_row(i + 1, team, len(col_sums))
        return
    rounded, partial = narrow[2 * team], narrow[2 * team + 1]
    for j in range(0, len(out), WIDTH):
        store(rounded, j, load(vector, j))
        store(partial, j, _TRACE)
    while i < hi:
        first, last = _fetch(cost, i, team, blocks, scratch)
        row_sums[i] = _pass_row(blocks, first, last, rounded, weights[i], power, partial)
        i, pending = _next_row(i + 1, team, len(col_sums)), pending + 1
        for j in range(0, len(out) if pending % _SUMMED_NARROW == 0 or i >= hi else 0, WIDTH):
            store(out, j, load(out, j) + load(partial, j))
            store(partial, j, _TRACE)


class Edges(NamedTuple):
    """A sample of a plan's pairs, row by row, with amounts that undo the sampling."""

    cols: Indices  # each team has an equal share
    amounts: Floats
    used: Indices  # by team
    place: Indices  # by row
    length: Indices


@compact_kernel
def draw_edges(
    lo: int, hi: int, team: int, scratch: Scratch, cost: CostRows, blocks: Blocks,
    vector: Floats, scales: Floats, col_rates: Floats, draws: int, negligible: float, edges: Edges,
) -> None:  # fmt: skip
    """Sample the plan `scales[i] * K[i, j] * vector[j]`: about `draws` pairs a row, or all if no more count.

    A pair's chance is also at least its amount times its column's rate. A `negligible` share of a row is never sure.
    """
    teams, amounts = len(edges.used), scratch.values
    share = len(edges.cols) // teams
    i = _next_row(lo, team, teams)
    while i < hi:
        first, last = _fetch(cost, i, team, blocks, scratch)
        size, lanes = (last - first) * WIDTH, splat(0.0)
        for k in range(first, last):
            part = load(blocks.values, k * WIDTH) * load(vector, blocks.firsts[k]) * scales[i]
            store(amounts, (k - first) * WIDTH, part)
            lanes = lanes + part
        # Pairs above the level are sure, and the others share the draws that remain.
        level, floor, sure = total(lanes) / draws, total(lanes) * negligible + 1e-300, 0
        while level > floor:
            lanes, above = splat(0.0), 0
            for j in range(0, size, WIDTH):
                bits = below(level, load(amounts, j))
                lanes, above = lanes + where(bits, 0.0, load(amounts, j)), above + count_bits(bits)
            if above <= sure or above >= draws:
                break
            level, sure = total(lanes) / (draws - above), above
        edges.place[i] = used = team * share + edges.used[team]
        for k in range(first, last):
            j, part = blocks.firsts[k], load(amounts, (k - first) * WIDTH)
            chances = part * maximum(load(col_rates, j), 1 / max(level, floor))
            bits = below(load(_NOISE, ((i * 2654435761 >> 8) + j) % (len(_NOISE) - WIDTH)), chances)
            if bits:
                store(scratch.stack, 0, part / minimum(chances, 1.0))
            while bits and used < team * share + share:
                edges.cols[used], edges.amounts[used] = j + first_bit(bits), scratch.stack[first_bit(bits)]
                used, bits = used + 1, bits & bits - 1
        edges.length[i], edges.used[team] = used - edges.place[i], used - team * share
        i = _next_row(i + 1, team, teams)


@kernel
def fill_plan(costs: Floats, sign: float, rows: Floats, cols: Floats, epsilon: float, out: Array) -> None:
    """Write exp((rows[i] + cols[j] - sign * cost) / epsilon), or 0 for an infinite cost."""
    m, floor = len(cols), -80.0 if out.itemsize == 4 else -np.inf  # or products would be subnormal
    for i in range(len(costs)):
        for j in range(0, m, WIDTH):
            row = load_until(costs[i], j, m)
            powers = (load_until(cols, j, m) - row * sign + rows[i]) * (LOG2_E / epsilon)
            counts = below(row, np.inf) & below(floor, powers)
            store_until(out[i], j, m, power_of_two(where(counts, powers, -np.inf), out))
