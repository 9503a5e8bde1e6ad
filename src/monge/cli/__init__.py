"""The `monge` command. Parsing its arguments imports nothing heavy."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from monge import __version__
from monge.cli import match
from monge.report.terminal import printable

_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = _Parser(prog="monge", description="Match distributions by optimal transport.")
    parser.add_argument("--version", action="version", version=f"monge {__version__}")
    match.add_command(parser.add_subparsers(title="commands", metavar="COMMAND", required=True))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # spares the exit a sweep of all that Numba has loaded
    try:
        args = parser.parse_args(argv)
        args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return _BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, OverflowError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. A list of allowed pairs or two tables of points need less than a cost table.")
    return 0


def _fail(message: str) -> int:
    print(f"monge: {printable(message)}", file=sys.stderr)
    return _BAD_INPUT
