"""Cue maps from ``(3, H, W)`` intensity planes, with OpenCV and angles in place of the kernels' shortcuts."""

import cv2
import numpy as np


def grey(planes):
    return np.einsum("c,cyx->yx", [0.299, 0.587, 0.114], planes[:3] / 255)


def edge(planes):
    return np.hypot(cv2.Sobel(grey(planes), -1, 1, 0), cv2.Sobel(grey(planes), -1, 0, 1)) / 4


def colour_codes(maps):
    levels = (maps[..., 9:] * (12, 24, 24) + (0, 6.5, 6.5)).clip(0, 11).astype(int)
    return levels @ (144, 12, 1)


def colour_shares(maps, stance, pose, context):
    """In the target's ellipse and around its box, on a chequerboard of cells."""
    rows, columns = np.indices(maps.shape[:2])
    points = (columns - columns.mean()) / stance[0] - pose[0] + 1j * ((rows - rows.mean()) / stance[1] - pose[1])
    points *= 2 * context * np.exp(-1j * (stance[4] + pose[3]))
    u, v = abs(points.real) / stance[2], abs(points.imag) / stance[3]
    parts = np.hypot(u, v) < 0.85, (np.maximum(u, v) > 1) & (np.maximum(u, v) < 2.5)
    counts = np.array(
        [np.bincount(colour_codes(maps)[part & (rows % 2 == columns % 2)], None, 12**3) for part in parts]
    )
    return counts / counts.sum(1, keepdims=True)


def oriented_cues(planes, axes, odds):
    luma = grey(planes)
    u, v = np.einsum("ij,jyx->iyx", axes, 2 * np.array(np.gradient(luma)[::-1]))
    # The gradient as a sum of the two nearest unit directions, by the law of sines.
    apart = abs(np.angle((u + 1j * v) * np.exp(-0.25j * np.pi * np.arange(8))[:, None, None]))
    votes = np.hypot(u, v) * np.sin((np.pi / 4 - apart).clip(0)) / np.sin(np.pi / 4)
    pixels = np.array([*votes, votes.sum(0), luma, planes[0] / 255 - luma, planes[2] / 255 - luma])[:, 1:-1, 1:-1]
    cells = pixels.reshape(12, pixels.shape[1] // 2, 2, -1, 2).mean((2, 4))
    contrast = cv2.blur(cells[8], (9, 9), borderType=cv2.BORDER_REPLICATE)
    taps = np.array([0.3, 0.4, 0.3])
    maps = np.dstack([cv2.sepFilter2D(plane, -1, taps, taps) for plane in cells])
    maps[..., :8] = np.sqrt(maps[..., :8] / (contrast[..., None] + 0.02))
    maps[..., 8] = odds[colour_codes(maps)]
    return maps[1:-1, 1:-1]
