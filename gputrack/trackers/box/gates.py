"""The decisions of a frame, each made for all boxes at once. They run on the host for either device."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel, loop
from gputrack.geometry import Shape
from gputrack.trackers.box.discriminant import BATCH, FIRST_LOOK, FIRST_NEGATIVE, MARKED, NEGATIVES
from gputrack.trackers.box.patterns import CELLS, CONTEXT, GOLDEN_ANGLE, REACH
from gputrack.trackers.parts import presence
from gputrack.trackers.parts.packing import aim, cover

THRESHOLDS = presence.Thresholds(keep=0.45, regain=0.62, floor=0.12, floor_elsewhere=0.42)
DOUBT, DOUBT_EVERY = 0.6, 4
"""Other places are searched too below this share of the recent score and, every few frames, of the usual one."""
MOMENTUM, SPIN = 0.35, 0.7
"""The shares of the recent motion and rotation that are expected again."""
UPRIGHT, SHAPE = 0.01, 0.03
"""How strongly each frame pulls the angle and the aspect back to the marked ones."""
AVERAGED = 3
"""The best poses of the last generation, whose mean is the result."""
NEAR, FAR = 0.15, 1.0
"""Background patches lie this far from the target, in target sizes."""
RIVALS, RIVAL_DISTANCE = 4, 0.35
"""So many of them are the best wrong poses, at least this far from the target and from each other."""
LESSONS = 4 * BATCH
"""Sets of background patches. A box from the user teaches them all."""
FROZEN_SHIFT, FROZEN_SCORE = 0.01, 0.03
"""A sighting that differs less from the last, in target sizes and in score, teaches nothing."""
STEADY, STEADY_LIKENESS, PEAK_DECAY = 0.75, 0.6, 0.997
"""A target is steady if its score has lately been this high, and it is still this like its marked look."""
UNREST = 0.5
"""A look changes with motion, so that score is forgotten this much faster for each target size or radian moved."""
PART_COVERED, COVERED = 0.75, 0.35
"""Below these shares of that score, a steady target is not learned from, or is lost: a cover may be sliding in."""
MIN_SIDE = 8.0
"""A smaller box is followed together with its surroundings."""

_accepts, _end_frame = inline(presence.accepts), inline(presence.end_frame)


@inline
def _size(box: Any) -> float:
    return math.sqrt(box.width * box.height)


@loop
def expect(states: np.ndarray, looks: np.ndarray) -> None:
    """Choose the boxes to follow, and where to search for each."""
    for n in range(len(states)):
        state = states[n]
        looks[n] = state.is_followed
        if state.is_followed:
            box, motion, marked, searched = state.box, state.motion, state.marked, state.searched
            pull = (marked.width / marked.height * box.height / box.width) ** (SHAPE / 2)
            searched.x, searched.y = box.x + MOMENTUM * motion.x, box.y + MOMENTUM * motion.y
            searched.width, searched.height = box.width * pull, box.height / pull
            searched.angle = box.angle + SPIN * motion.angle - UPRIGHT * math.sin(box.angle)


@inline
def _window(state: Any, search: Any) -> tuple[float, float, float, float]:
    """What the maps and their margin cover, in frame pixels."""
    box = state.searched
    width, height = (state.columns + 3) * _size(box) / search.unit_x, (state.rows + 3) * _size(box) / search.unit_y
    return box.x - width / 2, box.y - height / 2, width, height


@loop
def plan(
    states: np.ndarray, looks: np.ndarray, filter_: int, shape: Shape, searches: np.ndarray, parts: np.ndarray
) -> None:
    """Fit each chosen object's maps around the box that is searched, and find the part of the frame that they need."""
    for n in range(len(states)):
        if not looks[n]:
            continue
        state, search, box = states[n], searches[n], states[n].searched
        cos, sin = math.cos(box.angle), math.sin(box.angle)
        width, height = CONTEXT * box.width / _size(box), CONTEXT * box.height / _size(box)
        search.rows, search.columns, search.filter = state.rows, state.columns, filter_
        search.width, search.height, search.angle = width, height, box.angle
        search.unit_x = state.columns / (math.hypot(cos * width, sin * height) + 2 * REACH)
        search.unit_y = state.rows / (math.hypot(sin * width, cos * height) + 2 * REACH)
        search.along_x, search.along_y = cos * search.unit_x / CELLS, sin * search.unit_y / CELLS
        search.across_x, search.across_y = -sin * search.unit_x / CELLS, cos * search.unit_y / CELLS
        x, y, w, h = _window(state, search)
        cover(parts[n], x, y, w, h, 1.0, shape)


@loop
def aim_at_windows(
    states: np.ndarray,
    looks: np.ndarray,
    searches: np.ndarray,
    parts: np.ndarray,
    channels: int,
    gain: float,
    offset: float,
    views: np.ndarray,
) -> None:
    for n in range(len(states)):
        if looks[n]:
            shape = 2 * states[n].rows + 6, 2 * states[n].columns + 6
            aim(views[n], parts[n], channels, _window(states[n], searches[n]), shape, gain, offset)


@inline
def _mean_of_best(poses: np.ndarray, mean: Any) -> None:
    """It spoils the merits of the best."""
    mean.x = mean.y = mean.scale = mean.angle = mean.aspect = mean.merit = 0
    for _ in range(AVERAGED):
        best = poses[0]
        for index in range(len(poses)):
            best = poses[index] if poses[index].merit >= best.merit else best
        mean.x += best.x / AVERAGED
        mean.y += best.y / AVERAGED
        mean.scale += best.scale / AVERAGED
        mean.angle += best.angle / AVERAGED
        mean.aspect += best.aspect / AVERAGED
        mean.merit += best.merit / AVERAGED
        best.merit = -np.inf


@loop
def sight(states: np.ndarray, looks: np.ndarray, filter_: int, finalists: np.ndarray) -> None:
    """Read what each chosen object's search saw from its last generation of poses."""
    for n in range(len(states)):
        if not looks[n]:
            continue
        state = states[n]
        searched, seen, pose, size = state.searched, state.seen, state.seen.pose, _size(state.searched)
        _mean_of_best(finalists[n], pose)
        bias = state.marked_bias if filter_ == MARKED else state.current_bias
        seen.score = min(max(pose.merit - bias, 0.0), 1.0)
        # A poor match says little of scale, aspect and angle.
        pose.scale *= seen.score
        pose.aspect *= seen.score
        pose.angle *= math.sqrt(seen.score)
        seen.box.x, seen.box.y = searched.x + pose.x * size, searched.y + pose.y * size
        seen.box.width = searched.width * math.exp(pose.scale + pose.aspect)
        seen.box.height = searched.height * math.exp(pose.scale - pose.aspect)
        seen.box.angle = searched.angle + pose.angle


@inline
def _is_steady(state: Any) -> bool:
    return state.peak_score > STEADY and state.likeness > STEADY_LIKENESS


@loop
def accepts(state: Any, score: float, is_elsewhere: bool) -> bool:
    is_covered = _is_steady(state) and score < COVERED * state.peak_score
    return not is_covered and _accepts(state.presence, THRESHOLDS, score, is_elsewhere)


@loop
def doubt(states: np.ndarray, looks: np.ndarray) -> int:
    """Leave in ``looks`` the objects that must be looked for elsewhere too. Gives how many."""
    doubts = 0
    for n in range(len(states)):
        state, recent = states[n], states[n].presence.recent
        norm = max(recent, state.presence.usual) if state.age % DOUBT_EVERY == 0 else recent
        looks[n] = looks[n] and (state.seen.score < DOUBT * norm or not accepts(state, state.seen.score, False))
        doubts += looks[n]
    return doubts


@loop
def move_to_sighting(state: Any, shape: Shape) -> None:
    box, seen, motion, limit = state.box, state.seen.box, state.motion, 2 * max(shape[0], shape[1], MIN_SIDE)
    dx, dy, turn = seen.x - box.x, seen.y - box.y, seen.angle - box.angle
    share = 0.0 if math.hypot(dx, dy) > _size(box) else 0.5  # a jump is no motion
    motion.x, motion.y, motion.angle = share * (motion.x + dx), share * (motion.y + dy), share * (motion.angle + turn)
    box.x, box.y, box.angle = seen.x, seen.y, seen.angle
    box.width, box.height = min(max(seen.width, MIN_SIDE), limit), min(max(seen.height, MIN_SIDE), limit)


@loop
def set_lesson(state: Any, lesson: int, poses: np.ndarray, destinations: np.ndarray) -> None:
    """The seen pose and some around it, and the rows that their descriptions go to."""
    for index in range(len(poses)):
        pose, seen, turn = poses[index], state.seen.pose, (index - 1) * LESSONS + lesson
        radius = NEAR + (FAR - NEAR) * turn / (LESSONS * NEGATIVES - 1) if index else 0.0
        direction = GOLDEN_ANGLE * turn + state.lesson_phase
        pose.x, pose.y = seen.x + radius * math.cos(direction), seen.y + radius * math.sin(direction)
        pose.scale, pose.angle, pose.aspect = seen.scale, seen.angle, seen.aspect
        first_negative = FIRST_NEGATIVE + state.filled * NEGATIVES
        destinations[index] = first_negative + index - 1 if index else FIRST_LOOK + state.filled
    state.filled = (state.filled + 1) % BATCH


@inline
def _add_rivals(coarse: np.ndarray, poses: np.ndarray) -> None:
    """Move the last few poses onto the best wrong ones. It spoils the merits of the coarse poses."""
    taken = poses[0]
    for rival in range(len(poses) - 1, len(poses) - 1 - RIVALS, -1):
        best = coarse[0]
        for index in range(len(coarse)):
            pose = coarse[index]
            if (pose.x - taken.x) ** 2 + (pose.y - taken.y) ** 2 < RIVAL_DISTANCE**2:
                pose.merit = -np.inf
            best = pose if pose.merit > best.merit else best
        taken = poses[rival]
        taken.x, taken.y = best.x, best.y


@inline
def _is_frozen(state: Any) -> bool:
    """The sighting is the last one again. Learning it over and over would crowd out every other look."""
    seen, box = state.seen, state.box
    has_moved = math.hypot(seen.box.x - box.x, seen.box.y - box.y) > FROZEN_SHIFT * _size(box)
    return not (has_moved or state.presence.is_lost) and abs(seen.score - state.taught_score) < FROZEN_SCORE


@kernel
def advance(
    states: np.ndarray,
    shape: Shape,
    coarse: np.ndarray,
    poses: np.ndarray,
    destinations: np.ndarray,
    learns: np.ndarray,
    updates: np.ndarray,
) -> None:
    """End a frame: move the boxes that were seen, and choose what each learns and which have a full batch."""
    for n in range(len(states)):
        state, seen = states[n], states[n].seen
        learns[n] = updates[n] = False
        if not state.is_followed:
            continue
        if not (0 <= seen.box.x <= shape[1] and 0 <= seen.box.y <= shape[0]):
            seen.score = 0
        if _is_frozen(state):
            continue
        is_found = accepts(state, seen.score, False)
        _end_frame(state.presence, is_found, seen.score)
        if not is_found:
            state.motion.x = state.motion.y = state.motion.angle = 0
            continue
        move_to_sighting(state, shape)
        unrest = math.hypot(state.motion.x, state.motion.y) / _size(state.box) + abs(state.motion.angle)
        state.peak_score = max(seen.score, (PEAK_DECAY - UNREST * unrest) * state.peak_score)
        if _is_steady(state) and seen.score < PART_COVERED * state.peak_score:
            continue
        learns[n] = True
        state.age, state.taught_score = state.age + 1, seen.score
        set_lesson(state, 7 * state.age % LESSONS, poses[n], destinations[n])
        _add_rivals(coarse[n], poses[n])
        updates[n] = state.filled == 0


@loop
def report(states: np.ndarray, boxes: np.ndarray) -> None:
    """Each object's seen box as ``(x, y, w, h)``, upright and at the user's size."""
    for n in range(len(states)):
        box = states[n].seen.box
        width, height = box.width * states[n].shrink_x, box.height * states[n].shrink_y
        boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = box.x - width / 2, box.y - height / 2, width, height
