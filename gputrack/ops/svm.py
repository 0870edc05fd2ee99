"""A linear SVM that starts each fit from its last solution."""

from typing import Any, Self

import numpy as np

from gputrack.arrays import as_array, as_number, on_device_of
from gputrack.backends import Backend, Buffer, Device
from gputrack.ops.placement import Placement

MAX_FEATURES = 4096
_MAX_NEWTON_STEPS = 100
_TOLERANCE = 1e-4
_LARGEST = 1e15  # sums of products stay finite
_OUT_OF_RANGE = f"X must be finite and within ±{_LARGEST:g}; scale its features"


class LinearSVM:
    """Minimises ½‖w‖² + ½b² + C Σ max(0, 1 − y(w·x + b))², as scikit-learn's ``LinearSVC`` does by default.

    It takes Newton steps on the samples inside the margin, so a fit to slightly changed data needs one or two.
    It suits many samples of up to 4,096 features.
    """

    def __init__(self, C: float = 1.0, *, device: Device = "auto") -> None:
        self.C, self.device = as_number(C, "C", 0, above=True), device
        self.weights_ = np.zeros(0)
        """The coefficients and then the intercept, on the host."""
        self.n_iter_ = 0

    @property
    def coef_(self) -> np.ndarray:
        return self.weights_[None, :-1]

    @property
    def intercept_(self) -> np.ndarray:
        return self.weights_[-1:]

    def fit(self, X: Any, y: Any) -> Self:
        """Fit rows ``X`` to labels ``y``: above 0 is the positive class, and anything else the negative."""
        with Placement(self.device, X, _LARGEST) as place:
            backend, samples, labels = place.backend, _as_samples(place, X), as_array(y, "y")
            if labels.shape != samples.shape[:1] or len(np.unique(labels)) > 1 + (labels.min() <= 0 < labels.max()):
                raise ValueError(
                    f"y must be {len(samples)} labels of 0 and 1 or of -1 and 1, got {np.unique(labels)[:5]}"
                )
            signs, size = np.where(labels > 0, 1.0, -1.0), samples.shape[1] + 1
            weights = self.weights_ if len(self.weights_) == size else np.zeros(size)
            slack = 1 - signs * backend.download(_scores(backend, samples, weights))
            if not np.isfinite(slack).all():  # samples on a GPU have not been scanned
                raise ValueError(_OUT_OF_RANGE)
            products, ridge = backend.empty((size + 1, size + 1)), 1 / (2 * self.C)

            def cost(weights: np.ndarray, slack: np.ndarray) -> float:
                violation = np.maximum(slack, 0)
                return float(ridge * weights @ weights + violation @ violation)

            for self.n_iter_ in range(1, _MAX_NEWTON_STEPS + 1):
                inside = np.flatnonzero(slack > 0)
                backend.svm.gram(
                    samples, backend.upload(inside, np.int32), backend.upload((signs * slack)[inside]), products
                )
                moments = backend.download(products).astype(float)
                if not np.isfinite(moments).all():
                    raise ValueError(_OUT_OF_RANGE)
                step = _solved(moments[:-1, :-1] + ridge * np.eye(size), moments[:-1, -1] - ridge * weights)
                gain, before = signs * backend.download(_scores(backend, samples, step)), cost(weights, slack)
                length = next(
                    (t for t in 0.5 ** np.arange(20) if cost(weights + t * step, slack - t * gain) <= before), 0
                )
                weights, slack = weights + length * step, slack - length * gain
                if before - cost(weights, slack) <= _TOLERANCE * before:
                    break
            self.weights_ = weights
            return self

    def decision_function(self, X: Any) -> Any:
        """w·x + b for each row."""
        with Placement(self.device, X, _LARGEST) as place:
            samples = _as_samples(place, X)
            if samples.shape[1] != len(self.weights_) - 1:
                raise ValueError(f"X has {samples.shape[1]} features; first fit the SVM to samples with that many")
            return place.result(_scores(place.backend, samples, self.weights_), _OUT_OF_RANGE)

    def predict(self, X: Any) -> Any:
        """True for the positive class."""
        with on_device_of(scores := self.decision_function(X)):
            return scores > 0


def _solved(matrix: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.solve(matrix, right_side)
    except np.linalg.LinAlgError:  # the ridge is lost in rounding beside huge features
        raise ValueError("X has features too large for float32 beside the others; scale them") from None


def _as_samples(place: Placement, data: Any) -> Buffer:
    samples = place.array(data, "X")
    if samples.ndim != 2 or not samples.size or samples.shape[1] > MAX_FEATURES:
        raise ValueError(f"X must be (samples, features) with 1 to {MAX_FEATURES} features, got {samples.shape}")
    return place.backend.upload(samples)


def _scores(backend: Backend, samples: Buffer, weights: np.ndarray) -> Buffer:
    scores = backend.empty(len(samples))
    backend.svm.score(samples, backend.upload(weights), scores)
    return scores
