"""A table with one cost for each row and column."""

from argparse import Namespace

import numpy as np

from monge.cli.match.margins import check_no_margins, demand_title, supply_title
from monge.cli.match.problem import Problem, costs, distinct, first_column, holds_names, is_id_column, masses, numbered
from monge.errors import InputError
from monge.files import Table
from monge.files.header import is_id_title
from monge.files.layout import ends_in_total, is_total_title
from monge.table.names import fold
from monge.table.numbers import could_be_ids, counts_up, form_a_series, has_leading_zero


def read_cost_table(table: Table, args: Namespace) -> Problem:
    if table.short_lines:
        raise InputError(
            f"{table.source}, row {table.short_lines[0]} has too few cells. "
            "Give it one for each column; an empty cell forbids a pair."
        )
    named = _has_row_names(table) if args.row_names is None else args.row_names
    name_column = int(named and first_column(table) and (holds_names(table, 1, args) or is_id_column(table.names[1])))
    columns, rows = list(range(name_column + named, len(table.columns))), slice(None)
    row_names = table.text(name_column) if named else numbered(len(table))
    titles = table.names

    # A textbook tableau ends in a column of supplies and a row of demands.
    supply_name, demand_name = args.supply or supply_title(titles), args.demand or demand_title(row_names)
    if args.all_costs or not (supply_name and demand_name):
        supply_name, demand_name = args.supply, args.demand
    supply = demand = None
    notes = []
    if demand_name:
        notes.append(f"{table.source}: row {demand_name} is the demand.")
        rows = _rows_but_demand(table, row_names, demand_name)
    if supply_name:
        supply_column = table.find(supply_name)
        columns = [k for k in columns if k != supply_column]
        supply = masses(table, [supply_column], rows)
        notes.append(f"{table.source}: column {titles[supply_column]} is the supply.")
    if len(columns) > 2 and is_total_title(titles[columns[-1]]) and ends_in_total(costs(table, columns, rows, args).T):
        notes.append(f"{table.source}: left out column {titles[columns.pop()]}, which totals the others.")
    if not columns or not row_names[rows]:
        raise InputError(f"{table.source} holds no costs. If its cells run together, set --separator.")
    if demand_name:
        demand = masses(table, columns, slice(-1, None) if rows.stop else slice(1))

    cells = costs(table, columns, rows, args)
    if not args.all_costs and (named or table.header):
        check_no_margins(table.source, cells, row_names[rows], [titles[k] for k in columns])
    forbidden = np.ma.getmaskarray(cells)
    cost: object = cells.data
    if forbidden.any():
        notes.append(f"Pairs not allowed, since their cell is empty, marked or infinite: {forbidden.sum()}.")
        # Integers have no infinity, and floats would round them, so they keep their mask.
        cost = cells.filled(-np.inf if args.maximize else np.inf) if cells.dtype.kind == "f" else cells

    header = [table.header[k] for k in columns] if table.header else numbered(len(columns))
    names = distinct(row_names[rows], "row", table.lines[rows]), distinct(header, "column", [k + 1 for k in columns])
    sides = [side for side, has_names in (("rows", named), ("columns", table.header)) if not has_names]
    numbering = f", with {' and '.join(sides)} numbered from 1" if sides else ""
    reading = f"Read {table.source} as a table of {cells.shape[0]} by {cells.shape[1]}{numbering}."
    corner = table.header[name_column] if table.header and named else ""
    return Problem(cost, names, (corner or "from", "to"), None, reading, supply, demand, notes=notes)


def _has_row_names(table: Table) -> bool:
    if table.row_names is not None:
        return table.row_names
    ids = table.text(0)
    if table.holds_text(0) or (has_leading_zero(ids) and not has_leading_zero(table.text(-1))):
        return True
    if table.header is None:
        is_square_without_ids = len(table.columns) - 1 == len(table) > 2
        if not (is_square_without_ids and counts_up(ids)):
            return False
    else:
        corner, *others = table.header
        if not corner or is_id_title(corner):
            return True
        if not others or not could_be_ids(ids) or form_a_series(table.header):
            return False
        if len(others) > 1 and form_a_series(others):
            return True
    raise InputError(
        f"{table.source}, column {table.names[0]} may hold the rows' names or costs. "
        "Say which with --row-names or --no-row-names, or name a list's columns with --pairs FROM,TO,COST."
    )


def _rows_but_demand(table: Table, row_names: list[str], demand: str) -> slice:
    if fold(row_names[-1]) == fold(demand):
        return slice(-1)
    if fold(row_names[0]) == fold(demand):
        return slice(1, None)
    raise InputError(f"{table.source} neither starts nor ends with a row named {demand!r}. Put the demands there.")
