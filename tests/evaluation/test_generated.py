import cv2
import numpy as np
import pytest
from scipy import ndimage

from gputrack.evaluation import alterations
from gputrack.evaluation.clip import Clip
from gputrack.evaluation.generated import blurred_clip, moving_clip
from gputrack.evaluation.metrics import jaccard


def test_the_blurred_clip_is_its_truth_blurred_by_five_pixels():
    clip = blurred_clip()
    assert (len(clip), clip.frames[0].shape) == (400, (480, 640, 3))
    for time in (0, 88, 399):
        green = 225 - 185 * ndimage.gaussian_filter(clip.masks[time].astype(float), 5)
        assert np.abs(clip.frames[time][:, :, 1] - green).max() < 2.5
    boxes = clip[::20].boxes
    assert (np.diff(boxes[:, 0] + boxes[:, 2] / 2) > 0).all()
    assert np.ptp(boxes[:, 1]) > 150


@pytest.mark.parametrize("shape", [(64, 64), (97, 211), (400, 150)])
def test_the_truth_is_where_the_creature_is_drawn(shape):
    clip = moving_clip(40, shape, pan=1.5)[::13]
    for frame, mask in zip(clip.frames, clip.masks, strict=True):
        assert (frame.shape, frame.dtype) == ((*shape, 3), np.uint8)
        assert jaccard(frame[:, :, 0] > 165, mask) > 0.9
    assert jaccard(clip.masks[0], clip.masks[1]) < 0.9


def test_a_frame_depends_only_on_the_seed_and_its_number():
    frames = np.asarray(moving_clip(4, (64, 80), seed=3).frames)
    np.testing.assert_array_equal(np.asarray(moving_clip(9, (64, 80), seed=3)[3::-1].frames), frames[::-1])
    assert (moving_clip(4, (64, 80), seed=4).frames[0] != frames[0]).mean() > 0.5


def test_size_pan_and_noise_are_as_asked():
    clip = moving_clip(2, size=30, speed=0, pan=3, noise=0)
    assert clip.masks[0].sum() == pytest.approx(np.pi * 15**2, rel=0.05)
    np.testing.assert_array_equal(clip.frames[1][:20, :-3], clip.frames[0][:20, 3:])
    first, second = moving_clip(2, speed=0, noise=4).frames
    assert (first.astype(float) - second).std() == pytest.approx(4 * 2**0.5, rel=0.05)


def pieces(labels):
    return cv2.connectedComponents(labels)[0] - 1


@pytest.mark.parametrize("seed", range(4))
def test_objects_stay_apart_but_lookalikes_touch_and_part(seed):
    assert {pieces(labels) for labels in moving_clip(200, seed=seed, objects=7).labels[::20]} == {7}
    pair = moving_clip(41, seed=seed, objects=2, lookalikes=True)
    assert [pieces(labels) for labels in pair.labels[::20]] == [2, 1, 2]
    assert pair.boxes[0, 0] < pair.following(2).boxes[0, 0]


@pytest.mark.parametrize("options", [{"length": 0}, {"shape": (4, 64)}, {"objects": 0}, {"lookalikes": True}])
def test_impossible_clips_are_refused(options):
    with pytest.raises(ValueError, match=r"length|shape|objects"):
        moving_clip(**options)


@pytest.fixture(params=[(30, 100), (30, 100, 3)])
def plain(request):
    return Clip("plain", [np.full(request.param, 100, np.uint8)] * 5, annotated_boxes=np.tile([9.0, 9, 5, 5], (5, 1)))


@pytest.mark.parametrize(
    ("alter", "levels"),
    [
        (alterations.exposure_step, [100, 100, 70, 70, 70]),
        (alterations.bleaching, [100, 80, 63, 50, 40]),
        (alterations.shadow, [100, 100, 45, 100, 100]),
    ],
)
def test_lighting_changes(plain, alter, levels):
    assert [frame[0, 50].max() for frame in alter(plain).frames] == levels


def test_alterations_compose(plain):
    frames = np.asarray(alterations.low_contrast(alterations.flicker(plain)).frames)
    assert (frames.shape, frames.dtype) == ((5, 30, 100), np.uint16)
    levels = (frames.mean((1, 2)) - 480) * 2.55
    assert 5 < np.abs(levels - 100).max() < 15.5


def test_a_painted_over_target_is_gone_from_frames_and_truth(plain):
    clip = moving_clip(6, (64, 64)).in_memory()
    covered = alterations.painted_over(clip, 2, 2)
    hidden = [False, False, True, True, False, False]
    assert [frame[:, :, 0].max() < 165 for frame in covered.frames] == hidden
    assert np.isnan(covered.boxes[:, 0]).tolist() == hidden
    assert clip.masks[2].any()
    assert np.isnan(alterations.painted_over(plain, 2, 2).boxes[:, 0]).tolist() == hidden[:5]
