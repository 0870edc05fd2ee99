"""Array operations. Each takes ``device=`` and returns the kind of array that it was given."""

from gputrack.ops.blocks import block_histograms
from gputrack.ops.contour import convex_contour
from gputrack.ops.distance import distance_to_mask
from gputrack.ops.edges import edge_indicator
from gputrack.ops.flow import optical_flow, warp_by_flow
from gputrack.ops.hashing import HashedSVM
from gputrack.ops.histograms import bhattacharyya_weights, color_histograms, lbp_histograms
from gputrack.ops.levelset import evolve_level_set
from gputrack.ops.morphology import dilate, erode
from gputrack.ops.resample import resample_window
from gputrack.ops.subspace import IncrementalSVD
from gputrack.ops.svm import LinearSVM
from gputrack.ops.warp import warp_patches

__all__ = [
    "HashedSVM",
    "IncrementalSVD",
    "LinearSVM",
    "bhattacharyya_weights",
    "block_histograms",
    "color_histograms",
    "convex_contour",
    "dilate",
    "distance_to_mask",
    "edge_indicator",
    "erode",
    "evolve_level_set",
    "lbp_histograms",
    "optical_flow",
    "resample_window",
    "warp_by_flow",
    "warp_patches",
]
