"""BoxTracker, and the behaviour that all three box trackers share."""

import cv2
import numpy as np
import pytest

from gputrack.evaluation import alterations
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import box_overlaps
from gputrack.trackers.box_tracker import BoxTracker
from gputrack.trackers.ivt import IVT, MIVT

every_tracker = pytest.mark.parametrize("kind", [BoxTracker, MIVT, IVT])


@pytest.fixture(scope="module")
def clip():
    return moving_clip(50, seed=2).in_memory()


def texture(seed, shape, sigma=2.5):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(*shape, 3)), (0, 0), sigma)
    return (128 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def card_clip(places, angles=None, scales=None):
    """A textured 40x40 card with its centre at each place, and its boxes before rotation."""
    card, ground, frames, boxes = texture(1, (40, 40)), texture(2, (160, 240)) // 2, [], []
    for (x, y), angle, scale in zip(places, angles or [0] * len(places), scales or [1] * len(places), strict=True):
        matrix = cv2.getRotationMatrix2D((19.5, 19.5), angle, scale) + np.array([[0, 0, x - 20], [0, 0, y - 20]])
        frames.append(cv2.warpAffine(card, matrix, (240, 160), ground.copy(), borderMode=cv2.BORDER_TRANSPARENT))
        boxes.append((x - 20 * scale, y - 20 * scale, 40 * scale, 40 * scale))
    return frames, np.array(boxes)


@every_tracker
def test_follows_a_creature(kind, clip):
    track = kind(device="cpu").track(clip.frames, box=clip.boxes[0])
    np.testing.assert_allclose(track.boxes[0], clip.boxes[0])
    assert box_overlaps(track.boxes, clip.boxes).min() > 0.55
    assert 0.4 < track.scores.min() <= track.scores.max() <= 1


@every_tracker
def test_cuda_agrees_with_the_cpu(kind, cuda, clip):
    frames, box, options = clip.frames[:7], clip.boxes[0], {} if kind is BoxTracker else {"particles": 50}
    expected, track = (kind(device=device, **options).track(frames, box=box) for device in ("cpu", cuda))
    np.testing.assert_allclose(track.boxes, expected.boxes, atol=0.5)
    np.testing.assert_allclose(track.scores, expected.scores, atol=0.02)


@every_tracker
def test_a_seed_repeats_and_pixel_types_agree(kind, clip):
    frames = np.asarray(clip.frames[:8])
    first, again, wide, real = (
        kind(device="cpu").track(video, box=clip.boxes[0]).boxes
        for video in (frames, frames, frames * np.uint16(257), frames / 255)
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose([wide, real], [first, first], atol=0.5)


@every_tracker
@pytest.mark.parametrize("event", ["cover", "cut"])
def test_says_lost_while_the_target_is_gone_and_then_resumes(kind, clip, event):
    frames = list(alterations.painted_over(clip, 20, 8).frames)
    if event == "cut":
        frames[20:28] = [texture(3, frames[0].shape[:2])] * 8
    track = kind(device="cpu").track(frames, box=clip.boxes[0])
    assert track.found[:20].all() and not track.found[20:28].any()
    assert np.isnan(track.boxes[20:28]).all() and not track[20].mask.any()
    assert track.scores[20:28].max() < track.scores[:20].min()
    assert box_overlaps(track.boxes[32:], clip.boxes[32:]).min() > 0.5


@every_tracker
def test_finds_a_target_that_leaves_and_returns_elsewhere(kind):
    frames, boxes = card_clip([(x, 50) for x in range(60, -50, -4)] + [(170, 110)] * 20)
    track = kind(device="cpu").track(frames, box=boxes[0])
    assert not track.found[21:28].any()
    assert box_overlaps(track.boxes[-3:], boxes[-3:]).min() > 0.6


@every_tracker
def test_a_correction_wins_and_is_followed(kind):
    clip = moving_clip(20, objects=2, seed=1).in_memory()
    other, tracker = clip.following(2), kind(device="cpu")
    tracker.init(clip.frames[0], mask=clip.masks[0])
    for frame in clip.frames[1:8]:
        tracker.update(frame)
    np.testing.assert_allclose(tracker.update(clip.frames[8], box=other.boxes[8]).box, other.boxes[8])
    boxes = np.array([tracker.update(frame).box for frame in clip.frames[9:]])
    assert box_overlaps(boxes, other.boxes[9:]).min() > 0.55


@every_tracker
@pytest.mark.parametrize("box", [(10, 12, 20, 15), (31, 5, 1, 1), (0, 0, 64, 48), (0, 20, 64, 0.2), (63.5, 47.5, 9, 9)])
@pytest.mark.parametrize("flat", [True, False])
def test_any_valid_box_starts_and_is_kept_on_a_still_frame(kind, box, flat):
    frame = np.full((48, 64), 90, np.uint8) if flat else texture(0, (48, 64))
    track = kind(device="cpu").track([frame] * 7, box=box)
    assert track.found[:2].all() and np.isfinite(track.scores).all()
    assert (track.boxes[track.found, 2:] > 0).all()


@every_tracker
def test_a_one_pixel_video_is_tracked(kind):
    assert kind(device="cpu").track(np.zeros((3, 1, 1), np.uint8), box=(0, 0, 1, 1)).found.all()


@every_tracker
def test_a_large_target_tracks_as_a_small_one_does(kind, clip):
    frames = [cv2.resize(frame, None, fx=6, fy=6) for frame in clip.frames[:15]]
    track = kind(device="cpu").track(frames, box=6 * clip.boxes[0])
    assert box_overlaps(track.boxes, 6 * clip.boxes[:15]).min() > 0.65


@every_tracker
def test_tracking_allocates_no_device_memory(kind, clip, monkeypatch):
    tracker = kind(device="cpu")
    tracker.init(clip.frames[0], box=clip.boxes[0])
    for frame in clip.frames[1:7]:
        tracker.update(frame)
    for name in ("empty", "upload"):
        monkeypatch.setattr(f"gputrack.backends.cpu.CpuBackend.{name}", None)
    assert all(tracker.update(frame).found for frame in clip.frames[7:20])


def test_follows_a_full_turn_while_growing():
    frames, boxes = card_clip([(80 + t, 80) for t in range(60)], list(range(0, 360, 6)), [1.008**t for t in range(60)])
    assert box_overlaps(BoxTracker(device="cpu").track(frames, box=boxes[0]).boxes, boxes).min() > 0.8


def test_follows_a_jump_of_two_target_sizes_at_once():
    frames, boxes = card_clip([(70, 70)] * 6 + [(148, 90)] * 3)
    assert box_overlaps(BoxTracker(device="cpu").track(frames, box=boxes[0]).boxes, boxes).min() > 0.75


def test_a_cover_that_slides_over_a_resting_target_is_not_followed(rng):
    frames, cover, box = [], texture(5, (60, 52)), (100, 60, 40, 40)
    for left in range(30, 180, 2):
        frame = texture(2, (160, 240)) // 2
        frame[60:100, 100:140], frame[50:110, left : left + 52] = texture(1, (40, 40)), cover
        frames.append(cv2.add(frame, rng.integers(0, 4, frame.shape, np.uint8)))
    track = BoxTracker(device="cpu").track(frames, box=box)
    assert not track.found[32] and track.found[-1] and abs(track.boxes[track.found] - box).max() < 10


def test_a_run_of_duplicated_frames_teaches_nothing(clip):
    def scores_after(copies):
        frames = [*clip.frames[:20], *[clip.frames[20]] * copies, *clip.frames[20:30]]
        return BoxTracker(device="cpu").track(frames, box=clip.boxes[0]).scores[-10:]

    np.testing.assert_allclose(scores_after(80), scores_after(8), atol=0.02)
