"""The options for reading files, which every command shares."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monge.files import Table

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def add_reading_options(parser: argparse.ArgumentParser, *, typed: bool = True) -> None:
    """Add the options; `typed` is for commands that give every column a type."""
    group = parser.add_argument_group("reading files (needed only when a message asks for one)")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="the first row holds column names")
    group.add_argument("--sheet", action="append", metavar="NAME", help="sheet, or array of an .npz; twice for two")
    group.add_argument("--skip", type=int, metavar="N", help="number of rows above the table")
    group.add_argument("--separator", type=_separator, metavar="CHAR", help="between cells: a character, tab or space")
    group.add_argument("--decimal", choices=_DECIMALS, metavar="point|comma", help="the decimal mark")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="of text files (default: utf-8)")
    parser.set_defaults(dates=None, gap=[], as_text=[])
    if typed:
        group.add_argument("--dates", choices=["dmy", "mdy", "ymd"], help="the order of day, month and year")
        group.add_argument("--gap", action="append", metavar="WORD", help="a cell that marks a gap; may be repeated")
        group.add_argument("--as-text", action="append", metavar="COLUMN", help="keep as written; may be repeated")


def for_each_file(values: list[str] | None, option: str, count: int) -> list[str | None]:
    """Spread an option that is given once for all files, or once for each."""
    if values and len(values) not in (1, count):
        raise ValueError(f"{option} is given {len(values)} times. Give it once, or once for each file.")
    return [values[k % len(values)] if values else None for k in range(count)]


def read_tables(paths: list[Path], args: argparse.Namespace) -> list[Table]:
    from monge.files import ReadOptions, read_table

    decimal = _DECIMALS.get(args.decimal)
    typing = args.dates, tuple(args.gap), tuple(args.as_text)
    return [
        read_table(path, ReadOptions(args.separator, decimal, args.encoding, sheet, args.skip, args.header, *typing))
        for path, sheet in zip(paths, for_each_file(args.sheet, "--sheet", len(paths)), strict=True)
    ]


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text.lower(), text)
    if len(separator) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return separator
