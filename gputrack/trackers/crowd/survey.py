"""Working out the footage from a few frames: its empty scene, and the contrast and size of its objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.session.engine import NothingToTrack
from gputrack.trackers.crowd.bodies import SPINDLY_EDGE, is_spindly, measure_build
from gputrack.trackers.crowd.camera import scenery_slides
from gputrack.trackers.crowd.emptying import colour_scene, scene_under_cells, scene_without
from gputrack.trackers.crowd.resting import find_resting
from gputrack.trackers.crowd.sides import FLOOR_WINDOW, Sided, choose_side, is_two_toned, spread
from gputrack.trackers.crowd.spots import (
    EDGE,
    Kind,
    excess_over,
    noise_between,
    typical_kind,
)
from gputrack.trackers.parts.scene import (
    BRIGHT,
    DARK,
    EITHER,
    EmptyScene,
    Samples,
    camera_moves,
    floor_of,
    ranked,
)

_MEASURED = 4  # samples whose patches are measured
_SMOOTHING, _LEAST_SMOOTHING = 0.08, 0.8  # the blur of the evidence: a share of a body's thickness, and pixels
_MANY = 5  # resting bodies that make a crowd one of cells
_CELL_EDGES = 0.25, 0.35  # in place of EDGE, on a calm floor and a restless one: cells differ in brightness
LEAST_THRESHOLD = 3.5
"""In standard deviations of the noise."""


@dataclass(frozen=True, eq=False)
class Survey:
    scene: EmptyScene
    noise: float
    """The standard deviation of smoothed, empty pixels, in levels."""
    contrast: float
    """Of a typical body's peak, in levels."""
    area: float
    """Of a typical body, in pixels. Where the movers are smaller than what rests, it is theirs."""
    thickness: float
    elongation: float
    """Length over thickness, of the rounder bodies: the others may be clumps."""
    number: float
    """Of bodies in a typical frame."""
    are_cells: bool
    """Many of them keep their places."""
    total_area: float
    """Of all bodies in a typical frame."""

    @property
    def smoothing(self) -> float:
        return max(_SMOOTHING * self.thickness, _LEAST_SMOOTHING)


def survey(
    frames: Sequence[Frame], count: int | None, arena: np.ndarray | None, are_cells: bool, side: int | None = None
) -> Survey:
    """Raises ``NothingToTrack`` if nothing stands out or the camera moves. ``side`` is given where examples show it."""
    samples = Samples.of(frames)
    pictures = samples.pictures()
    if arena is not None:
        pictures = [np.where(arena, picture, np.uint8(np.median(picture[arena]))) for picture in pictures]
    planes = ranked(pictures)
    median = planes[len(planes) // 2]
    floor = floor_of(median, FLOOR_WINDOW * min(median.shape))
    bright, dark = (
        Sided.of(each, spread(pictures, _MEASURED), planes, floor, samples.levels.gain / frames[0].gain)
        for each in (BRIGHT, DARK)
    )
    view = choose_side(bright, dark, bright.noise(1.0)) if side is None else dark if side == DARK else bright

    sigma, edge, is_cluttered = 1.0, EDGE, False
    for is_last in (False, True):
        noise = view.noise(sigma)
        # Patches can be counted against the count only once they are known to be bodies, and not limbs.
        bodies = count if is_last and edge == EDGE else None
        if (resting := find_resting(view, sigma, noise, edge, bodies, is_cluttered)) is None:
            kind = None
            break
        is_cluttered = resting.is_cluttered
        is_settled = are_cells or (resting.number >= max(_MANY, 0.4 * resting.kind.number) and edge == EDGE)
        scene = (
            scene_under_cells(view, resting.kind, sigma)
            if is_settled
            else scene_without(view, resting.mask, edge * resting.kind.contrast)
        )
        excesses = [excess_over(picture, scene, sigma) for picture in view.pictures]
        if (kind := typical_kind(excesses, noise, edge)) is None:
            break
        if (resting.some_move or edge == SPINDLY_EDGE) and not is_settled:
            kind = Kind(min(kind.contrast, resting.kind.contrast), min(kind.area, resting.kind.area), kind.number)
        thickness, elongation = measure_build(excesses[len(excesses) // 2], kind)
        if is_last:
            break
        # Spindly and large bodies are measured again, as they will be seen.
        if not are_cells and is_spindly(view, scene, resting, kind, noise):
            edge = SPINDLY_EDGE
        elif _SMOOTHING * thickness > 1.5:
            sigma = _SMOOTHING * thickness
        elif count is None or not resting.number:
            break

    is_clear = are_cells or (kind is not None and kind.contrast > 12 * view.unrest(sigma))
    is_restless = not is_clear and camera_moves(pictures, median) and not is_two_toned(pictures[0])
    # Cells may drift together, and so may anything on a plain floor: neither needs the scene to stay in its place.
    needs_scene = kind is not None and not is_settled and view.has_scenery(kind.contrast)
    if is_restless or (needs_scene and scenery_slides(pictures)):
        raise NothingToTrack("the camera moves, and CrowdTracker needs a fixed one; mark the objects for MultiTracker")
    if kind is None or resting is None:
        raise NothingToTrack("nothing stands out from the scene; mark a few of the objects as examples")
    if is_settled:
        edge = float(np.clip(9 * noise_between(view.pictures[0], scene, sigma) / kind.contrast, *_CELL_EDGES))
    threshold = max(edge * kind.contrast, LEAST_THRESHOLD * noise)
    if not is_settled:  # so that the edges of walls give no evidence when the camera shakes by a pixel
        scene = cv2.dilate(scene, np.ones((3, 3), np.uint8))
    picture, chosen_side = (scene if view.side == BRIGHT else ~scene)[:, :, None], view.side
    if not (resting.number or is_settled) and samples.levels.is_colour and side is None:
        colour = colour_scene(samples, excesses, threshold, sigma)
        if colour is not None:
            picture, chosen_side = colour, EITHER
    empty = EmptyScene(np.ascontiguousarray(picture), samples.levels, samples.probes, chosen_side, threshold)
    total_area = float(np.median([np.count_nonzero(excess > int(threshold)) for excess in excesses]))
    return Survey(empty, noise, kind.contrast, kind.area, thickness, elongation, kind.number, is_settled, total_area)
