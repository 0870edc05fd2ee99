"""The default DGACM: carry each mask along the flow, score pixels, fit a convex contour, and learn."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gputrack.backends import Backend
from gputrack.backends.planes import STRONGEST, WEAKEST
from gputrack.frame import Frame
from gputrack.restorable import Restorable
from gputrack.results.estimate import Estimate, Outline
from gputrack.session.engine import Engine
from gputrack.session.marks import Mark, Marks
from gputrack.trackers.outline import gates, presence
from gputrack.trackers.outline.board import Board
from gputrack.trackers.outline.glance import Glance
from gputrack.trackers.outline.graphs import Graphs
from gputrack.trackers.outline.planes import Models
from gputrack.trackers.outline.probe import Prober, Subject, first_size_index, is_sure
from gputrack.trackers.outline.report import estimates_of
from gputrack.trackers.outline.search import Search, completed
from gputrack.trackers.outline.sizes import SIZES
from gputrack.trackers.outline.state import ABSENT, FOLLOWED, FOUND_AGAIN, LOST, STATE
from gputrack.trackers.outline.views import Snapshot, Snapshots, View
from gputrack.trackers.parts.roster import Roster

_COMPLETE_EVERY = 3  # frames between searches for the rest of an object that was found in part
_VIEW_EVERY = 8  # frames between renewals of the targets' views
_STEPS_PER_DOUBLING = 8  # of a guess's area, in its claim's strength
_WIDE_SEARCHES = 4  # lost objects that search the whole frame at a time; the others take turns, and look nearby


@dataclass
class _Target:
    """What an object has on the host besides its state."""

    rng: np.random.Generator
    view: View
    search: Search | None = None
    scene: np.ndarray | None = None
    """While it is lost: the scene that it was last seen in."""
    is_cut_off: bool = False


@dataclass
class _Tools:
    """What can be made again from a frame, and so is left out of a copy."""

    prober: Prober | None = None
    graphs: Graphs | None = None


class OutlineEngine(Engine, Restorable):
    """``for_guesses`` at one object, outlines may share pixels, and the largest working size is left out."""

    sure_score, has_own_pixels = 0.5, True

    def __init__(self, backend: Backend, seed: int, for_guesses: bool = False) -> None:
        self._backend, self._seed, self._may_share = backend.sibling(), seed, for_guesses
        self._largest_size = len(SIZES) - 1 - for_guesses
        self._roster, self._snapshots = Roster(self._backend, STATE, Models.zeros), Snapshots()
        self._glance: Glance | None = None
        self._targets: dict[int, _Target] = {}
        self._estimates: dict[int, Estimate] = {}
        self._guessed: dict[int, tuple[Frame, Mark]] = {}
        """The objects whose outlines in the last frame were guesses, with that frame and their marks."""
        self._frame_count = 0

    @property
    def ids(self) -> Collection[int]:
        return self._targets.keys()

    def remove(self, id_: int) -> None:
        del self._targets[id_]
        self._guessed.pop(id_, None)
        self._roster.release(id_)
        self._roster.make_room(())

    def step(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        if not self._targets and not marks:
            return {}
        self._frame_count += 1
        glance = self._glance = self._glance or Glance(self._backend, frame)
        if marks or self._guessed:
            glance.level(frame)
        else:
            glance.watch(frame)
        snapshot = self._begin(glance, frame, marks)
        if glance.catch_up(frame):  # a GPU's frame turns out to bring news
            snapshot = self._begin(glance, frame, marks)
        frame, graphs = glance.levelled(frame), self._graphs(frame)
        self._judge(frame, graphs, glance)
        self._learn(frame, graphs, snapshot)
        self._backend.release_inputs()
        return dict(self._estimates)

    def _begin(self, glance: Glance, frame: Frame, marks: Marks) -> Snapshot | None:
        """Act on what the glance says, start the marked objects and follow the rest."""
        frame, states = glance.levelled(frame), self._roster.states
        if glance.is_cut:
            self._guessed = {}
            self._cut_off(states["id"][states["id"] != 0].tolist(), glance)
        elif glance.has_switched:
            marks = {**self._carry_over(frame), **marks}
        snapshot = self._take_snapshot(frame, marks) if marks or self._frame_count % _VIEW_EVERY == 0 else None
        marked = self._start(frame, marks, snapshot) if marks or self._guessed else {}
        self._follow(frame, self._graphs(frame), marked)
        return snapshot

    def _cut_off(self, ids: list[int], glance: Glance) -> None:
        """Nothing is followed across a cut: each object must be found again, by stricter rules."""
        for id_ in ids:
            state, target = self._roster.state(id_), self._targets[id_]
            if target.scene is None or not state["frames_lost"]:
                target.scene = glance.last_scene
            target.is_cut_off = True
            state["frames_lost"] = np.maximum(state["frames_lost"], 1)

    def _carry_over(self, frame: Frame) -> dict[int, Mark]:
        """Marks that start the objects afresh after a switch between colour and grey, which outdates their looks."""
        followed = [id_ for id_ in self._targets if not self._roster.state(id_)[0]["frames_lost"]]
        outlines = {id_: self._prober(frame).carry(self._subject(id_), frame) for id_ in followed}
        self._guessed = {}
        return {id_: Mark(outline.box(), outline) for id_, outline in outlines.items() if outline is not None}

    def _follow(self, frame: Frame, graphs: Graphs, marked: dict[int, Outline]) -> None:
        """Segment every object that is not lost or marked, and settle the pixels that several want."""
        board = graphs.board
        gates.choose(self._roster.states, board.orders.host.follows)
        board.load(frame, self._roster.states)
        for id_, outline in marked.items():
            # Where guesses overlap, the smaller one is likelier to be right: the larger box holds it as background.
            weakness = round(_STEPS_PER_DOUBLING * math.log2(outline.area() + 1)) if id_ in self._guessed else 0
            board.give(self._roster.rows[id_], id_, outline, STRONGEST - weakness)
        graphs.follow()

    def _judge(self, frame: Frame, graphs: Graphs, glance: Glance) -> None:
        """Decide who is still there, and look for the rest. Only a frame with such news needs the device again."""
        states, orders, reports = self._roster.states, graphs.board.orders.host, graphs.board.reports.host
        if gates.watch_growth(states, reports.measures, orders.settings, orders.follows):
            graphs.follow()
            orders.follows[:] = 0
        lost, must_give_back = gates.judge(states, reports.measures, reports.outlines)
        if (lost and self._search(frame, graphs.board, glance)) or must_give_back:
            graphs.follow()
        gates.hold_still_ones(states, reports.outlines)

    def _learn(self, frame: Frame, graphs: Graphs, snapshot: Snapshot | None) -> None:
        """Move every object on, and learn from what it was left with."""
        board, states = graphs.board, self._roster.states
        reports, lessons = board.reports.host, board.lessons.host
        choices = (lessons.accepts, lessons.learns, lessons.phases)
        needing_care = gates.advance(
            states, reports.measures, reports.outlines, frame.shape, self._largest_size, *choices
        )
        board.aim_ahead(frame, states)
        graphs.learn()
        self._estimates = estimates_of(states, board, frame.shape, self._estimates)
        if snapshot is not None:
            for id_ in states["id"][states["is_whole"] != 0].tolist():
                target = self._targets[id_]
                target.view, target.search = View(self._outline(id_), snapshot, frame.gain), None
        if needing_care:
            for id_ in states["id"][states["status"] == FOUND_AGAIN].tolist():
                self._targets[id_].is_cut_off = False
                self._prober(frame).resume(self._subject(id_), frame, self._outline(id_))
            for id_ in states["id"][states["wanted_size_index"] != states["size_index"]].tolist():
                self._resize(frame, id_)
        if self._frame_count % _COMPLETE_EVERY == 0:
            states = self._roster.states  # a change of size may have moved them
            for id_ in states["id"][(states["was_lost"] != 0) & (states["status"] == FOLLOWED)].tolist():
                self._complete(frame, id_)

    def _complete(self, frame: Frame, id_: int) -> None:
        """An object that was found again in part goes on from its whole outline, once that is in view."""
        prober, subject, part = self._prober(frame), self._subject(id_), self._outline(id_)
        whole = completed(prober, subject, frame, part, self._targets[id_].view.outline)
        prober.resume(subject, frame, whole or part)

    def _start(self, frame: Frame, marks: Marks, snapshot: Snapshot | None) -> dict[int, Outline]:
        """Start or restart the marked objects, and look again at those that were guessed in the last frame."""
        roster, prober, outlines = self._roster, self._prober(frame), {}
        for id_, (last_frame, mark) in self._guessed.items():
            if id_ not in marks and not roster.state(id_)["frames_lost"]:
                prober.look_again(self._subject(id_), last_frame, frame, mark)
        guessed = {id_: mark for id_, mark in marks.items() if not is_sure(mark)}
        kept = frame.copy() if guessed else frame
        self._guessed = {id_: (kept, mark) for id_, mark in guessed.items()}

        largest = self._largest_size
        size_indices = {id_: min(first_size_index(mark, frame.shape), largest) for id_, mark in marks.items()}
        for id_ in marks.keys() & self._targets.keys():
            roster.release(id_)
        roster.make_room(size_indices.values())
        for id_, mark in marks.items():
            assert snapshot is not None
            roster.seat(id_, size_indices[id_])
            rng = self._targets[id_].rng if id_ in self._targets else np.random.default_rng([self._seed, id_])
            outlines[id_] = prober.start(Subject(roster.state(id_), roster.model(id_), rng), frame, mark)
            self._targets[id_] = _Target(rng, View(outlines[id_], snapshot, frame.gain))
        return outlines

    def _search(self, frame: Frame, board: Board, glance: Glance) -> bool:
        """Look for each lost object, and enter those that are found. Says whether there are any."""
        states, is_any_found = self._roster.states, False
        lost = sorted(states["id"][states["status"] == LOST].tolist())
        for turn, id_ in enumerate(lost, self._frame_count * _WIDE_SEARCHES):
            target, subject = self._targets[id_], self._subject(id_)
            target.search = target.search or Search(self._backend, target.rng, target.view)
            if not subject.state["frames_lost"]:
                target.scene = glance.last_scene
            is_elsewhere = target.is_cut_off and target.scene is not None and not glance.is_back_in(target.scene)
            is_wide = turn % len(lost) < _WIDE_SEARCHES
            sighting = target.search.find(self._prober(frame), subject, frame, is_wide, is_elsewhere)
            if sighting is not None and sighting.outline is not None:
                subject.state["status"], subject.state["score"] = FOUND_AGAIN, presence.score_of(sighting.measures)
                board.give(self._roster.rows[id_], id_, sighting.outline, WEAKEST)
                is_any_found = True
        return is_any_found

    def _resize(self, frame: Frame, id_: int) -> None:
        old = self._roster.model(id_)
        self._roster.reseat(id_, int(self._roster.state(id_)[0]["wanted_size_index"]))
        self._prober(frame).move_in(self._subject(id_), frame, old)

    def _take_snapshot(self, frame: Frame, marks: Marks) -> Snapshot:
        boxes = self._roster.states["box"][self._roster.states["status"] != ABSENT]
        areas = [*(boxes["width"] * boxes["height"]).tolist(), *(mark.box[2:].prod() for mark in marks.values())]
        return self._snapshots.take(frame, math.sqrt(min(areas)))

    def _subject(self, id_: int) -> Subject:
        return Subject(self._roster.state(id_), self._roster.model(id_), self._targets[id_].rng)

    def _outline(self, id_: int) -> Outline:
        outline = self._estimates[id_].outline
        assert outline is not None
        return outline

    @cached_property
    def _tools(self) -> _Tools:
        return _Tools()

    def _prober(self, frame: Frame) -> Prober:
        self._tools.prober = self._tools.prober or Prober(self._backend, frame)
        return self._tools.prober

    def _graphs(self, frame: Frame) -> Graphs:
        tools = self._tools
        if tools.graphs is None or tools.graphs.layout != self._roster.version:
            tools.graphs = Graphs(self._backend, frame, self._roster, self._may_share)
        return tools.graphs
