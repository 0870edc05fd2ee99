"""Bilinear samples of an interleaved image at a vector of points, in the fewest loads. Nothing checks bounds."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gputrack.backends.cpu.jit import loop
from gputrack.backends.cpu.simd import FLOATS, LANES, intrinsic, load, store, to_floats, to_ints

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FUSE = ("contract",)


def _pick(builder: Any, vector: Any, lanes: Any, second: Any = None) -> Any:
    picked = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, picked)


def _mix(builder: Any, a: Any, b: Any, share: Any) -> Any:
    return builder.fadd(a, builder.fmul(share, builder.fsub(b, a), flags=_FUSE), flags=_FUSE)


def _read_runs(builder: Any, line: Any, positions: list[Any], length: int, item_bytes: int) -> Any:
    """One long float vector of ``length`` values from each position, with one load for each."""
    element = line.type.pointee
    word = ir.VectorType(element, length) if length * item_bytes == 16 else ir.IntType(8 * item_bytes * length)
    addresses = [builder.bitcast(builder.gep(line, [position]), word.as_pointer()) for position in positions]
    words = [builder.load(address, align=item_bytes, typ=word) for address in addresses]
    if isinstance(word, ir.IntType):
        # Filling 16 bytes at a time gives the cheapest inserts.
        per_piece = min(128 // word.width, LANES)
        pieces = [ir.VectorType(word, per_piece)(None)] * (LANES // per_piece)
        for k, loaded in enumerate(words):
            pieces[k // per_piece] = builder.insert_element(pieces[k // per_piece], loaded, _INT(k % per_piece))
        words = [builder.bitcast(piece, ir.VectorType(element, per_piece * length)) for piece in pieces]
    while len(words) > 1:
        words = [_pick(builder, a, range(2 * a.type.count), b) for a, b in zip(words[::2], words[1::2], strict=True)]
    return words[0] if element == _FLOAT else builder.uitofp(words[0], ir.VectorType(_FLOAT, LANES * length))


@intrinsic
def blend_points(_: Any, image: Any, row: Any, corners: Any, first: Any, across: Any, down: Any, channels: Any) -> Any:
    """One vector for each channel of an image whose rows hold ``row`` values.

    ``corners[first:]`` are the int32 positions of the points' top left pixels. ``channels`` is any tuple with an item
    for each channel, which makes their number a constant.
    """
    count, item_bytes = len(channels), image.dtype.bitwidth // 8
    run = math.gcd(2 * count * item_bytes, 16) // item_bytes
    result = types.UniTuple(FLOATS, count)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pixels = context.make_array(image)(context, builder, values[0]).data
        table = builder.gep(context.make_array(corners)(context, builder, values[2]).data, [values[3]])
        at = [builder.zext(builder.load(builder.gep(table, [_INT(k)])), ir.IntType(64)) for k in range(LANES)]
        shares, sides = _pick(builder, values[5], [k // run for k in range(LANES * run)]), []
        # Blending the rows first halves the shuffles that part the channels.
        for start in range(0, 2 * count, run):
            upper = builder.gep(pixels, [_INT(start)])
            top, bottom = (
                _read_runs(builder, p, at, run, item_bytes) for p in (upper, builder.gep(upper, [values[1]]))
            )
            blended = _mix(builder, top, bottom, shares)
            sides += [_pick(builder, blended, range(k, LANES * run, run)) for k in range(run)]
        samples = [_mix(builder, sides[c], sides[count + c], values[4]) for c in range(count)]
        return context.make_tuple(builder, result, samples)

    return result(image, types.intp, corners, types.intp, FLOATS, FLOATS, channels), lower


@loop
def locate(affine: tuple, grid: np.ndarray, shape: tuple, corners: np.ndarray, fractions: np.ndarray) -> None:
    """The top left pixel of each of the grid's points under an affine map, and how far beyond it the point lies."""
    a, b, c, d, e, f = affine
    height, width, channels = shape
    size = corners.size
    for k in range(0, size, LANES):
        u, v = load(grid, k), load(grid, size + k)
        # In this order of arguments, NaN becomes 0.
        x, y = min(max(a * u + b * v + c, 0), width - 1), min(max(d * u + e * v + f, 0), height - 1)
        column, row = min(to_ints(x), width - 2), min(to_ints(y), height - 2)
        store(fractions, k, x - to_floats(column))
        store(fractions, size + k, y - to_floats(row))
        store(corners, k, (row * width + column) * channels)
