"""Compile each branch of each kernel for the architectures given, such as 80 and 90. It needs no device."""

import sys

import triton
from triton.backends.compiler import GPUTarget

from monge.gpu import assign, detection, softmin

WHOLE = "table", "cols", "status", "labels", "starts"
SCALARS = "most_rows", "most_cols", "count", "classes", "n", "m", "d", "share", "width"
POINTS = "x", "y", "rows", "cols", "factor"


def variants():
    """The kernel, its constants, its pointers that are not to float64, and its warps."""
    whole = dict.fromkeys(WHOLE, "*i64")
    yield assign.assign_kernel, {"LANES": 128, "PLAIN": False}, whole | {"values": "*i64"}, 1
    yield assign.assign_kernel, {"LANES": 512, "PLAIN": True}, whole | {"values": "*fp32"}, 4
    for focal in False, True:
        constants = {"FOCAL": focal, "PREDICTIONS": 32, "CLASSES": 32}
        yield detection.cost_kernel, constants, whole | {"logits": "*fp32", "boxes": "*fp32"}, 4
    for form, wanted, single, narrow in [
        (softmin.PRODUCT, softmin.SUMS, True, (*POINTS, "vector")),
        (softmin.PRODUCT, softmin.SUMS_AND_COSTS, False, ()),
        (softmin.CITY_BLOCK, softmin.PEAKS, True, ()),
    ]:
        constants = {"FORM": form.value, "WANTED": wanted.value, "SINGLE": single, "STRIDE": 16 if single else 96}
        yield softmin.reduce_kernel, constants, dict.fromkeys(narrow, "*fp32"), 4
    for form in softmin.PRODUCT, softmin.EUCLIDEAN:
        yield (
            softmin.apply_kernel,
            {"FORM": form.value, "PER_DISTANCE": form is softmin.EUCLIDEAN, "WIDTH": 16, "STRIDE": 16},
            {},
            4,
        )


def compiled(architecture, kernel, constants, pointers, warps):
    signature = {
        name: "constexpr" if name in constants else "i32" if name in SCALARS else pointers.get(name, "*fp64")
        for name in kernel.arg_names
    }
    aligned = {  # as a launch would find them
        (each.num,): [["tt.divisibility", 16]]
        for each in kernel.params
        if not (each.is_constexpr or each.do_not_specialize or each.do_not_specialize_on_alignment)
    }
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", architecture, 32), {"num_warps": warps, "enable_fp_fusion": True})


if __name__ == "__main__":
    for architecture in map(int, sys.argv[1:]):
        for variant in variants():
            result = compiled(architecture, *variant)
            print(architecture, result.name, len(result.asm["cubin"]), result.metadata.shared)
