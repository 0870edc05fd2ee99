"""All of one frame's masks at once, so that measuring and drawing a crowd take no Python loop over its objects."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from gputrack.arrays import as_array
from gputrack.frame import Frame, pixel_type
from gputrack.geometry import Shape
from gputrack.results import runs
from gputrack.results.estimate import Estimate
from gputrack.results.packed import PackedEstimates
from gputrack.results.perimeters import smoothed_lengths
from gputrack.results.units import Scale


class Borders(NamedTuple):
    """Closed lines through the centres of the masks' outermost pixels."""

    points: np.ndarray
    """The ``(x, y)`` corners of one line after another. The other fields have an entry for each line."""
    stops: np.ndarray
    owners: np.ndarray
    is_hole: np.ndarray


class Edges(NamedTuple):
    """Straight lines between ``(x, y)`` pixels, each with the place of its object."""

    starts: np.ndarray
    ends: np.ndarray
    owners: np.ndarray


class FrameObjects:
    """Every array has a row for each object, by rising id. A lost object has area 0, and NaN for the rest."""

    def __init__(self, estimates: Mapping[int, Estimate], frame_shape: Shape) -> None:
        packed = PackedEstimates.of(estimates, frame_shape)
        self.frame_shape, self.ids = frame_shape, packed.ids.astype(np.int64)
        self.found = packed.spans[:, 1] > packed.spans[:, 0]
        self.regions = packed.regions.astype(np.int64) * self.found[:, None]
        if self.regions.min(initial=0) < 0 or (self.regions[:, 2:] > frame_shape[::-1]).any():
            raise ValueError("an object lies outside the frame; pass the frames that were tracked")
        self.runs = runs.decode(self.regions, packed.spans.astype(np.int64), packed.run_lengths, packed.run_values)
        if packed is estimates:
            self.scores = np.where(self.found, packed.scores, 0).astype(float)
            boxes = np.hstack([self.regions[:, :2], self.regions[:, 2:] - self.regions[:, :2]])
            self.boxes = np.where(self.found[:, None], boxes, np.nan)
        else:  # a box tracker's boxes are finer than its masks
            self.scores = packed.scores
            self.boxes = np.array([estimates[id_].box for id_ in packed], float).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _moments(self) -> np.ndarray:
        moments = np.zeros(len(self), runs.MOMENTS)
        runs.find_moments(self.runs, moments)
        return moments

    @property
    def areas(self) -> np.ndarray:
        return self._moments["area"]

    def _means(self, sums: np.ndarray) -> np.ndarray:
        return sums / np.where(self.found, self.areas, np.nan)[:, None]

    @cached_property
    def centroids(self) -> np.ndarray:
        """``(x, y)``, with pixel centres at whole numbers."""
        return self._means(np.column_stack([self._moments["x"], self._moments["y"]]))

    def mean_values(self, frame: Frame) -> np.ndarray:
        """``(N, C)`` means of the source's own values."""
        pixels = as_array(frame.pixels if frame.unclipped is None else frame.unclipped, "frame", scan=False)
        # One compiled loop serves every layout, and float64 every rare type.
        pixels = np.ascontiguousarray(pixels, None if pixels.dtype == pixel_type(pixels) else float).view()
        pixels.flags.writeable = False
        sums = np.zeros((len(self), pixels.shape[2]))
        runs.add_pixels(self.runs, pixels, sums)
        return self._means(sums)

    def labels(self, dtype: np.dtype) -> np.ndarray:
        """``(H, W)`` ids, with 0 for no object. Where boxes overlap, the lowest id shows."""
        image = np.zeros(self.frame_shape, dtype)
        runs.paint(self.runs, self.ids.astype(dtype), np.zeros((len(self), 2), np.int64), image)
        return image

    @cached_property
    def _borders(self) -> Borders:
        """Masks may touch or overlap, so they are traced on a sheet where each lies below the last."""
        corners, sides = self.regions[:, :2], self.regions[:, 2:] - self.regions[:, :2]
        bottoms = np.cumsum(sides[:, 1] + 1)
        shifts = -corners
        shifts[:, 1] += bottoms - sides[:, 1] - 1
        sheet = np.zeros((bottoms[-1], sides[:, 0].max()), np.uint8)
        runs.paint(self.runs, np.ones(len(self), np.uint8), shifts, sheet)
        lines, nesting = cv2.findContours(sheet, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        counts = np.fromiter(map(len, lines), np.int64)
        points, stops = np.concatenate(lines)[:, 0], np.cumsum(counts)
        owners = np.searchsorted(bottoms, points[stops - 1, 1], side="right")
        return Borders(points - shifts[owners].repeat(counts, axis=0), stops, owners, is_hole=nesting[0, :, 3] >= 0)

    def edges(self) -> Edges:
        """The pieces of all borders."""
        if not len(self.runs):
            return Edges(np.empty((0, 2), np.int64), np.empty((0, 2), np.int64), np.empty(0, np.int64))
        points, stops, owners, _ = self._borders
        counts, following = np.diff(stops, prepend=0), np.arange(1, len(points) + 1)
        following[stops - 1] = stops - counts
        return Edges(points, points.take(following, axis=0), owners.repeat(counts))

    def _perimeters(self, scale: Scale) -> np.ndarray:
        if not len(self.runs):
            return np.full(len(self), np.nan)
        points, stops, owners, is_hole = self._borders
        lengths = smoothed_lengths(points, stops, float(scale.width), float(scale.height))
        # Borders run half a pixel inside the true edge, which shortens an outer one by π and lengthens a hole's.
        lengths += np.where(is_hole, -np.pi, np.pi) * (scale.width + scale.height) / 2
        return np.where(self.found, np.bincount(owners, lengths, len(self)), np.nan)

    def geometry(self, scale: Scale) -> dict[str, np.ndarray]:
        """The fields of ``MaskGeometry``."""
        moments = self._moments
        stretch = moments["xx"] * scale.width**2 - moments["yy"] * scale.height**2
        orientations = np.degrees(np.arctan2(2 * moments["xy"] * scale.area, stretch) / 2)
        return {
            "centroid_x": self.centroids[:, 0] * scale.width,
            "centroid_y": self.centroids[:, 1] * scale.height,
            "area": self.areas * scale.area,
            "perimeter": self._perimeters(scale),
            "orientation": np.where(self.found, orientations, np.nan),
        }
