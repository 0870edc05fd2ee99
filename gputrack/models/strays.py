"""Dropping pieces of a mask that lie apart from the target."""

import math

import cv2
import numpy as np

from gputrack.estimate import HALF_COVERED

_REACH = 0.25  # of the largest piece's size: nearer pieces belong with it
_WHOLE = 0.65  # of the usual area: less means that part of the target is elsewhere


def main_part(coverage: np.ndarray, stride: int, usual_area: float) -> tuple[slice, slice] | None:
    """The rows and columns of the largest piece and those near it, or None if that is everything.

    A target that is split by something in front of it has no piece of its usual area, and keeps them all.
    """
    mask = (coverage[::stride, ::stride] > HALF_COVERED).view(np.uint8)
    pieces, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(pieces) < 2:
        return None
    (area, (left, top, w, h)), *others = sorted(
        ((cv2.contourArea(p), cv2.boundingRect(p)) for p in pieces), reverse=True
    )
    right, bottom, reach, kept_area, dropped = left + w, top + h, _REACH * math.sqrt(area), area, False
    for other_area, (x, y, w, h) in others:
        if max(x - right, left - x - w, y - bottom, top - y - h) <= reach:
            left, top, right, bottom = min(left, x), min(top, y), max(right, x + w), max(bottom, y + h)
            kept_area += other_area
        else:
            dropped = True
    if not dropped or kept_area * stride**2 < _WHOLE * usual_area:
        return None
    return slice(max(top - 1, 0) * stride, (bottom + 1) * stride), slice(
        max(left - 1, 0) * stride, (right + 1) * stride
    )
