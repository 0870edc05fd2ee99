"""Reads of interleaved images as ``simd`` vectors, in the fewest loads. Nothing checks bounds."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gputrack.backends.cpu.simd import FLOATS, LANES
from gputrack.backends.layouts import CUE_CHANNELS

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_CELL = ir.VectorType(_FLOAT, CUE_CHANNELS)
_FUSE = ("contract",)


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    picked = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, picked)


def _address(builder: Any, data: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), kind.as_pointer())


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic
def load_cell(_: Any, array: Any, position: Any) -> Any:
    """A cue map's channels at one cell. The lanes past them are zero."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        cell = builder.load(_address(builder, _data(context, builder, array, values[0]), values[1], _CELL), align=4)
        return _pick(builder, cell, range(LANES), _CELL(None))

    return FLOATS(array, types.intp), lower


@intrinsic
def store_cell(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(builder, _data(context, builder, array, values[0]), values[1], _CELL)
        builder.store(_pick(builder, values[2], range(CUE_CHANNELS)), address, align=4)

    return types.none(array, types.intp, FLOATS), lower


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
            values = ir.VectorType(word, LANES)(None)
            for lane, loaded in enumerate(words):
                values = builder.insert_element(values, loaded, _INT(lane))
            values = builder.bitcast(values, ir.VectorType(element, LANES * per_load))
        columns += [_pick(builder, values, range(k, LANES * per_load, per_load)) for k in range(per_load)]
    return columns if element == _FLOAT else [builder.uitofp(c, ir.VectorType(_FLOAT, LANES)) for c in columns]


@intrinsic
def blend_points(_: Any, image: Any, row: Any, corners: Any, first: Any, across: Any, down: Any, channels: Any) -> Any:
    """Bilinear samples of an interleaved image with rows of ``row`` values, as one vector for each channel.

    ``corners[first:]`` are the int32 positions of the points' top left pixels. ``channels`` is any tuple with an item
    for each channel, which makes their number a constant.
    """
    result = types.UniTuple(across, len(channels))

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def mix(a: Any, b: Any, share: Any) -> Any:
            return builder.fadd(a, builder.fmul(share, builder.fsub(b, a), flags=_FUSE), flags=_FUSE)

        pixels, count = _data(context, builder, image, values[0]), len(channels)
        positions = builder.gep(_data(context, builder, corners, values[2]), [values[3]])
        at = [builder.zext(builder.load(builder.gep(positions, [_INT(k)])), ir.IntType(64)) for k in range(LANES)]
        top, bottom = (
            _read_runs(builder, [builder.gep(line, [position]) for position in at], 2 * count, image.dtype)
            for line in (pixels, builder.gep(pixels, [values[1]]))
        )
        sides = [mix(a, b, values[5]) for a, b in zip(top, bottom, strict=True)]
        return context.make_tuple(builder, result, [mix(sides[c], sides[count + c], values[4]) for c in range(count)])

    return result(image, types.intp, corners, types.intp, across, down, channels), lower
