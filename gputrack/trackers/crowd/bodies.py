"""The build of a typical body: how thick and long it is, and whether it is mostly limbs."""

import numpy as np

from gputrack.trackers.crowd.sides import Sided
from gputrack.trackers.crowd.spots import (
    CLEAR_OF_NOISE,
    EDGE,
    Kind,
    Spots,
    excess_over,
    weighted_quantile,
)

SPINDLY_EDGE = 0.18  # in place of EDGE, for animals that would otherwise fall apart at their joints


def measure_build(excess: np.ndarray, kind: Kind) -> tuple[float, float]:
    """The thickness and elongation of the patches that are about one body."""
    spots = Spots.above(excess, EDGE * kind.contrast)
    bodies = (spots.areas > 0.4 * kind.area) & (spots.areas < 2.5 * kind.area)
    if not bodies.any():
        return float(np.sqrt(kind.area) / 2), 4.0
    thicknesses, weights = spots.thicknesses()[bodies], spots.peaks[bodies] ** 2
    elongations = spots.areas[bodies] / (np.pi / 4 * (thicknesses + 1) ** 2)
    return weighted_quantile(thicknesses, weights), weighted_quantile(elongations, weights, 0.3)


def is_spindly(view: Sided, scene: np.ndarray, kind: Kind, noise: float) -> bool:
    """Whether most patches are the limbs of a few animals, which a lower threshold joins into sparse shapes."""
    if kind.number < 4 or SPINDLY_EDGE * kind.contrast < CLEAR_OF_NOISE * noise:
        return False
    excess = excess_over(view.pictures[0], scene, 1.0)
    faint = Spots.above(excess, SPINDLY_EDGE * kind.contrast)
    is_sparse = (faint.areas < 0.3 * faint.sizes.prod(axis=1)) & ~faint.is_wall
    strong = Spots.above(excess, EDGE * kind.contrast)
    limbs = strong.share_in(faint.mask(is_sparse)) > 0
    wholes = np.unique(faint.owners[strong.mask(limbs).ravel()[faint.pixels]])
    return bool(limbs.sum() > 0.6 * len(limbs) and limbs.sum() > 4 * len(wholes))
