"""What the tree kernels need and numba lacks: raw pointers, short vectors and a few integer instructions.

All of it is plain LLVM IR, which compiles for any processor, and all of it can be called from kernels only. A pointer
is indexed like an array, with no test for a negative index and no reference count.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

_LANE = ir.IntType(32)
#: Untyped, because callers do not pass the typing context that each definition takes first.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    """A short vector. Its operators work lane by lane, and the right operand may be a number."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _joined(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _LANE(lane))
    return vector


def _define(operation: Any, build: Callable[[Any, Any, Any], Any], *, compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) and (right == left or isinstance(right, types.Number)):
            return Lanes(types.boolean, left.count) if compares else left
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (left, right), (kind, other) = args, signature.args
        if other != kind:
            right = _joined(builder, [context.cast(builder, right, other, kind.dtype)] * kind.count)
        return build(builder, left, right)

    type_callable(operation)(lambda context: typer)
    lower_builtin(operation, Lanes, types.Any)(lower)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.gt, lambda builder, left, right: builder.fcmp_ordered(">", left, right), compares=True)


@intrinsic(prefer_literal=True)
def repeated(typing: Any, value: Any, count: Any) -> Any:
    """A vector with this value in each lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _joined(builder, [args[0]] * count.literal_value)

    return Lanes(value, count.literal_value)(value, count), build


@intrinsic(prefer_literal=True)
def load(typing: Any, pointer: Any, index: Any, count: Any, step: Any) -> Any:
    """``count`` entries as a vector, from ``index`` on and ``step`` apart."""
    kind = Lanes(pointer.dtype, count.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(args[0], [args[1]])
        if getattr(step, "literal_value", None) == 1:
            return builder.load(builder.bitcast(first, context.get_value_type(kind).as_pointer()), align=1)
        offsets = [builder.mul(args[3], args[3].type(lane)) for lane in range(kind.count)]
        return _joined(builder, [builder.load(builder.gep(first, [offset])) for offset in offsets])

    return kind(pointer, types.intp, count, types.intp), build


@intrinsic
def store(typing: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Write a vector to consecutive entries."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer()), align=1)

    return types.void(pointer, types.intp, vector), build


@intrinsic
def lane_of(typing: Any, vector: Any, lane: Any) -> Any:
    """One entry of a vector."""
    return vector.dtype(vector, types.intp), lambda context, builder, signature, args: builder.extract_element(*args)


@intrinsic
def count_above(typing: Any, counts: Any, vector: Any, bound: Any) -> Any:
    """``counts + (vector > bound)``, for whole numbers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.icmp_signed(">", args[1], _joined(builder, [args[2]] * vector.count))
        return builder.add(args[0], builder.zext(above, args[0].type))

    return counts(counts, vector, vector.dtype), build


@intrinsic
def equal_lanes(typing: Any, vector: Any, value: Any) -> Any:
    """A word with a bit for each lane that holds this whole number."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        equal = builder.icmp_signed("==", args[0], _joined(builder, [args[1]] * vector.count))
        return builder.zext(builder.bitcast(equal, ir.IntType(vector.count)), ir.IntType(64))

    return types.int64(vector, vector.dtype), build


@intrinsic
def choose(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """``chosen if condition else otherwise`` without a jump, for numbers or lane by lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        selection = builder.select(*args)
        selection.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selection

    return chosen(condition, chosen, chosen), build


@intrinsic
def with_pointers(typing: Any, record: Any) -> Any:
    """A named tuple with a pointer in place of each array. The arrays must outlive it."""
    kinds = [types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind for kind in record]
    result = types.BaseTuple.from_types(kinds, record.instance_class)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = [builder.extract_value(args[0], position) for position in range(len(record))]
        for position, kind in enumerate(record):
            if isinstance(kind, types.Array):
                fields[position] = context.make_array(kind)(context, builder, fields[position]).data
        return context.make_tuple(builder, result, fields)

    return result(record), build


@intrinsic
def shifted(typing: Any, pointer: Any, entries: Any) -> Any:
    """The pointer so many entries further on."""
    return pointer(pointer, types.intp), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def take_bits(typing: Any, pointer: Any) -> Any:
    """The signs of 64 bytes as the bits of one word. The bytes are set to zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = ir.Constant(ir.VectorType(ir.IntType(8), 64), None)
        place = builder.bitcast(args[0], zeros.type.as_pointer())
        signs = builder.icmp_signed("<", builder.load(place, align=1), zeros)
        builder.store(zeros, place, align=1)
        return builder.bitcast(signs, ir.IntType(64))

    return types.int64(types.CPointer(types.int8)), build


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """The upper half of the product of two unsigned 64-bit numbers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), args[0].type)

    return types.int64(types.uint64, types.uint64), build
