"""The brightness bands of a sparse grid over a frame."""

import numpy as np


def sort_into_bands(grid: np.ndarray, bands: np.ndarray) -> None:
    """The mean of the darkest values, of the next darkest and so on. The few that are left over are the brightest."""
    values, size = grid.astype(np.float32).ravel(), grid.size // len(bands)
    values.sort()
    np.add.reduce(values[: size * len(bands)].reshape(len(bands), size), 1, out=bands)
    bands /= max(size, 1)
