"""`monge compile`: fill the cache of compiled kernels."""

import argparse
import json

from monge.cli.commands import Commands, new_command
from monge.progress import progress_bar


def add_command(commands: Commands) -> None:
    description = "Compile the solvers for this chip now, so that no later call waits. NUMBA_CACHE_DIR sets the folder."
    parser = new_command(commands, "compile", _run, help="compile the solvers ahead of time", description=description)
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")


def _run(args: argparse.Namespace) -> None:
    from monge.compiling import precompile

    with progress_bar() as progress:
        done = precompile(progress=progress)
    text = f"{done.kernels} kernels for {done.chip} are in {' and '.join(done.folders)}; {done.written} are new."
    print(json.dumps(done._asdict()) if args.json else text)
