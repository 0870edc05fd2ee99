"""The scene, watershed and rim kernels, stated plainly."""

import numpy as np
from scipy import ndimage


def evidence(pixels, scene, gain, offset, side, scale, zero):
    if pixels.shape[2] != scene.shape[2]:
        pixels = pixels @ np.array([[0.299], [0.587], [0.114]])
    change = pixels * float(gain) + offset - scene
    change = np.abs(change) if side == 0 or scene.shape[2] == 3 else side * change
    return np.clip(zero + scale * change.max(axis=2), 0, 255)


def basins(inside, heights, zero, dip, rounds):
    """The flat index of each pixel's top, or -1."""
    places = np.arange(inside.size).reshape(inside.shape)
    ranks = np.where(inside, heights.astype(np.int64) * inside.size + places, -1)
    parents = (ndimage.maximum_filter(ranks, 3) % inside.size).ravel()
    pairs = [(places[:, :-1], places[:, 1:]), (places[:-1], places[1:])]
    pairs = [(a, b) for left, right in pairs for a, b in zip(left.flat, right.flat, strict=True)]
    pairs = [(a, b) for a, b in pairs if inside.flat[a] and inside.flat[b]]
    for round_ in range(rounds + 1):
        for _ in range(20):
            parents = parents[parents]
        passes = {}
        for a, b in pairs if round_ < rounds else ():
            low, high = sorted((parents[a], parents[b]), key=lambda top: ranks.flat[top])
            saddle = int(min(heights.flat[a], heights.flat[b]))
            if low != high and saddle - zero >= np.float32(dip) * np.float32(int(heights.flat[low]) - zero):
                passes[low] = max(passes.get(low, (-1, -1)), (saddle, high))
        for low, (_, high) in passes.items():
            parents[low] = high
    return np.where(inside, parents.reshape(inside.shape), -1)


def shifted(plane, step, **padding):
    """The value at ``step`` from each pixel."""
    (right, down), pad = step, int(np.abs(step).max())
    return np.pad(plane, pad, **padding)[pad + down :, pad + right :][: plane.shape[0], : plane.shape[1]]


def rim_strengths(grey, steps, profile):
    first = steps.shape[1] // 2 - len(profile) // 2
    sums = [sum(w * shifted(grey, ray[first + k], mode="edge") for k, w in enumerate(profile)) for ray in steps]
    return 255 * np.clip(sums, 0, 1)


def ring_scores(strengths, steps, rings, beyond, clutter):
    """``(rings, H, W)``."""
    reach = steps.shape[1] // 2

    def strongest(first, last):
        along = range(reach + int(first), reach + int(last) + 1)
        rays = [
            [shifted(plane, ray[k], constant_values=beyond) for k in along]
            for plane, ray in zip(strengths, steps, strict=True)
        ]
        return np.max(rays, axis=1).mean(axis=0) if along else 0

    return np.array(
        [weight * (strongest(first, last) - clutter * strongest(1, clear)) for _, first, last, clear, weight in rings]
    )
