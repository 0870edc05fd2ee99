"""Objects, trails, zones and words, drawn on a picture of the frame."""

import math
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from gputrack.arrays import as_array
from gputrack.frame import Frame
from gputrack.results.estimate import Estimate, Outline

if TYPE_CHECKING:
    from gputrack.results.objects import FrameObjects

COLOURS = (
    (255, 64, 64),
    (40, 220, 90),
    (255, 210, 0),
    (60, 140, 255),
    (255, 80, 230),
    (0, 220, 230),
    (255, 140, 20),
    (170, 120, 255),
)
TRAIL_FRAMES = 15
_FONT, _WHITE = cv2.FONT_HERSHEY_SIMPLEX, (255, 255, 255)
_SMALLEST_TEXT = 8  # pixels high
_NOWHERE = -1


def colour_of(id_: int) -> tuple[int, int, int]:
    return COLOURS[(id_ - 1) % len(COLOURS)]


def _colours_of(ids: np.ndarray) -> np.ndarray:
    return np.array(COLOURS)[(ids - 1) % len(COLOURS)]


def to_rgb8(frame: Frame) -> np.ndarray:
    """A new 8-bit RGB picture of the frame: as it is or, if it is deeper, under its video's intensity mapping."""
    pixels = as_array(frame.pixels, "frame").astype(frame.pixel_type, copy=False)
    if pixels.dtype == np.uint8:
        picture = pixels.copy()
    else:
        picture = cv2.addWeighted(pixels, frame.gain, pixels, 0, frame.offset, dtype=cv2.CV_8U)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else picture


def text_height(picture: np.ndarray, objects: int = 1) -> int:
    """Larger for a large picture, and smaller where many numbers must share it."""
    height, width = picture.shape[:2]
    room = math.sqrt(height * width / max(objects, 1))
    return max(round(min(min(height, width) / 45, room / 7)), _SMALLEST_TEXT)


def _ink(text: str, height: int, margin: int) -> np.ndarray:
    """Coverage of a text whose capitals are ``height`` high. It is drawn large and shrunk, to be smooth."""
    (width, tall), below = cv2.getTextSize(text, _FONT, 2, 5)
    large = cv2.putText(np.zeros((tall + below + 8, width + 8), np.uint8), text, (4, tall + 4), _FONT, 2, (255,), 5)
    x, y, w, h = cv2.boundingRect(large)
    shrink = height / _capital_height()
    size = max(round(w * shrink), 1), max(round(h * shrink), 1)
    return np.pad(cv2.resize(large[y : y + max(h, 1), x : x + max(w, 1)], size, interpolation=cv2.INTER_AREA), margin)


@cache
def _capital_height() -> int:
    return cv2.boundingRect(cv2.putText(np.zeros((99, 99), np.uint8), "0", (9, 79), _FONT, 2, (255,), 5))[3]


@cache
def _digits(height: int) -> np.ndarray:
    """``(10, 2, h, w)``: each digit's dark halo, which shows it on any scene, and its ink."""
    margin = 1 + height // 16
    inks = [_ink(str(digit), height, margin) for digit in range(10)]
    digits = np.zeros((10, 2, *np.max([ink.shape for ink in inks], axis=0)), np.uint8)
    for (halo, plane), ink in zip(digits, inks, strict=True):
        left = (plane.shape[1] - ink.shape[1]) // 2
        plane[: len(ink), left : left + ink.shape[1]] = ink
        halo[...] = cv2.dilate(plane, np.ones((2 * margin + 1,) * 2, np.uint8))
    return digits


def write_words(picture: np.ndarray, text: str, left: int = 0, top: int = 0) -> None:
    """White on a darkened strip."""
    height = text_height(picture)
    ink = _ink(text, height, height // 3)
    patch = picture[top : top + ink.shape[0], left : left + ink.shape[1]]
    np.maximum(patch // 4, ink[: patch.shape[0], : patch.shape[1], None], out=patch)


def draw_objects(
    picture: np.ndarray, objects: "FrameObjects", thickness: int | None = None, crowd: int | None = None
) -> None:
    """Tint and outline each object, and number them unless there is only object 1. ``crowd`` sizes the numbers."""
    from gputrack.io.drawing_loops import draw_ids, draw_lines, tint  # Numba is slow to load

    height, colours = text_height(picture, crowd or len(objects)), _colours_of(objects.ids)
    tint(picture, objects.runs, colours)
    draw_lines(picture, *objects.edges(), colours, thickness or _thickness(height))
    if len(objects) > 1 or 1 not in objects.ids:
        pale = (colours + 2 * 255) // 3  # video keeps brightness sharp, but not colour
        draw_ids(picture, objects.ids, objects.regions, objects.runs, pale, _digits(height))


def _thickness(text_height: int) -> int:
    return max(round(text_height / 11), 1)


def draw(picture: np.ndarray, estimates: Mapping[int, Estimate], thickness: int | None = None) -> None:
    """As ``draw_objects``, for a frame's estimates."""
    from gputrack.results.objects import FrameObjects

    draw_objects(picture, FrameObjects(estimates, picture.shape[:2]), thickness)


class Trails:
    """Where each object's centroid was in the last few frames."""

    def __init__(self) -> None:
        self._ids = np.empty(0, np.int64)
        self._points = np.empty((TRAIL_FRAMES + 1, 0, 2), np.int64)

    def add(self, objects: "FrameObjects") -> None:
        points = np.full((TRAIL_FRAMES + 1, len(objects), 2), _NOWHERE)
        _, before, now = np.intersect1d(self._ids, objects.ids, assume_unique=True, return_indices=True)
        points[:-1, now] = self._points[1:, before]
        points[-1, objects.found] = objects.centroids[objects.found].round()
        self._ids, self._points = objects.ids, points

    def draw(self, picture: np.ndarray, crowd: int) -> None:
        from gputrack.io.drawing_loops import draw_lines

        starts, ends = self._points[:-1].reshape(-1, 2), self._points[1:].reshape(-1, 2)
        owners = np.tile(np.arange(len(self._ids)), TRAIL_FRAMES)
        draw_lines(picture, starts, ends, owners, _colours_of(self._ids), _thickness(text_height(picture, crowd)))


class ZoneDrawing:
    """Zones' borders and names, drawn once and copied to each frame."""

    def __init__(self, zones: Mapping[str, Outline], picture: np.ndarray) -> None:
        blank = 128
        sheet, height = np.full_like(picture, blank), text_height(picture)
        for name, outline in zones.items():
            mask, corner = outline.mask().view(np.uint8), (outline.region.left, outline.region.top)
            borders, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
            cv2.polylines(sheet, [border + 1 for border in borders], True, (0, 0, 0))
            cv2.polylines(sheet, borders, True, _WHITE)
            if outline.region.shape[0] > 4 * height:
                bottom_row = np.flatnonzero(mask[-2 * height])
                left = int(bottom_row[0]) if len(bottom_row) else 0
                write_words(sheet, name, corner[0] + left + 2, outline.region.bottom - 2 * height - height // 2)
        self._places = np.flatnonzero(sheet != blank)
        self._values = sheet.flat[self._places]

    def draw(self, picture: np.ndarray) -> None:
        picture.put(self._places, self._values)
