"""The batched engines: what a frame costs a GPU, and that objects do not disturb each other."""

import cv2
import numpy as np
import pytest

import gputrack
from gputrack.evaluation.discs import discs_clip
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.outline import board
from gputrack.trackers.outline.sizes import SIDES
from tests.emulator import emulated_gpu

MOST_LAUNCHES = 45


def steady_frames(tracker, gpu, clip, first=2):
    """What each frame from ``first`` on asks of the device."""
    multi, calls = gputrack.MultiTracker(tracker), []
    multi.init(clip.frames[0], labels=clip.labels[0])
    for frame in clip.frames[1:]:
        gpu.runtime.calls.clear()
        assert all(estimate.found for estimate in multi.update(frame).values())
        calls.append(gpu.runtime.calls.copy())
    return calls[first - 1 :]


def assert_is_cheap(calls, sizes=1):
    assert calls["launch"] <= MOST_LAUNCHES * sizes and calls["replay"] == 2
    assert (calls["wait"], calls["capture"], calls["allocation"]) == (1, 0, 0)


@pytest.mark.parametrize("objects", [1, 5])
def test_a_steady_frame_costs_the_same_for_any_number_of_outlines(objects):
    gpu = emulated_gpu()
    for calls in steady_frames(gputrack.DGACM(device=gpu), gpu, discs_clip(4, (110, 170), objects).in_memory()):
        assert_is_cheap(calls)


def test_a_steady_frame_with_every_working_size():
    gpu, clip = emulated_gpu(), discs_clip(3, (130, 400), 3, size=(20, 45, 90)).in_memory()
    (calls,) = steady_frames(gputrack.DGACM(device=gpu), gpu, clip)
    assert_is_cheap(calls, len(SIDES))
    assert calls["launch"] > 2 * MOST_LAUNCHES


def test_the_largest_working_size_keeps_within_the_launches():
    gpu, clip = emulated_gpu(), discs_clip(3, (130, 300), 2, size=90).in_memory()
    assert_is_cheap(*steady_frames(gputrack.DGACM(device=gpu), gpu, clip))


@pytest.mark.parametrize("objects", [1, 3])
def test_a_steady_frame_costs_the_same_for_any_number_of_boxes(objects):
    gpu = emulated_gpu()
    for calls in steady_frames(gputrack.BoxTracker(device=gpu), gpu, discs_clip(7, (60, 170), objects).in_memory()):
        assert_is_cheap(calls)


@pytest.mark.parametrize("kind", [gputrack.DGACM, gputrack.BoxTracker])
def test_an_object_goes_as_it_would_alone_while_others_come_and_go(kind):
    clip = discs_clip(14, (240, 700), 8, size=(25, 50, 25, 90, 25, 25, 25, 25)).in_memory()
    later = {number: {id_: clip.labels[number] == id_} for number, id_ in enumerate((2, 4, 5, 6, 7, 8), 2)}
    first = {id_: clip.labels[0] == id_ for id_ in (1, 3)}
    tracks = gputrack.MultiTracker(kind(device="cpu")).track(
        clip.frames, masks=first, corrections=later, removals={5: [1], 9: [2]}
    )
    alone = gputrack.MultiTracker(kind(device="cpu")).track(clip.frames, masks={3: first[3]})
    np.testing.assert_array_equal(tracks[3].boxes, alone[3].boxes)
    np.testing.assert_array_equal(tracks[3].scores, alone[3].scores)
    assert all(jaccard(tracks[id_].masks[-1], clip.labels[-1] == id_) > 0.6 for id_ in range(3, 9))


def test_hundreds_of_small_objects():
    clip = discs_clip(6, (600, 800), 150).in_memory()
    tracks = gputrack.MultiTracker(device="cpu").track(clip.frames, labels=clip.labels[0])
    assert min(jaccard(track.masks[-1], clip.labels[-1] == id_) for id_, track in tracks.items()) > 0.85


@pytest.mark.parametrize("growth", [1.02, 1 / 1.02], ids=["growing", "shrinking"])
def test_a_target_is_kept_through_every_working_size(growth):
    still = moving_clip(1, (300, 300), size=60)
    x, y, w, h = still.boxes[0]
    scales = (0.3 if growth > 1 else 1.7) * growth ** np.arange(100)
    matrices = [np.array([[s, 0, 150 - s * (x + w / 2)], [0, s, 150 - s * (y + h / 2)]]) for s in scales]
    frames, masks = (
        [cv2.warpAffine(image, matrix, (300, 300), borderMode=border) for matrix in matrices]
        for image, border in ((still.frames[0], cv2.BORDER_REPLICATE), (still.masks[0] * np.uint8(255), 0))
    )
    session, sizes = gputrack.DGACM(device="cpu").session(), set()
    session.add(mask=masks[0])
    for frame, mask in zip(frames, masks, strict=True):
        estimate = session.step(frame)[1]
        assert jaccard(estimate.mask, mask > 127) > 0.85 and estimate.score > 0.6
        sizes |= session.engine._roster.stretches.keys()
    assert len(sizes) == len(SIDES)


def test_a_mark_takes_its_pixels_from_a_followed_object_and_two_marks_share_none():
    clip = moving_clip(4).in_memory()
    x, y, w, h = clip.boxes[2].astype(int)
    half = clip.masks[2] & (np.arange(320) < x + w // 2)
    marks = {2: {2: half, 3: half & (np.arange(240)[:, None] < y + h // 2)}}
    tracks = gputrack.MultiTracker(device="cpu").track(clip.frames, masks=[clip.masks[0]], corrections=marks)
    np.testing.assert_array_equal(tracks[2].masks[2], half)
    assert not tracks[3].found[2] and jaccard(tracks[1].masks[2], clip.masks[2] & ~half) > 0.85
    assert np.sum([track.masks for track in tracks.values()], 0).max() == 1


def test_a_resting_object_keeps_its_outline_until_another_comes_up_to_it():
    ground = moving_clip(1, (80, 200), size=8, noise=0).frames[0] // 2
    frames, masks = [], []
    for time in range(22):
        labels = cv2.circle(
            cv2.circle(np.zeros((80, 200), np.uint8), (140, 40), 16, 1, -1), (40 + 4 * time, 40), 16, 2, -1
        )
        frames.append(np.choose(labels[..., None], [ground, (250, 40, 40), (40, 40, 250)]).astype(np.uint8))
        masks.append(labels)
    tracks = gputrack.MultiTracker(device="cpu").track(frames, labels=masks[0])
    assert all(estimate.outline is tracks[1][0].outline for estimate in tracks[1][:8])
    assert not (np.asarray(tracks[1].masks) & np.asarray(tracks[2].masks)).any()
    assert all(jaccard(tracks[id_].masks[-1], masks[-1] == id_) > 0.85 for id_ in (1, 2))


def test_several_objects_agree_on_cuda(cuda):
    clip = moving_clip(4, (70, 90), objects=3, size=24, speed=2).in_memory()
    on_cpu, on_cuda = (
        gputrack.MultiTracker(device=each).track(clip.frames, labels=clip.labels[0]) for each in ("cpu", cuda)
    )
    assert all(jaccard(np.asarray(on_cpu[id_].masks), np.asarray(on_cuda[id_].masks)) > 0.95 for id_ in (1, 2, 3))


def test_buffers_that_fill_up_and_contests_that_run_out_change_nothing(cuda, monkeypatch):
    clip = moving_clip(4, (40, 50), objects=2, size=22, speed=2).in_memory()

    def masks():
        tracks = gputrack.MultiTracker(device=cuda).track(clip.frames, labels=clip.labels[0])
        return [np.asarray(track.masks) for track in tracks.values()]

    expected = masks()
    for name, value in {"_LEAST_RUNS": 4, "_RUNS_PER_OBJECT": 1, "LAST_CONTEST": 2}.items():
        monkeypatch.setattr(board, name, value)
    np.testing.assert_array_equal(masks(), expected)


def test_more_runs_than_were_fetched_are_fetched_too(cuda, rng):
    session, frame = gputrack.DGACM(device=cuda).session(), np.zeros((100, 100), np.uint8)
    session.add(mask=np.eye(100, dtype=bool) & (np.arange(100) < 20))
    session.step(frame)
    session.correct(1, mask=(speckled := rng.random((100, 100)) < 0.5))
    np.testing.assert_array_equal(session.step(frame)[1].mask, speckled)
