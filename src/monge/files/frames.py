"""The tables of files with each column in its own type."""

import shlex
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monge.arrays import Array, Bools
from monge.errors import InputError
from monge.files.table import SAMPLE_ROWS, ArrowColumns, Table
from monge.table.arrow import from_arrow, to_arrow
from monge.table.column import Column, Kind
from monge.table.frame import Frame
from monge.table.names import fold
from monge.table.numbers import TEXT, NotANumberError, could_be_ids, likely_mark, only_mark
from monge.table.text import Guess, Written, is_in
from monge.table.times import Times, matches

_NOUNS = {"number": "a number", "boolean": "true or false", "time": "a date", "duration": "a time or duration"}


def to_frame(table: Table, like: Frame | Mapping[str, Kind] | None = None) -> Frame:
    """Type every column. Rows are named by their lines in the file.

    Args:
        table: What `read_table` gave.
        like: A table whose types the columns of the same names are to have, or those types by name.

    Raises:
        ValueError: Columns share a name, or a cell is ambiguous or does not fit its column.
    """
    return to_frames([table], like)[0]


def to_frames(tables: Sequence[Table], like: Frame | Mapping[str, Kind] | None = None) -> list[Frame]:
    """As `to_frame`, with one type for the columns of one name: that of the first table that fills it."""
    kinds = {column.name: column.kind for column in like} if isinstance(like, Frame) else like or {}
    positions = [_positions(table) for table in tables]
    as_written = _named_as_text(tables)
    typed: list[dict[str, Column]] = [{} for _ in tables]
    dated = []
    for name in dict.fromkeys(name for own in positions for name in own):
        found = {t: _cells(tables[t], own[name]) for t, own in enumerate(positions) if name in own}
        guess = "text" if name in as_written else _agreed(list(found.values()), kinds.get(name))
        columns = {}
        for t, cells in found.items():
            if isinstance(cells, Column) and _guess_of(cells.kind) == (guess or _guess_of(cells.kind)):
                columns[t] = cells
                continue
            if isinstance(cells, Column):
                spelled = to_arrow(cells).cast(pa.string()).fill_null("")
                cells = _written(tables[t], positions[t][name], pa.chunked_array([spelled]))
            if guess == "time":
                dated.append((t, name, cells))  # read last, since any of them may settle the order of day and month
            elif guess == "text":
                gaps = is_in(cells.words, ["", *cells.extra_gaps]) if name in as_written else cells.text_gaps
                columns[t] = _text(name, cells, gaps)
            else:
                columns[t] = _parsed(name, cells, guess or "number", tables[t])
        floats = guess is None or "float" in [kinds.get(name), *(c.kind for c in columns.values() if not c.gaps.all())]
        for t, column in columns.items():
            typed[t][name] = _as_floats(column) if floats else column
    for t, name, cells in dated:
        witnesses = [other.times for _, _, other in sorted(dated, key=lambda entry: entry[0] != t)]
        typed[t][name] = _times(name, cells, tables[t].options.dates or _day_order(name, cells, witnesses))
    return [
        Frame([columns[name] for name in names], len(table), index=np.fromiter(table.lines, np.int64))
        for table, names, columns in zip(tables, positions, typed, strict=True)
    ]


def _positions(table: Table) -> dict[str, int]:
    """The columns of data by name. What the user should know of them joins the table's notes."""
    name, count = Counter(table.names).most_common(1)[0]
    if count > 1:
        listed = " and ".join(str(k) for k, own in enumerate(table.names, 1) if own == name)
        raise InputError(f"{table.source} has {count} columns named {name!r}, at positions {listed}. Rename them.")
    positions, notes = {name: k for k, name in enumerate(table.names)}, []
    if _starts_with_row_numbers(table):
        del positions[table.name(0)]
        notes.append(f"{table.source}: left out the first column, which only numbers the rows.")
    if table.short_lines:
        notes.append(
            f"{table.source}: rows that end early, with gaps for the rest: {len(table.short_lines)}, "
            f"from row {table.short_lines[0]}."
        )
    table.notes.extend(note for note in notes if note not in table.notes)
    return positions


def _starts_with_row_numbers(table: Table) -> bool:
    """pandas and R save their index as a column without a name."""
    untitled = table.header is not None and len(table.header) > 1 and fold(table.header[0]) in ("", "unnamed: 0")
    return untitled and could_be_ids(table.text(0, SAMPLE_ROWS))


def _named_as_text(tables: Sequence[Table]) -> set[str]:
    """The columns that --as-text names. One of the tables must have each."""
    names = set()
    for name in {name for table in tables for name in table.options.as_text}:
        table = next((table for table in tables if fold(name) in map(fold, table.names)), tables[0])
        names.add(table.names[table.find(name)])
    return names


def _cells(table: Table, k: int) -> Column | Written:
    """A column in the type that its file stores, or else its text."""
    if isinstance(table.columns, ArrowColumns):
        array, is_typed = table.columns.arrays[k], table.columns.typed
    else:
        is_typed = table.columns[k].dtype != TEXT
        array = pa.chunked_array([table.columns[k] if is_typed else table.columns[k].tolist()])
    if not is_typed:
        return _written(table, k, array)
    try:
        return from_arrow(table.name(k), array)
    except TypeError as error:
        raise InputError(f"{table.source}: {error}") from error


def _written(table: Table, k: int, cells: pa.ChunkedArray) -> Written:
    return Written(cells, table.options.gaps, partial(table.place, column=k))


def _guess_of(kind: Kind) -> Guess:
    return "number" if kind == "integer" or kind == "float" else kind


def _agreed(columns: list[Column | Written], kind: Kind | None) -> Guess | None:
    if kind:
        return _guess_of(kind)
    guesses = [c.guess() if isinstance(c, Written) else None if c.gaps.all() else _guess_of(c.kind) for c in columns]
    return "text" if "code" in guesses else next(filter(None, guesses), None)


def _as_floats(column: Column) -> Column:
    if column.kind != "integer" or np.abs(column.values.astype(np.float64)).max() >= 2**53:
        return column
    return Column(column.name, column.values.astype(np.float64), column.gaps)


def _text(name: str, cells: Written, gaps: Bools) -> Column:
    words = cells.words.filter(~gaps) if not gaps.all() else pa.array([""])
    if pc.any(pc.starts_with(words, "'")).as_py():  # undoes `as_text`
        words = pc.replace_substring_regex(words, r"^'(\s*[=+@-])", r"\1")
    if not pc.all(pc.string_is_ascii(words)).as_py():
        words = pa.array([unicodedata.normalize("NFC", word).replace("\xa0", " ") for word in words.to_pylist()])
    hashed = words.dictionary_encode()
    order = pc.sort_indices(hashed.dictionary).to_numpy()
    codes = np.zeros(len(gaps), np.int32)
    codes[~gaps] = np.argsort(order)[hashed.indices.to_numpy()]
    distinct = hashed.dictionary.take(order).to_numpy(zero_copy_only=False)
    return Column(name, codes[cells.indices], gaps[cells.indices], distinct)


def _way_out(name: str, cell: str) -> str:
    gap = f"--gap{'=' if cell.startswith('-') else ' '}{shlex.quote(cell)}"
    return f"Correct it, pass {gap} if it marks a gap, or read the column as text with --as-text {shlex.quote(name)}."


def _check(name: str, cells: Written, fits: Bools, noun: str) -> None:
    misfits = np.flatnonzero(~fits & ~cells.gaps)
    if len(misfits):
        cell = cells.words[misfits[0]].as_py()
        raise InputError(f"{cells.quote(misfits[0])}, which is not {noun}. {_way_out(name, cell)}")


def _column(name: str, cells: Written, values: Array) -> Column:
    return Column(name, values[cells.indices], cells.gaps[cells.indices])


def _parsed(name: str, cells: Written, guess: Guess, table: Table) -> Column:
    if guess == "boolean":
        _check(name, cells, cells.booleans, _NOUNS[guess])
        return _column(name, cells, is_in(cells.lower, ["true"]))
    if guess == "duration":
        _check(name, cells, cells.durations.fits, _NOUNS[guess])
        return _column(name, cells, cells.durations.read())
    _check(name, cells, cells.numbers, _NOUNS[guess])
    return _column(name, cells, _numbers(name, cells, table))


def _numbers(name: str, cells: Written, table: Table) -> Array:
    words = cells.filled.fill_null("0")
    pointed = np.flatnonzero(pc.match_substring(words, "."))[:SAMPLE_ROWS]
    sample: list[str] = words.take(pointed).to_pylist()
    assumes_point = sample and table.usual_decimal and not table.options.decimal and not any(map(only_mark, sample))
    if assumes_point and table.decimal_comma_cell:
        raise InputError(
            f"{cells.quote(pointed[0])}, but another cell has {table.decimal_comma_cell!r}. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )
    if (cells.plain_numbers | cells.gaps).all():
        if sample and likely_mark(sample, table.options.decimal, table.usual_decimal) == ".":
            return np.asarray(words.cast(pa.float64()))
        if matches(words, r"-?\d{1,18}").all():
            return np.asarray(words.cast(pa.int64()))
    try:
        return np.asarray(table.parse_numbers(np.array(words.to_pylist(), TEXT), cells.place).data)
    except NotANumberError as error:
        raise InputError(f"{error.cause} {_way_out(name, error.cell)}") from error


def _day_order(name: str, cells: Written, witnesses: list[Times]) -> str:
    """The order of day, month and year that the column shows, or else the first of the `witnesses` that shows one."""
    orders = cells.times.orders
    open_cell = cells.times.open_cell(orders)
    if open_cell is None:
        return orders[0]
    for other in witnesses:
        if len(other.orders) == 1 and other.orders[0] in orders:
            return other.orders[0]
    options = " or ".join(f"--dates {order}" for order in orders)
    raise InputError(
        f"{cells.quote(open_cell)}, and no date shows which number is the day. "
        f"Say which with {options}, or read the column as text with --as-text {shlex.quote(name)}."
    )


def _times(name: str, cells: Written, order: str) -> Column:
    times = cells.times
    _check(name, cells, times.fits_in(order), _NOUNS["time"] + ("" if len(times.orders) == 3 else f" in {order} order"))
    column = _column(name, cells, times.read(order))
    if not times.zoned.any():
        return column
    _check(name, cells, times.zoned, "a time with a zone, as others in its column are")
    return column.with_offsets(times.offsets[cells.indices])
