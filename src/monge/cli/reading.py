"""The options for reading files, which every command shares."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monge.files import Table

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files (needed only when a message asks for one)")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="the first row holds column names")
    group.add_argument("--sheet", action="append", metavar="NAME", help="sheet, or array of an .npz; twice for two")
    group.add_argument("--skip", type=int, metavar="N", help="number of rows above the table")
    group.add_argument("--separator", type=_separator, metavar="CHAR", help="between cells: a character, tab or space")
    group.add_argument("--decimal", choices=_DECIMALS, metavar="point|comma", help="the decimal mark")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="of text files (default: utf-8)")


def for_each_file(values: list[str] | None, option: str, count: int) -> list[str | None]:
    """Spread an option that is given once for all files, or once for each."""
    if values and len(values) not in (1, count):
        raise ValueError(f"{option} is given {len(values)} times. Give it once, or once for each file.")
    return [values[k % len(values)] if values else None for k in range(count)]


def read_tables(paths: list[Path], args: argparse.Namespace) -> list[Table]:
    from monge.files import ReadOptions, read_table

    decimal = _DECIMALS.get(args.decimal)
    return [
        read_table(path, ReadOptions(args.separator, decimal, args.encoding, sheet, args.skip, args.header))
        for path, sheet in zip(paths, for_each_file(args.sheet, "--sheet", len(paths)), strict=True)
    ]


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text.lower(), text)
    if len(separator) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return separator
