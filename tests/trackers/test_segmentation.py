import numpy as np
import pytest

import gputrack
from gputrack.evaluation.metrics import jaccard

Y, X = np.indices((81, 97))
ELLIPSE = np.hypot((X - 50) / 1.3, Y - 38) < 24
PICTURE = np.where(ELLIPSE, 180, 70).astype(np.uint8)


@pytest.mark.parametrize("model", ["drlse", "gac", "chan-vese"])
def test_each_model_finds_an_ellipse_from_a_loose_box(model):
    mask = gputrack.segment(PICTURE, box=(10, 6, 80, 66), model=model, device="cpu")
    assert jaccard(mask, ELLIPSE) > 0.85
    for picture in (PICTURE / 255, PICTURE * np.uint16(16), np.dstack([PICTURE] * 3)):
        assert jaccard(gputrack.segment(picture, box=(10, 6, 80, 66), model=model, device="cpu"), mask) > 0.98


@pytest.mark.parametrize("model", ["drlse", "gac", "chan-vese"])
def test_a_box_that_fills_the_picture_still_shrinks(model):
    assert jaccard(gputrack.segment(PICTURE, box=(-5, -5, 200, 200), model=model, device="cpu"), ELLIPSE) > 0.85


def test_chan_vese_grows_from_inside_through_noise(cuda, rng):
    noisy, seed = PICTURE + rng.normal(0, 20, X.shape), np.hypot(X - 50, Y - 38) < 15
    for device in ("cpu", cuda):
        assert jaccard(gputrack.segment(noisy, mask=seed, model="chan-vese", device=device), ELLIPSE) > 0.95


@pytest.mark.parametrize(("options", "message"), [({"box": (0, 0, 9, 9), "model": "snake"}, "model"), ({}, "neither")])
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        gputrack.segment(PICTURE, device="cpu", **options)
