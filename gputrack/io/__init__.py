"""Frames and masks in, results out."""

from gputrack.io.folder import ResultWriter
from gputrack.io.footage import Footage
from gputrack.io.masks import read_mask
from gputrack.io.overlay import OverlayWriter
from gputrack.io.result import Result, measure
from gputrack.io.sources import read_frames

__all__ = ["Footage", "OverlayWriter", "Result", "ResultWriter", "measure", "read_frames", "read_mask"]
