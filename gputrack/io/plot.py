"""The summary plot: each object's path, area and score."""

import importlib.util
import io
import math
from array import array
from collections import defaultdict

import cv2
import numpy as np

from gputrack.io.files import write_whole
from gputrack.io.formats import Writer
from gputrack.io.overlay import colour_of, to_rgb8
from gputrack.io.result import Result, measure


def require_matplotlib(purpose: str) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ModuleNotFoundError(f'{purpose} needs Matplotlib: pip install "gputrack[plot]"')


class PlotWriter(Writer):
    def open(self) -> None:
        self._rows: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._backdrop: np.ndarray | None = None

    def write(self, result: Result) -> None:
        if self._backdrop is None and result.frame is not None:
            self._backdrop = cv2.cvtColor(to_rgb8(result.frame), cv2.COLOR_RGB2GRAY)
        self._shape, self._timed = result.frame_shape, not math.isnan(result.time)
        for id_, estimate in result.estimates.items():
            x, y, area, *_ = measure(estimate, self.settings.pixel_size)
            when = result.time if self._timed else result.number
            self._rows[id_].extend((when, x, y, area if estimate.found else math.nan, estimate.score))

    def close(self) -> None:
        from matplotlib.figure import Figure

        if not self._rows:
            return
        size, (height, width) = self.settings.pixel_size, self._shape
        unit = "px" if size == 1 else "units"
        figure = Figure((12, 5), layout="constrained")
        axes = figure.subplot_mosaic([["path", "area"], ["path", "score"]])
        left, right, bottom, top = np.multiply((-0.5, width - 0.5, height - 0.5, -0.5), size)
        if self._backdrop is not None:
            axes["path"].imshow(self._backdrop, "gray", vmin=0, vmax=255, alpha=0.6, extent=(left, right, bottom, top))
        for id_, rows in sorted(self._rows.items()):
            when, x, y, area, score = np.reshape(rows, (-1, 5)).T
            colour, first = tuple(np.divide(colour_of(id_), 300)), [int(np.isfinite(x).argmax())]
            axes["path"].plot(x, y, "o-", color=colour, markevery=first, label=f"object {id_}")
            axes["area"].plot(when, area, color=colour)
            axes["score"].plot(when, score, color=colour)
        axes["path"].set(title="Path of the centroid, from the dot", xlabel=f"x ({unit})", ylabel=f"y ({unit})")
        axes["path"].set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        axes["area"].set(ylabel=f"area ({unit}²)", ylim=(0, 1.1 * axes["area"].get_ylim()[1]))
        axes["score"].set(ylabel="score", ylim=(-0.03, 1.03), xlabel="time (s)" if self._timed else "frame")
        axes["area"].sharex(axes["score"])
        if 1 < len(self._rows) <= 16:
            figure.legend(loc="outside right upper")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        write_whole(self.path, picture.getvalue())
