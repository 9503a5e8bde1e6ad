"""Vectors of `WIDTH` float64 values for kernels, and a few bit operations.

LLVM leaves minima, their positions and gathers scalar when it vectorises by itself. These are generic LLVM
vectors, which it lowers to AVX-512, AVX2 or NEON. Arithmetic works lane by lane, and a float stands for itself in
every lane. A comparison gives an integer with one bit a lane. No index is checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 16
LOG2_E = 1 / math.log(2)

Lanes = Any  # exists inside kernels only

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned_zeros(*sizes: int) -> list[Any]:
    """Arrays that start on a cache line, as a vector that straddles two takes twice as long to read or write."""
    memory = np.zeros(sum(sizes) + 8 * len(sizes) + 8)
    start, arrays = -memory.ctypes.data % 64 // 8, []
    for size in sizes:
        arrays.append(memory[start : start + size])
        start += -(-size // 8) * 8
    return arrays


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(empty, value, _I32(0)), empty, ir.VectorType(_I32, WIDTH)(None)
    )


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), _I64)


def _flags(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), _FLAGS)


def _vector_at(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(data.type.pointee, WIDTH).as_pointer())


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a kernel operation of `emit(builder, *values)`, which gets an array as the pointer to its data."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, arg).data if isinstance(kind, types.Array) else arg
                for kind, arg in zip(signature.args, args, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        def typer(context: Any) -> Any:
            def signature(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
                given = [kind for kind in (a, b, c, d) if kind is not None]
                return result(*(types.int64 if isinstance(kind, types.Integer) else kind for kind in given))

            return signature

        type_callable(emit)(typer)
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return define


@_operation(_LANES)
def splat(builder: Any, value: Any) -> Any:
    return _spread(builder, value)


@_operation(_LANES)
def load(builder: Any, data: Any, start: Any) -> Any:
    """The values from flat position `start` of a contiguous float64 or float32 array."""
    return _widened(builder, builder.load(_vector_at(builder, data, start), align=4))


@_operation(_LANES)
def load_until(builder: Any, data: Any, start: Any, stop: Any) -> Any:
    """As `load`, with infinity from position `stop` on, where nothing is read."""
    source, inside = _vector_at(builder, data, start), _inside(builder, start, stop)
    kind, name = source.type.pointee, f"llvm.masked.load.v{WIDTH}{data.type.pointee.intrinsic_name}.p0"
    return _widened(builder, _call(builder, name, kind, source, _I32(4), inside, kind([math.inf] * WIDTH)))


@_operation(types.none)
def store_until(builder: Any, data: Any, start: Any, stop: Any, lanes: Any) -> None:
    target, inside = _vector_at(builder, data, start), _inside(builder, start, stop)
    name = f"llvm.masked.store.v{WIDTH}{data.type.pointee.intrinsic_name}.p0"
    _call(builder, name, ir.VoidType(), _narrowed(builder, lanes, data), target, _I32(4), inside)


def _narrowed(builder: Any, value: Any, like: Any) -> Any:
    lanes, kind = _spread(builder, value), ir.VectorType(like.type.pointee, WIDTH)
    return lanes if kind == _DOUBLES else builder.fptrunc(lanes, kind)


def _widened(builder: Any, lanes: Any) -> Any:
    return lanes if lanes.type == _DOUBLES else builder.fpext(lanes, _DOUBLES)


def _inside(builder: Any, start: Any, stop: Any) -> Any:
    count = _spread(builder, builder.trunc(builder.sub(stop, start), _I32))
    return builder.icmp_signed("<", ir.VectorType(_I32, WIDTH)(list(range(WIDTH))), count)


@_operation(types.none)
def store(builder: Any, data: Any, start: Any, lanes: Any) -> None:
    builder.store(_narrowed(builder, lanes, data), _vector_at(builder, data, start), align=4)


def _gather(builder: Any, tables: list[Any], indices: Any, start: Any) -> Any:
    """By plain loads: gather instructions are slower on most chips."""
    lanes = _DOUBLES(ir.Undefined)
    for k in range(WIDTH):
        value = builder.load(builder.gep(indices, [builder.add(start, _I64(k))]))
        for table in tables:
            value = builder.load(builder.gep(table, [builder.zext(value, _I64)]))
        lanes = builder.insert_element(lanes, value, _I32(k))
    return lanes


@_operation(_LANES)
def gather(builder: Any, data: Any, indices: Any, start: Any) -> Any:
    """`data[indices.flat[start : start + WIDTH]]`."""
    return _gather(builder, [data], indices, start)


@_operation(_LANES)
def gather_via(builder: Any, data: Any, table: Any, indices: Any, start: Any) -> Any:
    """`data[table[indices.flat[start : start + WIDTH]]]`."""
    return _gather(builder, [table, data], indices, start)


@_operation(_LANES)
def load_apart(builder: Any, data: Any, stride: Any) -> Any:
    """`WIDTH` numbers of any of the matrices' dtypes, so many bytes apart."""
    kind, start = data.type.pointee, builder.bitcast(data, cgutils.voidptr_t)
    values = ir.VectorType(kind, WIDTH)(ir.Undefined)
    for k in range(WIDTH):
        place = builder.bitcast(builder.gep(start, [builder.mul(stride, _I64(k))]), data.type)
        values = builder.insert_element(values, builder.load(place), _I32(k))
    return builder.sitofp(values, _DOUBLES) if kind == _I64 else _widened(builder, values)


def _choose(builder: Any, relation: str, a: Any, b: Any) -> Any:
    a, b = _spread(builder, a), _spread(builder, b)
    return builder.select(builder.fcmp_ordered(relation, a, b), a, b)


@_operation(_LANES)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """The lesser value of each lane; `b` where either is NaN."""
    return _choose(builder, "<", a, b)


@_operation(_LANES)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return _choose(builder, ">", a, b)


@_operation(_LANES)
def absolute(builder: Any, lanes: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{WIDTH}f64", _DOUBLES, lanes)


@_operation(_LANES)
def root(builder: Any, lanes: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{WIDTH}f64", _DOUBLES, lanes)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{WIDTH}{a.type.element.intrinsic_name}"
    return _call(builder, name, a.type, a, _spread(builder, b), _spread(builder, c))


@_operation(_LANES)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, with one rounding where the chip can."""
    return _fused(builder, a, b, c)


@_operation(_LANES)
def multiply_add_like(builder: Any, a: Any, b: Any, c: Any, like: Any) -> Any:
    """As `multiply_add`, in the dtype of the array `like`. LLVM drops the conversions between such steps."""
    return _widened(builder, _fused(builder, *(_narrowed(builder, each, like) for each in (a, b, c))))


@_operation(_LANES)
def power_of_two(builder: Any, lanes: Any, like: Any) -> Any:
    """2 ** x to within two roundings of the dtype of the array `like`. It is 0 for NaN and under the normal range.

    The whole part of x goes into the exponent's bits, and the rest through a polynomial.
    """
    single = like.type.pointee == ir.FloatType()
    bits, fraction, lowest, degree = (32, 23, -125.0, 6) if single else (64, 52, -1021.0, 11)
    floats, integers = ir.VectorType(like.type.pointee, WIDTH), ir.VectorType(ir.IntType(bits), WIDTH)
    whole = _call(builder, f"llvm.rint.v{WIDTH}f64", _DOUBLES, lanes)
    rest, whole = _narrowed(builder, builder.fsub(lanes, whole), like), _narrowed(builder, whole, like)
    value, *factors = (floats([factor] * WIDTH) for factor in _power_series(degree))
    for factor in factors:
        value = _fused(builder, value, rest, factor)
    low_bits = builder.bitcast(builder.fadd(whole, floats([1.5 * 2.0**fraction] * WIDTH)), integers)
    scaled = builder.add(builder.bitcast(value, integers), builder.shl(low_bits, integers([fraction] * WIDTH)))
    normal = builder.fcmp_ordered(">=", whole, floats([lowest] * WIDTH))
    return _widened(builder, builder.select(normal, builder.bitcast(scaled, floats), floats(None)))


@_operation(_LANES)
def logarithm(builder: Any, lanes: Any) -> Any:
    """Of normal positive numbers, to about 1e-13: the exponent's bits, and for the rest the series of artanh."""
    integers = ir.VectorType(_I64, WIDTH)
    bits = builder.bitcast(lanes, integers)
    whole = builder.ashr(builder.sub(bits, integers([0x3FE6A09E667F3BCD] * WIDTH)), integers([52] * WIDTH))
    rest = builder.bitcast(builder.sub(bits, builder.shl(whole, integers([52] * WIDTH))), _DOUBLES)  # 1/√2 to √2
    one = _DOUBLES([1.0] * WIDTH)
    ratio, series = builder.fdiv(builder.fsub(rest, one), builder.fadd(rest, one)), _DOUBLES(None)
    for power in range(15, 0, -2):
        series = _fused(builder, series, builder.fmul(ratio, ratio), _DOUBLES([2 / power] * WIDTH))
    exponent = builder.sitofp(builder.trunc(whole, ir.VectorType(_I32, WIDTH)), _DOUBLES)
    return _fused(builder, exponent, _DOUBLES([math.log(2)] * WIDTH), builder.fmul(series, ratio))


def _power_series(degree: int) -> list[float]:
    """A polynomial for 2 ** x on [-1/2, 1/2], highest term first: Taylor's, economised by Chebyshev's."""
    terms = np.array([(math.log(2) / 2) ** k / math.factorial(k) for k in range(20)])
    shortened = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.poly2cheb(terms)[: degree + 1])
    return [float(term) * 2**k for k, term in enumerate(shortened)][::-1]


def _reduce(builder: Any, combine: Callable[..., Any], lanes: Any) -> Any:
    size = WIDTH
    while size := size // 2:
        halves = (ir.VectorType(_I32, size)(list(range(start, start + size))) for start in (0, size))
        lanes = combine(builder, *(builder.shuffle_vector(lanes, lanes, half) for half in halves))
    return builder.extract_element(lanes, _I32(0))


@_operation(types.float64)
def least(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, minimum, lanes)


@_operation(types.float64)
def greatest(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, maximum, lanes)


@_operation(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, ir.IRBuilder.fadd, lanes)


@_operation(_LANES)
def where(builder: Any, bits: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes whose bit is set, `b` in the others."""
    return builder.select(_flags(builder, bits), _spread(builder, a), _spread(builder, b))


def _comparison(emit: Callable[..., Any]) -> Callable[..., Any]:
    return _operation(types.int64)(
        lambda builder, a, b: _bits(builder, emit(builder, _spread(builder, a), _spread(builder, b)))
    )


below = _comparison(lambda builder, a, b: builder.fcmp_ordered("<", a, b))
below_or_nan = _comparison(lambda builder, a, b: builder.fcmp_unordered("<", a, b))
equal = _comparison(lambda builder, a, b: builder.fcmp_ordered("==", a, b))


@_operation(types.int64)
def first_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.int64)
def choose(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` for integers, without a branch."""
    chosen = builder.select(condition, a, b)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_operation(types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


def _pointer(element: Any, stored: Any) -> Callable[..., Any]:
    return _operation(types.CPointer(element))(lambda builder, address: builder.inttoptr(address, stored.as_pointer()))


# Memory at an address, to index as an array is.
float64_at = _pointer(types.float64, ir.DoubleType())
float32_at = _pointer(types.float32, ir.FloatType())
int64_at = _pointer(types.int64, _I64)
int32_at = _pointer(types.int32, _I32)


@_operation(types.int64)
def address_of(builder: Any, data: Any) -> Any:
    return builder.ptrtoint(data, _I64)


@_operation(types.float64)
def lane(builder: Any, lanes: Any, index: Any) -> Any:
    return builder.extract_element(lanes, index)


@_operation(types.none)
def move(builder: Any, target: Any, source: Any, count: Any) -> None:
    """Copy the first `count` elements of one array to another that may overlap it."""
    cgutils.raw_memmove(builder, target, source, count, target.type.pointee.width // 8)


@_operation(types.none)
def prefetch(builder: Any, address: Any) -> None:
    """Start to bring a line into the second-level cache. Any address is safe."""
    line = builder.inttoptr(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), line, _I32(0), _I32(2), _I32(1))


def _define_arithmetic(function: Any, instruction: str) -> None:
    @type_callable(function)  # type: ignore[untyped-decorator]
    def typer(context: Any) -> Any:
        return lambda a, b: _LANES if a == _LANES and b in (_LANES, types.float64) else None

    @lower_builtin(function, _LanesType, types.Any)  # type: ignore[untyped-decorator]
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(args[0], _spread(builder, args[1]))


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
