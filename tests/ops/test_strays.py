import math

import cv2
import numpy as np
import pytest

from gputrack.backends.planes import PIECE_REACH, SPLIT_REACH
from gputrack.backends.records import SETTINGS
from tests.ops.records import filled

SIDE, STEPS = 48, np.array([2.0, 0.75])


def without_strays(mask, whole_area):
    _, _, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        (mask > 0.5).view(np.uint8), 8, cv2.CV_32S, cv2.CCL_WU
    )
    low, high, areas = stats[1:, :2], stats[1:, :2] + stats[1:, 2:4], stats[1:, 4] * STEPS.prod()
    if len(areas) < 2:
        return mask
    kept = np.arange(len(areas)) == areas.argmax()
    for reach in (PIECE_REACH * math.sqrt(areas.max()), SPLIT_REACH * math.sqrt(whole_area)):
        for _ in areas:
            kept |= (np.maximum(low - high[kept].max(0), low[kept].min(0) - high) * STEPS).max(1) <= reach
        if areas[kept].sum() > whole_area:
            break
    (left, top), (right, bottom), result = np.maximum(low[kept].min(0) - 1, 0), high[kept].max(0) + 1, 0 * mask
    result[top:bottom, left:right] = mask[top:bottom, left:right]
    return mask if kept.all() else result


@pytest.mark.parametrize("whole_area", [1, 70])
def test_matches_opencvs_pieces(device, rng, whole_area):
    def blobs(blur, share):
        noise = cv2.GaussianBlur(rng.random((SIDE, SIDE)), (0, 0), blur)
        return (0.4 * rng.random(noise.shape) + 0.55 * (noise > np.quantile(noise, 1 - share))).astype(np.float32)

    masks = [blobs(blur, share) for blur in (0.3, 1, 3) for share in (0.01, 0.04, 0.1, 0.45)]
    masks += [np.zeros((SIDE, SIDE)), np.ones((SIDE, SIDE)), np.indices((SIDE, SIDE))[1] % 2.0]
    width, height = SIDE * STEPS
    buffer = device.upload(masks)
    device.strays.drop(filled(device, SETTINGS, len(masks), width=width, height=height, whole_area=whole_area), buffer)
    expected = np.array([without_strays(mask, whole_area) for mask in masks])
    np.testing.assert_array_equal(device.download(buffer), expected)
    assert (expected != masks).any((1, 2)).sum() >= 2
