"""Undoing changes of exposure and lighting that scale the whole frame."""

import math
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend, Buffer
from gputrack.backends.cpu.exposure import sort_into_bands
from gputrack.backends.layouts import MOST_EXPOSURE_POINTS
from gputrack.backends.mirror import Mirror
from gputrack.frame import Frame
from gputrack.restorable import Restorable

_GRID, _BANDS = math.isqrt(MOST_EXPOSURE_POINTS), 8
_DARKEST, _LEAST_CHANGE = 4.0, 1.0  # grey levels
_AGREEMENT = 2.0  # a change must be this many times the bands' spread
_MOST_SPREAD = 0.15  # of the ratio: a flash that whites the frame out is no exposure
_NEW_SCENE = 0.03  # a wider spread means that the picture itself has changed
_REFRESH = 16  # frames that one reference serves otherwise, so that slow bleaching adds up to a visible change
_LIMIT = 16.0


class Exposure(Restorable):
    """Compares the brightness bands of a sparse grid of pixels, which motion hardly changes.

    A change counts as exposure only if the bands agree on it. The bands of a frame that is on a GPU are found there,
    and arrive with the back end's next wait. Work can go ahead meanwhile, since the exposure is seldom new.
    """

    def __init__(self, backend: Backend, frame: Frame) -> None:
        self._backend, self._type = backend, frame.pixel_type
        self._reference: list[float] | None = None
        self._age, self._factor, self._is_pending = 0, 1.0, False

    def level(self, frame: Frame) -> Frame:
        """The next frame, with a gain that matches its raw values to the first frame's."""
        self.watch(frame)
        if self._is_pending:
            self._backend.wait()
            self.catch_up(frame)
        return self.levelled(frame)

    def watch(self, frame: Frame) -> None:
        """Take in the next frame, without waiting."""
        rows, columns = -(-frame.shape[0] // _GRID), -(-frame.shape[1] // _GRID)
        grid = frame.pixels[rows // 2 :: rows, columns // 2 :: columns, frame.pixels.shape[2] // 2]
        if gpu_index(grid) is None:
            bands = np.empty(_BANDS, np.float32)
            sort_into_bands(grid, bands)
            self._compare(bands, frame.gain)
            return
        points = self._points[: grid.size].reshape(grid.shape)
        self._backend.write(points, grid)
        self._backend.exposure.sort_into_bands(points, self._bands.device.values)
        self._bands.fetch()
        self._is_pending = True

    def catch_up(self, frame: Frame) -> bool:
        """Call it after a wait. It says whether the watched frame turns out to need another gain."""
        factor = self._factor
        if self._is_pending:
            self._is_pending = False
            self._compare(self._bands.host.values, frame.gain)
        return self._factor != factor

    def levelled(self, frame: Frame) -> Frame:
        """The frame with the gain that is known so far."""
        return frame if self._factor == 1 else Frame(frame.pixels, frame.gain * self._factor, frame.offset)

    @cached_property
    def _points(self) -> Buffer:
        return self._backend.empty(MOST_EXPOSURE_POINTS, self._type)

    @cached_property
    def _bands(self) -> Mirror[SimpleNamespace]:
        return Mirror(self._backend, SimpleNamespace, values=(np.float32, _BANDS))

    def _compare(self, all_bands: np.ndarray, gain: float) -> None:
        bands, self._age = all_bands.tolist()[:-1], self._age + 1  # the brightest band is often clipped
        pairs = zip(self._reference or bands, bands, strict=True)
        darkest = _DARKEST / gain
        ratios = sorted([old / new for old, new in pairs if old > darkest and new > darkest])
        if len(ratios) >= 3:
            ratio, spread = ratios[len(ratios) // 2], ratios[-2] - ratios[1]
            change = abs(ratio - 1)
            bands_agree = spread < min(change / _AGREEMENT, _MOST_SPREAD * ratio)
            is_exposure = bands_agree and change * bands[-1] * gain > _LEAST_CHANGE
            if is_exposure:
                self._factor = min(max(self._factor * ratio, 1 / _LIMIT), _LIMIT)
            if is_exposure or spread > _NEW_SCENE:
                self._age = _REFRESH
        if self._age >= _REFRESH or self._reference is None:
            self._reference, self._age = bands, 0
