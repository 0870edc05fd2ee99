"""One checked frame, and the intensity mapping that a video's first frame fixes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gputrack.arrays import Array, as_array, as_count, check_values, gpu_index, on_device_of
from gputrack.geometry import Region, Shape
from gputrack.intensity import guess_intensity_range, held_near, rescaled, suits_float32

Channels: TypeAlias = int | Sequence[int] | None

MAX_FRAME_PIXELS = 8192 * 8192
_PLAIN_PIL_MODES = ("L", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B")


@dataclass(frozen=True, slots=True)
class Frame:
    """Raw ``(H, W, 1|3)`` pixels. ``pixels * gain + offset`` is the intensity, nominally 0..255.

    The pixels are the caller's own memory: copy what must outlive the call.
    """

    pixels: Array
    gain: float = 1.0
    offset: float = 0.0
    unclipped: Array | None = None
    """The source's own values, if ``pixels`` had to be clipped or rescaled for the kernels."""

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[:2]

    @property
    def region(self) -> Region:
        return Region(0, 0, self.shape[1], self.shape[0])

    @property
    def pixel_type(self) -> np.dtype:
        """The type in which kernels read these pixels."""
        return pixel_type(self.pixels)

    @property
    def value_range(self) -> tuple[float, float]:
        """The raw values of intensities 0 and 256."""
        return -self.offset / self.gain, (256 - self.offset) / self.gain

    def copy(self) -> "Frame":
        with on_device_of(self.pixels):
            unclipped = None if self.unclipped is None else self.unclipped.copy()
            return Frame(self.pixels.copy(), self.gain, self.offset, unclipped)


def pixel_type(pixels: Array) -> np.dtype:
    """Kernels read uint8 and uint16 as they are, and everything else as float32."""
    return pixels.dtype if pixels.dtype in (np.uint8, np.uint16) else np.dtype(np.float32)


def check_frame_size(shape: Shape, name: str = "frame") -> None:
    height, width = shape
    if not 0 < height * width <= MAX_FRAME_PIXELS:
        raise ValueError(f"{name} is {width}x{height} pixels; it must have from 1 to {MAX_FRAME_PIXELS:,} pixels")


def as_size(size: Any) -> Shape:
    """An operation's ``size`` argument, as (height, width)."""
    if np.shape(size) != (2,):
        raise ValueError(f"size must be (height, width), got {size!r}")
    shape = as_count(size[0], "size", 1), as_count(size[1], "size", 1)
    check_frame_size(shape, "size")
    return shape


def as_pixels(
    image: Any, name: str = "frame", channels: Channels = None, *, keep_on_gpu: bool = False, largest: float = math.inf
) -> Array:
    """View any accepted image as ``(H, W, 1|3)``."""
    if hasattr(image, "getbands") and image.mode not in _PLAIN_PIL_MODES:
        image = image.convert("RGB")
    if len(shape := getattr(image, "shape", ())) in (2, 3):  # refuse before anything reads the pixels
        check_frame_size(tuple(sorted(shape)[-2:]) if 0 not in shape else (0, 0), name)
    pixels = as_array(image, name, keep_on_gpu=keep_on_gpu, largest=largest)
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3:
        raise ValueError(f"{name} must have shape (H, W) or (H, W, 1|3|4), got {pixels.shape}")
    if channels is not None:
        pixels = pick_channels(pixels, channels)
    elif pixels.shape[2] not in (1, 3, 4):
        fix = "pick one to three channels with channels=, as in channels=0 or channels=(0, 1, 2)"
        if pixels.shape[0] in (1, 3, 4):
            fix = f"its channels come first, so move them last with permute(1, 2, 0) or transpose(1, 2, 0), or {fix}"
        raise ValueError(f"{name} has shape {pixels.shape}, not (H, W) or (H, W, 1|3|4); {fix}")
    check_frame_size(pixels.shape[:2], name)
    return pixels[:, :, :3]


def pick_channels(pixels: Array, channels: int | Sequence[int]) -> Array:
    """Pick along the first or the last axis, whichever is shorter. Of two channels, the second is green and blue."""
    if pixels.shape[0] < pixels.shape[2]:
        pixels = pixels.transpose(1, 2, 0)
    picked = [as_count(channel, "channels") for channel in np.atleast_1d(channels).tolist()]
    if not 1 <= len(picked) <= 3 or max(picked) >= pixels.shape[2]:
        raise ValueError(f"channels must be one to three indices below {pixels.shape[2]}, got {channels!r}")
    with on_device_of(pixels):
        return pixels[:, :, picked + picked[1:] if len(picked) == 2 else picked]


class FrameChecker:
    """Turns one video's images into frames of one size and one intensity mapping."""

    def __init__(
        self, intensity_range: tuple[float, float] | None = None, channels: Channels = None, keep_on_gpu: bool = False
    ) -> None:
        self._range, self._channels, self._keep_on_gpu = intensity_range, channels, keep_on_gpu
        self._layout: tuple[tuple[int, ...], np.dtype] | None = None

    def __call__(self, image: Any) -> Frame:
        pixels = as_pixels(image, "frame", self._channels, keep_on_gpu=self._keep_on_gpu)
        if self._layout is None and gpu_index(pixels) is not None:
            check_values(pixels, "frame")  # later frames on a GPU are not worth a wait
        shape, dtype = self._layout = self._layout or (pixels.shape, pixel_type(pixels))
        if pixels.shape[:2] != shape[:2]:
            raise ValueError(
                f"frame is {pixels.shape[1]}x{pixels.shape[0]} pixels, but the first frame was {shape[1]}x{shape[0]}; "
                "all frames must have one size"
            )
        if pixel_type(pixels) != dtype:
            raise ValueError(f"frame is {pixels.dtype}, but the first frame was {dtype}; all frames must have one type")
        with on_device_of(pixels):
            return self._mapped(pixels)

    def _mapped(self, pixels: Array) -> Frame:
        low, high = self._range = self._range or guess_intensity_range(pixels)
        if not suits_float32(low, high):
            return Frame(rescaled(pixels, low, high), unclipped=pixels)
        gain, held = 255 / (high - low), held_near(pixels, low, high)
        return Frame(held, gain, -low * gain, None if held is pixels else pixels)


def as_intensity_range(value: Any, name: str = "intensity_range") -> tuple[float, float] | None:
    if value is None:
        return None
    limits = as_array(value, name)
    if limits.shape != (2,) or limits[0] >= limits[1]:
        raise ValueError(f"{name} must be (low, high) with low < high, got {value!r}")
    return float(limits[0]), float(limits[1])
