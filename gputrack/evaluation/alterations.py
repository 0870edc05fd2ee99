"""Harder versions of any clip. Each takes a clip and returns one, so they compose; ``clip[::-1]`` reverses one."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.geometry import Region


def grey(clip: Clip) -> Clip:
    """``(H, W)`` frames."""
    return _altered(
        clip, "grey", lambda frame, _: frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    )


def low_contrast(clip: Clip, low: int = 480, span: int = 100, noise: float = 1.0) -> Clip:
    """An 8-bit clip as a dim camera sees it: grey uint16 from ``low`` to ``low + span``, with noise."""

    def dim(frame: np.ndarray, time: int) -> np.ndarray:
        grain = noise * np.random.default_rng(time).standard_normal(frame.shape, np.float32)
        return _as_type(low + frame * np.float32(span / 255) + grain, np.dtype(np.uint16))

    return _altered(grey(clip), "low-contrast", dim)


def exposure_step(clip: Clip, gain: float = 0.7) -> Clip:
    """The second half is ``gain`` times as bright."""
    return _lit(clip, "exposure-step", lambda _, time: gain if time >= len(clip) // 2 else 1.0)


def flicker(clip: Clip, depth: float = 0.15) -> Clip:
    """Each frame's brightness is off by a random fraction of up to ``depth``."""
    return _lit(clip, "flicker", lambda _, time: 1 + np.random.default_rng(time).uniform(-depth, depth))


def bleaching(clip: Clip, remaining: float = 0.4) -> Clip:
    """Brightness decays exponentially, to ``remaining`` at the last frame."""
    return _lit(clip, "bleaching", lambda _, time: remaining ** (time / max(len(clip) - 1, 1)))


def shadow(clip: Clip, gain: float = 0.45) -> Clip:
    """A soft upright band, a third of the frame wide, sweeps from beyond the left edge to beyond the right."""

    def light(frame: np.ndarray, time: int) -> np.ndarray:
        middle = -0.2 + 1.4 * time / max(len(clip) - 1, 1)
        depth = np.clip((0.18 - np.abs(np.linspace(0, 1, frame.shape[1]) - middle)) / 0.03, 0, 1)
        return (1 - (1 - gain) * depth).reshape(-1, *[1] * (frame.ndim - 2))

    return _lit(clip, "shadow", light)


def painted_over(clip: Clip, start: int, count: int = 10) -> Clip:
    """A plain card of the frame's mean colour hides the target for ``count`` frames, in which the truth is empty."""
    hidden = range(start, min(start + count, len(clip)))
    shape = clip.frames[0].shape[:2]
    boxes = zip(hidden, clip[hidden.start : hidden.stop].boxes, strict=True)
    cards = {
        time: Region.around(box, shape, 2 + 0.1 * box[2:].max()).slices for time, box in boxes if not math.isnan(box[0])
    }

    def cover(image: np.ndarray, time: int, is_frame: bool = True) -> np.ndarray:
        if time in cards:
            image = image.copy()
            image[cards[time]] = image.mean((0, 1)) if is_frame else 0
        return image

    covered = _altered(clip, "painted-over", cover)
    if (labels := clip.labels) is not None:
        return replace(covered, labels=LazyImages(lambda time: cover(labels[time], time, False), range(len(clip))))
    return replace(covered, annotated_boxes=np.where(np.isin(range(len(clip)), hidden)[:, None], np.nan, clip.boxes))


def _altered(clip: Clip, name: str, alter: Callable[[np.ndarray, int], np.ndarray]) -> Clip:
    frames = LazyImages(lambda time: alter(clip.frames[time], time), range(len(clip)))
    return replace(clip, name=f"{clip.name}+{name}", frames=frames)


def _lit(clip: Clip, name: str, light: Callable[[np.ndarray, int], float | np.ndarray]) -> Clip:
    return _altered(clip, name, lambda frame, t: _as_type(frame * np.asarray(light(frame, t), np.float32), frame.dtype))


def _as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f":
        values = np.rint(values).clip(0, np.iinfo(dtype).max)
    return values.astype(dtype)
