import numpy as np
import pytest
from scipy import ndimage

from gputrack.backends.planes import GRADIENT, LUMA, MOTION_PLANES, SCORE_LIMIT
from gputrack.backends.records import MEASURES, SETTINGS, WEIGHTS
from tests.ops.records import filled
from tests.oracles import plate as plates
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


@pytest.mark.parametrize("camera", [0, 1], ids=["fixed", "moving"])
def test_fusing_matches_numpy(device, rng, camera):
    weights = {name: rng.uniform(0.5, 2, 2) for name in WEIGHTS.names} | {"motion_low": np.array([-1.5, -0.9])}
    before, carried, distance, error = rng.uniform(0, 5, (4, 2, *SHAPE))
    features, plate = rng.uniform(0, 5, (2, 12, *SHAPE)), rng.integers(0, 9, (2, 4, *SHAPE)).astype(float)
    plate[:, 1:3] += 126
    plate[:, 3] *= 31
    flow, scores = rng.normal(0, 2, (2, 2, 2, *SHAPE))
    contrast = rng.uniform(0, 9, (2, 2, *SHAPE))
    affine = {"u": 2.013, "ux": 0.1, "uy": -0.2, "v": -1.013, "vx": 0.05, "vy": 0.3}
    affine = {f"affine_{name}": camera * value for name, value in affine.items()}
    trusts = {"prior_trust": 0.6, "motion_trust": 0.5, "look_trust": 0.7, "plate_trust": 1}
    records = (
        filled(device, WEIGHTS, 2, **weights),
        filled(device, SETTINGS, 2, is_grey=(1, 0), **plates.SAME_WINDOW, **trusts),
        filled(device, MEASURES, 2, target_residual=5, other_residual=0.35, contrast=4, plate_error=3, **affine),
    )
    inputs = [*map(device.upload, (features, before, flow, carried, distance, error))]
    inputs.append(device.upload(plates.pack(plate), np.int32))
    outputs = [*map(device.upload, (scores, contrast)), device.empty((2, MOTION_PLANES, *before.shape[1:]))]
    moved_plate, total = device.empty(before.shape, np.int32), device.empty(before.shape)
    device.evidence.fuse(*records, *inputs, *outputs, moved_plate, total)

    u = camera * (2.013 + 0.1 * (X - 24) - 0.2 * (Y - 24))
    v = camera * (-1.013 + 0.05 * (X - 24) + 0.3 * (Y - 24))
    for n in range(2):
        w = {name: values[1 - n] for name, values in weights.items()}
        remembered = plates.moved(plate[n], X + u, Y + v)
        remembered[3] /= 1 + camera * w["plate_drift"] * 0.35
        stored = plates.unpack(device.download(moved_plate)[n])
        np.testing.assert_allclose(stored, remembered, atol=0.51)
        change = abs(plates.colours(features[n]) - remembered[:3]).sum(0)
        errors = error[n], abs(sample(before[n], X + u, Y + v) - features[n, LUMA]), change
        own_error, background_error, change = (ndimage.uniform_filter(each, 3, mode="nearest") for each in errors)
        usual_change = 3 * w["plate_pivot"] + 4 + camera * w["plate_slack"] * features[n, GRADIENT]
        novelty = np.log((change + 4) / usual_change).clip(-1, 1)
        ground = stored[3] / 255 * novelty * np.where(novelty > 0, w["unlike_plate"], w["like_plate"])
        residual = np.hypot(flow[n, 0] - u, flow[n, 1] - v)
        speed = 0.4 * np.log((residual + 0.3) / (5 * w["motion_pivot"] + 0.3)).clip(w["motion_low"], w["motion_high"])
        match = 0.4 * np.log((background_error + 2) / (own_error + 2)).clip(-1, 1)
        clipped = scores[n].clip(-SCORE_LIMIT, SCORE_LIMIT)
        prior = w["prior"] * carried[n] / (1 + (own_error / w["error_scale"]) ** 2 / 2) ** 2
        far = (w["distance_slope"] * (distance[n] - w["distance_free"])).clip(0, w["distance_limit"])
        force = np.tensordot([w["quick"], w["slow"], w["motion"], w["match"]], [*(0.7 * clipped), speed, match], 1)
        costs = w["length"] * (w["length_floor"] + 1 / (1 + contrast[n] / (4.001 * w["contrast_scale"])))
        witness = w["motion"] * speed + w["match"] * match + ground
        expected = [clipped, costs, [speed, match, witness], force + 0.6 * (prior - far) + ground + w["bias"]]
        for output, values in zip((*outputs, total), expected, strict=True):
            np.testing.assert_allclose(device.download(output)[n], values, atol=3e-4)
