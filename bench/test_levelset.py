import cv2
import numpy as np
import pytest

import gputrack
from bench.race import GOAL
from gputrack import ops
from gputrack.evaluation.metrics import jaccard
from tests.oracles import levelset as oracle

FLOW = {"mu": 0.2, "timestep": 1.0}


def disc(side):
    """A noisy picture of a disc, a start 12 pixels outside it, and the disc."""
    distance = np.hypot(*(np.indices((side, side)) - side / 2))
    picture = np.where(distance < 0.28 * side, 190, 60) + np.random.default_rng(0).normal(0, 2, distance.shape)
    return picture.astype(np.float32), distance < 0.28 * side + 12, distance < 0.28 * side


def fields(picture, start):
    g = ops.edge_indicator(picture, device="cpu")
    return np.where(start, np.float32(-2), np.float32(2)), 3 * g, 1.5 * g


@pytest.mark.parametrize(("side", "steps"), [(64, 320), (256, 320), (1024, 32), (4096, 8)])
def test_dense_level_set(race, side, steps):
    on_host = fields(*disc(side)[:2])
    inputs = [race.put(field) for field in on_host]
    few = race.get(ops.evolve_level_set(*inputs, iterations=2, device=race.device, **FLOW))
    np.testing.assert_allclose(few, oracle.evolve(*on_host, 2, **FLOW), atol=1e-3)
    race(
        lambda: ops.evolve_level_set(*inputs, iterations=steps, device=race.device, **FLOW),
        {"NumPy float64": lambda: oracle.evolve(*on_host, steps, **FLOW)},
        {"CuPy": lambda: oracle.evolve(*inputs, steps, dtype=np.float32, **FLOW)},
        target=(50 if race.on_gpu else 35) if side == 256 else GOAL,
    )


def simpleitk_contour(g, start, steps):
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    phi = sitk.GetImageFromArray(np.where(start, np.float32(-0.5), np.float32(0.5)))
    return sitk.GeodesicActiveContourLevelSet(phi, sitk.GetImageFromArray(g), 0.0, -1.0, 1.0, 1.0, steps)


@pytest.mark.parametrize("side", [64, 256, 1024, 4096])
def test_narrow_band_level_set(race, side):
    picture, start, truth = disc(side)
    inputs, g = [race.put(field) for field in fields(picture, start)], ops.edge_indicator(picture, device="cpu")

    def ours():
        return ops.evolve_level_set(*inputs, iterations=320, narrow_band=True, device=race.device, **FLOW)

    assert jaccard(race.get(ours()) < 0, truth) > 0.8
    race(ours, {"SimpleITK": lambda: simpleitk_contour(g, start, 320)}, target=3 if side == 256 else GOAL)


@pytest.mark.parametrize("model", ["drlse", "gac", "chan-vese"])
@pytest.mark.parametrize("side", [128, 1024])
def test_segment(race, model, side):
    picture, start, truth = disc(side)
    assert jaccard(gputrack.segment(picture, mask=start, model=model, device=race.device), truth) > 0.8

    def indicator():
        dy, dx = np.gradient(cv2.GaussianBlur(picture, (0, 0), 1.5))
        return 1 / (1 + dx**2 + dy**2)

    def scikit_image():
        from skimage import segmentation

        # Its morphological contours move a pixel a step, so 20 steps are enough.
        if model == "chan-vese":
            return segmentation.morphological_chan_vese(picture, 20, start)
        return segmentation.morphological_geodesic_active_contour(indicator(), 20, start, threshold=0.1, balloon=-1)

    peers = {"scikit-image": scikit_image}
    if model != "chan-vese":
        peers["SimpleITK"] = lambda: simpleitk_contour(indicator(), start, 100)
    race(lambda: gputrack.segment(picture, mask=start, model=model, device=race.device), peers)
