"""A column of text, and what type its cells spell. Every test runs in Arrow, once for each distinct cell."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Bools, Indices
from monge.table.numbers import GAPS, is_number
from monge.table.times import Durations, Times, matches

Guess = Literal["number", "boolean", "time", "duration", "text", "code"]

# None, Nan and Na are a category, a name and an element, so among text only these spellings are gaps.
_TEXT_GAPS = ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "NaN", "nan", "\\N", "-", "–", "—"]
_ANY_GAPS = [*GAPS, "nan", "nat", "<na>"]
_PLAIN_NUMBER = r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_NUMBER_LIKE = r"[-+−($€£¥₹\pZ]*([\d.,'\x{2019}\pZ]+([eE][+-]?\d+)?|(?i:inf|infinity)|∞)[-%)$€£¥₹\pZ]*"
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]|###+|Err:\d+"
_CODE = r"[A-Z][^a-z]*\d[^a-z]*|\d[^a-z ]+[A-Z][^a-z]*"  # PC 17599 and 85123A, but not 12 KG or about 12
SAMPLE_ROWS = 200
_FEW_WORDS, _FEW_LEVELS = 3, 25


class Written:
    """The cells are `words[indices]`. Masks are over `words`."""

    def __init__(self, cells: pa.ChunkedArray, extra_gaps: tuple[str, ...], place: Callable[[int], str]) -> None:
        head = cells[: 10 * SAMPLE_ROWS]
        if len(pc.unique(head)) > 0.99 * len(head):  # too few repeats to pay for finding them
            self.words, indices = cells.combine_chunks(), np.arange(len(cells), dtype=np.int32)
        else:
            hashed = cells.dictionary_encode().combine_chunks()
            self.words, indices = hashed.dictionary, hashed.indices.to_numpy()
        self.indices: Indices = indices
        self.extra_gaps, self._place = extra_gaps, place

    def place(self, word: int) -> str:
        return self._place(int(np.argmax(self.indices == word)))

    def quote(self, word: int) -> str:
        return f"{self.place(word)} has {self.words[word].as_py()!r}"

    @cached_property
    def lower(self) -> pa.Array:
        return pc.ascii_lower(self.words)

    @cached_property
    def gaps(self) -> Bools:
        """The gaps, if the column is not text."""
        return is_in(self.lower, _ANY_GAPS) | is_in(self.words, list(self.extra_gaps))

    @property
    def text_gaps(self) -> Bools:
        has_signs = is_in(self.words, ["+"]).any()
        return is_in(self.words, [gap for gap in _TEXT_GAPS if gap != "-" or not has_signs] + list(self.extra_gaps))

    @cached_property
    def filled(self) -> pa.Array:
        """The words, with nulls for gaps."""
        return pc.if_else(self.gaps, pa.scalar(None, pa.string()), self.words) if self.gaps.any() else self.words

    @cached_property
    def plain_numbers(self) -> Bools:
        return matches(self.filled, _PLAIN_NUMBER)

    @cached_property
    def numbers(self) -> Bools:
        """Numbers in any spelling. Of many in unusual spellings, the first speak for the others."""
        numbers = self.plain_numbers.copy()
        if not (numbers | self.gaps).all():
            unusual = np.flatnonzero(matches(self.filled, _NUMBER_LIKE) & ~numbers)
            tried = list(map(is_number, self.words.take(unusual[:SAMPLE_ROWS]).to_pylist()))
            numbers[unusual] = 2 * sum(tried) > len(tried)
            numbers[unusual[:SAMPLE_ROWS]] = tried
        return numbers

    @cached_property
    def booleans(self) -> Bools:
        return is_in(self.lower, ["true", "false"]) & ~self.gaps

    @cached_property
    def times(self) -> Times:
        return Times(self.filled)

    @cached_property
    def durations(self) -> Durations:
        return Durations(self.filled)

    def guess(self) -> Guess | None:
        """The type that the column is meant to have, even if a few cells do not fit it; None if all are gaps."""
        if self.gaps.all():
            return None if self.text_gaps.all() else "text"
        if self.numbers.any():
            if self._holds_codes():
                return "code"
            if self._prevail(self.numbers):
                return "number"
        if self.booleans.any() and not self._strays(self.booleans).any():
            return "boolean"
        if self._prevail(self.durations.fits):
            return "duration"
        return "time" if self._prevail(self.times.fits) else "text"

    def _strays(self, fits: Bools) -> Bools:
        """The cells of another type, apart from the errors that a spreadsheet leaves in place of any."""
        strays = ~fits & ~self.gaps
        return strays & ~matches(self.words, _SPREADSHEET_ERROR) if strays.any() else strays

    def _count(self, mask: Bools) -> tuple[int, int]:
        """How many rows these are, and how many distinct cells."""
        return int(mask[self.indices].sum()), len(pc.unique(self.words.filter(mask)))

    def _prevail(self, fits: Bools) -> bool:
        """Whether the cells that do not fit are mistakes or unknown marks for gaps, and not categories or prose."""
        if not fits.any():
            return False
        strays = self._strays(fits)
        if not strays.any():
            return True
        (rows, levels), (stray_rows, stray_words) = self._count(fits), self._count(strays)
        all_recur = levels <= _FEW_LEVELS and rows >= 3 * levels and stray_rows >= 3 * stray_words
        if all_recur and (4 * stray_rows >= rows or matches(self.words.filter(strays), r".*\d.*").all()):
            return False  # a scale, such as 2 to 10 with J, Q and K, or 0, 1, 2 and 3+
        return stray_rows < rows or stray_words <= _FEW_WORDS < levels

    def _holds_codes(self) -> bool:
        """Whether digits are names here: 007, more of them than an integer holds, or 536379 beside C536380."""
        if matches(self.filled, r"0\d+").any():
            return True
        if (self.numbers & ~matches(self.filled, r"-?\d+")).any():
            return False
        long = self.filled.filter(pc.greater(pc.binary_length(self.filled), 18))
        if any(cell.removeprefix("-").isdecimal() and not -(2**63) <= int(cell) < 2**63 for cell in long.to_pylist()):
            return True
        strays = self._strays(self.numbers)
        if not strays.any():
            return False
        rows, codes = self._count(strays & matches(self.words, _CODE))
        return codes > _FEW_WORDS or (codes > 1 and 10 * rows >= len(self.indices))


def is_in(words: pa.Array, choices: list[str]) -> Bools:
    found: Bools = pc.is_in(words, pa.array(choices, pa.string())).to_numpy(zero_copy_only=False)
    return found
