"""The operations on whole images."""

import importlib

import cv2
import numpy as np
import pytest

from bench.inputs import each_frame_size, grey, scene
from bench.race import PARITY
from gputrack import ops
from tests.oracles import contour


def cucim(name):
    return importlib.import_module(f"cucim.{name}")


def cupy_ndimage():
    return importlib.import_module("cupyx.scipy.ndimage")


@each_frame_size
def test_edge_indicator(race, size):
    image = grey(scene(size)[0])
    pixels = race.put(image)

    def opencv():
        smooth = cv2.GaussianBlur(image.astype(np.float32), (13, 13), 1.5)
        dx, dy = (cv2.Sobel(smooth, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
        return 1 / (1 + dx * dx + dy * dy)

    def cupy():
        dy, dx = np.gradient(cupy_ndimage().gaussian_filter(pixels.astype(np.float32), 1.5))
        return 1 / (1 + dx * dx + dy * dy)

    np.testing.assert_allclose(race.get(ops.edge_indicator(pixels, device=race.device)), opencv(), atol=1e-3)
    race(
        lambda: ops.edge_indicator(pixels, device=race.device),
        {"OpenCV": opencv},
        {"CuPy": cupy},
        target=PARITY,
        note="calls OpenCV to smooth",
    )


@each_frame_size
@pytest.mark.parametrize(("name", "radius"), [("erode", 5), ("dilate", 12)])
@pytest.mark.parametrize("kind", ["mask", "grey"])
def test_morphology(race, size, name, radius, kind):
    mask = scene(size)[2].astype(np.uint8) if kind == "mask" else grey(scene(size)[0])
    offsets = np.arange(-radius, radius + 1) ** 2
    pixels, disc = race.put(mask), (offsets[:, None] + offsets <= radius**2).astype(np.uint8)
    ours, opencv, noun = getattr(ops, name), getattr(cv2, name), {"erode": "erosion", "dilate": "dilation"}[name]
    np.testing.assert_array_equal(race.get(ours(pixels, radius, device=race.device)), opencv(mask, disc))
    gpu_peers = {
        "CuPy": lambda: getattr(cupy_ndimage(), f"grey_{noun}")(pixels, footprint=race.put(disc)),
        "cuCIM": lambda: getattr(cucim("skimage.morphology"), noun)(pixels, race.put(disc)),
    }
    race(lambda: ours(pixels, radius, device=race.device), {"OpenCV": lambda: opencv(mask, disc)}, gpu_peers)


@each_frame_size
def test_distance_to_mask(race, size):
    mask = scene(size)[2]
    pixels, outside = race.put(mask), (~mask).view(np.uint8)
    exact = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    np.testing.assert_allclose(race.get(ops.distance_to_mask(pixels, device=race.device)), exact.clip(0, 16), atol=1e-3)
    peers = {
        "OpenCV exact": lambda: cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE),
        "OpenCV 3x3": lambda: cv2.distanceTransform(outside, cv2.DIST_L2, 3),
    }
    gpu_peers = {"cuCIM": lambda: cucim("core.operations.morphology").distance_transform_edt(~pixels)}
    race(lambda: ops.distance_to_mask(pixels, device=race.device), peers, gpu_peers, note="up to 16 pixels")


@each_frame_size
def test_resample_window(race, size):
    image = scene(size)[0]
    pixels, box = race.put(image), (0, 0, *image.shape[1::-1])

    def opencv():
        return cv2.resize(image, (232, 152), interpolation=cv2.INTER_AREA)

    def ours():
        return ops.resample_window(pixels, box, (152, 232), device=race.device)

    np.testing.assert_allclose(race.get(ours()).transpose(1, 2, 0), opencv(), atol=0.6)
    race(ours, {"OpenCV": opencv})


@each_frame_size
@pytest.mark.parametrize(("level", "preset"), [(1, "MEDIUM"), (2, "ULTRAFAST")])
def test_optical_flow(race, size, level, preset):
    """Each DIS preset solves down to the same level. Errors are over the background, which pans by 2 pixels."""
    first, second = map(grey, scene(size)[:2])
    pair, dis = (
        (race.put(first), race.put(second)),
        cv2.DISOpticalFlow_create(getattr(cv2, f"DISOPTICAL_FLOW_PRESET_{preset}")),
    )
    background = cv2.dilate(scene(size)[2].view(np.uint8), np.ones((9, 9))) == 0

    def ours():
        return ops.optical_flow(*pair, finest_level=level, device=race.device)

    flows = race.get(ours()), dis.calc(first, second, None).transpose(2, 0, 1)
    errors = [np.hypot(x + 2, y)[background].mean() for x, y in flows]
    assert errors[0] < 0.5
    race(
        ours,
        {"OpenCV DIS": lambda: dis.calc(first, second, None)},
        note="error {:.2f} px against {:.2f}".format(*errors),
    )


@each_frame_size
def test_warp_by_flow(race, size):
    image = grey(scene(size)[0]).astype(np.float32)
    y, x = np.indices(image.shape, np.float32)
    flow = 4 * np.sin([y / 30, x / 40])
    inputs = race.put(image), race.put(flow)

    def opencv():
        return cv2.remap(image, x + flow[0], y + flow[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    np.testing.assert_allclose(race.get(ops.warp_by_flow(*inputs, device=race.device)), opencv(), atol=4)
    race(lambda: ops.warp_by_flow(*inputs, device=race.device), {"OpenCV": opencv})


@pytest.mark.parametrize("side", [64, 256, 2048])
def test_convex_contour(race, side):
    force, costs = (
        np.random.default_rng(0).standard_normal((side, side), np.float32),
        np.ones((2, side, side), np.float32),
    )
    inputs = race.put(force), race.put(costs)
    result = race.get(ops.convex_contour(*inputs, device=race.device))
    np.testing.assert_allclose(result, contour.convex_contour(force, costs, 20), atol=1e-3)
    race(
        lambda: ops.convex_contour(*inputs, device=race.device),
        {"NumPy": lambda: contour.convex_contour(force, costs, 20)},
        {"CuPy": lambda: contour.convex_contour(*inputs, 20)},
    )
