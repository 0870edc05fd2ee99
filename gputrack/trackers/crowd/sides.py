"""Which side of the scene the objects lie on: darker or brighter."""

from typing import NamedTuple

import cv2
import numpy as np

from gputrack.trackers.crowd.spots import EDGE, Kind, Spots, blurred, excess_over, noise_between, typical_kind, widened
from gputrack.trackers.parts.scene import BRIGHT, floor_of

FLOOR_WINDOW = 0.4  # of the frame's shorter side
VACATED = 0.1  # the share of a still patch that must be left at some time
_MOST_BLOTCHES = 2.0  # intensities of noise, such as a codec's, that may be smoother than the sensor's
_SCENERY = 0.01  # of the frame
_PACKED, _OFF_THE_FLOOR = 0.3, 15  # the share of the frame that is this many levels from the floor
_BULGING = 0.3
_TWO_TONED = 0.72  # the share of the variance that lies between two classes of pixels; a Gaussian has 0.64


class Sided(NamedTuple):
    """Pictures in which objects are bright, whichever side they are on."""

    side: int
    pictures: list[np.ndarray]
    median: np.ndarray
    emptier: np.ndarray
    """Each pixel is as empty as this a fifth of the time."""
    emptiest: np.ndarray
    floor: np.ndarray
    unit: float
    """The levels in one intensity."""

    @classmethod
    def of(
        cls, side: int, pictures: list[np.ndarray], planes: list[np.ndarray], floor: np.ndarray, unit: float
    ) -> "Sided":
        """``planes`` are all the samples, ranked."""
        ranks = planes if side == BRIGHT else planes[::-1]
        images = [ranks[len(ranks) // 2], ranks[len(ranks) // 5], ranks[len(ranks) // 12], floor, *pictures]
        median, emptier, emptiest, floor, *pictures = images if side == BRIGHT else [~image for image in images]
        return cls(side, pictures, median, emptier, emptiest, floor, unit)

    def noise(self, sigma: float) -> float:
        """The unrest, unless that is far more than the sensor explains: in a packed crowd, most pixels change."""
        grain = noise_between(self.pictures[0], blurred(self.pictures[0], 1.0), 0.0) / (2 * np.sqrt(np.pi) * sigma)
        return min(self.unrest(sigma), max(1.5 * grain, _MOST_BLOTCHES * self.unit))

    def unrest(self, sigma: float) -> float:
        return noise_between(self.pictures[0], self.median if len(self.pictures) > 2 else self.floor, sigma)

    def vacated(self, spots: Spots, sigma: float, threshold: float) -> np.ndarray:
        """How much of each patch of the median picture is empty at some time."""
        return spots.share_in(excess_over(self.median, self.emptiest, sigma) > threshold)

    def has_scenery(self, contrast: float) -> bool:
        """Whether much lies on the other side of the floor from objects of this contrast."""
        opposite = excess_over(self.floor, self.pictures[0], 1.0) > int(0.25 * contrast)
        return bool(np.count_nonzero(opposite) > _SCENERY * opposite.size)

    def movers(self, sigma: float) -> list[np.ndarray]:
        """What stands out both in time and in space. The place that a resting animal has left does only the first."""
        scene = cv2.max(self.median, self.floor)
        return [excess_over(picture, scene, sigma) for picture in self.pictures]


def spread(pictures: list[np.ndarray], count: int) -> list[np.ndarray]:
    return [pictures[i] for i in np.unique(np.linspace(0, len(pictures) - 1, count).round().astype(int))]


def still_kind(view: Sided, sigma: float) -> tuple[Kind | None, np.ndarray]:
    """What stands out from the floor in the median picture, walls apart, and by how much each pixel does."""
    excess, noise = excess_over(view.median, view.floor, sigma), noise_between(view.median, view.floor, sigma)
    spots = Spots.above(excess, max(0.5 * EDGE * excess.max(), 3 * noise))
    is_wall = spots.is_wall & (view.vacated(spots, sigma, EDGE * excess.max()) < VACATED)
    return typical_kind([excess * ~spots.mask(is_wall)], noise), excess


def is_two_toned(picture: np.ndarray) -> bool:
    """Whether the picture is objects and a floor, rather than scenery."""
    detail = cv2.addWeighted(
        blurred(picture, 1.0), 0.5, floor_of(picture, FLOOR_WINDOW * min(picture.shape)), -0.5, 128
    )
    upper = detail > cv2.threshold(detail, 0, 1, cv2.THRESH_OTSU)[0]
    if upper.all() or not upper.any():
        return False
    between = upper.mean() * (1 - upper.mean()) * (detail[upper].mean() - detail[~upper].mean()) ** 2
    return bool(between > _TWO_TONED * detail.var())


def _energy(excess: np.ndarray) -> float:
    return float(cv2.calcHist([excess], [0], None, [256], [0, 256]).ravel() @ np.arange(256.0) ** 4)


def _halo_share(inner: Sided, outer: Sided) -> float:
    """How much of the rim of ``inner``'s patches lies on the other side of the floor."""
    excess, opposite = (excess_over(view.pictures[-1], view.floor, 1.0) for view in (inner, outer))
    contrast = float(np.quantile(excess[::2, ::2], 0.999))
    patches = excess > EDGE * contrast
    rim = widened(patches, 3) & ~widened(patches, 2)
    return float(np.mean(widened(opposite > 0.15 * contrast, 1)[rim])) if rim.any() else 0.0


def _bulging(picture: np.ndarray) -> float:
    """From -1 if all edges curve round what is dark, to 1 if they all curve round what is bright."""
    votes = []
    for level in (picture, cv2.pyrDown(picture)):  # the edges of large objects show their curve only from afar
        smooth = cv2.GaussianBlur(level.astype(np.float32), (0, 0), 1.2)
        x, y, xx, xy, yy = (cv2.Sobel(smooth, -1, *orders) for orders in ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2)))
        curvature, strength = 2 * xy * x * y - xx * y * y - yy * x * x, x * x + y * y
        votes.append(float(np.average(np.sign(curvature), weights=strength + 1e-9)))
    return max(votes, key=abs)


def _side_of_packed(bright: Sided, dark: Sided) -> Sided | None:
    """Between packed objects, the gaps stand out as much as they do. None if the picture does not tell them apart."""
    picture = bright.pictures[-1]
    smooth = blurred(picture, 1.0)
    is_packed = np.mean(cv2.absdiff(smooth, bright.floor) > _OFF_THE_FLOOR) > _PACKED
    if is_packed and abs(bulging := _bulging(picture)) > _BULGING:  # objects bulge into the gaps
        return bright if bulging > 0 else dark
    if is_two_toned(picture):  # gaps are all of one level, and objects are not
        low, dim, light, high = np.quantile(smooth[::2, ::2], (0.01, 0.15, 0.85, 0.99))
        if max(dim - low, high - light) > 1.5 * min(dim - low, high - light):
            return bright if high - light > dim - low else dark
    return None


def choose_side(bright: Sided, dark: Sided, noise: float) -> Sided:
    views = bright, dark
    energies = np.array([np.mean([_energy(excess) for excess in view.movers(1.0)]) for view in views])
    if energies.max() < 30 * noise**4 * bright.median.size or energies.max() < 3 * energies.min():
        kinds = [still_kind(view, 1.0)[0] for view in views]
        energies += [0 if kind is None else 0.3 * kind.contrast**4 * kind.area * kind.number for kind in kinds]
    is_close = energies.max() < 100 * energies.min()
    if is_close and (packed := _side_of_packed(bright, dark)) is not None:
        return packed
    stronger, weaker = views if energies[0] >= energies[1] else views[::-1]
    # Phase contrast rings a cell with a halo that may outshine it. The halo surrounds the cell, not the cell the halo.
    if is_close and _halo_share(weaker, stronger) > max(0.6, _halo_share(stronger, weaker)):
        return weaker
    return stronger
