"""The empty scene before a fixed camera: learning it from samples, and comparing frames with it on a device.

Pictures here are uint8 *levels*: the footage's own span of values, stretched to 0..255.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from gputrack.arrays import as_array
from gputrack.backends import Backend, Buffer
from gputrack.backends.region_layout import SceneTerm
from gputrack.frame import Frame

ZERO, THRESHOLD = 32, 80
"""The evidence of a pixel that equals the scene, and that above which it belongs to an object."""
BRIGHT, DARK, EITHER = 1, -1, 0
"""The side of the scene on which objects lie."""

_PROBES = 24  # on each side of the grid of pixels that measures the light
_BLACK = -32.0  # light scales intensities from a little below 0, so that on a black scene it adds to them
_MOST_STRETCH = 16.0
_COLOURFUL = 12  # levels between channels, in a thousandth of the pixels
_QUIET = (ZERO + THRESHOLD) // 2
_FLOOR_CELLS = 15  # across the window of the spatial median


class Levels(NamedTuple):
    """``pixels * gain + offset`` is the level. ``black`` is the level that no change of light moves."""

    gain: float
    offset: float
    black: float
    is_colour: bool

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Self:
        first = frames[0]
        step = max(1, min(first.shape) // 256)
        picked = np.stack(
            [as_array(frame.pixels[::step, ::step], "frame") for frame in frames[:: len(frames) // 4 + 1]]
        )
        low, high = float(picked.min()), float(picked.max())
        # The margin is for what is darker or brighter than anything in the picked pixels.
        gain = min(0.8 * 255 / max(high - low, 1e-30), _MOST_STRETCH * first.gain)
        offset = 127.5 - gain * (low + high) / 2
        chroma = np.abs(picked[..., 0].astype(np.float32) - picked[..., -1]) * gain
        black = (_BLACK - first.offset) / first.gain * gain + offset
        return cls(gain, offset, black, bool((chroma > _COLOURFUL).mean() > 1e-3))

    def picture(self, frame: Frame, light: float = 1.0, colour: bool = False) -> np.ndarray:
        """``(H, W)`` levels, or ``(H, W, 3)`` in colour, as they would be with the light divided by ``light``."""
        pixels = np.ascontiguousarray(as_array(frame.pixels, "frame", scan=False), frame.pixel_type)
        if not colour:
            pixels = pixels[:, :, 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        gain, offset = self.under(light)
        return cv2.addWeighted(pixels, gain, pixels, 0, offset, dtype=cv2.CV_8U)

    def under(self, light: float) -> tuple[float, float]:
        """The gain and offset that undo ``light``."""
        return self.gain / light, (self.offset - self.black) / light + self.black

    def probe(self, frame: Frame) -> np.ndarray:
        """The light that reaches a sparse grid of pixels."""
        down, across = (max(1, side // _PROBES) for side in frame.shape)
        green = frame.pixels[down // 2 :: down, across // 2 :: across, frame.pixels.shape[2] // 2]
        levels = as_array(green, "frame", scan=False).ravel() * np.float32(self.gain)
        return np.maximum(levels + np.float32(self.offset - self.black), 1)


def light_of(probes: np.ndarray, usual: np.ndarray) -> float:
    """How much more light there is than usual, by the median probe."""
    ratios = probes / usual
    ratios.partition(len(ratios) // 2)
    return float(ratios[len(ratios) // 2])


@dataclass(frozen=True, eq=False)
class Samples:
    """Frames from all through a clip, brought to one light."""

    levels: Levels
    probes: np.ndarray
    """The usual light at each probe."""
    frames: Sequence[Frame]
    lights: list[float]

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> Self:
        levels = Levels.of(frames)
        probes = np.stack([levels.probe(frame) for frame in frames])
        usual = np.median(probes, axis=0)
        return cls(levels, usual, frames, [light_of(each, usual) for each in probes])

    def pictures(self, colour: bool = False) -> list[np.ndarray]:
        return [self.levels.picture(*each, colour) for each in zip(self.frames, self.lights, strict=True)]


def ranked(pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The pictures sorted at each pixel, darkest first. Whole-picture comparisons are 20 times as fast as ``sort``."""
    planes, spare = [picture.copy() for picture in pictures], np.empty_like(pictures[0])
    for turn in range(len(planes)):
        for i in range(turn % 2, len(planes) - 1, 2):
            np.minimum(planes[i], planes[i + 1], out=spare)
            np.maximum(planes[i], planes[i + 1], out=planes[i + 1])
            planes[i], spare = spare, planes[i]
    return planes


def floor_of(picture: np.ndarray, window: float) -> np.ndarray:
    """What is left of a picture when all that is much smaller than ``window`` is taken away: its spatial median."""
    height, width = picture.shape[:2]
    cell = max(1.0, window / _FLOOR_CELLS)
    small = cv2.resize(
        picture, (max(1, round(width / cell)), max(1, round(height / cell))), interpolation=cv2.INTER_AREA
    )
    # Mirrored, since a repeated border would let an object on the edge outvote its surroundings.
    pad = _FLOOR_CELLS // 2
    median = cv2.medianBlur(cv2.copyMakeBorder(small, pad, pad, pad, pad, cv2.BORDER_REFLECT), _FLOOR_CELLS)
    return cv2.resize(median[pad:-pad, pad:-pad], (width, height), interpolation=cv2.INTER_LINEAR)


def painted_over(picture: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A grey picture with its ``hidden`` pixels filled smoothly from those round them."""
    known = (~hidden).astype(np.float32)
    pyramid: list[tuple[np.ndarray, np.ndarray]] = [(picture * known, known)]
    while min(pyramid[-1][1].shape) > 1:
        pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
    total, weight = pyramid.pop()
    filled = total / np.maximum(weight, 1e-6)
    for total, weight in reversed(pyramid):
        filled = total + (1 - weight) * cv2.pyrUp(filled, dstsize=weight.shape[::-1])
    return cv2.convertScaleAbs(filled)


def camera_moves(pictures: Sequence[np.ndarray], median: np.ndarray) -> bool:
    """Whether the scenery is full of detail that does not stay in its place."""
    if len(pictures) < 3:
        return False
    scale = min(1.0, 240 / max(median.shape))
    size = max(8, round(median.shape[1] * scale)), max(8, round(median.shape[0] * scale))

    def details(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grain, which is mostly noise, and the detail above it."""
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        smooth = cv2.GaussianBlur(small, (0, 0), 1)
        return small - smooth, smooth - cv2.GaussianBlur(small, (0, 0), 4)

    lasting, moved = details(median)[1], []
    for picture in pictures[:: len(pictures) // 5 + 1]:
        fine, coarse = details(picture)
        # Most of the frame speaks for the scenery, not for the objects in it.
        grain, detail, change = (np.quantile(np.abs(each), 0.7) for each in (fine, coarse, coarse - lasting))
        moved.append(detail > max(1, 0.6 * grain) and change > 0.6 * detail)
    return bool(np.mean(moved) > 0.5)


@dataclass(frozen=True, eq=False)
class EmptyScene:
    """What the camera would see with no object before it."""

    picture: np.ndarray
    """``(H, W, 1|3)`` levels."""
    levels: Levels
    probes: np.ndarray
    side: int
    """``BRIGHT``, ``DARK`` or ``EITHER``."""
    threshold: float
    """The difference from the scene, in levels, at which an object begins."""


class SceneEvidence:
    """An empty scene on a device. For each frame call ``meter``, and then ``compare``, which can be recorded."""

    def __init__(self, backend: Backend, scene: EmptyScene) -> None:
        self._backend, self._scene = backend, scene
        self._picture = backend.upload(scene.picture.copy(), np.uint8)
        self._terms = backend.zeros(len(SceneTerm))
        self.threshold = scene.threshold
        """It may be changed between frames, as objects fade."""

    def meter(self, frame: Frame) -> None:
        """Measure the frame's light, so that flicker and slow changes give no evidence."""
        levels, terms = self._scene.levels, np.empty(len(SceneTerm), np.float32)
        light = light_of(levels.probe(frame), self._scene.probes)
        terms[SceneTerm.GAIN], terms[SceneTerm.OFFSET] = levels.under(light)
        terms[SceneTerm.SIDE], terms[SceneTerm.ZERO] = self._scene.side, ZERO
        terms[SceneTerm.SCALE] = (THRESHOLD - ZERO) / self.threshold
        self._backend.write(self._terms, terms)

    def compare(self, pixels: Buffer, evidence: Buffer) -> None:
        """uint8 ``(H, W)`` evidence from the frame's raw ``(H, W, 1|3)`` pixels."""
        self._backend.scene.compare(pixels, self._picture, self._terms, evidence)

    def learn(self, pixels: Buffer, evidence: Buffer) -> None:
        """Let the scene follow the frame by one level, wherever there is no sign of an object."""
        self._backend.scene.learn(pixels, self._terms, evidence, _QUIET, self._picture)
