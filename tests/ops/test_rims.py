import numpy as np
import pytest

from gputrack.backends.region_layout import RIM_BEYOND_FRAME, RIM_CLUTTER
from gputrack.trackers.crowd.by_rims import ray_steps, rings_round
from tests.oracles import regions as oracle

STEPS, RINGS = ray_steps(16, 20), rings_round(7.0)


def voted(device, strengths):
    buffers = device.upload(strengths, np.uint8), device.upload(STEPS, np.int32), device.upload(RINGS)
    scores, sizes = (device.empty(strengths.shape[1:], np.uint8) for _ in range(2))
    device.rims.vote(*buffers, scores, sizes)
    return scores, sizes, *buffers


@pytest.mark.parametrize("shape", [(1, 1), (9, 37)])
def test_strengths_are_correlations_along_the_rays(device, rng, shape):
    grey, profile, strengths = rng.random(shape), rng.normal(0, 0.5, 7), device.empty((16, *shape), np.uint8)
    device.rims.respond(device.upload(grey), device.upload(STEPS, np.int32), device.upload(profile), strengths)
    np.testing.assert_allclose(device.download(strengths), oracle.rim_strengths(grey, STEPS, profile), atol=0.51)


@pytest.mark.parametrize("shape", [(1, 1), (19, 35)])
def test_each_pixel_gets_its_best_ring(device, rng, shape):
    strengths = (255 * rng.random((16, *shape)) ** 4).astype(np.uint8)
    scores, sizes = map(device.download, voted(device, strengths)[:2])
    expected = oracle.ring_scores(strengths, STEPS, RINGS, RIM_BEYOND_FRAME, RIM_CLUTTER)
    np.testing.assert_allclose(scores, expected.max(axis=0), atol=0.51)
    np.testing.assert_allclose(np.take_along_axis(expected, sizes[None], 0)[0], expected.max(axis=0), atol=1e-3)


def test_touching_discs_are_each_filled_once(device):
    y, x = np.indices((33, 47))
    discs = [np.hypot(x - 13, y - 16) - 7, np.hypot(x - 30, y - 15) - 10]
    grey, strengths = np.clip(np.minimum(*discs), -1, 1), device.empty((16, 33, 47), np.uint8)
    device.rims.respond(device.upload(grey), device.upload(STEPS, np.int32), device.upload([-0.5, 0, 0.5]), strengths)
    keys, evidence = device.empty(grey.shape, np.uint16), device.empty(grey.shape, np.uint8)
    device.rims.paint(*voted(device, device.download(strengths)), 140, keys, evidence)
    keys = device.download(keys)
    assert len(np.unique(keys)) == 3
    np.testing.assert_array_equal(device.download(evidence) > 140, keys > 0)
    for disc in discs:
        filled = keys == keys.flat[disc.argmin()]
        assert (filled & (disc < 0)).sum() / (filled | (disc < 0)).sum() > 0.85
