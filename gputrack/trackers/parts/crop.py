"""Bringing the needed part of a frame to the device."""

import math

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.geometry import Box, Region, Shape
from gputrack.ops.resample import describe_view


class Crop:
    """A copy of part of a frame, in a buffer that never moves, so that recorded graphs can read it."""

    def __init__(self, backend: Backend, frame: Frame) -> None:
        self._backend = backend
        self.pixels: Buffer = backend.empty(3 * math.prod(frame.shape), frame.pixel_type)
        """Flat and raw; only the loaded part at its start is ever touched."""
        self.region = frame.region
        self._channels, self._gain, self._offset = 3, frame.gain, frame.offset

    def load(self, frame: Frame, region: Region) -> Buffer:
        """Upload ``region``, and return it as a raw ``(h, w, 1|3)`` buffer."""
        part = frame.pixels[region.slices]
        loaded = self.pixels[: part.size].reshape(part.shape)
        self._backend.write(loaded, part)
        self.region, self._channels, self._gain, self._offset = region, part.shape[2], frame.gain, frame.offset
        return loaded

    def view(self, box: Box, shape: Shape, contrast: float = 1.0) -> tuple[float, ...]:
        """The ``resample`` kernel's view of ``box``, in frame pixels, as intensities times ``contrast``."""
        x, y, w, h = box
        local = (x - self.region.left, y - self.region.top, w, h)
        source_shape = (*self.region.shape, self._channels)
        return describe_view(source_shape, local, shape, self._gain * contrast, self._offset * contrast)


def host_planes(backend: Backend, frame: Frame, region: Region, shape: Shape) -> np.ndarray:
    """``region`` resampled to RGB intensity planes ``(3, *shape)``, on the host."""
    crop, planes = Crop(backend, frame), backend.empty((3, *shape))
    crop.load(frame, region)
    backend.resample.resample(crop.pixels, backend.upload(crop.view(region.box, shape)), planes)
    return backend.download(planes)
