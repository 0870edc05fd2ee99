"""Vectors of 16 numbers for Numba kernels, where LLVM cannot find the vector form of a loop itself.

LLVM maps one to whatever registers the processor has. Arithmetic, comparisons, ``min``, ``max`` and ``abs`` work
lane by lane, and a scalar beside a vector takes the vector's type. Indices count items from the start of a contiguous
array of any shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gputrack.backends.cpu.jit import inline, kernel

intrinsic: Callable[..., Any] = extending.intrinsic
"""Untyped, since Numba supplies an intrinsic's first parameter and its result is not what the function returns."""

LANES = 16
_INT = ir.IntType(32)
_FAST = ("nsz", "contract")


class Vector(types.Type):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Vector({item})")


FLOATS, INTS, FLAGS = Vector(types.float32), Vector(types.int32), Vector(types.boolean)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _of(manager.lookup(vector.item).get_value_type()))


def _of(item: ir.Type) -> ir.VectorType:
    return ir.VectorType(item, LANES)


def _indices(values: Any) -> ir.Constant:
    return ir.Constant(_of(_INT), list(values))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    item = context.cast(builder, value, kind, vector.item)
    first = builder.insert_element(ir.Constant(_of(item.type), None), item, _INT(0))
    return builder.shuffle_vector(first, first, _indices([0] * LANES))


def _call(builder: Any, name: str, result: ir.Type, *arguments: Any, fastmath: Any = ()) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(result, [a.type for a in arguments]), name
    )
    return builder.call(function, arguments, fastmath=fastmath)


def _define(names: list[Any], on_floats: Any, on_ints: Any, result: Vector | None = None) -> None:
    """Teach Numba a function of two operands, of which at least one is a vector."""

    def typer(left: Any, right: Any) -> Vector | None:
        vectors = {kind for kind in (left, right) if isinstance(kind, Vector)}
        return (result or vectors.pop()) if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        left, right = (_as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True))
        return (on_floats if vector == FLOATS else on_ints)(builder, left, right)

    for name in names:
        type_callable(name)(lambda _: typer)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(name, *operands)(lower)


def _instruction(name: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, **options)


def _comparison(name: str, symbol: str, choose: bool = False) -> Callable[..., Any]:
    def build(builder: Any, left: Any, right: Any) -> Any:
        holds = getattr(builder, name)(symbol, left, right)
        return builder.select(holds, left, right) if choose else holds

    return build


for _name in ("add", "sub", "mul"):
    _names = [getattr(operator, _name), getattr(operator, f"i{_name}")]
    _define(_names, _instruction(f"f{_name}", flags=_FAST), _instruction(_name))
_define([operator.truediv], _instruction("fdiv", flags=(*_FAST, "arcp")), None)
for _function, _name in (
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.rshift, "lshr"),
    (operator.lshift, "shl"),
):
    _define([_function], None, _instruction(_name))
_ORDERS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">=", operator.ne: "!="}
for _function, _name in _ORDERS.items():
    _define([_function], _comparison("fcmp_ordered", _name), _comparison("icmp_signed", _name), FLAGS)
for _function, _name in ((min, "<"), (max, ">")):
    _define([_function], _comparison("fcmp_ordered", _name, True), _comparison("icmp_signed", _name, True))

type_callable(abs)(lambda _: lambda value: FLOATS if value == FLOATS else None)
lower_builtin(abs, Vector)(lambda _, builder, __, values: _call(builder, "llvm.fabs.v16f32", values[0].type, *values))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of item ``values[1]`` of the array ``values[0]``."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _vector_of(array: Any) -> Vector:
    if array.layout != "C" or array.dtype not in (types.float32, types.int32):
        raise TypeError(f"vectors load from contiguous float32 or int32 arrays, got {array}")
    return Vector(array.dtype)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        return builder.load(address, align=4, typ=kind)

    return _vector_of(array)(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _as_vector(context, builder, values[2], value, _vector_of(array))
        address = builder.bitcast(_address(context, builder, signature, values), vector.type.as_pointer())
        builder.store(vector, address, align=4)

    return (
        (types.void(array, index, value), build) if value == _vector_of(array) or value in types.number_domain else None
    )


def _first_lanes(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """Whether the count in ``values[2]`` covers a whole vector, and flags for the lanes that it covers."""
    count = context.cast(builder, values[2], signature.args[2], types.int32)
    flags = builder.icmp_signed("<", _indices(range(LANES)), _as_vector(context, builder, count, types.int32, INTS))
    return builder.icmp_signed(">=", count, _INT(LANES)), flags


@intrinsic
def load_part(_: Any, array: Any, index: Any, count: Any) -> Any:
    """At most ``count`` floats, for the end of a row. The other lanes are 0."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, (is_whole, flags) = _of(ir.FloatType()), _first_lanes(context, builder, signature, values)
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        result = cgutils.alloca_once(builder, kind)
        with builder.if_else(is_whole, likely=True) as (whole, part):  # masked loads defeat the prefetcher
            with whole:
                builder.store(builder.load(address, align=4, typ=kind), result)
            with part:
                builder.store(
                    _call(builder, "llvm.masked.load.v16f32.p0", kind, address, _INT(4), flags, kind(None)), result
                )
        return builder.load(result)

    return (FLOATS(array, index, count), build) if _vector_of(array) == FLOATS else None


@intrinsic
def store_part(_: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        is_whole, flags = _first_lanes(context, builder, signature, values)
        address = builder.bitcast(_address(context, builder, signature, values), values[3].type.as_pointer())
        with builder.if_else(is_whole, likely=True) as (whole, part):  # masked stores are slow on some processors
            with whole:
                builder.store(values[3], address, align=4)
            with part:
                _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[3], address, _INT(4), flags)

    return (types.void(array, index, count, FLOATS), build) if _vector_of(array) == FLOATS else None


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = ir.FloatType()(0)
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", zero.type, zero, values[0], fastmath=("reassoc",))

    return types.float32(FLOATS), build


@intrinsic
def float_bits(_: Any, value: Any) -> Any:
    return INTS(FLOATS), lambda _, builder, __, values: builder.bitcast(values[0], _of(_INT))


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in map(_INT, range(LANES)):
            index = builder.zext(builder.extract_element(values[1], lane), ir.IntType(64))
            vector = builder.insert_element(vector, builder.load(builder.gep(data, [index])), lane)
        return vector

    return _vector_of(array)(array, INTS), build


@intrinsic
def gather_pairs(_: Any, array: Any, indices: Any) -> Any:
    """The items at ``indices`` and those after them, with one load for each pair."""
    result = types.UniTuple(_vector_of(array), 2)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, word = context.make_array(array)(context, builder, values[0]).data, ir.DoubleType()
        pairs = ir.Constant(_of(word), None)
        for lane in map(_INT, range(LANES)):
            index = builder.zext(builder.extract_element(values[1], lane), ir.IntType(64))
            address = builder.bitcast(builder.gep(data, [index]), word.as_pointer())
            pairs = builder.insert_element(pairs, builder.load(address, align=4, typ=word), lane)
        both = builder.bitcast(pairs, ir.VectorType(context.get_value_type(array.dtype), 2 * LANES))
        parts = [builder.shuffle_vector(both, both, _indices(range(k, 2 * LANES, 2))) for k in (0, 1)]
        return context.make_tuple(builder, result, parts)

    return result(array, INTS), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A scalar in every lane: floats for a float, integers for an integer."""
    vector = FLOATS if isinstance(value, types.Float) else INTS
    return vector(value), lambda context, builder, _, values: _as_vector(context, builder, values[0], value, vector)


@intrinsic
def first_lane(_: Any, value: Any) -> Any:
    return value.item(value), lambda _, builder, __, values: builder.extract_element(values[0], _INT(0))


@intrinsic
def lane_numbers(_: Any) -> Any:
    return INTS(), lambda *_: _indices(range(LANES))


@intrinsic(prefer_literal=True)
def window(_: Any, low: Any, high: Any, first: Any) -> Any:
    """16 consecutive lanes of ``low`` followed by ``high``, from the constant lane ``first``."""
    if not isinstance(first, types.IntegerLiteral):
        return None
    picks = _indices(range(first.literal_value, first.literal_value + LANES))
    return low(low, high, first), lambda _, builder, __, values: builder.shuffle_vector(values[0], values[1], picks)


@intrinsic
def where(_: Any, flags: Any, if_true: Any, if_false: Any) -> Any:
    vector = next((kind for kind in (if_true, if_false) if isinstance(kind, Vector)), FLOATS)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_vector(context, builder, values[i], signature.args[i], vector) for i in (1, 2))
        return builder.select(values[0], *choices)

    return vector(FLAGS, if_true, if_false), build


@intrinsic
def any_lane(_: Any, flags: Any) -> Any:
    bits = ir.IntType(LANES)
    return types.boolean(FLAGS), lambda _, b, __, values: b.icmp_unsigned("!=", b.bitcast(values[0], bits), bits(0))


@intrinsic
def lane_bits(_: Any, flags: Any) -> Any:
    """An integer with a bit for each lane, the first lane's lowest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(FLAGS), build


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


@intrinsic
def changed_bytes(_: Any, array: Any, index: Any) -> Any:
    """A bit for each of 32 bytes from ``index``, set where the byte differs from the next."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, first = ir.VectorType(ir.IntType(8), 32), _address(context, builder, signature, values)
        addresses = (builder.bitcast(at, kind.as_pointer()) for at in (first, builder.gep(first, [_INT(1)])))
        differs = builder.icmp_unsigned("!=", *(builder.load(at, align=1, typ=kind) for at in addresses))
        return builder.zext(builder.bitcast(differs, _INT), ir.IntType(64))

    return (types.int64(array, index), build) if array.dtype == types.uint8 else None


@intrinsic
def items_above(_: Any, array: Any, index: Any, floor: Any) -> Any:
    """A bit for each of 32 items from ``index``, set where it is above ``floor``, which their type must hold."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_value_type(array.dtype), 32)
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        limit = builder.insert_element(kind(None), context.cast(builder, values[2], floor, array.dtype), _INT(0))
        limits = builder.shuffle_vector(limit, limit, ir.VectorType(_INT, 32)([0] * 32))
        if isinstance(array.dtype, types.Float):
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if array.dtype.signed else builder.icmp_unsigned
        is_above = compare(">", builder.load(address, align=1, typ=kind), limits)
        return builder.zext(builder.bitcast(is_above, _INT), ir.IntType(64))

    return (types.int64(array, index, floor), build) if array.layout == "C" else None


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return FLOATS(FLOATS), lambda _, builder, __, values: _call(builder, "llvm.sqrt.v16f32", values[0].type, *values)


@intrinsic
def to_ints(_: Any, value: Any) -> Any:
    """Rounded towards zero."""
    return INTS(FLOATS), lambda _, builder, __, values: builder.fptosi(values[0], _of(_INT))


@intrinsic
def to_floats(_: Any, value: Any) -> Any:
    return FLOATS(INTS), lambda _, builder, __, values: builder.sitofp(values[0], _of(ir.FloatType()))


@inline
def clip(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@inline
def log(value: Any) -> Any:
    """The natural logarithm of positive values, good to 2e-5."""
    bits = float_bits(value)
    m = to_floats(bits & 0x7FFFFF) * 2.0**-23
    fit = m * (0.99949556 + m * (-0.49190896 + m * (0.28947478 + m * (-0.13606275 + m * 0.03215845))))
    return to_floats((bits >> 23) - 127) * 0.69314718 + fit


@inline
def squares(planes: Any, at: Any, to_below: int, is_affine: bool) -> Any:
    """The items at ``at``, after them, below them and after those. An affine warp mostly reads 16 in a row."""
    first = first_lane(at)
    if not is_affine or any_lane(at - lane_numbers() != first):
        return gather_pairs(planes, at) + gather_pairs(planes, at + to_below)
    below = first + to_below
    return load(planes, first), load(planes, first + 1), load(planes, below), load(planes, below + 1)


@inline
def bilinear(planes: Any, start: int, height: int, width: int, x: Any, y: Any, is_affine: bool = False) -> Any:
    """Sample the plane that begins at item ``start``. Borders replicate."""
    x, y = clip(x, 0, width - 1), clip(y, 0, height - 1)
    column, row = min(to_ints(x), max(width - 2, 0)), min(to_ints(y), max(height - 2, 0))
    across, down, at = x - to_floats(column), y - to_floats(row), row * width + column + start
    to_below = min(1, height - 1) * width
    if width > 1:
        a, b, c, d = squares(planes, at, to_below, is_affine)
        top, bottom = a + across * (b - a), c + across * (d - c)
    else:
        top, bottom = gather(planes, at), gather(planes, at + to_below)
    return top + down * (bottom - top)


@kernel
def aligned(count: int) -> np.ndarray:
    """Uninitialised floats that start on a cache line, so that no vector straddles two."""
    memory = np.empty(count + LANES, np.float32)
    first = np.int64(-memory.ctypes.data % np.uint64(4 * LANES)) // 4
    return memory[first : first + count]
