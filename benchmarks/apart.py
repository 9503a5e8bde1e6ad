"""Run a job in a child process, which can be ended once it has lost, and whose memory is its own."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any


def apart(job: Callable[[], Iterator[Any]], patience: float | None = None) -> Any:
    """The last value that `job` yields, or None if it fails, or takes longer than `patience` after its first."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run() -> None:
        for value in job():
            sender.send(value)

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        value = receiver.recv()
        while receiver.poll(patience):
            value = receiver.recv()
        return None
    except EOFError:
        child.join()
        return None if child.exitcode else value
    finally:
        child.kill()
        child.join()


def once(function: Callable[[], Any], patience: float | None = None) -> tuple[float, float, Any] | None:
    """The seconds that one call takes, the gigabytes that it adds to the process at its peak, and the result."""

    def job() -> Iterator[Any]:
        yield None
        start, before = time.perf_counter(), _peak()
        result = function()
        yield time.perf_counter() - start, _peak() - before, result

    return apart(job, patience)


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
