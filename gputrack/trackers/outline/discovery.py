"""Finding the main moving object when the user gives no hint.

Any one frame's mover may be a shadow, water or parallax. So movers from all through a stretch are followed both ways,
as one batch, and the tracks that the other frames' movers bear out vote on the object.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Shape
from gputrack.results.estimate import Outline
from gputrack.session.discovery import Finding
from gputrack.session.marks import Mark
from gputrack.trackers.outline.movers import find_movers
from gputrack.trackers.parts.crop import host_planes

_WORKING_PIXELS, _MOST_ZOOM = 130_000, 2.0
_MOVERS, _CANDIDATES = 13, 5
_AGREES = 0.4  # the mean overlap with the best track that earns a vote
_STANDS_OUT = 0.12  # the mean overlap that the best track must reach; a frame with no mover counts as 0

_Track: TypeAlias = dict[int, Outline | None]
"""By index in the stretch."""


def find_moving_object(backend: Backend, seed: int, frames: Iterable[Frame], at_first: bool) -> Finding | None:
    """The object in some consecutive frames, on the one where it is clearest or else ``at_first``."""
    pictures, frame_shape = _small_pictures(backend, frames)
    if len(pictures) < 2:
        return None
    indices = _spread(range(len(pictures)), _MOVERS)
    masks = find_movers(backend, pictures, indices)
    movers = {index: outline for index, mask in masks.items() if (outline := Outline.from_coverage(mask))}
    if not movers:
        return None
    tracks = _follow(backend, seed, pictures, {index: movers[index] for index in _spread(list(movers), _CANDIDATES)})

    def overlap_with(one: _Track, other: _Track | dict[int, Outline]) -> float:
        return float(np.mean([_overlap(one[index], other[index]) for index in movers]))

    best = max(tracks, key=lambda track: overlap_with(track, movers))
    if (support := overlap_with(best, movers) * len(movers) / len(indices)) < _STANDS_OUT:
        return None
    voters = [track for track in tracks if track is best or overlap_with(track, best) > _AGREES]

    def clearness(index: int) -> float:
        return _overlap(best[index], movers[index]) + sum(_overlap(best[index], other[index]) for other in voters)

    index = 0 if at_first else max(movers, key=clearness)
    outline = _vote([track[index] for track in voters], pictures[0].shape[:2], frame_shape)
    if outline is None:
        return None
    return Finding(index, Mark(outline.box(), outline), support)


def _small_pictures(backend: Backend, frames: Iterable[Frame]) -> tuple[list[np.ndarray], Shape]:
    """At one exposure, with the frames' own shape."""
    from gputrack.trackers.outline.glance import Glance  # Numba is slow to load

    pictures, glance, frame_shape = [], None, (0, 0)
    for frame in frames:
        glance = glance or Glance(backend, frame)
        height, width = frame_shape = frame.shape
        zoom = min(_MOST_ZOOM, math.sqrt(_WORKING_PIXELS / (height * width)))
        shape = math.ceil(height * zoom), math.ceil(width * zoom)
        planes = host_planes(backend, glance.level(frame), frame.region, shape)
        pictures.append(cv2.merge([cv2.add(plane, 0.0, dtype=cv2.CV_8U) for plane in planes]))
    return pictures, frame_shape


def _spread(items: Sequence[int], count: int) -> list[int]:
    return [items[at] for at in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]


def _follow(backend: Backend, seed: int, pictures: list[np.ndarray], starts: dict[int, Outline]) -> list[_Track]:
    """A track from each start. A candidate's id is one more than its index."""
    from gputrack.trackers.outline.engine import OutlineEngine

    tracks: dict[int, _Track] = {index + 1: {} for index in starts}
    for order in (range(min(starts), len(pictures)), range(max(starts), -1, -1)):
        engine = OutlineEngine(backend, seed, for_guesses=True)
        for index in order:
            start = starts.get(index)
            marks = {} if start is None else {index + 1: Mark(start.box(), start, is_rough=True)}
            for id_, estimate in engine.step(Frame(pictures[index]), marks).items():
                tracks[id_][index] = estimate.outline
    return list(tracks.values())


def _overlap(one: Outline | None, other: Outline | None) -> float:
    return 0.0 if one is None or other is None else one.overlap(other)


def _vote(outlines: list[Outline | None], shape: Shape, frame_shape: Shape) -> Outline | None:
    """What at least half of the outlines cover, at the frame's size."""
    found, votes = [outline for outline in outlines if outline is not None], np.zeros(shape, np.float32)
    for outline in found:
        votes[outline.region.slices] += outline.coverage() / np.float32(255 * len(found))
    return Outline.from_coverage(cv2.resize(votes, frame_shape[::-1]) > 0.45)
