"""Round objects whose insides look like their surroundings, such as yeast in bright field. Examples teach the rim."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.backends.region_layout import RingField
from gputrack.frame import Frame
from gputrack.trackers.crowd.finder import Foreground, PieceFinder
from gputrack.trackers.parts.scene import Levels

_RAYS, _LEARNING_RAYS = 16, 32
_RADII = np.geomspace(0.33, 1.65, 9)  # of the examples'
_LEAST_RADIUS = 5.5  # pixels; in a smaller ring, the rays share too many of them
_BAND = 0.13  # of a ring's radius, to each side
_SMALL_RING_PENALTY = 0.2  # a power of the radius; a bend in a rim is much like a small ring
_PROFILE_REACH, _RIM_SEARCH = 0.3, 0.4  # of the radius
_FULL_STRENGTH = 0.8  # of the examples' median rim
_KEPT, BORN = 0.45, 0.55
"""The shares of the examples' score at which an object is still followed, and at which a new one starts."""


class Rim(NamedTuple):
    profile: np.ndarray
    """Weights along a ray that leaves an object, by which the median rim scores 1."""
    radius: float

    @classmethod
    def learn(cls, grey: np.ndarray, boxes: np.ndarray) -> Self:
        """The mean profile at the sharpest step near each box's ellipse: rising or falling, whichever is sharper."""
        radius = boxes[:, 2:].mean() / 2
        half, search = max(3, round(_PROFILE_REACH * radius)), max(2, round(_RIM_SEARCH * radius))
        angles = np.linspace(0, 2 * np.pi, _LEARNING_RAYS, endpoint=False)[:, None]
        rays = []
        for x, y, w, h in boxes:
            ellipse = 1 / np.hypot(2 * np.cos(angles) / w, 2 * np.sin(angles) / h)
            distances = ellipse + np.arange(-search - half, search + half + 1)
            columns, rows = x + (w - 1) / 2 + distances * np.cos(angles), y + (h - 1) / 2 + distances * np.sin(angles)
            places = np.dstack([columns, rows]).astype(np.float32)
            rays.append(cv2.remap(grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
        windows = np.lib.stride_tricks.sliding_window_view(np.vstack(rays), 2 * half + 1, axis=1)
        shifts = np.arange(-search, search + 1)
        steps = (windows[:, :, half + 1] - windows[:, :, half - 1]) * np.exp(-0.5 * (shifts / search + 0.2) ** 2)
        rims = (steps if steps.max(axis=1).mean() > -steps.min(axis=1).mean() else -steps).argmax(axis=1)

        crossings = windows[np.arange(len(windows)), rims]
        profile = (crossings.mean(axis=0) - crossings.mean()) * np.hanning(2 * half + 3)[1:-1]
        profile -= profile.mean()
        radii = boxes[:, 2:].mean(axis=1) / 2 + shifts[rims].reshape(len(boxes), -1).mean(axis=1)
        return cls(profile / max(np.median(crossings @ profile), 1e-6), max(float(np.median(radii)), 2.0))


def ray_steps(rays: int, reach: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, rays, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.rint(directions[:, None] * np.arange(-reach, reach + 1)[:, None]).astype(np.int32)


def rings_round(radius: float) -> np.ndarray:
    rings, radii = (
        np.empty((len(_RADII), len(RingField)), np.float32),
        np.maximum(radius * _RADII, min(_LEAST_RADIUS, radius)),
    )
    rings[:, RingField.RADIUS] = radii
    rings[:, RingField.FIRST], rings[:, RingField.LAST] = np.rint(radii * (1 - _BAND)), np.rint(radii * (1 + _BAND))
    rings[:, RingField.CLEAR] = np.maximum(rings[:, RingField.FIRST] - 3, 0)  # a rim's own width is no clutter
    rings[:, RingField.WEIGHT] = np.minimum(_RADII, 1) ** _SMALL_RING_PENALTY
    return rings


class RimFinder(PieceFinder):
    """``example_score`` is that of the median example as a centre, 0..255."""

    def __init__(self, backend: Backend, arena: np.ndarray | None, frame: Frame, boxes: np.ndarray) -> None:
        super().__init__(backend, arena)
        self._levels = Levels.of([frame])
        rim = Rim.learn(cv2.blur(self._levels.picture(frame).astype(np.float32), (3, 3)), boxes)
        rings, self.radius = rings_round(rim.radius), rim.radius
        reach = max(int(1.5 * rings[-1, RingField.RADIUS]), len(rim.profile))
        self._steps, self._rings = backend.upload(ray_steps(_RAYS, reach), np.int32), backend.upload(rings)
        self._profile = backend.upload(rim.profile / _FULL_STRENGTH)

        self._floor = 254
        self.find(frame)
        scores = backend.download(self._scratch["scores"])
        middles = [
            scores[int(y + 0.3 * h) : int(y + 0.7 * h) + 1, int(x + 0.3 * w) : int(x + 0.7 * w) + 1]
            for x, y, w, h in boxes
        ]
        self.example_score = float(np.median([middle.max() for middle in middles]))
        self._floor, self._replay = int(_KEPT * self.example_score), None

    def _foreground(self, pixels: Buffer) -> Foreground:
        backend, shape = self._backend, pixels.shape[:2]
        grey, smooth = self._plane("grey", (1, *shape), np.float32), self._plane("smooth", (1, *shape), np.float32)
        strengths, votes = self._plane("strengths", (_RAYS, *shape)), self._plane("votes", shape)
        scores, sizes = self._plane("scores", shape), self._plane("sizes", shape)
        found = Foreground(self._plane("evidence", shape), keys := self._plane("keys", shape, np.uint16))
        backend.edges.luminance(pixels, self._levels.gain, self._levels.offset, grey[0])
        backend.blur.box(grey, 1, smooth)
        backend.rims.respond(smooth[0], self._steps, self._profile, strengths)
        backend.rims.vote(strengths, self._steps, self._rings, votes, sizes)
        backend.scene.smooth(votes, 1.0, scores)
        self._confine(scores)
        backend.rims.paint(scores, sizes, strengths, self._steps, self._rings, self._floor, keys, found.evidence)
        return found
