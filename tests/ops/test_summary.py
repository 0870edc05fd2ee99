import numpy as np
import pytest


@pytest.mark.parametrize("shape", [(1, 1), (7, 45), (53, 32)])
def test_summary_and_median_match_numpy(device, rng, shape):
    selector, planes = rng.random(shape), rng.lognormal(size=(2, *shape))
    selector[0, 0], selector[:, 40:], selector[50:] = 0.3, 0.9, 0.9
    chosen = (selector >= 0.25) & (selector < 0.5)
    summary, median = device.empty(9), device.empty(1)
    device.summary.summarise(device.upload(selector), 0.25, 0.5, device.upload(planes), summary)
    device.summary.median(device.upload(selector), 0.25, 0.5, device.upload(planes[0]), median)
    y, x = np.nonzero(chosen)
    expected = [len(x), x.mean(), y.mean(), x.min(), y.min(), x.max() + 1, y.max() + 1, *planes[:, chosen].mean(1)]
    np.testing.assert_allclose(device.download(summary), expected, rtol=1e-5)
    sample = planes[0, ::2, ::2][chosen[::2, ::2]]
    np.testing.assert_allclose(device.download(median), np.quantile(sample, 0.5, method="lower"), rtol=0.032)


def test_nothing_chosen_gives_a_zero_count_and_finite_numbers(device):
    zeros, result = device.zeros((2, 9, 20)), device.empty(16)
    device.summary.summarise(zeros[0], 1.0, 2.0, zeros, result[:9])
    device.summary.median(zeros[0], 1.0, 2.0, zeros[1], result[9:10])
    device.summary.fit_affine(zeros[0], 1.0, zeros, 3, 4, result[10:])
    values = device.download(result)
    assert values[0] == 0 and values[9] > 0 and np.isfinite(values).all()


@pytest.mark.parametrize(("rounds", "tolerance"), [(1, None), (8, 0.03)])
def test_the_affine_fit_ignores_unchosen_pixels_and_outvotes_outliers(device, rng, rounds, tolerance):
    y, x = np.indices((61, 83)) - np.array([30.5, 41.5])[:, None, None]
    truth = np.array([[2, 0.03, -0.01], [-1, 0.02, 0.04]])
    flow = np.einsum("ck,kyx->cyx", truth, [np.ones_like(x), x, y]) + 9 * (rng.random(x.shape) < 0.2)
    flow[:, :, :30], result = 50, device.empty(6)
    device.summary.fit_affine(device.upload(x), -11.5, device.upload(flow), 4, rounds, result)
    error = abs(device.download(result) - truth.ravel()).max()
    assert error < tolerance if tolerance else 1 < error < 3  # one round is plain least squares
