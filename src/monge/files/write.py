"""Writing results: whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from monge.errors import InputError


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


def check_ending(path: Path | None, endings: Sequence[str]) -> None:
    """Raise, before any work is done, if an output is asked for in a format that cannot be written."""
    if path and not path.name.lower().endswith(tuple(endings)):
        *others, last = endings
        choices = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"{path} names no format that can be written. End it in {choices}.")


@contextmanager
def naming_errors(output: str, scratch: Path | None = None) -> Iterator[None]:
    """A failed write, as on a full disk, names no file or the scratch file. Make it name the user's."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(scratch):
            raise
        raise OSError(error.errno, error.strerror or str(error), output) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = path.resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with naming_errors(str(path), scratch):
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    check_outputs([path], [])
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")
