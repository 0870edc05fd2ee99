"""IVT's appearance model, once for each cue: a subspace of the target's patches, learned as they come."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from gputrack.arrays import as_array
from gputrack.backends import Backend
from gputrack.backends.layouts import EDGE, GREY, PATCH_SIDE
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.ops.resample import VIEW_LENGTH
from gputrack.ops.subspace import Subspace
from gputrack.trackers.parts.crop import Crop

Cue: TypeAlias = str | Callable[[Any], Any]
"""A built-in cue's name, or a function from an ``(H, W, 3)`` float32 frame in 0..1 to an ``(H, W)`` map."""

BUILT_IN_CUES = {"grey": GREY, "edge": EDGE}
RANK, BATCH = 16, 5
MAP_SIDE = 96
"""A wider cloud of patches is scored on a shrunken copy of the frame, which also keeps them from aliasing."""
_NOISE = PATCH_SIDE**2 * (2 / 255) ** 2
"""Patches that vary less than this count as flat, and so as alike."""
_MAX_CUE_VALUE = 1e6


class Appearance:
    """Scores affine patches under each cue's subspace."""

    def __init__(self, backend: Backend, frame: Frame, cues: Sequence[Cue], count: int, forget: float) -> None:
        self._backend, self._crop, size = backend, Crop(backend, frame), PATCH_SIDE**2
        self._functions = [cue for cue in cues if callable(cue)]
        self._custom_maps: list[Frame] = []
        self._custom_crops = [
            Crop(backend, Frame(np.broadcast_to(np.float32(0), frame.shape))) for _ in self._functions
        ]
        extra_planes = iter(range(3, 3 + len(cues)))
        kinds = backend.upload([next(extra_planes) if callable(cue) else BUILT_IN_CUES[cue] for cue in cues], np.int32)
        planes = backend.empty((3 + len(self._functions), MAP_SIDE + 2, MAP_SIDE + 2))
        self._maps, self._patch = (
            backend.empty((MAP_SIDE, MAP_SIDE, len(cues))),
            backend.empty((1, PATCH_SIDE, PATCH_SIDE, len(cues))),
        )
        self._models, self._errors = backend.zeros((len(cues), 1 + RANK, size)), backend.empty((len(cues), count))
        self._subspaces = [Subspace(backend, self._models[cue], forget) for cue in range(len(cues))]
        self._stack = backend.empty((1 + RANK + BATCH, size))
        self._batch: list[np.ndarray] = []

        # The affines and the views go to the device in one piece.
        self._staged = np.empty(6 * count + 2 * VIEW_LENGTH, np.float32)
        self._settings = backend.empty(self._staged.shape)
        self._affines, views = (
            self._settings[: 6 * count].reshape((count, 6)),
            self._settings[6 * count :].reshape((2, -1)),
        )

        def score() -> None:
            backend.resample.resample(self._crop.pixels, views[0], planes[:3])
            for plane, crop in enumerate(self._custom_crops, 3):
                backend.resample.resample(crop.pixels, views[1], planes[plane : plane + 1])
            backend.cues.plain_cues(planes, kinds, self._maps)
            backend.warp.patch_errors(self._maps, self._affines, self._models, self._errors)

        self._score = backend.record(score)

    def see(self, frame: Frame) -> None:
        """Run the user's cues. Call it once for each frame."""
        if not self._functions:
            return
        rgb = frame.pixels.astype(np.float32) * np.float32(frame.gain / 255) + np.float32(frame.offset / 255)
        rgb = rgb.repeat(3, 2) if rgb.shape[2] == 1 else rgb
        self._custom_maps = []
        for function in self._functions:
            name = f"the result of the cue {getattr(function, '__name__', function)}"
            values = as_array(function(rgb.copy()), name, keep_on_gpu=self._backend.on_gpu)
            if values.shape != frame.shape:
                raise ValueError(f"{name} has shape {values.shape}; it must have the frame's shape {frame.shape}")
            if (peak := float(abs(values).max())) > _MAX_CUE_VALUE:
                raise ValueError(f"{name} reaches {peak:g}; it should lie in about 0..1")
            self._custom_maps.append(Frame(values[:, :, None]))

    def errors(self, frame: Frame, matrices: np.ndarray) -> np.ndarray:
        """``(cues, N)`` squared residuals of the patches under ``(2, 3, N)`` matrices."""
        reach = PATCH_SIDE / 2 * (abs(matrices[:, 0]) + abs(matrices[:, 1]))
        low = np.floor((matrices[:, 2] - reach).min(1))
        step = np.maximum(((matrices[:, 2] + reach).max(1) + 1 - low) / MAP_SIDE, 1)
        (left, top), (width, height) = (low - step).tolist(), (step * (MAP_SIDE + 2)).tolist()
        box, shape = (left, top, width, height), (MAP_SIDE + 2, MAP_SIDE + 2)
        region = Region.around(box, frame.shape)
        self._crop.load(frame, region)
        for crop, values in zip(self._custom_crops, self._custom_maps, strict=True):
            crop.load(values, region)
        last_crop = self._custom_crops[0] if self._custom_crops else self._crop
        self._staged[-2 * VIEW_LENGTH :] = self._crop.view(box, shape) + last_crop.view(box, shape)

        affines = matrices / step[:, None, None]
        affines[:, 2] += ((0.5 - low) / step - 0.5)[:, None] - (PATCH_SIDE - 1) / 2 * (affines[:, 0] + affines[:, 1])
        self._staged[: -2 * VIEW_LENGTH].reshape(-1, 6)[:] = affines.reshape(6, -1).T
        self._backend.write(self._settings, self._staged)
        self._score()
        return self._backend.download(self._errors)

    def patch(self, index: int) -> np.ndarray:
        """``(cues, 1024)``: one of the patches that were scored last."""
        self._backend.warp.warp(self._maps, self._affines[index : index + 1], self._patch)
        return self._backend.download(self._patch).reshape(PATCH_SIDE**2, -1).T.copy()

    def likeness(self, patch: np.ndarray) -> np.ndarray:
        """For each cue, the patch's correlation with the mean patch, in -1..1. Brightness and contrast do not count."""
        centred = patch - patch.mean(1, keepdims=True)
        spreads = (np.vecdot(centred, centred) + _NOISE) * self._mean_spread
        return (np.vecdot(centred, self._centred_mean) + _NOISE) / np.sqrt(spreads)

    def learn(self, patch: np.ndarray) -> None:
        self._batch.append(patch)
        if len(self._batch) < BATCH:
            return
        batches, self._batch = np.stack(self._batch, 1), []
        for subspace, batch in zip(self._subspaces, batches, strict=True):
            self._backend.write(self._stack[1 + RANK :], batch)
            subspace.update(self._stack)
        self._remember(np.array([self._backend.download(subspace.model[0]) for subspace in self._subspaces]))

    def centre_on(self, patch: np.ndarray) -> None:
        """Take the user's word: the patch becomes the mean, and the basis stays."""
        for subspace, row in zip(self._subspaces, patch, strict=True):
            self._backend.write(subspace.model[0], row)
        self._remember(patch)
        self._batch = [patch]

    def _remember(self, means: np.ndarray) -> None:
        self._centred_mean = means - means.mean(1, keepdims=True)
        self._mean_spread = np.vecdot(self._centred_mean, self._centred_mean) + _NOISE
