"""The build of a typical body: how thick and long it is, and whether it is mostly limbs."""

import numpy as np

from gputrack.trackers.crowd.resting import Resting
from gputrack.trackers.crowd.sides import Sided
from gputrack.trackers.crowd.spots import (
    CLEAR_OF_NOISE,
    EDGE,
    Kind,
    Spots,
    excess_over,
    weighted_quantile,
    widened,
)

SPINDLY_EDGE = 0.18  # in place of EDGE, for animals that would otherwise fall apart at their joints
_LEAST_LIMBS = 5  # fewer may be animals that touch


def measure_build(excess: np.ndarray, kind: Kind) -> tuple[float, float]:
    """The thickness and elongation of the patches that are about one body."""
    spots = Spots.above(excess, EDGE * kind.contrast)
    bodies = (spots.areas > 0.4 * kind.area) & (spots.areas < 2.5 * kind.area)
    if not bodies.any():
        return float(np.sqrt(kind.area) / 2), 4.0
    thicknesses, weights = spots.thicknesses()[bodies], spots.peaks[bodies] ** 2
    elongations = spots.areas[bodies] / (np.pi / 4 * (thicknesses + 1) ** 2)
    return weighted_quantile(thicknesses, weights), weighted_quantile(elongations, weights, 0.3)


def is_spindly(view: Sided, scene: np.ndarray, resting: Resting, kind: Kind, noise: float) -> bool:
    """Whether most patches are the limbs of a few animals, which a lower threshold joins into sparse shapes."""
    if (kind.number < 2 and not resting.number) or SPINDLY_EDGE * kind.contrast < CLEAR_OF_NOISE * noise:
        return False
    if resting.number:  # the faint parts of what rests are still in the scene
        faint = Spots.above(excess_over(view.median, view.floor, 1.0), SPINDLY_EDGE * kind.contrast)
        attached = faint.mask((faint.share_in(resting.mask) > 0) & ~faint.is_wall)
        scene = np.where(widened(attached, 2), view.floor, scene)
    excess = excess_over(view.pictures[0], scene, 1.0)
    faint = Spots.above(excess, SPINDLY_EDGE * kind.contrast)
    is_sparse = (faint.areas < 0.3 * faint.sizes.prod(axis=1)) & ~faint.is_wall
    strong = Spots.above(excess, EDGE * kind.contrast)
    limbs = strong.share_in(faint.mask(is_sparse)) > 0
    wholes = np.unique(faint.owners[strong.mask(limbs).ravel()[faint.pixels]])
    number = int(limbs.sum())
    return number > 0.6 * len(limbs) and number >= max(_LEAST_LIMBS, 3 * len(wholes))
