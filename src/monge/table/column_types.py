"""One type for the columns of one name in several tables, found alike for files and for tables in memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from monge.arrays.convert import EXACT_INTEGERS
from monge.errors import InputError, option
from monge.table.column import Column, Kind
from monge.table.numbers import possible_marks
from monge.table.parsing import Conventions, day_order, guess_of, or_as_text
from monge.table.spelling import example_of
from monge.table.text import Guess, gaps_in_text
from monge.table.times import Times, likely_first_year
from monge.table.untyped import PlainColumn, Source, StoredColumn

Like = Mapping[str, Kind | Column]
Group = list[PlainColumn | StoredColumn]  # the columns of one name


def type_tables(
    sources: Sequence[Source], like: Like | None = None, as_text: Collection[str] = ()
) -> list[list[Column]]:
    """The columns of each table, with one type for those of one name: that of the first table that fills it.

    Args:
        like: The kinds that columns of these names are to have, or columns to take the kind and spelling from.
        as_text: The exact names of columns to keep as they are written.
    """
    like = like or {}
    typed = {}  # the columns of each name, in the order of their tables
    dated = {}  # read last, since any of them may settle the order of day and month
    for name in dict.fromkeys(name for source in sources for name in source.columns):
        group = [source.column(name) for source in sources if name in source.columns]
        guess = "text" if name in as_text else _agreed(group, like.get(name))
        if guess == "time":
            dated[name] = group
        elif guess == "text":
            typed[name] = _as_text(group, is_asked=name in as_text)
        else:
            typed[name] = _read(group, guess, like.get(name), []) if guess else [each.kept() for each in group]
    witnesses = [each for group in dated.values() for each in group if each.has_text]
    typed |= {name: _read(group, "time", like.get(name), witnesses) for name, group in dated.items()}
    return [[typed[name].pop(0) for name in source.columns] for source in sources]


def _agreed(group: Group, like: Kind | Column | None) -> Guess | None:
    if like is not None:
        return guess_of(like)
    filled = [each for each in group if each.guess]
    if not filled:
        return None
    if filled[0].guess == "text" or any(each.guess == "code" for each in filled):
        return "text"
    # A table in memory does not make the cells of a file an error.
    return next((each for each in filled if each.source.is_file), filled[0]).guess


def _as_text(group: Group, *, is_asked: bool) -> list[Column]:
    gap_words = None
    if any(isinstance(each, PlainColumn) for each in group):
        gap_words = {""} if is_asked else gaps_in_text([each.cells for each in group])
    return [each.as_text(gap_words, is_asked=is_asked) for each in group]


def _read(group: Group, guess: Guess, like: Kind | Column | None, witnesses: Group) -> list[Column]:
    conventions = [_conventions(each.source, example_of(like), witnesses) for each in group]
    if guess == "time":
        try:
            conventions = _with_first_year(group, conventions)
        except InputError:
            stored = [each for each in group if isinstance(each, StoredColumn)]
            if len(stored) < len(group):
                raise
            return [each.left_as_text(guess) if each.has_text else each.kept() for each in stored]
    columns = [each.read(guess, own, is_asked=like is not None) for each, own in zip(group, conventions, strict=True)]
    kinds = [column.kind for column in columns if not column.gaps.all()]
    if like is None and kinds[:1] == ["text"]:  # the first table could not be read after all
        return _as_text(group, is_asked=False)
    if "float" not in (*kinds, like.kind if isinstance(like, Column) else like):
        return columns
    return [_as_floats(column) if each.source.is_file else column for each, column in zip(group, columns, strict=True)]


def _conventions(source: Source, example: str, witnesses: Group) -> Conventions:
    """A source's own, with the cells that may settle what they leave open: its own, the example, and then any."""
    times = [each.cells.times for each in witnesses if each.source is source]
    times += [Times(pa.array([example]))] if example and witnesses else []
    times += [each.cells.times for each in witnesses if each.source is not source]
    usual = possible_marks(example) or source.conventions.usual_decimal
    return replace(source.conventions, usual_decimal=usual, other_times=times, other_numbers=lambda: source.first_cells)


def _with_first_year(group: Group, conventions: list[Conventions]) -> list[Conventions]:
    """The conventions with one century for the two-digit years of all the tables. Each table's notes name it."""
    short_years = {
        each: each.cells.times.short_years(day_order(each.name, each.cells, own))
        for each, own in zip(group, conventions, strict=True)
        if each.has_text and not own.first_year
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
