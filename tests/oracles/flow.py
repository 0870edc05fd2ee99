import numpy as np
from scipy import ndimage

from gputrack.ops.flow import ITERATIONS, ROBUSTNESS, SMALLEST_SIDE, SMOOTHNESS, WINDOW_RADIUS


def sample(image, x, y):
    return ndimage.map_coordinates(image.astype(float), [y, x], order=1, mode="nearest")


def halve(image):
    taps = np.array([1, 3, 3, 1]) / 8
    return ndimage.correlate(image, np.outer(taps, taps), mode="nearest", origin=-1)[::2, ::2]


def optical_flow(first, second):
    levels = [(first.astype(float), second.astype(float))]
    while len(levels) == 1 or min(levels[-1][0].shape) >= SMALLEST_SIDE:
        levels.append([halve(image) for image in levels[-1]])
    u, v = np.zeros((2, *levels[-1][0].shape))
    for (a, b), (finer, _) in zip(levels[:0:-1], levels[-2::-1], strict=True):
        y, x = np.indices(a.shape)
        dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(a, 1, "edge")))
        for _ in range(ITERATIONS):
            error = sample(b, x + u, y + v) - a
            inside = (abs(x + u - x.mean()) <= a.shape[1] / 2) & (abs(y + v - y.mean()) <= a.shape[0] / 2)
            w, target = inside / (1 + ROBUSTNESS * (dx**2 + dy**2 + error**2)), dx * u + dy * v - error
            rows = [
                [w * dx * dx + SMOOTHNESS, w * dx * dy, w * dx * target + SMOOTHNESS * u],
                [w * dx * dy, w * dy * dy + SMOOTHNESS, w * dy * target + SMOOTHNESS * v],
            ]
            system = ndimage.uniform_filter(np.array(rows), 2 * WINDOW_RADIUS + 1, mode="nearest", axes=(2, 3)).T
            u, v = np.linalg.solve(system[..., :2, :], system[..., 2, :, None])[..., 0].T
        y, x = np.indices(finer.shape) / 2 - 0.25
        u, v = 2 * sample(u, x, y), 2 * sample(v, x, y)
    return np.array([u, v])
