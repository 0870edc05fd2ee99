"""From steps to results: what each fix changes, and how far it reaches."""

from contextlib import ExitStack, closing

import numpy as np
import pytest

import gputrack
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.results.estimate import Outline
from gputrack.review.history import History
from gputrack.review.marks_file import Setup
from gputrack.review.outcome import results_of
from gputrack.review.source import Source
from gputrack.review.steps import Absent, Area, Box, Crowd, Find, Paint, Remove, Runs, Stroke, Swap, Track
from gputrack.review.store import Store
from gputrack.review.timeline import BLOCK, Timeline
from tests.footage import write_folder
from tests.review.reviewing import LENGTH, box, centre, disc, discs, which_disc, write_discs

BOTH = [Box(frame=0, id=id_, box=box(id_, 0)) for id_ in (1, 2)]
SPREAD = Track(fixes_only=True, joined=True)


@pytest.fixture
def history_of():
    with ExitStack() as stack:

        def make(video, *steps, **setup):
            history = History(Source(video, Setup(**setup), "cpu"), stack.enter_context(closing(Store())))
            take(history, *steps)
            return history

        yield make


def take(history, *steps):
    """Gives the frames that were tracked."""
    frames = []
    for step in steps:
        history.apply(step, on_change=lambda change: frames.append(change.frame))
    return {frame for frame in frames if frame is not None}


def paint(number, id_, mask):
    stroke = Stroke(points=((0, 0),), radius=1)
    return Paint(frame=number, id=id_, stroke=stroke, outline=Runs.of(Outline.from_coverage(mask)))


def path_of(history, id_):
    """For each frame, the disc that an object is on; None if it is lost or astray, and 0 if it is not followed."""
    sheets = {number: history.view.sheet(number) for number in history.view.frames}
    return [which_disc(sheet[id_].box, number) if id_ in sheet else 0 for number, sheet in sheets.items()]


def tracks_of(history):
    return gputrack.Tracks.collect(results_of(history.view, history.source, with_frames=False))


def labels_of(history):
    return np.asarray(tracks_of(history).labels)


@pytest.mark.parametrize(("tracker", "start"), [("dgacm", 0), ("dgacm", 15), ("box", 0)])
def test_boxes_give_the_library_s_tracks(history_of, video, tracker, start):
    boxes = {id_: box(id_, start) for id_ in (1, 2)}
    marks = [Box(frame=start, id=id_, box=each) for id_, each in boxes.items()]
    ours = tracks_of(history_of(video, *marks, Track(), tracker=tracker))
    follower = gputrack.DGACM(device="cpu") if tracker == "dgacm" else gputrack.BoxTracker(device="cpu")
    theirs = gputrack.MultiTracker(follower).track(video, boxes, start=start)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_array_equal(ours[1].boxes, theirs[1].boxes)


def test_stopped_tracking_goes_on_from_where_it_was(history_of, video):
    history = history_of(video, *BOTH, Track(stopped_after=12))
    assert path_of(history, 1) == [1] * 12 + [0] * (LENGTH - 12)
    assert take(history, Track()) == set(range(11, LENGTH))
    assert (path_of(history, 1), path_of(history, 2)) == ([1] * LENGTH, [2] * LENGTH)
    assert not history.view.state.ends


def test_an_object_that_is_lost_at_a_stop_is_still_looked_for(history_of, tmp_path):
    video = write_discs(tmp_path / "discs", is_hidden=lambda id_, number: id_ == 1 and 10 <= number < 16)
    history = history_of(video, *BOTH, Track(stopped_after=14))
    assert not history.view.sheet(13)[1].found
    take(history, Track())
    assert path_of(history, 1)[-10:] == [1] * 10


def test_a_fix_redoes_only_the_frames_that_it_changes(history_of, video):
    history = history_of(video, *BOTH, Track())
    before = labels_of(history)
    redone = take(history, paint(20, 1, disc(1, 20)), SPREAD)
    assert {19, 21} <= redone <= set(range(14, 27))
    untouched = sorted(set(range(LENGTH)) - redone)
    np.testing.assert_array_equal(labels_of(history)[untouched], before[untouched])
    np.testing.assert_array_equal(labels_of(history)[20] == 1, disc(1, 20))


def test_a_fix_spreads_on_and_back_as_far_as_the_last_mark(history_of, tmp_path):
    """Object 1 was marked on the other disc, which then went."""
    video = write_discs(tmp_path / "discs", is_hidden=lambda id_, number: id_ == 2 and number >= 10)
    history = history_of(video, Box(frame=0, id=1, box=box(2, 0)), Track())
    assert path_of(history, 1)[12:] == [None] * (LENGTH - 12)
    take(history, paint(25, 1, disc(1, 25)), SPREAD)
    assert path_of(history, 1)[0] == 2
    assert path_of(history, 1)[12:] == [1] * (LENGTH - 12)


def test_a_small_fix_spreads_too(history_of, tmp_path):
    def tail(number):
        x, y = centre(1, number)
        mask = np.zeros_like(disc(1, number))
        mask[y + 9 : y + 19, x - 5 : x + 5] = True
        return mask & ~disc(1, number)

    frames = discs(12)
    for number, frame in enumerate(frames):
        frame[tail(number)] = (40, 230, 90)
    history = history_of(write_folder(tmp_path / "tailed", frames), paint(0, 1, disc(1, 0)), Track())
    assert labels_of(history)[7][tail(7)].mean() < 0.3
    take(history, paint(5, 1, disc(1, 5) | tail(5)), SPREAD)
    assert labels_of(history)[7][tail(7)].mean() > 0.7


def test_a_fix_stays_within_the_tracked_frames_until_tracking_goes_on(history_of, video):
    history = history_of(video, BOTH[0], Track(stopped_after=20), Box(frame=10, id=2, box=box(2, 10)), SPREAD)
    assert path_of(history, 2) == [2] * 20 + [0] * (LENGTH - 20)
    take(history, Track())
    assert (path_of(history, 1), path_of(history, 2)) == ([1] * LENGTH, [2] * LENGTH)


def test_a_fix_follows_the_ids_after_a_swap(history_of, video):
    history = history_of(video, *BOTH, Track(stopped_after=30), Swap(frame=20, ids=(1, 2)), Track())
    assert path_of(history, 1) == [1] * 20 + [2] * 20
    take(history, paint(10, 1, disc(1, 10)), SPREAD, paint(25, 1, disc(2, 25)), SPREAD)
    assert path_of(history, 1)[:20] + path_of(history, 1)[25:] == [1] * 20 + [2] * 15


def test_swaps_take_marks_and_other_edits_along(history_of, video):
    speck = paint(30, 3, np.ones((2, 2), bool))
    history = history_of(video, *BOTH, Track(), speck, Swap(frame=10, ids=(1, 2)), Swap(frame=20, ids=(2, 3)))
    take(history, Absent(id=1, frame=30, last=30), Swap(frame=30, ids=(1, 2)))
    assert path_of(history, 3) == [0] * 20 + [1] * 20
    assert history.view.sheet(30).pins == {1: "marked", 2: "absent"}
    assert history.view.sheet(30)[1].mask.sum() == 4


def test_an_absence_outlasts_tracking_but_ends_at_a_mark(history_of, video):
    history = history_of(video, *BOTH, Absent(id=1, frame=10, last=29), Track())
    assert path_of(history, 1) == [1] * 10 + [None] * 20 + [1] * 10
    take(history, paint(20, 1, disc(1, 20)), SPREAD)
    assert path_of(history, 1) == [1] * 10 + [None] * 10 + [1] * 20


def test_a_removal_outlasts_tracking_and_fixes_on_either_side(history_of, video):
    history = history_of(video, *BOTH, Track(stopped_after=20), Remove(id=1, frame=10), Track())
    take(history, paint(8, 1, disc(1, 8)), SPREAD)
    assert path_of(history, 1) == [1] * 10 + [0] * 30
    take(history, Box(frame=30, id=1, box=box(1, 30)), SPREAD, paint(30, 1, disc(1, 30)), SPREAD)
    assert path_of(history, 1) == [1] * 10 + [0] * 20 + [1] * 10


def test_a_mark_takes_pixels_from_others_and_gives_none_to_tracking(history_of, video):
    history = history_of(video, *BOTH, Track())
    half = disc(1, 20) & (np.arange(200) < centre(1, 20)[0])
    take(history, paint(20, 3, half))
    assert not (history.view.sheet(20)[1].mask & half).any()
    sheet = history.view.sheet(20).with_estimates({1: history.view.sheet(19)[1]}, takes_pixels=True)
    np.testing.assert_array_equal(sheet[3].mask, half)
    assert not (sheet[1].mask & half).any()


def test_a_fix_leaves_a_touching_look_alike_its_pixels(history_of, tmp_path):
    def body(id_, number):
        return np.roll(disc(1, number), (id_ - 1) * max(20, 34 - number), axis=0)

    frames = discs(30, is_hidden=lambda id_, number: True)
    for number, frame in enumerate(frames):
        frame[body(1, number) | body(2, number)] = 230
    marks = [paint(0, id_, body(id_, 0)) for id_ in (1, 2)]
    history = history_of(write_folder(tmp_path / "pair", frames), *marks, Track())
    take(history, Remove(id=1, frame=0), marks[0], SPREAD)
    last = labels_of(history)[-1]
    assert min((last[body(id_, 29)] == id_).mean() for id_ in (1, 2)) > 0.8


def test_undo_and_redo_take_a_fix_with_its_spreading(history_of, video):
    history = history_of(video, BOTH[0], Track())
    before = labels_of(history)
    take(history, Box(frame=10, id=2, box=box(2, 10)), SPREAD)
    after = labels_of(history)
    history.undo()
    np.testing.assert_array_equal(labels_of(history), before)
    with pytest.raises(ValueError, match="no object 7"):
        take(history, Remove(id=7, frame=0))
    history.redo()
    np.testing.assert_array_equal(labels_of(history), after)
    history.undo()
    take(history, Absent(id=1, frame=3, last=3))
    assert not history.can_redo
    assert path_of(history, 2) == [0] * LENGTH


def test_the_timeline_has_the_stretches_and_the_doubts_of_the_export(history_of, tmp_path):
    gap = range(BLOCK - 4, BLOCK + 4)
    video = write_discs(tmp_path / "discs", 80, is_hidden=lambda id_, number: id_ == 1 and number in gap)
    history, timeline = history_of(video, *BOTH, Track()), Timeline(sure_score=0.5)
    assert not timeline.describe(history.view, seconds=0)["isComplete"]
    described = timeline.describe(history.view, seconds=0)
    assert described["isComplete"]
    assert described["tracked"] == [(0, 79)]
    lane = described["objects"][0]
    (lost,) = lane["lost"]
    assert lost.first == gap[0] < gap[-1] <= lost.last
    assert (lane["found"], lane["marks"]) == ([(0, lost.first - 1), (lost.last + 1, 79)], [0])
    exported = tracks_of(history).doubts
    assert described["doubts"] == [doubt._asdict() for doubt in exported]
    assert "found again after a loss" in [doubt.reason for doubt in exported]

    take(history, Absent(id=1, frame=lost.first, last=lost.last))
    described = timeline.describe(history.view, seconds=np.inf)
    assert (described["objects"][0]["lost"], described["objects"][0]["absent"]) == ([], [lost])
    assert described["doubts"] == [doubt._asdict() for doubt in tracks_of(history).doubts]
    assert "lost" not in [doubt["reason"] for doubt in described["doubts"]]


@pytest.fixture(scope="module")
def tank(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("crowd") / "tank", swimmers(50, (200, 260), count=4, seed=2).frames)


def test_finding_gives_the_library_s_crowd(history_of, tmp_path):
    dish = write_folder(tmp_path / "dish", nuclei(15, (160, 160), count=20).frames)
    history = history_of(dish, Find(crowd=Crowd(frame=0, divisions=True)), Track())
    ours = tracks_of(history)
    theirs = gputrack.CrowdTracker(divisions=True, device="cpu").track(dish)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    assert (ours.parents, ours.doubts) == (theirs.parents, theirs.doubts)
    assert ours.parents


def assert_same_bodies(history, truth):
    """Each id's box is within a few pixels of the true one, in every frame."""
    tracks = tracks_of(history)
    assert list(tracks) == list(truth)
    for id_ in truth:
        np.testing.assert_allclose(tracks[id_].boxes, truth[id_].boxes, atol=5)


@pytest.mark.parametrize("count", [None, 4])
def test_a_crowd_keeps_its_ids_over_a_stop(history_of, tank, count):
    history = history_of(tank, Find(crowd=Crowd(frame=0, count=count)), Track(stopped_after=20))
    assert not history.view.sheet(20)
    take(history, Track())
    assert_same_bodies(history, gputrack.CrowdTracker(count=count, device="cpu").track(tank))


def test_a_mark_in_a_crowd_joins_the_track_that_its_body_has(history_of, tank):
    """Object 1 is cut off at frame 20, and its body goes on as object 5 from frame 26."""
    truth = gputrack.CrowdTracker(device="cpu").track(tank)
    history = history_of(tank, Find(crowd=Crowd(frame=0)), Track(), paint(0, 5, np.ones((1, 1), bool)))
    take(history, Remove(id=5, frame=0), Swap(frame=26, ids=(1, 5)), Remove(id=1, frame=20))
    assert 1 not in history.view.sheet(40)
    redone = take(history, paint(20, 1, truth[1].masks[20]), SPREAD)
    assert max(redone) == 26
    assert_same_bodies(history, truth)


def test_an_object_that_the_crowd_s_tracker_cannot_see_is_followed_alone(history_of, video):
    upper_half = Area(kind="box", points=((0, 0), (200, 60)))
    history = history_of(video, Find(crowd=Crowd(frame=0, arena=upper_half)), Track())
    assert list(history.view.sheet(20)) == [1]
    take(history, Box(frame=20, id=2, box=box(2, 20)), SPREAD, paint(25, 2, disc(2, 25)), SPREAD)
    assert (path_of(history, 1), path_of(history, 2)) == ([1] * LENGTH, [2] * LENGTH)


def test_what_is_said_of_frames_ahead_outlasts_finding(history_of, video):
    history = history_of(video, Find(crowd=Crowd(frame=0)), Track(stopped_after=10), Absent(id=1, frame=20, last=21))
    half = disc(2, 30) & (np.arange(200) < centre(2, 30)[0])
    take(history, paint(30, 2, half), Track())
    assert path_of(history, 1) == [1] * 20 + [None] * 2 + [1] * 18
    np.testing.assert_array_equal(history.view.sheet(30)[2].mask, half)


def test_a_crowd_s_newcomer_gets_an_id_that_was_never_used(history_of, tmp_path):
    video = write_discs(tmp_path / "discs", is_hidden=lambda id_, number: id_ == 2 and number < 25)
    history = history_of(video, Find(crowd=Crowd(frame=0)), Track(stopped_after=10))
    take(history, paint(0, 2, np.ones((1, 1), bool)), Remove(id=2, frame=0), Track())
    assert list(history.view.sheet(35)) == [1, 3]
