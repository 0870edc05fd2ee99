"""Erosion and dilation by a disc. OpenCV is the fastest way to take them."""

from functools import lru_cache

import cv2
import numpy as np


@lru_cache(maxsize=16)
def _disc(radius: int) -> np.ndarray:
    offsets = np.arange(-radius, radius + 1) ** 2
    return (offsets[:, None] + offsets <= radius**2).astype(np.uint8)


def morph(image: np.ndarray, radius: int, dilate: bool, result: np.ndarray) -> None:
    (cv2.dilate if dilate else cv2.erode)(image, _disc(radius), dst=result)
