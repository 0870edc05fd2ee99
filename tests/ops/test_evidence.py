import numpy as np
from scipy import ndimage

from gputrack.backends.planes import SCORE_LIMIT, VETO_REACH
from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS
from tests.ops.records import filled
from tests.oracles.flow import sample

SHAPE = (48, 48)
Y, X = np.indices(SHAPE)


def test_carrying_matches_scipy(device, rng):
    (last, luma, before), flow = rng.uniform(0, 9, (3, 2, *SHAPE)), rng.normal(0, 3, (2, 2, *SHAPE))
    settings = filled(device, SETTINGS, 2, to_last_scale_x=0.7, to_last_scale_y=0.8, to_last_x=(-2, 3), to_last_y=1)
    results = device.empty((2, 2, *SHAPE))
    device.evidence.carry(settings, *map(device.upload, (last, luma, before, flow)), results[0], results[1])
    for n, shift in enumerate((-2, 3)):
        x, y = X + flow[n, 0], Y + flow[n, 1]
        expected = [2 * sample(last[n], 0.7 * x + shift, 0.8 * y + 1) - 1, abs(sample(before[n], x, y) - luma[n])]
        np.testing.assert_allclose(device.download(results)[:, n], expected, atol=2e-3)


def test_fusing_matches_numpy(device, rng):
    weights = {name: rng.uniform(0.5, 2, 2) for name in WEIGHTS.names} | {"motion_low": np.array([-1.5, -0.9])}
    luma, before, carried, distance, error = rng.uniform(0, 5, (5, 2, *SHAPE))
    flow, scores = rng.normal(0, 2, (2, 2, 2, *SHAPE))
    contrast = rng.uniform(0, 9, (2, 2, *SHAPE))
    affine = {"affine_u": 2, "affine_ux": 0.1, "affine_uy": -0.2, "affine_v": -1, "affine_vx": 0.05, "affine_vy": 0.3}
    records = (
        filled(device, WEIGHTS, 2, **weights),
        filled(device, SETTINGS, 2, prior_trust=0.6, motion_trust=0.5, is_grey=(1, 0)),
        filled(device, MEASURES, 2, target_residual=5, other_residual=0.35, contrast=4, **affine),
    )
    outputs = [*map(device.upload, (scores, contrast)), *(device.empty(each.shape) for each in (flow, luma, luma))]
    device.evidence.fuse(*records, *map(device.upload, (luma, before, flow, carried, distance, error)), *outputs)

    u, v = 2 + 0.1 * (X - 24) - 0.2 * (Y - 24), -1 + 0.05 * (X - 24) + 0.3 * (Y - 24)
    for n in range(2):
        w = {name: values[1 - n] for name, values in weights.items()}
        errors = error[n], abs(sample(before[n], X + u, Y + v) - luma[n])
        own_error, background_error = (ndimage.uniform_filter(each, 3, mode="nearest") for each in errors)
        residual = np.hypot(flow[n, 0] - u, flow[n, 1] - v)
        speed = 0.4 * np.log((residual + 0.3) / (5 * w["motion_pivot"] + 0.3)).clip(w["motion_low"], w["motion_high"])
        match = 0.4 * np.log((background_error + 2) / (own_error + 2)).clip(-1, 1)
        clipped = scores[n].clip(-SCORE_LIMIT, SCORE_LIMIT)
        prior = w["prior"] * carried[n] / (1 + (own_error / w["error_scale"]) ** 2 / 2) ** 2
        far = (w["distance_slope"] * (distance[n] - w["distance_free"])).clip(0, w["distance_limit"])
        force = np.tensordot([w["quick"], w["slow"], w["motion"], w["match"]], [*clipped, speed, match], 1)
        costs = w["length"] * (w["length_floor"] + 1 / (1 + contrast[n] / (4.001 * w["contrast_scale"])))
        objection = speed * (distance[n] < VETO_REACH)
        expected = [clipped, costs, [speed, match], objection, force + 0.6 * (prior - far) + w["bias"]]
        for output, values in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(device.download(output)[n], values, atol=2e-4)
