"""Telling a camera that moves from a crowd that does."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

_SIDE = 160  # pixels, along the longer side of the pictures that are compared
_TILES = 4  # along each side
_LEAST_TILE = 10  # pixels; smaller tiles match by chance
_PAIRS = 5  # of neighbouring samples
_LEAST_DETAIL = 0.25  # levels, in half of a tile's pixels
_MATCH = 0.55  # the correlation at which a tile has been found again
_BETTER = 0.15  # by which a shift must beat no shift
_LEAST_MOVED = 4  # tiles


def _detail(picture: np.ndarray) -> np.ndarray:
    """Clipped at one level, so that a few strong objects count for no more than the faint scenery round them."""
    scale = min(1.0, _SIDE / max(picture.shape))
    size = [max(1, round(scale * side)) for side in picture.shape[::-1]]
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    return (cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2)).clip(-1, 1)


def _has_slid(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether most of the tiles that can be found again are in another place."""
    height, width = before.shape[0] // _TILES, before.shape[1] // _TILES
    if min(height, width) < _LEAST_TILE:
        return False
    moved = stayed = 0
    for row, column in product(range(_TILES), repeat=2):
        top, left = row * height, column * width
        tile = before[top : top + height, left : left + width]
        if np.median(np.abs(tile)) < _LEAST_DETAIL:
            continue
        matches = cv2.matchTemplate(after, tile, cv2.TM_CCOEFF_NORMED)
        if matches.max() > max(_MATCH, matches[top, left] + _BETTER):
            moved += 1
        elif matches[top, left] > _MATCH:
            stayed += 1
    return moved >= max(_LEAST_MOVED, 2 * stayed)


def scenery_slides(pictures: Sequence[np.ndarray]) -> bool:
    """Whether the picture as a whole shifts from sample to sample, for much of the clip."""
    firsts = range(0, len(pictures) - 1, len(pictures) // (_PAIRS + 1) + 1)
    slides = sum(_has_slid(_detail(pictures[first]), _detail(pictures[first + 1])) for first in firsts)
    return slides > 0.4 * len(firsts)
