"""Affine patches and their descriptions, in float64 NumPy."""

import numpy as np


def bilinear(image, x, y):
    """An ``(H, W, C)`` image at points of any shape, with replicated borders."""
    height, width, _ = image.shape
    x, y = x.clip(0, width - 1), y.clip(0, height - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    across, down = (x - left)[..., None], (y - top)[..., None]
    upper = (1 - across) * image[top, left] + across * image[top, right]
    return (1 - down) * upper + down * ((1 - across) * image[bottom, left] + across * image[bottom, right])


def warp_patches(image, affines, size):
    rows, columns = np.indices(size)
    x, y = np.einsum("nij,jyx->inyx", affines, [columns, rows, np.ones(size)])
    patches = bilinear(np.atleast_3d(image), x, y)
    return patches if image.ndim == 3 else patches[..., 0]


def describe(maps, stance, grid, cues, poses):
    rows, window = [], grid[2][:, None]
    for x, y, scale, turn, aspect, _ in poses:
        cos, sin = np.cos(stance[4] + turn), np.sin(stance[4] + turn)
        offsets = (np.array([[cos, -sin], [sin, cos]]) * stance[2:4] * np.exp([scale + aspect, scale - aspect])) @ grid[
            :2
        ]
        points = (offsets.T + np.array([x, y])) * stance[:2] + (np.array(maps.shape[1::-1]) - 1) / 2
        patch, parts = bilinear(maps[:-1], *points.T), []
        for first, last, centred, floor, gain in cues:
            values = patch[:, first:last]
            values = window * (values - centred * np.average(values.mean(1), weights=grid[2] ** 2))
            parts.append(gain * values / np.sqrt((values**2).sum() + floor))
        rows.append(np.hstack(parts).ravel())
    return np.array(rows)
