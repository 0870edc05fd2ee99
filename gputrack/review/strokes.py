"""From a stroke on an object or its background to an outline, by a graph cut in a small window."""

from collections.abc import Sequence

import cv2
import numpy as np

from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Outline
from gputrack.review.steps import Stroke

_CUT_PIXELS, _GUESS_PIXELS = 128 * 128, 64 * 64  # they bound the time of a cut, whatever the object's size
_GUESS_SAMPLED = 150  # pixels across a window that are enough to average from
_MOST_COLOURS = 1000  # that are learned from one mask
_GUESS_MARGINS = (0.03, 0.08, 0.2, 0.45)  # round a first stroke, as shares of the frame's shorter side
_SIZE_POWER = 0.15  # of two guesses with about as clear an edge, the larger wins
_LEAST_SEED = 0.01  # the share of its window that a first stroke is widened to
_CORE, _FAR = 0.3, 0.7  # shares of a mask's greatest depth, and of its greatest distance from a stroke
_DOUBTFUL = 0.15  # of the window: colours this near to the other side are not learned from
_SUBPIXEL_BITS = 4
_OBJECT, _BACKGROUND = 1, 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def after_stroke(picture: np.ndarray, outline: Outline | None, strokes: Sequence[Stroke]) -> Outline | None:
    """The outline in an RGB picture after the last stroke. The earlier ones still hold.

    A stroke on the object only adds to it, one on the background only takes away, and neither acts far from itself.
    """
    stroke, shape = strokes[-1], (picture.shape[0], picture.shape[1])
    guess = _first_guess(picture, stroke) if outline is None and not stroke.is_exact else outline
    extent = _extent(stroke, guess, shape)
    window = Region.around(extent.box, shape, max(extent.shape) / 3 + 4)
    before = np.zeros(window.shape, bool) if outline is None else outline.mask(window)
    changed = brushed = _painted([stroke], window) > 0
    if guess is not None and not stroke.is_exact and brushed.any():
        paint = _painted(strokes, window)
        if not stroke.is_object:  # or else all of a plain object would count as like the stroke
            paint[_far_side(before, brushed) & (paint == 0)] = _OBJECT
        cut = _cut_again(picture[window.slices], guess.mask(window), paint, _rim(window, shape, window.shape))
        changed = _touching(brushed, (cut & ~before if stroke.is_object else before & ~cut) | brushed)
    after = before | changed if stroke.is_object else before & ~changed
    return Outline.from_coverage(after, window.left, window.top)


def _far_side(mask: np.ndarray, brushed: np.ndarray) -> np.ndarray:
    """The part of a mask's core that is farthest from the brush."""
    depth = _distance_to(~mask)
    distance = _distance_to(brushed) * (depth > _CORE * depth.max())
    return distance > _FAR * distance.max()


def _first_guess(picture: np.ndarray, stroke: Stroke) -> Outline | None:
    """A stroke does not say how large its object is. So try windows of several sizes, and take the clearest edge."""
    shape, guesses = (picture.shape[0], picture.shape[1]), []
    extent = _extent(stroke, None, shape)
    for share in _GUESS_MARGINS:
        margin = max(extent.shape) / 3 + share * min(shape)
        window = Region.around(extent.box, shape, margin)
        stride = max(min(window.shape) // _GUESS_SAMPLED, 1)
        small = _shrunk(picture[window.slices][::stride, ::stride], _GUESS_PIXELS)
        scale = small.shape[1] / window.shape[1]
        sure = _painted([stroke], window, scale, small.shape[:2]) > 0
        if not sure.any():
            return None
        never = _rim(window, shape, small.shape[:2]) & ~sure
        seed = _widened(sure) & ~never
        inside = _touching(sure, _graph_cut(small, _flooded(small, seed), seed, never))
        grown_area = np.count_nonzero(inside & ~seed) / scale**2
        guesses.append((_clearness(small, inside) * grown_area**_SIZE_POWER, inside, window))
    _, inside, window = max(guesses, key=lambda guess: guess[0])
    return Outline.from_coverage(_enlarged(inside, picture[window.slices]), window.left, window.top)


def _widened(stroke: np.ndarray) -> np.ndarray:
    """A cut would shrink onto a click, for the shortest edge, and a click may well hit a spot or a highlight."""
    distances = _distance_to(stroke)
    return distances <= np.quantile(distances, _LEAST_SEED)


def _flooded(picture: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    """What a flood from the stroke reaches before one from the picture's rim."""
    markers = np.full(stroke.shape, _BACKGROUND, np.int32)
    markers[2:-2, 2:-2] = 0
    markers[stroke] = _OBJECT
    flooded = cv2.watershed(cv2.GaussianBlur(picture, (0, 0), 1), markers) == _OBJECT
    return cv2.morphologyEx((flooded | stroke).view(np.uint8), cv2.MORPH_CLOSE, _NEIGHBOURS) > 0


def _clearness(picture: np.ndarray, mask: np.ndarray) -> float:
    """The step in colour that most of a mask's edge has."""
    edge = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, _NEIGHBOURS) > 0
    steps = cv2.morphologyEx(cv2.GaussianBlur(picture, (0, 0), 0.8), cv2.MORPH_GRADIENT, _NEIGHBOURS).max(axis=2)
    return float(np.quantile(steps[edge], 1 / 3)) if edge.any() else 0.0


def _cut_again(picture: np.ndarray, before: np.ndarray, paint: np.ndarray, rim: np.ndarray) -> np.ndarray:
    def shrunk(mask: np.ndarray, least: int) -> np.ndarray:
        return _shrunk(mask * np.uint8(255), _CUT_PIXELS) > least

    sure = shrunk(paint == _OBJECT, 0)  # a thin stroke must survive
    never = shrunk(paint == _BACKGROUND, 0) | (shrunk(rim, 0) & ~sure)
    inside = _graph_cut(_shrunk(picture, _CUT_PIXELS), shrunk(before, 127), sure, never)
    return (_enlarged(inside, picture) & (paint != _BACKGROUND)) | (paint == _OBJECT)


def _graph_cut(picture: np.ndarray, likely: np.ndarray, sure: np.ndarray, never: np.ndarray) -> np.ndarray:
    """GrabCut, but its colour models leave out the doubtful surroundings, which would vouch for themselves."""
    inside, reach = (likely | sure) & ~never, _DOUBTFUL * min(likely.shape)
    object_colours = _colours(picture, sure, inside & (_distance_to(never) > reach))
    background_colours = _colours(picture, never, _distance_to(inside) > reach)
    if not (len(object_colours) and len(background_colours)):
        return inside
    samples = np.concatenate([object_colours, background_colours])[None]
    sides = np.full(samples.shape[:2], cv2.GC_BGD, np.uint8)
    sides[:, : len(object_colours)] = cv2.GC_FGD
    classes = np.select([never, sure, likely], [cv2.GC_BGD, cv2.GC_FGD, cv2.GC_PR_FGD], cv2.GC_PR_BGD).astype(np.uint8)
    models, no_box = (np.zeros((1, 65)), np.zeros((1, 65))), (0, 0, 0, 0)
    cv2.setRNGSeed(0)
    cv2.grabCut(samples, sides, no_box, *models, 0, cv2.GC_INIT_WITH_MASK)
    cv2.grabCut(picture, classes, no_box, *models, 1, cv2.GC_EVAL_FREEZE_MODEL)
    return np.isin(classes, (cv2.GC_FGD, cv2.GC_PR_FGD))


def _colours(picture: np.ndarray, *masks: np.ndarray) -> np.ndarray:
    """Some from each mask, so that a thin stroke is not outvoted by a large area."""
    groups = (picture[mask] for mask in masks)
    return np.concatenate([colours[:: len(colours) // _MOST_COLOURS + 1] for colours in groups])


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def _extent(stroke: Stroke, outline: Outline | None, shape: Shape) -> Region:
    points = np.array(stroke.points)
    low, high = points.min(axis=0) - stroke.radius, points.max(axis=0) + stroke.radius
    if outline is not None:
        left, top, right, bottom = outline.region
        low, high = np.minimum(low, (left, top)), np.maximum(high, (right, bottom))
    return Region.around((*low, *(high - low)), shape)


def _painted(strokes: Sequence[Stroke], window: Region, scale: float = 1, shape: Shape | None = None) -> np.ndarray:
    """``_OBJECT`` or ``_BACKGROUND`` under each brush. Later strokes cover earlier ones."""
    paint = np.zeros(shape or window.shape, np.uint8)
    for stroke in strokes:
        centres = (np.array([stroke.points[0], *stroke.points]) - (window.left, window.top)) * scale - 0.5
        path = np.rint(centres * 2**_SUBPIXEL_BITS).astype(np.int32)
        value, width = _OBJECT if stroke.is_object else _BACKGROUND, max(round(2 * stroke.radius * scale), 1)
        cv2.polylines(paint, [path], False, (value,), width, shift=_SUBPIXEL_BITS)
    return paint


def _rim(window: Region, frame_shape: Shape, shape: Shape) -> np.ndarray:
    """The window's rim in a mask of ``shape``, less the sides that are the frame's own: an object may reach those."""
    rim, width = np.zeros(shape, bool), max(min(shape) // 32, 1)
    rim[:width] |= window.top > 0
    rim[-width:] |= window.bottom < frame_shape[0]
    rim[:, :width] |= window.left > 0
    rim[:, -width:] |= window.right < frame_shape[1]
    return rim


def _shrunk(image: np.ndarray, pixels: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = min(1.0, (pixels / (height * width)) ** 0.5)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _enlarged(small_mask: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """The mask at the picture's size, with its edge moved onto the picture's own, which the small one blurred."""
    height, width = picture.shape[:2]
    if small_mask.shape == (height, width):
        return small_mask
    mask = cv2.resize(small_mask * np.uint8(255), (width, height), interpolation=cv2.INTER_CUBIC) > 127
    side = (round(width / small_mask.shape[1]) + 1) | 1
    brush, markers = np.ones((side, side), np.uint8), np.zeros(mask.shape, np.int32)
    markers[cv2.erode(mask.view(np.uint8), brush) > 0] = _OBJECT
    markers[cv2.dilate(mask.view(np.uint8), brush) == 0] = _BACKGROUND
    flooded = cv2.watershed(np.ascontiguousarray(picture), markers)
    undecided = flooded <= 0  # the ridge between the floods, and the picture's rim
    return cv2.medianBlur(np.where(undecided, mask, flooded == _OBJECT).view(np.uint8), 5) > 0


def _touching(brushed: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The parts of a change that the brush touches. Slivers along the old edge are not taken along."""
    side = max(min(changed.shape) // 80, 1) * 2 + 1
    sliver = np.ones((side, side), np.uint8)
    count, parts = cv2.connectedComponents(cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, sliver) | brushed)
    is_touched = np.zeros(count, np.uint8)
    is_touched[parts[brushed]] = 1
    return changed & (cv2.dilate(is_touched[parts], sliver) > 0)
