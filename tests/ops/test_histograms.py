import cv2
import numpy as np
import pytest
from skimage.feature import local_binary_pattern

from gputrack import ops


def random_boxes(rng, count, shape, largest):
    """Fractional boxes, some of them partly or wholly outside."""
    return np.c_[
        rng.uniform(-8, shape[1], count), rng.uniform(-8, shape[0], count), rng.uniform(0, largest, (count, 2))
    ]


def crop(image, box):
    x, y, w, h = np.rint(box).astype(int)
    return image[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]


def normalised(counts):
    return np.ravel(counts) / max(np.sum(counts), 1)


# Few small boxes are counted one by one, and many large ones in one sweep.
CASES = [((1, 1), 5, 20), ((2, 7), 9, 20), ((47, 83), 4, 15), ((47, 83), 150, 90)]


@pytest.mark.parametrize(("shape", "count", "largest"), CASES)
@pytest.mark.parametrize("bins", [(8, 4, 4), (3, 5, 1)])
def test_colour_matches_opencv(device, rng, shape, count, largest, bins):
    image, boxes = rng.integers(0, 256, (*shape, 3), np.uint8), random_boxes(rng, count, shape, largest)
    parts = [crop(image, box) for box in boxes]
    counts = [cv2.calcHist([p], [0, 1, 2], None, bins, [0, 256] * 3) if p.size else np.zeros(bins) for p in parts]
    result = ops.color_histograms(image, boxes, bins, device=device)
    np.testing.assert_allclose(result, [normalised(c) for c in counts], atol=1e-6)


def test_colour_is_alike_in_every_pixel_type(device, rng):
    grey = rng.integers(0, 256, (21, 30), np.uint8)
    boxes, bins = [(3, 4, 20, 15), (8, 9, 5, 3)], (32, 16, 16)
    expected = ops.color_histograms(np.dstack([grey] * 3), boxes, bins, device=device)
    np.testing.assert_allclose(expected.sum(1), 1, atol=1e-5)
    for image in (
        grey,
        grey * np.uint16(256),
        grey / 256,
        grey.astype(np.float32),
        grey.astype(int),
        np.dstack([grey] * 4),
    ):
        np.testing.assert_array_equal(ops.color_histograms(image, boxes, bins, device=device), expected)
    twelve_bit = ops.color_histograms(grey * np.uint16(16), boxes, bins, value_range=(0, 4096), device=device)
    np.testing.assert_array_equal(twelve_bit, expected)


@pytest.mark.parametrize(("shape", "count", "largest"), CASES[2:])
@pytest.mark.parametrize("channels", [1, 3])
def test_lbp_matches_scikit_image(device, rng, shape, count, largest, channels):
    # Distinct values, because scikit-image breaks exact ties by rounding error.
    image = rng.permutation(65536)[: np.prod(shape) * channels].reshape(*shape, channels).astype(np.uint16)
    padded = np.pad(np.broadcast_to(image, (*shape, 3)), ((1, 1), (1, 1), (0, 0)), "edge")
    codes = np.dstack([local_binary_pattern(padded[..., c], 8, 1, "uniform") + 10 * c for c in range(3)]).astype(int)
    boxes = random_boxes(rng, count, shape, largest)
    expected = [normalised(np.bincount(crop(codes[1:-1, 1:-1], box).ravel(), minlength=30)) for box in boxes]
    np.testing.assert_allclose(ops.lbp_histograms(image, boxes, device=device), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (6, 2)])
def test_a_flat_image_has_only_the_flat_lbp_code(device, shape):
    histogram = ops.lbp_histograms(np.full(shape, 77, np.uint8), [(0, 0, 9, 9)], device=device)[0]
    np.testing.assert_allclose(histogram[[8, 18, 28]], 1 / 3, atol=1e-6)


def test_no_boxes_and_empty_boxes(device):
    image = np.zeros((9, 9, 3), np.uint8)
    assert ops.color_histograms(image, np.empty((0, 4)), device=device).shape == (0, 128)
    assert not ops.lbp_histograms(image, [(20, 20, 3, 3), (2, 2, -1, 4), (1e12, 0, 1, 1)], device=device).any()


def test_bhattacharyya_weights_match_opencv(device, rng):
    histograms = rng.dirichlet(np.ones(45), 7).astype(np.float32)
    distances = np.array([cv2.compareHist(h, histograms[0], cv2.HISTCMP_BHATTACHARYYA) for h in histograms])
    weights = ops.bhattacharyya_weights(histograms, histograms[0], 12, device=device)
    np.testing.assert_allclose(weights, np.exp(-12 * distances**2), rtol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -0.1])
def test_bad_histograms_are_refused(device, bad):
    for histogram, template in (([bad, 1], [0, 1]), ([0, 1], [bad, 1])):
        with pytest.raises(ValueError, match="no NaN, infinity or negative"):
            ops.bhattacharyya_weights([histogram], template, device=device)


@pytest.mark.parametrize(
    ("image", "boxes", "bins", "message"),
    [
        (np.zeros((4, 4)), [(0, 0, 1)], (2, 2, 2), "boxes must have shape"),
        (np.zeros((4, 4)), [(0, 0, np.nan, 1)], (2, 2, 2), "boxes holds NaN"),
        (np.zeros((4, 4)), [(0, 0, 1, 1)], (64, 64, 64), "the most is"),
        (np.full((4, 4), 900.0), [(0, 0, 1, 1)], (2, 2, 2), "value_range"),
    ],
)
def test_bad_input_is_named(image, boxes, bins, message):
    with pytest.raises(ValueError, match=message):
        ops.color_histograms(image, boxes, bins, device="cpu")
