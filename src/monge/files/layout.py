"""Finding the table on a page of text cells: without titles, footnotes, empty rows and totals."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monge.files.cells import TEXT, Masked, is_number, is_word
from monge.files.header import has_header
from monge.files.options import ReadOptions
from monge.files.table import SAMPLE_ROWS, Table, fold

_TOTALS = frozenset({"total", "totals", "sum", "grand total", "all", "summe", "gesamt"})


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The position of the last filled cell, from 1."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


def find_table(page: Iterable[Row], source: str, options: ReadOptions, usual_decimal: str | None) -> Table:
    """Cut the table out of a page. Every row with content that is left out gets a note."""
    stripped = (Row(line, list(map(str.strip, cells))) for line, cells in page if line > (options.skip or 0))
    rows = [row for row in stripped if any(row.cells)]
    if not rows:
        raise ValueError(f"{source} is empty. Give a file that holds a table.")
    start = 0 if options.skip is not None else _title_length(rows)
    stop = len(rows) - _footnote_length(rows[start:])
    notes = [_left_out(source, part) for part in (rows[:start], rows[stop:]) if part]
    rows = rows[start:stop]

    if _lacks_corner(rows):
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])
    width = len(rows[0].cells)
    short_lines = []
    for row in rows:
        if any(row.cells[width:]):
            raise ValueError(
                f"{source}, row {row.line} has {row.reach} cells, but row {rows[0].line} has {width}. "
                "Quote cells that contain the separator, or set --separator or --skip."
            )
        if len(row.cells) != width:
            if len(row.cells) < rows[0].reach:
                short_lines.append(row.line)
            row.cells[:] = (row.cells + [""] * width)[:width]

    grid = np.array([row.cells for row in rows], TEXT)
    used = (grid != "").any(axis=0)
    named = options.header
    if named is None:
        named = has_header(grid[:SAMPLE_ROWS, used].tolist(), f"{source}, row {rows[0].line}")
    if not named:  # columns then go by position, which an empty one between them must not shift
        used[used.argmax() : np.flatnonzero(used)[-1]] = True
    if not used.all():
        grid = grid[:, used]
    first = int(named)
    if len(rows) == first:
        raise ValueError(f"{source} has a header but no rows of data. Add rows, or set --separator or --no-header.")
    table = Table(
        source,
        header=grid[0].tolist() if named else None,
        columns=list(grid[first:].T),
        lines=[row.line for row in rows[first:]],
        decimal=options.decimal,
        usual_decimal=usual_decimal,
        short_lines=short_lines,
        notes=notes,
    )
    return _without_totals(table)


def _left_out(source: str, rows: list[Row]) -> str:
    where = f"row {rows[0].line}" if len(rows) == 1 else f"rows {rows[0].line} to {rows[-1].line}"
    return f"{source}: left out {where} ({rows[0].filled[0][:40]!r}) as not part of the table."


def _title_length(rows: list[Row]) -> int:
    head = rows[:SAMPLE_ROWS]
    reaches = Counter(row.reach for row in head)
    reach = max(reaches, key=lambda k: (reaches[k], k))
    margin = min(row.cells.index(row.filled[0]) for row in head)

    def is_title(row: Row) -> bool:
        alone = len(row.filled) == 1 and is_word(row.filled[0])
        return alone and (row.reach < reach or reach - margin > 2)

    lone = next((k for k, row in enumerate(head) if not is_title(row)), 0)
    # Lines such as "Year, 2024" look like data, so they go only if a header follows them, with numbers below it.
    for k in range(lone + 1, min(len(head) - 1, 20)):
        above, row, below = head[k - 1 : k + 2]
        set_apart = above.reach < reach or (row.line > above.line + 1 and k - lone <= 2)
        is_header = row.reach >= reach and all(map(is_word, row.filled)) and len(row.filled) >= reach - margin - 1
        if set_apart and is_header and any(map(is_number, below.filled)):
            return k
        if above.reach >= reach:
            break
    return lone


def _footnote_length(rows: list[Row]) -> int:
    """Count the single cells of text at the end that an empty row or a # sets apart from the table."""
    length = 0
    for k in range(len(rows) - 1, 1, -1):
        row, above = rows[k], rows[k - 1]
        if len(row.filled) > 1 or not is_word(row.filled[0]) or len(rows[0].filled) == 1:
            break
        double_spaced = rows[1].line > rows[0].line + 1 and rows[2].line > rows[1].line + 1
        if (row.line > above.line + 1 and not double_spaced) or row.filled[0].startswith("# "):
            length = len(rows) - k
    return length


def _lacks_corner(rows: list[Row]) -> bool:
    """R writes no header cell above its row names."""
    header, *body = rows
    one_longer = all(len(row.cells) == len(header.cells) + 1 for row in body) and any(row.cells[-1] for row in body)
    return one_longer and len(header.cells) > 1 and all(map(is_word, header.cells))


def is_total_title(title: str) -> bool:
    return fold(title).rstrip(":") in _TOTALS


def ends_in_total(numbers: Masked) -> bool:
    """Whether the last row is the sum of the others, give or take the rounding of a display."""
    filled = numbers.filled(0)
    return np.allclose(filled[:-1].sum(axis=0), filled[-1], rtol=1e-3, atol=0)


def _without_totals(table: Table) -> Table:
    """Drop a last row that is called a total and is one; a depot named Total stays."""
    last = [str(column[-1]) for column in table.columns]
    words = [cell for cell in last if is_word(cell)]
    if len(table) < 3 or len(words) != 1 or not is_total_title(words[0]):
        return table
    summed = [k for k, cell in enumerate(last) if is_number(cell) and not any(map(is_word, table.text(k)))]
    if not summed or not ends_in_total(table.numbers(summed)):
        return table
    note = f"{table.source}: left out row {table.lines[-1]}, which totals the others."
    columns = [column[:-1] for column in table.columns]
    return replace(table, columns=columns, lines=table.lines[:-1], notes=[*table.notes, note])
