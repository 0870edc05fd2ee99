import numpy as np
import pytest

from gputrack.backends.planes import CLEAR, LUMA, NEAR, QUICK, SLOW, TEXTURE
from gputrack.backends.records import MEASURES, SETTINGS
from tests.ops.records import filled
from tests.oracles import plate as plates
from tests.oracles.flow import sample

SIDE = 48
Y, X = np.indices((SIDE, SIDE))


def measure_motion(device, luma, *planes, plate=None):
    """Of the second of two objects."""
    features, plate = np.zeros((12, SIDE, SIDE)), np.zeros((4, SIDE, SIDE)) if plate is None else plate
    features[LUMA] = luma
    settings = filled(device, SETTINGS, 2, plate_trust=1, **plates.SAME_WINDOW)
    inputs = [device.upload([0 * plane, plane]) for plane in (features, *planes)]
    measures, plate = filled(device, MEASURES, 2), device.upload(plates.pack(np.array([0 * plate, plate])), np.int32)
    device.summary.measure_motion(settings, *inputs, plate, measures)
    return device.download(measures).view(np.recarray)[1]


def test_the_measures_of_motion_match_numpy(device, rng):
    before, error = rng.uniform(0, 9, (2, SIDE, SIDE))
    contrast, distance = rng.random((2, SIDE, SIDE)), np.maximum(np.hypot(X - 17, Y - 22) - 11, 0)
    truth = np.array([[2, 0.03, -0.01], [-1, 0.02, 0.04]])
    background = np.einsum("ck,kyx->cyx", truth, [np.ones_like(X), X - SIDE / 2, Y - SIDE / 2])
    outliers = 9 * (rng.random(X.shape) < 0.15) + 5 * (distance < CLEAR) * rng.random(X.shape)
    flow = background + outliers + rng.normal(0, 0.05, background.shape)
    luma = sample(before, X + background[0], Y + background[1])
    m = measure_motion(device, luma, before, flow, distance, error, contrast)

    carried, near, far, still = distance == 0, distance < NEAR, distance >= CLEAR, abs(before - luma)
    pairs = [
        (m.carried_count, carried.sum()),
        (m.carried_x, X[carried].mean()),
        (m.carried_y, Y[carried].mean()),
        (m.carried_flow_x, flow[0, carried].mean()),
        (m.carried_flow_y, flow[1, carried].mean()),
        (m.near_speed, np.hypot(*flow)[near].mean()),
        (m.near_flow_error, error[near].mean()),
        (m.near_still_error, still[near].mean()),
        (m.far_count, far.sum()),
        (m.far_still_error, still[far].mean()),
        (m.contrast, contrast.mean()),
    ]
    np.testing.assert_allclose(*np.transpose(pairs), rtol=1e-4)
    fitted = np.array([[m.affine_u, m.affine_ux, m.affine_uy], [m.affine_v, m.affine_vx, m.affine_vy]])
    np.testing.assert_allclose(fitted, truth, atol=0.05)  # plain least squares would be off by more than 1
    residual = np.hypot(*(flow - np.einsum("ck,kyx->cyx", fitted, [np.ones_like(X), X - SIDE / 2, Y - SIDE / 2])))
    medians = [np.quantile(residual[::2, ::2][zone[::2, ::2]], 0.5, method="lower") for zone in (carried, far)]
    np.testing.assert_allclose([m.target_residual, m.other_residual], medians, rtol=0.032)


def test_a_flow_that_explains_nothing_means_a_fixed_camera_and_the_plate_is_compared_in_place(device, rng):
    luma, plate = rng.uniform(0, 200, (SIDE, SIDE)), rng.integers(0, 256, (4, SIDE, SIDE)).astype(float)
    distance, pair = np.maximum(np.hypot(X - 17, Y - 22) - 11, 0), np.ones((2, SIDE, SIDE))
    m = measure_motion(device, luma, luma, pair, distance, luma, pair, plate=plate)
    assert m.affine_u == m.affine_v == 0
    errors, weights = abs(plates.colours([luma, 0 * luma, 0 * luma]) - plate[:3]).sum(0), plate[3] * (distance >= CLEAR)
    assert m.plate_error == pytest.approx(np.average(errors[3::6], weights=weights[3::6]), rel=1e-4)


@pytest.mark.parametrize("distance", [0, 16])
def test_an_empty_zone_gives_finite_numbers(device, distance):
    plane, pair = np.zeros((SIDE, SIDE)), np.zeros((2, SIDE, SIDE))
    m = measure_motion(device, plane, plane, pair, plane + distance, plane, pair)
    assert np.isfinite(
        [m[name] for name in MEASURES.names if not name.startswith(("mask", "main", "carried_quick"))]
    ).all()
    assert m.target_residual > 0 and m.carried_count + m.far_count == SIDE**2


@pytest.mark.parametrize("bounds", [(0, 0, 48, 48), (15, 3, 16, 4), (17, 9, 33, 40), (3, 5, 32, 9)])
def test_the_measures_of_a_mask_match_numpy(device, rng, bounds):
    left, top, right, bottom = bounds
    mask, carried = np.zeros((2, SIDE, SIDE)), rng.normal(size=(2, SIDE, SIDE))
    mask[1, top:bottom, left:right] = rng.random((bottom - top, right - left))
    mask[1, top, right - 1] = mask[1, bottom - 1, left] = 1
    scores, features = rng.random((2, 2, SIDE, SIDE)), rng.random((2, 12, SIDE, SIDE))
    measures = filled(device, MEASURES, 2, carried_count=(carried > 0).sum((1, 2)))
    device.summary.measure_mask(*map(device.upload, (mask, carried, scores, features)), measures)
    empty, m = device.download(measures).view(np.recarray)
    inside = mask[1] > 0.5
    assert (empty.mask_count, empty.mask_quick, m.mask_count) == (0, 0, inside.sum())
    assert (m.mask_left, m.mask_top, m.mask_right, m.mask_bottom) == bounds
    means = [plane[inside].mean() for plane in (scores[1, QUICK], scores[1, SLOW], features[1, TEXTURE])]
    np.testing.assert_allclose([m.mask_quick, m.mask_slow, m.mask_texture], means, rtol=1e-4)
    np.testing.assert_allclose(m.carried_quick, scores[1, QUICK][carried[1] > 0].mean(), rtol=1e-4)
