"""Kernels with an object axis treat each object as they would one alone, and leave unchosen ones as they were."""

import numpy as np
import pytest

from gputrack import ops
from gputrack.backends.records import VIEW
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.flow import FlowSolver
from gputrack.ops.resample import describe_view

CHOSEN, SHAPE = [1, 0, 1, 1], (19, 37)


def solve_contours(device, planes, out):
    costs = device.upload(np.ones((4, 2, *SHAPE)))
    return lambda n, _: device.contour.solve(planes[n], costs[n], 11, *STEP_SIZES, out[n])


def find_distances(device, planes, out):
    return lambda n, _: device.distance.to_positive(planes[n], 9, out[n])


@pytest.mark.parametrize(
    ("batched", "alone"),
    [
        (solve_contours, lambda plane: ops.convex_contour(plane, iterations=11, device="cpu")),
        (find_distances, lambda plane: ops.distance_to_mask(plane, 9, device="cpu")),
    ],
)
@pytest.mark.parametrize("group", [None, 1, 2])
def test_planes(device, rng, batched, alone, group):
    planes, out = rng.normal(-1.5, 1, (4, *SHAPE)), device.upload(np.full((4, *SHAPE), 7))
    device.each_object(device.upload(CHOSEN, np.int32), batched(device, device.upload(planes), out), group)
    expected = [alone(plane) if chosen else 0 * plane + 7 for plane, chosen in zip(planes, CHOSEN, strict=True)]
    np.testing.assert_allclose(device.download(out), expected, atol=1e-4)


def test_flows(device, rng):
    (first, second), flows = rng.uniform(0, 30, (2, 3, 34, 40)), device.empty((3, 2, 34, 40))
    FlowSolver(device, 3, (34, 40), 0, 8.0).solve(device.upload(first), device.upload(second), flows)
    expected = [ops.optical_flow(*pair, finest_level=0, device="cpu") for pair in zip(first, second, strict=True)]
    np.testing.assert_allclose(device.download(flows), expected, atol=5e-3)


@pytest.mark.parametrize("plane_count", [1, 3])
def test_views_of_different_parts_and_shapes(device, rng, plane_count):
    image, shapes, box = rng.integers(0, 256, (30, 41, 3), np.uint8), [(9, 14), (21, 5)], (-2.5, 1.2, 19, 13)
    views = np.concatenate([describe_view((12, 20, 3), box, shape, 2, 1) for shape in shapes])
    views["stride"], views["start"] = 41 * 3, (0, (7 * 41 + 9) * 3)
    planes = device.empty((2, plane_count, 130))
    device.resample.resample(device.upload(image.ravel(), np.uint8), device.upload(views, VIEW), planes)
    for result, part, shape in zip(device.download(planes), (image[:12, :20], image[7:19, 9:29]), shapes, strict=True):
        rgb = 2 * ops.resample_window(part, box, shape, device="cpu").reshape(3, -1) + 1
        expected = rgb if plane_count == 3 else [(0.299, 0.587, 0.114) @ rgb]
        np.testing.assert_allclose(result[:, : rgb.shape[1]], expected, rtol=1e-4)
