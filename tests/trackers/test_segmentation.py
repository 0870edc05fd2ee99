import numpy as np
import pytest
from scipy import ndimage

import gputrack
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.segmentation import MODELS

Y, X = np.indices((81, 97))
ELLIPSE = np.hypot((X - 50) / 1.3, Y - 38) < 24
PICTURE = np.where(ELLIPSE, 180, 70).astype(np.uint8)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_finds_an_ellipse_from_a_loose_box(model):
    mask = gputrack.segment(PICTURE, box=(10, 6, 80, 66), model=model, device="cpu")
    assert jaccard(mask, ELLIPSE) > 0.85
    for picture in (PICTURE / 255, PICTURE * np.uint16(16), np.dstack([PICTURE] * 3)):
        assert jaccard(gputrack.segment(picture, box=(10, 6, 80, 66), model=model, device="cpu"), mask) > 0.98


@pytest.mark.parametrize("model", MODELS)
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


def nuclei(rng, blur, noise, gap):
    """A row of ellipses, ``gap`` pixels apart, from 15 to 200 grey levels above the background; and their masks."""
    y, x = np.indices((70, 330))
    picture, masks, left = np.full(x.shape, 30.0), [], 14
    for contrast in rng.permutation([15, 25, 40, 70, 120, 200]):
        across, down = rng.uniform(7, 15, 2)
        masks.append(np.hypot((x - left - across) / across, (y - rng.uniform(30, 40)) / down) < 1)
        picture += contrast * masks[-1]
        left += 2 * across + gap
    return ndimage.gaussian_filter(picture, blur) + rng.normal(0, noise, x.shape), masks


@pytest.mark.parametrize(("blur", "noise", "gap"), [(1, 8, 25), (2, 6, 25), (3, 4, 25), (2, 5, 9)])
@pytest.mark.parametrize("sign", [1, -1], ids=["bright", "dark"])
@pytest.mark.parametrize("seed", range(3))
def test_the_default_finds_every_soft_noisy_nucleus_from_a_loose_box(seed, sign, blur, noise, gap):
    picture, masks = nuclei(np.random.default_rng(seed), blur, noise, gap)
    for truth in masks:
        rows, columns = np.nonzero(truth)
        box = columns.min() - 5, rows.min() - 5, np.ptp(columns) + 11, np.ptp(rows) + 11
        assert jaccard(gputrack.segment(sign * picture, box=box, device="cpu"), truth) > 0.75


def test_the_default_leaves_out_a_neighbour_that_touches():
    own, other = np.hypot(X - 35, Y - 40) < 14, np.hypot(X - 64, Y - 40) < 14
    picture = ndimage.gaussian_filter(30 + 80.0 * own + 140 * other, 2)
    found = gputrack.segment(picture, box=(14, 19, 43, 43), device="cpu")
    assert jaccard(found, own) > 0.85 and (found & other).sum() < 5


def test_the_default_takes_a_two_tone_object_whole():
    picture = np.where(ELLIPSE, np.where(X < 50, 40, 210), 125).astype(np.uint8)
    assert jaccard(gputrack.segment(picture, box=(10, 6, 80, 66), device="cpu"), ELLIPSE) > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (30, 30), (1, 1, 1), (9, 9, 9)])
def test_a_flat_or_tiny_image_gives_a_mask_of_its_shape(shape):
    assert gputrack.segment(np.zeros(shape), mask=np.ones(shape, bool), ndim=len(shape), device="cpu").shape == shape


def ball(rng):
    """Round at a spacing of (2, 1, 1)."""
    z, y, x = np.indices((24, 45, 47))
    inside = np.sqrt((2 * z - 23) ** 2 + (y - 22) ** 2 + (x - 24) ** 2) < 15
    return (300 + 900 * inside + rng.normal(0, 15, x.shape)).astype(np.uint16), inside


@pytest.mark.parametrize("model", MODELS)
def test_each_model_finds_a_ball_in_a_volume_whatever_the_unit_of_its_spacing(rng, model):
    volume, inside = ball(rng)
    options = {"model": model, "ndim": 3, "device": "cpu"}
    found = gputrack.segment(volume, box=(5, 3, 2, 39, 39, 20), spacing=(2, 1, 1), **options)
    least = 0.6 if model in ("drlse", "gac") else 0.85  # those stop about two voxels before a strong edge
    assert (found & inside).sum() > least * (found | inside).sum()
    start = np.zeros_like(inside)
    start[2:22, 3:42, 5:44] = True
    np.testing.assert_array_equal(gputrack.segment(volume, mask=start, spacing=(0.5, 0.25, 0.25), **options), found)


def test_a_volume_is_segmented_alike_on_cuda(cuda, rng):
    volume, options = ball(rng)[0], {"box": (5, 3, 2, 39, 39, 20), "ndim": 3, "iterations": 8}
    ours, expected = (gputrack.segment(volume, device=device, **options) for device in (cuda, "cpu"))
    assert (ours != expected).sum() < 0.01 * expected.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": (0, 0, 3, 3)}, "x, y, z"),
        ({"box": (9, 0, 0, 3, 3, 3)}, "no voxel"),
        ({"mask": np.ones((4, 5))}, "volume's shape"),
        ({"mask": np.ones((3, 4, 5)), "channels": 0}, "channels"),
    ],
)
def test_bad_input_for_a_volume_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        gputrack.segment(np.zeros((3, 4, 5)), ndim=3, device="cpu", **options)
