"""The DGACM paper's appearance model: a classifier of block histograms whose training set forgets (Eq. 1 and 3)."""

import copy
from typing import Any

import cv2
import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.ops.blocks import block_grid
from gputrack.ops.histograms import count_codes
from gputrack.ops.svm import LinearSVM

STRIDE = 2
SAMPLES_PER_CLASS = 500
_SVM_COST = 10.0  # C, which the paper leaves open; histograms that sum to 1 are short vectors


class BlockClassifier:
    """Works on images of colour codes. ``estimator`` replaces the linear SVM: anything with ``fit`` and ``predict``."""

    def __init__(self, backend: Backend, rng: np.random.Generator, bins: int, size: int, estimator: Any = None) -> None:
        self._backend, self._rng, self._bins, self._size = backend, rng, bins, size
        self._estimator = LinearSVM(_SVM_COST, device=backend) if estimator is None else copy.deepcopy(estimator)
        self._samples = np.zeros((2, SAMPLES_PER_CLASS, bins), np.float32)  # background, then target
        self._labels = np.repeat(np.arange(2, dtype=np.int32), SAMPLES_PER_CLASS)

    def learn(self, codes: Buffer, mask: np.ndarray, min_overlap: float, keep: float) -> None:
        """Keep a share ``keep`` of each class's samples, fill up with blocks labelled by ``mask``, and train."""
        size, (rows, columns) = self._size, block_grid(mask.shape, self._size, STRIDE)
        overlap = cv2.blur(mask.astype(np.float32), (size, size), anchor=(0, 0))[::STRIDE, ::STRIDE][:rows, :columns]
        is_target = overlap >= min_overlap - 1e-6
        for samples, members in zip(self._samples, (~is_target, is_target), strict=True):
            if not members.any():
                continue
            replaced = np.flatnonzero(self._rng.random(SAMPLES_PER_CLASS) >= keep)
            row, column = np.divmod(self._rng.choice(np.flatnonzero(members), len(replaced)), columns)
            blocks = np.stack([column, row, column, row], 1) * STRIDE + (0, 0, size, size)
            histograms = count_codes(self._backend, codes, self._backend.upload(blocks, np.int32), self._bins)
            samples[replaced] = self._backend.download(histograms)
        self._estimator.fit(self._samples.reshape(-1, self._bins), self._labels)

    def classify(self, codes: Buffer, classified: Buffer) -> None:
        """Write the paper's I_SVM: 255 on the target and 0 elsewhere."""
        backend, grid = self._backend, block_grid(codes.shape, self._size, STRIDE)
        if isinstance(self._estimator, LinearSVM):  # a linear model needs no histograms made
            scores = backend.empty(grid)
            backend.blocks.score(codes, self._size, STRIDE, backend.upload(self._estimator.weights_), scores)
        else:
            histograms = backend.empty((*grid, self._bins))
            backend.blocks.describe(codes, self._size, STRIDE, histograms)
            predictions = self._estimator.predict(backend.download(histograms).reshape(-1, self._bins))
            scores = backend.upload(predictions).reshape(grid)
        backend.blocks.paint(scores, self._size, STRIDE, classified)
