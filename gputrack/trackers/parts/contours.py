"""Three classic active contours, each a choice of weights for the one level-set flow."""

from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.geometry import Region
from gputrack.ops.edges import edge_indicator
from gputrack.ops.levelset import Flow, take_steps
from gputrack.results.estimate import Outline

ContourModel: TypeAlias = Literal["drlse", "gac", "chan-vese"]
CONTOUR_MODELS: tuple[str, ...] = get_args(ContourModel)
STEPS_PER_ROUND = 8


def outline_of(phi: np.ndarray, region: Region) -> Outline | None:
    """The inside of a level set over ``region``. Near the contour φ is a distance, which gives sub-pixel coverage."""
    return Outline.from_coverage(cv2.convertScaleAbs(np.minimum(phi, 0.5), alpha=-255, beta=127.5), *region[:2])


def evolve_contour(
    model: str,
    backend: Backend,
    grey: np.ndarray,
    start: np.ndarray,
    *,
    alpha: float = 3.0,
    balloon: float = 1.5,
    mu: float = 0.2,
    timestep: float = 1.0,
    epsilon: float = 1.5,
    spacing: tuple[float, ...] = (1.0, 1.0),
) -> Iterator[np.ndarray]:
    """φ after every round of 8 steps from the mask ``start``, without end. ``grey`` spans 0..255.

    It is a plane or a volume, with a ``spacing`` for each axis, of which the finest is 1.
    """
    phi = np.where(start, np.float32(-2), np.float32(2))
    if model == "chan-vese":
        edge = np.full_like(grey, alpha / 3)
    else:
        g = edge_indicator(grey, ndim=grey.ndim, spacing=spacing, device=backend)
        edge, area = alpha * g, balloon * g
    while True:
        if model == "gac":  # Caselles, Kimmel and Sapiro, 1997: reinitialised, not regularised
            phi, mu = _signed_distance(phi < 0, spacing), 0.0
        elif model == "chan-vese":
            area = balloon * _misfit(grey, phi < 0)
        yield (phi := evolve_round(backend, phi, edge, area, Flow(mu, timestep, epsilon, True, spacing)))


def evolve_round(backend: Backend, phi: np.ndarray, edge: np.ndarray, area: np.ndarray, flow: Flow) -> np.ndarray:
    result = backend.empty((1, *phi.shape))
    fields = backend.upload(phi[None]), backend.upload(edge[None]), backend.upload(area[None])
    take_steps(backend, *fields, result, STEPS_PER_ROUND, flow)
    return backend.download(result)[0]


def _signed_distance(inside: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    if spacing == (1.0, 1.0):
        depth, gap = (cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 5) for part in (inside, ~inside))
    elif inside.any() and not inside.all():
        from scipy import ndimage  # slow to load, and no tracker needs it

        depth, gap = (ndimage.distance_transform_edt(part, spacing) for part in (inside, ~inside))
    else:
        return np.where(inside, -4.0, 4.0)
    return np.where(inside, 0.5 - depth, gap - 0.5).clip(-4, 4)


def _misfit(grey: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Chan and Vese's (I − c₁)² − (I − c₂)², over (c₁ − c₂)² so that contrast does not set the speed."""
    rows = grey.reshape(-1, grey.shape[-1])
    inner, outer = (cv2.mean(rows, part.view(np.uint8).reshape(rows.shape))[0] for part in (inside, ~inside))
    gain = 2 * (outer - inner) / ((outer - inner) ** 2 + 1e-6)
    return (gain * (grey - (inner + outer) / 2)).clip(-1, 1)
