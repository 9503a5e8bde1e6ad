"""Running the stages of a comparison at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from monge.kernels.threads import run_blocks
from monge.progress import Progress

_limiting = threading.Lock()
_libraries = cache(ThreadpoolController)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Only one caller at a time sets the limit, so the count that it puts back is the user's."""
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


def side_by_side(progress: Progress, is_narrow: bool, *jobs: Callable[[], Any]) -> list[Any]:
    """What each job returns. They share the threads, and only the caller's reports progress.

    The matrix products of a narrow table are small, and BLAS's own threads would only spin against ours.
    """
    found: dict[int, Any] = {}

    def run(lo: int, hi: int, thread: int) -> None:
        for k in range(lo, hi):
            if not thread:
                progress("Comparing", len(found), len(jobs))
            found[k] = jobs[k]()

    with _one_blas_thread() if is_narrow else nullcontext():
        run_blocks(run, len(jobs), effort=1 << 30)
    return [found[k] for k in range(len(jobs))]
