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
    as_vector,
    call_llvm,
    constant,
    lanewise,
    larger,
    numbers_in,
    retyped,
    shuffle,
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

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (rest,) = values
        while half := rest.type.count // 2:
            halves = (shuffle(builder, rest, range(at, at + half)) for at in (0, half))
            rest = larger(builder, *halves)
        return builder.extract_element(rest, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2 and so on."""
    numbers = [float(lane) for lane in range(like.lanes)]
    return like(like), lambda _, __, ___, values: values[0].type(numbers)


@intrinsic
def differing(_: Any, a: Any, b: Any) -> Any:
    """A uint64 with a bit set for each of up to 64 lanes that are not equal."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("!=", *values), ir.IntType(a.lanes))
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
def absolute(_: Any, vector: Any) -> Any:
    return vector(vector), lanewise(lambda builder, value: call_llvm(builder, "fabs", value))


@intrinsic
def all_lanes(_: Any, mask: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = ir.IntType(mask.lanes)
        return builder.icmp_signed("==", builder.bitcast(values[0], bits), bits(-1))

    return types.boolean(mask), generate


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (rest,) = values
        while half := rest.type.count // 2:
            halves = (shuffle(builder, rest, range(at, at + half)) for at in (0, half))
            rest = builder.fadd(*halves)
        return builder.extract_element(rest, ir.IntType(32)(0))

    return vector.dtype(vector), generate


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
def pack_keys(_: Any, values: Any, index: Any) -> Any:
    """uint64 keys that sort as the float32 `values`, none negative, and then by `index`."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        narrow, wide = (retyped(given[0].type, ir.IntType(bits)) for bits in (32, 64))
        high = builder.shl(
            builder.zext(builder.bitcast(given[0], narrow), wide), constant(wide, 32)
        )
        low = builder.insert_element(wide(None), given[1], ir.IntType(32)(0))
        return builder.or_(high, shuffle(builder, low, [0] * values.lanes))

    return Vector(types.uint64, values.lanes)(values, types.int64), generate


@intrinsic
def key_values(_: Any, keys: Any) -> Any:
    """The values that `pack_keys` was given."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        wide = given[0].type
        bits = builder.lshr(given[0], constant(wide, 32))
        narrow = builder.trunc(bits, retyped(wide, ir.IntType(32)))
        return builder.bitcast(narrow, retyped(wide, ir.FloatType()))

    return Vector(types.float32, keys.lanes)(keys), generate


@intrinsic
def order_keys(_: Any, a: Any, b: Any) -> Any:
    """The smaller and the larger key in each lane."""

    def generate(context: Any, builder: Any, signature: Any, keys: Any) -> Any:
        less = builder.icmp_unsigned("<", *keys)
        pair = [builder.select(less, *keys), builder.select(less, *keys[::-1])]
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
