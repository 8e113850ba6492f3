"""Powers and logarithms of vectors. Those in `math` are library calls, a lane at a time."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from flowsieve.runtime.vector import Vector, call_llvm, constant, larger, retyped

LOG2_E = 1 / math.log(2)
# By bit width. The floor leaves room to multiply by a small weight without going subnormal.
_FLOOR = {32: -100.0, 64: -900.0}
_MANTISSA_BITS = {32: 23, 64: 52}
# 2^f on [-1/2, 1/2], constant term first: a minimax fit for float32, Taylor's series for float64.
_SERIES = {
    32: (1.0, 0.693146978, 0.240222421, 0.0555073375, 0.00967151297, 0.00132647274),
    64: tuple(math.log(2) ** power / math.factorial(power) for power in range(13)),
}


def _power_of_two(builder: Any, x: Any, width: int) -> Any:
    """2^x = 2^n · 2^f, where n = round(x) goes straight into the exponent's bits."""
    floor, bits = constant(x.type, _FLOOR[width]), retyped(x.type, ir.IntType(width))
    if (
        width == 32
    ):  # Read as unsigned, a lower float is larger. That spares the multiply-add units.
        pair = (builder.bitcast(value, bits) for value in (x, floor))
        x = builder.bitcast(call_llvm(builder, "umin", *pair), x.type)
    else:
        x = larger(builder, x, floor)
    whole = call_llvm(builder, "rint", x)
    fraction = builder.fsub(x, whole)
    series = constant(x.type, _SERIES[width][-1])
    for term in _SERIES[width][-2::-1]:
        series = call_llvm(builder, "fmuladd", series, fraction, constant(x.type, term))
    # This sum has n in the lowest bits of its mantissa.
    rounded = builder.fadd(whole, constant(x.type, 1.5 * 2 ** _MANTISSA_BITS[width]))
    exponent = builder.shl(builder.bitcast(rounded, bits), constant(bits, _MANTISSA_BITS[width]))
    return builder.bitcast(builder.add(builder.bitcast(series, bits), exponent), x.type)


@intrinsic
def exp2(_: Any, x: Any) -> Any:
    """2^x for a `Vector` with no lane near overflow. It never falls below 2^-100 or 2^-900."""
    if not isinstance(x, Vector):
        return None
    return x(x), lambda _, builder, __, values: _power_of_two(builder, values[0], x.dtype.bitwidth)


@intrinsic
def log2(_: Any, x: Any) -> Any:
    """log₂ x for a float32 `Vector` of positive, normal numbers, to about 1e-7 plus rounding."""
    if not isinstance(x, Vector) or x.dtype != types.float32:
        return None

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        # x = 2^n · f with f from √½ to √2, and ln f = 2 artanh((f − 1) / (f + 1)).
        kind = values[0].type
        whole = retyped(kind, ir.IntType(32))
        bits, shift = builder.bitcast(values[0], whole), constant(whole, _MANTISSA_BITS[32])
        root_half = builder.bitcast(constant(kind, math.sqrt(0.5)), whole)
        n = builder.ashr(builder.sub(bits, root_half), shift)
        f, one = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), kind), constant(kind, 1)
        ratio = builder.fdiv(builder.fsub(f, one), builder.fadd(f, one))
        square, series = builder.fmul(ratio, ratio), constant(kind, 2 * LOG2_E / 7)
        for odd in (5, 3, 1):
            series = call_llvm(builder, "fmuladd", series, square, constant(kind, 2 * LOG2_E / odd))
        return call_llvm(builder, "fmuladd", series, ratio, builder.sitofp(n, kind))

    return x(x), generate
