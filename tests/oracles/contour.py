import numpy as np

from gputrack.ops.contour import STEP_SIZES


def convex_contour(force, costs, iterations):
    sigma, tau = STEP_SIZES
    limits = costs[1, :-1], costs[0, :, :-1]
    u = ahead = (force > 0).astype(force.dtype)
    duals = [np.zeros_like(limit) for limit in limits]
    for _ in range(iterations):
        duals = [np.clip(duals[k] + sigma * np.diff(ahead, axis=k), -limits[k], limits[k]) for k in (0, 1)]
        divergence = np.diff(np.pad(duals[0], ((1, 1), (0, 0))), axis=0) + np.diff(np.pad(duals[1], ((0, 0), (1, 1))))
        new = np.clip(u + tau * (divergence + force), 0, 1)
        u, ahead = new, 2 * new - u
    return u
