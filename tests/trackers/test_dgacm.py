"""The default mask tracker, and the interface that both kinds of DGACM keep."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import gputrack
from gputrack.evaluation import alterations
from gputrack.evaluation.clip import Clip
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard

CLIP = moving_clip(40, pan=1).in_memory()
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


def follow(clip, device="cpu", **hint):
    return gputrack.DGACM(device=device).track(clip.frames, **(hint or {"mask": clip.masks[0]}))


def overlaps(track, clip):
    return np.array([jaccard(*pair) for pair in zip(track.masks, clip.masks, strict=True)])


@pytest.mark.parametrize(
    "hint", [{"mask": CLIP.masks[0]}, {"box": CLIP.boxes[0]}, {"box": None}], ids=["mask", "box", "nothing"]
)
def test_follows_an_outline_under_a_moving_camera(hint):
    track = follow(CLIP, **hint)
    scores = overlaps(track, CLIP)
    assert scores[0] > 0.85 and scores[1:].min() > 0.93 and track.scores.min() > 0.6


@pytest.mark.parametrize(
    "alter",
    [
        alterations.grey,
        alterations.low_contrast,
        alterations.shadow,
        lambda clip: alterations.exposure_step(alterations.grey(clip)),
        lambda clip: alterations.flicker(alterations.low_contrast(clip)),
        lambda clip: alterations.bleaching(alterations.low_contrast(clip)),
    ],
    ids=["grey", "low contrast", "shadow", "exposure step", "flicker", "bleaching"],
)
def test_lab_footage(alter):
    assert overlaps(follow(alter(CLIP)), CLIP)[-10:].mean() > 0.85


@pytest.mark.parametrize(("size", "least"), [(8, 0.7), (230, 0.97)])
def test_tiny_and_huge_targets(size, least):
    clip = moving_clip(30, size=size, seed=6)
    assert overlaps(follow(clip, box=clip.boxes[0]), clip)[1:].mean() > least


def test_a_large_target_is_outlined_finer_than_the_working_window():
    clip = moving_clip(3, (1080, 1920), size=800, speed=0.2).in_memory()
    wrong = follow(clip).masks[-1] != clip.masks[-1]
    assert wrong.sum() < 0.5 * np.pi * 800  # under half a pixel along the edge, where a working pixel is 6


def test_noise_does_not_wear_a_still_mask_away(rng):
    grey = alterations.grey(CLIP).frames[0]
    frames = ((grey + rng.normal(0, 6, grey.shape)).clip(0, 255).astype(np.uint8) for _ in range(150))
    assert jaccard(gputrack.DGACM(device="cpu").track(frames, mask=CLIP.masks[0]).masks[-1], CLIP.masks[0]) > 0.97


def test_a_look_alike_that_touches_is_not_kept():
    clip = moving_clip(80, objects=2, lookalikes=True).in_memory()
    assert overlaps(follow(clip), clip)[-5:].min() > 0.9


def test_two_look_alikes_keep_their_ids_and_share_no_pixel():
    clip = moving_clip(60, objects=2, lookalikes=True, seed=1).in_memory()
    tracks = gputrack.MultiTracker(device="cpu").track(clip.frames, labels=clip.labels[0])
    assert not (np.asarray(tracks[1].masks) & np.asarray(tracks[2].masks)).any()
    assert all(overlaps(tracks[id_], clip.following(id_)).min() > 0.8 for id_ in (1, 2))


@pytest.mark.parametrize(("first", "ids"), [(0, [1]), (62, [1, 2])], ids=["far", "near and tracked"])
def test_a_lost_object_does_not_take_its_look_alike(first, ids):
    clip = moving_clip(200, objects=2, lookalikes=True, size=36)[first : first + 16]
    covered, masks = alterations.painted_over(clip, 4, 8), {id_: clip.labels[0] == id_ for id_ in ids}
    tracks = gputrack.MultiTracker(device="cpu").track(covered.frames, masks=masks)
    assert not tracks[1].found[4:12].any()
    assert overlaps(tracks[1], clip)[-1] > 0.9


def test_a_covered_target_is_lost_and_then_found():
    track = follow(alterations.painted_over(CLIP, 15))
    assert track.found.tolist() == [True] * 15 + [False] * 10 + [True] * 15
    assert not track.masks[20].any() and np.isnan(track.boxes[20]).all() and track.scores[20] == 0
    assert overlaps(track, CLIP)[26:].min() > 0.9


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_frame_loses_the_target_and_harms_nothing(level):
    frames = CLIP.frames[:6] + [np.full_like(CLIP.frames[0], level)] * 4 + CLIP.frames[10:14]
    track = follow(replace(CLIP, frames=frames))
    assert not track.found[6:10].any() and jaccard(track.masks[-1], CLIP.masks[13]) > 0.9


def test_a_target_is_found_elsewhere_after_a_cut():
    elsewhere = [np.roll(frame, (-60, 130), (0, 1)) for frame in CLIP.frames[10:16]]
    other_scene = list(moving_clip(4, seed=9, hue=0.6).frames)
    track = follow(replace(CLIP, frames=CLIP.frames[:10] + other_scene + elsewhere))
    assert not track.found[10:14].any()
    assert jaccard(track.masks[-1], np.roll(CLIP.masks[15], (-60, 130), (0, 1))) > 0.9


def test_a_target_that_leaves_is_lost_until_it_returns():
    wide, shifts = moving_clip(1, (160, 640), size=50), [*range(0, 161, 8), *range(160, -1, -8)]
    left = int(wide.boxes[0][0]) - 60
    frames, masks = (
        [image[:, left + shift :][:, :180] for shift in shifts] for image in (wide.frames[0], wide.masks[0])
    )
    track = gputrack.DGACM(device="cpu").track(frames, mask=masks[0])
    assert not masks[18].any() and not track.found[18:24].any()
    assert jaccard(track.masks[-1], masks[-1]) > 0.9


@both_presets
@pytest.mark.parametrize("kind", ["mask", "box"])
def test_a_correction_wins_and_is_learned_from(preset, kind):
    clip = moving_clip(12, objects=2, size=60).in_memory()
    other = clip.following(2)
    correction = other.masks[5] if kind == "mask" else other.boxes[5]
    track = gputrack.DGACM(preset, device="cpu").track(clip.frames, mask=clip.masks[0], corrections={5: correction})
    scores = overlaps(track, other)
    assert scores[0] == 0 and scores[5] > (0.999 if kind == "mask" else 0.8) and scores[-1] > 0.6


def plain_disc(speed, rng, noise=5):
    y, x = np.indices((90, 60 + 20 * speed))
    masks = np.array([np.hypot(x - 30 - speed * time, y - 40) < 13 for time in range(20)])
    return Clip("disc", list((60 + 120 * masks + rng.normal(0, noise, masks.shape)).astype(np.uint8)), list(masks))


def test_with_no_hint_an_object_with_no_texture_is_found(rng):
    clip = plain_disc(2, rng)
    assert overlaps(follow(clip, box=None), clip).min() > 0.95


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize("speed", [0, 2])
def test_a_target_that_vanishes_from_a_plain_background_is_lost(rng, speed, noise):
    clip = plain_disc(speed, rng, noise)
    clip.frames[6:12] = [(60 + rng.normal(0, noise, frame.shape)).astype(np.uint8) for frame in clip.frames[6:12]]
    assert follow(clip).found.tolist() == [True] * 6 + [False] * 6 + [True] * 8


def test_a_target_that_outruns_its_window_is_kept(rng):
    clip = plain_disc(36, rng)
    assert np.median(overlaps(track := follow(clip), clip)) > 0.95 and track.found.all()


@pytest.mark.parametrize("pan", [0, 3])
def test_with_no_hint_a_scene_in_which_nothing_moves_is_refused(pan, rng):
    scene = moving_clip(1, (200, 400), noise=0).frames[0]
    frames = [scene[:, pan * t :][:, :300] + rng.normal(0, 3, (200, 300, 3)) for t in range(20)]
    for given in (frames, frames[:1]):
        with pytest.raises(ValueError, match=r"nothing moves.*box or a mask"):
            gputrack.DGACM(device="cpu").track(given)


@both_presets
def test_results_repeat_in_any_form_or_thread_and_inputs_stay_as_they_were(preset):
    frames = np.asarray(CLIP.frames[:6])
    frames.flags.writeable = False
    forms = [frames, frames, frames[..., ::-1].copy()[..., ::-1], frames / 255, frames * np.uint16(16)]
    with ThreadPoolExecutor() as threads:
        tracks = threads.map(lambda form: gputrack.DGACM(preset, device="cpu").track(form, box=CLIP.boxes[0]), forms)
    first, *same, floats, twelve_bit = (np.asarray(track.masks) for track in tracks)
    assert all(np.array_equal(first, masks) for masks in same)
    assert min(jaccard(first, floats), jaccard(first, twelve_bit)) > 0.97


def test_a_reused_frame_buffer_gives_the_same_track():
    tracker, buffer = gputrack.DGACM(device="cpu"), CLIP.frames[0].copy()
    tracker.init(buffer, box=CLIP.boxes[0])
    for frame in CLIP.frames[1:6]:
        buffer[:] = frame
        last = tracker.update(buffer)
    np.testing.assert_array_equal(last.mask, follow(CLIP[:6], box=CLIP.boxes[0]).masks[-1])


def test_a_featureless_box_stays_as_it_was_marked():
    track = gputrack.DGACM(device="cpu").track(np.full((9, 100, 120), 90, np.uint8), box=(30, 30, 40, 30))
    assert abs(track.boxes - (30, 30, 40, 30)).max() <= 1


@both_presets
@pytest.mark.parametrize("box", [(3, 2, 1, 1), (2.2, 1.3, 0.2, 0.3), (-9, -9, 9999, 9999), (4, -3, 20, 7)])
@pytest.mark.parametrize("shape", [(5, 7), (90, 120), (6, 5000)])
@pytest.mark.parametrize("noise", [0, 60])
def test_any_valid_box_starts_a_tracker(preset, box, shape, noise, rng):
    track = gputrack.DGACM(preset, device="cpu").track(rng.uniform(90, 90 + noise, (4, *shape)), box=box)
    assert len(track) == 4 and track.found[0] and ((track.scores >= 0) & (track.scores <= 1)).all()


@pytest.mark.parametrize(
    ("frames", "hint", "message"),
    [
        ([], {"box": (0, 0, 5, 5)}, "no frames|empty"),
        ([CLIP.frames[0], CLIP.frames[1][:100]], {"box": (0, 0, 5, 5)}, "one size"),
        (CLIP.frames, {"mask": np.zeros((240, 320))}, "mask is empty"),
        (CLIP.frames, {"mask": np.ones((24, 32))}, "frame's shape"),
        (CLIP.frames, {"box": (320, 0, 5, 5)}, "outside the 320x240 frame"),
        (CLIP.frames, {"box": (0, 0, np.nan, 5)}, "NaN"),
        (CLIP.frames, {"box": (0, 0, 5, 5), "mask": CLIP.masks[0]}, "both"),
    ],
)
def test_bad_input_is_named(frames, hint, message):
    with pytest.raises(ValueError, match=message):
        gputrack.DGACM(device="cpu").track(frames, **hint)


@pytest.mark.parametrize("alter", [lambda clip: clip, alterations.low_contrast], ids=["colour", "16-bit grey"])
def test_the_whole_tracker_agrees_on_cuda(cuda, alter):
    clip = alter(moving_clip(5, (50, 61), size=22)).in_memory()
    on_cpu, on_cuda = (follow(clip, device, box=clip.boxes[0]) for device in ("cpu", cuda))
    assert overlaps(on_cpu, clip)[-1] > 0.7 and jaccard(on_cpu.masks[-1], on_cuda.masks[-1]) > 0.95


def test_the_cpu_never_imports_cupy(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    program = "import gputrack, numpy; gputrack.DGACM(device='cpu').track(numpy.eye(40)[None], box=(9, 9, 9, 9))"
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0
    assert subprocess.run([sys.executable, "-c", program.replace("cpu", "auto")], cwd=tmp_path).returncode == 1
