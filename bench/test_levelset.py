from contextlib import suppress

import cv2
import numpy as np
import pytest

import gputrack
from bench.accurate_enough import with_fewest_steps
from bench.race import GOAL
from gputrack import ops
from gputrack.trackers.segmentation import MODELS
from tests.oracles import levelset as oracle

FLOW = {"mu": 0.2, "timestep": 1.0}
MOST_ERROR = 3.0
"""In pixels: the area that is wrongly labelled, over the disc's perimeter. The start is 12 away."""


def disc(side):
    """A noisy picture of a disc, a start 12 pixels outside it, and the disc."""
    distance = np.hypot(*(np.indices((side, side)) - side / 2))
    picture = np.where(distance < 0.28 * side, 190, 60) + np.random.default_rng(0).normal(0, 2, distance.shape)
    return picture.astype(np.float32), distance < 0.28 * side + 12, distance < 0.28 * side


def error_of(mask, truth):
    return np.count_nonzero(mask != truth) / (2 * np.sqrt(np.pi * truth.sum()))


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
        {"NumPy float32": lambda: oracle.evolve(*on_host, steps, dtype=np.float32, **FLOW)},
        {"CuPy": lambda: oracle.evolve(*inputs, steps, dtype=np.float32, **FLOW)},
        target=(50 if race.on_gpu else 35) if side == 256 else GOAL,
    )


def simpleitk_contour(g, start, steps):
    import SimpleITK as sitk

    phi = sitk.GetImageFromArray(np.where(start, np.float32(-0.5), np.float32(0.5)))
    result = sitk.GeodesicActiveContourLevelSet(phi, sitk.GetImageFromArray(g), 0.0, -1.0, 1.0, 1.0, steps)
    return sitk.GetArrayFromImage(result) < 0


def accurate_peers(contours, truth):
    """Those that are installed, each with the fewest steps that make it accurate enough."""
    peers = {}
    for name, contour in contours.items():
        with suppress(ImportError):
            call, steps = with_fewest_steps(contour, lambda mask: error_of(mask, truth), MOST_ERROR)
            peers[f"{name}, {steps} steps"] = call
    return peers


@pytest.mark.parametrize("side", [64, 256, 1024, 4096])
def test_narrow_band_level_set(race, side):
    picture, start, truth = disc(side)
    inputs, g = [race.put(field) for field in fields(picture, start)], ops.edge_indicator(picture, device="cpu")

    def ours(steps):
        return ops.evolve_level_set(*inputs, iterations=steps, narrow_band=True, device=race.device, **FLOW) < 0

    call, steps = with_fewest_steps(ours, lambda mask: error_of(race.get(mask), truth), MOST_ERROR)
    peers = accurate_peers({"SimpleITK": lambda steps: simpleitk_contour(g, start, steps)}, truth)
    race(call, peers, target=3 if side == 256 else GOAL, note=f"within {MOST_ERROR:g} pixels in {steps} steps")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("side", [128, 1024])
def test_segment(race, model, side):
    picture, start, truth = disc(side)
    assert error_of(gputrack.segment(picture, mask=start, model=model, device=race.device), truth) <= MOST_ERROR

    def indicator():
        dy, dx = np.gradient(cv2.GaussianBlur(picture, (0, 0), 1.5))
        return 1 / (1 + dx**2 + dy**2)

    def scikit_image(steps):
        from skimage import segmentation

        if model in ("contrast", "chan-vese"):
            return segmentation.morphological_chan_vese(picture, steps, start) > 0
        options = {"threshold": 0.1, "balloon": -1}
        return segmentation.morphological_geodesic_active_contour(indicator(), steps, start, **options) > 0

    contours = {"scikit-image": scikit_image}
    if model in ("drlse", "gac"):
        contours["SimpleITK"] = lambda steps: simpleitk_contour(indicator(), start, steps)
    peers, note = accurate_peers(contours, truth), "ours finds its own number of steps"
    race(lambda: gputrack.segment(picture, mask=start, model=model, device=race.device), peers, note=note)
