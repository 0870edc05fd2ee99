import numpy as np
import pytest
from numpy.lib.recfunctions import unstructured_to_structured

from gputrack.backends.layouts import COLOUR_CODES, EDGE, GREY
from gputrack.backends.records import POSE, SEARCH
from tests.ops.records import filled
from tests.oracles import cues as oracle

SHAPES = [(1, 1), (9, 37), (21, 5)]


@pytest.mark.parametrize("shape", SHAPES)
def test_plain_cues_match_opencv(device, rng, shape):
    planes, maps = rng.uniform(0, 255, (5, shape[0] + 2, shape[1] + 2)), device.empty((*shape, 3))
    device.cues.plain_cues(device.upload(planes), device.upload([EDGE, 4, GREY], np.int32), maps)
    expected = np.dstack([oracle.edge(planes), planes[4], oracle.grey(planes)])[1:-1, 1:-1]
    np.testing.assert_allclose(device.download(maps), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("contrast", [0, 3, 255])
def test_oriented_cues_match_the_equations(device, rng, contrast):
    count, (rows, columns), axes = len(SHAPES), np.transpose(SHAPES), rng.normal(size=(2, 2))
    planes, colours = rng.uniform(0, contrast, (count, 3, 2000)), rng.random((count, 3, COLOUR_CODES))
    turn = dict(zip(("along_x", "along_y", "across_x", "across_y"), axes.ravel(), strict=True))
    searches, maps = filled(device, SEARCH, count, rows=rows, columns=columns, **turn), device.empty((count, 450, 12))
    device.cues.oriented_cues(searches, device.upload(planes), device.upload(colours), device.empty(maps.shape), maps)
    for n, (height, width) in enumerate(SHAPES):
        picture = planes[n, :, : (2 * height + 6) * (2 * width + 6)].reshape(3, 2 * height + 6, -1)
        expected = oracle.oriented_cues(picture, axes, colours[n, 2]).reshape(-1, 12)
        np.testing.assert_allclose(device.download(maps)[n, : height * width], expected, atol=2e-5)


def test_colours_move_towards_their_shares_in_and_around_the_target(device, rng):
    maps, before = rng.normal(0.1, 0.2, (2, 38, 45, 12)), rng.random((2, 3, COLOUR_CODES)) / 1000
    search, poses = {"unit_x": 9, "unit_y": 7, "width": 2.5, "height": 3, "angle": 13.1}, rng.normal(0, 0.4, (2, 3, 6))
    inputs = filled(device, SEARCH, 2, rows=38, columns=45, **search), device.upload(maps.reshape(2, -1, 12))
    rates, colours = (0.25, 1), device.upload(before)
    records = device.upload(unstructured_to_structured(poses, POSE), POSE)
    device.cues.learn_colours(*inputs, records, 1.8, device.upload(rates), colours)
    for n, rate in enumerate(rates):
        shares = oracle.colour_shares(maps[n], np.array([*search.values()]), poses[n, 0], 1.8)
        target, around = (1 - rate) * before[n, :2] + rate * shares
        expected = target, around, (target + 1e-4) / (target + around + 3e-4)
        np.testing.assert_allclose(device.download(colours)[n], expected, rtol=1e-4, atol=1e-9)
