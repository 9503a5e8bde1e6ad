"""The decorators that compile kernels, and their cache."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event, serialize
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba watches only a function's own file, so an edit to a callee elsewhere would leave a stale cache.
_STAMP = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()

# Kernels allocate nothing, so they can do without reference counts, which cost more than their inner loops.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


# Numba keeps a narrow or constant integer's own type, and would compile a routine again for it.
as_int = cast(Callable[[Any], int], np.int64)


class _Cache(FunctionCache):  # type: ignore[misc]
    """One file for each signature and chip, which proves by a digest that it is whole and made from these sources.

    Numba's own index and numbered files can fall out of step, and it then runs the wrong machine code.
    """

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{variant}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without importing Numba's whole library: only compiling needs it, and it takes half a second."""
        path = self._path(signature, context.codegen())
        with suppress(OSError):
            digest, _, code = path.read_bytes().partition(b"\n")
            if digest == _digest(path, code):
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            path, code = self._path(signature, compiled.codegen), serialize.dumps(self._impl.reduce(compiled))
            with suppress(OSError):  # a full disk costs the next process its head start, not this one its answer
                path.write_bytes(_digest(path, code) + b"\n" + code)


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(_STAMP + f"{numba.__version__} {path.name}".encode() + code).hexdigest().encode()


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # nowhere to write: compile in memory
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inline(function: Function) -> Function:
    """Compile a routine into each of its callers."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal, once, why the first call is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith(__package__)  # another's may be None
        if ours and not self.given and sys.stderr is not None and sys.stderr.isatty():
            self.given = True
            print("monge: compiling for this machine; this takes a few seconds, once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())

if hasattr(os, "register_at_fork"):  # a child forked while another thread compiles would wait for ever
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
