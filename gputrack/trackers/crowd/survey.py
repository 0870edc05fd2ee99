"""Working out the footage from a few frames: which side of the scene objects lie on, their contrast and their size.

What moves is the best guide. What stands still is an object too if it leaves its place at some time, or if it is like
the movers and the scene is otherwise plain. If nothing moves, whatever stands out from its surroundings is an object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.session.engine import NothingToTrack
from gputrack.trackers.crowd.spots import EDGE, Kind, Spots, blurred, weighted_quantile, widened
from gputrack.trackers.parts.scene import (
    BRIGHT,
    DARK,
    EITHER,
    EmptyScene,
    Samples,
    camera_moves,
    floor_of,
    painted_over,
    ranked,
)

_MEASURED = 4  # samples whose patches are measured
_CLEAR_OF_NOISE = 7.0  # standard deviations that an object's peak must reach
_MOST_BLOTCHES = 2.0  # intensities of noise, such as a codec's, that may be smoother than the sensor's
_TWO_TONED = 0.72  # the share of the variance that lies between two classes of pixels; a Gaussian has 0.64
_QUARTILE = 0.674  # of a Gaussian, in standard deviations
_LEAST_CONTRAST = 6.0  # levels
_FLOOR_WINDOW = 0.4  # of the frame's shorter side
_VACATED = 0.1  # the share of a still patch that must be left at some time
_WHOLLY_VACATED = 0.6  # the same amid clutter, such as bedding, whose edges shift
_CLUTTER = 0.01  # the share of the frame that still non-objects may cover in a plain scene
_LIKE_A_MOVER = 0.7  # of the movers' contrast
_SMOOTHING, _LEAST_SMOOTHING = 0.08, 0.8  # the blur of the evidence: a share of a body's thickness, and pixels
_MANY = 5  # resting bodies that make a crowd one of cells
_CELL_EDGES = 0.25, 0.35  # in place of EDGE, on a calm floor and a restless one: cells differ in brightness
_SPINDLY_EDGE = 0.18  # in place of EDGE, for animals that would otherwise fall apart at their joints
LEAST_THRESHOLD = 3.5
"""In standard deviations of the noise."""


@dataclass(frozen=True, eq=False)
class Survey:
    scene: EmptyScene
    noise: float
    """The standard deviation of smoothed, empty pixels, in levels."""
    contrast: float
    """Of a typical body's peak, in levels."""
    area: float
    """Of a typical body, in pixels. Where the movers are smaller than what rests, it is theirs."""
    thickness: float
    elongation: float
    """Length over thickness, of the rounder bodies: the others may be clumps."""
    number: float
    """Of bodies in a typical frame."""
    are_cells: bool
    """Many of them keep their places."""

    @property
    def smoothing(self) -> float:
        return max(_SMOOTHING * self.thickness, _LEAST_SMOOTHING)


class _Sided(NamedTuple):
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
    ) -> "_Sided":
        """``planes`` are all the samples, ranked."""
        ranks = planes if side == BRIGHT else planes[::-1]
        images = [ranks[len(ranks) // 2], ranks[len(ranks) // 5], ranks[len(ranks) // 12], floor, *pictures]
        median, emptier, emptiest, floor, *pictures = images if side == BRIGHT else [~image for image in images]
        return cls(side, pictures, median, emptier, emptiest, floor, unit)

    def noise(self, sigma: float) -> float:
        """The unrest, unless that is far more than the sensor explains: in a packed crowd, most pixels change."""
        grain = _noise(self.pictures[0], blurred(self.pictures[0], 1.0), 0.0) / (2 * np.sqrt(np.pi) * sigma)
        return min(self.unrest(sigma), max(1.5 * grain, _MOST_BLOTCHES * self.unit))

    def unrest(self, sigma: float) -> float:
        return _noise(self.pictures[0], self.median if len(self.pictures) > 2 else self.floor, sigma)

    def vacated(self, spots: Spots, sigma: float, threshold: float) -> np.ndarray:
        """How much of each patch of the median picture is empty at some time."""
        return spots.share_in(_excess(self.median, self.emptiest, sigma) > threshold)

    def movers(self, sigma: float) -> list[np.ndarray]:
        """What stands out both in time and in space. The place that a resting animal has left does only the first."""
        scene = cv2.max(self.median, self.floor)
        return [_excess(picture, scene, sigma) for picture in self.pictures]


class _Resting(NamedTuple):
    """The objects in the median picture."""

    mask: np.ndarray
    number: int
    kind: Kind
    """Of the objects that move freely if ``some_move``, and otherwise of these."""
    some_move: bool


def _excess(picture: np.ndarray, scene: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.subtract(blurred(picture, sigma), blurred(scene, sigma))


def _energy(excess: np.ndarray) -> float:
    return float(cv2.calcHist([excess], [0], None, [256], [0, 256]).ravel() @ np.arange(256.0) ** 4)


def _noise(picture: np.ndarray, scene: np.ndarray, sigma: float) -> float:
    """From the narrower side of the differences, so that objects and their halos count for little."""
    step = max(1, min(picture.shape) // 128)
    if sigma:
        picture, scene = blurred(picture, sigma), blurred(scene, sigma)
    change = picture[::step, ::step].astype(np.float32) - scene[::step, ::step]
    low, median, high = np.quantile(change, (0.25, 0.5, 0.75))
    return max(float(min(median - low, high - median)) / _QUARTILE, 0.7)


def _kind(excesses: Sequence[np.ndarray], noise: float, edge: float = EDGE) -> Kind | None:
    """What is typical of the patches that stand out most."""
    peaks = np.sort([float(excess.max()) for excess in excesses])
    contrast, kind = peaks[len(peaks) * 2 // 3], None
    for _ in range(2):
        if contrast < max(_CLEAR_OF_NOISE * noise, _LEAST_CONTRAST):
            return None
        found = [Spots.above(excess, edge * contrast) for excess in excesses]
        # A packed crowd is one patch that spans the frame, as a wall does.
        chosen = [~spots.is_wall | (spots.areas > 0.2 * np.prod(spots.shape)) for spots in found]
        if (kind := Kind.of(found, chosen)) is None or kind.contrast > 0.85 * contrast:
            break
        contrast = kind.contrast
    return kind


def _still_kind(view: _Sided, sigma: float) -> tuple[Kind | None, np.ndarray]:
    """What stands out from the floor in the median picture, walls apart, and by how much each pixel does."""
    excess, noise = _excess(view.median, view.floor, sigma), _noise(view.median, view.floor, sigma)
    spots = Spots.above(excess, max(0.5 * EDGE * excess.max(), 3 * noise))
    is_wall = spots.is_wall & (view.vacated(spots, sigma, EDGE * excess.max()) < _VACATED)
    return _kind([excess * ~spots.mask(is_wall)], noise), excess


def _halo_share(inner: _Sided, outer: _Sided) -> float:
    """How much of the rim of ``inner``'s patches lies on the other side of the floor."""
    excess, opposite = (_excess(view.pictures[-1], view.floor, 1.0) for view in (inner, outer))
    contrast = float(np.quantile(excess[::2, ::2], 0.999))
    patches = excess > EDGE * contrast
    rim = widened(patches, 3) & ~widened(patches, 2)
    return float(np.mean(widened(opposite > 0.15 * contrast, 1)[rim])) if rim.any() else 0.0


def _choose_side(bright: _Sided, dark: _Sided, noise: float) -> _Sided:
    views = bright, dark
    energies = np.array([np.mean([_energy(excess) for excess in view.movers(1.0)]) for view in views])
    if energies.max() < 30 * noise**4 * bright.median.size or energies.max() < 3 * energies.min():
        kinds = [_still_kind(view, 1.0)[0] for view in views]
        energies += [0 if kind is None else 0.3 * kind.contrast**4 * kind.area * kind.number for kind in kinds]
    # Between packed objects, the gaps stand out as much as they do. But gaps are all of one level, and objects are not.
    if energies.max() < 100 * energies.min() and _is_two_toned(bright.pictures[-1]):
        low, dim, light, high = np.quantile(blurred(bright.pictures[-1], 1.0)[::2, ::2], (0.01, 0.15, 0.85, 0.99))
        if max(dim - low, high - light) > 1.5 * min(dim - low, high - light):
            return bright if high - light > dim - low else dark
    stronger, weaker = views if energies[0] >= energies[1] else views[::-1]
    # Phase contrast rings a cell with a halo that may outshine it. The halo surrounds the cell, not the cell the halo.
    if energies.max() < 100 * energies.min() and _halo_share(weaker, stronger) > max(
        0.6, _halo_share(stronger, weaker)
    ):
        return weaker
    return stronger


def _are_fringes(movers: list[np.ndarray], moving: Kind, at_rest: np.ndarray, still: Kind) -> bool:
    """Whether what changes may be only a part of what rests: twitching legs, growing tips, or cells that bleach."""
    changed = [excess > EDGE * moving.contrast for excess in movers]
    in_place = sum(np.count_nonzero(each & at_rest) for each in changed) / sum(map(np.count_nonzero, changed))
    return moving.area < 0.5 * still.area or in_place > 0.5


def _resting(view: _Sided, sigma: float, noise: float, edge: float, count: int | None) -> _Resting | None:
    """None if nothing stands out, moving or still."""
    still, excess = _still_kind(view, sigma)
    movers = view.movers(sigma)
    moving = _kind(movers, noise)
    if moving is not None and still is not None and _are_fringes(movers, moving, excess > EDGE * still.contrast, still):
        away = ~widened(excess > EDGE * still.contrast, 2 + 0.5 * np.sqrt(still.area))
        moving = _kind([each * away for each in movers], noise)
        if moving is not None and (moving.number < 0.6 or moving.contrast < 0.35 * still.contrast):
            moving = None
    if (kind := moving or still) is None:
        return None

    threshold = edge * kind.contrast
    spots = Spots.above(excess, threshold)
    vacated = view.vacated(spots, sigma, threshold)
    is_vacated = vacated > _VACATED
    is_strong = spots.peaks > _LIKE_A_MOVER * kind.contrast
    if moving is None:
        chosen = (is_vacated | ~spots.is_wall) & (spots.areas > 0.1 * kind.area)
    else:
        is_alike = ~spots.is_wall & is_strong & (spots.areas > 0.5 * kind.area)
        chosen = is_vacated & ~spots.is_wall & is_strong & (spots.areas > 0.25 * kind.area)
        # Two large animals at rest are not clutter. But all that is on the other side of the floor is.
        sleepers = np.sort(spots.areas[is_alike & ~is_vacated])[-2:].sum()
        opposite = Spots.above(_excess(view.floor, view.median, sigma), threshold)
        clutter = spots.areas[~is_vacated & ~spots.is_wall].sum() - sleepers + opposite.areas[~opposite.is_wall].sum()
        if clutter > _CLUTTER * excess.size:
            chosen &= vacated > _WHOLLY_VACATED
        else:
            is_alike &= spots.peaks > _LIKE_A_MOVER * (still or moving).contrast
            unmoved = np.flatnonzero(is_alike & ~chosen & ~spots.on_border)
            wanted = len(unmoved) if count is None else max(0, round(count - kind.number - chosen.sum() + 0.3))
            chosen[unmoved[np.argsort(-spots.peaks[unmoved])][:wanted]] = True
    # With their faint rims, but not with a wall that one of them lies against.
    mask = widened(spots.mask(chosen), 2 + 0.15 * np.sqrt(kind.area)) & ~spots.mask(~chosen)
    return _Resting(mask, int(chosen.sum()), kind, moving is not None)


def _build(excess: np.ndarray, kind: Kind) -> tuple[float, float]:
    """The thickness and elongation of the patches that are about one body."""
    spots = Spots.above(excess, EDGE * kind.contrast)
    bodies = (spots.areas > 0.4 * kind.area) & (spots.areas < 2.5 * kind.area)
    if not bodies.any():
        return float(np.sqrt(kind.area) / 2), 4.0
    thicknesses, weights = spots.thicknesses()[bodies], spots.peaks[bodies] ** 2
    elongations = spots.areas[bodies] / (np.pi / 4 * (thicknesses + 1) ** 2)
    return weighted_quantile(thicknesses, weights), weighted_quantile(elongations, weights, 0.3)


def _is_spindly(view: _Sided, scene: np.ndarray, kind: Kind, noise: float) -> bool:
    """Whether most patches are the limbs of a few animals, which a lower threshold joins into sparse shapes."""
    if kind.number < 4 or _SPINDLY_EDGE * kind.contrast < _CLEAR_OF_NOISE * noise:
        return False
    excess = _excess(view.pictures[0], scene, 1.0)
    faint = Spots.above(excess, _SPINDLY_EDGE * kind.contrast)
    is_sparse = (faint.areas < 0.3 * faint.sizes.prod(axis=1)) & ~faint.is_wall
    strong = Spots.above(excess, EDGE * kind.contrast)
    limbs = strong.share_in(faint.mask(is_sparse)) > 0
    wholes = np.unique(faint.owners[strong.mask(limbs).ravel()[faint.pixels]])
    return bool(limbs.sum() > 0.6 * len(limbs) and limbs.sum() > 4 * len(wholes))


def _colour_scene(samples: Samples, grey: list[np.ndarray], threshold: float, sigma: float) -> np.ndarray | None:
    """The median in colour, if much of what changes is missed by ``grey``, the excesses on one side."""
    colour = samples.levels.is_colour
    pictures = samples.pictures(colour)
    median = ranked(pictures)[len(pictures) // 2].reshape(*grey[0].shape, -1)
    changes = [cv2.absdiff(each, median).reshape(median.shape).max(axis=2) for each in _spread(pictures, len(grey))]
    either = sum(np.count_nonzero(blurred(change, sigma) > threshold) for change in changes)
    return median if either > 1.25 * sum(np.count_nonzero(excess > threshold) for excess in grey) else None


def _spread(pictures: list[np.ndarray], count: int) -> list[np.ndarray]:
    return [pictures[i] for i in np.unique(np.linspace(0, len(pictures) - 1, count).round().astype(int))]


def _is_two_toned(picture: np.ndarray) -> bool:
    """Whether the picture is objects and a floor, rather than scenery."""
    detail = cv2.addWeighted(
        blurred(picture, 1.0), 0.5, floor_of(picture, _FLOOR_WINDOW * min(picture.shape)), -0.5, 128
    )
    upper = detail > cv2.threshold(detail, 0, 1, cv2.THRESH_OTSU)[0]
    if upper.all() or not upper.any():
        return False
    between = upper.mean() * (1 - upper.mean()) * (detail[upper].mean() - detail[~upper].mean()) ** 2
    return bool(between > _TWO_TONED * detail.var())


def _scene_under_cells(view: _Sided, kind: Kind, sigma: float) -> np.ndarray:
    """Cells linger everywhere, so time shows no empty scene. It is the smooth floor between them, and any walls."""
    low_floor = floor_of(view.emptiest, _FLOOR_WINDOW * min(view.floor.shape))
    excess = _excess(view.median, low_floor, sigma)
    # The emptiest picture is too dark by its noise, so the floor between the cells is taken from the median.
    level = min(float(np.quantile(excess[::4, ::4], 0.2)), EDGE * kind.contrast) + 0.25 * kind.contrast
    between = painted_over(view.median, widened(excess > level, 2))
    floor = floor_of(between, min(8 * np.sqrt(kind.area), _FLOOR_WINDOW * min(between.shape)))
    spots = Spots.above(_excess(view.median, floor, sigma), 0.25 * kind.contrast)
    is_wall = spots.is_wall & (view.vacated(spots, sigma, EDGE * kind.contrast) < _VACATED)
    return np.where(widened(spots.mask(is_wall), 2), view.median, floor)


def _scene_without(view: _Sided, hidden: np.ndarray, threshold: float) -> np.ndarray:
    """The median, less the ``hidden`` objects and any that linger in one place for most of the time."""
    seen_empty = cv2.max(view.emptier, cv2.min(view.floor, view.median))
    scene = np.where(cv2.subtract(view.median, seen_empty) > int(threshold / 2), seen_empty, view.median)
    if not hidden.any():
        return scene
    scene = cv2.max(scene, view.floor)  # takes out the halos of objects that will not stay
    return np.where(hidden, cv2.min(painted_over(scene, hidden), scene), scene)


def survey(
    frames: Sequence[Frame], count: int | None, arena: np.ndarray | None, are_cells: bool, side: int | None = None
) -> Survey:
    """Raises ``NothingToTrack`` if nothing stands out or the camera moves. ``side`` is given where examples show it."""
    samples = Samples.of(frames)
    pictures = samples.pictures()
    if arena is not None:
        pictures = [np.where(arena, picture, np.uint8(np.median(picture[arena]))) for picture in pictures]
    planes = ranked(pictures)
    median = planes[len(planes) // 2]
    floor = floor_of(median, _FLOOR_WINDOW * min(median.shape))
    bright, dark = (
        _Sided.of(each, _spread(pictures, _MEASURED), planes, floor, samples.levels.gain / frames[0].gain)
        for each in (BRIGHT, DARK)
    )
    view = _choose_side(bright, dark, bright.noise(1.0)) if side is None else dark if side == DARK else bright

    sigma, edge = 1.0, EDGE
    for is_last in (False, True):
        noise = view.noise(sigma)
        # Patches can be counted against the count only once they are known to be bodies, and not limbs.
        if (resting := _resting(view, sigma, noise, edge, count if is_last and edge == EDGE else None)) is None:
            kind = None
            break
        is_settled = are_cells or (resting.number >= max(_MANY, 0.4 * resting.kind.number) and edge == EDGE)
        scene = (
            _scene_under_cells(view, resting.kind, sigma)
            if is_settled
            else _scene_without(view, resting.mask, edge * resting.kind.contrast)
        )
        excesses = [_excess(picture, scene, sigma) for picture in view.pictures]
        if (kind := _kind(excesses, noise, edge)) is None:
            break
        if resting.some_move and not is_settled:
            kind = Kind(min(kind.contrast, resting.kind.contrast), min(kind.area, resting.kind.area), kind.number)
        thickness, elongation = _build(excesses[len(excesses) // 2], kind)
        if is_last:
            break
        # Spindly and large bodies are measured again, as they will be seen.
        if not are_cells and _is_spindly(view, np.where(widened(resting.mask, 8), view.floor, scene), kind, noise):
            edge = _SPINDLY_EDGE
        elif _SMOOTHING * thickness > 1.5:
            sigma = _SMOOTHING * thickness
        elif count is None or not resting.number:
            break

    is_clear = are_cells or (kind is not None and kind.contrast > 12 * view.unrest(sigma))
    if not is_clear and camera_moves(pictures, median) and not _is_two_toned(pictures[0]):
        raise NothingToTrack("the camera moves, and CrowdTracker needs a fixed one; mark the objects for MultiTracker")
    if kind is None or resting is None:
        raise NothingToTrack("nothing stands out from the scene; mark a few of the objects as examples")
    if is_settled:
        edge = float(np.clip(9 * _noise(view.pictures[0], scene, sigma) / kind.contrast, *_CELL_EDGES))
    threshold = max(edge * kind.contrast, LEAST_THRESHOLD * noise)
    if not is_settled:  # so that the edges of walls give no evidence when the camera shakes by a pixel
        scene = cv2.dilate(scene, np.ones((3, 3), np.uint8))
    picture, chosen_side = (scene if view.side == BRIGHT else ~scene)[:, :, None], view.side
    if not (resting.number or is_settled) and samples.levels.is_colour and side is None:
        colour = _colour_scene(samples, excesses, threshold, sigma)
        if colour is not None:
            picture, chosen_side = colour, EITHER
    empty = EmptyScene(np.ascontiguousarray(picture), samples.levels, samples.probes, chosen_side, threshold)
    return Survey(empty, noise, kind.contrast, kind.area, thickness, elongation, kind.number, is_settled)
