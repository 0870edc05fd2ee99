"""What a glance at the whole frame tells: a change of exposure, a cut, or a switch between colour and grey."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend, Buffer, select
from gputrack.backends.cpu.jit import f32, inline, loop
from gputrack.backends.layouts import GLANCE_BANDS, GLANCE_CELLS, GLANCE_POINTS
from gputrack.backends.mirror import Mirror
from gputrack.frame import Frame
from gputrack.restorable import Restorable

_GRID = math.isqrt(GLANCE_POINTS)
_COLOURS, _CHROMA = 3, 3  # a cell's values: so many of colour, and then this one
_DARKEST, _LEAST_CHANGE = 4.0, 1.0  # grey levels
_AGREEMENT = 2.0  # a change must be this many times the bands' spread
_MOST_SPREAD = 0.15  # of the ratio: a flash that whites the frame out is no exposure
_NEW_PICTURE = 0.03  # a wider spread means that the picture itself has changed
_REFRESH = 16  # frames that one reference serves otherwise, so that slow bleaching adds up to a visible change
_LIMIT = 16.0
_CUT, _SUDDEN, _CHANGE_PACE = 0.2, 2.5, 0.3  # the scenes' difference, also as a multiple of the usual one
_PLAIN = 6.0  # grey levels of contrast that every scene is granted, so that a plain one's noise is no change
_ALL_OVER = 0.6  # of the cells: if fewer change, something has come or gone in the same scene
_GREY, _COLOURED = 1.0, 4.0  # mean chroma


class _Summary(NamedTuple):
    bands: Any
    cells: Any


class Glance(Restorable):
    """Reads a sparse grid of pixels. Motion hardly changes the bands of its brightness, or its coarse cells.

    A frame that is on a GPU is summarised there, and the summary arrives with the back end's next wait. Work can go
    ahead meanwhile, since it seldom brings news.

    Attributes:
        is_cut, has_switched: Of the last frame that is known.
        scene, last_scene: Its cells, and those of the frame before.
    """

    def __init__(self, backend: Backend, frame: Frame) -> None:
        self._backend, self._type = backend, frame.pixel_type
        self._reference: list[float] | None = None
        self._age, self._factor, self._is_pending, self._usual_change = 0, 1.0, False, 0.0
        self.scene: np.ndarray | None = None
        self.last_scene: np.ndarray | None = None
        self._is_grey: bool | None = None
        self.is_cut = self.has_switched = False

    def level(self, frame: Frame) -> Frame:
        """The next frame, with a gain that matches its raw values to the first frame's."""
        self.watch(frame)
        if self._is_pending:
            self._backend.wait()
            self.catch_up(frame)
        return self.levelled(frame)

    def watch(self, frame: Frame) -> None:
        """Take in the next frame, without waiting."""
        height, width = frame.shape
        rows, columns = -(-height // _GRID), -(-width // _GRID)
        grid = frame.pixels[rows // 2 :: rows, columns // 2 :: columns]
        self.is_cut = self.has_switched = False
        if gpu_index(grid) is None:
            select("cpu").glance.summarise(grid if grid.dtype == self._type else grid.astype(self._type), *self._own)
            self._read(self._own, frame)
            return
        points = self._points[: grid.size].reshape(grid.shape)
        self._backend.write(points, grid)
        self._backend.glance.summarise(points, *self._mirrored.device)
        self._mirrored.fetch()
        self._is_pending = True

    def catch_up(self, frame: Frame) -> bool:
        """Call it after a wait. It says whether the watched frame turns out to bring news."""
        if not self._is_pending:
            return False
        factor, self._is_pending = self._factor, False
        self._read(self._mirrored.host, frame)
        return self._factor != factor or self.is_cut or self.has_switched

    def levelled(self, frame: Frame) -> Frame:
        """The frame with the gain that is known so far."""
        return frame if self._factor == 1 else Frame(frame.pixels, frame.gain * self._factor, frame.offset)

    def is_back_in(self, scene: np.ndarray) -> bool:
        """Whether the frame shows an earlier scene again."""
        return _difference(scene, self.scene) < _CUT

    @cached_property
    def _points(self) -> Buffer:
        return self._backend.empty(3 * GLANCE_POINTS, self._type)

    @cached_property
    def _own(self) -> _Summary:
        return _summary_on(select("cpu")).host

    @cached_property
    def _mirrored(self) -> Mirror[_Summary]:
        return _summary_on(self._backend)

    def _read(self, summary: _Summary, frame: Frame) -> None:
        last = self.last_scene = self.scene
        self.scene = np.empty_like(summary.cells)
        chroma = _to_intensities(summary.cells, frame.gain, frame.offset, self.scene)
        bands = summary.bands.tolist()[:-1]  # the brightest is often clipped
        is_grey = chroma < _GREY or (chroma < _COLOURED and self._is_grey is not False)
        is_blank = (bands[-1] - bands[0]) * frame.gain < _LEAST_CHANGE  # such a frame is neither grey nor coloured
        if last is not None:
            self.has_switched = not is_blank and self._is_grey is not None and is_grey != self._is_grey
            change = _difference(last, self.scene)
            is_sudden = change > max(_CUT, _SUDDEN * self._usual_change)
            self.is_cut = is_sudden and bool((abs(self.scene - last).max(1) > _PLAIN).mean() > _ALL_OVER)
            self._usual_change += 0 if self.is_cut else _CHANGE_PACE * (change - self._usual_change)
        self._is_grey = self._is_grey if is_blank else is_grey
        self._follow_exposure(bands, frame.gain)

    def _follow_exposure(self, bands: list[float], gain: float) -> None:
        """A change counts as exposure only if the bands agree on it."""
        self._age += 1
        darkest, pairs = _DARKEST / gain, zip(self._reference or bands, bands, strict=True)
        ratios = sorted([old / new for old, new in pairs if old > darkest and new > darkest])
        if len(ratios) >= 3:
            ratio, spread = ratios[len(ratios) // 2], ratios[-2] - ratios[1]
            change = abs(ratio - 1)
            bands_agree = spread < min(change / _AGREEMENT, _MOST_SPREAD * ratio)
            is_exposure = bands_agree and change * bands[-1] * gain > _LEAST_CHANGE
            if is_exposure:
                self._factor = min(max(self._factor * ratio, 1 / _LIMIT), _LIMIT)
            if is_exposure or spread > _NEW_PICTURE:
                self._age = _REFRESH
        if self._age >= _REFRESH or self._reference is None:
            self._reference, self._age = bands, 0


def _summary_on(backend: Backend) -> Mirror[_Summary]:
    return Mirror(backend, _Summary, bands=(np.float32, GLANCE_BANDS), cells=(np.float32, (GLANCE_CELLS**2, 4)))


@loop
def _to_intensities(cells: np.ndarray, gain: float, offset: float, scene: np.ndarray) -> float:
    """Gives the mean chroma."""
    chroma = 0.0
    for cell in range(len(cells)):
        for channel in range(_COLOURS):
            scene[cell, channel] = cells[cell, channel] * gain + offset
        scene[cell, _CHROMA] = cells[cell, _CHROMA] * gain
        chroma += scene[cell, _CHROMA]
    return chroma / len(cells)


@inline
def _channel_mean(scene: np.ndarray, channel: int) -> float:
    total = f32(0)
    for cell in range(len(scene)):
        total += scene[cell, channel]
    return float(total) / len(scene)


@loop
def _difference(one: np.ndarray, other: np.ndarray) -> float:
    """One less the correlation of two scenes' cells: 0 whatever the light or tint, and about 1 for unrelated ones."""
    products = own_squares = other_squares = _PLAIN**2 * _COLOURS * len(one)
    for channel in range(_COLOURS):
        own_mean, other_mean = _channel_mean(one, channel), _channel_mean(other, channel)
        for cell in range(len(one)):
            a, b = one[cell, channel] - own_mean, other[cell, channel] - other_mean
            products, own_squares, other_squares = products + a * b, own_squares + a * a, other_squares + b * b
    return 1 - products / math.sqrt(own_squares * other_squares)
