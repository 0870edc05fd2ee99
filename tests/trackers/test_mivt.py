import numpy as np
import pytest

from gputrack.evaluation import alterations
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import box_overlaps
from gputrack.trackers.ivt import IVT, MIVT
from gputrack.trackers.mivt.follower import relative_sharpness


@pytest.fixture(scope="module")
def clip():
    return moving_clip(16, seed=2).in_memory()


def run(clip, kind=MIVT, device="cpu", **options):
    return kind(device=device, **options).track(clip.frames, box=clip.boxes[0])


def test_ivt_is_mivt_with_the_grey_cue(clip):
    np.testing.assert_array_equal(run(clip, IVT).boxes, run(clip, cues="grey").boxes)


def test_estimates_carry_the_state_the_corners_and_the_cue_weights(clip):
    track = run(clip)
    x, y, w, h = clip.boxes[0]
    np.testing.assert_allclose(track[0].corners + 0.5, [(x, y), (x + w, y), (x + w, y + h), (x, y + h)], atol=1e-4)
    np.testing.assert_array_equal(track[0].cue_weights, [0.5, 0.5])
    last = track[-1]
    np.testing.assert_allclose(last.corners.mean(0), last.state[:2])
    np.testing.assert_allclose(last.box[2:], 32 * last.state[2] * np.array([1, last.state[4]]))
    assert last.cue_weights.sum() == pytest.approx(1) and last.cue_weights[0] != 0.5


def test_a_lost_estimate_has_the_same_fields(clip):
    lost = run(alterations.painted_over(clip, 10, 6))[-1]
    assert np.isnan(lost.state).all() and np.isnan(lost.corners).all() and lost.cue_weights.shape == (2,)


def test_sharpness_is_the_mean_slope_away_from_the_best_particle():
    centres, errors = np.array([[0.0, 3, 0, 0], [0, 4, 2, 0]]), np.array([[1.0, 6, 5, 9], [2, 2, 0, 9]])
    np.testing.assert_allclose(relative_sharpness(errors, centres, 0), [0.75, 0.25])
    assert relative_sharpness(np.ones((2, 4)), centres, 0) is None


def test_a_users_cue_equal_to_a_built_in_one_tracks_alike(clip, cuda):
    def grey(frame):
        return frame @ np.float32([0.299, 0.587, 0.114])

    expected = run(clip[:7], cues=("edge", "grey"), particles=40).boxes
    for device in ("cpu", cuda):
        np.testing.assert_allclose(
            run(clip[:7], device=device, cues=("edge", grey), particles=40).boxes, expected, atol=0.1
        )


def test_a_blind_cue_loses_its_weight(clip):
    track = run(clip, cues=(lambda frame: np.zeros(frame.shape[:2]), "grey"))
    np.testing.assert_allclose(track[-1].cue_weights, [0, 1])
    assert box_overlaps(track.boxes, clip.boxes).min() > 0.6


@pytest.mark.parametrize(
    "cue", [lambda frame: frame, lambda frame: frame[..., 0] * np.nan, lambda frame: frame[..., 0] * 1e30]
)
def test_a_bad_cue_result_is_named(clip, cue):
    with pytest.raises(ValueError, match="the cue <lambda>"):
        run(clip, cues=[cue])


@pytest.mark.parametrize("particles", [1, 10, 20_000])
def test_takes_few_and_many_particles(clip, particles):
    assert run(clip[:2], particles=particles, deviations=(1, 1, 0, 0, 0, 0)).found.all()


@pytest.mark.parametrize(
    "options",
    [
        {"cues": ()},
        {"cues": ("gray",)},
        {"cues": None},
        {"particles": 0},
        {"particles": 10**9},
        {"deviations": (1, 2)},
        {"deviations": (-1,) * 6},
        {"temperature": 0},
        {"forget": 2},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MIVT(device="cpu", **options)
