"""Array operations. Each takes ``device=`` and returns the kind of array that it was given."""

from gputrack.ops.blocks import block_histograms
from gputrack.ops.edges import edge_indicator
from gputrack.ops.histograms import bhattacharyya_weights, color_histograms, lbp_histograms
from gputrack.ops.levelset import evolve_level_set
from gputrack.ops.morphology import dilate, erode
from gputrack.ops.resample import resample_window
from gputrack.ops.svm import LinearSVM

__all__ = [
    "LinearSVM",
    "bhattacharyya_weights",
    "block_histograms",
    "color_histograms",
    "dilate",
    "edge_indicator",
    "erode",
    "evolve_level_set",
    "lbp_histograms",
    "resample_window",
]
