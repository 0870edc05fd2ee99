"""Finding the main moving object when the user gives no hint: the largest thing that moves unlike the scene."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.estimate import Outline
from gputrack.frame import Frame
from gputrack.models.crop import Crop
from gputrack.models.exposure import Exposure
from gputrack.models.tuning import T
from gputrack.ops.flow import optical_flow
from gputrack.trackers.follower import Hint

FRAMES_NEEDED = 8
_LEAST_SHIFT = 1.0  # working pixels over all the frames
_LEAST_GAIN = 1.3  # how much better an object's own flow must match it than the scene's does


def find_moving_object(backend: Backend, frames: Sequence[Frame]) -> Hint:
    """A rough outline of the object in the first of ``frames``."""
    pictures = list(_small_pictures(backend, frames))
    shift, scene_error, own_error = _compare_with_scene(backend, pictures)
    noise = float(np.median(shift))
    support = np.log((cv2.blur(scene_error, (9, 9)) + 1) / (cv2.blur(own_error, (9, 9)) + 1)).clip(0, 1)
    y, x = (axis / size - 0.5 for axis, size in zip(np.indices(shift.shape), shift.shape, strict=True))
    central = np.exp(-(x * x + y * y) / (2 * T.dsig**2))
    weight = central * (T.dsup + support) * np.log1p(shift / (noise + _LEAST_SHIFT))

    moving = shift > T.dk * noise + _LEAST_SHIFT
    for _ in range(2):  # the second pass cuts at a share of the chosen object's own speed
        count, labels = cv2.connectedComponents(
            cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
        )
        if count == 1:
            break
        mask = labels == 1 + np.bincount(labels.ravel(), weight.ravel())[1:].argmax()
        level = np.average(shift[mask], weights=weight[mask] + 1e-9)
        moving = mask & (shift > T.dcut * level)
    if count == 1 or scene_error[mask].mean() + 0.5 < _LEAST_GAIN * (own_error[mask].mean() + 0.5):
        raise ValueError(
            f"nothing moves in the first {len(frames)} frame(s), so there is no object to pick; "
            "mark it with a box or a mask"
        )
    outline = Outline.from_coverage(cv2.resize(mask * np.uint8(255), frames[0].shape[::-1]))
    assert outline is not None  # the mask holds a 3x3 square
    return Hint(outline.box(), outline, is_rough=True)


def _small_pictures(backend: Backend, frames: Sequence[Frame]) -> Iterator[np.ndarray]:
    first = frames[0]
    zoom = min(2.0, math.sqrt(T.dpx / math.prod(first.shape)))
    shape = math.ceil(first.shape[0] * zoom), math.ceil(first.shape[1] * zoom)
    crop, exposure = Crop(backend, first), Exposure(first)
    for frame in frames:
        crop.load(frame, frame.region)
        yield backend.download(crop.sample(frame.region.box, shape, exposure.update(frame))).mean(0)


def _compare_with_scene(backend: Backend, pictures: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow each first pixel through the pictures, and also follow the scene's homography from there.

    Returns how far the two paths part, and the worst luma error along the scene's path and the pixel's own.
    """
    grid = np.dstack(np.indices(pictures[0].shape, np.float32)[::-1])
    own, scene, drift = grid.copy(), grid.copy(), np.zeros_like(grid)
    path, scene_error, own_error = np.zeros((3, *grid.shape[:2]), np.float32)

    def at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
        return cv2.remap(image, points, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    for before, after in pairwise(pictures):
        matches = grid + optical_flow(before, after, device=backend).transpose(1, 2, 0)
        points = (field[4::8, 4::8].reshape(-1, 2) for field in (grid, matches))
        homography = cv2.findHomography(*points, cv2.LMEDS)[0] if min(before.shape) > 12 else None
        homography = np.eye(3) if homography is None else homography
        moved, expected = at(matches, own), cv2.perspectiveTransform(own, homography)
        scene = cv2.perspectiveTransform(scene, homography)
        in_view = ((scene > 1) & (scene < grid[-1, -1] - 1) & (own > 1) & (own < grid[-1, -1] - 1)).all(2)
        step = (moved - expected) * in_view[..., None]
        drift, path, own = drift + step, path + np.hypot(step[..., 0], step[..., 1]), moved
        scene_error += in_view * abs(at(after, scene) - pictures[0])
        own_error += in_view * abs(at(after, own) - pictures[0])
    steps = max(len(pictures) - 1, 1)
    return (
        (1 - T.dpath) * np.hypot(drift[..., 0], drift[..., 1]) + T.dpath * path,
        scene_error / steps,
        own_error / steps,
    )
