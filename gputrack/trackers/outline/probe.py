"""Work on one object at a time: starting it from a mark, probing for it when it is lost, and changing its size."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Box, Region, Shape
from gputrack.results.estimate import Outline
from gputrack.session.marks import Mark
from gputrack.trackers.outline import classifier, growth, presence
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.first_mask import guess_mask
from gputrack.trackers.outline.planes import Findings, Models
from gputrack.trackers.outline.sizes import SIDES, SIZES, size_for
from gputrack.trackers.outline.state import MARKED, STATE
from gputrack.trackers.outline.step import Step, Workspace
from gputrack.trackers.outline.window import place_window, shrink
from gputrack.trackers.parts.crop import host_planes

_USUAL_CONTRAST, _CONTRAST_POWER = 55.0, 0.49  # windows are brought part way to this deviation of grey levels
_GREY_CHROMA = 1.0
_CARRIED_TRUST = 4.0


class Subject(NamedTuple):
    """One object."""

    state: np.ndarray
    """An array of one."""
    model: Models
    rng: np.random.Generator

    @property
    def side(self) -> int:
        return SIDES[self.state[0]["size_index"]]


class Sighting(NamedTuple):
    """What one probe found."""

    window: Region
    outline: Outline | None
    measures: np.void


def window_around(box: Box, frame_shape: Shape) -> Region:
    state = np.zeros(1, STATE)[0]
    state["box"] = tuple(box)
    place_window(state, frame_shape)
    return Region(*state["window"].tolist())


def is_sure(mark: Mark) -> bool:
    """The user gave the outline itself."""
    return mark.outline is not None and not mark.is_rough


def first_size_index(mark: Mark, frame_shape: Shape) -> int:
    return size_for(math.sqrt(math.prod(window_around(mark.box, frame_shape).shape)))


class Prober:
    """It has a board and scratch of its own, and so disturbs nothing of the frame that the other objects are in."""

    def __init__(self, backend: Backend, frame: Frame) -> None:
        self._backend, self._board = backend, Board(backend, frame, 1)
        self._board.orders.host.follows[0] = self._board.lessons.host.accepts[0] = True
        self._buffers: dict[int, tuple[Workspace, Findings]] = {}

    def start(self, subject: Subject, frame: Frame, mark: Mark) -> Outline:
        """Learn a marked object afresh, and give its outline: the mark's own, or a guess at what is in its box."""
        state, window = subject.state[0], window_around(mark.box, frame.shape)
        red, green, blue = host_planes(self._backend, frame, window, (subject.side, subject.side))
        state["contrast"] = (_USUAL_CONTRAST / (green.std() + 1)) ** _CONTRAST_POWER
        state["is_grey"] = max((red - green).std(), (blue - green).std()) < _GREY_CHROMA
        state["status"], state["wanted_size_index"] = MARKED, state["size_index"]
        state["phase"], state["score"], state["box"] = subject.rng.integers(2**32), 1, tuple(mark.box)
        state["is_guess"], state["motion_backing"] = not is_sure(mark), 0.5
        classifier.start(self._backend, subject.model, subject.rng, bool(state["is_grey"]))

        outline = mark.outline or Outline.from_box(mark.box, frame.shape)
        growth.start(state["growth"], outline.area())
        state["body_area"] = outline.region.box[2:].prod()  # no piece of a guess is dropped as another body
        state["size"] = state["usual_size"] = math.sqrt(outline.area() * (1 if is_sure(mark) else 0.5))
        window = self.probe(subject, frame, outline, trust=1.0).window
        if is_sure(mark):
            self._backend.write(self._step(subject).found.mask[0], shrink(outline, window, subject.side))
        else:
            outline = self._guess(subject, window, mark) or outline
        self._anchor(subject, frame, window)
        x, y, w, h = outline.box()
        state["body_area"] = outline.area()
        state["last_box"] = x, y, x + w, y + h
        return outline

    def look_again(self, subject: Subject, frame: Frame, next_frame: Frame, mark: Mark) -> None:
        """With a second frame, motion can improve the guess that an object started from."""
        window = Region(*subject.state[0]["mask_window"].tolist())
        self._segment(subject, frame, window, next_frame, trust=1.0)
        self._guess(subject, window, mark)
        self._anchor(subject, frame, window)

    def probe(self, subject: Subject, frame: Frame, guess: Outline, trust: float) -> Sighting:
        """Segment a frame from a guess at the outline, with no motion. This drops the object's last mask and frame."""
        window = window_around(guess.region.box, frame.shape)
        self._backend.write(subject.model.last_mask[0], shrink(guess, window, subject.side))
        self._segment(subject, frame, window, None, trust)
        return Sighting(window, self._read_outline(subject), self._board.reports.host.measures[0].copy())

    def carry(self, subject: Subject, frame: Frame) -> Outline | None:
        """Follow an object into a frame by its shape, its motion and the frame's edges alone."""
        board = self._board
        board.load(frame, subject.state)
        settings = board.orders.host.settings[0]
        settings["prior_trust"], settings["look_trust"], settings["plate_trust"] = _CARRIED_TRUST, 0, 0
        board.orders.send()
        self._step(subject).segment()
        return self._read_outline(subject)

    def resume(self, subject: Subject, frame: Frame, outline: Outline) -> None:
        """Go on from an outline in this frame."""
        window = window_around(outline.region.box, frame.shape)
        self._backend.write(subject.model.last_mask[0], shrink(outline, window, subject.side))
        self._backend.clear(subject.model.plate)
        self._keep(subject, frame, window)

    def move_in(self, subject: Subject, frame: Frame, old: Models) -> None:
        """Go on from this frame with a model of another working size."""
        last_mask = cv2.resize(self._backend.download(old.last_mask)[0], (subject.side, subject.side))
        self._backend.write(subject.model.last_mask[0], last_mask)
        plate = self._backend.download(old.plate)[0, :, :, None].view(np.uint8)
        self._backend.write(subject.model.plate[0], cv2.resize(plate, last_mask.shape).view(np.int32)[:, :, 0])
        classifier.resize(self._backend, old, subject.model)
        self._keep(subject, frame, Region(*subject.state[0]["mask_window"].tolist()))

    def _step(self, subject: Subject) -> Step:
        index = int(subject.state[0]["size_index"])
        if index not in self._buffers:
            size = SIZES[index]
            self._buffers[index] = Workspace(self._backend, size, 1), Findings.empty(self._backend, size, 1)
        space, found = self._buffers[index]
        return Step(self._backend, self._board, space, self._board.records, subject.model, found)

    def _segment(self, subject: Subject, frame: Frame, window: Region, other: Frame | None, trust: float) -> None:
        """The last mask lies in ``window`` too. Motion is that to the ``other`` frame, if there is one."""
        board, states = self._board, subject.state.copy()
        states[0]["window"] = states[0]["mask_window"] = window
        self._keep_frame(subject, other or frame, states)
        if other:
            board.load(frame, states)
        settings = board.orders.host.settings[0]
        settings["prior_trust"], settings["motion_trust"], settings["plate_trust"] = trust, other is not None, 0
        settings["overrule"] = math.inf  # a mark is learned as it is
        board.orders.send()
        self._step(subject).segment()

    def _keep_frame(self, subject: Subject, frame: Frame, states: np.ndarray) -> None:
        board = self._board
        board.load(frame, states)
        board.aim_ahead(frame, states)
        board.lessons.send()
        self._step(subject).keep_frame()
        self._backend.wait()  # the board is about to be filled again

    def _keep(self, subject: Subject, frame: Frame, mask_window: Region) -> None:
        subject.state[0]["mask_window"] = mask_window
        place_window(subject.state[0], frame.shape)
        self._keep_frame(subject, frame, subject.state)

    def _read_outline(self, subject: Subject) -> Outline | None:
        board, is_read = self._board, False
        self._backend.wait()  # the orders are about to change
        board.orders.host.settles[0] = True
        while not is_read:
            board.orders.host.run_total[0] = 0
            board.orders.send()
            board.encode(slice(0, 1))
            board.reports.fetch()
            is_read = board.collect_runs()
        coded = board.reports.host.outlines[0]
        return Outline(Region(*coded["region"].tolist()), *board.run_lengths()) if coded["area"] else None

    def _guess(self, subject: Subject, window: Region, mark: Mark) -> Outline | None:
        """Replace the mask by a guess at the marked object, from colour, motion and perhaps a rough outline."""
        step, side = self._step(subject), subject.side
        local_box = (mark.box - (window.left, window.top, 0, 0)) * side / np.tile(window.shape[::-1], 2)
        rough = None if mark.outline is None else shrink(mark.outline, window, side)
        mask = guess_mask(step, subject.rng, bool(subject.state[0]["is_grey"]), local_box, rough)
        self._backend.write(step.found.mask[0], mask)
        step.refine()
        return self._read_outline(subject)

    def _anchor(self, subject: Subject, frame: Frame, window: Region) -> None:
        """Forget all else, learn the mask, and note how it then scores."""
        step = self._step(subject)
        step.accept(veto=1e9)
        classifier.anchor(self._backend, subject.model, step.found, subject.rng, step.scratch)
        classifier.score(self._backend, subject.model, step.found, step.scratch)
        step.measure_mask()
        presence.start(subject.state[0]["usual"], self._backend.download(step.records.measures)[0])
        self._keep(subject, frame, window)
