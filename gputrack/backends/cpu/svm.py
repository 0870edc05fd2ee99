"""The tall products of a linear SVM. BLAS is the fastest way to take them."""

import numpy as np


def score(samples: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    """The bias is the last weight."""
    np.matmul(samples, weights[:-1], out=scores)
    scores += weights[-1]


def gram(samples: np.ndarray, rows: np.ndarray, residuals: np.ndarray, products: np.ndarray) -> None:
    """AᵀA, where A is the picked rows of ``samples``, then a column of ones, then ``residuals``."""
    augmented = np.empty((rows.size, len(products)), np.float32)
    augmented[:, :-2], augmented[:, -2], augmented[:, -1] = samples[rows], 1, residuals
    np.matmul(augmented.T, augmented, out=products)
