"""A table before its text is typed, and how far each kind of column gives way to the type that is agreed on.

The cells of a CSV file must fit that type. Text that a source declares as text is treated with more care: bare digits
are codes, what cannot be read stays text, and what can be read goes back in its own spelling.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from monge.errors import InputError, option
from monge.table.arrow import from_arrow, to_arrow
from monge.table.column import Column
from monge.table.digit_dates import find_date_digits
from monge.table.numbers import SAMPLE_ROWS, is_number
from monge.table.parsing import NOUNS, Conventions, guess_of, read_as, read_keeping_text, read_written, written
from monge.table.patterns import is_in
from monge.table.text import Guess, Written
from monge.table.times import BASIC, DURATION, TIME

_TIME_OR_BOOLEAN = re.compile(f"(?i){TIME}|{BASIC}.*|{DURATION}|true|false")
_WORDS_TO_TRY = 50
_GAPS_UNKNOWN_TO_PANDAS = ["?", "-", "–", "—", "\\N"]  # for which `read_csv` leaves numbers as text


@dataclass(frozen=True, eq=False)
class Source:
    """One file, or one table in memory."""

    name: str
    columns: Mapping[str, Column | pa.ChunkedArray]  # as they are stored, or the cells of a file without types
    conventions: Conventions = field(default_factory=Conventions)
    place: Callable[[str, int], str] | None = None  # of a cell of a file, by column and row; None in memory
    is_typed: bool = False  # whether it is a Frame, whose text was left as text on purpose
    notes: list[str] = field(default_factory=list)

    @property
    def is_file(self) -> bool:
        return self.place is not None

    def column(self, name: str) -> "PlainColumn | StoredColumn":
        cells = self.columns[name]
        place = partial(self.place, name) if self.place else str
        if isinstance(cells, Column):
            return StoredColumn(self, cells, place)
        return PlainColumn(self, name, Written(cells.combine_chunks(), self.conventions.gaps, place))

    @cached_property
    def first_cells(self) -> list[str]:
        cells = [
            column.take(slice(SAMPLE_ROWS)).cells() if isinstance(column, Column) else column[:SAMPLE_ROWS].to_pylist()
            for column in self.columns.values()
        ]
        return [str(cell).strip() for column in cells for cell in column]

    def note(self, text: str) -> None:
        if (note := f"{self.name}: {text}") not in self.notes:
            self.notes.append(note)


@dataclass(frozen=True, eq=False)
class PlainColumn:
    """A column of a file without types."""

    source: Source
    name: str
    cells: Written
    has_text = True

    @property
    def guess(self) -> Guess | None:
        return self.cells.guess

    def read(self, guess: Guess, conventions: Conventions, *, is_asked: bool) -> Column:
        return read_written(self.name, self.cells, guess, conventions)

    def as_text(self, gap_words: set[str] | None, *, is_asked: bool) -> Column:
        return self.cells.as_text(self.name, gap_words or {""})

    def kept(self) -> Column:
        """A column of gaps only."""
        rows = len(self.cells.indices)
        return Column(self.name, np.zeros(rows), np.ones(rows, bool))


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """A column of a table in memory, or of a file with types."""

    source: Source
    column: Column
    place: Callable[[int], str]

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def has_text(self) -> bool:
        return self.column.kind == "text" and not self.column.gaps.all()

    @cached_property
    def cells(self) -> Written:
        return written(self.column, self.source.conventions.gaps, self.place)

    @cached_property
    def guess(self) -> Guess | None:
        """The type that the column would have alone, or None if it is empty."""
        if not self.has_text:
            return None if self.column.gaps.all() else guess_of(self.column)
        if not self._may_be_typed() or self.cells.guess == "code":
            return "text"
        return "text" if self.cells.guess == "number" and self._holds_codes() else self.cells.guess

    def _may_be_typed(self) -> bool:
        """A quick look at some words, which spares most text the parsers."""
        storage = self.column.storage
        if self.source.is_typed or storage.categories is not None or "period" in str(storage.pandas):
            return False
        words = np.asarray(self.column.words)
        spread = map(str.strip, words[:: len(words) // _WORDS_TO_TRY + 1])
        return any(is_number(word) or _TIME_OR_BOOLEAN.fullmatch(word) for word in spread)

    def _holds_codes(self) -> bool:
        """Whether text that spells numbers names things: digits that are no dates, or versions like 1.1 and 1.10."""
        cells = self.cells
        if self.column.storage.is_mixed or not cells.numbers.are_plain:
            return False
        if is_in(cells.words, [*_GAPS_UNKNOWN_TO_PANDAS, *cells.extra_gaps]).any():
            return False
        words = cells.filled.drop_null().unique()
        numbers = words.cast(pa.float64()).unique()
        if (cells.numbers.whole | cells.gaps).all():
            return find_date_digits(from_arrow(self.name, numbers)) in (None, "yyyymm")  # six digits may be postcodes
        return len(numbers) < len(words)

    def read(self, guess: Guess, conventions: Conventions, *, is_asked: bool) -> Column:
        """The column as this type. One in memory keeps another type, and its text is read only if that is its own."""
        column = self.column
        if not self.has_text:
            must_change = self.source.is_file and guess_of(column) != guess
            return read_written(self.name, self.cells, guess, conventions) if must_change else self.kept()
        if not (is_asked or self.source.is_file or self.guess in (guess, None)):
            return self.kept()
        if column.storage.categories is not None or column.storage.decimal:
            column = from_arrow(self.name, to_arrow(column).cast(pa.string()))
        try:
            return read_keeping_text(column, self.cells, guess, conventions)
        except InputError:
            return self.left_as_text(guess)

    def as_text(self, gap_words: set[str] | None, *, is_asked: bool) -> Column:
        """`gap_words` are those of a file without types beside it, whose gaps and spaces it is then read with."""
        if self.column.storage.spelling:  # it was text before it was put in a Frame
            return from_arrow(self.name, to_arrow(self.column), self.column.storage.pandas)
        if self.column.kind != "text":
            return self.cells.as_text(self.name, {""}) if is_asked or self.source.is_file else self.kept()
        if gap_words is None:
            return self.kept()
        text = replace(self.cells.as_text(self.name, gap_words), storage=self.column.storage)
        return text.with_original(to_arrow(self.column))

    def left_as_text(self, guess: Guess) -> Column:
        settlers = {"number": ["decimal"], "time": ["dates", "first_year"]}.get(guess, [])
        options = ", ".join([option("gaps", flag="--gap"), *map(option, settlers)])
        self.source.note(
            f"column {self.name!r} stays text, as a cell is not {NOUNS[guess]} or is ambiguous. See {options}."
        )
        return self.kept()

    def kept(self) -> Column:
        """The column as it is stored, but for the gaps that the user names."""
        column = self.column
        marks = self.source.conventions.gaps
        if not marks:
            return column
        if column.kind == "text":
            is_mark = is_in(self.cells.words, marks)[self.cells.indices]
        else:
            numbers = read_as(from_arrow(self.name, pa.array(marks)), column.kind).numbers
            if column.kind == "float":  # -99.9 is another number in float32
                numbers = column.with_numbers(numbers).numbers
            is_mark = np.isin(column.numbers, numbers)
        return replace(column, gaps=column.gaps | is_mark).with_original(to_arrow(column)) if is_mark.any() else column
