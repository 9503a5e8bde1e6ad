"""`monge translate`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.commands import Commands, new_command
from monge.cli.models import add_training_options, column_names, print_notes, resumable, training_settings
from monge.cli.reading import add_reading_options, read_tables
from monge.errors import InputError
from monge.report.terminal import printable

if TYPE_CHECKING:
    from monge.generate import Translation

_EXAMPLES = """examples:
  monge translate summer/ winter/ -o snowy/ --save seasons.monge
  monge translate old.csv new.csv --on x,y -o moved.csv
  monge translate more/ --model seasons.monge -o more-snowy/
  monge translate winter/ --model seasons.monge --backward -o thawed/
"""
_ON_THE_SHEET = 12  # images in a row
_SHEET_BANDS = 3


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
    add("--on", action="append", default=[], metavar="COLUMNS", help="the coordinates (default: all shared numbers)")
    add("--cycle", choices=["data", "code"], default="code", help="where the round trip is measured (default: code)")
    add("--json", action="store_true", help="print the answer as JSON")
    add_training_options(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files.images import holds_images, is_image_file
    from monge.generate import load, translate
    from monge.report.summaries import as_json, as_text

    if (args.target is None) == (args.model is None):
        raise InputError("Give a TARGET to learn a translation, or --model to use a saved one.")
    if (args.back or args.save or not args.output) if args.model else args.backward:
        raise InputError("--model needs -o, and takes --backward. Learning from a TARGET takes --back and --save.")
    paths = [args.source, *filter(None, [args.target])]
    kinds = {bool(path.stat()) and (holds_images(path) or is_image_file(path)) for path in paths}
    if len(kinds) > 1:
        raise InputError("One set holds images and the other does not. Give two sets of images, or two of points.")
    images = kinds.pop()
    settings = training_settings(args, args.save)
    _check(args, images, [*paths, *filter(None, [args.model])], settings["checkpoint"])
    sets = paths if images else _frames(paths, args)
    if args.model:
        model = load(args.model, device=args.device)
        if model.kind != "translation" or images != bool(model.bridge.codec):
            raise InputError(f"{args.model} is no translation of {'images' if images else 'points'}. Give one that is.")
    else:
        columns = column_names(args.on, [] if images else sets[0].names) or None
        with resumable(settings["checkpoint"]):
            model = translate(sets[0], sets[1], cycle=args.cycle, columns=columns, **settings)
    written = [args.save] if args.save else []
    if args.save:
        model.save(args.save)
    for data, output, side in zip(sets, (args.output, args.back), (int(args.backward), 1), strict=False):
        if output:
            written += (_write_images if images else _write_points)(model, data, side, output, bool(args.model))
    if args.json:
        print(json.dumps({**as_json(model), "written": list(map(str, written))}))
    else:
        wrote = f"Wrote {printable(', '.join(map(str, written)))}." if written else "To keep it, add -o or --save."
        print(wrote if args.model else f"{as_text(model)}\n\n{wrote}")


def _check(args: argparse.Namespace, images: bool, inputs: list[Path], checkpoint: Path | None) -> None:
    from monge.files import check_outputs
    from monge.files.write_frames import check_format
    from monge.files.write_images import check_target, is_array_file

    outputs = list(filter(None, [args.output, args.back]))
    for output in outputs:
        if images:
            check_target(output, inputs)
        elif not is_array_file(output):
            check_format(output)
    if images and len({path.resolve() for path in [*outputs, args.save] if path}) < len(outputs) + bool(args.save):
        raise InputError("One name is given for two outputs. Give each its own.")
    check_outputs([*outputs * (not images), *filter(None, [args.save, checkpoint])], inputs)


def _frames(paths: list[Path], args: argparse.Namespace) -> list[Any]:
    from monge.files.frames import to_frames

    tables = read_tables(paths, args)
    print_notes([note for table in tables for note in table.notes])
    return to_frames(tables)


def _write_points(model: Translation, frame: Any, side: int, output: Path, _: bool) -> list[Path]:
    from dataclasses import replace

    from monge.files.write_frames import write_frames
    from monge.files.write_images import is_array_file, write_arrays

    moved = (model.backward if side else model.forward)(frame)
    if is_array_file(output):
        names = model.forms[side].names  # type: ignore[union-attr]
        write_arrays(output, points=replace(moved.select(names), library="numpy").native())
    else:
        write_frames([moved], output)
    return [output]


def _write_images(model: Translation, source: Path, side: int, output: Path, tells: bool) -> list[Path]:
    """The sheet shows the first images, each above its translation and its round trip."""
    import numpy as np
    import torch

    from monge.files import write_images
    from monge.generate.images.canvas import as_tensor, to_bytes

    own, other = model.forms[side], model.forms[1 - side]
    images = own.read(source)  # type: ignore[union-attr]
    print_notes(images.notes * tells)
    pixels, sheet = as_tensor(images.items), write_images.sheet_for(output)
    if write_images.is_array_file(output):
        moved = np.concatenate([other.array(each) for each in model.batches(pixels, side)])  # type: ignore[union-attr]
        write_images.write_arrays(output, images=moved, labels=images.labels)
    elif output != sheet:
        each = (image for batch in model.batches(pixels, side) for image in to_bytes(batch))
        write_images.write_folder(zip(_file_names(images.names, len(pixels), source), each, strict=True), output)
    across = min(_ON_THE_SHEET, len(pixels))
    stages = [images.items[: min(len(pixels) // across, _SHEET_BANDS) * across]]
    for way in (side, 1 - side):
        stages.append(to_bytes(torch.cat(list(model.batches(as_tensor(stages[-1]), way)))))
    bands = np.stack([stage.reshape(-1, across, *own.shape) for stage in stages], axis=1)
    write_images.write_sheet(bands.reshape(-1, *own.shape), sheet, across)
    return list(dict.fromkeys([output, sheet]))


def _file_names(names: list[str] | None, count: int, source: Path) -> Iterator[str]:
    """Each keeps its name, with .png for its suffix unless two would then be the same."""
    if names is None:
        return (f"{k + 1:0{len(str(count))}}.png" for k in range(count))
    paths = [Path(name) if source.is_dir() else Path(Path(name).name) for name in names]
    clash = len({str(path.with_suffix("")).casefold() for path in paths}) < count
    return (f"{path if clash else path.with_suffix('')}.png" for path in paths)
