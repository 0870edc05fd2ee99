import numpy as np

from gputrack.trackers.box import discriminant
from gputrack.trackers.box.discriminant import BATCH, MARKED, NEGATIVES, Discriminant


def test_the_filter_is_the_ridge_solution(device, rng):
    # The background has fewer dimensions than the subspace keeps, so nothing is truncated.
    target, backgrounds = rng.normal(size=50), 0.1 * rng.normal(size=(BATCH, NEGATIVES, 10)) @ rng.normal(size=(10, 50))
    lesson = device.upload(np.vstack([target, backgrounds[0]]))
    model = Discriminant(device, 50, lambda rows: device.copy(lesson, rows))
    model.mark()
    for background in backgrounds:
        device.write(lesson[1:], background)
        model.add()
    rows = backgrounds.reshape(-1, 50)
    direction = target - rows.mean(0)
    expected = np.linalg.solve(np.cov(rows.T, bias=True) + discriminant.RIDGE * np.eye(50), direction)
    expected /= expected @ direction
    np.testing.assert_allclose(device.download(model.filters), [expected, expected], atol=1e-5)
    np.testing.assert_allclose([model.biases[MARKED], model.likeness], [expected @ rows.mean(0), 1], atol=1e-4)
