import math

import cv2
import numpy as np
import pytest

from gputrack.backends.planes import PIECE_REACH, SPLIT_REACH
from gputrack.backends.records import MEASURES, SETTINGS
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
    still = device.zeros(buffer.shape), device.zeros((len(masks), 2, SIDE, SIDE))
    device.strays.drop(settings, filled(device, MEASURES, len(masks)), *still, buffer)
    expected = np.array([without_strays(mask, whole_area) for mask in masks])
    np.testing.assert_array_equal(device.download(buffer), expected)
    assert (expected != masks).any((1, 2)).sum() >= 2


def two_pieces():
    mask = np.zeros((1, SIDE, SIDE))
    mask[0, 5:25, 5:25] = mask[0, 5:15, 27:37] = 1
    return mask


def area_kept(device, carried, flow, body_area, speed):
    settings = filled(device, SETTINGS, 1, width=SIDE, height=SIDE, body_area=body_area)
    measures, buffer = filled(device, MEASURES, 1, target_residual=speed), device.upload(two_pieces())
    device.strays.drop(settings, measures, device.upload(carried), device.upload(flow), buffer)
    kept = device.download(buffer).sum()
    assert device.download(measures)[0]["main_share"] == pytest.approx(min(kept, 400) / kept)
    return kept


@pytest.mark.parametrize(
    ("body_area", "was_carried", "own_flow", "speed", "is_kept"),
    [
        (300, True, 1, 0, True),
        (300, False, 0, 0, False),
        (300, True, 2, 0, False),
        (500, False, 2, 0, True),
        (300, False, 2, 5, True),
        (300, False, 4, 5, False),
    ],
)
def test_beside_a_whole_body_a_new_or_wayward_piece_is_dropped_unless_it_shares_its_motion(
    device, body_area, was_carried, own_flow, speed, is_kept
):
    carried, flow = 2 * two_pieces() - 1, np.full((1, 2, SIDE, SIDE), 3.0)
    carried[0, :, 26:] = np.where(was_carried, carried[0, :, 26:], -1)
    flow[0, 1, :, 26:] += own_flow
    assert area_kept(device, carried, flow, body_area, speed) == 400 + 100 * is_kept


def test_the_carried_piece_is_kept_before_a_larger_newcomer(device):
    carried = 2 * two_pieces() - 1
    carried[0, :, :26] = -1
    assert area_kept(device, carried, np.zeros((1, 2, SIDE, SIDE)), body_area=90, speed=0) == 100
