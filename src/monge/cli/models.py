"""What `monge fit`, `sample`, `score` and `translate` share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.reading import read_tables
from monge.errors import InputError
from monge.report.terminal import printable

if TYPE_CHECKING:
    from monge.generate import TableModel
    from monge.table.frame import Frame


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="NAME", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add(
        "--size", type=_size, metavar="N|WxH", help="of images: the longer side, or both (default: their own, up to 64)"
    )
    add("--seconds", type=float, metavar="N", help="the most time to take (default: 300, or 1200 for images)")
    add("--steps", type=int, metavar="N", help="the most steps for each network (default: grows with the data)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_device_option(parser)


def _size(text: str) -> int | tuple[int, int]:
    width, *heights = sides = text.lower().replace("×", "x").split("x")
    if len(heights) > 1 or not all(side.strip().isdecimal() for side in sides):
        raise argparse.ArgumentTypeError(f"{text!r} is no size such as 48 or 64x48")
    return (int(heights[0]), int(width)) if heights else int(width)


def training_settings(args: argparse.Namespace, model: Path | None) -> dict[str, Any]:
    settings = {name: getattr(args, name) for name in ("size", "seconds", "steps", "seed", "device")}
    return settings | {"checkpoint": model and model.with_name(f"{model.name}.checkpoint")}


@contextmanager
def resumable(checkpoint: Path | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            print_notes([f"Stopped. The same command goes on from {checkpoint}."])
        raise


def column_names(given: list[str], known: list[str]) -> list[str]:
    return [name for text in given for name in (map(str.strip, text.split(",")) if text not in known else [text])]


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
        raise InputError(f"Column {name!r} takes {wanted}, and {text!r} is not.") from None
