"""The incremental SVD as Ross et al. state it, in float64 NumPy."""

import numpy as np


def incremental_svd(batches, components, forget=1.0):
    """The mean, the singular values and the basis after all batches."""
    count, mean, scaled = 0, 0, np.empty((0, batches[0].shape[1]))
    for batch in batches:
        new, centre = len(batch), batch.mean(0, float)
        stack = np.vstack([forget * scaled, batch - centre, np.sqrt(count * new / (count + new)) * (centre - mean)])
        _, values, basis = np.linalg.svd(stack, full_matrices=False)
        values, basis, count = values[:components], basis[:components], forget * count + new
        mean, scaled = mean + new / count * (centre - mean), values[:, None] * basis
    return mean, values, basis


def reconstruction_error(rows, mean, basis):
    centred = rows - mean
    return ((centred - centred @ basis.T @ basis) ** 2).sum(1)
