import numpy as np
import pytest
from scipy import ndimage

from gputrack.backends.region_layout import MERGING_ROUNDS
from tests.oracles import regions as oracle


def split(device, evidence, heights, dip):
    keys, scratch = device.empty(evidence.shape, np.uint16), device.empty((2, *evidence.shape), np.int32)
    device.basins.split(device.upload(evidence, np.uint8), 80, device.upload(heights, np.uint8), 32, dip, scratch, keys)
    return device.download(keys)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (31, 1), (27, 43)])
@pytest.mark.parametrize("dip", [0.5, 0.9])
def test_basins_are_the_oracles(device, rng, shape, dip):
    evidence = (100 + 200 * ndimage.gaussian_filter(rng.normal(size=shape), 1.5)).clip(0, 255).astype(np.uint8)
    heights = ndimage.uniform_filter(evidence, 3) // 4 * 4  # with plateaus
    tops = oracle.basins(evidence > 80, heights, 32, dip, MERGING_ROUNDS)
    expected = np.where(tops < 0, 0, 1 + tops // shape[1] * 256 + tops % shape[1])
    np.testing.assert_array_equal(split(device, evidence, heights, dip), expected)


@pytest.mark.parametrize(("neck", "bodies"), [(120, 2), (190, 1)])
def test_only_a_deep_neck_parts_two_peaks(device, neck, bodies):
    ridge = np.tile(np.uint8([0, 150, 200, neck, 210, 150, 0]), (3, 1))
    assert len(np.unique(split(device, ridge, ridge, 0.85))) == bodies + 1
