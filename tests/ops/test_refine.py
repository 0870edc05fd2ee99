import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from gputrack.backends.planes import EDGE_NOISE, EDGE_PULL
from gputrack.backends.records import EXTENT, MEASURES, SETTINGS, VIEW
from gputrack.ops.resample import describe_view
from tests.ops.records import filled
from tests.oracles.flow import sample


def refine(device, picture, mask):
    """The window is the picture less a rim of 3 pixels, and lies at (100, 200). Intensities are twice it, less 10."""
    window = picture[3:-3, 3:-3]
    (height, width), (x, y, w, h) = window.shape[:2], cv2.boundingRect((mask > 0.5).view(np.uint8))
    rgb = np.broadcast_to(np.atleast_3d(cv2.resize(2.0 * window - 10, mask.shape)), (*mask.shape, 3))
    records = (
        filled(device, SETTINGS, left=100, top=200, width=width, height=height, coverage_start=5, id=9),
        filled(device, MEASURES, mask_count=w * h, mask_left=x, mask_top=y, mask_right=x + w, mask_bottom=y + h),
        device.upload(describe_view(picture.shape, (3, 3, width, height), mask.shape, 2, -10), VIEW),
    )
    planes = (
        device.upload(picture.ravel(), picture.dtype),
        device.upload([rgb.transpose(2, 0, 1)]),
        device.upload([mask]),
    )
    extents, coverage = filled(device, EXTENT), device.upload(np.full(5 + height * width, 77), np.uint8)
    device.refine.refine(*records, *planes, extents, coverage)
    extent, result = device.download(extents).view(np.recarray)[0], np.zeros((height, width), np.uint8)
    part = result[extent.top - 200 : extent.bottom - 200, extent.left - 100 : extent.right - 100]
    part[...] = device.download(coverage)[5 : 5 + part.size].reshape(part.shape)
    assert (extent.start, extent.id) == (5, 9)
    return result, rgb


@pytest.mark.parametrize("inset", [0, 5, 15])
@pytest.mark.parametrize(("shape", "channels", "dtype"), [((59, 101), 3, np.uint8), ((13, 19), 1, np.uint16)])
def test_matches_the_equation(device, rng, shape, channels, dtype, inset):
    picture, mask = rng.integers(0, 128, (*shape, channels)).astype(dtype), cv2.resize(rng.random((5, 4)), (32, 32))
    mask[:inset] = mask[:, :inset] = mask[:, 32 - inset // 2 :] = 0.1
    coverage, rgb = refine(device, picture, mask)
    steps = np.divide(coverage.shape, mask.shape)
    y, x = (np.indices(coverage.shape) + 0.5) * 32 / np.reshape(coverage.shape, (2, 1, 1)) - 0.5
    cell = np.floor(y).astype(int) + 1, np.floor(x).astype(int) + 1
    u, colours = (
        sliding_window_view(np.pad(a, ((2, 2), (2, 2), (0, 0)), "edge"), (4, 4), (0, 1))[cell]
        for a in (mask[..., None], rgb)
    )
    inner, outer = ((w * colours).sum((3, 4)) / w.sum((3, 4)) for w in (u, 1 - u))
    offset = 2.0 * picture[3:-3, 3:-3] - 10 - (inner + outer) / 2
    side = (offset * (inner - outer)).sum(2) / (((inner - outer) ** 2).sum(2) + EDGE_NOISE**2)
    edge = 128 + 255 * max(steps.mean(), 1) * (sample(mask, x, y) - 0.5 + EDGE_PULL * side.clip(-0.5, 0.5))
    corners = (u[:, :, 0, 1:3, 1:3] > 0.5).sum((2, 3))
    np.testing.assert_allclose(coverage, np.where(corners % 4, edge.clip(0, 255), corners // 4 * 255), atol=1.01)


def test_an_empty_mask_covers_nothing(device):
    assert not refine(device, np.ones((30, 30, 1), np.uint8), np.zeros((16, 16)))[0].any()


def test_the_edge_moves_onto_the_pictures(device):
    disc = np.hypot(*(np.indices((134, 134)) - 66)) < 45
    mask = (cv2.resize(disc[3:-3, 3:-3].astype(float), (16, 16), interpolation=cv2.INTER_AREA) > 0.5).astype(float)
    pictures = np.zeros((134, 134, 1), np.uint8), np.uint8(100) * disc[..., None]
    plain, pulled = (((refine(device, picture, mask)[0] > 127) != disc[3:-3, 3:-3]).sum() for picture in pictures)
    assert pulled < 0.3 * plain
