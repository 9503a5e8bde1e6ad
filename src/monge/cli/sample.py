"""`monge sample`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.commands import Commands, new_command
from monge.cli.models import add_device_option, print_notes
from monge.cli.reading import add_reading_options, reading_options
from monge.errors import InputError, option

if TYPE_CHECKING:
    from monge.generate import TableModel

_EXAMPLES = """examples:
  monge sample customers.monge -n 10000 -o synthetic.csv
  monge sample customers.monge --given plan=free,trial --given age=30..45
  monge sample customers.monge --conditions wanted.csv -o filled.csv     a row for each row
  monge sample digits.monge -n 100 -o sevens/ --given 7                  images, and sevens.sheet.png
  monge sample digits.monge -o bold.png --given "a thick 3, upright"     a contact sheet alone
  monge sample digits.monge -o like/ --given mine.png                    variations of an image
"""
_ON_SCREEN, _IMAGES = 10, 100


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "sample",
        _run,
        help="draw new rows or images from a model",
        usage="%(prog)s MODEL [-n N] [-o OUTPUT] [options]",
        description="Draw new rows or images from a model that `monge fit` wrote.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    usual = f"default: as many as the table had, or {_ON_SCREEN} without -o; {_IMAGES} images"
    add("-n", "--rows", type=int, metavar="N", help=usual)
    kinds = ".csv, .csv.gz, .tsv or .parquet (default: CSV on the screen); for images, a new folder, .npz, .npy or .png"
    add("-o", "--output", type=Path, help=kinds)
    forms = (
        "a label, COLUMN=VALUE, COLUMN=A,B for either, COLUMN=LOW..HIGH, or COLUMN= for a gap; for images, a label, "
        "a text or an image's file; may be repeated"
    )
    add("--given", action="append", default=[], metavar="CONDITION", help=forms)
    add("--conditions", type=Path, metavar="FILE", help="a table of some columns: draw one row for each of its rows")
    add("--likeness", type=float, metavar="SHARE", help="to a given image, from 0 to 1 (default: 0.85)")
    add("--seed", type=int, metavar="N", help="to draw the same again")
    add("--json", action="store_true", help="print the answer as JSON, with the rows if there is no -o")
    add_device_option(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files.images import is_image_file
    from monge.generate import load

    model = load(args.model, device=args.device)
    if model.kind == "translation":
        raise InputError(f"{args.model} is a translation, and draws nothing. Use it with `monge translate --model`.")
    if args.conditions and model.kind != "table":
        raise InputError("--conditions is for the default model of a table. Use --given.")
    if args.likeness is not None and not (model.kind == "images" and any(map(is_image_file, args.given))):
        raise InputError("--likeness is for variations of an image. Name one with --given, or leave it out.")
    if (reading := reading_options(args)) and not args.conditions:
        raise InputError(f"{option(next(iter(reading)))} is for a file of conditions. Give one, or leave it out.")
    if (args.seed or 0) < 0:
        raise InputError(f"--seed is {args.seed}. Give a number from 0 up.")
    if model.kind != "table" and len(model.form.shape) == 3:
        _images(model, args)
    else:
        _rows(model, args)


def _images(model: Any, args: argparse.Namespace) -> None:
    from monge.files.images import is_image_file
    from monge.files.write_images import check_target, sheet_for
    from monge.progress import progress_bar
    from monge.report.rules import counted
    from monge.report.terminal import printable

    output = args.output or Path(f"{args.model.stem}-samples")
    n = _IMAGES if args.rows is None else args.rows
    check_target(output, [args.model, *map(Path, filter(is_image_file, args.given))])
    options = {} if args.likeness is None else {"likeness": args.likeness}
    with progress_bar() as progress:
        model.sample_to(output, n, given=_in_turn(args.given, n), seed=args.seed, progress=progress, **options)
    if unknown := [word for text in args.given if model.kind == "images" for word in model.unknown_words(text)]:
        print_notes([f"The captions have nothing like these words, which have little effect: {', '.join(unknown)}."])
    sheet = sheet_for(output)
    if args.json:
        print(json.dumps({"count": n, "output": str(output), "sheet": str(sheet)}))
    elif sheet == output:
        print(f"Wrote a contact sheet of {counted(min(n, _IMAGES), 'image')} to {printable(str(sheet))}.")
    else:
        print(printable(f"Wrote {counted(n, 'image')} to {output}, and a contact sheet to {sheet}."))


def _in_turn(given: list[str], n: int) -> Any:
    """Several conditions share the samples equally."""
    return [given[k % len(given)] for k in range(n)] if len(given) > 1 and n > 0 else next(iter(given), None)


def _rows(model: Any, args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.files.write_frames import check_format, write_frames
    from monge.progress import progress_bar
    from monge.report.model import records
    from monge.report.rules import counted
    from monge.report.terminal import printable

    output = None if str(args.output) == "-" else args.output
    if output:
        check_format(output)
        check_outputs([output], [args.model, *filter(None, [args.conditions])])
    given = _conditions(model, args) if model.kind == "table" else {}
    if args.rows is not None:
        n = args.rows
    elif args.conditions:
        n = len(next(reversed(given.values())))
    else:
        n = model.training["rows"] + model.training["held_out"] if args.output else _ON_SCREEN
    with progress_bar() as progress:
        if model.kind == "table":
            frames = model.chunks(n, given=given, seed=args.seed, progress=progress if output else None)
        else:
            labels = [text.removeprefix(f"{model.form.label}=") for text in args.given]
            frames = model.chunks(n, given=_in_turn(labels, n), seed=args.seed)
        if args.json and not output:
            print(json.dumps({"count": n, "rows": [row for frame in frames for row in records(frame)]}))
            return
        write_frames(frames, output or Path("-"))
    if args.json:
        print(json.dumps({"count": n, "output": str(output)}))
    elif output:
        print(f"Wrote {counted(n, 'row')} to {printable(str(output))}.")


def _conditions(model: TableModel, args: argparse.Namespace) -> dict[str, Any]:
    """Those of --given, and then the columns of --conditions."""
    given = [_parsed(text, model) for text in args.given]
    if args.conditions:
        table = model.read(args.conditions, **reading_options(args))
        print_notes(table.notes)
        given += [(column.name, column) for column in table]
    names = [name for name, _ in given]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} is given twice. Give it once, as A,B for either or LOW..HIGH.")
    return dict(given)


def _parsed(text: str, model: TableModel) -> tuple[str, Any]:
    """Names and categories may themselves hold =, commas or dots, so known ones are looked for first."""
    from monge.table.names import find_column
    from monge.table.parsing import read_cell

    if named := [name for name in model.formats if text.startswith(f"{name}=")]:
        name = max(named, key=len)
        text = text.removeprefix(f"{name}=")
    elif model.label and ("=" not in text or text in model.labels):
        name = model.label
    elif "=" in text:
        name, _, text = map(str.strip, text.partition("="))
        name = find_column(model.formats, name, "The model")
    else:
        raise InputError(f"--given {text} names no column, and the model has no labels. Write COLUMN=VALUE.")
    like = model.formats[name].like
    if like.kind != "text" and ".." in text:
        return name, tuple(read_cell(end, like.kind, name) for end in text.split("..", 1))
    if "," in text and text not in like.cells():
        return name, [read_cell(each, like.kind, name) for each in text.split(",")]
    return name, read_cell(text, like.kind, name)
