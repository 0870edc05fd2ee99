"""A whole frame's estimates in a few arrays, so that a crowd costs no Python object until one is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Estimate, Outline

_NO_OUTLINE = Outline(Region(0, 0, 0, 0), np.empty(0, np.int32), np.empty(0, np.uint8))


@dataclass(frozen=True, eq=False, repr=False)
class PackedEstimates(Mapping[int, Estimate]):
    """An ``Estimate`` for each id, in rising order. The first four arrays have a row for each."""

    ids: np.ndarray
    scores: np.ndarray
    regions: np.ndarray
    """Rows of ``Region``."""
    spans: np.ndarray
    """Where each outline starts and stops in the runs. A lost object's span is empty."""
    run_lengths: np.ndarray
    run_values: np.ndarray
    frame_shape: Shape

    @classmethod
    def of(cls, estimates: Mapping[int, Estimate], frame_shape: Shape) -> "PackedEstimates":
        """The ids, scores and outlines of any frame's estimates. Boxes become those of the outlines' regions."""
        if isinstance(estimates, PackedEstimates):
            return estimates
        ids = sorted(estimates)
        outlines = [estimates[id_].outline or _NO_OUTLINE for id_ in ids]
        counts = np.array([len(outline.lengths) for outline in outlines], np.int64)
        stops = np.cumsum(counts)
        return cls(
            ids=np.array(ids, np.int64),
            scores=np.array([estimates[id_].score for id_ in ids], float),
            regions=np.array([outline.region for outline in outlines], np.int32).reshape(-1, 4),
            spans=np.column_stack([stops - counts, stops]),
            run_lengths=np.concatenate([outline.lengths for outline in (_NO_OUTLINE, *outlines)], dtype=np.int32),
            run_values=np.concatenate([outline.values for outline in (_NO_OUTLINE, *outlines)]),
            frame_shape=frame_shape,
        )

    @cached_property
    def _rows(self) -> dict[int, int]:
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self.ids.tolist())

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows

    def __getitem__(self, id_: int) -> Estimate:
        row = self._rows[id_]
        start, stop = self.spans[row].tolist()
        if start == stop:
            return Estimate.lost(self.frame_shape)
        region = Region._make(self.regions[row].tolist())
        outline = Outline(region, self.run_lengths[start:stop], self.run_values[start:stop])
        return Estimate(self.frame_shape, outline, region.box, self.scores.item(row))

    def __repr__(self) -> str:
        return repr(dict(self))

    def _picked(self, rows: np.ndarray, ids: np.ndarray) -> Self:
        return replace(self, ids=ids, scores=self.scores[rows], regions=self.regions[rows], spans=self.spans[rows])

    def without(self, ids: np.ndarray | list[int]) -> Self:
        kept = ~np.isin(self.ids, ids)
        return self if kept.all() else self._picked(kept, self.ids[kept])

    def with_lost(self, ids: list[int]) -> Self:
        is_kept = ~np.isin(self.ids, ids)
        return replace(self, scores=self.scores * is_kept, spans=self.spans * is_kept[:, None])

    def swapped(self, first: int, second: int) -> Self:
        ids = np.where(self.ids == first, second, np.where(self.ids == second, first, self.ids))
        order = np.argsort(ids)
        return self._picked(order, ids[order])
