import numpy as np
import pytest

from gputrack.backends.layouts import EDGE, GREY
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
    device.cues.oriented_cues(device.upload(planes), device.upload(axes.ravel()), cells, maps)
    np.testing.assert_allclose(device.download(maps), oracle.oriented_cues(planes, axes), atol=2e-5)
