"""The default DGACM is right, or says that it is not. Each test fails if the mechanism that it names is taken out."""

import cv2
import numpy as np
import pytest

import gputrack
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.outline import classifier, step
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


def test_with_no_hint_a_large_passer_by_in_the_first_frames_is_not_chosen():
    clip = moving_clip(40, pan=1).in_memory()
    frames = [frame.copy() for frame in clip.frames]
    for t in range(6):
        frames[t][: SHAPE[0] // 2, 4 * t : 4 * t + 90] = texture(5, 128, 50).clip(0, 255)[: SHAPE[0] // 2, :90]
    for given in (frames, iter(frames)):
        assert jaccard(gputrack.DGACM(device="cpu").track(given).masks[-1], clip.masks[-1]) > 0.9
