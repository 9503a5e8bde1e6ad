"""Tests on Arrow arrays of words, with NumPy masks for answers.

`pa.array` and `to_numpy` import pandas where it is installed, which takes longer than matching two small files.
`matches`, `as_mask` and `kept` do without them.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Bools

SPACES = " \xa0\u2009\u202f"  # spelled out, so that a pattern means the same to Python and to Arrow


def as_mask(flags: pa.Array) -> Bools:
    """A null is false. Arrow packs its booleans into bits."""
    known = pc.and_kleene(flags, flags.is_valid()) if flags.null_count else flags
    bits = np.unpackbits(np.frombuffer(known.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[known.offset : known.offset + len(known)].view(bool)


def matches(words: pa.Array, pattern: str) -> Bools:
    """Which words are this RE2 pattern, from start to end."""
    return as_mask(pc.match_substring_regex(words, f"^(?:{pattern})$"))


def is_in(words: pa.Array, choices: Iterable[str]) -> Bools:
    return as_mask(pc.is_in(words, pa.array(list(choices), pa.string())))


def kept(words: pa.Array, mask: Bools) -> pa.Array:
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return words if mask.all() else words.filter(pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits]))


def groups(words: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The pattern's named groups, which are empty where a word lacks them or does not match."""
    found = pc.extract_regex(words, f"^(?:{pattern})$")
    return {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}
