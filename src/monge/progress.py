"""How long work tells its user where it stands."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

Progress = Callable[[str, int, int], None]  # the name of a stage, the work done and the whole

_QUIET_SECONDS = 0.5


def quietly(stage: str, done: int, total: int) -> None:
    """Show no progress."""


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Yield a callback that draws a bar once the work proves slow, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    task = bar.add_task("")
    show_after = time.monotonic() + _QUIET_SECONDS
    with ExitStack() as shown:

        def report(stage: str, done: int, total: int) -> None:
            bar.reset(task, description=stage, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() > show_after:
                shown.enter_context(bar)

        yield report
