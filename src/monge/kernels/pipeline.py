"""Numba's compiler, cut down to what kernels need. It takes about half the time.

Numba optimises each function and makes machine code of it, then does both again inside each caller. Here a routine
stops at LLVM's intermediate code, and a kernel is optimised once, together with its routines.
"""

import sys
from functools import cache
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager

# Numba's other passes serve closures, `with` blocks, array expressions and `literal_unroll`.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _KernelCode(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The module's passes include these."""

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _RoutineCode(_KernelCode):
    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _give_notice() -> None:
    """Tell a person at a terminal, once, why the first call is slow."""
    if sys.stderr is not None and sys.stderr.isatty():
        print("monge: compiling for this machine; this takes a few seconds, once.", file=sys.stderr)


class KernelCompiler(CompilerBase):
    code = _KernelCode

    def define_pipelines(self) -> list[Any]:
        _give_notice()
        self.state.library = self.code(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        pipeline = PassManager("monge")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class RoutineCompiler(KernelCompiler):
    code = _RoutineCode

    def define_pipelines(self) -> list[Any]:
        # Callers look a routine up by its executable. It has none, so its intermediate code stands in.
        self.state.targetctx.get_executable = lambda library, *_: library
        return super().define_pipelines()
