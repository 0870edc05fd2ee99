"""Real-time object outlines and boxes with no trained weights, on CUDA or the CPU."""

from gputrack import ops
from gputrack.estimate import Estimate
from gputrack.io import read_frames, read_mask
from gputrack.track import Track, Tracks
from gputrack.trackers.box import BoxTracker
from gputrack.trackers.dgacm import DGACM
from gputrack.trackers.mivt import IVT, MIVT, AffineEstimate
from gputrack.trackers.multi import MultiTracker
from gputrack.trackers.opencv import OpenCVTracker
from gputrack.trackers.paper_options import PaperOptions
from gputrack.trackers.segmentation import segment

__all__ = [
    "DGACM",
    "IVT",
    "MIVT",
    "AffineEstimate",
    "BoxTracker",
    "Estimate",
    "MultiTracker",
    "OpenCVTracker",
    "PaperOptions",
    "Track",
    "Tracks",
    "ops",
    "read_frames",
    "read_mask",
    "segment",
]
