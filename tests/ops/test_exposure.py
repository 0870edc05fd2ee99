import numpy as np
import pytest


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("shape", [(1, 3), (7, 13), (32, 64)])
def test_bands_are_the_means_of_the_sorted_values(device, rng, shape, dtype):
    grid, bands = rng.uniform(0, 255, shape).astype(dtype), device.empty(8)
    device.exposure.sort_into_bands(device.upload(grid, dtype), bands)
    values = np.sort(grid, None)[: grid.size // 8 * 8].reshape(8, -1)
    np.testing.assert_allclose(device.download(bands), values.mean(1) if values.size else 0, rtol=1e-5)
