"""`monge score`."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.commands import Commands, new_command
from monge.cli.models import add_device_option, print_notes
from monge.cli.reading import add_reading_options, reading_options
from monge.errors import InputError, option

if TYPE_CHECKING:
    from monge.files.images import Images
    from monge.table.frame import Frame

_EXAMPLES = """examples:
  monge score loans.monge today.csv -o scored.csv
  monge score loans.monge today.csv --prior no=0.1 --alpha 0.001
  monge score digits.monge scans/ -o scored.csv
"""


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "score",
        _run,
        help="give rows or images a density and a label, and flag strangers",
        usage="%(prog)s MODEL DATA [-o FILE] [options]",
        description="Give each row or image its density and likeliest label, and flag those unlike the training data.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("file", type=Path, metavar="DATA", help="a table; or a folder of images, a NumPy file or one image")
    add("-o", "--output", type=Path, metavar="FILE", help="the rows with their scores; - for standard output")
    add("--prior", action="append", default=[], metavar="LABEL=SHARE", help="in place of its share in training")
    add("--alpha", type=float, default=0.01, metavar="P", help="the share of ordinary rows to flag (default: 0.01)")
    add("--json", action="store_true", help="print the answer as JSON, with every row's scores if there is no -o")
    add_device_option(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.files.write_frames import check_format, write_frames
    from monge.generate import load
    from monge.progress import progress_bar
    from monge.report.model import records, scores_as_json, scores_as_text
    from monge.report.terminal import printable

    piped = str(args.output) == "-"
    if piped and args.json:
        raise InputError("--json and -o - would both write to standard output. Give one of them.")
    if args.output and not piped:
        check_format(args.output)
        check_outputs([args.output], [args.model, args.file])
    model = load(args.model, device=args.device)
    if model.kind == "gan" or model.kind == "translation":
        raise InputError(f"{args.model} has no densities. Score with a model that `monge fit` wrote by default.")
    prior = dict(_share(text, model) for text in args.prior) or None
    are_images = model.kind == "images"
    reading = reading_options(args)
    if are_images and reading:
        raise InputError(f"{option(next(iter(reading)))} is for tables, and the model scores images. Leave it out.")
    with progress_bar() as progress:
        if model.kind == "images":
            images = model.form.read(args.file, progress)
            frame = _listing(images, model)
            scores = replace(model.score(images, prior=prior, alpha=args.alpha), index=frame.index)
        else:
            frame = model.read(args.file, **reading)
            scores = model.score(frame, prior=prior, alpha=args.alpha, progress=progress)
    print_notes(frame.notes)
    if args.output:
        own = [replace(each, name=f"{each.name} (input)") if each.name in scores else each for each in frame]
        write_frames([replace(frame, columns=[*own, *scores])], args.output)
    summary = scores_as_json(scores, frame, model.label if model.kind == "table" else "label", args.alpha)
    if args.json and args.output:
        print(json.dumps(summary | {"output": str(args.output)}))
    elif args.json:
        named = replace(scores, columns=[frame["image"], *scores]) if are_images else scores
        print(json.dumps(summary | {"rows": records(named)}))
    elif not piped:
        print(scores_as_text(summary, scores, "image" if are_images else "row"))
        if args.output:
            print(f"\nWrote {printable(str(args.output))}.")


def _listing(images: Images, model: Any) -> Frame:
    """Each image's name or position, and its label if it has one that the model knows."""
    import numpy as np

    from monge.table.frame import as_stored

    names = np.array(images.names, object) if images.names else np.arange(len(images.items))
    places = [] if images.labels is None else [model.classes.find(label) for label in images.labels.tolist()]
    known = [None if place is None else model.labels[place] for place in places]
    labels = {"label": known} if any(place is not None for place in places) else {}
    return replace(as_stored({"image": names, **labels}, "labels"), index=names, notes=images.notes)


def _share(text: str, model: Any) -> tuple[Any, float]:
    from monge.table.parsing import read_cell

    if not model.labels:
        raise InputError("--prior is for labels, and the model has none. Fit it with labels.")
    label, _, share = text.rpartition("=")
    try:
        number = float(share)
    except ValueError:
        raise InputError(f"--prior {text} has no share. Write LABEL=SHARE, such as {model.labels[0]}=0.1.") from None
    if model.kind == "table":
        label = read_cell(label, model.formats[model.label].like.kind, model.label)
    return label, number
