"""`monge match`."""

import argparse
import json
import math
import sys
from contextlib import suppress
from inspect import signature
from pathlib import Path

from monge.cli.commands import Commands, new_command
from monge.cli.reading import add_reading_options, reading_options
from monge.errors import InputError
from monge.progress import progress_bar
from monge.report.terminal import printable

_STANDARD_OUTPUT = Path("-")
_METRICS = ["euclidean", "sqeuclidean", "cityblock", "cosine", "haversine"]
_EXAMPLES = """examples:
  monge match minutes.csv                               a table of costs
  monge match offers.csv --pairs driver,job,minutes     a list of allowed pairs
  monge match taxis.csv riders.csv --on x,y --id name   two tables of points
  monge match depots.csv shops.csv --supply stock --demand order --plot routes.png
"""


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "match",
        _run,
        help="find who goes to whom at the least total cost",
        usage="%(prog)s FILE [OTHER] [options]",
        description="Find who goes to whom at the least total cost.\n"
        "Files may be CSV (also gzipped), TSV, JSON, Excel, Parquet or NumPy.",
        examples=_EXAMPLES,
    )
    switch = argparse.BooleanOptionalAction
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table of costs, a list of allowed pairs, or a table of points")
    add("other", type=Path, metavar="OTHER", nargs="?", help="the points to match those of FILE with")

    add = parser.add_argument_group("the goal").add_argument
    add("--maximize", action="store_true", help="the numbers are scores: find the highest total")
    add("--max-cost", type=_limit, metavar="LIMIT", help="leave unmatched rather than pay more (or score less)")
    add("--supply", metavar="COLUMN", help="how much each item of FILE has")
    add("--demand", metavar="COLUMN", help="how much each item of OTHER takes; a row, in a table of costs")

    add = parser.add_argument_group("one file").add_argument
    add("--pairs", metavar="FROM,TO,COST", help="the columns of a list of allowed pairs")
    add("--table", dest="cost_table", action="store_true", help="the file is a table of costs")
    add("--row-names", action=switch, help="the first column of a table of costs holds names")
    add("--all-costs", action="store_true", help="no other row or column holds supplies, demands, limits or totals")
    add("--forbid", action="append", default=[], metavar="TEXT", help="a cost written so forbids its pair")
    add("--ignore-case", action=switch, help="Ann and ANN in a list of pairs are the same")

    add = parser.add_argument_group("two files (give --on or --id twice if their columns differ)").add_argument
    add("--on", action="append", nargs=1, metavar="X,Y", help="the coordinate columns")
    add("--id", action="append", metavar="COLUMN", help="the column of names")
    add("--metric", type=str.lower, choices=_METRICS, help="default: haversine (km) for lat and lon, else euclidean")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="save every match as .csv or .parquet; - prints it")
    add("--json", action="store_true", help="print the answer as JSON")
    add("--plot", type=Path, metavar="IMAGE", help="draw the routes to a .png, .svg or .pdf file")
    add("--all", action="store_true", help="print every match, not only the first 20")
    add_reading_options(parser, typed=False)


def _limit(text: str) -> float:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if math.isfinite(limit := float(text)):
            return limit
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number such as 12 or 0.5")


def _run(args: argparse.Namespace) -> None:
    from monge.matching import match

    _check_outputs(args)
    options = {name: getattr(args, name) for name in signature(match).parameters if name in args}
    with progress_bar() as progress:
        matching = match(args.file, **options, progress=progress, **reading_options(args))
    if args.plot:
        matching.save_plot(args.plot)
    if args.output:
        matching.save(args.output)
    if args.output == _STANDARD_OUTPUT:
        print(*map(printable, matching.notes), sep="\n", file=sys.stderr)
    elif args.json:
        print(json.dumps(matching.to_json(), allow_nan=False))
    else:
        print(matching.to_text(None) if args.all else matching)


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse an output before the work, which may be long."""
    from monge.matching.result import check_plot_output, check_table_output

    inputs = [path for path in (args.file, args.other) if path]
    if args.output == _STANDARD_OUTPUT and args.json:
        raise InputError("--json and --output - both print the answer. Give --output a file name.")
    if args.output:
        check_table_output(args.output, inputs)
    if args.plot:
        check_plot_output(args.plot, inputs)
