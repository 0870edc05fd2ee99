"""Making a picture of the scene with no object in it."""

import cv2
import numpy as np

from gputrack.trackers.crowd.sides import FLOOR_WINDOW, VACATED, Sided, spread
from gputrack.trackers.crowd.spots import EDGE, Kind, Spots, blurred, excess_over, widened
from gputrack.trackers.parts.scene import Samples, floor_of, painted_over, ranked


def scene_under_cells(view: Sided, kind: Kind, sigma: float) -> np.ndarray:
    """Cells linger everywhere, so time shows no empty scene. It is the smooth floor between them, and any walls."""
    low_floor = floor_of(view.emptiest, FLOOR_WINDOW * min(view.floor.shape))
    excess = excess_over(view.median, low_floor, sigma)
    # The emptiest picture is too dark by its noise, so the floor between the cells is taken from the median.
    level = min(float(np.quantile(excess[::4, ::4], 0.2)), EDGE * kind.contrast) + 0.25 * kind.contrast
    between = painted_over(view.median, widened(excess > level, 2))
    floor = floor_of(between, min(8 * np.sqrt(kind.area), FLOOR_WINDOW * min(between.shape)))
    spots = Spots.above(excess_over(view.median, floor, sigma), 0.25 * kind.contrast)
    is_wall = spots.is_wall & (view.vacated(spots, sigma, EDGE * kind.contrast) < VACATED)
    return np.where(widened(spots.mask(is_wall), 2), view.median, floor)


def scene_without(view: Sided, hidden: np.ndarray, threshold: float) -> np.ndarray:
    """The median, less the ``hidden`` objects and any that linger in one place for most of the time."""
    seen_empty = cv2.max(view.emptier, cv2.min(view.floor, view.median))
    scene = np.where(cv2.subtract(view.median, seen_empty) > int(threshold / 2), seen_empty, view.median)
    if not hidden.any():
        return scene
    scene = cv2.max(scene, view.floor)  # takes out the halos of objects that will not stay
    return np.where(hidden, cv2.min(painted_over(scene, hidden), scene), scene)


def colour_scene(samples: Samples, grey: list[np.ndarray], threshold: float, sigma: float) -> np.ndarray | None:
    """The median in colour, if much of what changes is missed by ``grey``, the excesses on one side."""
    colour = samples.levels.is_colour
    pictures = samples.pictures(colour)
    median = ranked(pictures)[len(pictures) // 2].reshape(*grey[0].shape, -1)
    changes = [cv2.absdiff(each, median).reshape(median.shape).max(axis=2) for each in spread(pictures, len(grey))]
    either = sum(np.count_nonzero(blurred(change, sigma) > threshold) for change in changes)
    return median if either > 1.25 * sum(np.count_nonzero(excess > threshold) for excess in grey) else None
