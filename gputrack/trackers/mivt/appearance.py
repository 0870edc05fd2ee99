"""IVT's appearance model, once for each cue: a subspace of the target's patches, learned as they come."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gputrack.arrays import Array, as_array, check_values, on_device_of
from gputrack.backends import Backend
from gputrack.backends.layouts import EDGE, GREY, PATCH_SIDE
from gputrack.backends.mirror import Mirror
from gputrack.backends.records import VIEW
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.ops.subspace import Subspace
from gputrack.restorable import Restorable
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


class _Scorer:
    """The buffers and the graph that score ``count`` patches under each cue's subspace."""

    def __init__(
        self, backend: Backend, frame: Frame, cues: Sequence[Cue], count: int, subspaces: list[Subspace]
    ) -> None:
        functions, size = [cue for cue in cues if callable(cue)], PATCH_SIDE**2
        self.crop = Crop(backend, frame)
        self.custom_crops = [Crop(backend, Frame(np.broadcast_to(np.float32(0), frame.shape))) for _ in functions]
        self.orders = Mirror(backend, _Orders, affines=(np.float32, (count, 6)), view=(VIEW, 1), custom_view=(VIEW, 1))
        self.maps, self.errors = backend.empty((MAP_SIDE, MAP_SIDE, len(cues))), backend.empty((len(cues), count))
        self.patch, self.stack = (
            backend.empty((1, PATCH_SIDE, PATCH_SIDE, len(cues))),
            backend.empty((1 + RANK + BATCH, size)),
        )
        self._backend, self._subspaces, self._models = backend, subspaces, backend.empty((len(cues), 1 + RANK, size))
        self.take_models()
        extra_planes, orders = iter(range(3, 3 + len(cues))), self.orders
        kinds = backend.upload([next(extra_planes) if callable(cue) else BUILT_IN_CUES[cue] for cue in cues], np.int32)
        planes = backend.empty((3 + len(functions), MAP_SIDE + 2, MAP_SIDE + 2))

        def score() -> None:
            orders.send()
            backend.resample.resample(self.crop.pixels, orders.device.view, planes[:3].reshape((1, 3, -1)))
            for plane, crop in enumerate(self.custom_crops, 3):
                backend.resample.resample(crop.pixels, orders.device.custom_view, planes[plane].reshape((1, 1, -1)))
            backend.cues.plain_cues(planes, kinds, self.maps)
            backend.warp.patch_errors(self.maps, orders.device.affines, self._models, self.errors)

        self.score = backend.record(score)

    def take_models(self) -> None:
        """Call it whenever a subspace has changed."""
        for cue, subspace in enumerate(self._subspaces):
            self._backend.copy(subspace.model, self._models[cue])


class _Orders(NamedTuple):
    affines: Any
    view: Any
    custom_view: Any


class Appearance(Restorable):
    """Scores affine patches under each cue's subspace."""

    def __init__(self, backend: Backend, frame: Frame, cues: Sequence[Cue], count: int, forget: float) -> None:
        self._backend, self._cues, self._count = backend, cues, count
        self._frame_shape, self._pixel_type = frame.shape, frame.pixel_type
        self._subspaces = [Subspace(backend, RANK, PATCH_SIDE**2, forget) for _ in cues]
        self._batch: list[np.ndarray] = []

    @cached_property
    def _scorer(self) -> _Scorer:
        like = Frame(np.broadcast_to(self._pixel_type.type(0), self._frame_shape))
        return _Scorer(self._backend, like, self._cues, self._count, self._subspaces)

    @cached_property
    def _custom_maps(self) -> list[Frame]:
        """Of the frame that was seen last."""
        return []

    def see(self, frame: Frame) -> None:
        """Run the user's cues. Call it once for each frame."""
        if not (functions := [cue for cue in self._cues if callable(cue)]):
            return
        with on_device_of(frame.pixels):
            rgb = frame.pixels.astype(np.float32) * np.float32(frame.gain / 255) + np.float32(frame.offset / 255)
            rgb = rgb.repeat(3, 2) if rgb.shape[2] == 1 else rgb
            self._custom_maps[:] = [self._custom_map(function, rgb.copy()) for function in functions]

    def _custom_map(self, function: Callable[[Any], Any], rgb: Array) -> Frame:
        name = f"the result of the cue {getattr(function, '__name__', function)}"
        values = as_array(function(rgb), name, keep_on_gpu=self._backend.on_gpu)
        if values.shape != self._frame_shape:
            raise ValueError(f"{name} has shape {values.shape}; it must have the frame's shape {self._frame_shape}")
        with on_device_of(values):
            peak = float(abs(values).max())
        if not np.isfinite(peak):  # a result on a GPU has not been scanned
            check_values(values, name)
        if peak > _MAX_CUE_VALUE:
            raise ValueError(f"{name} reaches {peak:g}; it should lie in about 0..1")
        return Frame(values[:, :, None])

    def errors(self, frame: Frame, matrices: np.ndarray) -> np.ndarray:
        """``(cues, N)`` squared residuals of the patches under ``(2, 3, N)`` matrices."""
        reach = PATCH_SIDE / 2 * (abs(matrices[:, 0]) + abs(matrices[:, 1]))
        low = np.floor((matrices[:, 2] - reach).min(1))
        step = np.maximum(((matrices[:, 2] + reach).max(1) + 1 - low) / MAP_SIDE, 1)
        (left, top), (width, height) = (low - step).tolist(), (step * (MAP_SIDE + 2)).tolist()
        box, shape = (left, top, width, height), (MAP_SIDE + 2, MAP_SIDE + 2)
        region = Region.around(box, frame.shape)
        scorer, orders = self._scorer, self._scorer.orders.host
        scorer.crop.load(frame, region)
        orders.view[:] = scorer.crop.view(box, shape)
        for crop, values in zip(scorer.custom_crops, self._custom_maps, strict=True):
            crop.load(values, region)
            orders.custom_view[:] = crop.view(box, shape)

        affines = matrices / step[:, None, None]
        affines[:, 2] += ((0.5 - low) / step - 0.5)[:, None] - (PATCH_SIDE - 1) / 2 * (affines[:, 0] + affines[:, 1])
        orders.affines[:] = affines.reshape(6, -1).T
        scorer.score()
        return self._backend.download(scorer.errors)

    def patch(self, index: int) -> np.ndarray:
        """``(cues, 1024)``: one of the patches that were scored last."""
        scorer = self._scorer
        self._backend.warp.warp(scorer.maps, scorer.orders.device.affines[index : index + 1], scorer.patch)
        return self._backend.download(scorer.patch).reshape(PATCH_SIDE**2, -1).T.copy()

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
            self._backend.write(self._scorer.stack[1 + RANK :], batch)
            subspace.update(self._scorer.stack)
        self._remember(np.array([self._backend.download(subspace.model[0]) for subspace in self._subspaces]))

    def centre_on(self, patch: np.ndarray) -> None:
        """Take the user's word: the patch becomes the mean, and the basis stays."""
        for subspace, row in zip(self._subspaces, patch, strict=True):
            self._backend.write(subspace.model[0], row)
        self._remember(patch)
        self._batch = [patch]

    def _remember(self, means: np.ndarray) -> None:
        self._scorer.take_models()
        self._centred_mean = means - means.mean(1, keepdims=True)
        self._mean_spread = np.vecdot(self._centred_mean, self._centred_mean) + _NOISE
