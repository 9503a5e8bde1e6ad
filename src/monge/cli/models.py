"""What `monge fit`, `sample`, `score` and `translate` share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monge.report.terminal import printable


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


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"monge: {printable(note)}", file=sys.stderr)
