"""The Gibbs kernel between two sets of points, streamed a tile at a time and never stored.

An entry is 2 ** (rows[i] + cols[j] + factor * core(i, j)), where the core is a dot product or a distance. Points are
padded to whole tiles and have the offset minus infinity there, so nothing is masked. Each program writes its own part
of the output, so there is no race and results repeat.

Source: Feydy et al., "Interpolating between optimal transport and MMD using Sinkhorn divergences" (2019).
"""

import triton
import triton.language as tl
from triton.language import tensor

PRODUCT, SQUARED, EUCLIDEAN, CITY_BLOCK = map(tl.constexpr, range(4))
PEAKS, SUMS, SUMS_AND_COSTS = map(tl.constexpr, range(3))
TILE, AXES = tl.constexpr(64), tl.constexpr(16)  # points and coordinates are padded to multiples of these
_STRIP = tl.constexpr(32)  # columns at a time
_RUN = tl.constexpr(16 * 32)  # columns that are summed in float32 before float64 takes over


@triton.jit
def _core(x: tensor, y: tensor, i: tensor, j: tensor, d: tensor, STRIDE: tl.constexpr, FORM: tl.constexpr) -> tensor:
    x, y = x + i.to(tl.int64)[:, None] * STRIDE, y + j.to(tl.int64)[None, :] * STRIDE
    core = tl.zeros([TILE, _STRIP], x.dtype.element_ty)
    if FORM == PRODUCT:
        # With one step, the rows' points are read once, and the loop over the columns is the one that is pipelined.
        STEP: tl.constexpr = 32 if STRIDE % 32 == 0 else AXES
        for first in range(0, STRIDE, STEP):
            axes = first + tl.arange(0, STEP)
            left, right = tl.load(x + axes[None, :]), tl.load(y + axes[:, None])
            if x.dtype.element_ty == tl.float32:
                core = tl.dot(left, right, core, input_precision="tf32x3")
            else:
                core = tl.dot(left, right, core, out_dtype=tl.float64)
    else:
        for axis in range(d):
            gaps = tl.load(x + axis) - tl.load(y + axis)
            core += tl.abs(gaps) if FORM == CITY_BLOCK else gaps * gaps
        if FORM == EUCLIDEAN:
            core = tl.sqrt(core)
    return core


@triton.jit(do_not_specialize=["n", "m", "d", "share"], do_not_specialize_on_alignment=["factor"])
def reduce_kernel(
    x: tensor, y: tensor, rows: tensor, cols: tensor, factor: tensor, vector: tensor, out: tensor, n: tensor, m: tensor,
    d: tensor, STRIDE: tl.constexpr, share: tensor, FORM: tl.constexpr, WANTED: tl.constexpr, SINGLE: tl.constexpr,
) -> None:  # fmt: skip
    """For a tile of rows and a share of the columns: the greatest power, or the sum of entry times `vector`.

    `out` has shape (shares, n), or with the sums of entry times core as well, (2, shares, n).
    """
    i, part = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1).to(tl.int64)
    lo = tl.program_id(1) * share
    hi, own, scale = tl.minimum(lo + share, m), tl.load(rows + i)[:, None], tl.load(factor)
    if WANTED == PEAKS:
        peaks = tl.full([TILE, _STRIP], float("-inf"), x.dtype.element_ty)
        for first in range(lo, hi, _STRIP):
            j = tl.multiple_of(first, _STRIP) + tl.arange(0, _STRIP)
            peaks = tl.maximum(peaks, _core(x, y, i, j, d, STRIDE, FORM) * scale + tl.load(cols + j)[None, :])
        tl.store(out + part * n + i, tl.max(peaks + own, 1).to(tl.float64))
    else:
        sums, costs = tl.zeros([TILE], tl.float64), tl.zeros([TILE], tl.float64)
        for run in range(lo, hi, _RUN):
            terms = tl.zeros([TILE, _STRIP], vector.dtype.element_ty)
            for first in range(run, tl.minimum(run + _RUN, hi), _STRIP):
                j = tl.multiple_of(first, _STRIP) + tl.arange(0, _STRIP)
                core = _core(x, y, i, j, d, STRIDE, FORM)
                powers = core * scale + tl.load(cols + j)[None, :] + own
                entries = tl.exp2(powers.to(tl.float32) if SINGLE else powers)
                weighted = entries.to(vector.dtype.element_ty) * tl.load(vector + j)[None, :]
                terms += weighted
                if WANTED == SUMS_AND_COSTS:
                    costs += tl.sum(weighted * core, 1)
            sums += tl.sum(terms, 1).to(tl.float64)
        tl.store(out + part * n + i, sums)
        if WANTED == SUMS_AND_COSTS:
            tl.store(out + (tl.num_programs(1) + part) * n + i, costs)


@triton.jit(do_not_specialize=["m", "d"], do_not_specialize_on_alignment=["factor"])
def apply_kernel(
    x: tensor, y: tensor, rows: tensor, cols: tensor, factor: tensor, values: tensor, out: tensor, m: tensor, d: tensor,
    STRIDE: tl.constexpr, width: tensor, FORM: tl.constexpr, PER_DISTANCE: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """A tile of the entries times `values`, in float64. If `PER_DISTANCE`, each entry is divided by its core."""
    i, k = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    own, scale, product = tl.load(rows + i)[:, None], tl.load(factor), tl.zeros([TILE, WIDTH], tl.float64)
    for first in range(0, m, _STRIP):
        j = first + tl.arange(0, _STRIP)
        core = _core(x, y, i, j, d, STRIDE, FORM)
        entries = tl.exp2(core * scale + tl.load(cols + j)[None, :] + own)
        if PER_DISTANCE:
            entries = tl.where(core > 0, entries / core, 0.0)
        some = tl.load(values + j.to(tl.int64)[:, None] * width + k[None, :])
        product = tl.dot(entries, some, product, out_dtype=tl.float64)
    tl.store(out + i.to(tl.int64)[:, None] * width + k[None, :], product)
