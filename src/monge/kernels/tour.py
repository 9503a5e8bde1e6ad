"""The Euler tour of the simplex's tree, in chunks, so that a pivot takes about the root of the tree's size.

A tour lists each column once, and each pair twice: on the way down and on the way up. A subtree is one stretch of it,
and moving a subtree or turning it over only cuts the tour in a few places and links the pieces anew. A chunk is such a
piece. It has an offset that counts towards the price of each of its columns. When there are too many, all are
copied back into one row.

Source: Henzinger and King, "Randomized fully dynamic graph algorithms with polylogarithmic time per operation" (1999),
for the tour.
"""

import math
from typing import NamedTuple

import numpy as np

from monge.arrays import Floats, Indices
from monge.kernels.jit import as_int, inline, routine
from monge.kernels.lanes import move

_LO, _HI, _NEXT, _PREVIOUS, _WALKED, _WALKED_BACK = range(6)
_CHUNKS, _LENGTH = range(2)
_SPARE = 16  # more than the chunks or stops that one pivot adds


class Tour(NamedTuple):
    """Stop j is column j. The two stops of a pair are higher numbers that differ in their last bit."""

    stops: Indices  # (2, room): the chunks' contents, and room to copy them
    position: Indices  # by stop
    chunk: Indices
    links: Indices  # (6, chunks)
    offset: Floats
    counts: Indices


def new_tour(stops: int, length: int) -> Tour:
    """Room for so many stops, of which about `length` are on the tour at a time."""
    chunks = min(int(12 * math.sqrt(length)) + 4 * _SPARE, 1 << 16)
    indices = np.zeros((3, stops + _SPARE), np.uint32)
    links = np.zeros((6, chunks), np.uint32)
    return Tour(indices[:2], indices[2], np.zeros(stops, np.uint16), links, np.zeros(chunks), np.zeros(2, np.int64))


@inline
def open_tour(tour: Tour, length: int) -> None:
    """Take the first so many `stops` as the whole tour. It must be gathered before use."""
    tour.links[_LO, 0], tour.links[_HI, 0], tour.links[_NEXT, 0], tour.offset[0] = 0, length, 0, 0.0


@inline
def is_frayed(tour: Tour) -> bool:
    return tour.counts[_CHUNKS] + _SPARE > len(tour.offset)


@routine
def gather_tour(tour: Tour, price: Floats, m: int) -> None:
    """Add the offsets to the prices, and cut the tour afresh into chunks of one length. `price[m]` is overwritten."""
    links, copied, length, chunk = tour.links, tour.stops[1], 0, 0
    while True:
        part, offset = tour.stops[0, links[_LO, chunk] : links[_HI, chunk]], tour.offset[chunk]
        if offset:
            for k in range(len(part)):
                price[min(part[k], np.uint32(m))] += offset
        move(copied[length:], part, len(part))
        length, chunk = length + len(part), as_int(links[_NEXT, chunk])
        if not chunk:
            break
    move(tour.stops[0], copied, length)
    size = 6 * length // len(tour.offset) + 1
    count = (length + size - 1) // size
    for chunk in range(count):
        lo, hi = chunk * size, min(chunk * size + size, length)
        links[_LO, chunk], links[_HI, chunk], tour.offset[chunk] = lo, hi, 0.0
        _link(tour, chunk, chunk + 1 if chunk + 1 < count else 0)
        part = copied[lo:hi]
        for k in range(len(part)):
            tour.position[part[k]], tour.chunk[part[k]] = lo + k, chunk
    tour.counts[_CHUNKS], tour.counts[_LENGTH] = count, length


@inline
def _link(tour: Tour, first: int, second: int) -> None:
    tour.links[_NEXT, first], tour.links[_PREVIOUS, second] = second, first


@inline
def _new_chunk(tour: Tour, lo: int, hi: int, offset: float) -> int:
    chunk = as_int(tour.counts[_CHUNKS])
    tour.counts[_CHUNKS] += 1
    tour.links[_LO, chunk], tour.links[_HI, chunk], tour.offset[chunk] = lo, hi, offset
    part = tour.stops[0, lo:hi]
    for k in range(len(part)):
        tour.chunk[part[k]] = chunk
    return chunk


@inline
def _cut(tour: Tour, stop: int, after: int) -> None:
    """Make a chunk start at this stop, or end at it if `after` is 1. The shorter piece gets the new number."""
    links, chunk, at = tour.links, as_int(tour.chunk[stop]), as_int(tour.position[stop]) + after
    lo, hi = as_int(links[_LO, chunk]), as_int(links[_HI, chunk])
    if lo < at < hi:
        front = at - lo < hi - at
        piece = _new_chunk(tour, lo if front else at, at if front else hi, tour.offset[chunk])
        links[_LO if front else _HI, chunk] = at
        before = as_int(links[_PREVIOUS, chunk]) if front else chunk
        _link(tour, piece, as_int(links[_NEXT, before]))
        _link(tour, before, piece)


@inline
def attach(tour: Tour, down: int, anchor: int) -> None:
    """Put a pair that leads to a leaf on the tour, after the stop `anchor`."""
    _cut(tour, anchor, 1)
    end, before = as_int(tour.counts[_LENGTH]), as_int(tour.chunk[anchor])
    tour.stops[0, end], tour.stops[0, end + 1], tour.position[down], tour.position[down ^ 1] = (
        down,
        down ^ 1,
        end,
        end + 1,
    )
    tour.counts[_LENGTH] += 2
    chunk = _new_chunk(tour, end, end + 2, 0.0)
    _link(tour, chunk, as_int(tour.links[_NEXT, before]))
    _link(tour, before, chunk)


@inline
def rehang(tour: Tour, down: int, top: int, anchor: int, change: float) -> int:
    """Move the subtree below the stop `down` so that it starts after its stop `top`, and hangs after `anchor`.

    Its prices rise by `change`, or all others fall, whichever is less work. Returns that work.
    """
    for k in range(6):
        _cut(tour, down ^ (k >> 1) if k < 4 else top if k == 4 else anchor, k & 1 | k >> 2)
    following, previous = tour.links[_NEXT], tour.links[_PREVIOUS]
    entry, exit_ = as_int(tour.chunk[down]), as_int(tour.chunk[down ^ 1])
    inside, outside, count = following[entry], following[exit_], 0
    while inside != exit_ and outside != entry:
        tour.links[_WALKED, count], tour.links[_WALKED_BACK, count] = inside, outside
        inside, outside, count = following[inside], following[outside], count + 1
    walked, change = (tour.links[_WALKED], change) if inside == exit_ else (tour.links[_WALKED_BACK], -change)
    for k in range(count):
        tour.offset[walked[k]] += change

    last, turning = as_int(previous[exit_]), as_int(tour.chunk[top])
    _link(tour, as_int(previous[entry]), as_int(following[exit_]))
    if turning not in (entry, last):
        first, resumed = as_int(following[entry]), as_int(following[turning])
        _link(tour, entry, resumed)
        _link(tour, last, first)
        _link(tour, turning, exit_)
    before = as_int(tour.chunk[anchor])
    _link(tour, exit_, as_int(following[before]))
    _link(tour, before, entry)
    return count
