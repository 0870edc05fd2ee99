"""A linear filter that tells a target from its surroundings."""

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.ops.subspace import Subspace

RANK = 24
FORGET = 0.95
RIDGE = 0.002
"""Directions in which the background varies by much more than this are ignored."""
ANCHOR = 0.25
"""The share of the template that stays with the look that the user last marked."""
BATCH = 4
"""Frames between updates."""
NEGATIVES = 8
"""Background patches from each frame."""
_ANCHOR, _TARGET, _LOOKS, _MODEL = 0, 1, 2, 2 + BATCH


class Discriminant:
    """The direction from the background's mean to the target's, whitened by the background's subspace.

    ``weights @ description - bias`` is 1 for the target's template and 0 for the mean background.
    """

    def __init__(self, backend: Backend, dimension: int) -> None:
        self._backend = backend
        # The anchor, the target's mean, its latest looks, and then the background's mean and basis.
        self._rows = backend.zeros((_MODEL + 1 + RANK, dimension))
        self._background = Subspace(backend, self._rows[_MODEL:], FORGET, precise=False)
        self._stack = backend.zeros((1 + RANK + BATCH * NEGATIVES, dimension))
        self._products = backend.empty((1, _MODEL + 1, len(self._rows)))
        self._mix, self._mixed = backend.empty((1, 2, len(self._rows))), backend.zeros((2, dimension))
        self.weights: Buffer = self._mixed[0]
        self.bias, self._count, self._filled = 0.0, 0.0, 0

    def add(self, descriptions: Buffer) -> None:
        """Take one frame's target and ``NEGATIVES`` background patches."""
        first = 1 + RANK + self._filled * NEGATIVES
        self._backend.copy(descriptions[0], self._rows[_LOOKS + self._filled])
        self._backend.copy(descriptions[1:], self._stack[first : first + NEGATIVES])
        self._filled = (self._filled + 1) % BATCH
        if self._filled == 0:
            self._background.update(self._stack)
            self._solve()

    def anchor(self, description: Buffer) -> None:
        """Take the user's word for the target's look. It counts for as much as all that was learned of it."""
        self._backend.copy(description, self._rows[_ANCHOR])
        self._count, self._filled = min(self._count, BATCH), 0

    def _solve(self) -> None:
        backend, background = self._backend, self._background
        backend.subspace.products(self._rows[: _MODEL + 1], self._rows, self._products)
        products = backend.download(self._products)[0].astype(float)
        self._count = FORGET * self._count + BATCH
        weights, target = mix = np.zeros((2, len(self._rows)))
        target[_TARGET], target[_LOOKS:_MODEL] = 1 - BATCH / self._count, 1 / self._count
        direction = (1 - ANCHOR) * target[: _MODEL + 1]
        direction[_ANCHOR], direction[_MODEL] = ANCHOR, -1
        along = direction @ products
        variance = background.singular_values**2 / background.count
        weights[: _MODEL + 1], weights[_MODEL + 1 :] = direction, -along[_MODEL + 1 :] * variance / (variance + RIDGE)
        weights /= max(weights @ along, 1e-3)
        self.bias = float(weights @ products[_MODEL])
        backend.write(self._mix[0], mix)
        backend.subspace.combine(self._mix, self._rows, self._mixed)
        backend.copy(self._mixed[1], self._rows[_TARGET])
