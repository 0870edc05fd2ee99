"""The mean over a square, with replicated borders."""

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.backends.cpu.squares import square_mean


@kernel
def box(planes: np.ndarray, radius: int, result: np.ndarray) -> None:
    """Both are ``(P, H, W)``, and must not overlap."""
    for index in range(len(planes)):
        square_mean(planes[index], radius, result[index])
