import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

from gputrack.backends.region_layout import RegionSum, RunField


def labelled(device, keys, floor, by_value, capacity=2000):
    runs, counts = device.zeros((capacity, len(RunField)), np.int32), device.zeros(2, np.int32)
    device.regions.label(device.upload(keys, keys.dtype), floor, by_value, runs, counts)
    return runs, counts


def picture(device, runs, counts, shape):
    image = np.zeros(shape, int)
    for row, start, stop, region in device.download(runs)[: device.download(counts)[0]]:
        image[row, start:stop] += region + 1
    return image


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (40, 1), (23, 131)])
@pytest.mark.parametrize("floor", [0, 110, 200, 255])
def test_components_are_scikit_images(device, rng, shape, floor):
    image = rng.integers(1, 256, shape, np.uint8)
    runs, counts = labelled(device, image, floor, False)
    expected = label(image > floor)
    np.testing.assert_array_equal(picture(device, runs, counts, shape), expected)
    assert device.download(counts)[1] == expected.max()


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_by_value_only_equal_keys_connect(device, rng, dtype):
    keys = rng.integers(0, 3, (19, 67)) * 300
    runs, counts = labelled(device, keys.astype(dtype), 0, True)
    np.testing.assert_array_equal(picture(device, runs, counts, keys.shape), label(keys))


@pytest.mark.parametrize("channels", [1, 3])
def test_sums_are_those_of_each_regions_pixels(device, rng, channels):
    evidence, pixels = rng.integers(0, 256, (21, 75), np.uint8), rng.integers(0, 100, (21, 75, channels), np.uint16)
    runs, counts = labelled(device, evidence, 170, False)
    sums, plane = device.empty((300, len(RegionSum)), np.uint64), device.upload(evidence, np.uint8)
    device.regions.measure(runs, counts, plane, plane, device.upload(pixels, np.uint16), 2.0, 3.0, sums)
    regions, (y, x) = label(evidence > 170), np.indices(evidence.shape)
    each, colours = np.arange(1, regions.max() + 1), np.broadcast_to(2 * pixels + 3, (21, 75, 3)).transpose(2, 0, 1)
    expected = [ndimage.sum(term, regions, each) for term in (x * 0 + 1, x, y, x * x, x * y, y * y, evidence, *colours)]
    expected.append(ndimage.maximum(evidence, regions, each))
    np.testing.assert_array_equal(device.download(sums)[: len(each), : RegionSum.KEY].T, expected)


@pytest.mark.parametrize(("run_room", "region_room"), [(5, 100), (100, 5)])
def test_too_little_room_is_reported_and_not_overrun(device, run_room, region_room):
    dots = np.zeros((8, 20), np.uint8)
    dots[::2, ::2] = 9
    runs, counts = labelled(device, dots, 0, False, run_room)
    plane, sums = device.upload(dots, np.uint8), device.zeros((region_room + 1, len(RegionSum)), np.uint64)
    device.regions.measure(runs, counts, plane, plane, plane.reshape((8, 20, 1)), 1.0, 0.0, sums[:region_room])
    assert device.download(counts).tolist() == [40, 40 * (run_room >= 40)]
    assert not device.download(sums).any()
