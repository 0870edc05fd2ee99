"""The tall products of an incremental SVD.

A small matrix has a leading axis of 1 or 2 parts. With 2 they are a float32 and its remainder, and sums are doubles.
"""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, kernel, loop

_SPAN = 512
"""Columns handled at a time, so that they stay in the cache."""


@loop
def _add_products(a: np.ndarray, b: np.ndarray, first: int, last: int, lower: bool, sums: np.ndarray) -> None:
    """Add ``a @ b.T`` over some columns, in the type of ``sums``, whose shape is padded to blocks of 3 by 4."""
    real, end_a, end_b = sums.dtype.type, len(a) - 1, len(b) - 1
    for j in range(0, len(b), 4):
        b0, b1 = b[j, first:last], b[min(j + 1, end_b), first:last]
        b2, b3 = b[min(j + 2, end_b), first:last], b[min(j + 3, end_b), first:last]
        for i in range(j - j % 3 if lower else 0, len(a), 3):
            a0, a1, a2 = a[i, first:last], a[min(i + 1, end_a), first:last], a[min(i + 2, end_a), first:last]
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = real(0)
            for k in range(a0.size):
                p, q, r, w, x, y, z = real(a0[k]), real(a1[k]), real(a2[k]), b0[k], b1[k], b2[k], b3[k]
                p0, p1, p2, p3 = p0 + p * w, p1 + p * x, p2 + p * y, p3 + p * z
                q0, q1, q2, q3 = q0 + q * w, q1 + q * x, q2 + q * y, q3 + q * z
                r0, r1, r2, r3 = r0 + r * w, r1 + r * x, r2 + r * y, r3 + r * z
            _add_four(sums, i, j, p0, p1, p2, p3)
            _add_four(sums, i + 1, j, q0, q1, q2, q3)
            _add_four(sums, i + 2, j, r0, r1, r2, r3)


@inline
def _add_four(sums: np.ndarray, i: int, j: int, w: float, x: float, y: float, z: float) -> None:
    sums[i, j] += w
    sums[i, j + 1] += x
    sums[i, j + 2] += y
    sums[i, j + 3] += z


def products(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """``out = a @ b.T``. If ``b`` is ``a``, only the lower triangle of the result is right."""
    sums = np.zeros((len(a) + 2, len(b) + 3), f32 if len(out) == 1 else np.float64)
    for first in range(0, a.shape[1], 2 * _SPAN):
        _add_products(a, b, first, first + 2 * _SPAN, a is b, sums)
    out[0] = sums = sums[:-2, :-3]
    if len(out) == 2:
        out[1] = sums - out[0]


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
            _copy(sums[i, : min(_SPAN, rows.shape[1] - first)], out[i, first:last])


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
    """``out = weights @ rows``."""
    padded = np.zeros((len(out) + 1, len(rows) + 5), f32 if len(weights) == 1 else np.float64)
    weights.sum(0, padded.dtype, padded[:-1, :-5])
    _combine(padded, rows, len(out), out)


@kernel
def residuals(rows: np.ndarray, model: np.ndarray, coefficients: np.ndarray, errors: np.ndarray) -> None:
    """Each row's coefficients and squared residual under ``model``: a mean, then an orthonormal basis."""
    rest, mean = np.empty(rows.shape[1], f32), model[0]
    for i in range(len(rows)):
        row = rows[i]
        for k in range(rest.size):
            rest[k] = row[k] - mean[k]
        for j in range(len(model) - 1):
            vector = model[j + 1]
            coefficients[i, j] = along = _dot(rest, vector)
            for k in range(rest.size):
                rest[k] -= along * vector[k]
        errors[i] = _dot(rest, rest)


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Numba's own slice assignment is slow to compile and to run."""
    for k in range(source.size):
        target[k] = source[k]


@inline
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = f32(0)
    for k in range(a.size):
        total += a[k] * b[k]
    return total
