"""The decorators that compile kernels."""

import gc
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from monge.kernels.cache import Cache
from monge.kernels.pipeline import KernelCompiler, RoutineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counts, which cost more than their inner loops.
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# Widens a narrow integer. The arguments of a routine are widened without it.
as_int = cast(Callable[[Any], int], np.int64)


class _Kernel(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """With the garbage collector off, as it would sweep the compiler's objects over and over."""
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile(signature)
            finally:
                if was_collecting:
                    gc.enable()


class _Routine(CPUDispatcher):
    def get_call_template(self, args: Any, keywords: Any) -> Any:
        """Take constants and narrow integers as int64. Numba would compile the routine again for each."""
        kinds = [types.unliteral(kind) for kind in args]
        kinds = [types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind for kind in kinds]
        return super().get_call_template(kinds, keywords)

    def add_overload(self, compiled: Any) -> None:
        """Keep it for kernels, with no entry for Python."""
        self.overloads[compiled.signature.args] = compiled


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = _Kernel(function, {}, _OPTIONS | {"nogil": True}, KernelCompiler)
    compiled._cache = Cache(f"{function.__module__}.{function.__name__}")
    return cast(Function, compiled)


def routine(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _Routine(function, {}, _OPTIONS | options | {"no_cpython_wrapper": True}, RoutineCompiler))


def inline(function: Function) -> Function:
    """Compile a routine into each of its callers."""
    return routine(function, forceinline=True)


if hasattr(os, "register_at_fork"):  # a child forked while another thread compiles would wait for ever
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
