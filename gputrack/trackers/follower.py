"""The contract between the public trackers and the algorithms that follow one object."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gputrack.arrays import as_array
from gputrack.backends import Backend
from gputrack.estimate import Estimate, Outline
from gputrack.frame import Frame
from gputrack.geometry import Region, Shape


@dataclass(frozen=True, eq=False)
class Hint:
    """Where the user says an object is: a box inside the frame and, if a mask was given, its outline."""

    box: np.ndarray
    outline: Outline | None = None
    is_rough: bool = False
    """The outline is a guess from motion, not the user's word."""

    @classmethod
    def checked(cls, frame_shape: Shape, box: Any = None, mask: Any = None) -> Self:
        if (box is None) == (mask is None):
            raise ValueError(f"give either box= or mask=, got {'neither' if box is None else 'both'}")
        if mask is None:
            return cls(_clipped_box(box, frame_shape))
        outline = Outline.from_coverage(_binary_mask(mask, frame_shape))
        if outline is None:
            raise ValueError("mask is empty; it must mark at least one pixel of the object")
        return cls(outline.box(), outline)


def _clipped_box(box: Any, frame_shape: Shape) -> np.ndarray:
    values = as_array(box, "box").astype(float)
    if values.shape != (4,) or values[2:].min() <= 0:
        raise ValueError(f"box must be (x, y, w, h) with a positive width and height, got {box!r}")
    height, width = frame_shape
    low, high = np.maximum(values[:2], 0), np.minimum(values[:2] + values[2:], (width, height))
    if (high <= low).any():
        raise ValueError(f"box {tuple(values.tolist())} lies outside the {width}x{height} frame")
    return np.concatenate([low, high - low])


def _binary_mask(mask: Any, frame_shape: Shape) -> np.ndarray:
    values = as_array(mask, "mask")
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[:, :, 0]
    if values.shape != tuple(frame_shape):
        raise ValueError(f"mask has shape {values.shape}; it must have the frame's shape {tuple(frame_shape)}")
    # Soft masks (0..1 or 0..255) are cut half way. In any other, every non-zero label is the object.
    is_soft = values.dtype.kind == "f" or values.max() == 255
    return values > (max(values.max(), 0) / 2 if is_soft else 0)


class Follower(ABC):
    """Follows one object. Each frame after ``start`` gets ``propose`` and then ``learn``, or else ``correct``.

    Learning is a step of its own so that pixels can be shared out among several objects first.
    """

    fills_box = False
    """True if the mask is only the filled box; such objects may overlap."""

    def __init__(self, backend: Backend, rng: np.random.Generator) -> None:
        self.backend, self.rng = backend, rng

    @abstractmethod
    def start(self, frame: Frame, hint: Hint) -> Estimate: ...

    @abstractmethod
    def propose(self, frame: Frame) -> Estimate:
        """Find the object in the next frame, learning nothing yet."""

    @abstractmethod
    def learn(self, frame: Frame, estimate: Estimate) -> None:
        """Accept the frame's final estimate: the proposal itself, or what other objects left of it."""

    @abstractmethod
    def correct(self, frame: Frame, hint: Hint) -> Estimate:
        """Take the user's word for the next frame, and learn from it."""

    def claim(self, proposal: Estimate, region: Region) -> np.ndarray:
        """How strongly the last proposal wants each pixel of ``region``. By default, the nearer object wins."""
        x, y, w, h = proposal.box
        rows, columns = np.ogrid[region.slices]
        return -np.hypot((columns + 0.5 - x) / w - 0.5, (rows + 0.5 - y) / h - 0.5)
