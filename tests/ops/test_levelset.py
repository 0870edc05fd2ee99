import numpy as np
import pytest

from gputrack import ops
from tests.oracles import levelset as oracle

SETTINGS = {"mu": 0.2, "timestep": 1.0}


def disc_scene(size=96, radius=20):
    """φ as a box round a disc, weights that stop at the disc's edge, and the disc."""
    distance = np.hypot(*(np.indices((size, size + 7)) - size / 2))
    g = 1 / (1 + 200 * np.exp(-((distance - radius) ** 2) / 2))
    phi = np.full(g.shape, 2.0)
    phi[size // 2 - radius - 6 : size // 2 + radius + 7, size // 2 - radius - 6 : size // 2 + radius + 7] = -2
    return phi, 3 * g, 1.5 * g, distance <= radius


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (6, 1), (2, 3), (14, 28), (33, 65), (71, 37)])
@pytest.mark.parametrize("iterations", [0, 1, 7])
def test_matches_the_equation_on_random_fields_that_touch_the_border(device, rng, shape, iterations):
    phi, edge, area = rng.normal(0, 1.5, shape), rng.uniform(0, 1, shape), rng.normal(0, 1, shape)
    settings = {"iterations": iterations, "mu": 0.4, "timestep": 0.2, "epsilon": 1.3}
    result = ops.evolve_level_set(phi, edge, area, device=device, **settings)
    np.testing.assert_allclose(result, oracle.evolve(phi, edge, area, **settings), atol=5e-4)


def test_a_batch_equals_its_fields_and_weights_broadcast(device, rng):
    phi, edge, area = rng.normal(size=(3, 19, 41)), rng.uniform(size=(19, 41)), rng.normal(size=(3, 1, 1))
    batch = ops.evolve_level_set(phi, edge, area, iterations=9, device=device, **SETTINGS)
    for field, weight, result in zip(phi, area.ravel(), batch, strict=True):
        np.testing.assert_array_equal(
            result, ops.evolve_level_set(field, edge, weight, iterations=9, device=device, **SETTINGS)
        )


@pytest.mark.parametrize("narrow_band", [False, True])
def test_the_contour_settles_where_the_equation_puts_it(device, narrow_band):
    phi, edge, area, disc = disc_scene()
    result = ops.evolve_level_set(phi, edge, area, iterations=160, narrow_band=narrow_band, device=device, **SETTINGS)
    assert ((result < 0) != (oracle.evolve(phi, edge, area, 160, **SETTINGS) < 0)).sum() < 0.02 * disc.sum()
    assert ((result < 0) != disc).sum() < 0.15 * disc.sum()


def test_the_narrow_band_leaves_far_values_alone(device, rng):
    phi = rng.uniform(2, 3, (40, 130)).astype(np.float32)
    phi[5:15, 5:15] = -2
    result = ops.evolve_level_set(phi, 1, 0, iterations=9, narrow_band=True, device=device, **SETTINGS)
    np.testing.assert_array_equal(result[:, 64:], phi[:, 64:])
    assert (result[3:17, 3:17] != phi[3:17, 3:17]).mean() > 0.9


def test_a_tolerance_stops_a_settled_contour_only(device):
    phi, edge, area, _ = disc_scene(48, 12)

    def run(iterations, tolerance=None):
        return ops.evolve_level_set(
            phi, edge, area, iterations=iterations, tolerance=tolerance, device=device, **SETTINGS
        )

    np.testing.assert_array_equal(run(10**6, tolerance=1.0), run(32))
    np.testing.assert_array_equal(run(70, tolerance=1e-4), run(70))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timestep": 1.25}, "unstable"),
        ({"phi": np.full((4, 4), np.nan)}, "phi holds NaN"),
        ({"phi": np.zeros(4)}, "phi must have shape"),
        ({"edge_weight": np.ones((3, 3))}, "edge_weight has shape"),
        ({"iterations": -1}, "iterations"),
        ({"epsilon": 0}, "epsilon"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"phi": np.zeros((4, 4)), "edge_weight": 1, "area_weight": 0, "iterations": 1, **SETTINGS} | change
    with pytest.raises(ValueError, match=message):
        ops.evolve_level_set(device="cpu", **arguments)
