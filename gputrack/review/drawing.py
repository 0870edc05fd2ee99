"""Frames and outlines in the form that the page draws."""

from typing import Any

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.io.drawing import to_rgb8
from gputrack.results.estimate import Outline
from gputrack.review.sheet import Sheet

_CLIPPED = 0.0005  # the share of a deep first frame that is shown as black, and as white
_HEADROOM = 0.05
_SMOOTHING = 0.7  # pixels by which a polygon may leave the mask's staircase
_CORNERS = np.ones((2, 2), np.uint8)


class Look:
    """How a video is shown: 8 bits as they are, and anything deeper stretched over the first frame's span."""

    def __init__(self, first: Frame, is_range_given: bool) -> None:
        self._gain, self._offset = 1.0, 0.0
        low, high = np.quantile(first.pixels * first.gain + first.offset, (_CLIPPED, 1 - _CLIPPED)).clip(0, 255)
        if first.pixels.dtype != np.uint8 and not is_range_given and high > low:
            self._gain = float(255 / ((high - low) * (1 + _HEADROOM)))
            self._offset = float(-low * self._gain)

    def picture(self, frame: Frame, shrink: int = 1) -> np.ndarray:
        """8-bit RGB, ``shrink`` times smaller each way. Whole factors are far quicker than others."""
        pixels = frame.pixels
        if shrink > 1:
            height, width = (max(side // shrink, 1) for side in frame.shape)
            pixels = np.ascontiguousarray(pixels, frame.pixel_type)
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA).reshape(height, width, -1)
        return to_rgb8(Frame(pixels, frame.gain * self._gain, frame.offset * self._gain + self._offset))


def as_jpeg(picture: np.ndarray, quality: int) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def describe_objects(sheet: Sheet) -> list[dict[str, Any]]:
    objects = []
    for id_, estimate in sheet.items():
        entry: dict[str, Any] = {"id": id_, "score": round(estimate.score, 2), "pin": sheet.pins.get(id_)}
        if estimate.outline is not None:
            entry |= {"box": estimate.box.round(1).tolist(), "polygons": polygons_of(estimate.outline)}
        objects.append(entry)
    return objects


def polygons_of(outline: Outline) -> list[list[int]]:
    """Each as x, y, x, y, ... along the pixels' edges."""
    mask = cv2.copyMakeBorder(outline.mask().view(np.uint8), 0, 1, 0, 1, cv2.BORDER_CONSTANT, value=0)
    corners = cv2.dilate(mask, _CORNERS)  # the pixel corners that the mask touches
    offset = outline.region.left, outline.region.top
    borders, _ = cv2.findContours(corners, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    smooth = (border if len(border) <= 8 else cv2.approxPolyDP(border, _SMOOTHING, True) for border in borders)
    return [polygon.astype(int).ravel().tolist() for polygon in smooth]
