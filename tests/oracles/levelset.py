import numpy as np


def evolve(phi, edge_weight, area_weight, iterations, mu, timestep, epsilon=1.5, dtype=np.float64):
    """DRLSE's discretisation on one field. It also runs on CuPy arrays."""

    def gradient(f):
        return (f[1:-1, 2:] - f[1:-1, :-2]) / 2, (f[2:, 1:-1] - f[:-2, 1:-1]) / 2

    def divergence(fx, fy):
        return (fx[1:-1, 2:] - fx[1:-1, :-2] + fy[2:, 1:-1] - fy[:-2, 1:-1]) / 2

    phi = phi.astype(dtype)
    wx, wy = gradient(np.pad(edge_weight.astype(dtype), 1, "reflect"))
    for _ in range(iterations):
        padded = np.pad(phi, 2, "reflect")
        px, py = gradient(padded)
        s = np.sqrt(px**2 + py**2)
        nx, ny = px / (s + 1e-10), py / (s + 1e-10)
        dp = np.where(s <= 1, np.sinc(2 * s), 1 - 1 / np.maximum(s, 1))
        laplacian = padded[2:-2, 1:-3] + padded[2:-2, 3:-1] + padded[1:-3, 2:-2] + padded[3:-1, 2:-2] - 4 * phi
        regulariser = divergence((dp - 1) * px, (dp - 1) * py) + laplacian
        dirac = np.where(abs(phi) <= epsilon, (1 + np.cos(np.pi * phi / epsilon)) / (2 * epsilon), 0)
        edge = wx * nx[1:-1, 1:-1] + wy * ny[1:-1, 1:-1] + edge_weight * divergence(nx, ny)
        phi = phi + timestep * (mu * regulariser + dirac * (edge + area_weight))
    return phi
