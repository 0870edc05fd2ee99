"""A frame against its empty scene, as 8-bit evidence.

``pixels`` is raw and ``(H, W, 1|3)``. ``scene`` is uint8 ``(H, W, 1|3)``; with one channel it is compared with luma.
``terms`` is indexed as ``SceneTerm`` says.
"""

import math

import cv2
import numpy as np

from gputrack.backends.cpu.jit import f32, inline, loop
from gputrack.backends.region_layout import SceneTerm

_GAIN, _OFFSET, _SIDE, _SCALE, _ZERO = (int(term) for term in SceneTerm)


@inline
def _to_byte(value: np.float32) -> np.uint8:
    return np.uint8(np.int32(min(max(value + f32(0.5), f32(0)), f32(255))))


@loop
def _compare(pixels: np.ndarray, scene: np.ndarray, terms: np.ndarray, evidence: np.ndarray) -> None:
    gain, offset, side, scale, zero = terms[_GAIN], terms[_OFFSET], terms[_SIDE], terms[_SCALE], terms[_ZERO]
    if scene.size > evidence.size:
        for i in range(evidence.size):
            red = abs(f32(pixels[3 * i]) * gain + offset - f32(scene[3 * i]))
            green = abs(f32(pixels[3 * i + 1]) * gain + offset - f32(scene[3 * i + 1]))
            blue = abs(f32(pixels[3 * i + 2]) * gain + offset - f32(scene[3 * i + 2]))
            evidence[i] = _to_byte(zero + scale * max(red, green, blue))
    else:
        for i in range(evidence.size):
            change = f32(pixels[i]) * gain + offset - f32(scene[i])
            evidence[i] = _to_byte(zero + scale * (abs(change) if side == 0 else side * change))


@loop
def _learn(pixels: np.ndarray, terms: np.ndarray, evidence: np.ndarray, quiet: int, scene: np.ndarray) -> None:
    gain, offset, channels = terms[_GAIN], terms[_OFFSET], scene.size // evidence.size
    for channel in range(channels):
        for i in range(evidence.size):
            at = i if channels == 1 else 3 * i + channel
            now, known = np.int32(_to_byte(f32(pixels[at]) * gain + offset)), np.int32(scene[at])
            scene[at] = known + np.sign(now - known) * (evidence[i] <= quiet)


def _flat_like(pixels: np.ndarray, scene: np.ndarray) -> np.ndarray:
    return (pixels if pixels.shape[2] == scene.shape[2] else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)).reshape(-1)


def compare(pixels: np.ndarray, scene: np.ndarray, terms: np.ndarray, evidence: np.ndarray) -> None:
    """``zero + scale · side · (pixels · gain + offset − scene)``. A side of 0, or colour, takes the largest change."""
    _compare(_flat_like(pixels, scene), scene.reshape(-1), terms, evidence.reshape(-1))


def learn(pixels: np.ndarray, terms: np.ndarray, evidence: np.ndarray, quiet: int, scene: np.ndarray) -> None:
    """Move the scene one level towards the frame where the evidence is at most ``quiet``: a running median."""
    _learn(_flat_like(pixels, scene), terms, evidence.reshape(-1), quiet, scene.reshape(-1))


def smooth(evidence: np.ndarray, sigma: float, result: np.ndarray) -> None:
    """A Gaussian blur out to two sigmas, with replicated borders."""
    side = 2 * math.ceil(2 * sigma) + 1
    cv2.GaussianBlur(evidence, (side, side), sigma, dst=result, borderType=cv2.BORDER_REPLICATE)


def confine(evidence: np.ndarray, ceiling: np.ndarray) -> None:
    """Lower the evidence to ``ceiling``, which is 0 outside the arena and 255 in it."""
    np.minimum(evidence, ceiling, out=evidence)
