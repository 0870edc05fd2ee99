"""The recommended box tracker: a filter whitened by the background's subspace, and a coarse-to-fine search."""

import math
from collections.abc import Callable, Collection
from dataclasses import astuple
from functools import cached_property

import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.ops.subspace import symmetric
from gputrack.restorable import Restorable
from gputrack.results.estimate import Estimate
from gputrack.session.engine import Engine
from gputrack.session.marks import Mark, Marks
from gputrack.threads import map_on_threads
from gputrack.trackers.box import gates, patterns
from gputrack.trackers.box.discriminant import ANCHOR, BATCH, CURRENT, FIRST_LOOK, MARKED, Discriminant, Solution
from gputrack.trackers.box.graphs import Graphs, Lessons, Models
from gputrack.trackers.box.state import STATE
from gputrack.trackers.parts.presence import Presence
from gputrack.trackers.parts.roster import Roster
from gputrack.trackers.parts.sweep import Sweep

PLACES, PITCH = 6, 1.6
"""How many other places are searched in one frame of doubt, and their spacing in target sizes."""
COLOUR_RATE = 0.06
FEATURELESS = 0.5
"""If the marked look scores less than this itself, nothing tells it from its surroundings."""
REALIGN_EVERY, REALIGN_SCALES = 2 * BATCH, (1.0, 1.3, 0.8, 1.7)
REALIGN_SCORE, REALIGN_GAIN = 0.45, 0.15
"""The marked look is taken back if it scores this much nearby, and this much more than the box that is followed."""


class BoxEngine(Engine, Restorable):
    sure_score = 0.4

    def __init__(self, backend: Backend, seed: int) -> None:
        self._backend, self._seed = backend.sibling(), seed
        self._roster = Roster(self._backend, STATE, Models.zeros)
        self._discriminants: dict[int, Discriminant] = {}
        self._sweeps: dict[int, Sweep] = {}
        self._due: list[int] = []
        """The objects whose batch filled in the last frame. Its products come with this frame's one wait."""

    @property
    def ids(self) -> Collection[int]:
        return self._discriminants.keys()

    def remove(self, id_: int) -> None:
        del self._discriminants[id_]
        self._sweeps.pop(id_, None)
        self._due = [other for other in self._due if other != id_]
        self._roster.release(id_)

    def step(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        if marks:
            self._seat(marks)
        if not self.ids:
            return {}
        graphs, states = self._graphs(frame), self._roster.states
        gates.expect(states, graphs.looks)
        graphs.look(frame)
        if gates.doubt(states, graphs.looks):
            self._look_elsewhere(frame, graphs, np.flatnonzero(graphs.looks))
        updated = self._learn(frame, graphs)
        estimates = self._estimates(frame, marks)
        if drifted := [id_ for id_ in updated if self._may_have_drifted(id_)]:
            self._realign(frame, graphs, drifted)
        if marks:
            self._learn_marks(frame, graphs, list(marks))
        return estimates

    def _look_elsewhere(self, frame: Frame, graphs: Graphs, rows: np.ndarray) -> None:
        """Search the next places of these objects' sweeps, and take the best if it is good enough."""
        states = self._roster.states
        expected, here, best = states["searched"][rows], states["seen"][rows], states["seen"][rows]
        best["score"] = -1
        for id_, box in zip(states["id"][rows].tolist(), expected.view(np.recarray), strict=True):
            if id_ not in self._sweeps:
                self._sweeps[id_] = Sweep(box.x, box.y, PITCH * math.sqrt(box.width * box.height), frame.shape)
        for _ in range(PLACES):
            places = expected.copy()
            places["x"], places["y"] = np.transpose([self._sweeps[id_].next_place() for id_ in states["id"][rows]])
            seen = self._look_at(frame, graphs, rows, places)
            best = np.where(seen["score"] > best["score"], seen, best)
        better = best["score"] > here["score"]
        best[better] = self._look_at(frame, graphs, rows[better], best["box"][better])  # a search's edge is coarse

        def accepted(sightings: np.ndarray, is_elsewhere: bool) -> np.ndarray:
            pairs = zip(states[rows], sightings["score"], strict=True)
            return np.array([gates.accepts(state, score, is_elsewhere) for state, score in pairs])

        moves = (best["score"] > here["score"]) & accepted(best, True)
        stays = ~moves & accepted(here, False)
        self._look_at(frame, graphs, rows[stays], expected[stays])  # learning needs this place's cue maps back
        states["seen"][rows] = np.where(moves, best, here)

    def _learn(self, frame: Frame, graphs: Graphs) -> list[int]:
        """Move the boxes on and describe their patches. Gives the objects whose filters were renewed."""
        states, lessons, updated = self._roster.states, graphs.lessons, self._due
        self._solve(graphs, updated, Discriminant.update)
        gates.advance(
            states, frame.shape, graphs.coarse, lessons.poses, lessons.destinations, lessons.learns, lessons.updates
        )
        self._due = states["id"][lessons.updates != 0].tolist()
        lessons.colour_rates[:] = COLOUR_RATE
        graphs.learn(bool(updated), bool(self._due))
        self._sweeps = {id_: sweep for id_, sweep in self._sweeps.items() if not lessons.learns[self._roster.rows[id_]]}
        return updated

    def _estimates(self, frame: Frame, marks: Marks) -> dict[int, Estimate]:
        states, boxes, estimates = self._roster.states, np.empty((len(self._roster.states), 4)), {}
        gates.report(states, boxes)
        scores, is_lost = states["seen"]["score"].tolist(), states["presence"]["is_lost"].tolist()
        for id_, row in sorted(self._roster.rows.items()):
            if id_ in marks:
                estimates[id_] = Estimate.from_box(frame.shape, marks[id_].box, 1.0)
            elif is_lost[row]:
                estimates[id_] = Estimate.lost(frame.shape, scores[row])
            else:
                estimates[id_] = Estimate.from_box(frame.shape, boxes[row].tolist(), scores[row])
        return estimates

    def _may_have_drifted(self, id_: int) -> bool:
        state = self._roster.states[self._roster.rows[id_]]
        is_turn = state["age"] % REALIGN_EVERY < BATCH and not state["presence"]["is_lost"]
        return bool(is_turn and state["likeness"] < REALIGN_SCORE)

    def _realign(self, frame: Frame, graphs: Graphs, ids: list[int]) -> None:
        """Undo drift of size, aspect and angle: try the marked look here, upright, at one of a few scales."""
        rows = self._rows(ids)
        states = self._roster.states[rows]
        here, tried = states["box"], states["marked"].copy()
        turns = states["age"] // REALIGN_EVERY % len(REALIGN_SCALES)
        scales = _sizes(here) / _sizes(tried) * np.take(REALIGN_SCALES, turns)
        tried["x"], tried["y"] = here["x"], here["y"]
        tried["width"], tried["height"] = scales * tried["width"], scales * tried["height"]
        seen = self._look_at(frame, graphs, rows, tried, MARKED)
        distances = np.hypot(seen["box"]["x"] - here["x"], seen["box"]["y"] - here["y"])
        is_near = distances < 0.5 * np.maximum(_sizes(here), _sizes(seen["box"]))
        is_better = is_near & (seen["score"] > np.maximum(REALIGN_SCORE, states["likeness"] + REALIGN_GAIN))
        for row in rows[is_better]:
            state = self._roster.states[row]
            gates.move_to_sighting(state, frame.shape)
            state["motion"], state["presence"]["recent"] = (0, 0, 0), state["seen"]["score"]
        if is_better.any():
            self._restart(graphs, states["id"][is_better].tolist(), ANCHOR)

    def _seat(self, marks: Marks) -> None:
        """Give each marked object a new state and model."""
        for id_ in marks.keys() & self.ids:
            self.remove(id_)
        self._roster.make_room([0] * len(marks))
        for id_, mark in marks.items():
            self._roster.seat(id_, 0)
            self._discriminants[id_] = Discriminant()
            self._draw_patterns(id_, mark, np.random.default_rng([self._seed, id_]))

    def _draw_patterns(self, id_: int, mark: Mark, rng: np.random.Generator) -> None:
        backend, state, model = self._backend, self._roster.state(id_)[0], self._roster.model(id_)
        x, y, w, h = mark.box.tolist()
        width, height = max(w, gates.MIN_SIDE), max(h, gates.MIN_SIDE)
        state["box"] = state["marked"] = (x + w / 2, y + h / 2, width, height, 0)
        state["shrink_x"], state["shrink_y"], state["presence"] = w / width, h / height, astuple(Presence())
        stretch = patterns.stretch_of(width, height)
        state["rows"], state["columns"] = patterns.maps_shape(stretch)
        backend.write(model.grid[0], patterns.patch_grid(stretch))
        backend.write(model.coarse[0], patterns.coarse_poses(rng))
        backend.write(model.first_steps[0], patterns.steps(rng, patterns.FIRST_SHIFT))
        backend.write(model.second_steps[0], patterns.steps(rng, patterns.SECOND_SHIFT))
        state["lesson_phase"] = rng.uniform(0, 2 * math.pi)
        for buffer in (model.colours, model.rows, model.filters):
            backend.clear(buffer)

    def _learn_marks(self, frame: Frame, graphs: Graphs, ids: list[int]) -> None:
        """Learn the marked objects' colours, and then their looks and every lesson of their surroundings."""
        states, rows = self._roster.states, self._rows(ids)

        def look() -> None:
            self._look_at(frame, graphs, rows, states["marked"][rows])
            states["seen"][rows], states["filled"][rows] = np.zeros((), states["seen"].dtype), 0

        def teach(lesson: int, colour_rate: float) -> None:
            lessons = self._blank_lessons(graphs)
            for row in rows:
                gates.set_lesson(states[row], lesson, lessons.poses[row], lessons.destinations[row])
            lessons.learns[rows], lessons.colour_rates[rows] = True, colour_rate
            graphs.learn(False, False)

        look()
        teach(0, 1.0)
        look()
        for lesson in range(gates.LESSONS):
            teach(lesson, COLOUR_RATE)
            if lesson % BATCH == BATCH - 1:
                self._solve_now(graphs, ids, Discriminant.update)
        self._restart(graphs, ids, FIRST_LOOK)
        # A featureless box stays where it was put, with no score.
        states["seen"]["box"][rows] = states["marked"][rows]
        states["is_followed"][rows] = states["likeness"][rows] >= FEATURELESS

    def _restart(self, graphs: Graphs, ids: list[int], look: int) -> None:
        self._roster.states["filled"][self._rows(ids)] = 0
        self._solve_now(graphs, ids, lambda discriminant, products: discriminant.restart(products, look))

    def _solve_now(self, graphs: Graphs, ids: list[int], solve: Callable[[Discriminant, np.ndarray], Solution]) -> None:
        self._blank_lessons(graphs).updates[self._rows(ids)] = True
        graphs.learn(False, True)
        self._blank_lessons(graphs)
        self._solve(graphs, ids, solve)
        graphs.learn(True, False)

    def _solve(self, graphs: Graphs, ids: list[int], solve: Callable[[Discriminant, np.ndarray], Solution]) -> None:
        """Work out these objects' solutions from their products, for the next lessons to take up."""

        def solve_one(id_: int) -> None:
            row = self._roster.rows[id_]
            solution = solve(self._discriminants[id_], symmetric(graphs.products[row, 0]))
            graphs.solutions.kept[row], graphs.solutions.filters[row] = solution.kept, solution.filters
            state, graphs.lessons.solves[row] = self._roster.states[row], True
            state["current_bias"], state["marked_bias"] = solution.biases
            state["likeness"] = solution.likeness

        graphs.lessons.solves[:] = False
        map_on_threads(solve_one, ids)

    def _blank_lessons(self, graphs: Graphs) -> Lessons:
        self._backend.wait()  # the last ones may not have been sent yet
        lessons = graphs.lessons
        lessons.solves[:] = lessons.learns[:] = lessons.updates[:] = False
        return lessons

    def _look_at(
        self, frame: Frame, graphs: Graphs, rows: np.ndarray, boxes: np.ndarray, filter_: int = CURRENT
    ) -> np.ndarray:
        """The sightings of searches around these boxes."""
        states = self._roster.states
        if len(rows):
            graphs.looks[:], states["searched"][rows] = False, boxes
            graphs.looks[rows] = True
            graphs.look(frame, filter_)
        return states["seen"][rows]

    def _rows(self, ids: list[int]) -> np.ndarray:
        return np.array([self._roster.rows[id_] for id_ in ids])

    @cached_property
    def _made(self) -> dict[int, Graphs]:
        """By the roster's version."""
        return {}

    def _graphs(self, frame: Frame) -> Graphs:
        if (version := self._roster.version) not in self._made:
            self._made.clear()
            self._made[version] = Graphs(self._backend, frame, self._roster)
        return self._made[version]


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return np.sqrt(boxes["width"] * boxes["height"])
