"""A first mask from a box: GrabCut's alternation of colour models and cuts, on the tracker's own kernels."""

import cv2
import numpy as np

from gputrack.backends.planes import CB, FEATURES, MATCH, SPEED
from gputrack.ops.contour import STEP_SIZES
from gputrack.ops.hashing import make_grids
from gputrack.trackers.outline.barriers import barrier_distance
from gputrack.trackers.outline.classifier import colour_cells, position_cells
from gputrack.trackers.outline.step import Step

_ROUNDS, _CONTOUR_STEPS, _LENGTH_COST = 6, 40, 0.91  # the cost is a share of the tracker's own
_CENTRE_RADIUS = 0.75  # of the box's half sides: pixels within it start as likelier target than not
_SPEED, _MATCH, _ROUGH = 0.77, 1.1, 0.3  # weights beside the centre's
_BARRIER, _BARRIER_PIVOT = (
    1.8,
    0.45,
)  # the weight of lying behind a barrier, and the share of a high one that is neutral
_NO_BARRIER = 0.3  # lying behind none says less, since an object can match what is beside it
_HIGH_QUANTILE, _BARRIER_NOISE = 0.95, 5.0  # a thin object fills little of its box; the noise is in grey levels
_TWO_LEVELS = 0.7, 0.9  # barriers count from not at all to fully
_NEARBY, _ANYWHERE, _BALANCE = 0.29, 0.22, 1.4  # weights of the colour models, and of the target's share of the window
_DOUBT, _LEAST_CORE = 0.37, 0.4  # what this much less force would cut away is doubtful, if this share is left
_DOUBTFUL = 0.45  # such pixels are outside the mask, but close enough to ½ not to be learned
_LEAST_FILL = 0.1  # a smaller share of the box means that nothing in it stands out
_LEAST_TELLING = 0.15  # and so does colour that explains less than this share of the mask's deviation


def _log_odds(share: np.ndarray) -> np.ndarray:
    return np.log((share + 0.04) / (1.04 - share))


def _apartness(step: Step, inside: np.ndarray) -> np.ndarray:
    """Negative where a pixel's colour runs on from outside the box, and positive where it does not."""
    colours = cv2.blur(cv2.merge(list(step.backend.download(step.found.features[0][: CB + 1]))), (3, 3))
    barriers = barrier_distance(colours, inside)
    heights = np.minimum(barriers / (float(np.quantile(barriers[inside], _HIGH_QUANTILE)) + _BARRIER_NOISE), 1)
    trust = np.interp(_two_levels(heights[inside]), _TWO_LEVELS, (0, 1))
    return float(trust) * np.maximum(heights - _BARRIER_PIVOT, -_NO_BARRIER)


def _two_levels(heights: np.ndarray) -> float:
    """The share of their variance that a low and a high level explain. A few bright spots on an object leave it low."""
    is_high = heights > _BARRIER_PIVOT
    if is_high.all() or not is_high.any():
        return 0.0
    return float(is_high.var() * (heights[is_high].mean() - heights[~is_high].mean()) ** 2 / heights.var())


def guess_mask(
    step: Step, rng: np.random.Generator, is_grey: bool, box: np.ndarray, rough: np.ndarray | None
) -> np.ndarray:
    """The object in ``box`` (working pixels) of the step's one window, as 0..1, or the box if nothing stands out."""
    backend, samples = step.backend, step.found.features.reshape((FEATURES, -1))
    shape, (x, y, w, h) = step.found.mask.shape[1:], box.tolist()
    across = (np.arange(shape[1], dtype=np.float32) + 0.5 - x - w / 2) / max(w / 2, 0.5)
    down = (np.arange(shape[0], dtype=np.float32)[:, None] + 0.5 - y - h / 2) / max(h / 2, 0.5)
    inside = (abs(across) <= 1) & (abs(down) <= 1)
    costs = backend.upload(backend.download(step.scratch.costs)[0] * np.float32(_LENGTH_COST))

    def mean_of_like_pixels(values: np.ndarray, cells: dict[int, float]) -> np.ndarray:
        means, grids = backend.empty(values.size), backend.upload(make_grids([cells], rng))
        backend.hashing.average(samples, grids, backend.upload(values.ravel()), means)
        return backend.download(means).reshape(shape)

    def cut(force: np.ndarray) -> np.ndarray:
        mask = backend.empty(shape)
        backend.contour.solve(backend.upload(np.where(inside, force, -2.5)), costs, _CONTOUR_STEPS, *STEP_SIZES, mask)
        return backend.download(mask) * inside

    motion = backend.download(step.found.motion)[0]
    speed = mean_of_like_pixels(motion[SPEED], colour_cells(24, is_grey) | position_cells(0.24))
    prior = 1 - np.hypot(across, down) / _CENTRE_RADIUS + _SPEED * speed + _MATCH * motion[MATCH]
    if rough is not None:
        prior = 0.5 * prior + _ROUGH * (2 * rough - 1)
    elif inside.any():
        prior += _BARRIER * _apartness(step, inside)
    u = inside * (0.5 + 0.5 * np.tanh(prior + 0.5))
    for _ in range(_ROUNDS):
        nearby = _log_odds(mean_of_like_pixels(u, colour_cells(22.0, is_grey) | position_cells(1.0)))
        by_colour = mean_of_like_pixels(u, colour_cells(15.0, is_grey))
        anywhere = _log_odds(by_colour) - _BALANCE * _log_odds(u.mean())
        force = 0.5 * prior + _NEARBY * nearby + _ANYWHERE * anywhere
        u = 0.8 * cut(force) + 0.2 * u
    if (core := cut(force - _DOUBT) > 0.5).sum() > _LEAST_CORE * (u > 0.5).sum():
        u = np.where(core, u, _DOUBTFUL * u)
    stands_out = by_colour.std() > _LEAST_TELLING * u.std() or speed.any() or rough is not None
    return (u if stands_out and (u > 0.5).sum() >= _LEAST_FILL * inside.sum() else inside).astype(np.float32)
