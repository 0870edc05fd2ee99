"""Explicit float32 vectors for Numba, for the scattered reads that LLVM will not vectorise by itself.

Arrays are contiguous, positions count their elements, and nothing checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

POINTS = 8
"""How many points ``blend_points`` samples at once."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSE = ("contract",)


class Lanes(types.Type):
    """A vector with ``+``, ``-`` and ``*``; a float32 on the left applies to every lane."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.count))


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    picked = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, picked)


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda a, b: b if isinstance(b, Lanes) and a in (b, types.float32) else None

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, types.float32, Lanes)
    def lower(_: Any, builder: Any, __: Any, values: Any) -> Any:
        a, b = values
        if a.type != b.type:
            a = _pick(builder, builder.insert_element(b.type(None), a, _INT(0)), [0] * b.type.count)
        return getattr(builder, instruction)(a, b, flags=_FUSE)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")


def _address(builder: Any, data: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), kind.as_pointer())


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    return Lanes(count.literal_value)(count), lambda *_: ir.VectorType(_FLOAT, count.literal_value)(None)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, position: Any, count: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data, kind = _data(context, builder, array, values[0]), ir.VectorType(_FLOAT, count.literal_value)
        return builder.load(_address(builder, data, values[1], kind), align=4)

    return Lanes(count.literal_value)(array, types.intp, count), lower


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = _data(context, builder, array, values[0])
        builder.store(values[2], _address(builder, data, values[1], values[2].type), align=4)

    return types.none(array, types.intp, lanes), lower


def _read_runs(builder: Any, starts: list[Any], length: int, pixel: Any) -> list[Any]:
    """Read ``length`` values at each address, in the widest loads; vector k holds the k-th value of every run."""
    element, size = starts[0].type.pointee, pixel.bitwidth // 8
    per_load = math.gcd(length * size, 16) // size
    word = ir.VectorType(element, per_load) if per_load * size == 16 else ir.IntType(8 * size * per_load)
    columns = []
    for first in range(0, length, per_load):
        words = [builder.load(_address(builder, start, _INT(first), word), align=size) for start in starts]
        if isinstance(word, ir.VectorType):
            while len(words) > 1:
                pairs = zip(words[::2], words[1::2], strict=True)
                words = [_pick(builder, a, range(2 * a.type.count), b) for a, b in pairs]
            values = words[0]
        else:
            values = ir.VectorType(word, POINTS)(None)
            for lane, loaded in enumerate(words):
                values = builder.insert_element(values, loaded, _INT(lane))
            values = builder.bitcast(values, ir.VectorType(element, POINTS * per_load))
        columns += [_pick(builder, values, range(k, POINTS * per_load, per_load)) for k in range(per_load)]
    return columns if element == _FLOAT else [builder.uitofp(c, ir.VectorType(_FLOAT, POINTS)) for c in columns]


@intrinsic
def blend_points(_: Any, image: Any, row: Any, corners: Any, first: Any, across: Any, down: Any, channels: Any) -> Any:
    """Bilinear samples of an interleaved image with rows of ``row`` values, as one vector for each channel.

    ``corners[first:]`` are the uint32 positions of the points' top left pixels. ``channels`` is any tuple with an item
    for each channel, which makes their number a constant.
    """
    result = types.UniTuple(across, len(channels))

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def mix(a: Any, b: Any, share: Any) -> Any:
            return builder.fadd(a, builder.fmul(share, builder.fsub(b, a), flags=_FUSE), flags=_FUSE)

        pixels, count = _data(context, builder, image, values[0]), len(channels)
        positions = builder.gep(_data(context, builder, corners, values[2]), [values[3]])
        at = [builder.zext(builder.load(builder.gep(positions, [_INT(k)])), ir.IntType(64)) for k in range(POINTS)]
        top, bottom = (
            _read_runs(builder, [builder.gep(line, [position]) for position in at], 2 * count, image.dtype)
            for line in (pixels, builder.gep(pixels, [values[1]]))
        )
        sides = [mix(a, b, values[5]) for a, b in zip(top, bottom, strict=True)]
        return context.make_tuple(builder, result, [mix(sides[c], sides[count + c], values[4]) for c in range(count)])

    return result(image, types.intp, corners, types.intp, across, down, channels), lower
