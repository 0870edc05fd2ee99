"""Loops over rows that several kernel families share."""

import numpy as np

from gputrack.backends.cpu.jit import f32, inline, loop
from gputrack.backends.cpu.simd import lowest_bit


@inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Numba's own slice assignment is slow to compile and to run."""
    for k in range(source.size):
        target[k] = source[k]


@inline
def add_edges(bits: int, width: int, first: int, edges: np.ndarray, count: int) -> int:
    """Append the places where a row's mask changes, among ``width`` pixels from ``first`` that have a bit each.

    ``count`` edges lie before these, and the new number is returned. Starts and stops of runs alternate, so a row
    must end with a clear bit.
    """
    is_in_run = count & 1
    changes = (bits ^ (bits << 1 | is_in_run)) & ((1 << width) - 1)
    while changes:
        edges[count] = first + lowest_bit(changes)
        changes &= changes - 1
        count += 1
    return count


@inline
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = f32(0)
    for k in range(a.size):
        total += a[k] * b[k]
    return total


@loop
def add_products(a: np.ndarray, b: np.ndarray, first: int, last: int, lower: bool, sums: np.ndarray) -> None:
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
