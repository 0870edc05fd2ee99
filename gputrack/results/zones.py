"""Named zones, and which of them hold a point."""

from collections.abc import Mapping

import numpy as np

from gputrack.geometry import Shape
from gputrack.results.areas import Area

SEPARATOR = "|"
"""Between the names of zones that overlap."""


class ZoneMap:
    """Zones may overlap, so each pixel has the number of its *patch*: a set of zones. Patch 0 is in none.

    Attributes:
        holds: ``(patches, zones)`` whether each zone holds each patch.
        patch_names: The names of each patch's zones, joined.
    """

    def __init__(self, zones: Mapping[str, Area], frame_shape: Shape) -> None:
        self.outlines = {name: area.outline(frame_shape, f"zone {name!r}") for name, area in zones.items()}
        self._patches = np.zeros(frame_shape if zones else (1, 1), np.int32)
        members: list[list[int]] = [[]]
        for zone, outline in enumerate(self.outlines.values()):
            patches, inside = self._patches[outline.region.slices], outline.mask()
            covered, which = np.unique(patches[inside], return_inverse=True)
            patches[inside] = len(members) + which
            members += [[*members[patch], zone] for patch in covered]
        self.names = list(zones)
        self.holds = np.zeros((len(members), len(zones)), bool)
        for patch, own in enumerate(members):
            self.holds[patch, own] = True
        self.patch_names = np.array([SEPARATOR.join(self.names[zone] for zone in own) for own in members], object)

    def patches_at(self, points: np.ndarray) -> np.ndarray:
        """For ``(x, y)`` points, with pixel centres at whole numbers. NaN is in patch 0."""
        patches = np.zeros(len(points), np.int32)
        if self.names:
            is_known = ~np.isnan(points[:, 0])
            columns, rows = (points[is_known] + 0.5).astype(int).T
            patches[is_known] = self._patches[rows, columns]
        return patches
