"""How every command's parser begins."""

import argparse
from collections.abc import Callable
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Any]"


def new_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None], *, help: str, usage: str,
    description: str, examples: str | None = None,
) -> argparse.ArgumentParser:  # fmt: skip
    """A command with examples keeps the line breaks of its texts."""
    formatter = argparse.RawDescriptionHelpFormatter if examples else argparse.HelpFormatter
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=help, usage=usage, description=description, epilog=examples, formatter_class=formatter
    )
    parser.add_argument("--traceback", action="store_true", help="after an error, show where in the code it arose")
    parser.set_defaults(run=run)
    return parser
