"""`monge check`: hold a table against saved rules."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path

from monge.cli.commands import Commands, new_command
from monge.cli.reading import add_reading_options, read_tables
from monge.errors import InputError
from monge.report.terminal import printable


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "check",
        _run,
        help="list the rows that break saved rules",
        usage="%(prog)s FILE --rules JSON [options]",
        description="List the rows that break the rules saved by monge inspect --save. "
        "The exit status is 1 if a row breaks a rule, or if the table lacks a column that a rule needs.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the table to check")
    add("--rules", type=Path, required=True, metavar="JSON", help="the rule file")
    add("--json", action="store_true", help="print the answer as JSON")
    add("--all", action="store_true", help="print every row, not only the first 10 for each rule")
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> int:
    from monge.files.frames import to_frame
    from monge.report.rules import check_as_json, check_as_text
    from monge.structure.checking import Rules
    from monge.table.names import fold

    rules = Rules.load(args.rules)
    (table,) = read_tables([args.file], args)
    # A column whose name differs only in letter case or spacing is the same column.
    absent = {fold(name): name for name in rules.types if name not in table.names}
    saved = {name: name if name in rules.types else absent.pop(fold(name), name) for name in table.names}
    used = {name for rule in rules.rules for name in rule.columns}
    frame = to_frame(table, {name: rules.types[known] if known in used else "text" for name, known in saved.items()})
    check = rules.check(replace(frame, columns=[replace(column, name=saved[column.name]) for column in frame]))
    if check.skipped and len(check.skipped) == len(rules.rules):
        name, fault = next(iter(check.unusable.items()))
        raise InputError(f"No rule can be checked on {table.source}: column {name!r} {fault}. Is it the right file?")
    if args.json:
        print(json.dumps(check_as_json(check) | {"notes": table.notes}, allow_nan=False))
    else:
        print(check_as_text(check, args.all), *map(printable, table.notes), sep="\n")
    return 0 if check.ok else 1
