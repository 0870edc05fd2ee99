import numpy as np

from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS
from tests.ops.records import filled
from tests.oracles.flow import sample

SHAPE = (13, 48)
Y, X = np.indices(SHAPE)


def test_carrying_matches_scipy(device, rng):
    last, pair, flow = rng.random((9, 32)), rng.uniform(0, 255, (2, *SHAPE)), rng.normal(0, 3, (2, *SHAPE))
    placement = {"to_last_scale_x": 0.7, "to_last_scale_y": 0.8, "to_last_x": -2, "to_last_y": 1}
    settings, result = filled(device, SETTINGS, last_height=9, last_width=32, **placement), device.empty((4, *SHAPE))
    device.evidence.carry(settings, *map(device.upload, (last.ravel(), pair, flow)), result[0], result[1:])
    x, y = X + flow[0], Y + flow[1]
    errors = abs(sample(pair[1], x, y) - pair[0]), abs(pair[1] - pair[0])
    expected = [2 * sample(last, 0.7 * x - 2, 0.8 * y + 1) - 1, np.hypot(*flow), *errors]
    np.testing.assert_allclose(device.download(result), expected, atol=2e-3)


def test_following_the_background_matches_scipy(device, rng):
    pair, flow, result = rng.uniform(0, 255, (2, *SHAPE)), rng.normal(0, 3, (2, *SHAPE)), device.empty((2, *SHAPE))
    affine = {"u": 2, "ux": 0.1, "uy": -0.2, "v": -1, "vx": 0.05, "vy": 0.3}
    measures = filled(device, MEASURES, **{f"affine_{name}": value for name, value in affine.items()})
    device.evidence.follow_background(measures, device.upload(pair), device.upload(flow), result[0], result[1])
    u, v = 2 + 0.1 * (X - 24) - 0.2 * (Y - 6.5), -1 + 0.05 * (X - 24) + 0.3 * (Y - 6.5)
    expected = [np.hypot(flow[0] - u, flow[1] - v), abs(sample(pair[1], X + u, Y + v) - pair[0])]
    np.testing.assert_allclose(device.download(result), expected, atol=2e-3)


def test_motion_evidence_and_labels_match_numpy(device, rng):
    residual, errors, mask = rng.lognormal(0, 2, SHAPE), rng.lognormal(1, 2, (2, *SHAPE)), rng.random(SHAPE)
    records = (
        filled(device, WEIGHTS, motion_pivot=0.4, motion_low=-1.5, motion_high=0.9),
        filled(device, SETTINGS, motion_trust=0.5),
        filled(device, MEASURES, target_residual=5, other_residual=0.35),
    )
    result = device.empty((3, *SHAPE))
    device.evidence.weigh_motion(*records, device.upload(residual), device.upload(errors), result[:2])
    device.evidence.label(device.upload(mask), result[0], device.upload(X), 0.3, 20.0, result[2])
    speed, signs = 0.4 * np.log((residual + 0.3) / 2.3).clip(-1.5, 0.9), np.sign(mask - 0.5)
    expected = [
        speed,
        0.4 * np.log((errors[1] + 2) / (errors[0] + 2)).clip(-1, 1),
        signs * ((signs * speed >= -0.3) | (X >= 20)) * (abs(mask - 0.5) >= 0.2),
    ]
    np.testing.assert_allclose(device.download(result), expected, atol=1e-4)


def test_fusing_matches_numpy(device, rng):
    w = dict(zip(WEIGHTS.names, rng.uniform(0.5, 2, len(WEIGHTS)), strict=True))
    carried, distance, error = rng.uniform(0, 3, (3, *SHAPE))
    motion, scores, contrast = (
        rng.normal(size=(2, *SHAPE)),
        rng.normal(0, 2, (2, *SHAPE)),
        rng.uniform(0, 9, (2, *SHAPE)),
    )
    records = (
        filled(device, WEIGHTS, **w),
        filled(device, SETTINGS, prior_trust=0.6),
        filled(device, MEASURES, all_contrast_x=3, all_contrast_y=5),
    )
    changed = device.upload([*scores, *contrast, carried])
    inputs = map(device.upload, (carried, distance, error, motion))
    device.evidence.fuse(*records, *inputs, changed[:2], changed[2:4], changed[4])

    scores = scores.clip(-w["score_limit"], w["score_limit"])
    prior = w["prior"] * carried / (1 + (error / w["error_scale"]) ** 2 / 2) ** 2
    far = (w["distance_slope"] * (distance - w["distance_free"])).clip(0, w["distance_limit"])
    force = np.tensordot([w["recent"], w["lasting"], w["motion"], w["match"]], [*scores, *motion], 1)
    costs = w["length"] * (w["length_floor"] + 1 / (1 + contrast / (4.001 * w["contrast_scale"])))
    expected = [*scores, *costs, force + 0.6 * (prior - far) + w["bias"]]
    np.testing.assert_allclose(device.download(changed), expected, atol=1e-4)
