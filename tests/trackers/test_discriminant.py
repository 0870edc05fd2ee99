import numpy as np

from gputrack.trackers.box.discriminant import (
    ANCHOR_SHARE,
    BATCH,
    FIRST_LOOK,
    FIRST_NEGATIVE,
    KEPT_ROWS,
    NEGATIVES,
    RIDGE,
    ROWS,
    Discriminant,
)


def test_the_filters_are_the_ridge_solutions(rng):
    # The background has fewer dimensions than the subspace keeps, so nothing is truncated.
    backgrounds = 0.1 * rng.normal(size=(BATCH * NEGATIVES, 10)) @ rng.normal(size=(10, 50))
    rows, model = np.zeros((ROWS, 50)), Discriminant()
    rows[FIRST_NEGATIVE:FIRST_LOOK], rows[FIRST_LOOK:] = backgrounds, rng.normal(size=(BATCH, 50))
    marked, mean = rows[FIRST_LOOK].copy(), backgrounds.mean(0)

    def ridge(template):
        direction = np.linalg.solve(np.cov(backgrounds.T, bias=True) + RIDGE * np.eye(50), template - mean)
        return direction / (direction @ (template - mean))

    solution = model.update(rows @ rows.T)
    current = ridge((1 - ANCHOR_SHARE) * rows[FIRST_LOOK:].mean(0))
    np.testing.assert_allclose(solution.filters[0] @ rows, current, atol=1e-6)
    rows[:KEPT_ROWS] = solution.kept @ rows
    solution = model.restart(rows @ rows.T, FIRST_LOOK)
    np.testing.assert_allclose(solution.filters @ rows, [ridge(marked)] * 2, atol=1e-6)
    np.testing.assert_allclose([*solution.biases, solution.likeness], [*[ridge(marked) @ mean] * 2, 1], atol=1e-6)
