"""Choosing objects: in a window or, with no display, from a saved frame with a grid."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gputrack.cli.job import Job
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.io.drawing import draw, to_rgb8
from gputrack.io.files import write_whole
from gputrack.io.plot import require_matplotlib
from gputrack.results.estimate import Estimate, Outline
from gputrack.trackers.catalog import make_tracker

_HELP = (
    "Drag a box around the object. Then left-drag on parts that are missing, right-drag on background.\n"
    "Enter: track     N: next object     U: undo     Esc: cancel"
)
_CUT_PIXELS = 60_000
_LEFT, _RIGHT = 1, 3


def save_grid(frame: Frame, path: Path, grid: bool) -> None:
    if path.suffix.lower() != ".png":
        raise ValueError(f"the output must be a .png file, got {path}")
    if os.path.lexists(path):
        raise FileExistsError(f"{path} exists; choose another name")
    picture = to_rgb8(frame)
    if grid:
        height, width = frame.shape
        step = next(step for step in (10, 20, 50, 100, 200, 500, 1000, 10**8) if max(height, width) <= 20 * step)
        zoom = max(1, -(-50 // step))  # room for the numbers
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        gap, size = step * zoom, step * zoom / 125
        for lines in (picture[::gap], picture[:, ::gap]):
            lines[...] = lines // 3 + np.array([170, 170, 0], np.uint8)
        margin = round(45 * size) + 20
        picture = cv2.copyMakeBorder(picture, margin, 0, 2 * margin, 0, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        places = [(x, (2 * margin + x * zoom - 3, margin - 6)) for x in range(0, width, step)]
        for value, corner in places + [(y, (margin // 2, margin + y * zoom + 5)) for y in range(0, height, step)]:
            cv2.putText(picture, str(value), corner, cv2.FONT_HERSHEY_SIMPLEX, size, (0, 0, 0), 1, cv2.LINE_AA)
    write_whole(path, cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes())


def apply_strokes(picture: np.ndarray, mask: np.ndarray, object_: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Cut the mask again with GrabCut, on a bounded window, so that each stroke takes the area around it along."""
    box = cv2.boundingRect((mask | object_).view(np.uint8))
    region = Region.around(box, mask.shape, max(box[2:]) / 4 + 4)
    height, width = region.shape
    scale = min(1.0, (_CUT_PIXELS / (height * width)) ** 0.5)
    size = max(round(width * scale), 1), max(round(height * scale), 1)

    def shrunk(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image[region.slices], size, interpolation=cv2.INTER_AREA)

    inside, sure, never = (shrunk(plane * np.uint8(255)) > 100 for plane in (mask, object_, background))
    within_box = np.zeros(mask.shape, np.uint8)
    within_box[Region.around(box, mask.shape, max(box[2:]) / 8).slices] = 1
    classes = [cv2.GC_BGD, cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD]
    cut = np.select([never, sure, inside, shrunk(within_box) > 0], classes, cv2.GC_BGD).astype(np.uint8)
    result = mask.copy()
    if 0 < np.count_nonzero(cut & 1) < cut.size:
        cv2.setRNGSeed(0)
        cv2.grabCut(shrunk(picture), cut, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK)
        result[region.slices] = cv2.resize((cut & 1) * np.uint8(255), (width, height)) > 127
    return (result | object_) & ~background


class Selector:
    """The window's state: finished objects, and the current one's box and strokes."""

    def __init__(self, figure: Any, picture: np.ndarray, first_mask: Callable[[list[float]], np.ndarray]) -> None:
        self._figure, self._picture, self._first_mask = figure, picture, first_mask
        self._finished = np.zeros(picture.shape[:2], np.uint16)
        self._masks: list[np.ndarray] = []  # after the box, and after each stroke
        self._strokes: list[tuple[int, np.ndarray, int]] = []
        self._drag: list[tuple[float, float]] = []
        self._button = _LEFT
        self.accepted = False

        self.axes = figure.subplots()
        self._image = self.axes.imshow(picture)
        (self._trace,) = self.axes.plot([], [], linewidth=2, scalex=False, scaley=False)
        self.axes.set_title(_HELP, fontsize=10)
        handlers = {"button_press": self._press, "motion_notify": self._move, "button_release": self._release}
        for name, handler in (handlers | {"key_press": self._key}).items():
            figure.canvas.mpl_connect(f"{name}_event", handler)

    @property
    def labels(self) -> np.ndarray:
        if not self._masks:
            return self._finished
        return np.where(self._masks[-1] & (self._finished == 0), self._finished.max() + 1, self._finished)

    def _press(self, event: Any) -> None:
        zooming = self._figure.canvas.widgetlock.locked()
        if event.inaxes is self.axes and not zooming and event.button in ((_LEFT, _RIGHT) if self._masks else [_LEFT]):
            self._drag, self._button = [(event.xdata, event.ydata)], event.button

    def _move(self, event: Any) -> None:
        if not self._drag:
            return
        self._drag.append(tuple(self.axes.transData.inverted().transform((event.x, event.y))))  # also off the picture
        (x0, y0), (x1, y1) = self._drag[0], self._drag[-1]
        self._trace.set_data(np.transpose(self._drag) if self._masks else ([x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0]))
        self._trace.set_color("lime" if self._button == _LEFT else "blue")
        self._figure.canvas.draw_idle()

    def _release(self, event: Any) -> None:
        if not self._drag:
            return
        self._move(event)
        points, self._drag = np.array(self._drag), []
        if self._masks:
            self._strokes.append((self._button, points.round().astype(np.int32), round(np.ptp(self.axes.get_xlim()))))
            self._masks.append(apply_strokes(self._picture, self._masks[-1], *self._painted()))
        elif (sides := np.abs(points[-1] - points[0])).min() >= 2:
            self._masks.append(self._first_mask([*np.minimum(points[0], points[-1]) + 0.5, *sides]))
        self._show()

    def _painted(self) -> tuple[np.ndarray, np.ndarray]:
        paint = np.zeros(self._finished.shape, np.uint8)
        for button, points, view_width in self._strokes:  # the brush keeps its size on the screen
            cv2.polylines(paint, [points], False, (int(button),), max(view_width // 150, 2))
        return paint == _LEFT, paint == _RIGHT

    def _key(self, event: Any) -> None:
        key = (event.key or "").lower()
        if key == "u":
            del self._masks[-1:], self._strokes[-1:]
        elif key == "n":
            self._finished, self._masks, self._strokes = self.labels, [], []
        if key == "escape" or (key == "enter" and self.labels.any()):
            from matplotlib import pyplot

            self.accepted = key == "enter"
            pyplot.close(self._figure)
        else:
            self._show()

    def _show(self) -> None:
        shown, labels = self._picture.copy(), self.labels
        outlines = {id_: Outline.from_coverage(labels == id_) for id_ in range(1, int(labels.max()) + 1)}
        draw(shown, {id_: Estimate.from_outline(labels.shape, outline, 1) for id_, outline in outlines.items()})
        object_, background = self._painted()
        shown[object_], shown[background] = (0, 255, 0), (0, 0, 255)
        self._image.set_data(shown)
        self._trace.set_data([], [])
        self._figure.canvas.draw_idle()


def choose_objects(job: Job, device: str) -> np.ndarray:
    """The labels that the user marks on the start frame."""
    start = job.open().first if job.start is None else job.start
    words = ["gputrack", "frame", job.video, *(["--start", str(start)] if start else []), "-o", "grid.png"]
    words += ["--channels", job.channels] if job.channels else []
    words += [] if job.series is None else ["--series", str(job.series)]
    way_out = f"run `{shlex.join(words)}`, read the object's box off the grid, and pass --box X,Y,W,H"
    require_matplotlib(f"to do without a window, {way_out}. --select")
    from matplotlib import pyplot

    with pyplot.rc_context({"keymap.quit": [], "keymap.save": []}):
        figure = pyplot.figure("gputrack", (11, 7.5), layout="constrained")
        if figure.canvas.required_interactive_framework is None:
            pyplot.close(figure)
            raise OSError(f"--select needs a display, and Tk or Qt; without them, {way_out}")
        picture = to_rgb8(job.start_frame())
        tracker = make_tracker(job.tracker, preset=job.preset, device=device, seed=job.seed)
        selector = Selector(figure, picture, lambda box: tracker.init(picture, box=box).mask)
        pyplot.show()
    if not selector.accepted:
        raise ValueError("nothing was selected; drag a box around the object and press Enter")
    return selector.labels
