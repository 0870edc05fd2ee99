import numpy as np
import pytest
from scipy import ndimage

from gputrack import ops


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (4, 1), (37, 43), (37, 43, 3)])
@pytest.mark.parametrize("sigma", [0, 1.5, 3.2])
def test_matches_scipy(device, rng, shape, sigma):
    image = rng.integers(0, 256, shape, np.uint8)
    grey = image @ [0.299, 0.587, 0.114] if image.ndim == 3 else image.astype(float)
    dy, dx = np.gradient(np.pad(ndimage.gaussian_filter(grey, sigma, mode="mirror"), 1, "reflect"))
    expected = 1 / (1 + dx**2 + dy**2)[1:-1, 1:-1]
    np.testing.assert_allclose(ops.edge_indicator(image, sigma, device=device), expected, atol=1e-4)


def test_the_papers_weights_follow_equations_7_and_9(device, rng):
    g, g_classified = rng.random((2, 9, 35))
    classified, opened = rng.integers(0, 2, (2, 9, 35))
    fields = device.empty((3, 9, 35))
    masks = (device.upload(255 * mask, np.uint8) for mask in (classified, opened))
    device.edges.paper_weights(device.upload(g), device.upload(g_classified), *masks, 3.0, 2.0, 1.5, fields)
    edge = 3 * (opened * g - opened + 1) + 2 * np.maximum(classified * g + g_classified - classified, 0)
    np.testing.assert_allclose(device.download(fields), [2 - 4 * opened, edge, 1.5 * g], atol=1e-5)
