"""One object's segmentation state on a device: the last accepted frame and mask, and the appearance model."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.records import MEASURES
from gputrack.estimate import Outline
from gputrack.frame import Frame
from gputrack.geometry import Region, Shape
from gputrack.models.crop import Crop
from gputrack.models.first_mask import guess_mask
from gputrack.models.pixel_classifier import PixelClassifier
from gputrack.models.stage import Stage, Workspace, allocate
from gputrack.models.strays import main_part
from gputrack.models.tuning import T
from gputrack.models.window import Window

_SPARE = 0.12  # of a window's size: extra pixels kept, since the next frame's window reads this one again
_USUAL_CONTRAST = 55.0  # the deviation of luma that the cell sizes suit
_GREY_CHROMA = 1.0

Measures = NamedTuple("Measures", [(name, float) for name in MEASURES.names or ()])  # type: ignore[misc]


class Reading(NamedTuple):
    """A segmented window."""

    window: Window
    outline: Outline | None
    measures: Any
    """The fields of ``MEASURES``, in working pixels."""
    is_followed: bool
    """It was carried on from the last accepted frame, not probed."""


def _programs(space: Workspace, shape: Shape) -> tuple[Stage, list[Callable[[], None]], Callable[[], None]]:
    """A stage, its graph of a whole frame for each turn of the crops, and its graph of learning."""
    stage, backend = Stage(space, shape), space.backend

    def frame(turn: int) -> None:
        stage.observe(space.crops[turn].pixels, space.crops[1 - turn].pixels)
        stage.decide(space.crops[turn].pixels)

    return stage, [backend.record(partial(frame, turn)) for turn in (0, 1)], backend.record(stage.learn)


class Segmenter:
    """``follow`` or ``probe`` a frame, perhaps ``overrule`` the mask, and then ``accept`` the frame or not."""

    def __init__(self, backend: Backend, rng: np.random.Generator, frame: Frame, window: Window) -> None:
        crops = Crop(backend, frame), Crop(backend, frame)
        crops[0].load(frame, window.region)
        red, green, blue = backend.download(crops[0].sample(window.region.box, window.shape))
        is_grey = max((red - green).std(), (blue - green).std()) < _GREY_CHROMA
        self._contrast = float(_USUAL_CONTRAST / (green.std() + 1)) ** T.norm
        self._backend, self._rng = backend, rng
        self._space = allocate(backend, PixelClassifier(backend, rng, is_grey), is_grey, crops)
        self._programs = lru_cache(maxsize=32)(partial(_programs, self._space))
        self.bias = 0.0
        self._turn, self._exposures = 0, [1.0, 1.0]
        self._window = self._last_window = window
        self.size = self.usual_size = 1.0
        """The square root of the target's area, in frame pixels: the unit of the position features."""

    @property
    def _stage(self) -> Stage:
        return self._programs(self._window.shape)[0]

    def follow(self, frame: Frame, exposure: float, window: Window, trust: float) -> Reading:
        """Segment a frame, carrying the last accepted mask into it."""
        self._load(frame, exposure, window)
        return self._run(prior_trust=trust, is_followed=True)

    def probe(self, frame: Frame, exposure: float, guess: Outline, trust: float) -> Reading:
        """Segment a frame from a guess at the outline, with no motion. This drops the last accepted frame."""
        window = self._last_window = Window.around(guess.region.box, frame.shape)
        for _ in range(2):
            self._turn = 1 - self._turn
            self._load(frame, exposure, window)
        self._backend.write(self._stage.last_mask, window.shrink(guess))
        return self._run(prior_trust=trust, is_followed=False)

    def look_back(self, next_frame: Frame, exposure: float) -> None:
        """Return to the last accepted frame, with motion evidence from the frame after it."""
        self._load(next_frame, exposure, self._last_window)
        self._turn = 1 - self._turn
        self._run(prior_trust=1.0, is_followed=True)

    def guess(self, box: np.ndarray, rough: Outline | None) -> Outline | None:
        """Replace the mask by a guess at the object in ``box``, from colour, motion and perhaps a rough outline."""
        stage, window = self._stage, self._window
        rough_mask = None if rough is None else window.shrink(rough)
        local = (box - (*window.region[:2], 0, 0)) / np.tile(window.step, 2)
        mask = guess_mask(self._backend, self._rng, stage, self._space.is_grey, local, rough_mask)
        self._backend.write(stage.mask, mask)
        stage.refine(self._space.crops[self._turn].pixels)
        return self._read()[0]

    def overrule(self, outline: Outline) -> None:
        self._backend.write(self._stage.mask, self._window.shrink(outline))

    def force(self, region: Region) -> np.ndarray:
        """The summed evidence at the frame's pixels in ``region``."""
        return self._window.enlarge(self._backend.download(self._stage.force), region)

    def learn(self) -> None:
        self._programs(self._window.shape)[2]()

    def anchor(self, forget: bool) -> Any:
        """Learn the mask afresh, and return the measures of how it then scores."""
        self._stage.anchor(forget)
        return Measures(*self._backend.download(self._space.results[: MEASURES.itemsize]).view(np.float32).tolist())

    def accept(self) -> None:
        """Make this frame and mask the ones that the next frame starts from."""
        self._backend.copy(self._stage.mask, self._stage.last_mask)
        self._turn, self._last_window = 1 - self._turn, self._window

    def _load(self, frame: Frame, exposure: float, window: Window) -> None:
        spare = _SPARE * max(window.region.shape)
        self._space.crops[self._turn].load(frame, Region.around(window.region.box, frame.shape, spare))
        self._window, self._exposures[self._turn] = window, exposure

    def _run(self, prior_trust: float, is_followed: bool) -> Reading:
        window, last, space = self._window, self._last_window, self._space
        (step_x, step_y), (last_x, last_y), box = window.step, last.step, window.region.box.tolist()
        views = (
            space.crops[turn].view(box, window.shape, self._exposures[turn], self._contrast)
            for turn in (self._turn, 1 - self._turn)
        )
        settings = (
            *next(views),
            *next(views),
            step_x / last_x,
            step_y / last_y,
            (box[0] + step_x / 2 - last.region.left) / last_x - 0.5,
            (box[1] + step_y / 2 - last.region.top) / last_y - 0.5,
            *last.shape,
            step_x / self.size,
            step_y / self.size,
            *box[2:],
            prior_trust,
            self.bias * is_followed,
            is_followed,
            space.is_grey,
            self._rng.random(),
        )
        self._backend.write(space.settings, np.array(settings, np.float32))
        self._programs(window.shape)[1][self._turn]()
        return Reading(window, *self._read(), is_followed)

    def _read(self) -> tuple[Outline | None, Any]:
        window, start = self._window, MEASURES.itemsize
        (height, width), (step_x, step_y) = window.region.shape, window.step
        results = self._backend.download(self._space.results[: start + height * width])
        m: Any = Measures(*results[:start].view(np.float32).tolist())
        if not m.mask_count:
            return None, m
        # Coverage is written out to the centres of the working pixels just beyond the mask.
        left, top = max(int((m.mask_left - 0.5) * step_x + 0.51), 0), max(int((m.mask_top - 0.5) * step_y + 0.51), 0)
        right, bottom = int((m.mask_right + 0.5) * step_x + 0.49), int((m.mask_bottom + 0.5) * step_y + 0.49)
        coverage = results[start:].reshape(height, width)[top:bottom, left:right]
        if part := main_part(coverage, math.ceil(step_x), self.usual_size**2):
            coverage, left, top = coverage[part], left + part[1].start, top + part[0].start
        outline = Outline.from_coverage(coverage, window.region.left + left, window.region.top + top)
        if part and outline:
            self.overrule(outline)
        return outline, m
