"""Real-time object outlines and boxes with no trained weights, on CUDA or the CPU."""

from gputrack import ops
from gputrack.estimate import Estimate
from gputrack.track import Track
from gputrack.trackers.dgacm import DGACM
from gputrack.trackers.paper_options import PaperOptions
from gputrack.trackers.segmentation import segment

__all__ = [
    "DGACM",
    "Estimate",
    "PaperOptions",
    "Track",
    "ops",
    "segment",
]
