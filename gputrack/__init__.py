"""Real-time object outlines and boxes with no trained weights, on CUDA or the CPU."""

from gputrack import ops
from gputrack.io import read_frames, read_mask
from gputrack.results.doubts import Doubt
from gputrack.results.estimate import Estimate
from gputrack.results.track import Track, Tracks
from gputrack.session.session import Session
from gputrack.trackers.box_tracker import BoxTracker
from gputrack.trackers.crowd_tracker import CrowdTracker
from gputrack.trackers.dgacm import DGACM
from gputrack.trackers.ivt import IVT, MIVT
from gputrack.trackers.linking import link
from gputrack.trackers.mivt.follower import AffineEstimate
from gputrack.trackers.multi import MultiTracker
from gputrack.trackers.opencv import OpenCVTracker
from gputrack.trackers.paper.options import PaperOptions
from gputrack.trackers.segmentation import segment

__all__ = [
    "DGACM",
    "IVT",
    "MIVT",
    "AffineEstimate",
    "BoxTracker",
    "CrowdTracker",
    "Doubt",
    "Estimate",
    "MultiTracker",
    "OpenCVTracker",
    "PaperOptions",
    "Session",
    "Track",
    "Tracks",
    "link",
    "ops",
    "read_frames",
    "read_mask",
    "segment",
]
