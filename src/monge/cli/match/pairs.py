"""A list of allowed pairs, one a row, such as driver, job, minutes."""

import unicodedata
from argparse import Namespace

import numpy as np

from monge.cli.match.problem import Problem, costs, side_titles
from monge.errors import InputError
from monge.files import Table


def read_pairs(table: Table, columns: list[int], args: Namespace) -> Problem:
    from scipy import sparse

    if args.supply or args.demand:
        raise InputError("--supply and --demand do not apply to a list of pairs. Use a table of costs or of points.")
    (row_names, rows), (col_names, cols) = (_index_names(table, k, args.ignore_case) for k in columns[:2])
    cells = costs(table, columns[2:], slice(None), args)[:, 0]
    values = cells.tolist()
    first_seen: dict[tuple[int, int], int] = {}
    for k, pair in enumerate(zip(rows, cols, strict=True)):
        first = first_seen.setdefault(pair, k)
        if values[first] != values[k]:
            raise InputError(
                f"{table.source} gives {row_names[pair[0]]} and {col_names[pair[1]]} two different costs, "
                f"in rows {table.lines[first]} and {table.lines[k]}. Keep one."
            )
    kept = np.array([k for k in first_seen.values() if values[k] is not None], np.intp)
    shape = len(row_names), len(col_names)
    cost = sparse.csr_array((cells.data[kept], (np.array(rows)[kept], np.array(cols)[kept])), shape=shape)
    from_title, to_title, cost_title = (table.header[k] if table.header else "" for k in columns)
    reading = f"Read {table.source} as {len(kept)} allowed pairs between {shape[0]} and {shape[1]} names."
    forbidden = len(first_seen) - len(kept)
    notes = [f"Pairs not allowed, since their cost is empty, marked or infinite: {forbidden}."] if forbidden else []
    return Problem(cost, (row_names, col_names), side_titles((from_title, to_title)), cost_title, reading, notes=notes)


def _index_names(table: Table, column: int, ignore_case: bool | None) -> tuple[list[str], list[int]]:
    """The distinct names of a column in order of appearance, and the index of each row's name among them."""
    cells = table.text(column)
    if "" in cells:
        raise InputError(f"{table.place(cells.index(''), column)} is empty. Fill in the name, or remove the row.")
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
            raise InputError(
                f"{table.place(cells.index(cell), column)} has {cell!r}, and an earlier row {names[index]!r}. "
                "Pass --ignore-case if they are the same, or --no-ignore-case if not."
            )
    return names, [by_cell[cell] for cell in cells]
