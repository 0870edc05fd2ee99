"""The DGACM paper's parameters, and the methods that it compares."""

from dataclasses import dataclass
from typing import Any, Literal

from gputrack.arrays import as_count, as_number
from gputrack.ops.levelset import check_time_step
from gputrack.ops.morphology import MAX_RADIUS
from gputrack.trackers.parts.contours import CONTOUR_MODELS, ContourModel


@dataclass(frozen=True, kw_only=True)
class PaperOptions:
    particles: int = 300
    """N of Eq. 18."""
    sharpness: float = 20.0
    """ε of Eq. 20: how fast a particle's weight falls with its Bhattacharyya distance."""
    block_size: int = 5
    """l: the side of the blocks that the SVM classifies, in pixels."""
    block_overlap: float = 0.4
    """ξ of Eq. 1: the share of a block that must be target for it to count as target."""
    update_every: int | None = 3
    """k: frames between updates of the SVM. None never updates it."""
    keep: float = 0.7
    """ρ of Eq. 3: the share of training samples that an update keeps."""
    classifier: Any = None
    """A scikit-learn-style estimator in place of the linear SVM. It is copied, and is given NumPy arrays."""
    erosion: int = 5
    dilation: int = 12
    """The radii of Eq. 2, in pixels."""
    contour: Literal["dgacm"] | ContourModel = "dgacm"
    alpha: float = 3.0
    """α of Eq. 13: the weight of image edges."""
    beta: float = 1.0
    """β: the weight of the classified region's edges."""
    balloon: float = 1.5
    """λ: the weight of area, which shrinks the contour."""
    mu: float = 0.2
    """μ: the weight of the distance regulariser."""
    timestep: float = 1.0
    epsilon: float = 1.5
    """Half the width of δε."""
    iterations: int = 320

    def __post_init__(self) -> None:
        for name in ("particles", "block_size", "iterations"):
            as_count(getattr(self, name), name, 1)
        for name in ("sharpness", "alpha", "beta", "balloon"):
            as_number(getattr(self, name), name, 0)
        for name in ("block_overlap", "keep"):
            as_number(getattr(self, name), name, 0, 1)
        for name in ("erosion", "dilation"):
            as_number(as_count(getattr(self, name), name), name, 0, MAX_RADIUS)
        if self.update_every is not None:
            as_count(self.update_every, "update_every", 1)
        check_time_step(self.mu, self.timestep, self.epsilon)
        if self.contour not in ("dgacm", *CONTOUR_MODELS):
            raise ValueError(f"contour must be one of {('dgacm', *CONTOUR_MODELS)}, got {self.contour!r}")
        if self.classifier is not None and not all(hasattr(self.classifier, name) for name in ("fit", "predict")):
            raise TypeError(f"classifier must have fit and predict methods, got {type(self.classifier).__name__}")


PAPER_PRESETS = {
    "paper": PaperOptions(),
    "static": PaperOptions(update_every=None),
    "no-morphology": PaperOptions(erosion=0, dilation=0),
    "drlse": PaperOptions(contour="drlse"),
    "gac": PaperOptions(contour="gac"),
    "chan-vese": PaperOptions(contour="chan-vese"),
}
