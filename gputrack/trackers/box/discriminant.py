"""Linear filters that tell a target from its surroundings.

An object's descriptions are the rows of one matrix on the device. Every filter and every new row is a combination of
them, so the host needs only their inner products.
"""

from typing import NamedTuple

import numpy as np

from gputrack.ops.subspace import Spectrum

RANK = 24
FORGET, TARGET_FORGET = 0.95, 0.96
RIDGE = 0.012
"""Directions in which the background varies by much more than this are ignored."""
ANCHOR_SHARE = 0.2
"""Of the current template: the part that stays with the look that the user last marked."""
BATCH = 4
"""Frames between updates."""
NEGATIVES = 8
"""Background patches from each frame."""
CURRENT, MARKED = 0, 1
"""The filters: for the target as it looks now, and as the user last marked it."""

# The rows: the marked look, the target's mean, the background's mean and basis, and then a batch's new descriptions.
ANCHOR, TARGET, MEAN, BASIS = range(4)
FIRST_NEGATIVE = KEPT_ROWS = BASIS + RANK
FIRST_LOOK = FIRST_NEGATIVE + BATCH * NEGATIVES
ROWS = FIRST_LOOK + BATCH


class Solution(NamedTuple):
    """``filters[k] @ description - biases[k]`` is 1 for the template and 0 for the mean background."""

    kept: np.ndarray
    """``(KEPT_ROWS, ROWS)``: the rows that replace the first ones, as combinations of the old."""
    filters: np.ndarray
    """``(2, ROWS)``, likewise."""
    biases: np.ndarray
    likeness: float
    """The marked filter's score for the target's last look."""


class Discriminant:
    """Each filter is the direction from the background's mean to a template, whitened by the background's subspace."""

    def __init__(self) -> None:
        self._background, self._count = Spectrum(RANK, FORGET, precise=False), 0.0

    def update(self, products: np.ndarray) -> Solution:
        """Learn from a full batch of descriptions."""
        kept, background = np.eye(KEPT_ROWS, ROWS), slice(MEAN, FIRST_LOOK)
        kept[MEAN:, background] = self._background.solve(products[background, background], BATCH * NEGATIVES)
        self._count = TARGET_FORGET * self._count + BATCH
        kept[TARGET, TARGET], kept[TARGET, FIRST_LOOK:] = 1 - BATCH / self._count, 1 / self._count
        return self._solve(products, kept, ROWS - 1)

    def restart(self, products: np.ndarray, look: int) -> Solution:
        """Forget all of the target's looks but the one in a row, which becomes the marked one."""
        kept = np.eye(KEPT_ROWS, ROWS)
        kept[ANCHOR] = kept[TARGET] = np.eye(ROWS)[look]
        self._count = TARGET_FORGET * BATCH + BATCH
        return self._solve(products, kept, look)

    def _solve(self, products: np.ndarray, kept: np.ndarray, last_look: int) -> Solution:
        directions = np.empty((2, ROWS))
        directions[CURRENT] = (1 - ANCHOR_SHARE) * kept[TARGET] + ANCHOR_SHARE * kept[ANCHOR] - kept[MEAN]
        directions[MARKED] = kept[ANCHOR] - kept[MEAN]
        variance, along = self._background.singular_values**2 / self._background.count, directions @ products
        filters = directions - (along @ kept[BASIS:].T * (variance / (variance + RIDGE))) @ kept[BASIS:]
        filters /= np.maximum(np.vecdot(filters, along), 1e-3)[:, None]
        biases = filters @ products @ kept[MEAN]
        return Solution(kept, filters, biases, float(filters[MARKED] @ products[last_look] - biases[MARKED]))
