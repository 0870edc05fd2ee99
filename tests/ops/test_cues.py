import numpy as np
import pytest

from gputrack.backends.layouts import COLOUR_CODES, EDGE, GREY
from tests.oracles import cues as oracle

SHAPES = [(1, 1), (9, 37), (21, 5)]


@pytest.mark.parametrize("shape", SHAPES)
def test_plain_cues_match_opencv(device, rng, shape):
    planes, maps = rng.uniform(0, 255, (5, shape[0] + 2, shape[1] + 2)), device.empty((*shape, 3))
    device.cues.plain_cues(device.upload(planes), device.upload([EDGE, 4, GREY], np.int32), maps)
    expected = np.dstack([oracle.edge(planes), planes[4], oracle.grey(planes)])[1:-1, 1:-1]
    np.testing.assert_allclose(device.download(maps), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("contrast", [0, 3, 255])
def test_oriented_cues_match_the_equations(device, rng, shape, contrast):
    height, width = shape
    planes, axes = rng.uniform(0, contrast, (3, 2 * height + 6, 2 * width + 6)), rng.normal(size=(2, 2))
    cells, maps = device.empty((12, height + 2, width + 2)), device.empty((height, width, 12))
    odds = rng.random(COLOUR_CODES)
    device.cues.oriented_cues(*map(device.upload, (planes, axes.ravel(), odds)), cells, maps)
    np.testing.assert_allclose(device.download(maps), oracle.oriented_cues(planes, axes, odds), atol=2e-5)


def test_colours_move_towards_their_shares_in_and_around_the_target(device, rng):
    maps, before = rng.normal(0.1, 0.2, (38, 45, 12)), rng.random((3, COLOUR_CODES)) / 1000
    stance, pose, colours = np.array([9, 7, 2.5, 3, 13.1]), rng.normal(0, 0.4, 6), device.upload(before)
    device.cues.learn_colours(*map(device.upload, (maps, stance, pose)), 1.8, 0.25, colours)
    target, around = 0.75 * before[:2] + 0.25 * oracle.colour_shares(maps, stance, pose, 1.8)
    expected = target, around, (target + 1e-4) / (target + around + 3e-4)
    np.testing.assert_allclose(device.download(colours), expected, rtol=1e-4)
