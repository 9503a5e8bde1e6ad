"""Where the tiles of `pairwise` run: on our threads, on the caller's executor, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from monge.kernels.threads import THREADS
from monge.measure.tiles import Group


def _held(group: Group) -> Group:
    return group


@contextmanager
def open_workers(executor: Any) -> Iterator[tuple[Executor, Callable[[Group], Any]]]:
    """An executor, and a call that turns a group into what its tasks are given. Only what is opened here is closed."""
    with ExitStack() as opened:
        if executor is None:
            executor = ThreadPoolExecutor(THREADS, "monge-pairwise")
            opened.callback(executor.shutdown, wait=False)
        elif isinstance(executor, str):
            executor = opened.enter_context(_connect(executor))
        dask = sys.modules.get("distributed")
        if dask and isinstance(executor, dask.Client):
            executor = executor.get_executor(pure=False)
        if not isinstance(executor, Executor):
            raise TypeError(
                f"`executor` is {executor!r:.40}. Give a `concurrent.futures` executor, or a Dask client or address."
            )
        if dask and isinstance(executor, dask.cfexecutor.ClientExecutor):
            # Scattered data dies with its worker. A task's argument stays with the scheduler, which hands it out again.
            yield executor, lambda group: executor._client.submit(_held, group, pure=False)
        else:
            yield executor, _held


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise ModuleNotFoundError('A cluster needs Dask. Install it with `pip install "monge[cluster]"`.')
    from distributed import Client

    if not address.strip():
        raise ValueError("The cluster's address is empty. Give one such as tcp://scheduler:8786.")
    try:
        return Client(address, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
