import numpy as np
import pytest
from scipy import ndimage

from tests.oracles import regions as oracle

SHAPES = [(1, 1), (7, 45), (33, 2)]


def inputs(device, rng, shape, dtype, channels, scene_channels, side):
    scale = {np.uint8: 1, np.uint16: 200, np.float32: 1 / 255}[dtype]
    pixels = (rng.uniform(0, 255, (*shape, channels)) * scale).astype(dtype)
    scene, terms = rng.integers(0, 256, (*shape, scene_channels), np.uint8), (0.9 / scale, 7, side, 0.8, 32)
    return (
        pixels,
        scene,
        terms,
        (device.upload(pixels, dtype), device.upload(scene.copy(), np.uint8), device.upload(terms)),
    )


@pytest.mark.parametrize(
    ("dtype", "channels", "scene_channels", "side"),
    [(np.uint8, 1, 1, -1), (np.uint8, 3, 1, 1), (np.uint8, 3, 3, 0), (np.uint16, 1, 1, 0), (np.float32, 3, 1, -1)],
)
def test_evidence_is_the_scaled_difference_on_one_side(device, rng, dtype, channels, scene_channels, side):
    for shape in SHAPES:
        pixels, scene, terms, buffers = inputs(device, rng, shape, dtype, channels, scene_channels, side)
        evidence = device.empty(shape, np.uint8)
        device.scene.compare(*buffers, evidence)
        np.testing.assert_allclose(device.download(evidence), oracle.evidence(pixels, scene, *terms), atol=1)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_scene_steps_towards_the_frame_only_where_it_is_quiet(device, rng, channels):
    pixels, scene, _, (on_device, learned, _) = inputs(device, rng, (9, 37), np.uint8, channels, channels, 1)
    evidence = rng.integers(0, 100, (9, 37), np.uint8)
    device.scene.learn(on_device, device.upload([1, 0, 1, 1, 0]), device.upload(evidence, np.uint8), 50, learned)
    expected = scene + np.sign(pixels.astype(int) - scene) * (evidence <= 50)[:, :, None]
    np.testing.assert_array_equal(device.download(learned), expected)


@pytest.mark.parametrize("sigma", [0.8, 3.0])
def test_smoothing_is_a_gaussian_blur(device, rng, sigma):
    for shape in SHAPES:
        image, result = rng.integers(0, 256, shape, np.uint8), device.empty(shape, np.uint8)
        device.scene.smooth(device.upload(image, np.uint8), sigma, result)
        expected = ndimage.gaussian_filter(image.astype(float), sigma, mode="nearest", radius=int(np.ceil(2 * sigma)))
        np.testing.assert_allclose(device.download(result), expected, atol=1.5)


def test_nothing_is_left_outside_the_arena(device, rng):
    image, arena = rng.integers(0, 256, (5, 61), np.uint8), rng.random((5, 61)) < 0.5
    evidence = device.upload(image.copy(), np.uint8)
    device.scene.confine(evidence, device.upload(arena * 255, np.uint8))
    np.testing.assert_array_equal(device.download(evidence), image * arena)
