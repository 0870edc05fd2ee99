import numpy as np

from gputrack.backends.layouts import TABLE_BITS


def cells(rows, grids):
    """(samples, tables): the one active weight in each table."""
    code = np.zeros((len(rows), len(grids)), np.uint32)
    for feature, scale, offset in grids.transpose(1, 2, 0):
        position = (rows[:, feature.astype(int)] * scale.astype(float) + offset).astype(np.float32)
        code = np.where(scale > 0, (code + position.astype(np.uint32)) * np.uint32(0x9E3779B1), code)
    return (code >> (32 - TABLE_BITS)) + (np.arange(len(grids)) << TABLE_BITS)


def learn(weights, active, signs, rate):
    inside = signs * weights[active].sum(1) < 1
    up, down = (np.bincount(active[inside & (signs == sign)].ravel(), minlength=weights.size) for sign in (1, -1))
    return weights + rate * (up - down) / (1 + (up + down) / 8)
