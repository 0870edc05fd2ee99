"""The ``plot`` output: gathers what ``charts`` draws, in bounded memory."""

import importlib.util

import cv2
import numpy as np

from gputrack.io.drawing import to_rgb8
from gputrack.io.files import write_whole
from gputrack.io.measurer import Measured
from gputrack.io.writer import Writer

_COLUMNS = ("id", "centroid_x", "centroid_y", "speed", "area", "score")
_SAMPLE = np.dtype([(name, float) for name in ("number", "when", *_COLUMNS)])
_MOST_SAMPLES, _MOST_FRAMES = 500_000, 20_000
_HEAT_CELLS = 160  # along the frame's longer side
_BACKDROP_SIDE = 1200


def require_matplotlib(purpose: str) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ModuleNotFoundError(f'{purpose} needs Matplotlib: pip install "gputrack[plot]"')


class PlotWriter(Writer):
    """A long run keeps every second, fourth, ... frame for its curves. The heat map counts them all."""

    needs_rows = uses_frames = True

    def open(self) -> None:
        self._samples: list[np.ndarray] = []
        self._frames, self._stride, self._kept = 0, 1, 0
        self._backdrop: np.ndarray | None = None
        shape = np.array(self.measurer.frame_shape)
        self._heat = np.zeros(np.ceil(shape * min(_HEAT_CELLS / shape.max(), 1)).astype(int))
        self._cells_per_pixel = (self._heat.shape / shape)[::-1]

    def write(self, frame: Measured) -> None:
        result, objects = frame.result, frame.objects
        if self._backdrop is None and result.frame is not None:
            step = max(max(result.frame_shape) // _BACKDROP_SIDE, 1)
            self._backdrop = cv2.cvtColor(to_rgb8(result.frame), cv2.COLOR_RGB2GRAY)[::step, ::step]
        columns, rows = ((objects.centroids[objects.found] + 0.5) * self._cells_per_pixel).astype(int).T
        np.add.at(self._heat, (rows, columns), 1)
        if self._frames % self._stride == 0:
            self._keep(frame)
        self._frames += 1

    def _keep(self, frame: Measured) -> None:
        samples = np.empty(len(frame.objects), _SAMPLE)
        samples["number"], samples["when"] = frame.result.number, self.measurer.when(frame.result)
        for name in _COLUMNS:
            samples[name] = frame.rows[name]
        samples["area"][~frame.objects.found] = np.nan
        self._samples.append(samples)
        self._kept += len(samples)
        if self._kept > _MOST_SAMPLES or len(self._samples) > _MOST_FRAMES:
            self._samples, self._stride = self._samples[::2], 2 * self._stride
            self._kept = sum(map(len, self._samples))

    def close(self) -> None:
        from gputrack.io.charts import Charts

        if self._samples:
            write_whole(self.path, Charts(self.measurer, self._samples, self._heat, self._backdrop).as_png())
