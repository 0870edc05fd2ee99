"""Linear filters that tell a target from its surroundings."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.ops.subspace import Subspace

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
_ANCHOR, _TARGET, _LOOKS, _MODEL = 0, 1, 2, 2 + BATCH


class Discriminant:
    """Each filter is the direction from the background's mean to a template, whitened by the background's subspace.

    ``filters[k] @ description - biases[k]`` is 1 for the template and 0 for the mean background.
    """

    def __init__(self, backend: Backend, dimension: int, describe: Callable[[Buffer], None]) -> None:
        """``describe`` only calls kernels. It fills its argument's rows: the target, then ``NEGATIVES`` others."""
        self._backend = backend
        # The marked look, the target's mean, its latest looks, and then the background's mean and basis.
        self._rows = backend.zeros((_MODEL + 1 + RANK, dimension))
        self._background = Subspace(backend, self._rows[_MODEL:], FORGET, precise=False)
        self._stack = backend.zeros((1 + RANK + BATCH * NEGATIVES, dimension))
        self._products = backend.empty((1, _MODEL + 1, len(self._rows)))
        self._mix, self._mixed = backend.empty((1, 3, len(self._rows))), backend.zeros((3, dimension))
        self.filters: Buffer = self._mixed[:2]
        self.biases = [0.0, 0.0]
        self.likeness = 1.0
        """The marked filter's score for the last look that was learned."""
        self._count, self._filled = 0.0, 0
        descriptions = backend.empty((1 + NEGATIVES, dimension))

        def collect(slot: int) -> None:
            first = 1 + RANK + slot * NEGATIVES
            describe(descriptions)
            backend.copy(descriptions[0], self._rows[_LOOKS + slot])
            backend.copy(descriptions[1:], self._stack[first : first + NEGATIVES])

        self._collect = [backend.record(partial(collect, slot)) for slot in range(BATCH)]

    def add(self) -> None:
        """Take one frame's descriptions."""
        self._collect[self._filled]()
        self._filled = (self._filled + 1) % BATCH
        if self._filled == 0:
            self._background.update(self._stack)
            self._solve()

    def mark(self) -> None:
        """Take the user's word that the target now looks as it is described."""
        self._collect[0]()
        self._backend.copy(self._rows[_LOOKS], self._rows[_ANCHOR])
        self._filled = 0

    def restore(self) -> None:
        """Forget all of the target's looks but the marked one. Call it just after an update."""
        for row in range(_TARGET, _MODEL):
            self._backend.copy(self._rows[_ANCHOR], self._rows[row])
        self._count = BATCH
        self._solve()

    def _solve(self) -> None:
        """Every result is a combination of the rows, so the host needs only their inner products."""
        backend, background = self._backend, self._background
        backend.subspace.products(self._rows[: _MODEL + 1], self._rows, self._products)
        products = backend.download(self._products)[0].astype(float)
        self._count = TARGET_FORGET * self._count + BATCH
        mix = np.zeros(self._mix.shape[1:])
        filters, target = mix[:2], mix[2]
        target[_TARGET], target[_LOOKS:_MODEL] = 1 - BATCH / self._count, 1 / self._count
        filters[CURRENT] = (1 - ANCHOR_SHARE) * target
        filters[:, _ANCHOR], filters[:, _MODEL] = (ANCHOR_SHARE, 1), -1
        along = filters[:, : _MODEL + 1] @ products
        variance = background.singular_values**2 / background.count
        filters[:, _MODEL + 1 :] = along[:, _MODEL + 1 :] * (-variance / (variance + RIDGE))
        filters /= np.maximum(np.vecdot(filters, along), 1e-3)[:, None]
        self.biases = (filters @ products[_MODEL]).tolist()
        self.likeness = float(filters[MARKED] @ products[_MODEL - 1]) - self.biases[MARKED]
        backend.write(self._mix[0], mix)
        backend.subspace.combine(self._mix, self._rows, self._mixed)
        backend.copy(self._mixed[2], self._rows[_TARGET])
