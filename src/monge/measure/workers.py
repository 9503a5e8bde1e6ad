"""Where the tiles of `pairwise` run: on our threads, on the caller's executor, or on a Dask cluster."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple
from uuid import uuid4

from monge.arrays import Floats
from monge.errors import InputError, InputTypeError
from monge.kernels.threads import THREADS
from monge.measure.tiles import Group, solve_tile


class Workers(NamedTuple):
    send: Callable[[list[Group]], list[Any]]  # turns groups into what their tiles are given
    start: Callable[[list[tuple[Any, ...]]], Iterable[Future[Floats]]]  # takes each tile's arguments
    fewest: Callable[[], int] = lambda: sys.maxsize  # tiles to start together, so that no worker waits
    lost: tuple[type[BaseException], ...] = ()  # the errors of a tile whose workers died


def _held(group: Group) -> Group:
    return group


@contextmanager
def open_workers(executor: Any) -> Iterator[Workers]:
    """Only what is opened here is closed."""
    with ExitStack() as opened:
        if executor is None:
            executor = ThreadPoolExecutor(THREADS, "monge-pairwise")
            opened.callback(executor.shutdown, wait=False)
        elif isinstance(executor, str):
            executor = opened.enter_context(_connect(executor))
        dask = sys.modules.get("distributed")
        if dask and isinstance(executor, dask.Client):
            yield opened.enter_context(_on_dask(executor))
        elif isinstance(executor, Executor):
            yield Workers(list, lambda tasks: (executor.submit(solve_tile, *task) for task in tasks))
        else:
            raise InputTypeError(
                f"`executor` is {executor!r:.40}. Give a `concurrent.futures` executor, or a Dask client or address."
            )


async def _outcome(dask_future: Any) -> Any:
    """Dask forgets a task that is released, so to cancel this also cancels the tile."""
    try:
        return await dask_future
    finally:
        dask_future.release()


@contextmanager
def _on_dask(client: Any) -> Iterator[Workers]:
    from asyncio import run_coroutine_threadsafe

    from distributed import KilledWorker

    def send(groups: list[Group]) -> list[Any]:
        """Scattered data dies with its worker. A task's argument stays with the scheduler, which hands it out again."""
        # Tasks of one name would be held back until a worker has nothing else to do.
        return list(client.map(_held, groups, key=[(f"samples-{uuid4().hex}", 0) for _ in groups], pure=False))

    def start(tasks: list[tuple[Any, ...]]) -> Iterable[Future[Floats]]:
        """As one graph, which costs the scheduler less than one for each tile, and keeps their order."""
        started = client.map(solve_tile, *zip(*tasks, strict=True), pure=False)
        return [run_coroutine_threadsafe(_outcome(each), client.loop.asyncio_loop) for each in started]

    def fewest() -> int:
        if not (threads := sum(client.nthreads().values())):  # an adaptive cluster starts some once it has work
            warnings.warn("The Dask cluster has no workers. Waiting for one to join.", stacklevel=1)
        return 2 * max(threads, 1)

    try:
        yield Workers(send, start, fewest, (KilledWorker,))
    except KilledWorker as error:
        raise ConnectionError("Dask's workers keep dying. Read their logs, or give them more memory.") from error
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler stopped or cancelled the work. Run again to go on.") from error


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise ModuleNotFoundError('A cluster needs Dask. Install it with `pip install "monge[cluster]"`.')
    from distributed import Client

    if not address.strip():
        raise InputError("The cluster's address is empty. Give one such as tcp://scheduler:8786.")
    try:
        return Client(address, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
