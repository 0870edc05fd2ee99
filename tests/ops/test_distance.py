import numpy as np
import pytest
from scipy import ndimage

from gputrack import ops


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (29, 2), (41, 53)])
@pytest.mark.parametrize("limit", [1, 6, 100])
def test_matches_scipy(device, rng, shape, limit):
    mask = rng.random(shape) < 0.004
    mask[0, -1] = True
    expected = np.minimum(ndimage.distance_transform_edt(~mask), limit)
    np.testing.assert_allclose(ops.distance_to_mask(mask, limit, device=device), expected, atol=1e-5)


def test_an_empty_mask_is_everywhere_at_the_limit(device):
    assert (ops.distance_to_mask(np.zeros((5, 19)), 7, device=device) == 7).all()
