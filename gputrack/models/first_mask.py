"""A first mask from a box: GrabCut's alternation of colour models and cuts, on the tracker's own kernels."""

import numpy as np

from gputrack.backends import Backend
from gputrack.models.pixel_classifier import colour_cells, position_cells
from gputrack.models.stage import Stage
from gputrack.models.tuning import T
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.hashing import make_grids

_ROUNDS = 6
_CONTOUR_STEPS = 40
_CENTRE_RADIUS = 0.75  # of the box's half sides: pixels within it start as likelier target than not
_LEAST_FILL = 0.1  # a smaller share of the box means that nothing in it stands out


def _log_odds(share: np.ndarray) -> np.ndarray:
    return np.log((share + 0.04) / (1.04 - share))


def guess_mask(
    backend: Backend, rng: np.random.Generator, stage: Stage, is_grey: bool, box: np.ndarray, rough: np.ndarray | None
) -> np.ndarray:
    """The object in ``box`` (working pixels) of the stage's frame, as 0..1. It is the whole box if nothing stands out."""
    shape, (x, y, w, h) = stage.mask.shape, box
    across = (np.arange(shape[1], dtype=np.float32) + 0.5 - x - w / 2) / max(w / 2, 0.5)
    down = (np.arange(shape[0], dtype=np.float32)[:, None] + 0.5 - y - h / 2) / max(h / 2, 0.5)
    inside = (abs(across) <= 1) & (abs(down) <= 1)

    def mean_of_like_pixels(values: np.ndarray, cells: dict[int, float]) -> np.ndarray:
        means, grids = backend.empty(values.size), backend.upload(make_grids([cells], rng))
        backend.hashing.average(stage.samples, grids, backend.upload(values.ravel()), means)
        return backend.download(means).reshape(shape)

    speed, match = backend.download(stage.motion)
    speed = mean_of_like_pixels(speed, colour_cells(24, is_grey) | position_cells(0.17))
    prior = 1 - np.hypot(across, down) / T.fr0 + T.fm * speed + T.fmatch * match
    if rough is not None:
        prior = 0.5 * prior + T.fguess * (2 * rough - 1)
    costs = backend.upload(backend.download(stage.costs) * np.float32(T.flen / T.length))
    u, mask = inside / (1 + np.exp(-2 * prior - 1)), backend.empty(shape)
    for _ in range(_ROUNDS):
        nearby = _log_odds(mean_of_like_pixels(u, colour_cells(T.fcs, is_grey) | position_cells(T.fps)))
        anywhere = _log_odds(mean_of_like_pixels(u, colour_cells(0.7 * T.fcs, is_grey))) - T.fbal * _log_odds(u.mean())
        force = np.where(inside, 0.5 * prior + T.fk * nearby + T.fg * anywhere + T.fbias, -2.5)
        backend.contour.solve(backend.upload(force), costs, _CONTOUR_STEPS, *STEP_SIZES, mask)
        u = 0.8 * backend.download(mask) + 0.2 * u
    if T.fspread:
        backend.contour.solve(backend.upload(force - T.fspread), costs, _CONTOUR_STEPS, *STEP_SIZES, mask)
        core = backend.download(mask) > 0.5
        if core.sum() > 0.4 * (u > 0.5).sum():
            u = np.where(core, u, T.fhalf * u)
    u = np.where(inside, u, 0)
    return (u if (u > 0.5).sum() >= _LEAST_FILL * inside.sum() else inside).astype(np.float32)
