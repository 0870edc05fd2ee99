import numpy as np
from scipy import ndimage


def _gradient(field, spacing):
    """Central differences along every axis. They lose a rim of one cell."""
    inner = (slice(1, -1),) * field.ndim
    return [np.gradient(field, step, axis=axis)[inner] for axis, step in enumerate(spacing)]


def _divergence(components, spacing):
    return sum(_gradient(component, spacing)[axis] for axis, component in enumerate(components))


def evolve(phi, edge_weight, area_weight, iterations, mu, timestep, spacing, epsilon=1.5):
    """The level-set equation on one field with any number of axes, in float64."""
    inner = (slice(1, -1),) * phi.ndim
    weight_slopes = _gradient(np.pad(edge_weight, 1, "reflect"), spacing)
    for _ in range(iterations):
        slopes = np.array(_gradient(np.pad(phi, 2, "reflect"), spacing))
        s = np.linalg.norm(slopes, axis=0)
        normals, dp = slopes / (s + 1e-10), np.where(s <= 1, np.sinc(2 * s), 1 - 1 / np.maximum(s, 1))
        laplacian = sum(
            ndimage.correlate1d(phi, [1, -2, 1], axis, mode="mirror") / step**2 for axis, step in enumerate(spacing)
        )
        pull = sum(slope * normal[inner] for slope, normal in zip(weight_slopes, normals, strict=True))
        force = pull + edge_weight * _divergence(normals, spacing) + area_weight
        delta = (abs(phi) <= epsilon) * (1 + np.cos(np.pi * phi / epsilon)) / (2 * epsilon)
        phi = phi + timestep * (mu * (_divergence((dp - 1) * slopes, spacing) + laplacian) + delta * force)
    return phi


def edge_indicator(image, sigma, spacing):
    smooth = ndimage.gaussian_filter(image.astype(float), sigma / np.array(spacing), mode="mirror")
    return 1 / (1 + sum(slope**2 for slope in _gradient(np.pad(smooth, 1, "reflect"), spacing)))
