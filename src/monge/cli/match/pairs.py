"""A list of allowed pairs, one a row, such as driver, job, minutes."""

import re
import unicodedata
from argparse import Namespace

import numpy as np

from monge.cli.match.problem import Problem, column_list, costs, side_titles
from monge.files import Table
from monge.files.cells import form_a_series
from monge.files.table import fold

_COST_TITLE = re.compile(
    r"\b(costs?|price|score|weight|distance|dist|km|miles|time|duration|minutes|mins?|hours|seconds|value|profit)\b"
)


def find_pair_columns(table: Table, args: Namespace) -> list[int] | None:
    """The two columns of names and the column of costs, or None if the file is a table of costs."""
    if args.pairs:
        columns = column_list(table, args.pairs)
        if len(columns) != 3:
            raise ValueError("--pairs takes three columns, as in --pairs driver,job,minutes.")
        return columns
    width = len(table.columns)
    if args.table or args.row_names is not None or width < 3 or table.row_names is not None:
        return None
    if form_a_series(table.header[1:] if table.header else []) and not table.holds_text(1):
        return None
    # Two columns of text rule out a table of costs. Beyond the first few, looking would slow down wide tables.
    text = [k for k in range(min(width, 12)) if table.holds_text(k)]
    numeric = [k for k in range(width) if k not in text]
    titled = [k for k in numeric if _COST_TITLE.search(fold(table.names[k]))]
    cost = titled[0] if len(titled) == 1 else numeric[-1] if numeric else width - 1
    if len(text) > 2 and titled:
        text = [k for k in text if k < cost] if text[1] < cost else text  # remarks may follow the cost
    sides = text if len(text) == 2 else [k for k in range(width) if k != cost]
    ask = f"name a list's columns with --pairs FROM,TO,COST (from {', '.join(table.names[:12])})"
    if text not in ([], [0]):
        if len(sides) == 2 and (len(numeric) == 1 or len(titled) == 1 or width == 3):
            return [*sides, cost]
        raise ValueError(
            f"{table.source} has text in column {table.names[text[-1]]}, so it is no table of costs. "
            f"Remove that column, or {ask}."
        )

    first, second = table.text(sides[0]), table.text(sides[1])
    has_ids = all(name.isdecimal() for name in (second if text else first + second))
    if not has_ids:
        return None
    if len(titled) == 1 and width == 3:
        return [*sides, cost]
    repeats = [len(set(names)) < len(table) for names in (first, second)]
    if table.header is None and not text:
        looks_listed = width == 3 and len(table) > 3 and all(repeats)
    else:
        looks_listed = repeats[0] and (width == 3 or bool(titled))
    if looks_listed and len(set(zip(first, second, strict=True))) == len(table):
        raise ValueError(f"{table.source} may be a list of pairs or a table of costs. Pass --table, or {ask}.")
    return None


def read_pairs(table: Table, columns: list[int], args: Namespace) -> Problem:
    from scipy import sparse

    if args.supply or args.demand:
        raise ValueError("--supply and --demand do not apply to a list of pairs. Use a table of costs or of points.")
    (row_names, rows), (col_names, cols) = (_index_names(table, k, args.ignore_case) for k in columns[:2])
    cells = costs(table, columns[2:], slice(None), args.maximize)[:, 0]
    values = cells.tolist()
    first_seen: dict[tuple[int, int], int] = {}
    for k, pair in enumerate(zip(rows, cols, strict=True)):
        first = first_seen.setdefault(pair, k)
        if values[first] != values[k]:
            raise ValueError(
                f"{table.source} gives {row_names[pair[0]]} and {col_names[pair[1]]} two different costs, "
                f"in rows {table.lines[first]} and {table.lines[k]}. Keep one."
            )
    kept = np.array([k for k in first_seen.values() if values[k] is not None], np.intp)
    shape = len(row_names), len(col_names)
    cost = sparse.csr_array((cells.data[kept], (np.array(rows)[kept], np.array(cols)[kept])), shape=shape)
    from_title, to_title, cost_title = (table.header[k] if table.header else "" for k in columns)
    reading = f"Read {table.source} as {len(kept)} allowed pairs between {shape[0]} and {shape[1]} names."
    forbidden = len(first_seen) - len(kept)
    notes = [f"Pairs not allowed, since their cost is empty or infinite: {forbidden}."] if forbidden else []
    return Problem(cost, (row_names, col_names), side_titles((from_title, to_title)), cost_title, reading, notes=notes)


def _index_names(table: Table, column: int, ignore_case: bool | None) -> tuple[list[str], list[int]]:
    """The distinct names of a column in order of appearance, and the index of each row's name among them."""
    cells = table.text(column)
    if "" in cells:
        raise ValueError(f"{table.place(cells.index(''), column)} is empty. Fill in the name, or remove the row.")
    names: list[str] = []
    by_key: dict[str, int] = {}
    by_cell = {}
    for cell in dict.fromkeys(cells):
        spaced = " ".join(cell.split())
        key = spaced if ignore_case is False else unicodedata.normalize("NFKC", spaced).casefold().rstrip(".")
        index = by_cell[cell] = by_key.setdefault(key, len(names))
        if index == len(names):
            names.append(spaced)
        elif ignore_case is None and names[index] != spaced:
            raise ValueError(
                f"{table.place(cells.index(cell), column)} has {cell!r}, and an earlier row {names[index]!r}. "
                "Pass --ignore-case if they are the same, or --no-ignore-case if not."
            )
    return names, [by_cell[cell] for cell in cells]
