"""Real-time object outlines and boxes with no trained weights, on CUDA or the CPU."""

from gputrack import ops
from gputrack.estimate import Estimate
from gputrack.track import Track

__all__ = [
    "Estimate",
    "Track",
    "ops",
]
