"""The tall products of an incremental SVD.

An object's small matrix has 1 or 2 parts. With 2 they are a float32 and its remainder, and sums are doubles.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel
from gputrack.backends.cpu.rows import add_products, copy
from gputrack.backends.cpu.simd import LANES, aligned, lane_sum, load_part

_SPAN = 512
"""Columns handled at a time, so that they stay in the cache."""
_GROUP = 6
"""Rows projected together."""


def products(rows: np.ndarray, out: np.ndarray) -> None:
    """``out[n] = rows[n] @ rows[n].T``, of which only the lower triangle is right."""
    for own_rows, parts in zip(rows, out, strict=True):
        sums = np.zeros((len(own_rows) + 2, len(own_rows) + 3), f32 if len(parts) == 1 else np.float64)
        for first in range(0, own_rows.shape[1], 2 * _SPAN):
            add_products(own_rows, own_rows, first, first + 2 * _SPAN, True, sums)
        parts[0] = sums = sums[:-2, :-3]
        if len(parts) == 2:
            parts[1] = sums - parts[0]


@kernel
def _combine(weights: np.ndarray, rows: np.ndarray, count: int, out: np.ndarray) -> None:
    """``weights`` is padded with zeros to blocks of 2 by 6."""
    sums, end = np.empty((len(weights), _SPAN + 16), weights.dtype), len(rows) - 1
    for first in range(0, rows.shape[1], _SPAN):
        last = first + _SPAN
        sums.fill(0)
        for j in range(0, len(rows), 6):
            _add_six_rows(weights, rows, j, end, first, last, count, sums)
        for i in range(count):
            copy(sums[i, : min(_SPAN, rows.shape[1] - first)], out[i, first:last])


@inline
def _add_six_rows(
    weights: np.ndarray, rows: np.ndarray, j: int, end: int, first: int, last: int, count: int, sums: np.ndarray
) -> None:
    a, b, c = rows[j, first:last], rows[min(j + 1, end), first:last], rows[min(j + 2, end), first:last]
    d, e, f = rows[min(j + 3, end), first:last], rows[min(j + 4, end), first:last], rows[min(j + 5, end), first:last]
    for i in range(0, count, 2):
        p, q, upper, lower = weights[i, j:], weights[i + 1, j:], sums[i], sums[i + 1]
        p0, p1, p2, p3, p4, p5 = p[0], p[1], p[2], p[3], p[4], p[5]
        q0, q1, q2, q3, q4, q5 = q[0], q[1], q[2], q[3], q[4], q[5]
        for k in range(a.size):
            u, v, w, x, y, z = a[k], b[k], c[k], d[k], e[k], f[k]
            upper[k] += p0 * u + p1 * v + p2 * w + p3 * x + p4 * y + p5 * z
            lower[k] += q0 * u + q1 * v + q2 * w + q3 * x + q4 * y + q5 * z


def combine(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """``out[n] = weights[n] @ rows[n]``."""
    for parts, own_rows, own_out in zip(weights, rows, out, strict=True):
        padded = np.zeros((len(own_out) + 1, len(own_rows) + 5), f32 if len(parts) == 1 else np.float64)
        parts.sum(0, padded.dtype, padded[:-1, :-5])
        _combine(padded, own_rows, len(own_out), own_out)


def replace_first(new_rows: np.ndarray, rows: np.ndarray) -> None:
    """Copy over each object's first rows."""
    rows[:, : new_rows.shape[1]] = new_rows


@kernel
def residuals(rows: np.ndarray, model: np.ndarray, coefficients: np.ndarray, errors: np.ndarray) -> None:
    """Each row's coefficients and squared residual under ``model``: a mean, then an orthonormal basis."""
    (count, size), rank, mean = rows.shape, len(model) - 1, model[0]
    centred, along = aligned(_GROUP * size).reshape(_GROUP, size), np.empty((_GROUP, rank + 3), f32)
    centred.fill(0)
    for first in range(0, count, _GROUP):
        group = min(_GROUP, count - first)
        for n in range(group):
            row, out = rows[first + n], centred[n]
            for k in range(size):
                out[k] = row[k] - mean[k]
        along.fill(0)
        add_products(centred, model[1:], 0, size, False, along)
        for n in range(0, group, 3):
            squares = _residual_squares(centred[n:], model, along[n:])
            for k in range(min(3, group - n)):
                errors[first + n + k] = squares[k]
                copy(along[n + k, :rank], coefficients[first + n + k])


@inline
def _residual_squares(centred: np.ndarray, model: np.ndarray, along: np.ndarray) -> tuple:
    """Of three rows at once, which share each load of the basis. A difference of squared norms would lose digits."""
    size = model.shape[1]
    p, q, r = _squares_at(centred, model, along, size - size % LANES, size % LANES)
    for k in range(0, size - LANES + 1, LANES):
        a, b, c = _squares_at(centred, model, along, k, LANES)  # a constant count makes plain loads
        p, q, r = p + a, q + b, r + c
    return lane_sum(p), lane_sum(q), lane_sum(r)


@inline
def _squares_at(centred: np.ndarray, model: np.ndarray, along: np.ndarray, k: int, n: int) -> tuple:
    size = model.shape[1]
    a, b, c = load_part(centred, k, n), load_part(centred, size + k, n), load_part(centred, 2 * size + k, n)
    for j in range(len(model) - 1):
        vector = load_part(model, (j + 1) * size + k, n)
        a, b, c = a - vector * along[0, j], b - vector * along[1, j], c - vector * along[2, j]
    return a * a, b * b, c * c
