"""The box trackers' operations."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from bench import fresh_warp
from bench.inputs import corners, grey, scene
from bench.race import GOAL
from gputrack import ops


@pytest.mark.parametrize(
    ("size", "count", "layout"),
    [("240p", 10, "clustered"), ("480p", 600, "clustered"), ("480p", 100_000, "clustered"), ("4K", 600, "scattered")],
)
@pytest.mark.parametrize("kind", ["grey float32", "RGB uint8"])
def test_warp_patches(race, size, count, layout, kind):
    image = scene(size)[0] if kind == "RGB uint8" else grey(scene(size)[0]).astype(np.float32)
    linear = np.random.default_rng(0).normal(2 * np.eye(2), 0.1, (count, 2, 2))
    affines, pixels = np.dstack([linear, corners(count, image.shape[:2], 64, layout)]), race.put(image)

    def opencv(affines):
        options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
        return [cv2.warpAffine(image, affine, (32, 32), **options) for affine in affines]

    result = race.get(ops.warp_patches(pixels, affines[:50], device=race.device))
    np.testing.assert_allclose(result, opencv(affines[:50]), atol=4)
    race(
        lambda: ops.warp_patches(pixels, affines, device=race.device), {"cv2.warpAffine loop": lambda: opencv(affines)}
    )


@pytest.mark.parametrize("way", ["new", "out"])
def test_warp_patches_in_a_fresh_process(race, request, way):
    if race.on_gpu:
        pytest.skip("this is about the host's allocator")

    def seconds(name):
        command = [sys.executable, "-m", "bench.fresh_warp", name]
        return float(subprocess.check_output(command, cwd=request.config.rootpath))

    np.testing.assert_allclose(fresh_warp.ways()[way](), fresh_warp.ways()[f"opencv-{way}"](), atol=0.04)
    race.report(seconds(way), {"cv2.warpAffine loop": seconds(f"opencv-{way}")}, note="default threads; median of 100")


def fitted(race, dimension):
    """Our model and scikit-learn's, both fitted to 40 samples, and a maker of more samples."""
    rng, basis = np.random.default_rng(0), np.random.default_rng(1).standard_normal((40, dimension), np.float32)

    def samples(count):
        return (rng.standard_normal((count, 40)) * 0.8 ** np.arange(40)).astype(np.float32) @ basis

    first = samples(40)
    theirs = pytest.importorskip("sklearn.decomposition").IncrementalPCA(16).partial_fit(first)
    return ops.IncrementalSVD(16, device=race.device).partial_fit(race.put(first)), theirs, samples


@pytest.mark.parametrize(("count", "dimension"), [(5, 64), (5, 1024), (100, 1024), (5, 1_000_000)])
def test_svd_update(race, count, dimension):
    ours, theirs, samples = fitted(race, dimension)
    batch = samples(count)
    on_device = race.put(batch)
    values = race.get(ours.partial_fit(on_device).singular_values_)
    np.testing.assert_allclose(values, theirs.partial_fit(batch).singular_values_, rtol=0.02)
    peers = {"scikit-learn IncrementalPCA": lambda: theirs.partial_fit(batch)}
    race(lambda: ours.partial_fit(on_device), peers, target=4 if (count, dimension) == (5, 1024) else GOAL)


@pytest.mark.parametrize("count", [10, 600, 100_000])
def test_reconstruction_error(race, count):
    ours, _, samples = fitted(race, 1024)
    rows, model = samples(count), (ours.mean_, ours.components_)
    on_device, on_host = race.put(rows), [race.get(part) for part in model]

    def plain(rows, mean, basis):
        centred = rows - mean
        residual = centred - centred @ basis.T @ basis
        return np.einsum("nd,nd->n", residual, residual)

    np.testing.assert_allclose(race.get(ours.reconstruction_error(on_device)), plain(rows, *on_host), rtol=0.01)
    peers, gpu_peers = {"NumPy": lambda: plain(rows, *on_host)}, {"CuPy": lambda: plain(on_device, *model)}
    race(lambda: ours.reconstruction_error(on_device), peers, gpu_peers)
