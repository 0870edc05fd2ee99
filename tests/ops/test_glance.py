import numpy as np
import pytest


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.uint16, 1), (np.float32, 3)])
@pytest.mark.parametrize("shape", [(1, 3), (7, 13), (32, 64)])
def test_bands_and_cells_match_numpy(device, rng, shape, dtype, channels):
    grid, bands, cells = rng.uniform(0, 255, (*shape, channels)).astype(dtype), device.empty(8), device.empty((25, 4))
    device.glance.summarise(device.upload(grid, dtype), bands, cells)
    red, green, blue = np.broadcast_to(grid, (*shape, 3)).astype(float).transpose(2, 0, 1)
    values = np.sort(green, None)[: green.size // 8 * 8].reshape(8, -1)
    np.testing.assert_allclose(device.download(bands), values.mean(1) if values.size else 0, rtol=1e-5)
    planes = np.dstack([red, green, blue, abs(red - green) + abs(blue - green)])
    rows, columns = (np.arange(1, 5) * side // 5 for side in shape)
    parts = [part.reshape(-1, 4) for strip in np.split(planes, rows) for part in np.split(strip, columns, 1)]
    np.testing.assert_allclose(device.download(cells), [part.sum(0) / max(len(part), 1) for part in parts], rtol=1e-5)
