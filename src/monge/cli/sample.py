"""`monge sample`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.models import add_device_option, parse_cell, print_notes, read_frame
from monge.cli.reading import add_reading_options

if TYPE_CHECKING:
    from monge.generate import TableModel

_EXAMPLES = """examples:
  monge sample customers.monge -n 10000 -o synthetic.csv
  monge sample customers.monge --given plan=free,trial --given age=30..45
  monge sample customers.monge --conditions wanted.csv -o filled.csv     a row for each row
"""
_ON_SCREEN = 10


def add_command(commands: argparse._SubParsersAction) -> None:  # type: ignore[type-arg]
    parser: argparse.ArgumentParser = commands.add_parser(
        "sample",
        help="draw new rows from a model",
        usage="%(prog)s MODEL [-n N] [-o FILE] [options]",
        description="Draw new rows from a model that `monge fit` wrote.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-n", "--rows", type=int, metavar="N", help=f"default: as many as the table had, or {_ON_SCREEN} without -o")
    add(
        "-o", "--output", type=Path, metavar="FILE", help=".csv, .csv.gz, .tsv or .parquet (default: CSV on the screen)"
    )
    wish = "a label, COLUMN=VALUE, COLUMN=A,B for either, COLUMN=LOW..HIGH, or COLUMN= for a gap; may be repeated"
    add("--given", action="append", default=[], metavar="WISH", help=wish)
    add("--conditions", type=Path, metavar="FILE", help="a table of some columns: draw one row for each of its rows")
    add("--seed", type=int, metavar="N", help="to draw the same rows again")
    add("--json", action="store_true", help="print the answer as JSON, with the rows if there is no -o")
    add_device_option(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.files.write_frames import check_format, write_frames
    from monge.generate import load
    from monge.report.model import records
    from monge.report.rules import counted
    from monge.report.terminal import printable, progress_bar

    output = None if str(args.output) == "-" else args.output
    if output:
        check_format(output)
        check_outputs([output], [args.model, *filter(None, [args.conditions])])
    model = load(args.model, device=args.device)
    wishes = [_wish(text, model) for text in args.given]
    usual = model.training["rows"] + model.training["held_out"] if args.output else _ON_SCREEN
    if args.conditions:
        table, notes = read_frame(args.conditions, args, model)
        print_notes(notes)
        wishes, usual = wishes + [(column.name, column) for column in table], len(table)
    names = [name for name, _ in wishes]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Column {twice[0]!r} is given twice. Give it once, as A,B for either or LOW..HIGH.")
    n = usual if args.rows is None else args.rows
    with progress_bar() as progress:
        frames = model.chunks(n, given=dict(wishes), seed=args.seed, progress=progress if output else None)
        if args.json and not output:
            print(json.dumps({"count": n, "rows": [row for frame in frames for row in records(frame)]}))
            return
        write_frames(frames, output or Path("-"))
    if args.json:
        print(json.dumps({"count": n, "output": str(output)}))
    elif output:
        print(f"Wrote {counted(n, 'row')} to {printable(str(output))}.")


def _wish(text: str, model: TableModel) -> tuple[str, Any]:
    """Names and categories may themselves hold =, commas or dots, so known ones are looked for first."""
    from monge.generate.tables.wishes import find_name

    formats = model.codec.formats
    if named := [name for name in formats if text.startswith(f"{name}=")]:
        name = max(named, key=len)
        text = text[len(name) + 1 :]
    elif model.label and ("=" not in text or text in model.labels):
        name = model.label
    elif "=" in text:
        name, _, text = map(str.strip, text.partition("="))
        find_name(formats, name, "model")
    else:
        raise ValueError(f"--given {text} names no column, and the model has no labels. Write COLUMN=VALUE.")
    if formats[name].like.kind != "text" and ".." in text:
        return name, tuple(parse_cell(end, model, name) for end in text.split("..", 1))
    if "," in text and text not in formats[name].like.cells():
        return name, [parse_cell(each, model, name) for each in text.split(",")]
    return name, parse_cell(text, model, name)
