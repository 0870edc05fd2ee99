import numpy as np
import pytest

from gputrack import ops
from tests.oracles import volume as oracle

SHAPES = [(1, 1, 1), (2, 3, 1), (1, 2, 15), (5, 1, 2), (3, 14, 28), (18, 35, 33), (9, 47)]
FLOW = {"mu": 0.15, "timestep": 1.0, "ndim": 3}


def radii(shape, spacing=(1, 1, 1)):
    """Each voxel's distance from a point near the middle."""
    offsets = [
        (axis - side / 2 + 0.3) * step for axis, side, step in zip(np.indices(shape), shape, spacing, strict=True)
    ]
    return np.linalg.norm(offsets, axis=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_matches_the_equation_on_random_fields_that_touch_the_border(device, rng, shape):
    phi, edge, area = rng.normal(0, 1.5, shape), rng.uniform(0, 1, shape), rng.normal(0, 1, shape)
    for iterations in (0, 3):
        settings = {"iterations": iterations, "mu": 0.4, "timestep": 0.2, "epsilon": 1.3}
        settings["spacing"] = (2.0, 0.8, 1.1)[-len(shape) :]
        result = ops.evolve_level_set(phi, edge, area, ndim=len(shape), device=device, **settings)
        np.testing.assert_allclose(result, oracle.evolve(phi, edge, area, **settings), atol=5e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_edge_indicator_matches_scipy(device, rng, shape):
    image, spacing = rng.integers(0, 256, shape, np.uint8), (2.0, 0.8, 1.1)[-len(shape) :]
    g = ops.edge_indicator(image, 1.7, ndim=len(shape), spacing=spacing, device=device)
    np.testing.assert_allclose(g, oracle.edge_indicator(image, 1.7, spacing), atol=1e-4)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1.5, 1, 0.75)])
@pytest.mark.parametrize(("edge", "area"), [(1, 0), (0, 0.2)], ids=["by curvature", "by area"])
def test_a_sphere_shrinks_at_the_exact_speed(edge, area, spacing):
    """dr/dt = -δε(0) (2 edge / r + area) while φ is a distance, which a wide δε and a short time keep it."""
    distance, epsilon, time = radii((48, 52, 68), spacing), 12.0, 100 * 0.25
    settings = {"iterations": 100, "mu": 0, "timestep": 0.25, "epsilon": epsilon, "ndim": 3, "spacing": spacing}
    phi = ops.evolve_level_set(distance - 18, edge, area, device="cpu", **settings)
    near = abs(phi) < 0.5
    exact = np.sqrt(18**2 - 4 * time / epsilon) if edge else 18 - area * time / epsilon
    assert 18 - (distance - phi)[near].mean() == pytest.approx(18 - exact, rel=0.02)


def test_the_narrow_band_follows_the_surface_across_tiles_and_leaves_far_values_alone(cuda, rng):
    start = np.full((22, 36, 70), 2, np.float32)
    start[:, :, 64:] += rng.uniform(0, 0.3, (22, 36, 6))
    start[5:14, 3:12, 19:28] = -2
    dense = ops.evolve_level_set(start, 0.3, -2, iterations=30, device="cpu", **FLOW) < 0
    assert dense[16:].any() and dense[:, 14:].any() and dense[:, :, 30:].any()
    for device in ("cpu", cuda):
        band = ops.evolve_level_set(start, 0.3, -2, iterations=30, narrow_band=True, device=device, **FLOW)
        assert ((band < 0) != dense).sum() < 0.02 * dense.sum()
        np.testing.assert_array_equal(band[:, :, 64:], start[:, :, 64:])


@pytest.mark.parametrize("narrow_band", [False, True])
def test_a_batch_equals_its_volumes_and_weights_broadcast(device, rng, narrow_band):
    phi, edge, area = rng.normal(size=(2, 4, 9, 33)), rng.uniform(size=(9, 33)), rng.normal(size=(2, 1, 1, 1))
    phi[0] += 9
    settings = {"iterations": 4, "narrow_band": narrow_band, "device": device, **FLOW}
    batch = ops.evolve_level_set(phi, edge, area, **settings)
    for field, weight, result in zip(phi, area.ravel(), batch, strict=True):
        np.testing.assert_array_equal(result, ops.evolve_level_set(field, edge, weight, **settings))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mu": 0.2}, "below 0.1667"),
        ({"spacing": (1, 0.5, 1)}, "unstable"),
        ({"spacing": (1, 1)}, "spacing must be"),
        ({"spacing": (1, 0, 1)}, "spacing must be"),
        ({"ndim": 4}, "ndim must be"),
        ({"phi": np.zeros((4, 4))}, "D, H, W"),
        ({"phi": np.broadcast_to(0.0, (4096,) * 3)}, "voxels"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"phi": np.zeros((4, 4, 4)), "edge_weight": 1, "area_weight": 0, "iterations": 1, **FLOW} | change
    with pytest.raises(ValueError, match=message):
        ops.evolve_level_set(device="cpu", **arguments)
