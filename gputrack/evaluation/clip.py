"""A video with its ground truth, generated or read from a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gputrack.results.estimate import Estimate, Outline
from gputrack.results.track import Track


class LazyImages(Sequence[np.ndarray]):
    """``make(index)`` for each index, called when that image is read."""

    def __init__(self, make: Callable[[int], np.ndarray], indices: range) -> None:
        self._make, self._indices = make, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        picked = self._indices[index]
        return LazyImages(self._make, picked) if isinstance(picked, range) else self._make(picked)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._make, self._indices)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype)


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames, and the truth as label images or as boxes. ``clip[a:b]`` is a part and ``clip[::-1]`` plays backwards."""

    name: str
    frames: Sequence[np.ndarray]
    labels: Sequence[np.ndarray] | None = None
    """``(H, W)`` whole numbers: 0 is background and objects count from 1."""
    annotated_boxes: np.ndarray | None = None
    target: int = 1
    """The object that ``masks`` and ``boxes`` describe."""

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, part: slice) -> "Clip":
        labels = None if self.labels is None else self.labels[part]
        boxes = None if self.annotated_boxes is None else self.annotated_boxes[part]
        return replace(self, frames=self.frames[part], labels=labels, annotated_boxes=boxes)

    @property
    def masks(self) -> Sequence[np.ndarray]:
        """The target's ``(H, W)`` bool masks."""
        if (labels := self.labels) is None:
            raise ValueError(f"the clip {self.name} has boxes but no masks")
        return LazyImages(lambda index: labels[index] == self.target, range(len(labels)))

    @cached_property
    def truth(self) -> Track:
        """The target's masks, read once and kept compactly."""
        return Track(Estimate.from_outline(mask.shape, Outline.from_coverage(mask), 1.0) for mask in self.masks)

    @cached_property
    def boxes(self) -> np.ndarray:
        """The target's ``(T, 4)`` boxes, NaN where it is not in view."""
        return self.truth.boxes if self.annotated_boxes is None else self.annotated_boxes

    def following(self, target: int) -> "Clip":
        """The same clip with another of its objects as the target."""
        return replace(self, name=f"{self.name}/{target}", target=target)

    def in_memory(self) -> "Clip":
        """The same clip with every image made now, for reading it many times."""
        return replace(self, frames=list(self.frames), labels=None if self.labels is None else list(self.labels))
