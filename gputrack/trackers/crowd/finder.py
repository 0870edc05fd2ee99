"""The pixel work of a frame, as one recorded graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gputrack.backends import Backend, Buffer
from gputrack.frame import Frame
from gputrack.trackers.crowd.pieces import Pieces, PieceTable, pieces_of_labels
from gputrack.trackers.crowd.tracing import Detail
from gputrack.trackers.parts.scene import THRESHOLD, ZERO


class Necks(NamedTuple):
    """Where touching bodies are parted."""

    smoothing: float
    """The blur under which a neck shows as a dip, in pixels."""
    dip: float
    """The share of the lower peak that a pass must be under."""

    @classmethod
    def between(cls, thickness: float, are_round: bool, seldom_touch: bool = False) -> "Necks":
        if not are_round:  # a rod has a waist long before it divides
            blur, dip = 0.23, 0.81
        elif seldom_touch:  # a dip is more often the grain of one body than the border between two
            blur, dip = 0.26, 0.87
        else:
            blur, dip = 0.18, 0.89
        return cls(max(blur * thickness, 1.0), dip)


class Foreground(NamedTuple):
    evidence: Buffer
    """uint8 ``(H, W)``. Without ``keys``, objects are where it is above ``THRESHOLD``."""
    keys: Buffer | None = None
    """uint16 ``(H, W)``: 0 where there is no object, and different in two that touch."""


class PieceFinder(ABC):
    """Finds each frame's pieces, within the bool mask ``arena``. Subclasses say what an object looks like."""

    def __init__(self, backend: Backend, arena: np.ndarray | None) -> None:
        self._backend = backend
        self._ceiling = None if arena is None else backend.upload(arena * np.uint8(255), np.uint8)
        self._scratch: dict[str, Buffer] = {}
        self._table: PieceTable | None = None
        self._replay: Callable[[], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scratch": {}, "_table": None, "_replay": None}

    @abstractmethod
    def _foreground(self, pixels: Buffer) -> Foreground:
        """Launch the kernels that find the objects in raw pixels. It is recorded."""

    def _prepare(self, frame: Frame) -> None:  # noqa: B027 - most finders need none
        """Upload what changes with the frame."""

    def learn(self, pieces: Pieces, is_body: np.ndarray) -> None:  # noqa: B027
        """Follow slow changes, given what was found in the last frame."""

    def detail(self) -> Detail | None:
        """What the last frame's outlines can be traced from, if there is more to them than the pieces show."""
        return None

    def find(self, frame: Frame) -> Pieces:
        backend = self._backend
        if backend.on_gpu:
            backend.write(self._plane("pixels", frame.pixels.shape, frame.pixel_type), frame.pixels)
        else:  # read in place
            self._scratch["pixels"] = backend.upload(frame.pixels, frame.pixel_type)
        self._prepare(frame)
        table, mapping = self._table or PieceTable(backend), (frame.gain, frame.offset)
        while True:
            self._table = table
            self._replay = self._replay or backend.record(lambda: self._launch(*mapping))
            self._replay()
            if isinstance(found := table.read(), Pieces):
                return found
            table, self._replay = found, None

    def redrawn(self, labels: np.ndarray, frame: Frame) -> Pieces:
        """The pieces of the last frame, if they are the values of ``labels``."""
        looks = self._scratch["evidence"], self._scratch["pixels"], frame.gain, frame.offset
        return pieces_of_labels(self._backend, labels, PieceTable(self._backend), looks)[0]

    def _launch(self, gain: float, offset: float) -> None:
        assert self._table is not None
        pixels = self._scratch["pixels"]
        evidence, keys = self._foreground(pixels)
        if keys is None:
            self._table.fill(evidence, THRESHOLD, False, evidence, pixels, gain, offset)
        else:
            self._table.fill(keys, 0, True, evidence, pixels, gain, offset)

    def _plane(self, name: str, shape: tuple[int, ...], dtype: Any = np.uint8) -> Buffer:
        """Scratch that lasts from frame to frame."""
        if name not in self._scratch:
            self._scratch[name] = self._backend.empty(shape, dtype)
        return self._scratch[name]

    def _confine(self, evidence: Buffer) -> None:
        if self._ceiling is not None:
            self._backend.scene.confine(evidence, self._ceiling)

    def _outlined(self, raw: Buffer, smoothing: float, necks: Necks | None) -> Foreground:
        """Smooth raw evidence, and perhaps part the bodies in it."""
        backend, shape = self._backend, raw.shape
        evidence = self._plane("evidence", shape)
        backend.scene.smooth(raw, smoothing, evidence)
        self._confine(evidence)
        if necks is None:
            return Foreground(evidence)
        heights, keys = self._plane("heights", shape), self._plane("keys", shape, np.uint16)
        backend.scene.smooth(raw, necks.smoothing, heights)
        backend.basins.split(
            evidence, THRESHOLD, heights, ZERO, necks.dip, self._plane("links", (2, *shape), np.int32), keys
        )
        return Foreground(evidence, keys)
