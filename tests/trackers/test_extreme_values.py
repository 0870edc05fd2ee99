"""No finite pixel value may crash a tracker, or leave it with no idea where its target went."""

import numpy as np
import pytest

from gputrack import DGACM, IVT, MIVT, BoxTracker

TRACKERS = {
    "dgacm": DGACM,
    "paper": lambda **options: DGACM(preset="paper", **options),
    "box": BoxTracker,
    "mivt": MIVT,
    "ivt": IVT,
}
BOX = (20, 20, 24, 24)
pytestmark = pytest.mark.parametrize("make", TRACKERS.values(), ids=TRACKERS)


@pytest.fixture
def frames(rng):
    """A textured square that moves two pixels a frame, with values in 0..1."""
    frames = np.repeat(rng.uniform(0, 0.3, (1, 64, 96)), 8, axis=0)
    square = np.kron(rng.uniform(0.6, 1, (4, 4)), np.ones((6, 6)))
    for index, frame in enumerate(frames):
        frame[20:44, 20 + 2 * index : 44 + 2 * index] = square
    return frames


def assert_followed(track):
    assert track.found.all()
    np.testing.assert_allclose(track.boxes[-1], (34, 20, 24, 24), atol=4)


@pytest.mark.parametrize("filler", [-9999, np.finfo("f4").min, np.finfo("f4").max])
def test_a_no_data_border_does_not_stop_the_tracking(make, frames, filler):
    frames[:, :, :3] = filler
    assert_followed(make(device="cpu").track(frames.astype(np.float32), box=BOX))


@pytest.mark.parametrize("scale", [1e-300, 1e-40, 1e30, 1e299])
def test_values_of_any_magnitude_are_tracked(make, frames, scale):
    assert_followed(make(device="cpu").track((frames - 0.5) * scale, box=BOX))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u2"])
def test_the_largest_values_on_the_target_give_finite_results(make, frames, rng, dtype):
    limits = (np.finfo if dtype[0] == "f" else np.iinfo)(dtype)
    frames = (frames * 40).astype(dtype)
    frames[1, 30, 30], frames[2, 30, 30], frames[3], frames[4] = limits.min, limits.max, limits.max, limits.min
    frames[5] = rng.choice(np.array([limits.min, limits.max], dtype), frames[5].shape)
    for clip in (frames, frames[3:], frames[5:]):
        track = make(device="cpu").track(clip, box=BOX)
        assert np.isfinite(track.scores).all()
        assert np.isfinite(track.boxes[track.found]).all()


@pytest.mark.parametrize("limits", [(0, 1e-300), (-1.7e308, 1.7e308), (1e20, 2e20), (1e305, 1e306)])
def test_any_intensity_range_gives_finite_scores(make, frames, limits):
    assert np.isfinite(make(device="cpu", intensity_range=limits).track(frames, box=BOX).scores).all()


@pytest.mark.parametrize(
    "box", [(30, 20, 1e-8, 24), (20, 30, 24, 1e-8), (30, 30, 1e-300, 1e-300), (96 - 1e-7, 0, 9, 64)]
)
def test_a_sliver_of_a_box_is_a_pixel_wide(make, frames, box):
    track = make(device="cpu").track(frames, box=box)
    assert len(track) == len(frames)
    assert not track.found[0] or track.boxes[0, 2:].min() >= 1
