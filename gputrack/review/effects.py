"""What each step does to the results."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from pathlib import Path

from gputrack.results.estimate import Estimate
from gputrack.review.earlier import masks_digest, read_results
from gputrack.review.finding import find_crowd
from gputrack.review.following import Sweep
from gputrack.review.sheet import Pin, Sheet
from gputrack.review.source import Source
from gputrack.review.state import BACKWARDS, EVERY_OBJECT, FORWARDS, Change, LooseEnd, State, Still
from gputrack.review.steps import Absent, Box, Draw, Edit, Find, Load, Paint, Remove, Rename, Step, Swap, Track
from gputrack.review.view import View
from gputrack.session.marks import Mark
from gputrack.session.repair import SAME_TRACK

_CLOSEST_TRACKS = 0.95  # two runs on one object overlap about this much


def changes_of(
    step: Step, source: Source, now: Callable[[], View], still_at: Callable[[int], Still]
) -> Generator[Change, None, None]:
    """Each change must show in ``now`` before the next is asked for. A step that is refused makes none."""
    view = now()
    match step:
        case Box() | Paint():
            view.require_frame(step.frame)
            yield _marked(step, source, view, still_at(step.frame))
        case Swap() | Absent() | Remove():
            _check_edit(step, view)
            yield Change(view.state.edited(step))
        case Rename():
            yield Change(view.state)
        case Draw():
            step.scene.check(source.frame_shape)
            yield Change(view.state)
        case Find():
            yield Change(_afresh(step, view))
        case Load():
            yield from _loaded(step, source, view)
        case Track():
            yield from _tracked(source, now, fixes_only=True)  # first, because the person is looking at them
            if not step.fixes_only:
                yield from _tracked(source, now, fixes_only=False)


def estimate_of(step: Box | Paint, source: Source, still: Still) -> Estimate:
    if isinstance(step, Box):
        return source.estimate_of(Mark.checked(box=step.box), step.id, still.frame)
    return Estimate.from_outline(source.frame_shape, step.outline.outline(source.frame_shape), 1.0)


def _marked(step: Box | Paint, source: Source, view: View, still: Still) -> Change:
    state, sheet, estimate = view.state, view.sheet(step.frame), estimate_of(step, source, still)
    if estimate.outline is None:
        raise ValueError("nothing could be outlined there; mark the object with a larger box, or with strokes")
    old = sheet.outline_of(step.id)
    # A small fix must not count as over at once: half of what it changed has to be gone first.
    same_track = (1 + (0 if old is None else old.overlap(estimate.outline))) / 2
    end = LooseEnd(
        step.id,
        step.frame,
        FORWARDS,
        box=step.box if isinstance(step, Box) else None,
        same_track=min(max(same_track, SAME_TRACK), _CLOSEST_TRACKS),
        lifts_absence=sheet.pins.get(step.id) is Pin.ABSENT,
    )
    ends = [end]
    backwards, before = end._replace(direction=BACKWARDS, lifts_absence=False), view.sheet(step.frame - 1)
    is_new = step.id > state.highest_id or backwards.place in {each.place for each in state.ends}
    if is_new or step.id in before or not before.is_tracked:  # and not if it was removed before this frame
        ends.append(backwards)
    if state.crowd is not None and not sheet.overlaps(estimate.outline):
        state = state.but(loners=state.loners | {step.id})
    takes_pixels = state.crowd is not None or source.has_own_pixels
    sheet = sheet.pinned(step.id, Pin.MARKED).with_estimates({step.id: estimate}, takes_pixels)
    state = state.with_ends([], _within(ends, view)).but(highest_id=max(state.highest_id, step.id))
    return Change(state, {step.frame: replace(sheet, time=still.time)})


def _within(ends: list[LooseEnd], view: View) -> list[LooseEnd]:
    """Those that have somewhere to go."""
    return [end for end in ends if end.frame + end.direction in view.frames]


def _check_edit(edit: Edit, view: View) -> None:
    view.require_frame(edit.frame)
    for id_ in edit.ids if isinstance(edit, Swap) else [edit.id]:
        view.require_object(id_)
    if isinstance(edit, Absent):
        view.require_frame(edit.last)
        if edit.last < edit.frame:
            raise ValueError(f"an absence cannot end on frame {edit.last}, before it starts on frame {edit.frame}")
    elif isinstance(edit, Swap) and len(set(edit.ids)) < 2:
        raise ValueError("a swap needs two different objects")
    elif edit.frame != view.frames[0] and not view.sheet(edit.frame).is_tracked:
        raise ValueError(f"frame {edit.frame} is not tracked yet; track it first")


def _afresh(step: Find, view: View) -> State:
    crowd, examples = step.crowd, [example.id for example in step.crowd.examples]
    view.require_frame(crowd.frame)
    if crowd.divisions and crowd.count is not None:
        raise ValueError("a count fixes the number of objects, and divisions change it; give only one of them")
    if crowd.divisions and crowd.frame != view.frames[0]:
        raise ValueError("divisions can only be followed forwards; mark the examples in the first frame")
    start = LooseEnd(EVERY_OBJECT, crowd.frame, FORWARDS)
    return State(
        ends=(start, *_within([start._replace(direction=BACKWARDS)], view)),
        first_step=view.step_count - 1,
        highest_id=max(examples, default=0),
        crowd=crowd,
    )


def _loaded(step: Load, source: Source, view: View) -> Iterator[Change]:
    folder = Path(step.folder)
    if masks_digest(folder) != step.sha256:
        raise ValueError(f"these marks correct the masks in {folder}, which have since been changed or moved")
    state = State(first_step=view.step_count - 1, crowd=step.crowd)
    ends: dict[int, list[LooseEnd]] = {}
    for result in read_results(folder, source.frame_shape):
        view.require_frame(result.number)
        ids = [EVERY_OBJECT] if step.crowd else list(result.estimates)
        ends.setdefault(BACKWARDS, [LooseEnd(id_, result.number, BACKWARDS) for id_ in ids])
        ends[FORWARDS] = [LooseEnd(id_, result.number, FORWARDS) for id_ in ids]
        state = state.but(highest_id=max([state.highest_id, *result.estimates]))
        yield Change(state, {result.number: Sheet.of_result(result)}, result.number)
    unfinished = _within([end for each in ends.values() for end in each], view)  # if that run was cut short
    yield Change(state.with_ends([], unfinished))


def open_ends(view: View, direction: int, fixes_only: bool) -> list[LooseEnd]:
    """The loose ends that can be taken up, in the order in which a sweep meets them."""
    ends = [end for end in view.state.ends if end.direction == direction]
    if fixes_only:
        is_tracked = {number: view.sheet(number + direction).is_tracked for number in {end.frame for end in ends}}
        ends = [end for end in ends if is_tracked[end.frame] and end.id != EVERY_OBJECT]
    return sorted(ends, key=lambda end: (end.id != EVERY_OBJECT, direction * end.frame, end.id))


def _tracked(source: Source, now: Callable[[], View], fixes_only: bool) -> Iterator[Change]:
    for direction in (FORWARDS, BACKWARDS):
        while ends := open_ends(now(), direction, fixes_only):
            if ends[0].id == EVERY_OBJECT:
                yield from find_crowd(source, now, ends[0])
            else:
                yield from Sweep(source, now, ends, fixes_only).changes()
