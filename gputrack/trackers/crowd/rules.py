"""What is known of a crowd before it is linked."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_CHROMA = slice(3, 5)  # of the traits
_CHROMA_SLACK = 25.0  # intensities
_LINE = 25.0  # length over width
_SMALLEST, _LARGEST = 0.3, 4.0  # times the examples' areas


@dataclass(frozen=True, eq=False)
class Rules:
    count: int | None = None
    divisions: bool = False
    typical_area: float = 0.0
    least_area: float = 0.0
    """Of a new object."""
    least_peak: float = 0.0
    are_cells: bool = False
    """They keep their neighbours, and do not hide for long."""
    pieces_are_whole: bool = False
    """Each piece is one object, so none is shared or joined to another."""
    trusts_pieces: bool = False
    """Another program drew them, so not even one that lasts a single frame is dropped."""
    thickness: float = 0.0
    """Of a typical body; 0 if it is not known."""
    most_area: float = math.inf
    intruder_area: float = math.inf
    """A piece this large is a hand, a lid or the shadow of one. No object starts while it is in view."""
    chromas: np.ndarray | None = None
    """``(examples, 2)``: a new object's colour must be near one of these."""

    def like(self, examples: np.ndarray) -> Self:
        """These rules, for objects of the size and colour of some ``PIECE`` records."""
        areas = examples["area"]
        least = self.least_area if self.pieces_are_whole else _SMALLEST * areas.min()
        sizes = {"typical_area": float(np.median(areas)), "least_area": least, "most_area": _LARGEST * areas.max()}
        return replace(self, **sizes, chromas=examples["traits"][:, _CHROMA])

    def variances(self) -> tuple[float, float]:
        """Along a typical body's major axis and its minor."""
        round_ = self.typical_area / (4 * math.pi)
        minor = min(((self.thickness + 1) / 4) ** 2, round_) if self.thickness else round_
        return round_**2 / minor, minor

    def is_body(self, table: np.ndarray) -> np.ndarray:
        """Which pieces could be new objects."""
        is_body = (table["area"] >= self.least_area) & (table["peak"] >= self.least_peak)
        if not self.trusts_pieces:  # a long line is the edge of a wall that has shifted
            is_body &= (table["xx"] + table["yy"]) ** 2 < _LINE**2 * (table["xx"] * table["yy"] - table["xy"] ** 2)
        if self.chromas is not None:
            gaps = np.abs(table["traits"][:, None, _CHROMA] - self.chromas).max(axis=2).min(axis=1)
            is_body &= (gaps <= _CHROMA_SLACK) & (table["area"] <= self.most_area)
        return is_body
