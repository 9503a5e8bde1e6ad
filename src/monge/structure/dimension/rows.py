"""From an array to a sample of distinct rows."""

import numpy as np

from monge.arrays import Array, Floats, Indices
from monge.errors import InputError
from monge.structure.dimension.sources import Source

_MOST_ROWS = 20_000
_MOST_CELLS = 8_000_000  # of a sample
_WIDEST = 4096  # columns; wider arrays are projected
_CHUNK = 1 << 18  # cells read at once


def sample_rows(source: Source, keep_columns: bool, rng: np.random.Generator) -> Array:
    """Distinct rows in random order, as vectors."""
    array, _, is_table, notes = source
    width = source.width
    if array.dtype == object:
        array = (array - array[0]).astype(np.float64)
    distinct = _distinct(array, width)
    if repeats := len(array) - len(distinct):
        notes.append(f"Repeated rows count once: {repeats:,} left out.")
    most = min(_MOST_ROWS, _MOST_CELLS // min(width, _WIDEST))
    if len(distinct) > most:
        notes.append(f"A random {most:,} of the {len(distinct):,} distinct rows were measured.")
    chosen = rng.choice(distinct, min(most, len(distinct)), replace=False)
    if width > _WIDEST and not (is_table or keep_columns):
        return _projected(array, chosen, width, rng)
    return np.reshape(array[chosen], (-1, width))


def _projected(array: Array, chosen: Indices, width: int, rng: np.random.Generator) -> Floats:
    """The chosen rows, with columns added up in groups under random signs. That keeps distances to about 1%."""
    signs, groups = rng.choice([-1.0, 1.0], width), rng.permutation(width) % _WIDEST
    origin = array[chosen[0]].ravel().astype(np.float64)
    return np.array([np.bincount(groups, signs * (array[row].ravel() - origin)) for row in chosen], np.float64)


def _distinct(array: Array, width: int) -> Indices:
    """The first of each set of equal rows, by a 64-bit hash. Every cell is checked on the way."""
    weights = np.random.default_rng(0).integers(2**64, size=width, dtype=np.uint64) | np.uint64(1)
    hashes = np.empty(len(array), np.uint64)
    step = max(_CHUNK // width, 1)
    for start in range(0, len(array), step):
        chunk = array[start : start + step]
        if chunk.dtype.kind == "f":
            if not np.isfinite(chunk).all():
                first, *rest = where = np.argwhere(~np.isfinite(chunk))[0]
                cell = ", ".join(map(str, [start + first, *rest]))
                raise InputError(f"`x[{cell}]` is {chunk[tuple(where)]}. Drop or fill that row.")
            bits = np.add(chunk, 0.0, dtype=np.float64).view(np.uint64)  # adding 0 makes -0.0 the same as 0.0
            bits ^= bits >> np.uint64(32)  # round numbers differ in their high bits only
        else:
            bits = chunk.astype(np.uint64)
        hashes[start : start + step] = bits.reshape(-1, width) @ weights
    return np.sort(np.unique(hashes, return_index=True)[1])
