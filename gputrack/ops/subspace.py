"""An incremental SVD with a moving mean and forgetting (Ross, Lim, Lin and Yang, 2008)."""

import math
from typing import Any

import numpy as np

from gputrack.arrays import Array, as_count, as_number
from gputrack.backends import Backend, Buffer, Device, select
from gputrack.ops.placement import Placement

MAX_CORE_SIDE = 4096
"""Of a batch's rows and columns, the fewer may be this many; so may the components."""
MAX_MAGNITUDE = 1e15
"""Larger values would overflow their float32 sums of squares."""
_OUT_OF_RANGE = f"X holds NaN, or values beyond ±{MAX_MAGNITUDE:g}, whose squares overflow float32; scale it down"


def as_parts(matrix: np.ndarray, parts: int) -> np.ndarray:
    """A float64 matrix as the ``subspace`` kernels take it: a float32 and, with 2 parts, its remainder."""
    split = np.empty((parts, *matrix.shape), np.float32)
    split[0] = matrix
    split[1:] = matrix - split[0]
    return split


class Subspace:
    """The state and the update. The device multiplies long rows, and the host solves the small core in float64.

    ``model`` holds the mean and then the basis, whose rows past the rank are zero. A ``precise`` subspace sums in twice
    float32's precision, and so resolves singular values down to 3e-6 of the data's norm instead of 3e-3.
    """

    def __init__(self, backend: Backend, model: Buffer, forget: float, *, precise: bool = True) -> None:
        self.model, self.count, self.rank = model, 0.0, 0
        self.singular_values = np.zeros(len(model) - 1)
        self._backend, self._forget = backend, forget
        self._parts, self._noise = (2, 1e-11) if precise else (1, 1e-5)
        self._core: tuple[Buffer, Buffer] | None = None

    def update(self, stack: Buffer, samples: int | None = None) -> None:
        """Learn from the rows of ``stack`` past the first ``len(model)``, which are scratch and lie outside the model.

        ``samples`` is how many samples those rows stand for, if they are a summary with the same mean and scatter.
        """
        backend, kept, size = self._backend, len(self.model), len(stack)
        if self._core is None or self._core[0].shape[1] != size:
            self._core = backend.empty((self._parts, size, size)), backend.empty((self._parts, kept, size))
        gram, weights = self._core
        backend.copy(self.model, stack[:kept])
        backend.subspace.products(stack, stack, gram)
        lower = backend.download(gram).sum(0, np.float64)
        symmetric = np.where(np.tri(size, dtype=bool), lower, lower.T)
        backend.write(weights, as_parts(self._solve(symmetric, samples or size - kept), self._parts))
        backend.subspace.combine(weights, stack, self.model)

    def _solve(self, gram: np.ndarray, new: int) -> np.ndarray:
        """The next model as combinations of the stack's rows, from their inner products.

        The products of the old basis are measured, not assumed, so rounding errors never add up.
        """
        kept, size, old = len(self.model), len(gram), self.count
        rows = size - kept
        # Rows whose scatter is wanted: the weighted basis, then the batch about a point that is displaced from its mean
        # so as to add the scatter between the two means, old * new / (old + new) times their squared distance.
        shift = math.sqrt(old * new / (old + new) / rows)
        mix = np.eye(size - 1, size, 1)
        mix[: kept - 1] *= self._forget * self.singular_values[:, None]
        mix[kept - 1 :, kept:] -= (1 - shift) / rows
        mix[kept - 1 :, 0] = -shift
        values, vectors = np.linalg.eigh(mix @ gram @ mix.T)
        values, vectors = values[:-kept:-1], vectors[:, :-kept:-1]
        floor = self._noise * max(values[0], gram[kept:, kept:].trace(), gram[0, 0], 1e-25)
        self.rank = rank = int(np.count_nonzero(values > floor))
        self.singular_values = np.sqrt(np.where(values > floor, values, 0))
        self.count = self._forget * old + new

        weights = np.zeros((kept, size))
        weights[0, 0], weights[0, kept:] = 1 - new / self.count, new / self.count / rows
        weights[1 : rank + 1] = (vectors[:, :rank] / self.singular_values[:rank]).T @ mix
        return weights


def _summary(samples: Array) -> Array:
    """Two rows for each column, with the mean and the scatter of the many samples."""
    mean = samples.mean(0, np.float64)
    values, vectors = np.linalg.eigh((centred := samples - mean).T @ centred)
    axes = (vectors * np.sqrt(values.clip(0) / 2)).T
    return np.concatenate([mean + axes, mean - axes])


class IncrementalSVD:
    """The leading principal components of all the rows seen so far, in float32.

    Args:
        n_components: The most components to keep. There are fewer while the data's rank is lower.
        forget: Multiplies the old singular values and the old count at each update.
        device: With ``"auto"``, the first batch's GPU if it is on one.
    """

    def __init__(self, n_components: int = 16, forget: float = 1.0, *, device: Device = "auto") -> None:
        self.n_components = as_count(n_components, "n_components", 1)
        if self.n_components > MAX_CORE_SIDE:
            raise ValueError(f"n_components must be at most {MAX_CORE_SIDE}, got {n_components}")
        self.forget = as_number(forget, "forget", 0, 1, above=True)
        self._device = device if device == "auto" else select(device)
        self._state: tuple[Placement, Subspace] | None = None

    def partial_fit(self, X: Any) -> "IncrementalSVD":
        """Learn from ``(N, D)`` samples."""
        place, samples = self._checked(X)
        backend, (count, dimension) = place.backend, samples.shape
        if count == 0 or min(count, dimension) > MAX_CORE_SIDE:
            raise ValueError(f"X must have a row, and at most {MAX_CORE_SIDE} rows or columns, got {samples.shape}")
        if not max(float(samples.max()), -float(samples.min())) <= MAX_MAGNITUDE:
            raise ValueError(_OUT_OF_RANGE)
        if self._state is None:
            model = backend.zeros((1 + min(self.n_components, dimension), dimension))
            self._state = place, Subspace(backend, model, self.forget)
        subspace = self._state[1]
        rows, kept = _summary(samples) if count > 2 * dimension else samples, len(subspace.model)
        stack = backend.empty((kept + len(rows), dimension))
        backend.write(stack[kept:], rows)
        subspace.update(stack, count)
        return self

    def reconstruction_error(self, X: Any) -> Any:
        """``(N,)``: each row's squared distance from the subspace through the mean."""
        subspace = self._fitted[1]
        place, samples = self._checked(X)
        backend, count = place.backend, len(samples)
        coefficients, errors = backend.empty((count, subspace.rank)), backend.empty(count)
        backend.subspace.residuals(backend.upload(samples), subspace.model[: 1 + subspace.rank], coefficients, errors)
        return place.result(errors, _OUT_OF_RANGE)

    @property
    def components_(self) -> Any:
        """``(rank, D)``, orthonormal, strongest first."""
        return self._copy(self._fitted[1].model[1 : 1 + self._fitted[1].rank])

    @property
    def singular_values_(self) -> Any:
        place, subspace = self._fitted
        return place.result(place.backend.upload(subspace.singular_values[: subspace.rank]))

    @property
    def mean_(self) -> Any:
        return self._copy(self._fitted[1].model[0])

    @property
    def _fitted(self) -> tuple[Placement, Subspace]:
        if self._state is None:
            raise ValueError("this IncrementalSVD has seen no data; call partial_fit first")
        return self._state

    def _copy(self, buffer: Buffer) -> Any:
        place = self._fitted[0]
        copy = place.backend.empty(buffer.shape)
        place.backend.copy(buffer, copy)
        return place.result(copy)

    def _checked(self, X: Any) -> tuple[Placement, Array]:
        place = Placement(self._device if self._state is None else self._state[0].backend, X)
        samples = place.array(X, "X", scan=False)
        wanted = None if self._state is None else self._state[1].model.shape[1]
        if samples.ndim != 2 or samples.shape[1] == 0 or wanted not in (None, samples.shape[1]):
            raise ValueError(f"X must have shape (N, {wanted or 'D'}), with a sample in each row, got {samples.shape}")
        return place, samples
