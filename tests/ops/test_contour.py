import numpy as np
import pytest

from gputrack import ops
from tests.oracles import contour as oracle


@pytest.mark.parametrize("shape", [(1, 1), (1, 33), (18, 1), (35, 32), (41, 67)])
@pytest.mark.parametrize("iterations", [0, 3, 20])
def test_matches_the_iteration(device, rng, shape, iterations):
    force, costs = rng.normal(size=shape), rng.uniform(0, 1.5, (2, *shape))
    result = ops.convex_contour(force, costs, iterations=iterations, device=device)
    np.testing.assert_allclose(result, oracle.convex_contour(force, costs, iterations), atol=1e-4)


def test_finds_the_best_of_all_regions(device, rng):
    force = rng.normal(size=(3, 4))
    regions = (np.arange(4096)[:, None] >> np.arange(12) & 1).reshape(-1, 3, 4)
    lengths = sum(abs(np.diff(regions, axis=axis)).sum((1, 2)) for axis in (1, 2))
    best = regions[np.argmin(0.3 * lengths - (regions * force).sum((1, 2)))]
    assert 0 < best.sum() < 12
    np.testing.assert_array_equal(ops.convex_contour(force, 0.3, iterations=200, device=device) > 0.5, best)


@pytest.mark.parametrize("cost", [-1, np.ones((3, 4, 4))])
def test_bad_costs_are_refused(cost):
    with pytest.raises(ValueError, match="length_cost"):
        ops.convex_contour(np.zeros((4, 4)), cost, device="cpu")
