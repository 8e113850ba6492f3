"""Explicit vectors for kernels, as portable LLVM vector types.

`load` makes a `Vector`. Arithmetic and comparisons work lane by lane, and a plain number on either
side is repeated in the vector's own precision. Nothing checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

from flowsieve.runtime.vector import (
    Vector,
    across_lanes,
    as_vector,
    call_llvm,
    constant,
    lanewise,
    larger,
    numbers_in,
    retyped,
)


def _processor_features() -> str:
    if config.CPU_FEATURES is not None:
        return config.CPU_FEATURES
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system.
        return ""


_FEATURES = _processor_features()
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
"""Only a hint: LLVM splits a vector of any size into the registers that the processor has."""
CACHE_LINE = 64
INDEX_BITS = 31
KEY_BASE = 2**61
"""Added to the bits of a key, so that it is never subnormal, infinite or NaN."""


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = np.dtype(dtype).itemsize
    spare = np.zeros(count + CACHE_LINE // size, dtype)
    start = -spare.ctypes.data % CACHE_LINE // size
    return spare[start : start + count]


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    vector: Any = numbers_in((a, b))
    return vector(a, b), lanewise(larger)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused where the processor can."""
    vector: Any = numbers_in((a, b, c))
    return vector(a, b, c), lanewise(
        lambda builder, *values: call_llvm(builder, "fmuladd", *values)
    )


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    vector: Any = numbers_in((a, b))
    return vector(mask, a, b), lanewise(ir.IRBuilder.select)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    return vector.dtype(vector), across_lanes(larger)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), across_lanes(ir.IRBuilder.fadd)


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2 and so on."""
    numbers = [float(lane) for lane in range(like.lanes)]
    return like(like), lambda _, __, ___, values: values[0].type(numbers)


@intrinsic
def differing(_: Any, a: Any, b: Any) -> Any:
    """A uint64 with a bit set for each of up to 64 lanes that are not equal."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        compare = builder.fcmp_unordered if a.dtype in types.real_domain else builder.icmp_unsigned
        bits = builder.bitcast(compare("!=", *values), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(a, b), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    at = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(vector).as_pointer())


def _vector_of(array: Any, size: Any) -> Vector:
    return Vector(array.dtype, size.literal_value * 8 // array.dtype.bitwidth)


@intrinsic(prefer_literal=True)
def lane_count(_: Any, array: Any, size: Any) -> Any:
    """``size // array.itemsize``, but known to the compiler."""
    lanes = _vector_of(array, size).lanes
    return types.intp(array, size), lambda context, *_: context.get_constant(types.intp, lanes)


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, like: Any, size: Any) -> Any:
    """A vector of `size` bytes, a constant, with `value` in each lane in the array's precision."""
    vector = _vector_of(like, size)
    return vector(value, like, size), lambda context, builder, _, values: as_vector(
        context, builder, values[0], value, vector
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, size: Any) -> Any:
    """`size` bytes, a constant, from element `at` of a contiguous array."""
    vector = _vector_of(array, size)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, at, size), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.none(array, at, vector), generate) if array.dtype == vector.dtype else None


@intrinsic
def accumulate(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Add a vector of either precision to a float64 array, from element `at`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, Vector(types.float64, vector.lanes))
        total = builder.load(address, align=1)
        builder.store(builder.fadd(total, builder.fpext(values[2], total.type)), address, align=1)

    return (types.none(array, at, vector), generate) if array.dtype == types.float64 else None


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    vector: Any = numbers_in((a, b))
    return vector(a, b), lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@intrinsic
def masked(_: Any, values: Any, mask: Any) -> Any:
    """The bits of float32 `values` that are also set in the float32 `mask`."""

    def emit(builder: Any, *given: Any) -> Any:
        bits = retyped(given[0].type, ir.IntType(32))
        both = builder.and_(*(builder.bitcast(each, bits) for each in given))
        return builder.bitcast(both, given[0].type)

    return values(values, mask), lanewise(emit)


@intrinsic
def all_lanes(_: Any, mask: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = ir.IntType(mask.lanes)
        return builder.icmp_signed("==", builder.bitcast(values[0], bits), bits(-1))

    return types.boolean(mask), generate


@intrinsic
def widened(_: Any, vector: Any) -> Any:
    """The same lanes in float64."""
    wide = Vector(types.float64, vector.lanes)
    return wide(vector), lambda context, builder, _, values: builder.fpext(
        values[0], context.get_value_type(wide)
    )


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def pack_keys(_: Any, values: Any, index: Any) -> Any:
    """float64 keys that sort as the float32 `values`, sign aside, and then by a 31-bit `index`.

    Every processor has a minimum and a maximum of floats; few have them for 64-bit integers.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        narrow, wide = (retyped(given[0].type, ir.IntType(bits)) for bits in (32, 64))
        bits = builder.zext(builder.bitcast(call_llvm(builder, "fabs", given[0]), narrow), wide)
        low = builder.add(given[1], given[1].type(KEY_BASE))
        low = as_vector(context, builder, low, types.int64, Vector(types.int64, values.lanes))
        keys = builder.add(builder.shl(bits, constant(wide, INDEX_BITS)), low)
        return builder.bitcast(keys, retyped(wide, ir.DoubleType()))

    return Vector(types.float64, values.lanes)(values, types.int64), generate


@intrinsic
def key_values(_: Any, keys: Any) -> Any:
    """The values that `pack_keys` was given."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        wide = retyped(given[0].type, ir.IntType(64))
        bits = builder.sub(builder.bitcast(given[0], wide), constant(wide, KEY_BASE))
        bits = builder.lshr(bits, constant(wide, INDEX_BITS))
        narrow = builder.trunc(bits, retyped(wide, ir.IntType(32)))
        return builder.bitcast(narrow, retyped(wide, ir.FloatType()))

    return Vector(types.float32, keys.lanes)(keys), generate


@intrinsic
def order_keys(_: Any, a: Any, b: Any) -> Any:
    """The smaller and the larger key in each lane. `minimum` compiles to a slow masked store."""

    def generate(context: Any, builder: Any, signature: Any, keys: Any) -> Any:
        pair = [call_llvm(builder, name, *keys, flags=["nnan"]) for name in ("minnum", "maxnum")]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(a, 2)(a, b), generate


@intrinsic
def converted(_: Any, vector: Any, like: Any) -> Any:
    """The same lanes in the precision of an array."""
    kind = Vector(like.dtype, vector.lanes)
    cast = ir.IRBuilder.fpext if like.dtype == types.float64 else ir.IRBuilder.fptrunc
    return kind(vector, like), lambda context, builder, _, values: cast(
        builder, values[0], context.get_value_type(kind)
    )


@intrinsic(prefer_literal=True)
def load_columns(_: Any, array: Any, at: Any, stride: Any, rows: Any) -> Any:
    """Four columns of a row-major block, from element `at`, as a vector each.

    `rows` is a constant or a vector with that many lanes: 4, 8, 16 and so on.
    """
    lanes = rows.lanes if isinstance(rows, Vector) else rows.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def mixed(a: Any, b: Any, pattern: Any) -> Any:
            return builder.shuffle_vector(
                a, b, ir.VectorType(ir.IntType(32), len(pattern))(pattern)
            )

        def joined(places: range) -> Any:
            if len(places) > 1:
                half, everything = len(places) // 2, list(range(4 * len(places)))
                return mixed(joined(places[:half]), joined(places[half:]), everything)
            start = builder.add(values[1], builder.mul(values[2], values[2].type(places[0])))
            four = Vector(array.dtype, 4)
            return builder.load(
                _address(context, builder, signature, (values[0], start), four), align=1
            )

        def within_fours(a: Any, b: Any, picks: tuple[int, ...]) -> Any:
            """Processors shuffle fastest within 128 bits. Picks 4 to 7 are from `b`."""
            starts = range(0, lanes, 4)
            return mixed(a, b, [s + pick % 4 + pick // 4 * lanes for s in starts for pick in picks])

        a, b, c, d = (joined(range(first, lanes, 4)) for first in range(4))
        columns = [
            within_fours(within_fours(a, b, pairs), within_fours(c, d, pairs), half)
            for pairs in ((0, 4, 1, 5), (2, 6, 3, 7))
            for half in ((0, 1, 4, 5), (2, 3, 6, 7))
        ]
        return context.make_tuple(builder, signature.return_type, columns)

    answer = types.UniTuple(Vector(array.dtype, lanes), 4)
    return answer(array, types.intp, types.intp, rows), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching element `at` of a contiguous array into the cache. Any place is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, Vector(array.dtype, 1))
        byte, number = builder.bitcast(address, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte.type], kind)
        builder.call(function, [byte, number(0), number(2), number(1)])  # To read; level 2; data.

    return types.none(array, at), generate
