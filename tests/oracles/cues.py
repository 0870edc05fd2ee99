"""Cue maps from ``(3, H, W)`` intensity planes, with OpenCV and angles in place of the kernels' shortcuts."""

import cv2
import numpy as np


def grey(planes):
    return np.einsum("c,cyx->yx", [0.299, 0.587, 0.114], planes[:3] / 255)


def edge(planes):
    return np.hypot(cv2.Sobel(grey(planes), -1, 1, 0), cv2.Sobel(grey(planes), -1, 0, 1)) / 4


def oriented_cues(planes, axes):
    luma = grey(planes)
    u, v = np.einsum("ij,jyx->iyx", axes, 2 * np.array(np.gradient(luma)[::-1]))
    # The gradient as a sum of the two nearest unit directions, by the law of sines.
    apart = abs(np.angle((u + 1j * v) * np.exp(-0.25j * np.pi * np.arange(8))[:, None, None]))
    votes = np.hypot(u, v) * np.sin((np.pi / 4 - apart).clip(0)) / np.sin(np.pi / 4)
    pixels = np.array([*votes, votes.mean(0), luma, planes[0] / 255 - luma, planes[2] / 255 - luma])[:, 1:-1, 1:-1]
    cells = pixels.reshape(12, pixels.shape[1] // 2, 2, -1, 2).mean((2, 4))
    contrast = cv2.blur(8 * cells[8], (9, 9), borderType=cv2.BORDER_REPLICATE)
    taps = np.array([0.3, 0.4, 0.3])
    maps = np.dstack([cv2.sepFilter2D(plane, -1, taps, taps) for plane in cells])
    maps[..., :9] = np.sqrt(maps[..., :9] / (contrast[..., None] + 0.02))
    return maps[1:-1, 1:-1]
