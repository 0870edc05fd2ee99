import cv2
import numpy as np
import pytest

from gputrack.geometry import Region
from gputrack.results.estimate import Estimate, Outline


@pytest.mark.parametrize("seed", range(40))
def test_an_outline_keeps_its_mask_box_and_area(seed):
    rng = np.random.default_rng(seed)
    coverage = rng.choice(np.uint8([0, 90, 200, 255]), rng.integers(1, 7, 2), p=rng.dirichlet(np.ones(4)))
    outline, mask = Outline.from_coverage(coverage, 3, 2), np.pad(coverage > 127, ((2, 1), (3, 1)))
    estimate = Estimate.from_outline(mask.shape, outline, 1.0)
    np.testing.assert_array_equal(estimate.mask, mask)
    assert estimate.found == mask.any()
    if estimate.found:
        assert (tuple(estimate.box), outline.area()) == (cv2.boundingRect(mask.view(np.uint8)), mask.sum())
        np.testing.assert_array_equal(outline.mask(Region(4, 0, mask.shape[1], 4)), mask[:4, 4:])


def test_contours_are_closed_sub_pixel_and_have_holes():
    y, x = np.indices((40, 50))
    radius = np.hypot(x - 24.3, y - 19.6)
    coverage = (255 * (np.minimum(15.2 - radius, radius - 6.4) + 0.5).clip(0, 1)).round().astype(np.uint8)
    hole, border = sorted(Estimate.from_outline(x.shape, Outline.from_coverage(coverage), 1.0).contours, key=len)
    for contour, expected in ((hole, 6.4), (border, 15.2)):
        np.testing.assert_array_equal(contour[0], contour[-1])
        np.testing.assert_allclose(np.hypot(*(contour - (24.3, 19.6)).T), expected, atol=0.12)
    assert np.prod([cv2.contourArea(c.astype(np.float32), oriented=True) for c in (hole, border)]) < 0


def test_a_lost_estimate_is_empty():
    lost = Estimate.lost((3, 4))
    assert not lost.found and not lost.mask.any() and lost.contours == [] and np.isnan(lost.box).all()
