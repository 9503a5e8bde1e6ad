"""`monge score`."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monge.cli.models import add_device_option, parse_cell, print_notes, read_frame
from monge.cli.reading import add_reading_options

if TYPE_CHECKING:
    from monge.generate import TableModel

_EXAMPLES = """examples:
  monge score loans.monge today.csv -o scored.csv
  monge score loans.monge today.csv --prior no=0.1 --alpha 0.001
"""


def add_command(commands: argparse._SubParsersAction) -> None:  # type: ignore[type-arg]
    parser: argparse.ArgumentParser = commands.add_parser(
        "score",
        help="find each row's density and likeliest label, and flag unusual rows",
        usage="%(prog)s MODEL FILE [-o FILE] [options]",
        description="Find each row's density and likeliest label, and flag rows unlike the training data.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=_run)
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("file", type=Path, metavar="FILE", help="the rows to score")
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
    from monge.report.model import records, scores_as_json, scores_as_text
    from monge.report.terminal import printable, progress_bar

    piped = str(args.output) == "-"
    if piped and args.json:
        raise ValueError("--json and -o - would both write to standard output. Give one of them.")
    if args.output and not piped:
        check_format(args.output)
        check_outputs([args.output], [args.model, args.file])
    model = load(args.model, device=args.device)
    prior = dict(_share(text, model) for text in args.prior) or None
    frame, notes = read_frame(args.file, args, model)
    print_notes(notes)
    with progress_bar() as progress:
        scores = model.score(frame, prior=prior, alpha=args.alpha, progress=progress)
    if args.output:
        own = [replace(each, name=f"{each.name} (input)") if each.name in scores else each for each in frame]
        write_frames([replace(frame, columns=[*own, *scores])], args.output)
    summary = scores_as_json(scores, frame, model.label, args.alpha)
    if args.json:
        print(json.dumps(summary | ({"output": str(args.output)} if args.output else {"rows": records(scores)})))
    elif not piped:
        print(scores_as_text(summary, scores) + (f"\n\nWrote {printable(str(args.output))}." if args.output else ""))


def _share(text: str, model: TableModel) -> tuple[Any, float]:
    if model.label is None:
        raise ValueError("--prior is for labels, and the model has none. Fit it with --label.")
    label, _, share = text.rpartition("=")
    try:
        number = float(share)
    except ValueError:
        raise ValueError(f"--prior {text} has no share. Write LABEL=SHARE, such as {model.labels[0]}=0.1.") from None
    return parse_cell(label, model, model.label), number
