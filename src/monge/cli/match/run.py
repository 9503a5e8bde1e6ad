"""`monge match` from files to answer."""

import json
import math
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from monge.arrays import Floats, Indices
from monge.cli.match.cost_table import read_cost_table
from monge.cli.match.pair_columns import find_pair_columns
from monge.cli.match.pairs import read_pairs
from monge.cli.match.points import read_points
from monge.cli.match.problem import Problem
from monge.cli.reading import read_tables
from monge.costs import as_cost
from monge.errors import InfeasibleError, InputError
from monge.files import Table, check_outputs, replacing, write_csv
from monge.progress import Progress, progress_bar
from monge.report.matching import Matching, Route, Side, as_json, as_rows, as_text
from monge.report.terminal import printable
from monge.solve.assign import assign
from monge.solve.greedy import greedy
from monge.solve.transport import transport

_ROUTES_SHOWN = 20
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_STANDARD_OUTPUT = Path("-")


def run(args: Namespace) -> None:
    paths = [path for path in (args.file, args.other) if path]
    _check_options(args)
    check_outputs([path for path in (args.output, args.plot) if path and path != _STANDARD_OUTPUT], paths)
    tables = read_tables(paths, args)
    problem = _read_problem(tables, args)
    try:
        with progress_bar() as progress:
            matching = _solve(problem, args, [note for table in tables for note in table.notes], progress)
    except InfeasibleError as error:
        remedy = "Allow more pairs, or set --max-cost so that some may stay unmatched."
        raise InputError(f"{error.cause} {remedy}") from error

    if args.output and args.output != _STANDARD_OUTPUT:
        with replacing(args.output) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, as_rows(matching), _SEPARATORS[args.output.suffix.lower()])
    if args.plot:
        from monge.report.routes import save_plot

        save_plot(matching, problem.positions, args.plot)
    if args.output == _STANDARD_OUTPUT:
        write_csv(sys.stdout, as_rows(matching))
        for note in matching.notes:
            print(printable(note), file=sys.stderr)
    elif args.json:
        print(json.dumps(as_json(matching), allow_nan=False))
    else:
        print(as_text(matching, None if args.all else _ROUTES_SHOWN))


def _check_options(args: Namespace) -> None:
    misplaced = (
        ("pairs", "table", "row_names", "all_costs", "forbid", "ignore_case") if args.other else ("on", "id", "metric")
    )
    for name in misplaced:
        if getattr(args, name):
            needs = "one file, but two are given" if args.other else "two files of points, but one is given"
            raise InputError(f"--{name.replace('_', '-')} is for {needs}. See monge match --help.")
    if args.pairs and (args.table or args.row_names is not None):
        raise InputError("--pairs reads a list, but --table and --row-names read a table of costs. Give one of them.")
    if args.output and args.output.suffix.lower() not in _SEPARATORS:
        raise InputError(f"--output writes text, not {args.output.suffix}. End the name in .csv or .tsv.")
    if args.output == _STANDARD_OUTPUT and args.json:
        raise InputError("--json and --output - both print the answer. Give --output a file name.")
    if args.plot and args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot cannot write {args.plot}. End the name in .png, .svg or .pdf.")


def _read_problem(tables: list[Table], args: Namespace) -> Problem:
    if len(tables) == 2:
        return read_points(tables, args)
    if columns := find_pair_columns(tables[0], args):
        return read_pairs(tables[0], columns, args)
    return read_cost_table(tables[0], args)


def _solve(problem: Problem, args: Namespace, notes: list[str], progress: Progress | None) -> Matching:
    goal = {"maximize": args.maximize, "max_cost": args.max_cost, "progress": progress}
    supply = np.ones(len(problem.names[0])) if problem.supply is None else problem.supply
    demand = np.ones(len(problem.names[1])) if problem.demand is None else problem.demand
    has_masses = problem.supply is not None or problem.demand is not None
    if has_masses:
        totals = math.fsum(supply), math.fsum(demand)
        amount = None if args.max_cost is not None or math.isclose(*totals, rel_tol=1e-15) else min(totals)
        moved = transport(problem.cost, supply, demand, amount=amount, names=problem.names, **goal)
        total, rows, cols, amounts = moved.cost, moved.rows, moved.cols, moved.amounts
    else:
        assigned = assign(problem.cost, names=problem.names, **goal)
        total, rows, cols, amounts = assigned.cost, assigned.rows, assigned.cols, np.ones(len(assigned.rows))
    if not math.isfinite(total):
        raise InputError("The total is too large for a floating-point number. Scale the costs down.")
    baseline = greedy(problem.cost, problem.supply, problem.demand, **goal)
    prices = as_cost(problem.cost).at(rows, cols)
    return Matching(
        rows=Side(problem.titles[0], problem.names[0], _left_over(supply, rows, amounts)),
        cols=Side(problem.titles[1], problem.names[1], _left_over(demand, cols, amounts)),
        routes=list(map(Route, rows.tolist(), cols.tolist(), amounts.tolist(), prices.tolist())),
        cost=total,
        greedy_cost=baseline.cost,
        greedy_amount=float(baseline.amounts.sum()),
        has_masses=has_masses,
        maximize=args.maximize,
        max_cost=args.max_cost,
        cost_title=problem.cost_title or ("score" if args.maximize else "cost"),
        reading=problem.reading,
        notes=notes + problem.notes,
    )


def _left_over(masses: Floats, items: Indices, amounts: Floats) -> dict[int, float]:
    left = masses - np.bincount(items, amounts, len(masses))
    return {int(k): float(left[k]) for k in np.flatnonzero(left > 1e-12 * masses)}
