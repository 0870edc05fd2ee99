"""Dropping pieces of a mask that lie apart from the target."""

import math

import cv2
import numpy as np

from gputrack.results.estimate import HALF_COVERED

_REACH = 0.3  # of the largest piece's size: nearer pieces belong with it
_SPLIT_REACH = 1.2  # of the whole target's size, when something in front of it may have split it


def main_part(coverage: np.ndarray, stride: int, whole_area: float) -> tuple[slice, slice] | None:
    """The rows and columns of the largest piece and those near it, or None if that is everything.

    If those fall short of ``whole_area``, part of the target is elsewhere, and farther pieces are kept too.
    """
    mask = (coverage[::stride, ::stride] > HALF_COVERED).view(np.uint8)
    borders, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(borders) < 2:
        return None
    pieces, whole_area = (
        sorted((cv2.contourArea(b), cv2.boundingRect(b)) for b in borders)[::-1],
        whole_area / stride**2,
    )
    for reach in (_REACH * math.sqrt(pieces[0][0]), _SPLIT_REACH * math.sqrt(whole_area)):
        left, top, w, h = pieces[0][1]
        right, bottom, kept = left + w, top + h, []
        for area, (x, y, w, h) in pieces:
            if max(x - right, left - x - w, y - bottom, top - y - h) <= reach:
                left, top, right, bottom = min(left, x), min(top, y), max(right, x + w), max(bottom, y + h)
                kept.append(area)
        if sum(kept) >= whole_area:
            break
    if len(kept) == len(pieces):
        return None
    return slice(max(top - 1, 0) * stride, (bottom + 1) * stride), slice(
        max(left - 1, 0) * stride, (right + 1) * stride
    )
