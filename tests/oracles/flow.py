import numpy as np
from scipy import ndimage

from gputrack.backends.layouts import FLOW_RADIUS, FLOW_ROBUSTNESS
from gputrack.ops.flow import FULL_SIZE_ITERATIONS, ITERATIONS, SMALLEST_SIDE


def sample(image, x, y):
    return ndimage.map_coordinates(image.astype(float), [y, x], order=1, mode="nearest")


def halve(image):
    taps = np.array([1, 3, 3, 1]) / 8
    return ndimage.correlate(image, np.outer(taps, taps), mode="nearest", origin=-1)[::2, ::2]


def optical_flow(first, second, finest_level, smoothness):
    levels = [(first.astype(float), second.astype(float))]
    while min(levels[-1][0].shape) >= SMALLEST_SIDE:
        levels.append([halve(image) for image in levels[-1]])
    u, v = np.zeros((2, *levels[-1][0].shape))
    for level, (a, b) in reversed(list(enumerate(levels))):
        y, x = np.indices(a.shape)
        if u.shape != a.shape:
            u, v = (2 * sample(part, x / 2 - 0.25, y / 2 - 0.25) for part in (u, v))
        if level < min(finest_level, len(levels) - 1):
            continue
        dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(a, 1, "edge")))
        for _ in range(ITERATIONS if level else FULL_SIZE_ITERATIONS):
            error = sample(b, x + u, y + v) - a
            inside = (abs(x + u - x.mean()) <= a.shape[1] / 2) & (abs(y + v - y.mean()) <= a.shape[0] / 2)
            w, target = inside / (1 + FLOW_ROBUSTNESS * (dx**2 + dy**2 + error**2)), dx * u + dy * v - error
            rows = [
                [w * dx * dx + smoothness, w * dx * dy, w * dx * target + smoothness * u],
                [w * dx * dy, w * dy * dy + smoothness, w * dy * target + smoothness * v],
            ]
            system = ndimage.uniform_filter(np.array(rows), 2 * FLOW_RADIUS + 1, mode="nearest", axes=(2, 3)).T
            u, v = np.linalg.solve(system[..., :2, :], system[..., 2, :, None])[..., 0].T
    return np.array([u, v])
