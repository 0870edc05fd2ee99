import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from gputrack.evaluation import metrics


def square(left, side=10, shape=(60, 80)):
    mask = np.zeros(shape, bool)
    mask[20 : 20 + side, left : left + side] = True
    return mask


@pytest.mark.parametrize(
    ("mask", "truth", "j", "f", "mpr"),
    [
        (square(10), square(10), 1, 1, 0),
        (square(11), square(10), 90 / 110, 1, 0.2),
        (square(40), square(10), 0, 0, 2),
        (square(0, 0), square(10), 0, 0, 1),
        (square(10), square(0, 0), 0, 0, np.nan),
        (square(0, 0), square(0, 0), 1, 1, np.nan),
    ],
)
def test_mask_scores(mask, truth, j, f, mpr):
    scores = [score(mask, truth) for score in (metrics.jaccard, metrics.boundary_f, metrics.mistracked_pixel_rate)]
    assert scores == pytest.approx([j, f, mpr], nan_ok=True)


def boundary_points(mask):
    return [(y, x) for y, x in np.ndindex(mask.shape) if (mask[y : y + 2, x : x + 2] != mask[y, x]).any()]


@pytest.mark.parametrize(("shape", "radius"), [((31, 47), 1), ((40, 263), 3)])
def test_boundary_f_against_all_pairs_of_boundary_pixels(rng, shape, radius):
    mask, truth = (ndimage.gaussian_filter(rng.standard_normal(shape), 4) > 0.03 for _ in range(2))
    near = cdist(boundary_points(mask), boundary_points(truth)) <= radius
    precision, recall = near.any(1).mean(), near.any(0).mean()
    assert metrics.boundary_f(mask, truth) == pytest.approx(2 * precision * recall / (precision + recall))


def test_box_scores_count_a_lost_target_as_missed_and_skip_an_absent_one():
    truth = np.array([[0.0, 0, 10, 10]] * 4 + [[np.nan] * 4])
    boxes = np.array([[0, 0, 10, 10], [5, 0, 10, 10], [30, 40, 10, 10], [np.nan] * 4, [0, 0, 10, 10]])
    np.testing.assert_allclose(metrics.box_overlaps(boxes, truth), [1, 1 / 3, 0, 0, 0])
    np.testing.assert_allclose(metrics.centre_errors(boxes, truth), [0, 5, 50, np.nan, np.nan])
    assert metrics.success_auc(boxes, truth) == pytest.approx((20 + 7) / 21 / 4)
    assert metrics.precision(boxes, truth) == 0.5


@pytest.mark.parametrize("metric", [metrics.jaccard, metrics.boundary_f, metrics.mistracked_pixel_rate])
def test_any_type_of_mask_scores_as_a_bool_one(metric):
    truth = np.pad(np.ones((40, 40), bool), 20)
    mask = np.roll(truth, 7, axis=1)
    for convert in (
        lambda m: m * np.uint8(2),
        lambda m: m * np.uint8(255),
        lambda m: m * 256,
        np.float32,
        np.ndarray.tolist,
    ):
        assert metric(convert(mask), truth) == metric(mask, convert(truth)) == metric(mask, truth)
    with pytest.raises(ValueError, match="shape"):
        metric(mask[:1], truth)
