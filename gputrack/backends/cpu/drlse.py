"""The terms of the level-set flow that planes and volumes share, on vectors of neighbouring columns."""

from typing import Any

from gputrack.backends.cpu.jit import inline
from gputrack.backends.cpu.simd import LANES, window

STRIP = LANES - 2
"""Of a vector's 16 columns the outer two only serve as neighbours."""


@inline
def to_left(row: Any) -> Any:
    """Each lane's left neighbour."""
    return window(row, row, 15)


@inline
def to_right(row: Any) -> Any:
    return window(row, row, 1)


@inline
def well_factor(slope: Any) -> Any:
    """The q that makes qN = (dp(|∇φ|) − 1)∇φ, where N = ∇φ/|∇φ|."""
    s = min(slope, 1)
    x = 0.5 - s  # sin(2πs) = sin(2πx), and this fit of sin(2πx)/2π is good to 2e-8
    t = x * x
    sine = x * (0.99999960 + t * (-6.5796912 + t * (12.986429 + t * (-12.188034 + t * (6.5577697 - t * 1.9526340)))))
    return sine - s


@inline
def dirac(u: Any) -> Any:
    """(1 + cos πu)/2 within |u| ≤ 1, as the square of a fit of cos(πu/2)."""
    t = min(u * u, 1)
    cosine = (1 - t) * (0.99999995 + t * (-0.23369806 + t * (0.019951425 - t * 0.00085684812)))
    return cosine * cosine
