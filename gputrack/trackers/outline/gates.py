"""The decisions of a frame, in order, each made for all objects at once. They run on the host for either device."""

import math
from typing import Any

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel, loop
from gputrack.geometry import Shape
from gputrack.trackers.outline import growth, presence
from gputrack.trackers.outline.sizes import SIDES, next_size
from gputrack.trackers.outline.state import ABSENT, FOLLOWED, FOUND_AGAIN, HELD, LOST, MARKED, STILL
from gputrack.trackers.outline.window import box_of, place_window
from gputrack.trackers.parts.packing import cover

_SPARE = 0.12  # of a window's size: more is uploaded, since the next frame's window is resampled from this frame too
_WARY_TRUST = 12.0  # the carried mask's say while growth is suspect
_WHOLE, _WHOLE_IF_WARY = 0.85, 0.5  # of the usual area: a mask with this much needs no piece that lies apart
_SAME_OBJECT = 0.3  # the share of a mask that must lie on another
_SIZE_PACE, _USUAL_SIZE_PACE = 0.3, 0.09
_BODY_PACE = 0.02
_PART_HIDDEN, _GOOD_VIEW = 0.8, 0.95  # of its usual size: a smaller mask is not learned from, or searched for later
_OVERRULE = 0.55  # a guess may hold background, which later frames must be free to take back
_EMERGING_FRAMES, _EMERGED = 30, 0.8  # and the share of its body's area at which all of it is out
_COVERED = 0.05  # of its area, taken by other objects
_BOX_SHRINK = 0.98


@loop
def choose(states: np.ndarray, follows: np.ndarray) -> None:
    """Start a frame: follow every object that is neither lost nor marked in it."""
    for n in range(len(states)):
        state = states[n]
        if state.status not in (ABSENT, MARKED):
            state.status = LOST if state.frames_lost else FOLLOWED
        follows[n] = state.status == FOLLOWED


@inline
def _set_trust(settings: Any, state: Any) -> None:
    is_wary = state.growth.wary_frames > 0
    settings.prior_trust = _WARY_TRUST if is_wary else 1
    settings.whole_area = (_WHOLE_IF_WARY if is_wary else _WHOLE) * min(state.usual_size**2, state.body_area)


@loop
def plan(states: np.ndarray, follows: np.ndarray, frame_shape: Shape, settings: np.ndarray, parts: np.ndarray) -> int:
    """Each followed object's settings, and the part of the frame that it needs. Gives their windows' total area."""
    total = 0
    for n in range(len(states)):
        state, s = states[n], settings[n]
        s.id = state.id
        if not follows[n]:
            continue
        s.left, s.top, s.width, s.height = box_of(state.window)
        cover(parts[n], s.left, s.top, s.width, s.height, _SPARE * max(s.width, s.height), frame_shape)
        s.coverage_start = total
        total += s.width * s.height

        side = SIDES[state.size_index]
        last_left, last_top, last_width, last_height = box_of(state.mask_window)
        s.to_last_scale_x, s.to_last_scale_y = s.width / last_width, s.height / last_height
        s.to_last_x = (s.left - last_left) * side / last_width + (s.to_last_scale_x - 1) / 2
        s.to_last_y = (s.top - last_top) * side / last_height + (s.to_last_scale_y - 1) / 2
        s.position_x, s.position_y = s.width / side / state.size, s.height / side / state.size
        s.motion_trust = s.look_trust = 1
        s.plate_trust = not (state.emerging_frames and state.was_lost)
        s.is_grey, s.body_area = state.is_grey, _WHOLE * state.body_area
        s.overrule = _OVERRULE if state.is_guess else math.inf
        _set_trust(s, state)
    return total


@loop
def watch_growth(states: np.ndarray, measures: np.ndarray, settings: np.ndarray, follows: np.ndarray) -> int:
    """Leave in ``follows`` the objects that grew suspiciously, to be followed again warily. Gives how many."""
    alarms = 0
    for n in range(len(states)):
        state, s = states[n], settings[n]
        pixel_area = s.width * s.height / SIDES[state.size_index] ** 2
        follows[n] = state.status == FOLLOWED and growth.raises_alarm(state.growth, measures[n], pixel_area)
        if follows[n]:
            _set_trust(s, state)
            alarms += 1
    return alarms


@loop
def judge(states: np.ndarray, measures: np.ndarray, outlines: np.ndarray) -> tuple[int, bool]:
    """Tell the still and the gone from the rest. Gives how many are lost, and whether one may hold another's pixels."""
    lost, has_gone, has_lost_pixels = 0, False, False
    for n in range(len(states)):
        state, outline = states[n], outlines[n]
        if state.status == FOLLOWED:
            state.score, area = presence.score_of(measures[n]), outline.area + outline.taken
            if state.is_guess:
                state.score = min(state.score, presence.guess_ceiling(state, measures[n]))
            if presence.is_unchanged(state.usual, measures[n]):
                state.status = STILL
            elif area == 0 or presence.is_gone(state.usual, measures[n], area / state.size**2):
                state.status, has_gone = LOST, True
            has_lost_pixels |= state.status != LOST and outline.taken > 0
        lost += state.status == LOST
    return lost, has_gone and has_lost_pixels


@loop
def choose_contenders(states: np.ndarray, contest: int, settings: np.ndarray, settles: np.ndarray) -> None:
    for n in range(len(states)):
        settles[n] = states[n].status not in (ABSENT, LOST)
        settings[n].contest = contest


@inline
def _copy_bounds(source: Any, target: Any) -> None:
    target.left, target.top, target.right, target.bottom = source.left, source.top, source.right, source.bottom


@inline
def _meet(one: Any, other: Any) -> bool:
    return one.left < other.right and other.left < one.right and one.top < other.bottom and other.top < one.bottom


@kernel
def hold_still_ones(states: np.ndarray, outlines: np.ndarray) -> None:
    """A still object keeps its last outline, unless a new one comes near enough to overlap that."""
    held, renewed = np.empty((2, len(states)), np.int64)
    holding = waiting = 0
    for n in range(len(states)):
        if states[n].status == STILL:
            states[n].status, held[holding] = HELD, n
            holding += 1
        elif states[n].status not in (ABSENT, LOST):
            renewed[waiting] = n
            waiting += 1
    while waiting:
        waiting -= 1
        new = outlines[renewed[waiting]]
        for n in held[: holding if new.area else 0]:
            if states[n].status == HELD and _meet(states[n].outline, new.region):
                states[n].status, renewed[waiting] = STILL, n
                waiting += 1


@inline
def _set_last_box(state: Any) -> tuple[float, float, bool]:
    """Gives how far its centre moved, and whether it left the old one altogether."""
    last, new = state.last_box, state.reported_box
    dx, dy = (new.left + new.right - last.left - last.right) / 2, (new.top + new.bottom - last.top - last.bottom) / 2
    has_jumped = not _meet(last, new)
    _copy_bounds(new, last)
    return dx, dy, has_jumped


@inline
def _next_span(start: float, length: float, velocity: float, low: float, high: float) -> tuple[float, float]:
    """One that holds ``low..high`` but shrinks slowly, so that parts which vanish for a moment stay in view."""
    new_length = max(high - low, _BOX_SHRINK * length)
    centred = start + length / 2 + velocity - new_length / 2
    return min(max(centred, high - new_length), low), new_length


@inline
def _move_on(state: Any, measures: Any, outline: Any) -> None:
    _, _, width, height = box_of(state.window)
    side, box, tight = SIDES[state.size_index], state.box, state.last_box
    dx, dy, is_too_fast_for_flow = _set_last_box(state)
    state.velocity_x = dx if is_too_fast_for_flow else -measures.carried_flow_x * width / side
    state.velocity_y = dy if is_too_fast_for_flow else -measures.carried_flow_y * height / side
    box.x, box.width = _next_span(box.x, box.width, state.velocity_x, tight.left, tight.right)
    box.y, box.height = _next_span(box.y, box.height, state.velocity_y, tight.top, tight.bottom)
    size = math.sqrt(outline.area)
    state.size += _SIZE_PACE * (size - state.size)
    state.usual_size += _USUAL_SIZE_PACE * (size - state.usual_size)
    if not state.emerging_frames:
        body = min(outline.area, max(outline.area * measures.main_share, state.body_area))  # it grows only in one piece
        state.body_area += _BODY_PACE * (body - state.body_area)
    presence.remember(state.usual, measures)
    growth.remember(state.growth, outline.area)


@inline
def _resume(state: Any, outline: Any) -> None:
    """A target that is found again at once has outrun its window, and is likely to keep its speed."""
    dx, dy, _ = _set_last_box(state)
    state.velocity_x, state.velocity_y = (0.0, 0.0) if state.frames_lost else (dx, dy)
    state.box.x, state.box.y, state.box.width, state.box.height = box_of(state.last_box)
    state.size = state.usual_size = math.sqrt(outline.area)
    state.frames_lost, state.emerging_frames, state.was_lost = 0, _EMERGING_FRAMES, True


@inline
def _is_contested(outline: Any) -> bool:
    """What others won looks like the object. Learning it as background would unlearn the object itself."""
    return outline.taken > _COVERED * outline.area


@inline
def _watch_cover(state: Any, outline: Any) -> None:
    """Parts that have just been uncovered are not in the mask yet, and must not be learned as background."""
    if outline.area >= _EMERGED * state.body_area:
        state.emerging_frames = 0
    elif _is_contested(outline):
        state.emerging_frames = _EMERGING_FRAMES
    else:
        state.emerging_frames = max(state.emerging_frames - 1, 0)
    state.was_lost &= state.emerging_frames > 0


@loop
def advance(
    states: np.ndarray,
    measures: np.ndarray,
    outlines: np.ndarray,
    frame_shape: Shape,
    largest_size: int,
    accepts: np.ndarray,
    learns: np.ndarray,
    phases: np.ndarray,
) -> int:
    """End a frame: move each object on, and choose what it keeps and learns.

    Gives how many objects need work of their own: those that were found again, or want another working size.
    A still object keeps its old frame, which lets slow motion add up and leaves noise nothing to wear away.
    """
    needing_care = 0
    for n in range(len(states)):
        state, outline = states[n], outlines[n]
        accepts[n] = learns[n] = state.is_whole = False
        if state.status in (ABSENT, HELD):
            continue
        # An object that was lost cannot turn up on another, which is probably its look-alike.
        is_impostor = state.status == FOUND_AGAIN and outline.taken > _SAME_OBJECT * (outline.area + outline.taken)
        if state.status == LOST or outline.area == 0 or is_impostor:
            state.status = LOST
            state.frames_lost += 1
            continue
        _copy_bounds(outline.region, state.outline)
        _copy_bounds(outline.box, state.reported_box)
        if state.status == FOLLOWED:
            _copy_bounds(state.window, state.mask_window)
            _move_on(state, measures[n], outline)
            share_of_usual = math.sqrt(outline.area) / state.usual_size
            _watch_cover(state, outline)
            accepts[n] = True
            learns[n] = share_of_usual >= _PART_HIDDEN and not (state.emerging_frames or _is_contested(outline))
            state.is_whole = share_of_usual >= _GOOD_VIEW and not state.emerging_frames
            phases[n] = state.phase = state.phase * np.uint32(1664525) + np.uint32(1013904223)
            state.wanted_size_index = min(next_size(state.size_index, place_window(state, frame_shape)), largest_size)
            needing_care += state.wanted_size_index != state.size_index
        elif state.status == FOUND_AGAIN:
            _resume(state, outline)
            needing_care += 1
        elif state.status == MARKED:
            state.status = FOLLOWED
    return needing_care
