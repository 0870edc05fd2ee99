"""Finding the main moving object when the user gives no hint: the largest thing that moves unlike the scene."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.ops.flow import optical_flow, warp_by_flow
from gputrack.results.estimate import Outline
from gputrack.session.marks import Mark
from gputrack.trackers.parts.crop import host_planes
from gputrack.trackers.parts.exposure import Exposure

_GAPS = (1, 2, 4, 8, 15)
FRAMES_NEEDED = _GAPS[-1] + 1
_WORKING_PIXELS, _MOST_ZOOM = 200_000, 2.0
_LEAST_SHIFT, _CLEAR_SHIFT = 0.5, 2.0  # working pixels
_ABOVE_NOISE = 2.5  # times the median shift
_CUT = 0.55  # of the object's own shift
_CENTRE_SPREAD = 0.25  # of the frame's sides
_FIXED_CAMERA = 4.0  # grey levels: a larger median change, once noise is blurred away, means a moving camera
_LEVELS = 16  # of each channel
_STANDS_OUT, _EXPLAINED = 2.0, 0.85  # times the frame's share of change; the share of it that the colours explain
_LEAST_GAIN = 1.3  # how much worse the scene's motion must match an object than its own flow, and than noise


def find_moving_object(backend: Backend, frames: Sequence[Frame]) -> Mark:
    """A rough outline of the object in the first of ``frames``.

    Flow blurs an outline more the farther the object goes, so this takes the nearest frame that shows clear motion.
    """
    (height, width), exposure = frames[0].shape, Exposure(backend, frames[0])
    zoom = min(_MOST_ZOOM, math.sqrt(_WORKING_PIXELS / (height * width)))

    def picture(index: int) -> np.ndarray:
        frame = exposure.level(frames[index])
        return host_planes(backend, frame, frame.region, (math.ceil(height * zoom), math.ceil(width * zoom)))

    first, *later = map(picture, (0, *sorted({min(gap, len(frames) - 1) for gap in _GAPS})))
    if (best := _plain_mover(first, later[-1])) is None:
        for other in later:
            mask, shift = _main_mover(*_compare_with_scene(backend, first.mean(0), other.mean(0)))
            best = best if mask is None else mask
            if shift >= _CLEAR_SHIFT:
                break
    outline = None if best is None else Outline.from_coverage(cv2.resize(best * np.uint8(255), (width, height)))
    if outline is None:
        raise ValueError(
            f"nothing moves in the first {len(frames)} frame(s), so there is no object to pick; "
            "mark it with a box or a mask"
        )
    return Mark(outline.box(), outline, is_rough=True)


def _plain_mover(first: np.ndarray, last: np.ndarray) -> np.ndarray | None:
    """Under a fixed camera, the object whose few colours account for nearly all change. Flow cannot see a plain one."""
    pair = np.array([cv2.blur(np.dstack(list(planes)), (3, 3)) for planes in (first, last)])
    difference = abs(cv2.blur(pair[0] - pair[1], (3, 3))).max(2)
    changed = _opened(difference > max(4 * np.median(difference) + 4, 0.4 * np.quantile(difference, 0.9999)))
    if not changed.any() or np.median(abs(cv2.blur(pair[0] - pair[1], (15, 15)))) > _FIXED_CAMERA:
        return None
    colours = (pair.clip(0, 255) * (_LEVELS / 256)).astype(int) @ _LEVELS ** np.arange(3)
    counts = np.bincount(colours.ravel())
    share = (np.bincount(colours[:, changed].ravel(), minlength=counts.size) / (counts + 10))[colours]
    # A changed pixel has the object in one picture, and that colour changes far more often than the background's.
    level = np.median(share.max(0)[changed])
    is_object = share > level / 2
    if level < _STANDS_OUT * changed.mean() or (is_object[0] ^ is_object[1])[changed].mean() < _EXPLAINED:
        return None
    if not 0.5 < is_object[0][changed].mean() / max(is_object[1][changed].mean(), 1e-3) < 2:
        return None  # what moves leaves one place for another; this only appeared or faded
    mask = _heaviest_patch(is_object[0], changed * _centrality(changed.shape))
    return mask if mask is not None and changed[mask].mean() > level / 2 else None


def _opened(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0


def _centrality(shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.linspace(-0.5, 0.5, shape[0])[:, None], np.linspace(-0.5, 0.5, shape[1])
    return np.exp(-(x * x + y * y) / (2 * _CENTRE_SPREAD**2))


def _heaviest_patch(candidates: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    count, labels = cv2.connectedComponents(_opened(candidates).view(np.uint8))
    return None if count == 1 else labels == 1 + np.bincount(labels.ravel(), weight.ravel())[1:].argmax()


def _compare_with_scene(backend: Backend, first: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far each pixel's flow is from the scene's homography, and its luma error under the one and the other."""
    grid, own = np.indices(first.shape, np.float32)[::-1], optical_flow(first, later, smoothness=0.5, device=backend)
    points, matches = (field[:, 4::8, 4::8].reshape(2, -1).T for field in (grid, grid + own))
    homography = cv2.findHomography(points, matches, cv2.LMEDS)[0] if min(first.shape) > 12 else None
    targets = cv2.perspectiveTransform(np.dstack(list(grid)), np.eye(3) if homography is None else homography)
    in_view = ((targets >= -0.5) & (targets <= grid[:, -1, -1] + 0.5)).all(2)
    scene = np.where(in_view, targets.transpose(2, 0, 1) - grid, 0)
    differences = (warp_by_flow(later, flow, device=backend) - first for flow in (scene, own))
    return np.hypot(*(own - scene)) * in_view, *(abs(cv2.blur(each, (5, 5))) * in_view for each in differences)


def _main_mover(shift: np.ndarray, scene_error: np.ndarray, own_error: np.ndarray) -> tuple[np.ndarray | None, float]:
    """The mask of the largest, most central and best supported patch of motion, and how far it moves."""
    noise = float(np.median(shift))
    support = 0.05 + np.log((cv2.blur(scene_error, (9, 9)) + 1) / (cv2.blur(own_error, (9, 9)) + 1)).clip(0, 1)
    weight = _centrality(shift.shape) * support * np.log1p(shift / (noise + _LEAST_SHIFT))
    moving = shift > _ABOVE_NOISE * noise + _LEAST_SHIFT
    for _ in range(2):  # the second pass cuts at a share of the chosen patch's own shift
        if (mask := _heaviest_patch(moving, weight)) is None:
            return None, 0.0
        usual_shift = float(np.average(shift[mask], weights=weight[mask]))
        moving = mask & (shift > _CUT * usual_shift)
    explained = max(own_error[mask].mean(), 2 * np.median(scene_error))
    return (mask, usual_shift) if scene_error[mask].mean() + 0.5 > _LEAST_GAIN * (explained + 0.5) else (None, 0.0)
