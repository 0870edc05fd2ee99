"""Good views of the targets, to look for them by if they are lost. All that are taken in one frame share its pixels."""

import math
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gputrack.arrays import Array, on_device_of
from gputrack.frame import Frame
from gputrack.restorable import Restorable
from gputrack.results.estimate import Outline

TEMPLATE_SIZE = 40
"""A frame is searched thinned, until the target is about this many pixels across."""
_MOST_PIXELS = 600_000  # of a thinned frame


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A copy of every ``stride``-th row and column of a frame, kept where the frame was."""

    pixels: Array
    stride: int
    offset: float


class View(NamedTuple):
    outline: Outline
    snapshot: Snapshot
    gain: float
    """The frame's, with its exposure undone."""


class Snapshots(Restorable):
    """Reuses the memory of snapshots that no view needs any more."""

    def take(self, frame: Frame, smallest_size: float) -> Snapshot:
        (height, width), channels = frame.shape, frame.pixels.shape[2]
        least_stride = math.ceil(math.sqrt(height * width / _MOST_PIXELS))
        stride = max(round(smallest_size / TEMPLATE_SIZE), least_stride)
        thinned = frame.pixels[::stride, ::stride]
        with on_device_of(thinned):
            memory = self._free_memory(thinned, 3 * -(-height // least_stride) * -(-width // least_stride))
            pixels = memory[: thinned.size].reshape(thinned.shape)
            if isinstance(pixels, np.ndarray) and channels == 3 and stride > 1:
                for channel in range(channels):  # NumPy is slow to copy rows of three
                    pixels[:, :, channel] = thinned[:, :, channel]
            else:
                pixels[...] = thinned
        snapshot = Snapshot(pixels, stride, frame.offset)
        weakref.finalize(snapshot, self._spare.append, memory).atexit = False
        return snapshot

    @cached_property
    def _spare(self) -> list[Array]:
        return []

    def _free_memory(self, like: Array, size: int) -> Array:
        self._spare[:] = [
            memory for memory in self._spare[:2] if (memory.device, memory.dtype) == (like.device, like.dtype)
        ]
        if not self._spare:  # one more, for the snapshot that will replace this one
            self._spare += [np.empty_like(like, shape=size) for _ in range(2)]
        return self._spare.pop()
