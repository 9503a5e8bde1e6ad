"""`monge translate`."""

import argparse
import json
from pathlib import Path
from typing import Any

from monge.cli.commands import Commands, new_command
from monge.cli.models import add_training_options, print_notes, resumable, training_settings
from monge.cli.reading import add_reading_options, add_type_options, reading_options, type_options
from monge.errors import InputError
from monge.report.terminal import printable

_EXAMPLES = """examples:
  monge translate summer/ winter/ -o snowy/ --save seasons.monge
  monge translate old.csv new.csv --on x,y -o moved.csv
  monge translate more/ --model seasons.monge -o more-snowy/
  monge translate winter/ --model seasons.monge --backward -o thawed/
"""


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "translate",
        _run,
        help="turn one unpaired set into another, and back",
        usage="%(prog)s SOURCE TARGET [-o OUTPUT] [options]\n       %(prog)s SOURCE --model MODEL -o OUTPUT [options]",
        description="Learn to turn points or images of one set into those of another, and back.\n"
        "Give two tables of points, two NumPy files, or two folders of images.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE")
    add("target", type=Path, nargs="?", metavar="TARGET")
    add("-o", "--output", type=Path, help="SOURCE translated: a table, or a new folder, .npz file or .png sheet")
    add("--back", type=Path, metavar="OUTPUT", help="TARGET translated back")
    add("--save", type=Path, metavar="MODEL", help="keep the translation, for --model")
    add("--model", type=Path, metavar="MODEL", help="use a saved translation, and learn none")
    add("--backward", action="store_true", help="with --model: SOURCE is like the set that was the target")
    add("--on", action="append", metavar="COLUMNS", help="the coordinates (default: all shared numbers)")
    add("--cycle", choices=["data", "code"], help="where the round trip is measured (default: code)")
    add("--json", action="store_true", help="print the answer as JSON")
    add_training_options(parser)
    add_type_options(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files.write_images import sheet_for
    from monge.report.summaries import as_json, as_text

    if (args.target is None) == (args.model is None):
        raise InputError("Give a TARGET to learn a translation, or --model to use a saved one.")
    translation = _use_saved(args) if args.model else _learn(args)
    paths = [args.save]
    for output in filter(None, [args.output, args.back]):
        paths += [output, sheet_for(output)] if translation.bridge.codec else [output]
    written = [str(path) for path in dict.fromkeys(paths) if path]
    if args.json:
        print(json.dumps({**as_json(translation), "written": written}))
    else:
        wrote = f"Wrote {printable(', '.join(written))}." if written else "To keep it, add -o or --save."
        print(wrote if args.model else f"{as_text(translation)}\n\n{wrote}")


def _learn(args: argparse.Namespace) -> Any:
    from monge.generate import translate

    if args.backward:
        raise InputError("--backward is for --model. To translate the TARGET back, give --back.")
    options: dict[str, Any] = {**training_settings(args, args.save), **reading_options(args)}
    options |= {"cycle": args.cycle or "code", "columns": args.on, "types": type_options(args)}
    with resumable(options["checkpoint"]):
        return translate(args.source, args.target, output=args.output, back=args.back, save=args.save, **options)


def _use_saved(args: argparse.Namespace) -> Any:
    from monge.files import check_outputs
    from monge.generate import load

    for_learning = [args.back, args.save, args.on, args.cycle, args.size, args.seconds, args.steps, type_options(args)]
    if any(for_learning) or not args.output:
        raise InputError("--model needs -o, and takes --backward. The options for learning need a TARGET.")
    if args.output.is_file():
        check_outputs([args.output], [args.model])
    translation = load(args.model, device=args.device)
    if translation.kind != "translation":
        raise InputError(f"{args.model} is no translation. Give one that --save wrote.")
    print_notes(translation.write(args.source, args.output, backward=args.backward, **reading_options(args)))
    return translation
