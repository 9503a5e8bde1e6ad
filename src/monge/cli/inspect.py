"""`monge inspect`: the rules of a table, and the dimension of points or images."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.commands import Commands, new_command
from monge.cli.reading import add_reading_options, read_tables
from monge.errors import InputError
from monge.progress import Progress, progress_bar
from monge.report.terminal import printable

if TYPE_CHECKING:
    from monge.structure.inspection import Inspection

_ENDINGS = {"save": (".json",), "report": (".html", ".htm"), "plot": (".png", ".svg", ".pdf")}
_IMAGE_SIDE = 32
_EXAMPLES = """examples:
  monge inspect sales.csv                       rules, exceptions and degrees of freedom
  monge inspect sales.csv --save rules.json     for monge check
  monge inspect vectors.npy --plot scales.png   the intrinsic dimension too, at each scale
  monge inspect photos/                         the dimension of a folder of images
"""


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "inspect",
        _run,
        help="find a table's rules and how many numbers it really has",
        usage="%(prog)s FILE [options]",
        description="Find the rules that a table keeps, the rows that break them, and how many numbers it really has.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a table, an array, or a folder of images")
    add("--dimension", action="store_true", help="also estimate the intrinsic dimension of the numbers")
    add("--no-rules", action="store_true", help="estimate only the dimension")
    add = parser.add_argument_group("output").add_argument
    add("--save", type=Path, metavar="JSON", help="save the rules, for monge check")
    add("--report", type=Path, metavar="HTML", help="write the rules as one offline page")
    add("--plot", type=Path, metavar="IMAGE", help="draw the dimension at each scale to a .png, .svg or .pdf file")
    add("--json", action="store_true", help="print the answer as JSON")
    add("--all", action="store_true", help="print every exception, and the lookups that follow from the rules")
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.files.images import holds_images
    from monge.report import dimension as dimension_view
    from monge.report import rules as rules_view

    for option, endings in _ENDINGS.items():
        if (path := getattr(args, option)) and path.suffix.lower() not in endings:
            raise InputError(f"--{option} cannot write {path}. End the name in {' or '.join(endings)}.")
    check_outputs([path for option in _ENDINGS if (path := getattr(args, option))], [args.file])
    is_images = str(args.file) != "-" and args.file.stat() and holds_images(args.file)
    if (args.save or args.report) and (is_images or args.no_rules):
        cause = f"{args.file} holds images, which have none" if is_images else "--no-rules skips them"
        raise InputError(f"--save and --report write rules, but {cause}. Use --plot or --json for the dimension.")

    with progress_bar() as progress:
        data, notes = _read_images(args.file, progress) if is_images else _read_table(args)
        found = None if is_images or args.no_rules else _inspect(data, progress)
    answer, texts = ({}, []) if found is None else (rules_view.as_json(found), [rules_view.as_text(found, args.all)])
    if found is None or args.dimension or args.plot:
        from monge.structure.dimension import dimension

        try:
            measured = dimension(data)
        except ValueError as error:
            raise InputError(str(error).replace("`x`", str(args.file))) from error
        answer["dimension"] = dimension_view.as_json(measured)
        texts.append(dimension_view.as_text(measured))
        if args.plot:
            dimension_view.save_plot(measured, args.plot)
    if found is not None and args.save:
        found.save(args.save)
    if found is not None and args.report:
        found.save_report(args.report, title=args.file.name)
    texts += ["\n".join(map(printable, notes))] if notes else []
    print(json.dumps(answer | {"notes": notes}, allow_nan=False) if args.json else "\n\n".join(texts))


def _read_table(args: argparse.Namespace) -> tuple[Any, list[str]]:
    from monge.files.frames import to_frame

    (table,) = read_tables([args.file], args)
    return to_frame(table), table.notes


def _read_images(path: Path, progress: Progress | None) -> tuple[Any, list[str]]:
    from monge.files.images import convert_images, find_images, resized

    images = find_images(path)
    if not path.is_dir():
        return images.items, images.notes
    images = convert_images(images, resized(_IMAGE_SIDE, _IMAGE_SIDE), progress)
    return images.items, [*images.notes, f"Images were measured at {_IMAGE_SIDE} × {_IMAGE_SIDE} pixels."]


def _inspect(frame: Any, progress: Progress | None) -> Inspection:
    from monge.structure.inspection import check_width, inspect

    check_width(frame, "Give fewer, or --no-rules for the dimension alone.")
    return inspect(frame, progress=progress)
