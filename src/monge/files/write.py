"""Writing results: whole or not at all, never over an input, and with the user's text kept as text."""

import csv
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from monge.errors import InputError
from monge.table.numbers import is_number


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Raise, before any work is done, if an output cannot be written or would replace an input."""
    for k, output in enumerate(outputs):
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise InputError(f"{output} is an input and would be overwritten. Choose another name for the output.")
        if any(output.resolve() == other.resolve() for other in outputs[:k]):
            raise InputError(f"{output} is named for two outputs. Give each its own file.")
        if output.exists() and not output.is_file():
            raise InputError(f"{output} is not a regular file. Give a file name for the output.")
        if not output.parent.is_dir():
            raise InputError(f"The folder {output.parent} does not exist. Create it, or write somewhere else.")
        if not os.access(output.parent, os.W_OK):
            raise InputError(f"The folder {output.parent} is read-only. Write somewhere else.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    path = path.resolve()
    scratch = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        yield scratch
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    check_outputs([path], [])
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def write_csv(file: TextIO, rows: Iterable[Sequence[object]], separator: str = ",") -> None:
    """Write rows of Python values, in which text stays text."""
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def as_text(cell: str) -> str:
    """The cell, with an apostrophe before it if a spreadsheet would run it as a formula."""
    cell = cell.replace("\r", "\n")  # the writer quotes only its own line ending
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell) else cell
