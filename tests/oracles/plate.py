import numpy as np

from tests.oracles.flow import sample

SAME_WINDOW = {"to_last_scale_x": 1, "to_last_scale_y": 1, "to_last_x": 0, "to_last_y": 0}


def pack(values):
    """(..., 4, H, W) of luma, Cr, Cb and sureness, as one word to a pixel."""
    return np.ascontiguousarray(np.moveaxis(np.floor(values + 0.5), -3, -1).astype(np.uint8)).view(np.int32)[..., 0]


def unpack(words):
    return np.moveaxis(np.ascontiguousarray(words, np.int32)[..., None].view(np.uint8), -1, -3).astype(float)


def colours(features):
    return np.clip([features[0], features[1] / 2 + 128, features[2] / 2 + 128], 0, 255)


def moved(plate, x, y):
    values = np.array([sample(plane, x, y) for plane in plate])
    values[3] *= (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= plate.shape[1] - 1)
    return values
