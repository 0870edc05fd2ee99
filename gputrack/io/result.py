"""One frame's outcome, as it passes from a tracker to the writers."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.geometry import Shape
from gputrack.io.origin import Origin
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate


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
    if estimate.outline is None:
        return MaskGeometry(math.nan, math.nan, 0.0, math.nan, math.nan)
    region, mask = estimate.outline.region, estimate.outline.mask().view(np.uint8)
    m = cv2.moments(mask, binaryImage=True)
    borders, nesting = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    # Simplifying takes out the staircase. Borders run through pixel centres, half a pixel inside the true edge,
    # which shortens an outer border by π and lengthens a hole's by as much.
    perimeter = sum(cv2.arcLength(cv2.approxPolyDP(border, 1.0, True), True) for border in borders)
    perimeter += math.pi * np.where(nesting[0, :, 3] < 0, 1, -1).sum()
    return MaskGeometry(
        (region.left + m["m10"] / m["m00"]) * pixel_size,
        (region.top + m["m01"] / m["m00"]) * pixel_size,
        m["m00"] * pixel_size**2,
        float(perimeter) * pixel_size,
        math.degrees(math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2),
    )
