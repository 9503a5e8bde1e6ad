"""Running the stages of a comparison at once, on our threads and not on those of BLAS."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from monge.kernels.threads import run_blocks
from monge.progress import Progress

_WORTH_A_THREAD = 1 << 30  # the effort that is claimed for each stage
_limiting = threading.Lock()
_libraries = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products. BLAS's threads would wait for each other in each, which takes long on busy cores."""
    if not _limiting.acquire(blocking=False):  # only one caller sets the limit, so the count put back is the user's
        yield
        return
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


def side_by_side(progress: Progress, *stages: Callable[[], Any]) -> list[Any]:
    """What each stage returns. They share the threads, and only the caller's reports progress."""
    found: dict[int, Any] = {}

    def run(lo: int, hi: int, thread: int) -> None:
        for k in range(lo, hi):
            if not thread:
                progress("Comparing", len(found), len(stages))
            found[k] = stages[k]()

    run_blocks(run, len(stages), _WORTH_A_THREAD)
    return [found[k] for k in range(len(stages))]
