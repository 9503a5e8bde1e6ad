"""`monge fit`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from monge.cli.models import add_device_option, print_notes, read_frame
from monge.cli.reading import add_reading_options

_EXAMPLES = """examples:
  monge fit customers.csv -o customers.monge
  monge fit loans.csv -o loans.monge --label repaid --condition income --category zip
"""
_TYPES = {
    "category": "these numbers are names, not amounts",
    "number": "these are amounts, though they look like identifiers",
    "identifier": "never keep or copy these",
}


def add_command(commands: argparse._SubParsersAction) -> None:  # type: ignore[type-arg]
    parser: argparse.ArgumentParser = commands.add_parser(
        "fit",
        help="learn to draw new rows like those of a table, and to score rows",
        usage="%(prog)s FILE [-o MODEL] [options]",
        description="Learn to draw new rows like those of a table, and to score rows.\n"
        "After an interruption, the same command goes on where it stopped.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table: CSV, Excel, Parquet or NumPy")
    add("-o", "--output", type=Path, metavar="MODEL", help="the model file (default: FILE's name with .monge)")
    add("--json", action="store_true", help="print the answer as JSON")

    add = parser.add_argument_group("columns (COLUMNS are separated by commas)").add_argument
    add("--label", "--labels", metavar="COLUMN", help="the classes that `monge score` gives chances for")
    add("--condition", action="append", default=[], metavar="COLUMNS", help="numbers to be given when sampling")
    for role, meaning in _TYPES.items():
        add(f"--{role}", action="append", default=[], metavar="COLUMNS", help=meaning)

    add = parser.add_argument_group("training").add_argument
    add("--seconds", type=float, default=300.0, metavar="N", help="the most time to take (default: 300)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_device_option(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.generate import fit
    from monge.report.model import as_json, as_text
    from monge.report.terminal import printable

    output = args.output or Path(f"{Path(args.file.name.removesuffix('.gz')).stem}.monge")
    if not args.output and output.exists():
        raise ValueError(f"{output} exists already. Name it with -o to replace it, or name another file.")
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_outputs([output, checkpoint], [args.file])
    frame, notes = read_frame(args.file, args)
    print_notes(notes)
    types: dict[str, Any] = {name: role for role in _TYPES for name in _names(getattr(args, role), frame.names)}
    settings = {"seed": args.seed, "seconds": args.seconds, "checkpoint": checkpoint, "device": args.device}
    try:
        model = fit(frame, args.label, conditions=_names(args.condition, frame.names), types=types, **settings)
    except KeyboardInterrupt:
        if checkpoint.exists():
            print_notes([f"Stopped. The same command goes on from {checkpoint}."])
        raise
    model.save(output)
    if args.json:
        print(json.dumps({"model": str(output), **as_json(model)}))
    else:
        print(f"{as_text(model)}\n\nWrote {printable(str(output))}.")


def _names(given: list[str], known: list[str]) -> list[str]:
    return [name for text in given for name in (map(str.strip, text.split(",")) if text not in known else [text])]
