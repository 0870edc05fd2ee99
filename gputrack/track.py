"""One object's estimates over a video."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gputrack.estimate import Estimate


class Masks(Sequence[np.ndarray]):
    """``(H, W)`` bool masks, each expanded when read."""

    def __init__(self, estimates: Sequence[Estimate]) -> None:
        self._estimates = estimates

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        picked = self._estimates[index]
        return Masks(picked) if isinstance(index, slice) else picked.mask

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or bool)


class Track(Sequence[Estimate]):
    """An ``Estimate`` for every frame, the first included."""

    def __init__(self, estimates: Iterable[Estimate]) -> None:
        self._estimates = list(estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        return Track(self._estimates[index]) if isinstance(index, slice) else self._estimates[index]

    @property
    def masks(self) -> Masks:
        return Masks(self._estimates)

    @property
    def boxes(self) -> np.ndarray:
        """``(T, 4)`` rows of ``(x, y, w, h)``, NaN where the object is lost."""
        return np.array([estimate.box for estimate in self._estimates]).reshape(-1, 4)

    @property
    def scores(self) -> np.ndarray:
        return np.array([estimate.score for estimate in self._estimates], float)

    @property
    def found(self) -> np.ndarray:
        return np.array([estimate.found for estimate in self._estimates], bool)
