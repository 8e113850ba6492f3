"""The `Vector` type of kernels, its operators, and what `simd` needs to emit LLVM for it."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def constant(kind: Any, value: float) -> Any:
    """An LLVM constant vector with `value` in each lane."""
    return kind([value] * kind.count)


def retyped(kind: Any, lane: Any) -> Any:
    """The LLVM type with the shape of `kind` and lanes of type `lane`."""
    return ir.VectorType(lane, kind.count)


def call_llvm(builder: Any, function: str, *values: Any, flags: Any = ()) -> Any:
    """Emit one of LLVM's functions on vectors."""
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    name = f"llvm.{function}.v{kind.count}{kind.element.intrinsic_name}"
    known = builder.module.globals.get(name)
    return builder.call(
        known or ir.Function(builder.module, signature, name), values, fastmath=flags
    )


def shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    )


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    lane = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(None), lane, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * vector.lanes)


def numbers_in(kinds: Any) -> Vector | None:
    vectors = (kind for kind in kinds if isinstance(kind, Vector))
    return next((vector for vector in vectors if vector.dtype != types.boolean), None)


def lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector: Any = numbers_in(signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    return generate


def across_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Combine the halves of a vector until one lane is left."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (rest,) = values
        while half := rest.type.count // 2:
            rest = emit(
                builder, *(shuffle(builder, rest, range(at, at + half)) for at in (0, half))
            )
        return builder.extract_element(rest, ir.IntType(32)(0))

    return generate


def _define(operation: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def answer_type(left: Any, right: Any) -> Vector | None:
        vector = numbers_in((left, right))
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    type_callable(operation)(lambda _: answer_type)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(operation, *kinds)(lanewise(emit))


def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), compares=True)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), compares=True)
_define(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), compares=True)
type_callable(operator.and_)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
lower_builtin(operator.and_, Vector, Vector)(lambda _, builder, __, masks: builder.and_(*masks))
