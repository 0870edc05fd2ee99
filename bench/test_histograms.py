import cv2
import numpy as np
import pytest

from bench.inputs import corners, each_frame_size, scene
from bench.race import GOAL
from gputrack import ops

each_cloud = pytest.mark.parametrize(
    ("size", "count", "side", "layout"),
    [
        ("240p", 10, 40, "clustered"),
        ("480p", 500, 120, "clustered"),
        ("480p", 500, 120, "scattered"),
        ("480p", 100_000, 40, "clustered"),
        ("4K", 10, 300, "scattered"),
        ("4K", 2000, 60, "scattered"),
        ("4K", 500, 500, "clustered"),
    ],
)


def opencv_colour(image, points, side):
    parts = (image[y : y + side, x : x + side] for x, y in points.tolist())
    return (
        np.array([cv2.calcHist([part], [0, 1, 2], None, [8, 4, 4], [0, 256] * 3).ravel() for part in parts]) / side**2
    )


@each_cloud
def test_colour_histograms(race, size, count, side, layout):
    image = scene(size)[0]
    points, pixels = corners(count, image.shape[:2], side, layout), race.put(image)
    boxes = np.c_[points, np.full((count, 2), side)]
    result = race.get(ops.color_histograms(pixels, boxes, device=race.device))
    np.testing.assert_allclose(result[:50], opencv_colour(image, points[:50], side), atol=1e-6)
    race(
        lambda: ops.color_histograms(pixels, boxes, device=race.device),
        {"cv2.calcHist loop": lambda: opencv_colour(image, points, side)},
        target=5 if (count, side) == (500, 120) else GOAL,
    )


@each_cloud
def test_lbp_histograms(race, size, count, side, layout):
    image = scene(size)[0]
    points, pixels = corners(count, image.shape[:2], side, layout), race.put(image)
    boxes = np.c_[points, np.full((count, 2), side)]

    def histograms(part, points):
        from skimage.feature import local_binary_pattern

        codes = [local_binary_pattern(part[..., c], 8, 1, "uniform").astype(np.uint8) for c in range(3)]
        counts = [
            [cv2.calcHist([plane[y : y + side, x : x + side]], [0], None, [10], [0, 10]) for plane in codes]
            for x, y in points.tolist()
        ]
        return np.reshape(counts, (-1, 30)) / (3 * side**2)

    def one_by_one(points):
        return np.vstack([histograms(image[y : y + side, x : x + side], np.zeros((1, 2), int)) for x, y in points])

    def peer():
        """It codes only the pixels that it needs, in whichever way is less work."""
        (left, top), (right, bottom) = points.min(0), points.max(0) + side
        if count * side**2 < (right - left) * (bottom - top):
            return one_by_one(points)
        return histograms(image[top:bottom, left:right], points - (left, top))

    result = race.get(ops.lbp_histograms(pixels, boxes, device=race.device))
    np.testing.assert_allclose(result[:5], one_by_one(points[:5]), atol=0.05)  # the peer sees zeros round each box
    race(
        lambda: ops.lbp_histograms(pixels, boxes, device=race.device),
        {"scikit-image and cv2.calcHist": peer},
        target=10 if (count, side) == (500, 120) else GOAL,
    )


@pytest.mark.parametrize("count", [10, 500, 100_000])
def test_bhattacharyya_weights(race, count):
    rows = np.random.default_rng(0).dirichlet(np.ones(128), count).astype(np.float32)
    on_device = race.put(rows)

    def plain(rows):
        return np.exp(20 * (np.sqrt(rows) @ np.sqrt(rows[0]) - 1))

    def ours():
        return ops.bhattacharyya_weights(on_device, on_device[0], device=race.device)

    np.testing.assert_allclose(race.get(ours()), plain(rows), rtol=1e-3)
    race(ours, {"NumPy": lambda: plain(rows)}, {"CuPy": lambda: plain(on_device)})


@each_frame_size
def test_block_histograms(race, size):
    image, stride = scene(size)[0], 2
    pixels = race.put(image)

    def plain():
        codes = (image[..., 0] >> 5 << 4) + (image[..., 1] >> 6 << 2) + (image[..., 2] >> 6)
        blocks = np.lib.stride_tricks.sliding_window_view(codes, (5, 5))[::stride, ::stride]
        histograms = np.empty((*blocks.shape[:2], 128), np.float32)
        first_bins = 128 * np.arange(blocks.shape[1])[:, None, None]
        for row, result in zip(blocks, histograms, strict=True):  # a row at a time, so that the counts stay in cache
            result.reshape(-1)[:] = np.bincount((row + first_bins).ravel(), minlength=result.size)
            result /= 25
        return histograms

    ours = race.get(ops.block_histograms(pixels, 5, stride, device=race.device))
    assert max(abs(row - expected).max() for row, expected in zip(ours, plain(), strict=True)) < 1e-6
    del ours
    race(lambda: ops.block_histograms(pixels, 5, stride, device=race.device), {"NumPy": plain})
