"""Batched exact assignment: one program a problem, by shortest augmenting paths in float64.

A program keeps its whole state in registers, one lane for each item of the longer side, and reads nothing that it or
another program writes. So it has no race. Shapes are data, and only the power of two above the longest side compiles.

Source: Jonker and Volgenant, "A shortest augmenting path algorithm for dense and sparse linear assignment problems"
(1987).
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language import tensor

from monge import gpu
from monge.arrays import Floats, Indices

# A problem's row in the table. Its costs lie row by row from `START`, or column by column if `TURNED`.
START, HEIGHT, BREADTH, TURNED, FAULT, FIELDS = map(tl.constexpr, range(6))
OPTIMAL, INVALID, INFEASIBLE, DOUBTFUL = map(tl.constexpr, (gpu.OPTIMAL, gpu.INVALID, gpu.INFEASIBLE, gpu.DOUBTFUL))
INF = tl.constexpr(float("inf"))

# A lane's key is its owner plus 1, then its own number. The least key among ties is a free lane if there is one.
_BITS = tl.constexpr(gpu.LONGEST.bit_length())
_ROOT = tl.constexpr(2 * gpu.LONGEST - 1)
_NO_KEY = tl.constexpr(2**31 - 1)


class Found(NamedTuple):
    padded: gpu.Padded
    prices: torch.Tensor  # for each problem: its rows', then its columns'


def describe(shapes: Indices, turned: bool = False) -> Indices:
    """The table of problems of these shapes that lie one after another."""
    table, cells = np.zeros((len(shapes), FIELDS.value), np.int64), shapes.prod(1)
    table[:, START.value], table[:, TURNED.value] = cells.cumsum() - cells, turned
    table[:, [HEIGHT.value, BREADTH.value]] = shapes
    return table


def terms_of(
    sign: float = 1.0, limit: float = np.inf, largest: float = np.inf, headroom: float = 1e100, swamped: float = 0.0
) -> Floats:
    """`limit` is signed. The rest say when an answer is in doubt, as in `solve/certify.py`; by default, never."""
    return np.array([sign, limit, largest, headroom, swamped], np.float64)


def solve(values: torch.Tensor, table: torch.Tensor, terms: torch.Tensor, shapes: Indices, plain: bool = True) -> Found:
    """Queue the solve of all problems in `values`, which is flat, of float32, float64 or int64.

    `plain` says that the terms have a sign of 1 and no limit.
    """
    height, breadth = shapes.max(0).tolist()
    cols = values.new_empty((len(shapes), height), dtype=torch.int64)
    status = values.new_empty(len(shapes), dtype=torch.int64)
    prices = values.new_empty((len(shapes), height + breadth), dtype=torch.float64)
    lanes = max(triton.next_power_of_2(max(height, breadth)), 128)
    with torch.cuda.device_of(values):
        assign_kernel[(len(shapes),)](
            values, table, terms, cols, prices, status, height, breadth,
            LANES=lanes, PLAIN=plain, num_warps=min(lanes // 128, 16), enable_fp_fusion=True,
        )  # fmt: skip
    return Found(gpu.Padded(cols, status), prices)


@triton.jit
def _read(pointers: tensor, mask: tensor, sign: tensor, limit: tensor, PLAIN: tl.constexpr) -> tensor:
    """Signed costs, capped at the limit. Infinity forbids a pair under either sign, and NaN stays NaN."""
    costs = tl.load(pointers, mask=mask, other=0).to(tl.float64)
    if not PLAIN:
        costs = tl.where(costs == INF, costs, costs * sign)
        costs = tl.where(costs > limit, limit, costs)
    return costs


@triton.jit
def _nearest(distance: tensor, is_open: tensor, key: tensor) -> tuple[tensor, tensor]:
    reach = tl.where(is_open, distance, INF)
    length = tl.min(reach, 0)
    return length, tl.min(tl.where(reach == length, key, _NO_KEY), 0)


@triton.jit(
    do_not_specialize=["most_rows", "most_cols"],
    do_not_specialize_on_alignment=["values", "table", "terms", "cols", "prices", "status"],
)
def assign_kernel(
    values: tensor, table: tensor, terms: tensor, cols: tensor, prices: tensor, status: tensor, most_rows: tensor,
    most_cols: tensor, LANES: tl.constexpr, PLAIN: tl.constexpr,
) -> None:  # fmt: skip
    """Invariant: each matched item of the short side holds a lane of its least cost plus price."""
    problem, lane = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)
    entry = table + problem * FIELDS
    height, breadth = tl.load(entry + HEIGHT).to(tl.int32), tl.load(entry + BREADTH).to(tl.int32)
    turned, tall = tl.load(entry + TURNED) != 0, height > breadth
    short, long = tl.minimum(height, breadth), tl.maximum(height, breadth)
    down, across = tl.where(turned, 1, breadth), tl.where(turned, height, 1)
    item_step, lane_step = tl.where(tall, across, down), tl.where(tall, down, across)
    costs, inside = values + tl.load(entry + START), lane < long
    offsets = lane * lane_step
    sign, limit = tl.load(terms), tl.load(terms + 1)

    # Where no lane stays free, any prices will do as a start, and these give each lane a tight pair.
    least = tl.full([LANES], INF, tl.float64)
    for item in range(tl.where(short == long, short, 0)):
        row = _read(costs + item * item_step + offsets, inside, sign, limit, PLAIN)
        least = tl.where(row < least, row, least)
    price = tl.where(inside & (tl.abs(least) < INF), -least, 0.0)

    key, finest = lane, tl.full([LANES], INF, tl.float64)  # the least size of a cost but 0, or -1 if one is invalid
    stuck, root = tl.zeros([], tl.int32), tl.zeros([], tl.int32)
    while root < short:
        row = _read(costs + root * item_step + offsets, inside, sign, limit, PLAIN)
        size = tl.where(row > -INF, tl.where(row == 0, INF, tl.abs(row)), -1.0)
        finest = tl.where(inside & (size < finest), size, finest)
        distance = tl.where(row + price > -INF, row + price, INF)
        via, is_open = (
            tl.zeros([LANES], tl.int32) + (((root + 1) << _BITS) | _ROOT),
            lane < tl.where(stuck == 0, long, 0),
        )
        length, best = _nearest(distance, is_open, key)
        while (best > _ROOT) & (tl.abs(length) < INF):  # each turn closes a lane, so this ends whatever the costs are
            owned, here = costs + ((best >> _BITS) - 1) * item_step, lane == (best & _ROOT)
            row = _read(owned + offsets, inside, sign, limit, PLAIN)
            held = _read(owned + (best & _ROOT) * lane_step, True, sign, limit, PLAIN)
            held += tl.sum(tl.where(here, price, 0.0), 0)
            through, is_open = row + price + (length - held), is_open & ~here
            closer = is_open & (through < distance)
            distance, via = tl.where(closer, through, distance), tl.where(closer, best, via)
            length, best = _nearest(distance, is_open, key)
        if tl.abs(length) < INF:
            price += tl.where(inside & ~is_open & (distance < length), length - distance, 0.0)
            while best != _ROOT:  # back along the path, each lane goes to the item that reached it
                here = lane == best
                key = tl.where(here, (via >> _BITS << _BITS) | lane, key)
                best = tl.max(tl.where(here, via, 0), 0) & _ROOT
        else:
            stuck += 1
        root += 1

    owner = (key >> _BITS) - 1
    taken = owner >= 0
    chosen = _read(costs + owner * item_step + offsets, taken, sign, tl.full([], INF, tl.float64), PLAIN)
    paid = tl.where(taken, tl.minimum(chosen, limit), 0.0)
    verdict = _judge(paid, price, taken, tl.min(finest, 0), terms)
    verdict = tl.where((stuck > 0) & (verdict != INVALID), INFEASIBLE, verdict)
    verdict = tl.where(tl.load(entry + FAULT) != 0, INVALID, verdict)
    tl.store(status + problem, verdict.to(tl.int64))

    # The first store takes the rows that are lanes or padding, and the second the rows that own a lane.
    answered, kept = tl.where(verdict == OPTIMAL, height, 0), taken & (chosen <= limit)
    as_lanes, as_owners, cols = tl.where(tall, answered, 0), tl.where(tall, 0, answered), cols + problem * most_rows
    tl.store(cols + lane, tl.where(kept & (lane < as_lanes), owner, -1), mask=(lane >= as_owners) & (lane < most_rows))
    tl.store(cols + owner, tl.where(kept, lane, -1), mask=taken & (owner < as_owners))
    above = price - tl.min(tl.where(inside, price, INF), 0)
    shift, prices = tl.where(tall & (limit < INF), limit, 0.0), prices + problem * (most_rows + most_cols)
    tl.store(prices + tl.where(tall, 0, height) + lane, sign * (shift - above), mask=inside)
    tl.store(prices + tl.where(tall, height, 0) + owner, sign * (paid + above - shift), mask=taken)


@triton.jit
def _judge(paid: tensor, price: tensor, taken: tensor, finest: tensor, terms: tensor) -> tensor:
    """Whether float64 was enough: never sure where `is_precise` would not be."""
    sizes, largest, headroom = tl.abs(paid), tl.load(terms + 2), tl.load(terms + 3)
    scale = tl.max(tl.where(tl.abs(price) < INF, tl.maximum(sizes, tl.abs(price)), INF), 0)
    faint = scale * tl.load(terms + 4)
    bloated = scale * tl.sum((sizes > 0).to(tl.int32), 0) > headroom * tl.sum(sizes, 0)
    drowned = (tl.min(tl.where(taken, sizes, INF), 0) < faint) & (finest < faint)
    return tl.where(finest < 0, INVALID, tl.where(bloated | drowned | (scale >= largest), DOUBTFUL, OPTIMAL))
