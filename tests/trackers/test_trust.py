"""The default DGACM is right, or says that it is not. Each test fails if the mechanism that it names is taken out."""

import cv2
import numpy as np
import pytest

import gputrack
from gputrack.backends import select
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.outline import classifier, first_mask, gates, movers, probe, step
from gputrack.trackers.outline.barriers import barrier_distance
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.engine import OutlineEngine

SHAPE = (160, 240)
GREEN, SAND = (70, 100, 60), (220, 200, 120)


def texture(seed, colour, contrast=12, blur=2):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(*SHAPE, 3)).astype(np.float32), (0, 0), blur)
    return noise / noise.std() * contrast + colour


def ellipse(x, y=80, axes=(22, 16)):
    return cv2.ellipse(np.zeros(SHAPE, np.uint8), (x, y), axes, 0, 0, 360, 1, -1) > 0


def scene(x, look, ground, y=80):
    return np.where(ellipse(x, y)[..., None], np.roll(look, (y, x), (0, 1)), ground).clip(0, 255).astype(np.uint8)


def last_overlap(frames, places, **hint):
    track = gputrack.DGACM(device="cpu").track(frames, **(hint or {"mask": ellipse(places[0])}))
    return jaccard(track.masks[-1], ellipse(places[-1]))


def weigh(monkeypatch, **weights):
    for table in (step.COLOUR_WEIGHTS, step.GREY_WEIGHTS):
        for name, weight in weights.items():
            monkeypatch.setitem(table, name, weight)


@pytest.mark.parametrize("cue", [("motion", "match"), ("like_plate", "unlike_plate")], ids=["flow", "plate"])
def test_each_cue_helps_to_outline_a_target_that_looks_like_its_ground(monkeypatch, cue):
    places = range(40, 190, 3)
    frames = [scene(x, texture(1, 128, 30)[..., :1], texture(2, 128, 30)[..., :1]) for x in places]
    weigh(monkeypatch, **dict.fromkeys({"motion", "match", "like_plate", "unlike_plate"} - set(cue), 0))
    with_cue = last_overlap(frames, places)
    weigh(monkeypatch, **dict.fromkeys(cue, 0))
    assert with_cue > max(0.85, last_overlap(frames, places) + 0.04)


def test_learning_follows_a_change_of_colour(monkeypatch):
    places, ground = range(40, 200, 3), texture(1, GREEN)
    colours = np.linspace(SAND, (40, 60, 220), len(places))
    frames = [scene(x, texture(2, colour), ground) for x, colour in zip(places, colours, strict=True)]
    assert last_overlap(frames, places) > 0.9
    monkeypatch.setattr(classifier, "learn", lambda *_: None)
    assert last_overlap(frames, places) < 0.5


def test_one_id_does_not_take_a_twin_that_passes_close_by():
    look, ground = texture(2, SAND), texture(1, GREEN)
    frames = [scene(60 + t, look, scene(190 - 3 * t, look, ground, y=114)) for t in range(50)]
    track = gputrack.DGACM(device="cpu").track(frames, mask=ellipse(60))
    assert min(jaccard(mask, ellipse(60 + t)) for t, mask in enumerate(track.masks)) > 0.8


def test_watching_growth_keeps_out_a_twin_that_comes_to_touch(monkeypatch):
    look, ground = texture(2, SAND), texture(1, GREEN)
    frames = [scene(60 + t, look, scene(max(190 - 4 * t, 100 + t), look, ground)) for t in range(36)]
    places = range(60, 96)
    watched = last_overlap(frames, places)
    monkeypatch.setattr(gates, "watch_growth", lambda *_: 0)
    assert watched > max(0.75, last_overlap(frames, places) + 0.1)


def test_a_sharp_turn_does_not_lose_a_thin_animal():
    def fish(angle):
        return cv2.ellipse(np.zeros(SHAPE, np.uint8), (120, 80), (30, 4), angle, 0, 360, 1, -1) > 0

    angles, ground = [*range(0, 12, 2), *range(100, 112, 2)], texture(1, 180, 2)[..., 0]
    frames = [cv2.blur(np.where(fish(angle), 100, ground), (3, 3)).astype(np.uint8) for angle in angles]
    track = gputrack.DGACM(device="cpu").track(frames, mask=fish(0))
    assert track.found.all()
    assert jaccard(track.masks[-1], fish(angles[-1])) > 0.7


def test_a_resting_target_regains_the_parts_that_a_cover_leaves_last():
    look, ground = texture(2, SAND), texture(1, GREEN)
    look[:, :120] = texture(3, (90, 90, 50))[:, :120]  # its right half is much like the ground
    frames = [scene(120, look, ground) for _ in range(50)]
    for t in range(3, 30):
        frames[t][40:120, 90 + 2 * max(t - 5, 0) : 150] = (20, 40, 200)
    assert last_overlap(frames, [120]) > 0.9


def test_later_frames_take_back_background_that_a_box_let_in(monkeypatch):
    places, ground = [int(50 + 0.3 * t) for t in range(60)], texture(1, GREEN)
    ground[84:104] = texture(1, (190, 170, 130), 20, 4)[84:104]
    frames, box, load = [scene(x, texture(2, SAND), ground) for x in places], (20, 64, 61, 40), Board.load

    def guess_the_whole_box(step, rng, is_grey, local_box, rough):
        x, y, w, h = np.rint(local_box).astype(int)
        guess = np.zeros(step.found.mask.shape[1:], np.float32)
        guess[y : y + h, x : x + w] = 1
        return guess

    def load_without_overruling(board, *arguments):
        load(board, *arguments)
        board.orders.host.settings["overrule"] = np.inf

    monkeypatch.setattr(probe, "guess_mask", guess_the_whole_box)
    taken_back = last_overlap(frames, places, box=box)
    monkeypatch.setattr(Board, "load", load_without_overruling)
    assert taken_back > max(0.8, last_overlap(frames, places, box=box) + 0.1)


def test_a_barrier_is_the_range_of_colour_along_the_easiest_way_in():
    colours, inside = np.zeros((9, 11, 2), np.float32), np.zeros((9, 11), bool)
    inside[1:-1, 1:-1] = True
    colours[2:7, 2:9] = 30, -10
    colours[3:6, 3:8] = 0  # a courtyard within that wall
    expected = np.zeros((9, 11))
    expected[2:7, 2:9] = 40
    np.testing.assert_array_equal(barrier_distance(colours, inside), expected)
    colours[4, 8] = 5, 0  # a gate
    expected[3:6, 3:8] = expected[4, 8] = 5
    np.testing.assert_array_equal(barrier_distance(colours, inside), expected)
    assert not barrier_distance(colours, np.ones_like(inside)).any()


def test_ground_in_the_middle_of_a_box_is_left_out_if_it_runs_on_from_outside(monkeypatch):
    arch = np.zeros(SHAPE, bool)
    arch[40:120, 80:160] = True
    arch[50:120, 90:150] = False
    frame = np.where(arch[..., None], texture(2, SAND), texture(1, GREEN)).clip(0, 255).astype(np.uint8)

    def first_overlap():
        return jaccard(gputrack.DGACM(device="cpu").init(frame, box=(72, 32, 96, 96)).mask, arch)

    with_barriers = first_overlap()
    monkeypatch.setattr(first_mask, "_BARRIER", 0)
    assert with_barriers > max(0.8, first_overlap() + 0.1)


def test_a_box_within_another_keeps_its_object():
    frame = scene(120, texture(2, SAND), texture(1, GREEN))
    small = ellipse(120, axes=(7, 6))
    frame[small] = 200, 40, 40
    first = gputrack.MultiTracker(device="cpu").init(frame, boxes=[(98, 64, 45, 33), (113, 74, 15, 13)])
    assert jaccard(first[2].mask, small) > 0.7


@pytest.mark.parametrize("starts_grey", [False, True])
def test_a_switch_between_colour_and_grey_keeps_the_target(starts_grey):
    places = range(40, 130, 3)
    frames = [scene(x, texture(2, SAND), texture(1, GREEN)) for x in places]
    grey = [np.dstack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)] * 3) for frame in frames]
    assert last_overlap(grey[:15] + frames[15:] if starts_grey else frames[:15] + grey[15:], places) > 0.9


def test_a_cut_ends_a_track_though_a_thing_of_the_same_colour_is_in_its_place(monkeypatch):
    grounds = texture(1, GREEN, 40, 20), texture(3, GREEN, 40, 20)
    grounds[1][40:120, 40:130] = grounds[0][40:120, 40:130]
    frames = [scene(60 + 2 * t, texture(2 + 2 * (t > 9), SAND, 25, 3), grounds[t > 9]) for t in range(16)]
    track = gputrack.DGACM(device="cpu").track(frames, mask=ellipse(60))
    assert track.found.tolist() == [True] * 10 + [False] * 6
    monkeypatch.setattr(OutlineEngine, "_cut_off", lambda *_: None)
    assert gputrack.DGACM(device="cpu").track(frames, mask=ellipse(60)).found[10:].any()


def test_a_cut_back_to_where_a_lost_target_was_last_seen_finds_it_though_its_pattern_has_changed():
    home, away = texture(1, GREEN, 30, 20), texture(3, GREEN, 30, 20)
    fade = [picture.clip(0, 255).astype(np.uint8) for picture in np.linspace(home, away, 20)]
    before, after = ([scene(x, texture(seed, SAND), home) for x in (60, 62, 64)] for seed in (2, 4))
    found = gputrack.DGACM(device="cpu").track(before + fade + after, mask=ellipse(60)).found
    assert not found[3:23].any() and found[-1]


def test_a_guess_that_moves_with_the_scenery_never_scores_high():
    picture = scene(120, texture(2, SAND), texture(1, GREEN))
    frames = [np.roll(picture, 2 * t, 1) for t in range(20)]
    guessed = gputrack.DGACM(device="cpu").track(frames, box=(98, 64, 45, 33))
    told = gputrack.DGACM(device="cpu").track(frames, mask=ellipse(120))
    assert 0.5 < guessed.scores[-1] < 0.7 < told.scores[-1]


def test_with_no_hint_an_animal_that_rests_at_first_is_found_and_not_its_place():
    places = [50] * 150 + list(range(50, 190, 4))
    frames = [scene(x, np.full((*SHAPE, 3), 20), texture(1, 220, 3)) for x in places]
    masks = gputrack.DGACM(device="cpu").track(frames).masks
    assert min(jaccard(masks[t], ellipse(places[t])) for t in (0, 100, -1)) > 0.85


def test_with_no_hint_an_animal_that_only_shuffles_is_outlined_whole(monkeypatch):
    places = [120 + round(9 * np.sin(t / 3)) for t in range(40)]
    frames = [scene(x, np.full((*SHAPE, 3), 20), texture(1, 220, 3)) for x in places]

    def overlap():
        masks = movers.find_movers(select("cpu"), frames, range(0, 40, 3))
        return np.median([jaccard(mask, ellipse(places[t])) for t, mask in masks.items()])

    assert overlap() > 0.8
    monkeypatch.setattr(movers, "_MOST_HIDDEN", 0)
    assert overlap() < 0.6


def test_with_no_hint_a_large_passer_by_in_the_first_frames_is_not_chosen():
    clip = moving_clip(40, pan=1).in_memory()
    frames = [frame.copy() for frame in clip.frames]
    for t in range(6):
        frames[t][: SHAPE[0] // 2, 4 * t : 4 * t + 90] = texture(5, 128, 50).clip(0, 255)[: SHAPE[0] // 2, :90]
    for given in (frames, iter(frames)):
        assert jaccard(gputrack.DGACM(device="cpu").track(given).masks[-1], clip.masks[-1]) > 0.9
