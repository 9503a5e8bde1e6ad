"""`monge fit`."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monge.cli.commands import Commands, new_command
from monge.cli.models import add_training_options, print_notes, resumable, training_settings
from monge.cli.reading import add_reading_options, add_type_options, reading_options, type_options
from monge.errors import InputError

_EXAMPLES = """examples:
  monge fit customers.csv -o customers.monge
  monge fit loans.csv -o loans.monge --label repaid --condition income --category zip
  monge fit photos/ -o photos.monge              one subfolder a class, or a captions.csv
  torchrun --nproc-per-node 4 -m monge fit photos/ -o photos.monge
"""


def add_command(commands: Commands) -> None:
    parser = new_command(
        commands,
        "fit",
        _run,
        help="learn to draw new rows or images, and to score them",
        usage="%(prog)s DATA [-o MODEL] [options]",
        description="Learn to draw new rows or images like these, and to score others.\n"
        "After an interruption, the same command goes on where it stopped.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("file", type=Path, metavar="DATA", help="a table (CSV, Excel, Parquet), a NumPy file, or a folder of images")
    add("-o", "--output", type=Path, metavar="MODEL", help="the model file (default: DATA's name with .monge)")
    add("--method", choices=["flow", "wgan"], default="flow", help="wgan: a Wasserstein GAN, which only samples")
    add("--json", action="store_true", help="print the answer as JSON")

    add = parser.add_argument_group("tables (COLUMNS are separated by commas)").add_argument
    add("--label", "--labels", metavar="COLUMN", help="the classes that `monge score` gives chances for")
    add("--condition", action="append", default=[], metavar="COLUMNS", help="numbers to be given when sampling")
    add("--ignore", action="append", default=[], metavar="COLUMNS", help="leave these out")
    add_type_options(parser)

    add = parser.add_argument_group("images").add_argument
    add("--captions", type=Path, metavar="FILE", help="a table of files and captions (default: the folder's own)")
    add(
        "--no-captions", dest="captions", action="store_const", const=False, help="pass over the folder's captions file"
    )
    add("--no-labels", dest="label", action="store_const", const=False, help="subfolders are not classes")
    add("--text-model", metavar="NAME", help="the Hugging Face model that embeds captions")
    add_training_options(parser)
    add_reading_options(parser)


def _run(args: argparse.Namespace) -> None:
    from monge.files import check_outputs
    from monge.files.images import holds_images
    from monge.generate import fit
    from monge.report.summaries import as_json, as_text
    from monge.report.terminal import printable

    name = args.file.resolve().name if args.file.is_dir() else Path(args.file.name.removesuffix(".gz")).stem
    output = args.output or Path(f"{name}.monge")
    settings = training_settings(args, output)
    is_first = not _is_shared() or os.environ["RANK"] == "0"
    if is_first:
        if not args.output and output.exists():
            raise InputError(f"{output} exists already. Name it with -o to replace it, or name another file.")
        check_outputs([output, settings["checkpoint"]], [args.file, *filter(None, [args.captions])])
    if _is_shared() and not holds_images(args.file):
        raise InputError("Only images can be shared among workers. Fit a table without torchrun.")
    if args.text_model:
        settings["text_model"] = args.text_model
    with resumable(settings["checkpoint"]), _workers(args.device):
        model = fit(
            args.file,
            args.label,
            method=args.method,
            conditions=args.condition,
            types=type_options(args),
            ignore=args.ignore,
            captions=args.captions,
            distributed=_is_shared(),
            **settings,
            **reading_options(args),
        )
    if is_first:
        print_notes(getattr(model, "reading_notes", []))
        model.save(output)
        answer = json.dumps({"model": str(output), **as_json(model)})
        print(answer if args.json else f"{as_text(model)}\n\nWrote {printable(str(output))}.")


def _is_shared() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ["WORLD_SIZE"] != "1"


@contextmanager
def _workers(device: str | None) -> Iterator[None]:
    """Under torchrun, join the other workers."""
    if not _is_shared():
        yield
        return
    import torch

    on_gpu = torch.cuda.is_available() and device != "cpu"
    if device and ":" in device:
        raise InputError(f"--device {device} would put every worker on one device. Leave it out, or give cpu or cuda.")
    torch.distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield
    finally:
        torch.distributed.destroy_process_group()
