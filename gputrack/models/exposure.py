"""Undoing changes of exposure and lighting that scale the whole frame."""

import numpy as np

from gputrack.arrays import as_array
from gputrack.frame import Frame
from gputrack.models.tuning import T

_GRID = 40
_BANDS = 8
_REFRESH = 16  # frames that one reference serves, so that slow bleaching adds up to a visible change
_LEAST_CHANGE = 1.0  # grey levels
_LIMIT = 16.0


class Exposure:
    """Compares the brightness bands of a sparse grid of pixels, which motion hardly changes.

    A change counts as exposure only if every band agrees on it.
    """

    def __init__(self, frame: Frame) -> None:
        self.factor = 1.0
        """What the latest frame's raw values must be multiplied by to match the first frame's."""
        self._reference, self._age = _bands(frame), 0

    def update(self, frame: Frame) -> float:
        bands, self._age = _bands(frame), self._age + 1
        ratios = sorted(
            old / new for old, new in zip(self._reference, bands, strict=True) if min(old, new) * frame.gain > 4
        )
        if len(ratios) >= 3:
            ratio, spread = ratios[len(ratios) // 2], ratios[-2] - ratios[1]
            change = abs(ratio - 1)
            if change > T.expo * spread and change * bands[-1] * frame.gain > _LEAST_CHANGE:
                self.factor, self._age = min(max(self.factor * ratio, 1 / _LIMIT), _LIMIT), _REFRESH
        if self._age >= _REFRESH or (len(ratios) >= 3 and spread > 0.03):
            self._reference, self._age = bands, 0
        return self.factor


def _bands(frame: Frame) -> list[float]:
    """The mean raw values of the darkest eighth of the grid, the next eighth and so on, less the brightest."""
    rows, columns = (max(1, side // _GRID) for side in frame.shape)
    grid = as_array(frame.pixels[rows // 2 :: rows, columns // 2 :: columns, frame.pixels.shape[2] // 2], "frame")
    values = np.sort(grid.astype(np.float32), axis=None)
    size = max(1, values.size // _BANDS)
    return (np.add.reduce(values[: values.size // size * size].reshape(-1, size), 1)[: _BANDS - 1] / size).tolist()
