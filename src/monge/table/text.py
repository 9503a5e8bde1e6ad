"""A column of text, and what type its cells spell. Every test runs in Arrow, once for each distinct cell."""

import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Bools, Indices
from monge.table.column import Column
from monge.table.numbers import GAPS, SAMPLE_ROWS, Numbers
from monge.table.patterns import is_in, matches
from monge.table.times import Durations, Times

Guess = Literal["number", "boolean", "time", "duration", "text", "code"]

# None, Nan and Na are a category, a name and an element, so among text only these spellings are gaps.
_TEXT_GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "NaN", "nan", "\\N", *"-–—"})
_LIKE_NA = r"[A-Z]{2}|EMEA|APAC|APJ|LATAM|AMER|ROW|RoW"  # countries and regions: NA is Namibia or North America
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]|###+|Err:\d+"
_CODE = r"[A-Z][^a-z]*\d[^a-z]*|\d[^a-z ]+[A-Z][^a-z]*"  # PC 17599 and 85123A, but not 12 KG or about 12
_PHONE_OR_ADDRESS = r"\+[\d ]{8,}|\d{3} \d{3} \d{3}|\d{1,3}(\.\d{1,3}){3}"  # which could pass for thousands
_FEW_WORDS = 3
_FEW_LEVELS = 25
_ROWS_OF_A_LEVEL = 3  # on average, for the values of a scale to recur
_SHARE_OF_WORDS = 1 / 4  # beside the numbers of a scale
_SHARE_OF_CODES = 1 / 10
_DIGITS_THAT_FIT = 18  # in any integer of 64 bits
_HARDLY_REPEATS = 0.99  # the share of distinct cells from which finding the repeats does not pay


class Written:
    """The cells are `words[indices]`. Masks are over `words`."""

    def __init__(self, cells: pa.Array, extra_gaps: Sequence[str], place: Callable[[int], str]) -> None:
        head = cells[: 10 * SAMPLE_ROWS]
        if len(pc.unique(head)) > _HARDLY_REPEATS * len(head):
            self.words = cells
            self.indices: Indices = np.arange(len(cells), dtype=np.int32)
        else:
            hashed = cells.dictionary_encode()
            self.words = hashed.dictionary
            self.indices = hashed.indices.to_numpy()
        self.extra_gaps = extra_gaps
        self._place = place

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
        gaps = is_in(self.lower, [*GAPS, "nan"])
        return gaps | is_in(self.words, self.extra_gaps) if self.extra_gaps else gaps

    @cached_property
    def filled(self) -> pa.Array:
        """The words, with nulls for gaps."""
        return pc.if_else(self.gaps, pa.scalar(None, pa.string()), self.words) if self.gaps.any() else self.words

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.filled, self.place)

    @cached_property
    def booleans(self) -> Bools:
        return is_in(self.lower, ["true", "false"]) & ~self.gaps

    @cached_property
    def times(self) -> Times:
        return Times(self.filled)

    @cached_property
    def durations(self) -> Durations:
        return Durations(self.filled)

    def as_text(self, name: str, gap_words: set[str]) -> Column:
        """The cells as text, with one spelling for accents and spaces."""
        gaps = is_in(self.words, [*gap_words, *self.extra_gaps])
        words = self.words.filter(~gaps)
        if pc.any(pc.starts_with(words, "'")).as_py():  # which writers put before what would run as a formula
            words = pc.replace_substring_regex(words, r"^'(\s*[=+@-])", r"\1")
        if pc.all(pc.string_is_ascii(words)).as_py() is False:
            words = pa.array([unicodedata.normalize("NFC", word).replace("\xa0", " ") for word in words.to_pylist()])
        places = np.cumsum(~gaps, dtype=np.int32) - 1
        return Column.of_text(name, places[self.indices], words, gaps[self.indices])

    @cached_property
    def guess(self) -> Guess | None:
        """The type that the column is meant to have, even if a few cells do not fit it; None if all are gaps."""
        if self.gaps.all():
            return None if is_in(self.words, [*_TEXT_GAPS, *self.extra_gaps]).all() else "text"
        if self.numbers.fits.any():
            if self._holds_codes():
                return "code"
            if self._prevail(self.numbers.fits):
                return "number"
        if self.booleans.any() and not self._strays(self.booleans).any():
            return "boolean"
        if self._prevail(self.durations.fits):
            return "duration"
        return "time" if self._prevail(self.times.fits_in(self.times.orders[0])) else "text"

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
        rows, levels = self._count(fits)
        stray_rows, stray_words = self._count(strays)
        all_recur = rows >= _ROWS_OF_A_LEVEL * levels and stray_rows >= _ROWS_OF_A_LEVEL * stray_words
        are_levels = stray_rows >= _SHARE_OF_WORDS * rows or matches(self.words.filter(strays), r".*\d.*").all()
        if all_recur and levels <= _FEW_LEVELS and are_levels:
            return False  # a scale, such as 2 to 10 with J, Q and K, or 0, 1, 2 and 3+
        return stray_rows < rows or stray_words <= _FEW_WORDS < levels

    def _holds_codes(self) -> bool:
        """Whether digits are names here: 007, more of them than an integer holds, or 536379 beside C536380."""
        if self.numbers.bare_digits.any() and matches(self.filled, r"0\d+").any():
            return True
        if not self.numbers.are_plain and (matches(self.filled, _PHONE_OR_ADDRESS) | self.gaps).all():
            return True
        if (self.numbers.fits & ~self.numbers.whole).any():
            return False
        long = self.filled.filter(self.numbers.whole & (np.asarray(pc.binary_length(self.words)) > _DIGITS_THAT_FIT))
        if any(not -(2**63) <= Decimal(cell) < 2**63 for cell in long.to_pylist()):
            return True
        strays = self._strays(self.numbers.fits)
        if not strays.any():
            return False
        rows, codes = self._count(strays & matches(self.words, _CODE))
        return codes > _FEW_WORDS or (codes > 1 and rows >= _SHARE_OF_CODES * len(self.indices))


def gaps_in_text(columns: Sequence[Written]) -> set[str]:
    """The words that mark gaps in these columns of text, which are one column of several tables."""
    words = pa.concat_arrays([column.words for column in columns])
    gaps = set(_TEXT_GAPS)
    found = set(words.filter(is_in(words, ["+", "NA"])).to_pylist())
    if "+" in found:
        gaps.remove("-")
    if "NA" in found:
        others = words.filter(~is_in(words, [*gaps, *columns[0].extra_gaps]))
        if len(others) and matches(others, _LIKE_NA).all():
            gaps.remove("NA")
    return gaps
