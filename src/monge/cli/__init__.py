"""The `monge` command. Parsing its arguments imports nothing heavy."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from monge.cli import check, compare, fit, inspect, match, sample, score, translate
from monge.errors import InputError, in_command
from monge.report.terminal import printable
from monge.version import __version__

_BAD_INPUT, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = _Parser(prog="monge", description="Match, compare and generate distributions by optimal transport.")
    parser.add_argument("--version", action="version", version=f"monge {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (match, compare, inspect, check, fit, sample, score, translate):
        command.add_command(commands)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(_skip_last_sweep)
    try:
        with in_command():
            args = parser.parse_args(argv)
            status: int = args.run(args) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return _BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, OverflowError, ModuleNotFoundError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer rows or, to match, pairs or points in place of a cost table.")
    return status


def _skip_last_sweep() -> None:
    """Spare the exit a sweep of all that Numba has loaded. Triton would report what is left as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _fail(message: str) -> int:
    print(f"monge: {printable(message)}", file=sys.stderr)
    return _BAD_INPUT
