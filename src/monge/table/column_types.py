"""The types of the columns of some tables, found alike for files and for tables in memory.

Text that a source declares as text is treated with more care than the cells of a CSV file. Bare digits are codes,
what cannot be read stays text, and what can be read goes back in its own spelling.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from monge.arrays.convert import EXACT_INTEGERS
from monge.errors import InputError, option
from monge.table.arrow import from_arrow, to_arrow
from monge.table.column import Column, Kind
from monge.table.numbers import SAMPLE_ROWS, is_number, possible_marks
from monge.table.parsing import (
    NOUNS,
    Conventions,
    as_strings,
    day_order,
    guess_of,
    or_as_text,
    read_as,
    read_keeping_text,
    read_written,
    written,
)
from monge.table.patterns import is_in
from monge.table.spelling import example_of
from monge.table.text import Guess, Written, gaps_in_text
from monge.table.times import DURATION, TIME, Times, likely_first_year

Like = Mapping[str, Kind | Column]

_TIME_OR_BOOLEAN = re.compile(f"(?i){TIME}|{DURATION}|true|false")
_WORDS_TO_TRY = 50
_GAPS_UNKNOWN_TO_PANDAS = ["?", "-", "–", "—", "\\N"]  # for which `read_csv` leaves numbers as text


@dataclass(frozen=True, eq=False)
class Source:
    """A table before its text is typed."""

    name: str
    columns: Mapping[str, Column | pa.ChunkedArray]  # as they are stored, or the cells of a file without types
    conventions: Conventions = field(default_factory=Conventions)
    place: Callable[[str, int], str] | None = None  # of a cell of a file, by column and row; None in memory
    is_typed: bool = False  # whether it has been through here before
    notes: list[str] = field(default_factory=list)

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


class _Candidate:
    """One table's column of some name."""

    def __init__(self, source: Source, name: str) -> None:
        self.source = source
        self.name = name
        stored = source.columns[name]
        self.stored = stored if isinstance(stored, Column) else None
        self.is_in_file = source.place is not None

    @cached_property
    def cells(self) -> Written:
        source, name = self.source, self.name  # not through `self`, so that the words are freed with it

        def place(row: int) -> str:
            return source.place(name, row) if source.place else f"{source.name}, row {row}, column {name}"

        if self.stored is None:
            return Written(source.columns[name].combine_chunks(), source.conventions.gaps, place)  # type: ignore[union-attr]
        return written(self.stored, source.conventions.gaps, place)

    @cached_property
    def guess(self) -> Guess | None:
        """The type that the column would have alone, or None if it is empty."""
        stored = self.stored
        if stored is None:
            return self.cells.guess
        if stored.gaps.all():
            return None
        if stored.kind != "text":
            return guess_of(stored.kind)
        if not self._may_be_typed(stored) or (self.cells.guess == "number" and self._declares_codes):
            return "text"
        return self.cells.guess

    def _may_be_typed(self, text: Column) -> bool:
        """A quick look at some words, which spares most text the parsers."""
        storage = text.storage
        if self.source.is_typed or storage.categories is not None or storage.decimal or "period" in str(storage.pandas):
            return False
        distinct = np.asarray(text.words)
        spread = map(str.strip, distinct[:: len(distinct) // _WORDS_TO_TRY + 1])
        return any(is_number(word) or _TIME_OR_BOOLEAN.fullmatch(word) for word in spread)

    @property
    def _declares_codes(self) -> bool:
        """Whether text that spells numbers names things: bare digits, or versions such as 1.1 and 1.10."""
        cells = self.cells
        if (self.stored is not None and self.stored.storage.is_mixed) or not cells.numbers.are_plain:
            return False
        if is_in(cells.words, [*_GAPS_UNKNOWN_TO_PANDAS, *cells.extra_gaps]).any():
            return False
        words = cells.filled.drop_null().unique()
        return bool((cells.numbers.whole | cells.gaps).all()) or len(words.cast(pa.float64()).unique()) < len(words)

    def read(self, guess: Guess, conventions: Conventions, *, is_asked: bool) -> Column:
        """The column as this type, as far as its source allows."""
        stored = self.stored
        if stored is None or (stored.kind != "text" and self.is_in_file and guess_of(stored.kind) != guess):
            return read_written(self.name, self.cells, guess, conventions)
        if stored.kind != "text" or (stored.gaps.all() and not self.is_in_file):
            return self.kept()
        if stored.storage.categories is not None or stored.storage.decimal:
            stored = from_arrow(self.name, as_strings(stored))
        if not (is_asked or self.is_in_file or self.guess in (guess, None)):
            return self.kept()
        try:
            return read_keeping_text(stored, self.cells, guess, conventions)
        except InputError:
            return self.left_as_text(guess)

    def left_as_text(self, guess: Guess) -> Column:
        settlers = {"number": ["decimal"], "time": ["dates", "first_year"]}.get(guess, [])
        options = ", ".join([option("gaps", flag="--gap"), *map(option, settlers)])
        self.source.note(
            f"column {self.name!r} stays text, as a cell is not {NOUNS[guess]} or is ambiguous. See {options}."
        )
        return self.kept()

    def kept(self) -> Column:
        """The column as it is stored, but for the gaps that the user names."""
        assert self.stored is not None
        column = self.stored
        marks = list(self.source.conventions.gaps)
        if not marks:
            return column
        if column.kind == "text":
            is_mark = is_in(self.cells.words, marks)[self.cells.indices]
        else:
            named = read_as(from_arrow(self.name, pa.array(marks)), column.kind)
            is_mark = np.isin(
                column.numbers, named.numbers.astype(column.values.dtype if column.kind == "float" else float)
            )
        return replace(column, gaps=column.gaps | is_mark).with_original(to_arrow(column)) if is_mark.any() else column


def type_tables(
    sources: Sequence[Source], like: Like | None = None, as_text: Collection[str] = ()
) -> list[list[Column]]:
    """The columns of each table, with one type for those of one name: that of the first table that fills it.

    Args:
        like: The kinds that columns of these names are to have, or columns to take the kind and spelling from.
        as_text: The exact names of columns to keep as they are written.
    """
    like = like or {}
    typed: dict[tuple[Source, str], Column] = {}
    dated = []  # read last, since any of them may settle the order of day and month
    for name in dict.fromkeys(name for source in sources for name in source.columns):
        group = [_Candidate(source, name) for source in sources if name in source.columns]
        guess = "text" if name in as_text else _agreed(group, like.get(name))
        if guess == "time":
            dated.append(group)
            continue
        columns = _as_text(group, name in as_text) if guess == "text" else _read_group(group, guess, like, [])
        typed |= {(each.source, name): column for each, column in zip(group, columns, strict=True)}
    witnesses = [each for group in dated for each in group if _has_text_times(each)]
    for group in dated:
        columns = _read_group(group, "time", like, witnesses)
        typed |= {(each.source, each.name): column for each, column in zip(group, columns, strict=True)}
    return [[typed[source, name] for name in source.columns] for source in sources]


def _agreed(group: list[_Candidate], like: Kind | Column | None) -> Guess | None:
    if like is not None:
        return guess_of(like)
    filled = [each for each in group if each.guess]
    if not filled:
        return None
    if filled[0].guess == "text" or any(each.guess == "code" and each.stored is None for each in filled):
        return "text"
    # A table in memory does not make the cells of a file an error.
    guess = next((each for each in filled if each.is_in_file), filled[0]).guess
    return "text" if guess == "code" else guess


def _has_text_times(candidate: _Candidate) -> bool:
    return candidate.stored is None or (candidate.stored.kind == "text" and not candidate.stored.gaps.all())


def _as_text(group: list[_Candidate], is_asked: bool) -> list[Column]:
    """Beside a file without types, declared text has its gaps and spaces read as the file's are."""
    if not is_asked and all(each.stored is not None and each.guess in ("text", None) for each in group):
        return [each.kept() for each in group]
    has_plain_file = any(each.stored is None for each in group)
    gaps = {""} if is_asked else gaps_in_text([each.cells for each in group])
    columns = []
    for each in group:
        if each.stored is None:
            columns.append(each.cells.as_text(each.name, gaps))
        elif each.stored.kind != "text":
            columns.append(each.cells.as_text(each.name, {""}) if is_asked or each.is_in_file else each.kept())
        elif has_plain_file:
            column = replace(each.cells.as_text(each.name, gaps), storage=each.stored.storage)
            columns.append(column.with_original(to_arrow(each.stored)))
        else:
            columns.append(each.kept())
    return columns


def _read_group(group: list[_Candidate], guess: Guess | None, like: Like, witnesses: list[_Candidate]) -> list[Column]:
    if guess is None:
        return [
            each.kept() if each.stored is not None else _as_floats(each.read("number", Conventions(), is_asked=False))
            for each in group
        ]
    model = like.get(group[0].name)
    example = example_of(model) if isinstance(model, Column) else ""
    conventions = [_conventions(each.source, example, witnesses) for each in group]
    if guess == "time":
        try:
            conventions = _with_first_year(group, conventions)
        except InputError:
            if any(each.stored is None for each in group):
                raise
            return [each.left_as_text(guess) if _has_text_times(each) else each.kept() for each in group]
    columns = [each.read(guess, own, is_asked=model is not None) for each, own in zip(group, conventions, strict=True)]
    if model is None and columns[0].kind == "text" and not columns[0].gaps.all():
        return _as_text(group, is_asked=False)
    kinds = [
        model.kind if isinstance(model, Column) else model,
        *(each.kind for each in columns if not each.gaps.all()),
    ]
    if "float" not in kinds:
        return columns
    return [_as_floats(column) if each.is_in_file else column for each, column in zip(group, columns, strict=True)]


def _conventions(source: Source, example: str, witnesses: list[_Candidate]) -> Conventions:
    """A source's own, with the cells that may settle the others: its own first, then the model's, then any."""
    times = [each.cells.times for each in witnesses if each.source is source]
    times += [Times(pa.array([example]))] if example and witnesses else []
    times += [each.cells.times for each in witnesses if each.source is not source]
    usual = possible_marks(example) or source.conventions.usual_decimal
    return replace(source.conventions, usual_decimal=usual, other_times=times, other_numbers=lambda: source.first_cells)


def _with_first_year(group: list[_Candidate], conventions: list[Conventions]) -> list[Conventions]:
    """The conventions with one century for the two-digit years of all the tables. Each table's notes name it."""
    short_years = {
        each: each.cells.times.short_years(day_order(each.name, each.cells, own))
        for each, own in zip(group, conventions, strict=True)
        if _has_text_times(each) and not own.first_year
    }
    shortened = [each for each, years in short_years.items() if years]
    if not shortened:
        return conventions
    first_year = likely_first_year(set().union(*short_years.values()))
    name = group[0].name
    if first_year is None:
        raise InputError(
            f"{shortened[0].source.name}, column {name} has years of two digits, which could be in the past or the "
            f"future. Name the earliest that they can be, as in {option('first_year', 1930)} or "
            f"{option('first_year', 2000)}, {or_as_text(name)}"
        )
    for each in shortened:
        each.source.note(
            f"took the two-digit years of {name!r} to lie in {first_year} to {first_year + 99}. "
            f"{option('first_year')} sets another start."
        )
    return [replace(own, first_year=own.first_year or first_year) for own in conventions]


def _as_floats(column: Column) -> Column:
    if column.kind != "integer" or np.abs(column.values.astype(np.float64)).max() >= EXACT_INTEGERS:
        return column
    return Column(column.name, column.values.astype(np.float64), column.gaps)
