import cv2
import numpy as np
import pytest
from PIL import Image

from gputrack.ops.warp import warp_patches
from tests.oracles import warp as oracle
from tests.oracles.subspace import reconstruction_error


def random_affines(rng, count):
    """Some patches lie inside a 37x29 image, some across its border and some outside."""
    return rng.normal(size=(count, 2, 3)) * (0.6, 0.6, 15) + (0, 0, 15)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (np.uint8, (29, 37)),
        (np.uint8, (29, 37, 3)),
        (np.uint16, (29, 37, 4)),
        (np.float64, (29, 37, 2)),
        (np.int32, (29, 37, 11)),
        (np.uint8, (1, 37, 1)),
        (np.uint8, (1, 1)),
    ],
)
@pytest.mark.parametrize("size", [(32, 32), (7, 5), (1, 1)])
def test_matches_the_equation(device, rng, dtype, shape, size):
    image, affines = rng.uniform(0, 255, shape).astype(dtype), random_affines(rng, 9)
    patches = warp_patches(image, affines, size, device=device)
    assert patches.dtype == np.float32
    np.testing.assert_allclose(patches, oracle.warp_patches(image, affines, size), atol=5e-3)


def test_matches_opencv(device, rng):
    image, affines = cv2.blur(rng.uniform(0, 255, (29, 37)).astype(np.float32), (5, 5)), random_affines(rng, 6)
    options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    expected = [cv2.warpAffine(image, affine, (20, 12), **options) for affine in affines]
    # OpenCV 4 rounds positions to 1/32 pixel.
    np.testing.assert_allclose(warp_patches(image, affines, (12, 20), device=device), expected, atol=1.5)


def test_huge_affines_stay_inside_the_image(device, rng):
    image = rng.uniform(1, 2, (6, 7)).astype(np.float32)
    patches = warp_patches(image, [[[3e38, -3e38, 0], [1e20, 0, -1e30]]], device=device)
    assert 1 <= patches.min() <= patches.max() <= 2


def test_takes_no_affines_views_and_pil_images(device, rng):
    image, affines = rng.integers(0, 256, (29, 37), np.uint8), random_affines(rng, 2)
    assert warp_patches(image, np.empty((0, 2, 3)), device=device).shape == (0, 32, 32)
    expected = warp_patches(image, affines, device=device)
    for same in (Image.fromarray(image), np.asfortranarray(image)):
        np.testing.assert_array_equal(warp_patches(same, affines, device=device), expected)


@pytest.mark.parametrize(
    ("image", "affines", "size", "message"),
    [
        (np.zeros(5), np.zeros((1, 2, 3)), (4, 4), "image must"),
        (np.zeros((0, 5)), np.zeros((1, 2, 3)), (4, 4), "image must"),
        (np.zeros((5, 5)), np.zeros((2, 3)), (4, 4), "affines must"),
        (np.zeros((5, 5)), np.full((1, 2, 3), np.nan), (4, 4), "affines holds NaN"),
        (np.zeros((5, 5)), np.zeros((1, 2, 3)), (4, 0), "size must"),
        (np.zeros((5, 5)), np.zeros((1, 2, 3)), 4, "size must"),
        (np.zeros((5, 5)), np.zeros((999, 2, 3)), (8000, 8000), "several calls"),
    ],
)
def test_bad_input_is_refused(image, affines, size, message):
    with pytest.raises(ValueError, match=message):
        warp_patches(image, affines, size, device="cpu")


@pytest.mark.parametrize(("cues", "count", "rank"), [(1, 1, 16), (2, 13, 16), (3, 7, 5)])
def test_fused_errors_are_the_residuals_of_the_patches(device, rng, cues, count, rank):
    maps, affines = rng.random((29, 37, cues)), random_affines(rng, count)
    patches = oracle.warp_patches(maps, affines, (32, 32)).reshape(count, -1, cues)
    models = rng.random((cues, 1 + rank, 1024))
    models[:, 1] = patches[-1].T - 0.9 * models[:, 0]
    models[:, 1:] = np.linalg.qr(models[:, 1:].mT)[0].mT
    errors = device.empty((cues, count))
    device.warp.patch_errors(device.upload(maps), device.upload(affines.reshape(-1, 6)), device.upload(models), errors)
    expected = [reconstruction_error(patches[..., cue], model[0], model[1:]) for cue, model in enumerate(models)]
    np.testing.assert_allclose(device.download(errors), expected, atol=2e-3)


def test_out_takes_the_patches(device, rng):
    image, affines = rng.random((9, 11, 3), np.float32), rng.normal(size=(4, 2, 3))
    out = np.full((4, 5, 7, 3), np.nan, np.float32)
    assert warp_patches(image, affines, (5, 7), out=out, device=device) is out
    np.testing.assert_array_equal(out, warp_patches(image, affines, (5, 7), device=device))


@pytest.mark.parametrize("device", ["auto", "cuda:1", "cpu"])
def test_out_may_be_on_a_gpu(cupy, rng, device):
    image, affines = rng.random((9, 11), np.float32), rng.normal(size=(4, 2, 3))
    out = cupy.asarray(np.zeros((4, 5, 7), np.float32))
    assert warp_patches(cupy.asarray(image), affines, (5, 7), out=out, device=device) is out
    np.testing.assert_allclose(out.get(), warp_patches(image, affines, (5, 7), device="cpu"), atol=1e-5)


def test_an_unfit_out_is_refused():
    image = np.zeros((4, 4), np.float32)
    strided, read_only = np.zeros((1, 4, 8), np.float32)[:, :, ::2], np.broadcast_to(image.copy(), (1, 4, 4))
    for out in (np.zeros((1, 4, 4)), image.copy(), strided, read_only, image[None], [0.0]):
        with pytest.raises((ValueError, TypeError), match="out must be"):
            warp_patches(image, np.eye(2, 3)[None], (4, 4), out=out, device="cpu")
