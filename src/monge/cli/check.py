"""`monge check`: hold a table against saved rules."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from monge.cli.commands import Commands, new_command
from monge.cli.reading import add_reading_options, reading_options
from monge.errors import InputError


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "check",
        _run,
        help="list the rows that break saved rules",
        usage="%(prog)s FILE --rules JSON [options]",
        description="List the rows that break the rules saved by monge inspect --save. "
        "The exit status is 1 if a row breaks a rule, or if the table lacks a column that a rule needs. "
        "It is 2 if nothing can be checked.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the table to check")
    add("--rules", type=Path, required=True, metavar="JSON", help="the rule file")
    add("--json", action="store_true", help="print the answer as JSON")
    add("--all", action="store_true", help="print every row, not only the first 10 for each rule")
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> int:
    from monge.report.rules import check_as_json, check_as_text
    from monge.structure.checking import Rules

    rules = Rules.load(args.rules)
    if not rules.rules:  # such a gate could never close
        raise InputError(f"{args.rules} has no rules to check. Inspect a table with more rows, or write some in it.")
    check = rules.check(args.file, **reading_options(args))
    print(json.dumps(check_as_json(check), allow_nan=False) if args.json else check_as_text(check, args.all))
    return 0 if check.ok else 1
