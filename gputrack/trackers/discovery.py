"""Finding the main moving object when the user gives no hint: the largest thing that moves unlike the scene."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.estimate import Outline
from gputrack.frame import Frame
from gputrack.models.crop import Crop
from gputrack.models.exposure import Exposure
from gputrack.models.tuning import T
from gputrack.ops.flow import optical_flow, warp_by_flow
from gputrack.trackers.follower import Hint

FRAMES_NEEDED = 16
_GAPS = (1, 2, 4, 8, 15)
_LEAST_SHIFT = 0.5  # working pixels
_LEAST_GAIN = 1.3  # how much better an object's own flow must match it than the scene's motion does


def find_moving_object(backend: Backend, frames: Sequence[Frame]) -> Hint:
    """A rough outline of the object in the first of ``frames``.

    Flow blurs an outline more the farther the object goes, so this takes the nearest frame that shows clear motion.
    """
    first, *later = _small_pictures(backend, [frames[i] for i in sorted({min(gap, len(frames) - 1) for gap in (0, *_GAPS)})])
    best = None
    for picture in later:
        mask, shift = _main_mover(*_compare_with_scene(backend, first, picture))
        best = best if mask is None else mask
        if shift >= T.dclear:
            break
    outline = None if best is None else Outline.from_coverage(cv2.resize(best * np.uint8(255), frames[0].shape[::-1]))
    if outline is None:
        raise ValueError(
            f"nothing moves in the first {len(frames)} frame(s), so there is no object to pick; "
            "mark it with a box or a mask"
        )
    return Hint(outline.box(), outline, is_rough=True)


def _small_pictures(backend: Backend, frames: Sequence[Frame]) -> Iterator[np.ndarray]:
    first = frames[0]
    zoom = min(2.0, math.sqrt(T.dpx / math.prod(first.shape)))
    shape = math.ceil(first.shape[0] * zoom), math.ceil(first.shape[1] * zoom)
    crop, exposure = Crop(backend, first), Exposure(first)
    for frame in frames:
        crop.load(frame, frame.region)
        yield backend.download(crop.sample(frame.region.box, shape, exposure.update(frame))).mean(0)


def _compare_with_scene(backend: Backend, first: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far each pixel's flow is from the scene's homography, and its luma error under the one and the other."""
    grid = np.indices(first.shape, np.float32)[::-1]
    own = optical_flow(first, later, finest_level=T.dlevel, smoothness=T.dreg, device=backend)
    points = [field[:, 4::8, 4::8].reshape(2, -1).T for field in (grid, grid + own)]
    homography = cv2.findHomography(*points, cv2.LMEDS)[0] if min(first.shape) > 12 else None
    targets = cv2.perspectiveTransform(np.dstack(list(grid)), np.eye(3) if homography is None else homography)
    in_view = ((targets >= -0.5) & (targets <= grid[:, -1, -1] + 0.5)).all(2)
    scene = (targets.transpose(2, 0, 1) - grid) * in_view
    errors = (abs(cv2.blur(warp_by_flow(later, flow, device=backend) - first, (T.dblur, T.dblur))) * in_view for flow in (scene, own))
    return np.hypot(*(own - scene)) * in_view, *errors


def _main_mover(shift: np.ndarray, scene_error: np.ndarray, own_error: np.ndarray) -> tuple[np.ndarray | None, float]:
    """The mask of the largest, most central and best supported patch of motion, and how far it moves."""
    noise = float(np.median(shift))
    support = np.log((cv2.blur(scene_error, (9, 9)) + 1) / (cv2.blur(own_error, (9, 9)) + 1)).clip(0, 1)
    y, x = (axis / size - 0.5 for axis, size in zip(np.indices(shift.shape, sparse=True), shift.shape, strict=True))
    weight = np.exp(-(x * x + y * y) / (2 * T.dsig**2)) * (T.dsup + support) * np.log1p(shift / (noise + _LEAST_SHIFT))
    moving = shift > T.dk * noise + _LEAST_SHIFT
    for _ in range(2):  # the second pass cuts at a share of the chosen patch's own speed
        count, labels = cv2.connectedComponents(cv2.morphologyEx(moving.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))))
        if count == 1:
            return None, 0.0
        mask = labels == 1 + np.bincount(labels.ravel(), weight.ravel())[1:].argmax()
        usual_shift = float(np.average(shift[mask], weights=weight[mask]))
        moving = mask & (shift > T.dcut * usual_shift)
    is_real = scene_error[mask].mean() + 0.5 > T.dgain * (max(own_error[mask].mean(), 2 * np.median(scene_error)) + 0.5)
    return (mask, usual_shift) if is_real else (None, 0.0)
