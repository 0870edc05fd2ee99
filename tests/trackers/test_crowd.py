"""CrowdTracker keeps ids, and behaves as a session should."""

import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from gputrack import CrowdTracker, Tracks, link
from gputrack.evaluation.crowds import CrowdClip, score_crowd
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.trackers.crowd.assignment import assign
from tests.crowds import SHAPE, body, film, ids_near, scene, two_lanes
from tests.emulator import emulated_gpu


@pytest.fixture(scope="module")
def cells():
    clip = nuclei(25, (200, 240), count=40)
    return CrowdClip(clip.name, np.array(clip.frames), clip.points, np.array(clip.labels), clip.parents)


@pytest.mark.parametrize("count", [8, None])
def test_swimmers_keep_their_ids_through_crossings(count):
    clip = swimmers(80, (160, 200), count=8)
    tracks = CrowdTracker(count=count).track(np.array(clip.frames))
    assert list(tracks) == list(range(1, 9))
    assert score_crowd(tracks, clip, 8)["IDF1"] > 0.98
    assert sum(doubt.reason == "they crossed" for doubt in tracks.doubts) >= 3


def crossing(image, time):
    body(image, 20 + 4 * time, 60, axes=(12, 4))
    body(image, 80, 2 + 4 * time, axes=(4, 12))


def test_a_crossing_is_a_doubt_with_its_frames_and_ids():
    tracks = CrowdTracker().track(film(crossing))
    (doubt,) = tracks.doubts
    assert doubt.ids == (1, 2) and 10 <= doubt.first < 15 < doubt.last <= 19
    assert tracks[1].doubts == [doubt] and tracks[1][:5].doubts == []
    assert ids_near(tracks, 0, 20, 60) == ids_near(tracks, 29, 136, 60)
    assert tracks[1].scores[15] < 0.7 < tracks[1].scores[5]
    assert not (tracks[1].masks[15] & tracks[2].masks[15]).any()


def test_a_contact_that_has_not_ended_is_a_doubt_too():
    assert [doubt.last for doubt in CrowdTracker().track(film(crossing, 15)).doubts] == [14]


def test_size_and_look_mend_a_swap_from_where_it_happened():
    def bounce(image, time):  # they meet and turn back, but look alike until they have parted
        gap, shade = 4 * abs(time - 20), 0 if 17 < time < 25 else 25
        body(image, 100 - gap, 60, 60 - shade)
        body(image, 100 + gap, 60, 60 + shade)

    tracks = CrowdTracker().track(film(bounce, 40, scene(shape=(120, 200))))
    assert "swapped back" in tracks.doubts[0].reason
    assert ids_near(tracks, 0, 20, 60) == ids_near(tracks, 25, 80, 60) == ids_near(tracks, 39, 24, 60)


def test_an_id_survives_a_short_absence():
    tracks = CrowdTracker().track(film(lambda image, time: 12 <= time < 18 or body(image, 20 + 4 * time, 60)))
    assert list(tracks) == [1] and np.flatnonzero(~tracks[1].found).tolist() == list(range(12, 18))
    assert tracks.doubts[0][:4] == (12, 18, (1,), "lost and found again")


def test_objects_enter_and_leave_and_specks_are_dropped():
    def draw(image, time):
        body(image, 100 + 6 * time, 30)
        body(image, 6 * time - 100, 90)
        if time == 12:
            body(image, 30, 30)

    tracks = CrowdTracker().track(film(draw, 40))
    first, second = tracks.values()
    assert first.found[:9].all() and not first.found[13:].any()
    assert second.found[19:].all() and not second.found[:15].any()


def test_a_body_that_a_bar_cuts_in_two_stays_one():
    def draw(image, time):
        body(image, 20 + 4 * time, 60, axes=(14, 5))
        image[:, 85:88] = 190

    tracks = CrowdTracker().track(film(draw))
    assert list(tracks) == [1] and tracks[1].boxes[15, 2] > 18 and tracks[1].boxes[17, 2] > 26


def test_a_body_whose_front_comes_out_beyond_a_bar_stays_one():
    def draw(image, time):
        x = 20 + 3 * time
        for y in (20, 60, 100):
            body(image, x, y, axes=(18, 6))
        if 18 <= time < 36:  # all but its rear is hidden for long, and then only its middle
            image[45:75, x - 6 : x + (20 if time < 30 else -3)] = 190

    assert list(CrowdTracker().track(film(draw, 40))) == [1, 2, 3]


def test_a_body_that_is_cut_in_two_while_it_touches_another_stays_one():
    def draw(image, time):
        body(image, 20 + 4 * time, 60, axes=(14, 5))
        body(image, 10 + 4 * time, 69 + 3 * max(8 - time, 0), axes=(14, 5))
        if 15 <= time < 25:
            image[:, 22 + 4 * time : 25 + 4 * time] = 190

    assert list(CrowdTracker().track(film(draw))) == [1, 2]


def test_a_scrap_that_joins_a_body_loses_its_id():
    def draw(image, time):
        for y in (20, 60, 100):
            body(image, 20 + 3 * time, y, axes=(14, 6))
        if time >= 10:
            body(image, 36 + 3 * time + 8 * max(14 - time, 0), 60, axes=(7, 5))

    tracks = CrowdTracker().track(film(draw))
    assert tracks[4].found[11] and not tracks[4].found[22:].any()


@pytest.mark.parametrize(("leap", "ids"), [(55, 1), (120, 2)])
def test_an_animal_that_leaps_in_the_open_keeps_its_id_unless_it_is_too_far(leap, ids):
    def draw(image, time):
        body(image, 20 + leap * (time >= 15), 20 + 2 * time, axes=(4, 4))

    assert len(CrowdTracker().track(film(draw))) == ids


def test_a_hand_in_the_arena_is_no_animal():
    def draw(image, time):
        two_lanes(image, time)
        if 12 <= time < 18:
            image[42:80] = 50
            body(image, 20, 105)  # a scrap of its shadow

    assert list(CrowdTracker().track(film(draw))) == [1, 2]


def test_a_count_parts_animals_that_start_together_and_finds_one_that_leaps():
    def draw(image, time):
        body(image, 30 + 2 * time, 57 - time)
        body(image, *((30 + 2 * time, 63 + time) if time < 20 else (140, 2 * time)))

    tracks = CrowdTracker(count=2).track(film(draw))
    assert list(tracks) == [1, 2] and all(track.found.all() for track in tracks.values())
    assert ids_near(tracks, 0, 30, 63, 2) == ids_near(tracks, 29, 140, 58) != []


def test_divisions_give_the_lineage(cells):
    tracks = CrowdTracker(divisions=True).track(cells.frames)
    scores = score_crowd(tracks, cells, 5)
    assert len(cells.parents) > 20 and scores["IDF1"] > 0.98 and scores["division_F1"] > 0.9
    for child, parent in tracks.parents.items():
        assert np.flatnonzero(tracks[parent].found)[-1] + 1 == np.flatnonzero(tracks[child].found)[0]
    assert CrowdTracker().track(cells.frames).parents == {}


@pytest.mark.parametrize("highest", [5000, 10**7])
def test_link_keeps_every_pixel_and_finds_the_lineage(cells, rng, highest):
    renamed = [np.append(0, 1 + rng.choice(highest, 200, replace=False))[labels] for labels in cells.labels]
    tracks = link(iter(renamed), divisions=True)
    scores = score_crowd(tracks, CrowdClip("", None, None, cells.labels, cells.parents))
    assert scores["IDF1"] == scores["division_F1"] == 1
    np.testing.assert_array_equal(np.asarray(tracks.labels) > 0, cells.labels > 0)


def test_link_follows_a_jump_of_the_whole_field(cells):
    frames = [
        np.pad(labels, ((0, 0), (22, 0) if time > 4 else (0, 22))) for time, labels in enumerate(cells.labels[:8])
    ]
    assert score_crowd(link(frames, divisions=True), CrowdClip("", None, None, frames))["IDF1"] > 0.98


def test_link_bridges_a_gap_and_keeps_a_label_in_two_parts(cuda):
    labels = np.zeros((5, 20, 30), np.uint8)
    labels[:, 4:9, 5:8] = labels[:, 4:9, 9:12] = 7
    labels[2] = 0
    np.testing.assert_array_equal(link(labels, device=cuda).labels, labels // 7)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros((2, 5, 5), int), "no object"),
        (np.full((2, 5, 5), 0.5), "whole numbers"),
        (np.full((2, 5, 5), -1), "whole numbers"),
        (np.ones((2, 5, 5), bool), "is a mask"),
        ([np.ones((5, 5), int), np.ones((5, 6), int)], "label image 1 has shape"),
    ],
)
def test_link_refuses_what_is_not_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        link(labels)


@pytest.mark.parametrize(("rows", "offers"), [(1, 1), (6, 3), (30, 30), (400, 4)])
def test_assignment_is_optimal(rng, rows, offers):
    costs = np.full((rows, 2 * rows), np.inf)
    for row in range(rows):
        costs[row, rng.choice(rows, offers)], costs[row, rows + row] = rng.integers(-60, 180, offers) / 20, 7
    offered = np.nonzero(np.isfinite(costs[:, :rows]))
    chosen = assign(*map(np.ascontiguousarray, offered), costs[offered], rows, 7.0)
    assert len(set(chosen[chosen >= 0])) == (chosen >= 0).sum()
    total = np.where(chosen < 0, 7, costs[np.arange(rows), chosen]).sum()
    assert total == pytest.approx(costs[linear_sum_assignment(costs)].sum())


def test_a_correction_moves_an_id_and_a_removal_lasts():
    frames = film(two_lanes)
    tracks = CrowdTracker(count=2).track(frames, corrections={10: {1: (90, 85, 20, 10)}}, removals={20: [2]})
    assert ids_near(tracks, 9, 56, 30) == ids_near(tracks, 29, 24, 90) == [1]
    assert ids_near(tracks, 15, 80, 30) == [2] and not tracks[2].found[20:].any()
    assert list(CrowdTracker().track(frames, removals={5: [2]})) == [1, 2]


def test_a_mask_is_taken_as_it_is():
    mask = body(scene(0), 60, 30, 255, (12, 6)) > 127
    np.testing.assert_array_equal(CrowdTracker().track(film(two_lanes), corrections={10: {1: mask}})[1].masks[10], mask)


def test_from_a_later_start_both_directions_give_ids_of_their_own():
    def draw(image, time):
        body(image, 20 + 4 * time, 60)
        body(image, 120 + 6 * time, 20)
        body(image, 6 * time - 140, 100)

    tracks = CrowdTracker().track(film(draw), boxes={5: (70, 55, 20, 10)}, start=15)
    assert list(tracks) == [5, 6, 7] and tracks[5].found.all()
    assert ids_near(tracks, 0, 120, 20) == [6] and ids_near(tracks, 29, 34, 100) == [7]


def test_live_it_waits_for_objects_and_learns_the_scene():
    street = scene()
    for x in range(20, 150, 30):
        body(street, x, 60)
    frames = film(two_lanes, background=street)
    tracker = CrowdTracker()
    assert tracker.init(film(lambda *_: None, 1)[0]) == {} and "nothing stands out" in tracker.summary
    last = [tracker.update(frame) for frame in [*frames, *frames[::-1]]][-1]
    assert sorted(round(e.box[1] + e.box[3] / 2, -1) for e in last.values() if e.found) == [30, 90]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_goes_on_exactly_as_the_original(duplicate):
    frames, tracker = film(crossing), CrowdTracker()
    tracker.init(frames[0])
    for frame in frames[1:14]:
        tracker.update(frame)
    twin = duplicate(tracker)
    for frame in frames[14:]:
        ours, theirs = tracker.update(frame), twin.update(frame)
        assert repr(ours) == repr(theirs) and len(ours) == 2


def test_a_steady_frame_is_one_graph_and_two_downloads():
    gpu = emulated_gpu()
    results = CrowdTracker(device=gpu).stream(film(two_lanes, 14))
    next(results)
    before = gpu.runtime.calls.copy()
    next(results)
    assert gpu.runtime.calls - before == {"upload": 2, "replay": 1, "launch": 12, "download": 2, "wait": 2}


def test_a_stream_takes_constant_memory():
    frames, sizes = film(two_lanes), []
    tracemalloc.start()
    for result in CrowdTracker().stream([*frames, *frames[::-1]] * 10):
        if result.number in (100, 580):
            gc.collect()  # which empties the free lists too
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 100_000  # keeping the results would take over 500,000


@pytest.mark.parametrize("source", [list, iter])
def test_frames_before_a_bad_one_are_given_out(source):
    numbers = []
    with pytest.raises(ValueError, match="frame 30"):
        for result in CrowdTracker().stream(source([*film(two_lanes), scene(shape=(5, 5))])):
            numbers.append(result.number)
    assert numbers == list(range(30))


def test_a_stream_collects_to_the_same_tracks(cells):
    tracks = CrowdTracker(divisions=True).track(cells.frames)
    again = Tracks.collect(tracks.results())
    assert (again.parents, again.doubts) == (tracks.parents, tracks.doubts)
    np.testing.assert_array_equal(again.labels[5:8], np.asarray(tracks.labels)[5:8])


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"count": 0}, {}, "count must be at least 1"),
        ({"count": 2, "divisions": True}, {}, "only one"),
        ({"divisions": "yes"}, {}, "True or False"),
        ({"arena": [(0, 0), (5, 5)]}, {}, "3 corners"),
        ({"arena": np.zeros(SHAPE)}, {}, "mask is empty"),
        ({"arena": np.ones((9, 9))}, {}, "arena's mask has shape"),
        ({"arena": [(500, 0), (600, 0), (600, 50)]}, {}, "outside"),
        ({"count": 2}, {"corrections": {3: {9: (5, 5, 9, 9)}}}, "more than count=2"),
        ({}, {"removals": {3: [9]}}, "cannot remove object 9"),
        ({"divisions": True}, {"start": 3}, "forwards"),
    ],
)
def test_bad_input_is_refused(options, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CrowdTracker(**options).track(film(two_lanes, 8), **arguments)
