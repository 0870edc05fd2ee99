"""The patches of a picture that stand out, measured on the host. The survey reasons about these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

EDGE = 0.42
"""The share of its contrast at which an object ends. Shadows and reflections are mostly fainter."""
CLEAR_OF_NOISE = 7.0  # standard deviations that an object's peak must reach
_LEAST_CONTRAST = 6.0  # levels
_QUARTILE = 0.674  # of a Gaussian, in standard deviations
_WALL_SPAN = 0.4  # of the frame's side
_WALL_FILL = 0.3  # of the patch's box


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * int(np.ceil(2 * sigma)) + 1
    return cv2.GaussianBlur(picture, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)


def excess_over(picture: np.ndarray, scene: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.subtract(blurred(picture, sigma), blurred(scene, sigma))


def noise_between(picture: np.ndarray, scene: np.ndarray, sigma: float) -> float:
    """From the narrower side of the differences, so that objects and their halos count for little."""
    step = max(1, min(picture.shape) // 128)
    if sigma:
        picture, scene = blurred(picture, sigma), blurred(scene, sigma)
    change = picture[::step, ::step].astype(np.float32) - scene[::step, ::step]
    low, median, high = np.quantile(change, (0.25, 0.5, 0.75))
    return max(float(min(median - low, high - median)) / _QUARTILE, 0.7)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float = 0.5) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def widened(mask: np.ndarray, reach: float) -> np.ndarray:
    side = 2 * int(reach) + 1
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)


@dataclass(frozen=True, eq=False)
class Spots:
    """The connected patches of ``excess`` above a threshold. Arrays have an entry for each patch."""

    shape: tuple[int, ...]
    pixels: np.ndarray
    """The flat index of each pixel that is in a patch."""
    owners: np.ndarray
    """The patch of each of those."""
    areas: np.ndarray
    peaks: np.ndarray
    sizes: np.ndarray
    """``(N, 2)`` the width and height of the patch's box."""
    on_border: np.ndarray

    @classmethod
    def above(cls, excess: np.ndarray, threshold: float) -> Self:
        inside = excess > int(threshold)
        count, labels = cv2.connectedComponents(inside.view(np.uint8))
        pixels = np.flatnonzero(inside)
        owners, count = labels.ravel()[pixels].astype(np.intp) - 1, count - 1
        peaks = np.zeros(count, np.uint8)
        np.maximum.at(peaks, owners, excess.ravel()[pixels])
        low, high = np.full((2, count), max(excess.shape)), np.zeros((2, count), int)
        for axis, places in enumerate(np.divmod(pixels, excess.shape[1])[::-1]):
            np.minimum.at(low[axis], owners, places)
            np.maximum.at(high[axis], owners, places + 1)
        on_border = ((low.T == 0) | (excess.shape[::-1] == high.T)).any(axis=1)
        areas = np.bincount(owners, minlength=count)
        return cls(excess.shape, pixels, owners, areas, peaks.astype(float), (high - low).T, on_border)

    @property
    def is_wall(self) -> np.ndarray:
        """Patches that run along much of the frame, from its border or as a line."""
        is_long = (self.sizes > _WALL_SPAN * np.array(self.shape[::-1])).any(axis=1)
        is_line = (self.areas < _WALL_FILL * self.sizes.prod(axis=1)) | (self.sizes.max(1) > 12 * self.sizes.min(1))
        return is_long & (self.on_border | is_line)

    def share_in(self, mask: np.ndarray) -> np.ndarray:
        """How much of each patch lies in a bool mask."""
        return np.bincount(self.owners, mask.ravel()[self.pixels], len(self.areas)) / self.areas

    def mask(self, chosen: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.shape, bool)
        mask.ravel()[self.pixels[chosen[self.owners]]] = True
        return mask

    def thicknesses(self) -> np.ndarray:
        """The diameter of the largest disc in each patch."""
        inside = self.mask(np.ones(len(self.areas), bool))
        depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3).ravel()[self.pixels]
        deepest = np.zeros(len(self.areas), np.float32)
        np.maximum.at(deepest, self.owners, np.minimum(depth, min(self.shape)))
        return 2 * deepest - 1


class Kind(NamedTuple):
    """What is typical of some patches."""

    contrast: float
    area: float
    number: float
    """In a frame."""

    @classmethod
    def of(cls, found: Sequence[Spots], chosen: Sequence[np.ndarray]) -> Self | None:
        """Strong and large patches weigh most, so that specks have no say. None if no patch is chosen."""
        areas = np.concatenate([spots.areas[keep] for spots, keep in zip(found, chosen, strict=True)])
        peaks = np.concatenate([spots.peaks[keep] for spots, keep in zip(found, chosen, strict=True)])
        if not len(areas):
            return None
        weights = areas * peaks**2
        # Clumps are heavy too, so the area is the plain median of all that are not specks.
        bodies = areas >= 0.2 * weighted_quantile(areas, weights, 0.3)
        area = weighted_quantile(areas[bodies], peaks[bodies] ** 2)
        return cls(weighted_quantile(peaks, weights), area, bodies.sum() / len(found))


def typical_kind(excesses: Sequence[np.ndarray], noise: float, edge: float = EDGE) -> Kind | None:
    """What is typical of the patches that stand out most."""
    peaks = np.sort([float(excess.max()) for excess in excesses])
    contrast, kind = peaks[len(peaks) * 2 // 3], None
    for _ in range(2):
        if contrast < max(CLEAR_OF_NOISE * noise, _LEAST_CONTRAST):
            return None
        found = [Spots.above(excess, edge * contrast) for excess in excesses]
        # A packed crowd is one patch that spans the frame, as a wall does.
        chosen = [~spots.is_wall | (spots.areas > 0.2 * np.prod(spots.shape)) for spots in found]
        if (kind := Kind.of(found, chosen)) is None or kind.contrast > 0.85 * contrast:
            break
        contrast = kind.contrast
    return kind
