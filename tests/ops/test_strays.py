import math

import cv2
import numpy as np
import pytest

from gputrack.backends.planes import PIECE_REACH, SPLIT_REACH
from gputrack.backends.records import SETTINGS
from tests.ops.records import filled

SIDE, STEPS = 48, np.array([2.0, 0.75])


def without_strays(mask, whole_area):
    _, pieces, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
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
    return np.where(np.append(True, kept)[pieces], mask, 0)


@pytest.mark.parametrize("whole_area", [1, 70])
def test_matches_opencvs_pieces(device, rng, whole_area):
    def blobs(blur, share):
        noise = cv2.GaussianBlur(rng.random((SIDE, SIDE)), (0, 0), blur)
        return (0.4 * rng.random(noise.shape) + 0.55 * (noise > np.quantile(noise, 1 - share))).astype(np.float32)

    masks = [blobs(blur, share) for blur in (0.3, 1, 3) for share in (0.01, 0.04, 0.1, 0.45)]
    masks += [np.zeros((SIDE, SIDE)), np.ones((SIDE, SIDE)), np.indices((SIDE, SIDE))[1] % 2.0]
    width, height = SIDE * STEPS
    buffer = device.upload(masks)
    settings = filled(device, SETTINGS, len(masks), width=width, height=height, whole_area=whole_area, body_area=1e9)
    device.strays.drop(settings, buffer, device.zeros((len(masks), 2, SIDE, SIDE)), buffer)
    expected = np.array([without_strays(mask, whole_area) for mask in masks])
    np.testing.assert_array_equal(device.download(buffer), expected)
    assert (expected != masks).any((1, 2)).sum() >= 2


@pytest.mark.parametrize(
    ("body_area", "was_carried", "own_flow", "is_kept"),
    [(300, True, 1, True), (300, False, 0, False), (300, True, 2, False), (500, False, 2, True)],
)
def test_beside_a_whole_body_a_new_piece_or_one_that_goes_its_own_way_is_dropped(
    device, body_area, was_carried, own_flow, is_kept
):
    mask, flow = np.zeros((1, SIDE, SIDE)), np.full((1, 2, SIDE, SIDE), 3.0)
    mask[0, 5:25, 5:25] = mask[0, 5:15, 27:37] = 1
    carried = 2 * mask - 1
    carried[0, :, 26:] = np.where(was_carried, carried[0, :, 26:], -1)
    flow[0, 1, :, 26:] += own_flow
    settings, buffer = filled(device, SETTINGS, 1, width=SIDE, height=SIDE, body_area=body_area), device.upload(mask)
    device.strays.drop(settings, device.upload(carried), device.upload(flow), buffer)
    assert device.download(buffer).sum() == 400 + 100 * is_kept
