"""Rough masks of the main thing that moves in single frames. Pictures are ``(H, W, 3)`` uint8."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.ops.flow import optical_flow, warp_by_flow
from gputrack.trackers.parts.scene import camera_moves, ranked

_GAPS = (1, 3, 8, 20)
_LEAST_SHIFT, _CLEAR_SHIFT = 0.5, 2.0  # working pixels
_ABOVE_NOISE = 2.5  # times the median shift
_LEAST_MISMATCH, _CLOSING = 2.0, 11  # grey levels; and the gaps in it that are closed, in working pixels
_CUT = 0.55  # of the object's own shift
_CENTRE_SPREAD = 0.25  # of the frame's sides
_FIXED_CAMERA = 4.0  # grey levels: a larger median change, once noise is blurred away, means a moving camera
_SURELY_FIXED = 1.0
_PLAINER = 0.85  # of the median's detail; a swaying or noisy scene's extremes are a little plainer too
_SAME_COLOUR, _MOST_HIDDEN = 0.2, 5.0  # of a patch's contrast; and times its area, beyond which it is a wall
_LEVELS = 16  # of each channel
_STANDS_OUT, _EXPLAINED = 2.0, 0.85  # times the frame's share of change; the share of it that the colours explain
_LEAST_GAIN = 1.3  # how much worse the scene's motion must match an object than its own flow, and than noise


def find_movers(backend: Backend, pictures: Sequence[np.ndarray], indices: Sequence[int]) -> dict[int, np.ndarray]:
    """The mask of the mover in each of some pictures, where there is one."""
    scene, movers = _empty_scene([pictures[index] for index in indices]), {}
    for index in indices:
        mask = None if scene is None else _unlike_scene(pictures[index], scene)
        if mask is None:
            mask = _by_flow(backend, pictures, index, scene is not None or len(indices) < 3)
        if mask is not None:
            movers[index] = mask
    return movers


def _empty_scene(samples: list[np.ndarray]) -> np.ndarray | None:
    """None if the camera moves. An object that mostly rests is in the median, so the plainest of three is taken."""
    if len(samples) < 3:
        return None
    darkest, *between, brightest = ranked(samples)
    median = between[len(between) // 2]
    greys = [_grey(picture) for picture in (median, *samples)]
    changes = [np.median(abs(cv2.blur(grey - greys[0], (15, 15))[::4, ::4])) for grey in greys[1::3]]
    if max(changes) > _FIXED_CAMERA or (max(changes) > _SURELY_FIXED and camera_moves(greys[1:], greys[0])):
        return None
    scenes = median, darkest, brightest
    details = np.array([np.square(_rims(_grey(scene))).sum() for scene in scenes])
    return scenes[(details * (_PLAINER, 1, 1)).argmin()]


def _unlike_scene(picture: np.ndarray, scene: np.ndarray) -> np.ndarray | None:
    """The largest patch that differs from the scene and has its rim in the picture.

    The place that a resting object has left differs too, but has its rim in the scene.
    """
    picture, scene = cv2.blur(picture, (3, 3)), cv2.blur(scene, (3, 3))
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(picture, scene)))
    noise, peak = np.median(difference[::4, ::4]), cv2.blur(difference, (3, 3)).max()
    changed = _opened(difference > max(4 * noise + 8, 0.3 * peak))
    changed = _filled(cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5))))
    own_edges, scene_edges = (_rims(_grey(each)) for each in (picture, scene))
    count, patches = cv2.connectedComponents(changed.view(np.uint8))
    rim = changed & (_rims(changed.view(np.uint8)) > 0)
    own, scenes = (np.bincount(patches[rim], edges[rim], count) for edges in (own_edges, scene_edges))
    weights = np.bincount(patches[changed], (difference * _centrality(changed.shape))[changed], count) * (own > scenes)
    return _with_resting_part(patches == weights.argmax(), picture, difference) if weights.any() else None


def _with_resting_part(patch: np.ndarray, picture: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """What an animal never uncovers stays in the scene. It joins the patch if it has the patch's main colour."""
    contrast = np.quantile(difference[patch], 0.75)
    colour, slack = np.median(picture[patch & (difference >= contrast)], axis=0), _SAME_COLOUR * contrast
    is_alike = _opened(cv2.inRange(picture, colour - slack, colour + slack) > 0)
    whole = _heaviest_patch(is_alike | patch, patch)
    return whole if whole is not None and whole.sum() < _MOST_HIDDEN * patch.sum() else patch


def _by_flow(backend: Backend, pictures: Sequence[np.ndarray], index: int, is_fixed: bool) -> np.ndarray | None:
    """Flow blurs an outline more the farther the object goes, so this takes the nearest frame with clear motion."""
    room = len(pictures) - 1 - index if 2 * index < len(pictures) else -index
    gaps = sorted({min(gap, abs(room)) for gap in _GAPS} - {0})
    others = [pictures[index + gap * np.sign(room)] for gap in gaps]
    if is_fixed and others and (mask := _plain_mover(pictures[index], others[-1])) is not None:
        return mask
    best = None
    for other in others:
        mask, shift = _main_mover(*_compare_with_scene(backend, _grey(pictures[index]), _grey(other)))
        best = best if mask is None else mask
        if shift >= _CLEAR_SHIFT:
            break
    return best


def _grey(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _rims(picture: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((5, 5)))


def _plain_mover(first: np.ndarray, last: np.ndarray) -> np.ndarray | None:
    """Under a fixed camera, the object whose few colours account for nearly all change. Flow cannot see a plain one."""
    pair = np.array([cv2.blur(picture.astype(np.float32), (3, 3)) for picture in (first, last)])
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


def _filled(mask: np.ndarray) -> np.ndarray:
    borders, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(mask, borders, -1, (1,), cv2.FILLED) > 0


def _opened(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0


@lru_cache(1)
def _centrality(shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.linspace(-0.5, 0.5, shape[0])[:, None], np.linspace(-0.5, 0.5, shape[1])
    return np.exp(-(x * x + y * y) / (2 * _CENTRE_SPREAD**2)).astype(np.float32)


def _heaviest_patch(candidates: np.ndarray, weight: np.ndarray) -> np.ndarray | None:
    count, labels = cv2.connectedComponents(_opened(candidates).view(np.uint8))
    return None if count == 1 else labels == 1 + np.bincount(labels.ravel(), weight.ravel())[1:].argmax()


def _compare_with_scene(backend: Backend, first: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, ...]:
    """How far each pixel's flow is from the scene's homography, and its luma error under the one and the other."""
    grid, own = np.indices(first.shape, np.float32)[::-1], optical_flow(first, later, smoothness=0.5, device=backend)
    points, matches = (field[:, 6::12, 6::12].reshape(2, -1).T for field in (grid, grid + own))
    homography = cv2.findHomography(points, matches, cv2.LMEDS)[0] if min(first.shape) > 18 else None
    targets = cv2.perspectiveTransform(np.dstack(list(grid)), np.eye(3) if homography is None else homography)
    in_view = ((targets >= -0.5) & (targets <= grid[:, -1, -1] + 0.5)).all(2)
    scene = np.where(in_view, targets.transpose(2, 0, 1) - grid, 0)
    differences = (warp_by_flow(later, flow, device=backend) - first for flow in (scene, own))
    return np.hypot(*(own - scene)) * in_view, *(abs(cv2.blur(each, (5, 5))) * in_view for each in differences)


def _main_mover(shift: np.ndarray, scene_error: np.ndarray, own_error: np.ndarray) -> tuple[np.ndarray | None, float]:
    """The mask of the largest, most central and best supported patch of motion, and how far it moves."""
    noise = float(np.median(shift[::4, ::4]))
    support = 0.05 + np.log((cv2.blur(scene_error, (9, 9)) + 1) / (cv2.blur(own_error, (9, 9)) + 1)).clip(0, 1)
    weight = _centrality(shift.shape) * support * np.log1p(shift / (noise + _LEAST_SHIFT))
    # Flow spreads from an object over plain ground, where the scene's own motion matches just as well.
    is_mismatch = scene_error > np.median(scene_error[::4, ::4]) + _LEAST_MISMATCH + own_error
    is_mismatch = _filled(cv2.morphologyEx(is_mismatch.view(np.uint8), cv2.MORPH_CLOSE, np.ones((_CLOSING, _CLOSING))))
    moving = is_mismatch & (shift > _ABOVE_NOISE * noise + _LEAST_SHIFT)
    for _ in range(2):  # the second pass cuts at a share of the chosen patch's own shift
        if (mask := _heaviest_patch(moving, weight)) is None:
            return None, 0.0
        usual_shift = float(np.average(shift[mask], weights=weight[mask]))
        moving = mask & (shift > _CUT * usual_shift)
    explained = max(own_error[mask].mean(), 2 * np.median(scene_error[::4, ::4]))
    return (mask, usual_shift) if scene_error[mask].mean() + 0.5 > _LEAST_GAIN * (explained + 0.5) else (None, 0.0)
