"""Undoing changes of exposure and lighting that scale the whole frame."""

import numpy as np

from gputrack.arrays import as_array
from gputrack.frame import Frame

_GRID, _BANDS = 40, 8
_DARKEST, _LEAST_CHANGE = 4.0, 1.0  # grey levels
_AGREEMENT = 2.0  # a change must be this many times the bands' spread
_MOST_SPREAD = 0.15  # of the ratio: a flash that whites the frame out is no exposure
_NEW_SCENE = 0.03  # a wider spread means that the picture itself has changed
_REFRESH = 16  # frames that one reference serves otherwise, so that slow bleaching adds up to a visible change
_LIMIT = 16.0


class Exposure:
    """Compares the brightness bands of a sparse grid of pixels, which motion hardly changes.

    A change counts as exposure only if the bands agree on it.
    """

    def __init__(self, frame: Frame) -> None:
        self._reference, self._age, self._factor = _bands(frame), 0, 1.0

    def levelled(self, frame: Frame) -> Frame:
        """The next frame, with a gain that matches its raw values to the first frame's."""
        bands, self._age = _bands(frame), self._age + 1
        pairs = zip(self._reference, bands, strict=True)
        ratios = sorted(old / new for old, new in pairs if min(old, new) * frame.gain > _DARKEST)
        if len(ratios) >= 3:
            ratio, spread = ratios[len(ratios) // 2], ratios[-2] - ratios[1]
            change = abs(ratio - 1)
            is_exposure = (
                spread < min(change / _AGREEMENT, _MOST_SPREAD * ratio)
                and change * bands[-1] * frame.gain > _LEAST_CHANGE
            )
            if is_exposure:
                self._factor = min(max(self._factor * ratio, 1 / _LIMIT), _LIMIT)
            if is_exposure or spread > _NEW_SCENE:
                self._age = _REFRESH
        if self._age >= _REFRESH:
            self._reference, self._age = bands, 0
        return Frame(frame.pixels, frame.gain * self._factor, frame.offset)


def _bands(frame: Frame) -> list[float]:
    """The mean raw values of the darkest eighth of the grid, the next eighth and so on, less the brightest."""
    rows, columns = (max(1, side // _GRID) for side in frame.shape)
    grid = frame.pixels[rows // 2 :: rows, columns // 2 :: columns, frame.pixels.shape[2] // 2]
    values = np.sort(as_array(grid, "frame", scan=False).astype(np.float32), axis=None)
    size = max(1, values.size // _BANDS)
    return (np.add.reduce(values[: values.size // size * size].reshape(-1, size), 1)[: _BANDS - 1] / size).tolist()
