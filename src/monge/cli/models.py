"""What `monge fit`, `sample` and `score` share."""

from __future__ import annotations

import argparse
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.reading import read_tables
from monge.report.terminal import printable

if TYPE_CHECKING:
    from monge.arrays.frames import Frame
    from monge.generate import TableModel


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"monge: {printable(note)}", file=sys.stderr)


def read_frame(path: Path, args: argparse.Namespace, model: TableModel | None = None) -> tuple[Frame, list[str]]:
    """A file's table, with the model's types if there is one, and what the reader has to say about it."""
    from monge.files.frames import to_frame

    (table,) = read_tables([path], args)
    formats = model.codec.formats if model else {}
    kinds = {name: shape.like.kind for name, shape in formats.items() if shape.role != "identifier"}
    return to_frame(table, kinds), table.notes


def parse_cell(text: str, model: TableModel, name: str) -> Any:
    """An argument as a value of this column. Nothing at all is a gap."""
    kind = model.codec.formats[name].like.kind
    if not text or kind in ("text", "duration"):
        return text or None
    try:
        if kind == "boolean":
            return {"true": True, "false": False}[text.strip().lower()]
        if kind == "time":
            text = text.strip()  # a year or a month stands for its first day
            return datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
        return int(text) if text.strip().lstrip("-").isdecimal() else float(text)
    except (KeyError, ValueError):
        wanted = {"boolean": "true or false", "time": "a date such as 2024-03-31"}.get(kind, "a number")
        raise ValueError(f"Column {name!r} takes {wanted}, and {text!r} is not.") from None
