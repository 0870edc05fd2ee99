"""Doubts, and a person's fixes: corrections that repair both ways, swaps and absences."""

import numpy as np
import pytest

from gputrack import CrowdTracker, MultiTracker, Tracks
from gputrack.evaluation.generated import moving_clip
from gputrack.io.result import Result
from gputrack.results.estimate import Estimate
from gputrack.session.doubting import with_doubts
from tests.footage import SHAPE, BrightTracker, square_box, square_mask, squares

BOTH = [square_box(0), square_box(0, 1)]


def doubts_of(*tracks, marks=None):
    """Each track is a box, with perhaps a score, or None, for every frame."""

    def estimate(given):
        return Estimate.lost(SHAPE) if given is None else Estimate.from_box(SHAPE, given[:4], (*given, 0.9)[4])

    frames = (dict(enumerate(map(estimate, each), 1)) for each in zip(*tracks, strict=True))
    results = (Result(number, 0, SHAPE, estimates) for number, estimates in enumerate(frames))
    return [doubt[:4] for doubt in Tracks.collect(with_doubts(results, marks or {}, 0.5)).doubts]


def test_a_steady_track_has_no_doubts():
    assert doubts_of([square_box(t) for t in range(20)], [square_box(t, 1) for t in range(20)]) == []


def test_each_reason_gives_its_stretch_and_the_worst_comes_first():
    here, far, large = (4, 4, 10, 10), (70, 30, 10, 10), (70, 30, 20, 10)
    track = [here] * 3 + [None] * 4 + [far] * 5 + [(*far, 0.45)] * 2 + [far] * 4 + [large] * 5 + [None]
    assert doubts_of(track) == [
        (7, 7, (1,), "found again after a loss"),
        (3, 6, (1,), "lost"),
        (18, 18, (1,), "sudden change of size"),
        (23, 23, (1,), "lost"),
        (12, 13, (1,), "low score"),
    ]
    assert [doubt[3] for doubt in doubts_of(track, marks={7: [1], 18: [1]})] == ["lost", "lost", "low score"]
    assert doubts_of([here] * 9, [(20 - t, 4, 10, 10) for t in range(9)]) == [(8, 8, (1, 2), "touching")]


def with_a_gap(length=40, gap=slice(20, 21)):
    """The top square vanishes for a while and comes back elsewhere, so that the forward pass cannot find it."""
    frames = squares(length + 30, 2)
    frames[gap] = [np.where(square_mask(t)[..., None], 0, frames[t]).astype(np.uint8) for t in range(length)[gap]]
    return frames[: gap.stop] + frames[gap.stop + 30 :]


def test_a_correction_repairs_back_to_the_loss_but_a_stream_stays_one_pass():
    frames, fix, tracker = with_a_gap(), {35: {1: square_box(65)}}, MultiTracker(BrightTracker())
    assert tracker.track(frames, [BOTH[0]], corrections=fix)[1].found.tolist() == [True] * 20 + [False] + [True] * 19
    streamed = Tracks.collect(tracker.stream(frames, [BOTH[0]], corrections=fix))
    assert streamed[1].found.tolist() == [True] * 20 + [False] * 15 + [True] * 5
    for result in tracker.stream(frames, [BOTH[0]], corrections=fix, repair=True):
        np.testing.assert_array_equal(result.frame.pixels, frames[result.number])


def test_a_correction_before_the_start_repairs_forwards():
    track = BrightTracker().track(with_a_gap()[::-1], BOTH[0], start=39, corrections={4: square_box(65)})
    assert track.found.tolist() == [True] * 19 + [False] + [True] * 20


def test_a_revision_costs_only_the_frames_that_it_changes(monkeypatch):
    frames, tracker, steps = squares(60, 2), MultiTracker(BrightTracker()), []
    whole = tracker.track(frames, BOTH)
    damaged = tracker.revise(whole, absences={1: [(25, 34)]})
    assert damaged[1].found.sum() == 50 and damaged[2].found.all() and whole[1].found.all()
    step = type(tracker.tracker.session()).step
    monkeypatch.setattr(type(tracker.tracker.session()), "step", lambda *given: steps.append(1) or step(*given))
    mended = tracker.revise(damaged, frames, corrections={30: {1: square_box(30)}})
    np.testing.assert_array_equal(mended.labels, whole.labels)
    assert len(steps) <= 10 + 8 and not mended.doubts


def test_a_repair_takes_its_pixels_from_the_id_that_had_them():
    clip, tracker = moving_clip(12, objects=2, size=60).in_memory(), MultiTracker(device="cpu")
    wrong = tracker.track(clip.frames, masks=[clip.masks[0]])
    revised = tracker.revise(wrong, clip.frames, corrections={5: {2: clip.masks[5]}})
    for one, other, truth in zip(revised[1].masks[5:], revised[2].masks[5:], clip.masks[5:], strict=True):
        assert not (one & other).any() and other[truth].mean() > 0.9


def test_a_swap_holds_from_its_frame_on_and_later_changes_use_the_new_ids():
    tracks = MultiTracker(BrightTracker()).track(squares(9, 2), BOTH, swaps={3: [(1, 2)]}, removals={7: [2]})
    np.testing.assert_array_equal(tracks[1].boxes, [square_box(t, t >= 3) for t in range(9)])
    assert tracks[2].found.tolist() == [True] * 7 + [False] * 2


def test_a_crowds_ids_can_be_swapped_and_marked_absent():
    tracker = CrowdTracker(count=2, device="cpu")
    tracks = tracker.track(squares(40, 2))
    revised = tracker.revise(tracks, swaps={10: [(1, 2)]}, absences={2: [(20, 29)]})
    np.testing.assert_array_equal(revised[1].boxes, [*tracks[1].boxes[:10], *tracks[2].boxes[10:]])
    assert revised[2].found.tolist() == [True] * 20 + [False] * 10 + [True] * 10


@pytest.mark.parametrize(
    ("fix", "message"),
    [
        ({"swaps": {3: [(1, 7)]}}, "no object 7"),
        ({"swaps": {30: [(1, 2)]}}, "frame 30"),
        ({"swaps": {3: (1, 2)}}, "list of pairs"),
        ({"absences": {1: [(5, 2)]}}, "last frame"),
        ({"corrections": {30: {1: BOTH[0]}}, "frames": squares(9, 2)}, "frame 30"),
        ({"corrections": {3: {1: BOTH[0]}}, "frames": iter(squares(9, 2))}, "read again"),
    ],
)
def test_a_fix_that_names_nothing_is_refused(fix, message):
    tracker = MultiTracker(BrightTracker())
    with pytest.raises((ValueError, TypeError), match=message):
        tracker.revise(tracker.track(squares(9, 2), BOTH), **fix)
