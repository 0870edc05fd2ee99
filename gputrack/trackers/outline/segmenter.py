"""One object's segmentation state on a device: the last accepted frame and mask, and the appearance model."""

import math
from collections import namedtuple
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.records import MEASURES, fields
from gputrack.frame import Frame
from gputrack.geometry import Region, Shape
from gputrack.results.estimate import Outline
from gputrack.trackers.outline.first_mask import guess_mask
from gputrack.trackers.outline.stage import Stage, Workspace
from gputrack.trackers.outline.strays import main_part
from gputrack.trackers.outline.window import Window
from gputrack.trackers.parts.crop import host_planes

_SPARE = 0.12  # of a window's size: extra pixels kept, since the next frame's window reads this one again
_USUAL_CONTRAST, _CONTRAST_POWER = 55.0, 0.49  # windows are brought part way to this deviation of grey levels
_GREY_CHROMA = 1.0
_WHOLE, _WHOLE_IF_WARY = 0.85, 0.5  # of the usual area: a mask with this much needs no piece that lies apart

_Measures = namedtuple("_Measures", fields(MEASURES))  # type: ignore[misc]


class Reading(NamedTuple):
    """A segmented window."""

    window: Window
    outline: Outline | None
    measures: Any
    """The fields of ``MEASURES``, in working pixels."""
    is_followed: bool
    """It was carried on from the last accepted frame, not probed."""


class _Graphs(NamedTuple):
    stage: Stage
    segment: list[Callable[[], None]]
    """For each turn of the crops."""
    learn: Callable[[], None]


def _record_graphs(space: Workspace, shape: Shape) -> _Graphs:
    stage, record = Stage(space, shape), space.backend.record
    return _Graphs(stage, [record(partial(stage.segment, turn)) for turn in (0, 1)], record(stage.learn))


class Segmenter:
    """``follow`` or ``probe`` a frame, perhaps ``overrule`` the mask and ``learn``, and then ``accept`` it or not."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, box: np.ndarray) -> None:
        self._window = self._last_window = window = Window.around(box, frame.shape)
        red, green, blue = host_planes(backend, frame, window.region, window.shape)
        self._contrast = float(_USUAL_CONTRAST / (green.std() + 1)) ** _CONTRAST_POWER
        self._backend, self._rng, self._turn = backend, rng, 0
        self._space = Workspace(backend, rng, frame, max((red - green).std(), (blue - green).std()) < _GREY_CHROMA)
        self._graphs = lru_cache(maxsize=32)(partial(_record_graphs, self._space))
        self.size = self.usual_size = 1.0
        """The square root of the target's area in frame pixels, lately and over a longer time."""

    @property
    def _stage(self) -> Stage:
        return self._graphs(self._window.shape).stage

    def follow(self, frame: Frame, window: Window, trust: float) -> Reading:
        """Segment a frame, carrying the last accepted mask into it. ``trust`` scales that mask's say."""
        self._load(frame, window)
        return self._run(trust, is_followed=True)

    def probe(self, frame: Frame, guess: Outline, trust: float) -> Reading:
        """Segment a frame from a guess at the outline, with no motion. This drops the last accepted frame."""
        window = self._last_window = Window.around(guess.region.box, frame.shape)
        for _ in range(2):
            self._turn = 1 - self._turn
            self._load(frame, window)
        self._backend.write(self._stage.last_mask, window.shrink(guess))
        return self._run(trust, is_followed=False)

    def look_back(self, next_frame: Frame) -> None:
        """Return to the last accepted frame, with motion evidence from the frame after it."""
        self._load(next_frame, self._last_window)
        self._turn = 1 - self._turn
        self._run(1.0, is_followed=True)

    def guess(self, box: np.ndarray, rough: Outline | None) -> Outline | None:
        """Replace the mask by a guess at the object in ``box``, from colour, motion and perhaps a rough outline."""
        stage, window = self._stage, self._window
        local = (box - (*window.region[:2], 0, 0)) / np.tile(window.step, 2)
        mark = None if rough is None else window.shrink(rough)
        mask = guess_mask(self._backend, self._rng, stage, self._space.is_grey, local, mark)
        self._backend.write(stage.mask, mask)
        stage.refine(self._turn)
        return self._read(_WHOLE)[0]

    def overrule(self, outline: Outline) -> None:
        self._backend.write(self._stage.mask, self._window.shrink(outline))

    def force(self, region: Region) -> np.ndarray:
        """The summed evidence at the frame's pixels in ``region``."""
        return self._window.enlarge(self._backend.download(self._stage.force), region)

    def learn(self) -> None:
        self._graphs(self._window.shape).learn()

    def anchor(self) -> Any:
        """Forget all else and learn the mask. Returns the measures of how it then scores."""
        self._stage.anchor()
        return self._download(0)[0]

    def accept(self) -> None:
        """Make this frame and mask the ones that the next frame starts from."""
        self._backend.copy(self._stage.mask, self._stage.last_mask)
        self._turn, self._last_window = 1 - self._turn, self._window

    def _load(self, frame: Frame, window: Window) -> None:
        spare = _SPARE * max(window.region.shape)
        self._space.crops[self._turn].load(frame, Region.around(window.region.box.tolist(), frame.shape, spare))
        self._window = window

    def _run(self, trust: float, is_followed: bool) -> Reading:
        window, last, space = self._window, self._last_window, self._space
        (step_x, step_y), (last_x, last_y), box = window.step, last.step, window.region.box.tolist()
        settings = (  # in the order of SETTINGS
            *space.crops[self._turn].view(box, window.shape, self._contrast),
            *space.crops[1 - self._turn].view(box, window.shape, self._contrast),
            step_x / last_x,
            step_y / last_y,
            (box[0] + step_x / 2 - last.region.left) / last_x - 0.5,
            (box[1] + step_y / 2 - last.region.top) / last_y - 0.5,
            *last.shape,
            step_x / self.size,
            step_y / self.size,
            *box[2:],
            trust,
            is_followed,
            space.is_grey,
            self._rng.random(),
        )
        self._backend.write(space.settings, np.array(settings, np.float32))
        self._graphs(window.shape).segment[self._turn]()
        return Reading(window, *self._read(_WHOLE_IF_WARY if trust > 1 else _WHOLE), is_followed)

    def _download(self, coverage_size: int) -> tuple[Any, np.ndarray]:
        results = self._backend.download(self._space.results[: MEASURES.itemsize + coverage_size])
        return _Measures(*results[: MEASURES.itemsize].view(np.float32).tolist()), results[MEASURES.itemsize :]

    def _read(self, whole: float) -> tuple[Outline | None, Any]:
        region, (step_x, step_y) = self._window.region, self._window.step
        m, coverage = self._download(math.prod(region.shape))
        if not m.mask_count:
            return None, m
        # Coverage is written only out to the centres of the working pixels just beyond the mask.
        left, top = max(int((m.mask_left - 0.5) * step_x + 0.51), 0), max(int((m.mask_top - 0.5) * step_y + 0.51), 0)
        right, bottom = int((m.mask_right + 0.5) * step_x + 0.49), int((m.mask_bottom + 0.5) * step_y + 0.49)
        coverage = coverage.reshape(region.shape)[top:bottom, left:right]
        if not coverage.size:
            return None, m
        if part := main_part(coverage, math.ceil(step_x), whole * self.usual_size**2):
            coverage, left, top = coverage[part], left + part[1].start, top + part[0].start
        outline = Outline.from_coverage(coverage, region.left + left, region.top + top)
        if part and outline:
            self.overrule(outline)
        return outline, m
