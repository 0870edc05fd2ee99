"""One frame's outcome, as it passes from a tracker to the writers."""

from collections.abc import Mapping
from typing import NamedTuple

from gputrack.frame import Frame
from gputrack.geometry import Shape
from gputrack.io.origin import Origin
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate
from gputrack.results.units import Scale


class Result(NamedTuple):
    number: int
    """The frame's number in its source."""
    time: float
    """Seconds since frame 0, or NaN."""
    frame_shape: Shape
    estimates: Mapping[int, Estimate]
    frame: Frame | None = None
    parents: Mapping[int, int] = {}
    """Of the objects that a division starts in this frame, by their ids."""
    doubts: tuple[Doubt, ...] = ()
    """Those that came to light in this frame."""
    origin: Origin = Origin()


class MaskGeometry(NamedTuple):
    """A mask's geometry. All but the area are NaN for a lost object."""

    centroid_x: float
    centroid_y: float
    area: float
    perimeter: float
    orientation: float
    """Degrees from the x axis towards the y axis (clockwise on screen) of the major axis, -90..90."""


def measure(estimate: Estimate, pixel_size: float = 1.0) -> MaskGeometry:
    from gputrack.results.objects import FrameObjects  # Numba is slow to load

    columns = FrameObjects({1: estimate}, estimate.frame_shape).geometry(Scale(pixel_size, pixel_size))
    return MaskGeometry(**{name: column.item() for name, column in columns.items()})
