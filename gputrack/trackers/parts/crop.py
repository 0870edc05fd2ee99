"""Bringing the needed parts of a frame to the device."""

import math
from functools import cached_property

import numpy as np

from gputrack.arrays import gpu_index
from gputrack.backends import Backend, Buffer
from gputrack.backends.records import VIEW
from gputrack.frame import Frame
from gputrack.geometry import Box, Region, Shape
from gputrack.ops.resample import describe_view
from gputrack.restorable import Restorable


class Crop(Restorable):
    """A copy of parts of a frame, in a buffer that never moves, so that recorded graphs can read it."""

    def __init__(self, backend: Backend, frame: Frame) -> None:
        self._backend, self._size, self._type = backend, 3 * math.prod(frame.shape), frame.pixel_type
        self.region = frame.region
        self._channels, self._gain, self._offset = 3, frame.gain, frame.offset

    @cached_property
    def pixels(self) -> Buffer:
        """Flat and raw; only what is loaded, at its start, is ever touched."""
        return self._backend.empty(self._size, self._type)

    @cached_property
    def _pinned(self) -> np.ndarray:
        return self._backend.pinned(self.pixels)

    def load(self, frame: Frame, region: Region) -> Buffer:
        """Upload ``region``, and return it as a raw ``(h, w, 1|3)`` buffer."""
        part = frame.pixels[region.slices]
        loaded = self.pixels[: part.size].reshape(part.shape)
        self._backend.write(loaded, part)
        self.region, self._channels, self._gain, self._offset = region, part.shape[2], frame.gain, frame.offset
        return loaded

    def view(self, box: Box, shape: Shape) -> np.ndarray:
        """The ``resample`` kernel's view of ``box``, in frame pixels, of the region that was loaded."""
        x, y, w, h = box
        local = (x - self.region.left, y - self.region.top, w, h)
        return describe_view((*self.region.shape, self._channels), local, shape, self._gain, self._offset)

    def load_parts(self, frame: Frame, parts: np.ndarray, chosen: np.ndarray) -> None:
        """Upload the chosen ``PART``s in one copy, and note where each lies. Wait before calling it again."""
        from gputrack.trackers.parts.packing import pack

        is_on_gpu = gpu_index(frame.pixels) is not None
        left, top, right, bottom, is_apart, size = pack(parts, chosen, frame.pixels.shape[2], not is_on_gpu)
        if size == 0:
            return
        if is_on_gpu:
            self.load(frame, Region(left, top, right, bottom))
            return
        pieces = parts[chosen != 0].tolist() if is_apart else [(0, 0, left, top, right, bottom)]
        for start, _, left, top, right, bottom in pieces:
            piece = frame.pixels[top:bottom, left:right]
            self._pinned[start : start + piece.size].reshape(piece.shape)[...] = piece
        self._backend.send(self._pinned, self.pixels, size)


def host_planes(backend: Backend, frame: Frame, region: Region, shape: Shape) -> np.ndarray:
    """``region`` resampled to RGB intensity planes ``(3, *shape)``, on the host."""
    part, planes = frame.pixels[region.slices], backend.empty((1, 3, *shape))
    view = describe_view(part.shape, (0, 0, *region.shape[::-1]), shape, frame.gain, frame.offset)
    backend.resample.resample(backend.upload(part, frame.pixel_type).reshape(-1), backend.upload(view, VIEW), planes)
    return backend.download(planes)[0]
