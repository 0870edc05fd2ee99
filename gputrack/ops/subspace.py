"""An incremental SVD with a moving mean and forgetting (Ross, Lim, Lin and Yang, 2008)."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from gputrack.arrays import Array, as_count, as_number
from gputrack.backends import Backend, Buffer, Device, select
from gputrack.ops.placement import Placement
from gputrack.restorable import Restorable

MAX_CORE_SIDE = 4096
"""Of a batch's rows and columns, the fewer may be this many; so may the components."""
MAX_MAGNITUDE = 1e15
"""Larger values would overflow their float32 sums of squares."""
_OUT_OF_RANGE = f"X holds NaN, or values beyond ±{MAX_MAGNITUDE:g}, whose squares overflow float32; scale it down"


def as_parts(matrix: np.ndarray) -> np.ndarray:
    """A float64 matrix as the ``subspace`` kernels take it: a float32 and its remainder."""
    split = np.empty((2, *matrix.shape), np.float32)
    split[0] = matrix
    split[1] = matrix - split[0]
    return split


class Spectrum:
    """The host's share of a subspace: its count and singular values, and the small core of an update, in float64.

    With ``precise`` sums, of twice float32's precision, it resolves singular values down to 3e-6 of the data's norm
    instead of 3e-3.
    """

    def __init__(self, most_rank: int, forget: float, *, precise: bool) -> None:
        self.count, self.rank, self.singular_values = 0.0, 0, np.zeros(most_rank)
        self._forget, self._noise = forget, 1e-11 if precise else 1e-5

    def solve(self, gram: np.ndarray, new: int) -> np.ndarray:
        """The next model as combinations of the old mean, the old basis and new rows, from their inner products.

        ``new`` is how many samples those rows stand for.
        The products of the old basis are measured, not assumed, so rounding errors never add up.
        """
        kept, size, old = 1 + len(self.singular_values), len(gram), self.count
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


def symmetric(lower: np.ndarray) -> np.ndarray:
    """A matrix in float64 from its lower triangle, which is all that ``products`` gives of rows with themselves."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T).astype(float)


class Subspace(Restorable):
    """One subspace and its update. The device multiplies long rows, and the host solves the core.

    ``model`` holds the mean and then the basis, whose rows past the rank are zero.
    """

    def __init__(self, backend: Backend, most_rank: int, dimension: int, forget: float) -> None:
        self._backend, self.spectrum = backend, Spectrum(most_rank, forget, precise=True)
        self.model = backend.zeros((1 + most_rank, dimension))

    def update(self, stack: Buffer, samples: int | None = None) -> None:
        """Learn from the rows of ``stack`` past the first ``len(model)``, which are scratch.

        ``samples`` is how many samples those rows stand for, if they are a summary with the same mean and scatter.
        """
        backend, kept, size = self._backend, len(self.model), len(stack)
        if size not in self._cores:
            self._cores.clear()
            self._cores[size] = backend.empty((1, 2, size, size)), backend.empty((1, 2, kept, size))
        (gram, weights), rows = self._cores[size], stack.reshape((1, *stack.shape))
        backend.copy(self.model, stack[:kept])
        backend.subspace.products(rows, gram)
        products = symmetric(backend.download(gram)[0].sum(0, np.float64))
        backend.write(weights[0], as_parts(self.spectrum.solve(products, samples or size - kept)))
        backend.subspace.combine(weights, rows, self.model.reshape((1, *self.model.shape)))

    @cached_property
    def _cores(self) -> dict[int, tuple[Buffer, Buffer]]:
        """The inner products and the weights for the last size of stack."""
        return {}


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
        with self._placement(X) as place:
            samples = self._checked(place, X)
            backend, (count, dimension) = place.backend, samples.shape
            if count == 0 or min(count, dimension) > MAX_CORE_SIDE:
                raise ValueError(f"X must have a row, and at most {MAX_CORE_SIDE} rows or columns, got {samples.shape}")
            if not max(float(samples.max()), -float(samples.min())) <= MAX_MAGNITUDE:
                raise ValueError(_OUT_OF_RANGE)
            rows = _summary(samples) if count > 2 * dimension else samples
        if self._state is None:
            self._state = place, Subspace(backend, min(self.n_components, dimension), dimension, self.forget)
        subspace = self._state[1]
        stack = backend.empty((len(subspace.model) + len(rows), dimension))
        backend.write(stack[len(subspace.model) :], rows)
        subspace.update(stack, count)  # which waits, so the caller may reuse X
        return self

    def reconstruction_error(self, X: Any) -> Any:
        """``(N,)``: each row's squared distance from the subspace through the mean."""
        subspace = self._fitted[1]
        with self._placement(X) as place:
            backend, samples, rank = place.backend, self._checked(place, X), subspace.spectrum.rank
            coefficients, errors = backend.empty((len(samples), rank)), backend.empty(len(samples))
            backend.subspace.residuals(backend.upload(samples), subspace.model[: 1 + rank], coefficients, errors)
            return place.result(errors, _OUT_OF_RANGE)

    @property
    def components_(self) -> Any:
        """``(rank, D)``, orthonormal, strongest first."""
        return self._copy(self._fitted[1].model[1 : 1 + self._fitted[1].spectrum.rank])

    @property
    def singular_values_(self) -> Any:
        place, subspace = self._fitted
        return place.result(place.backend.upload(subspace.spectrum.singular_values[: subspace.spectrum.rank]))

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

    def _placement(self, X: Any) -> Placement:
        return Placement(self._device if self._state is None else self._state[0].backend, X)

    def _checked(self, place: Placement, X: Any) -> Array:
        samples = place.array(X, "X", scan=False)
        wanted = None if self._state is None else self._state[1].model.shape[1]
        if samples.ndim != 2 or samples.shape[1] == 0 or wanted not in (None, samples.shape[1]):
            raise ValueError(f"X must have shape (N, {wanted or 'D'}), with a sample in each row, got {samples.shape}")
        return samples
