"""From objects' runs to the run-length code of ``Outline``."""

from typing import NamedTuple

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel
from gputrack.trackers.crowd.pieces import ROW, START, STOP


class Coded(NamedTuple):
    """Outlines, as ``PackedEstimates`` holds them."""

    regions: np.ndarray
    spans: np.ndarray
    run_lengths: np.ndarray
    run_values: np.ndarray


@inline
def bounds(runs: np.ndarray) -> tuple[np.int64, np.int64, np.int64, np.int64]:
    """The left, top, right and bottom of one or more runs."""
    left, top, right, bottom = runs[0, START], runs[0, ROW], runs[0, STOP], runs[0, ROW]
    for run in range(1, len(runs)):
        left, right = min(left, runs[run, START]), max(right, runs[run, STOP])
        top, bottom = min(top, runs[run, ROW]), max(bottom, runs[run, ROW])
    return np.int64(left), np.int64(top), np.int64(right), np.int64(bottom) + 1


def encode(runs: np.ndarray, starts: np.ndarray) -> Coded:
    """Outlines of whole pixels, from runs that are grouped by object."""
    return Coded(*_encode(runs, starts))


@kernel
def _encode(runs: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(starts) - 1
    regions, spans = np.zeros((count, 4), np.int32), np.zeros((count, 2), np.int64)
    lengths, values, used = np.empty(2 * len(runs) + count, np.int32), np.empty(2 * len(runs) + count, np.uint8), 0
    for row in range(count):
        first, end = starts[row], starts[row + 1]
        if first == end:
            continue
        left, top, right, bottom = bounds(runs[first:end])
        width, is_sorted = right - left, True
        for run in range(first + 1, end):
            is_sorted &= (runs[run - 1, ROW], runs[run - 1, START]) < (runs[run, ROW], runs[run, START])
        if not is_sorted:  # it is made of several pieces
            own = runs[first:end]
            runs[first:end] = own[np.argsort(own[:, ROW].astype(np.int64) * right + own[:, START])]
        regions[row, 0], regions[row, 1], regions[row, 2], regions[row, 3] = left, top, right, bottom

        spans[row, 0], done = used, 0
        for run in range(first, end):
            start, size = (runs[run, ROW] - top) * width + runs[run, START] - left, runs[run, STOP] - runs[run, START]
            if start > done:
                lengths[used], values[used], used = start - done, 0, used + 1
            lengths[used], values[used], used = size, 255, used + 1
            done = start + size
        rest = (bottom - top) * width - done
        if rest > 0:
            lengths[used], values[used], used = rest, 0, used + 1
        spans[row, 1] = used
    return regions, spans, lengths, values
