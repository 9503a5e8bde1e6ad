"""`monge compare FOLDER` from files to a matrix."""

import hashlib
import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from monge.cli.folder import refuse_options
from monge.cli.folder.samples import list_samples, read_folder
from monge.errors import InputError
from monge.files import check_outputs
from monge.files.write import write_text
from monge.files.write_frames import check_format, write_frames
from monge.measure.pairwise import pairwise
from monge.progress import progress_bar, quietly
from monge.report.distances import Distances, as_page, as_text
from monge.table.frame import as_frame


def run(args: Namespace) -> int:
    refuse_options(args, ("label", "threshold", "fail_on"), "a comparison with a reference")
    for name in "rows", "size":
        if (count := getattr(args, name)) is not None and count < 1:
            raise InputError(f"--{name} is {count}. Give a count from 1 up.")
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report cannot write {args.report}. End the name in .html.")
    if args.output:
        check_format(args.output)
    folder, outputs = args.reference, [each for each in (args.output, args.report, args.checkpoint) if each]
    paths = list_samples(folder)
    check_outputs(outputs, [folder, *paths])
    if args.output and args.output.resolve().parent == folder.resolve() and paths:
        raise InputError(f"{args.output} would be read as a sample next time. Write it outside {folder}.")
    with progress_bar() as progress:
        found = read_folder(folder, paths, args, progress or quietly)
        checkpoint = args.checkpoint or _own_checkpoint(folder)
        try:
            matrix = pairwise(
                dict(zip(found.names, found.samples, strict=True)), weights=found.weights, images=found.images,
                executor=args.cluster, checkpoint=checkpoint, progress=progress,
            )  # fmt: skip
        except KeyboardInterrupt:
            print("monge: Interrupted. The same command goes on from here.", file=sys.stderr)
            raise
    result = Distances(str(folder), found.names, matrix, "image" if found.images else "sample", found.unit, found.notes)
    if args.output:
        corner = next(name for k in range(len(found.names) + 1) if (name := "name" + "_" * k) not in found.names)
        write_frames([as_frame({corner: found.names, **dict(zip(found.names, matrix, strict=True))})], args.output)
    if args.report:
        write_text(args.report, as_page(result))
    print(json.dumps(result.to_json(), allow_nan=False) if args.json else as_text(result, args.output), flush=True)
    if not args.checkpoint:
        checkpoint.unlink(missing_ok=True)
    return 0


def _own_checkpoint(folder: Path) -> Path:
    """In the user's cache, from the start of a run until it has succeeded."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "monge")
    try:
        cache.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Finished work cannot be kept in {cache}. Name a file with --checkpoint.") from error
    return cache / f"pairwise-{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]}.sqlite"
