"""CrowdTracker works out what to look for."""

import cv2
import numpy as np
import pytest

from gputrack import CrowdTracker
from gputrack.evaluation.crowds import score_crowd
from gputrack.evaluation.generated import clouds, moving_clip
from gputrack.evaluation.generated_crowds import nuclei
from gputrack.evaluation.metrics import jaccard
from tests.crowds import SHAPE, body, film, ids_near, scene, spider, two_lanes

GRID = [(x, y) for x in range(20, 150, 30) for y in range(20, 110, 27)]


def all_found(tracks, count):
    return len(tracks) == count and all(track.found.all() for track in tracks.values())


@pytest.mark.parametrize(
    ("change", "side"),
    [
        (lambda frames: frames, "darker"),
        (lambda frames: ~frames, "brighter"),
        (lambda frames: frames.astype(np.uint16) + 500, "darker"),
        (lambda frames: frames[..., None].repeat(3, 3) / 255, "darker"),
        (lambda frames: (frames * np.linspace(0.6, 1.2, SHAPE[1])).astype(np.uint8), "darker"),
        (lambda frames: (frames * np.resize([1, 0.6, 1.2], (30, 1, 1))).astype(np.uint8), "darker"),
    ],
    ids=["dark", "bright", "16-bit", "float RGB", "uneven light", "flicker"],
)
def test_outlines_need_no_settings(change, side):
    tracker = CrowdTracker()
    tracks = tracker.track(change(film(two_lanes)))
    assert all_found(tracks, 2) and side in tracker.summary
    assert jaccard(tracks[1].masks[10], body(scene(0), 60, 30, 255) > 127) > 0.85


@pytest.mark.parametrize("leaves_at", [24, 99], ids=["for most of the clip", "throughout"])
def test_a_resting_animal_is_found_and_leaves_no_ghost(leaves_at):
    def draw(image, time):
        body(image, 20 + 4 * time, 30)
        body(image, 50 + 6 * max(time - leaves_at, 0), 90)

    assert all_found(CrowdTracker().track(film(draw)), 2)


def test_an_animal_that_never_moves_is_found_alone():
    assert all_found(CrowdTracker().track(film(lambda image, _: body(image, 50, 60), 5)), 1)


def test_walls_dirt_and_shadows_are_not_objects():
    tank = scene()
    tank[:, :8], tank[110:112], tank[60:62, 80:82] = 50, 50, 60

    def draw(image, time):
        body(image, 20 + 4 * time, 48, 155)
        two_lanes(image, time)

    assert all_found(CrowdTracker().track(film(draw, background=tank)), 2)


def test_amid_clutter_only_what_moves_is_an_object():
    street = scene()
    for x in range(20, 150, 30):
        body(street, x, 60)
    assert all_found(CrowdTracker().track(film(two_lanes, background=street)), 2)


def test_amid_clutter_a_walker_who_stands_for_long_is_whole():
    street = scene()
    street[100:] = np.where(np.arange(SHAPE[1]) % 20 < 10, 60, 190)
    street[20:100, 60:63] = 60

    def draw(image, time):
        body(image, 20 + 4 * time, 10)
        body(image, 70 + 6 * max(time - 19, 0), 60)

    assert ids_near(CrowdTracker().track(film(draw, background=street)), 5, 71, 60) != []


@pytest.mark.parametrize("is_dark", [False, True])
def test_in_a_packed_crowd_the_cells_are_found_and_not_the_gaps(is_dark):
    clip = nuclei(20, (150, 150), count=70)
    frames = np.array(clip.frames)
    assert score_crowd(CrowdTracker().track(3000 - frames if is_dark else frames), clip, 5)["recall"] > 0.85


def test_cells_that_cover_half_of_the_floor_are_found_and_not_the_gaps():
    clip = nuclei(20, (150, 150), count=45, seed=3)
    assert score_crowd(CrowdTracker(divisions=True).track(clip.frames), clip, 5)["IDF1"] > 0.95


def test_a_grainy_nucleus_is_not_parted_where_nuclei_seldom_touch():
    def draw(image, _):
        for x, y in GRID[::2]:
            body(image, x + x // 8, y, 200, (11, 9))
        image[12:29, 21:24] //= 2

    assert all_found(CrowdTracker(divisions=True).track(film(draw, 3, scene(20, (240, 300)))), len(GRID[::2]))


def test_a_count_says_how_many_still_things_are_animals():
    frames = film(two_lanes, background=body(scene(shape=(200, 200)), 80, 60))
    assert len(CrowdTracker().track(frames)) == 3
    assert ids_near(CrowdTracker(count=2).track(frames), 0, 80, 60) == []


def test_a_halo_brighter_than_its_cell_is_not_the_object():
    def draw(image, _):
        for x, y in GRID:
            body(image, x, y, 175, (12, 7))
            body(image, x, y, 50)

    tracker = CrowdTracker()
    assert all_found(tracker.track(film(draw, 4, scene(100))), len(GRID)) and "darker" in tracker.summary


@pytest.mark.parametrize("speed", [5, 0])
@pytest.mark.parametrize("count", [None, 2])
def test_a_spider_is_one_animal(speed, count):
    def draw(image, time):
        body(image, 20 + 8 * time, 200, 40, (5, 3))
        spider(image, 45 + speed * time, 60)

    tracks = CrowdTracker(count=count).track(film(draw, 30, scene(shape=(240, 300)), noise=1))
    assert all_found(tracks, 2) and len(ids_near(tracks, 10, 45 + 10 * speed, 60)) == 1


@pytest.mark.parametrize("speed", [0, 7])
def test_a_resting_spider_and_a_far_smaller_animal_are_two(speed):
    def draw(image, time):
        body(image, 20 + speed * time, 200, 40, (9, 5) if speed else (5, 3))
        spider(image, 60, 60)
        body(image, 80, 60, 40, (12, 4))

    tracks = CrowdTracker().track(film(draw, 30, scene(shape=(240, 300)), noise=1))
    assert all_found(tracks, 2) and tracks[1].boxes[10, 2:].min() > 75


def test_a_leg_that_is_apart_from_the_start_is_no_animal():
    def draw(image, time):
        for y in (12, 32, 52):
            body(image, 20 + 4 * time, y, axes=(10, 5))
        body(image, 25 + 4 * time, 85, axes=(20, 12))
        body(image, 25 + 4 * time, 104, axes=(11, 2))

    assert all_found(CrowdTracker().track(film(draw)), 4)


def test_a_wall_that_shakes_does_not_hide_a_resting_animal():
    def draw(image, time):
        body(image, 80, 60)
        for top in (2, 62):
            image[top : top + 40, 13] -= np.uint8(40 * (time < 14))

    tank = scene()
    tank[:, 9:12] = 60
    tracks = CrowdTracker().track(film(draw, background=tank, noise=1))
    assert all_found(tracks, 1) and ids_near(tracks, 0, 80, 60) == [1]


def test_bedding_is_clutter_although_it_blurs_away_beside_large_animals():
    cage = scene(shape=(300, 400))
    cage[200::6, ::6] = cage[201::6, ::6] = cage[200::6, 1::6] = cage[201::6, 1::6] = 0
    cage = cv2.erode(cage, np.ones((2, 2)))
    body(cage, 200, 150, axes=(40, 20))
    frames = film(lambda image, time: body(image, 40 + 20 * time, 50, axes=(36, 24)), 17, cage)
    assert all_found(CrowdTracker().track(frames), 1)


def test_cells_are_followed_as_they_bleach():
    def draw(image, time):
        for x, y in GRID:
            body(image, x, y, 20 + 200 * 0.92**time, (6, 6))

    assert all_found(CrowdTracker().track(film(draw, 30, scene(20), noise=1)), len(GRID))


def test_colour_alone_is_enough():
    def draw(image, time):
        body(image, 20 + 4 * time, 30, (60, 60, 60))
        body(image, 140 - 4 * time, 90, (230, 85, 128))

    assert all_found(CrowdTracker().track(film(draw, background=scene(128, (*SHAPE, 3)))), 2)


def test_examples_choose_among_kinds_and_keep_their_ids():
    def draw(image, time):
        for index, (x, y) in enumerate(GRID):
            body(image, x + time, y, (150, 30, 30) if index % 2 else (30, 60, 150))

    tracks = CrowdTracker().track(film(draw, 6, scene(200, (*SHAPE, 3))), boxes={40: (11, 43, 18, 9)})
    assert all_found(tracks, len(GRID) // 2)
    assert ids_near(tracks, 5, 25, 47) == [40]


def bright_field(image, time):
    for thickness, level, grown in ((3, 175, 2), (2, 85, 0)):
        for index, (x, y) in enumerate(GRID):
            body(image, x + time, y, level, (9 + index % 4 + grown,) * 2, thickness=thickness)


def test_examples_teach_the_rims_of_cells_with_no_contrast():
    tracker = CrowdTracker()
    tracks = tracker.track(film(bright_field, 3, scene(128)), boxes=[(10, 10, 21, 21), (39, 36, 23, 23)])
    assert all_found(tracks, len(GRID)) and "rims" in tracker.summary
    assert all(len(ids_near(tracks, 2, x + 2, y, 2)) == 1 for x, y in GRID)


def test_what_is_learned_of_rims_hardly_depends_on_the_examples():
    frames, widths = film(bright_field, 2, scene(128)), []
    for box in ((10, 10, 21, 21), (7, 88, 27, 27)):  # a small cell and a large one
        tracker = CrowdTracker()
        tracker.track(frames, boxes=[box])
        widths.append(int(tracker.summary.split()[-3]))
    assert abs(widths[0] - widths[1]) <= 2  # the examples differ by 6


def speckled(image, time):
    speckle = np.where(np.random.default_rng(1).random(SHAPE) < 0.5, 70, 186)
    for x, y in GRID[::3]:
        inside = body(scene(0), x + time, y, 255, (15, 7)) > 127
        image[inside] = np.roll(speckle, time, 1)[inside]


def test_examples_teach_a_texture():
    tracker = CrowdTracker()
    tracks = tracker.track(film(speckled, 3, scene(128)), boxes=[(5, 13, 31, 15)])
    assert all_found(tracks, len(GRID[::3])) and "texture" in tracker.summary


@pytest.mark.parametrize("arena", [(0, 0, 160, 60), [(0, 0), (159, 0), (159, 59), (0, 59)], np.indices(SHAPE)[0] < 60])
def test_only_the_arena_is_searched(arena):
    tracks = CrowdTracker(arena=arena).track(film(two_lanes))
    assert all_found(tracks, 1) and ids_near(tracks, 0, 20, 30) == [1]


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize("source", [list, iter])
def test_an_empty_scene_is_refused(noise, source):
    with pytest.raises(ValueError, match="nothing stands out"):
        CrowdTracker().track(source(film(lambda *_: None, 60, noise=noise)))


@pytest.mark.parametrize("pan", [2, 25])
def test_a_moving_camera_is_refused(pan):
    with pytest.raises(ValueError, match="camera moves"):
        CrowdTracker().track(moving_clip(20, SHAPE, objects=2, pan=pan).frames)


def test_a_pan_is_refused_even_if_the_objects_are_far_stronger_than_the_scenery(rng):
    field = (170 + 5 * clouds((120, 300), 40, rng)).astype(np.uint8)
    for x in range(10, 300, 35):
        body(field, x, 60, 255, (7, 7))
    frames = film(lambda image, time: (np.copyto(image, field[:, 4 * time :][:, :160]), two_lanes(image, time)))
    with pytest.raises(ValueError, match="camera moves"):
        CrowdTracker().track(frames)


def test_a_crowd_may_drift_as_one_over_a_plain_floor(rng):
    places = np.indices((20, 8)).reshape(2, -1).T * 15 + 7 + rng.uniform(-3, 3, (160, 2))

    def draw(image, time):
        for x, y in places:
            body(image, x - 2 * time, y, axes=(2, 2))

    assert CrowdTracker().track(film(draw, noise=1)).labels[10].max() > 70


@pytest.mark.parametrize(
    ("draw", "background", "options", "boxes"),
    [
        (two_lanes, 190, {"arena": (0, 0, 150, 120)}, None),
        (lambda image, time: [body(image, x + time, y, 220, (7, 7)) for x, y in GRID], 20, {"divisions": True}, None),
        (bright_field, 128, {}, [(10, 10, 21, 21), (39, 36, 23, 23)]),
        (speckled, 128, {}, [(5, 13, 31, 15)]),
    ],
    ids=["contrast", "necks", "rims", "look"],
)
def test_cuda_agrees_with_the_cpu(cuda, draw, background, options, boxes):
    frames = film(draw, 3, scene(background))
    ours, theirs = (CrowdTracker(device=device, **options).track(frames, boxes) for device in ("cpu", cuda))
    ours, theirs = np.asarray(ours.labels), np.asarray(theirs.labels)
    assert ours.max() == theirs.max() > 1
    assert jaccard(ours > 0, theirs > 0) > 0.97
