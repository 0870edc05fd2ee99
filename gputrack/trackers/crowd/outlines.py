"""From objects' runs to the run-length code of ``Outline``."""

import numpy as np

from gputrack.backends.cpu.jit import kernel
from gputrack.trackers.crowd.pieces import ROW, START, STOP


@kernel
def encode(runs: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The regions, spans, lengths and values of ``PackedEstimates``, from runs that are grouped by object."""
    count = len(starts) - 1
    regions, spans = np.zeros((count, 4), np.int32), np.zeros((count, 2), np.int64)
    lengths, values, used = np.empty(2 * len(runs) + count, np.int32), np.empty(2 * len(runs) + count, np.uint8), 0
    for row in range(count):
        first, end = starts[row], starts[row + 1]
        if first == end:
            continue
        left, right, is_sorted = runs[first, START], runs[first, STOP], True
        for run in range(first + 1, end):
            left, right = min(left, runs[run, START]), max(right, runs[run, STOP])
            is_sorted &= (runs[run - 1, ROW], runs[run - 1, START]) < (runs[run, ROW], runs[run, START])
        if not is_sorted:  # it is made of several pieces
            own = runs[first:end]
            runs[first:end] = own[np.argsort(own[:, ROW].astype(np.int64) * right + own[:, START])]
        top, bottom, width = runs[first, ROW], runs[end - 1, ROW] + 1, right - left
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
