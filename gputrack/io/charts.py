"""The panels of summary.png."""

import io
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from gputrack.io.drawing import COLOURS, colour_of
from gputrack.io.measurer import Measurer

_FEW = len(COLOURS)
"""Up to this many objects have a curve each. More have their median."""
_MOST_NAMED, _MOST_NUMBERED_PATHS = 60, 20
_SMOOTH_POINTS = 400  # a longer curve of speed is averaged down to about this detail
_HEAT_BLUR = 1.5  # cells


def _colour(id_: int) -> Any:
    return tuple(np.divide(colour_of(id_), 300))  # darker than in the overlay, to show on white


def _time_axis(unit: str, last: float) -> tuple[str, int]:
    """Its label, and how many of ``unit`` make one step along it."""
    if unit != "s":
        return "frame", 1
    if last > 5 * 3600:
        return "time (h)", 3600
    return ("time (min)", 60) if last > 10 * 60 else ("time (s)", 1)


def _running_mean(values: np.ndarray, width: int) -> np.ndarray:
    is_known, window = ~np.isnan(values), np.ones(min(width, len(values)))
    sums, counts = np.convolve(np.nan_to_num(values), window, "same"), np.convolve(is_known, window, "same")
    return np.where(is_known, sums / np.maximum(counts, 1), np.nan)


class Charts:
    """``frames`` has an array of samples for each frame that was kept."""

    def __init__(
        self, measurer: Measurer, frames: Sequence[np.ndarray], heat: np.ndarray, backdrop: np.ndarray | None
    ) -> None:
        self._measurer, self._heat, self._backdrop = measurer, heat, backdrop
        self._frames = [frame for frame in frames if len(frame)]
        samples = np.concatenate(frames)
        samples = samples[np.argsort(samples["id"], kind="stable")]
        ids, starts = np.unique(samples["id"], return_index=True)
        self._tracks = dict(zip(ids.astype(int).tolist(), np.split(samples, starts)[1:], strict=True))
        self._summary = measurer.summary()
        self._unit = {"um": "µm", "angstrom": "Å"}.get(measurer.scale.unit, measurer.scale.unit).replace("$", r"\$")
        self._time_label, self._time_step = _time_axis(measurer.time_unit, samples["when"].max(initial=0))
        self._times = [frame["when"][0] / self._time_step for frame in self._frames]

    def as_png(self) -> bytes:
        picture = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a zone's name may be in any script
            self.figure().savefig(picture, format="png", dpi=100)
        return picture.getvalue()

    def figure(self) -> Figure:
        has_lineage = np.isfinite(self._summary["parent"]).any()
        height, width = self._measurer.frame_shape
        layout: Any = [["paths"] * 3 + ["heat"] * 3, ["speed"] * 2 + ["area"] * 2 + ["score"] * 2]
        heights = [float(np.clip(6 * height / width, 2.5, 7)) + 0.6, 3.0]
        if has_lineage:
            layout, heights = [*layout, ["lineage"] * 6], [*heights, 4.5]
        figure = Figure((14, sum(heights)), layout=ConstrainedLayoutEngine(w_pad=0.12))
        axes = figure.subplot_mosaic(layout, height_ratios=heights)
        self._draw_paths(axes["paths"])
        self._draw_heat(axes["heat"])
        self._draw_curves(axes["speed"], "speed", f"speed ({self._unit}/{self._measurer.time_unit})")
        self._draw_curves(axes["area"], "area", f"area ({self._unit}²)")
        self._draw_curves(axes["score"], "score", "score")
        axes["score"].set_ylim(-0.03, 1.03)
        if has_lineage:
            self._draw_lineage(axes["lineage"])
        if 1 < len(self._tracks) <= _FEW:
            handles = [Line2D([], [], color=_colour(id_), label=f"object {id_}") for id_ in self._tracks]
            figure.legend(handles=handles, loc="outside lower center", ncols=_FEW, frameon=False)
        return figure

    def _draw_scene(self, axes: Axes, title: str, zone_colour: str) -> tuple[float, float, float, float]:
        """The frame's axes and the zones. Gives the frame's extent."""
        (height, width), scale = self._measurer.frame_shape, self._measurer.scale
        left, right = -0.5 * scale.width, (width - 0.5) * scale.width
        top, bottom = -0.5 * scale.height, (height - 0.5) * scale.height
        zones, sides = self._measurer.zones.outlines, (scale.width, scale.height)
        borders = [line * sides for outline in zones.values() for line in outline.contours()]
        axes.add_collection(LineCollection(borders, colors=zone_colour, linewidths=0.8, linestyles="dashed", zorder=3))
        for name, outline in zones.items() if len(zones) <= _MOST_NAMED else ():
            x, y = np.multiply(((outline.region.left + outline.region.right) / 2, outline.region.top), sides)
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            axes.text(x, y, name, ha="center", va="top", size=9, bbox=box, parse_math=False, clip_on=True, zorder=4)
        axes.set(title=title, xlabel=f"x ({self._unit})", ylabel=f"y ({self._unit})")
        axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        return left, right, bottom, top

    def _draw_paths(self, axes: Axes) -> None:
        extent = self._draw_scene(axes, "Paths, from the dot", "black")
        if self._backdrop is not None:
            axes.imshow(self._backdrop, "gray", vmin=0, vmax=255, alpha=0.6, extent=extent)
        if not self._tracks:
            return
        paths = [np.column_stack([track["centroid_x"], track["centroid_y"]]) for track in self._tracks.values()]
        colours, is_few = list(map(_colour, self._tracks)), len(paths) <= _MOST_NAMED
        axes.add_collection(LineCollection(paths, colors=colours, linewidths=1.0 if is_few else 0.6))
        firsts = np.array([path[np.isfinite(path[:, 0]).argmax()] for path in paths])
        axes.scatter(firsts[:, 0], firsts[:, 1], s=20 if is_few else 3, color=colours, zorder=2)
        outlined = [withStroke(linewidth=2, foreground="white")]
        for id_, first in zip(self._tracks, firsts, strict=True) if 1 < len(paths) <= _MOST_NUMBERED_PATHS else ():
            axes.annotate(str(id_), first, (3, 3), textcoords="offset points", size=8, path_effects=outlined)

    def _draw_heat(self, axes: Axes) -> None:
        extent = self._draw_scene(axes, "Where they spent their time", "white")
        percents = cv2.GaussianBlur(self._heat, (0, 0), _HEAT_BLUR) * 100 / max(self._heat.sum(), 1)
        # On a linear scale, one resting place would leave all the rest black.
        image = axes.imshow(percents, "inferno", norm=PowerNorm(0.5, 0, percents.max() or 1), extent=extent)
        cell = (extent[1] - extent[0]) / percents.shape[1]
        label = f"% of time per {cell:.3g} {self._unit} square"
        axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.03, 1)), label=label)

    def _draw_curves(self, axes: Axes, column: str, label: str) -> None:
        width = len(self._frames) // _SMOOTH_POINTS + 1 if column == "speed" else 1
        notes = [f"running mean of {width} points"] if width > 1 else []
        if len(self._tracks) <= _FEW:
            for id_, track in self._tracks.items():
                times = track["when"] / self._time_step
                axes.plot(times, _running_mean(track[column], width), color=_colour(id_), linewidth=1)
        else:
            quartiles = np.full((3, len(self._frames)), np.nan)
            for index, frame in enumerate(self._frames):
                if len(values := np.sort(frame[column][~np.isnan(frame[column])])):
                    quartiles[:, index] = np.interp((0.25, 0.5, 0.75), np.linspace(0, 1, len(values)), values)
            low, median, high = (_running_mean(curve, width) for curve in quartiles)
            axes.fill_between(self._times, low, high, alpha=0.3, linewidth=0)
            axes.plot(self._times, median, linewidth=1)
            notes.insert(0, "median and quartiles")
        axes.set(xlabel=self._time_label, ylabel=label, ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.set_title(", ".join(notes), size=9)

    def _draw_lineage(self, axes: Axes) -> None:
        """Each object is a line over its life, between its children's. Those with no family are left out."""
        summary, children = self._summary, defaultdict(list)
        ids = summary["id"].tolist()
        for id_, parent in zip(ids, summary["parent"], strict=True):
            if parent > 0:
                children[int(parent)].append(id_)
        steps = [frame["number"][0] for frame in self._frames], self._times
        firsts = dict(zip(ids, np.interp(summary["first_frame"], *steps), strict=True))
        lasts = dict(zip(ids, np.interp(summary["last_frame"], *steps), strict=True))
        levels = lineage_levels(children)
        lines = [[(firsts[id_], level), (lasts[id_], level)] for id_, level in levels.items() if id_ in firsts]
        lines += [
            [(lasts[parent], levels[parent]), (lasts[parent], levels[child]), (firsts[child], levels[child])]
            for parent, own in children.items()
            for child in own
            if parent in lasts and child in levels
        ]
        is_few = len(levels) <= _MOST_NAMED
        axes.add_collection(LineCollection(lines, colors="black", linewidths=1 if is_few else 0.4))
        for id_ in levels.keys() & firsts.keys() if is_few else ():
            axes.annotate(str(id_), (firsts[id_], levels[id_]), (2, 1.5), textcoords="offset points", size=8)
        axes.autoscale_view()
        axes.invert_yaxis()
        axes.set(title="Lineage", xlabel=self._time_label, yticks=[])


def lineage_levels(children: dict[int, list[int]]) -> dict[int, float]:
    """A level of its own for each object with no children, and for each parent the middle of its children's."""
    founders = children.keys() - {child for own in children.values() for child in own}
    order, waiting = [], sorted(founders, reverse=True)
    while waiting:  # depth first, so that no branches cross
        order.append(waiting.pop())
        waiting += reversed(children.get(order[-1], ()))
    levels = {id_: float(level) for level, id_ in enumerate(id_ for id_ in order if id_ not in children)}
    for id_ in reversed(order):
        if id_ in children:
            levels[id_] = float(np.mean([levels[child] for child in children[id_]]))
    return levels
