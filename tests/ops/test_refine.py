import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from gputrack.backends.records import MEASURES, SETTINGS
from tests.ops.records import filled
from tests.oracles.flow import sample


def refine(device, picture, mask, pull):
    """The window is the picture less a rim of 3 pixels; intensities are twice its values, less 10."""
    window = picture[3:-3, 3:-3]
    (height, width), (y, x) = window.shape[:2], np.nonzero(mask > 0.5)
    rgb = np.broadcast_to(np.atleast_3d(cv2.resize(2.0 * window - 10, mask.shape[::-1])), (*mask.shape, 3))
    view = [*picture.shape[1::-1], picture.shape[2], 3, 3, width / mask.shape[1], height / mask.shape[0], 2, -10]
    settings = filled(
        device, SETTINGS, **dict(zip(SETTINGS.names, view, strict=False)), window_width=width, window_height=height
    )
    bounds = filled(
        device, MEASURES, mask_left=x.min(), mask_top=y.min(), mask_right=x.max() + 1, mask_bottom=y.max() + 1
    )
    source, coverage = device.upload(picture.ravel(), picture.dtype), device.zeros(height * width, np.uint8)
    device.refine.refine(
        settings, bounds, source, device.upload(rgb.transpose(2, 0, 1)), device.upload(mask), pull, 20.0, coverage
    )
    return device.download(coverage).reshape(height, width), rgb


@pytest.mark.parametrize(("shape", "channels", "dtype"), [((59, 101), 3, np.uint8), ((13, 19), 1, np.uint16)])
def test_matches_the_equation(device, rng, shape, channels, dtype):
    picture, mask = rng.integers(0, 128, (*shape, channels)).astype(dtype), cv2.resize(rng.random((3, 4)), (16, 12))
    coverage, rgb = refine(device, picture, mask, 0.8)
    steps = np.divide(coverage.shape, mask.shape)
    y, x = (np.indices(coverage.shape) + 0.5) / steps[:, None, None] - 0.5
    cell = np.floor(y).astype(int) + 1, np.floor(x).astype(int) + 1
    u, colours = (
        sliding_window_view(np.pad(a, ((2, 2), (2, 2), (0, 0)), "edge"), (4, 4), (0, 1))[cell]
        for a in (mask[..., None], rgb)
    )
    inner, outer = ((w * colours).sum((3, 4)) / w.sum((3, 4)) for w in (u, 1 - u))
    offset = 2.0 * picture[3:-3, 3:-3] - 10 - (inner + outer) / 2
    side = (offset * (inner - outer)).sum(2) / (((inner - outer) ** 2).sum(2) + 400)
    edge = (128 + 255 * max(steps.mean(), 1) * (sample(mask, x, y) - 0.5 + 0.8 * side.clip(-0.5, 0.5))).clip(0, 255)
    corners = (u[:, :, 0, 1:3, 1:3] > 0.5).sum((2, 3))
    np.testing.assert_allclose(coverage, np.where(corners % 4, edge, corners // 4 * 255), atol=1.01)


def test_the_edge_moves_onto_the_pictures(device):
    disc = np.hypot(*(np.indices((134, 134)) - 66)) < 45
    mask = (cv2.resize(disc[3:-3, 3:-3].astype(float), (16, 16), interpolation=cv2.INTER_AREA) > 0.5).astype(float)
    picture = np.uint8(100) * disc[..., None]
    plain, pulled = (((refine(device, picture, mask, pull)[0] > 127) != disc[3:-3, 3:-3]).sum() for pull in (0.0, 0.8))
    assert pulled < 0.3 * plain
