"""How every command's parser begins."""

import argparse
from collections.abc import Callable
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Any]"
Run = Callable[[argparse.Namespace], int | None]


def new_command(
    commands: Commands, name: str, run: Run, *, examples: str | None = None, **texts: Any
) -> argparse.ArgumentParser:
    """The `texts` are its help, usage and description. A command with examples keeps their line breaks."""
    formatter = argparse.RawDescriptionHelpFormatter if examples else argparse.HelpFormatter
    parser: argparse.ArgumentParser = commands.add_parser(name, epilog=examples, formatter_class=formatter, **texts)
    parser.add_argument("--traceback", action="store_true", help="after an error, show where in the code it arose")
    parser.set_defaults(run=run)
    return parser
