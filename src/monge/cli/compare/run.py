"""`monge compare` from files to answer."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator

from monge.cli.reading import read_tables
from monge.comparison.comparing import Settings, compare_samples
from monge.comparison.inputs import read_samples
from monge.comparison.matching import ONE_SIDE, TYPES
from monge.comparison.results import Comparison
from monge.comparison.sample import Sample
from monge.errors import InputError
from monge.files import check_outputs
from monge.progress import progress_bar, quietly
from monge.report.comparison import as_text, figure
from monge.report.terminal import printable


def run(args: Namespace) -> int:
    paths = [args.reference, *args.others]
    _check_options(args)
    for path in paths:
        if str(path) != "-":
            path.stat()
    check_outputs([args.report] if args.report else [], paths)
    with progress_bar() as shown:
        progress = shown or quietly
        names = list(map(str, paths))
        samples = read_samples(paths, names, args.embed, args.vectors, progress, lambda files: read_tables(files, args))
        ignore, keep, categorical = (
            split_columns(given, samples) for given in (args.ignore, args.keep, args.categorical)
        )
        settings = Settings(
            args.weights, args.label, ignore, keep, categorical, args.rules, args.rows, args.alpha, args.seed
        )
        results = compare_samples(samples, settings, progress)
    answer = results[0] if len(results) == 1 else results
    if args.report:
        answer.save_report(args.report)
    failures = [f"{result.names[1]}: {reason}" for result in results for reason in _failures(result, args)]
    print(
        json.dumps({**answer.to_json(), "failures": failures}, allow_nan=False) if args.json else as_text(answer),
        flush=True,
    )
    for failure in failures:
        print(f"monge: {printable(failure)}", file=sys.stderr)
    return 1 if failures else 0


def _check_options(args: Namespace) -> None:
    if args.threshold is not None and not 0 <= args.threshold < math.inf:
        raise InputError(f"--threshold is {args.threshold}. Give a distance from 0 up, such as 0.2.")
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report cannot write {args.report}. End the name in .html.")
    if "rules" in args.fail_on and not args.rules:
        raise InputError("--fail-on rules needs the rules that --no-rules skips. Give one of them.")
    if "copies" in args.fail_on and args.weights:
        raise InputError("--fail-on copies is for rows, and --weights makes them bins. Give one of them.")


def split_columns(given: list[str], samples: list[Sample]) -> list[str]:
    """Split at commas, unless the whole is a column's name."""
    known = {name for sample in samples for name in sample.frame.names}
    return [name for text in given for name in ([text] if text in known else map(str.strip, text.split(",")))]


def _failures(result: Comparison, args: Namespace) -> Iterator[str]:
    if args.threshold is not None:
        if result.changed and result.excess >= args.threshold:
            yield f"the excess distance {figure(result.excess)} reaches the threshold {args.threshold:g}."
        yield from (f"column {note}" for note in result.notes if note.kind in (ONE_SIDE, TYPES))
    if "rules" in args.fail_on and result.broken_rules:
        yield "it breaks rules of the reference."
    if "collapse" in args.fail_on and result.collapsed:
        yield "it has collapsed."
    if "copies" in args.fail_on and result.copies and result.copies.copied:
        yield "it copies rows of the reference."
