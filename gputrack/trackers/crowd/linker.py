"""Ids over time: from each frame's pieces to its objects."""

from collections.abc import Collection, Mapping

import numpy as np

from gputrack.backends.region_layout import RegionSum, RunField
from gputrack.geometry import Shape
from gputrack.results.doubts import Doubt
from gputrack.results.packed import PackedEstimates
from gputrack.session.engine import News, Swap
from gputrack.trackers.crowd import drift, lineage, mending, motion, newcomers, seating
from gputrack.trackers.crowd.ellipses import at_border
from gputrack.trackers.crowd.outlines import Coded, encode
from gputrack.trackers.crowd.parting import part
from gputrack.trackers.crowd.pieces import Pieces, grouped
from gputrack.trackers.crowd.records import NONE, OBJECT, OUTCOME
from gputrack.trackers.crowd.rules import Rules
from gputrack.trackers.crowd.tracing import Detail, trace

CONFIRMED_AFTER = 3
"""An object that is seen in fewer frames than this was a speck."""
HINDSIGHT = max(mending.VERDICT_AFTER, 2 * CONFIRMED_AFTER)
_PATIENCE = 50  # frames for which an object may be hidden
_SHORT_PATIENCE = 3  # for one at the frame's border, and for a cell
_WITHERED = 0.5  # of the least area of a newcomer
_LEAP = 0.5  # of the spacing that objects would have on a grid
_ANYWHERE = 1e5  # pixels
_FRAMES_SQUEEZED = 3  # before an object may be moved to a body that has no id


class Linker:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.objects = np.zeros(0, OBJECT)
        """Sorted by id."""
        self.highest_id = 0
        self.news = News()
        """Of the last step."""
        self._habits = np.zeros(0)
        self._step = 0

    def step(
        self, pieces: Pieces, shape: Shape, marked: Mapping[int, int], detail: Detail | None = None
    ) -> PackedEstimates:
        """``marked`` has the pieces that the user has given to ids. Without ``detail``, outlines are whole pixels."""
        self.news = News()
        if not len(self._habits) and len(pieces.table):
            self._habits = motion.first_habits(self.rules.typical_area or float(np.median(pieces.table["area"])))
        habits = self._habits[0] if len(self._habits) else motion.first_habits(1.0)[0]

        is_disturbed = not marked and pieces.table["area"].max(initial=0) >= self.rules.intruder_area
        if is_disturbed:
            pieces = pieces.only(pieces.table["area"] < self.rules.intruder_area)

        motion.predict(self.objects, habits)
        seats = self._seat(pieces, habits, marked)
        hosts = np.full(len(pieces.table), NONE)
        if not is_disturbed and (is_free := self._occupants(seats, pieces) == 0).any():
            seats = self._place_free_pieces(pieces, seats, is_free, hosts, habits, shape)
        if not is_disturbed and self.rules.count is not None and len(self.objects) < self.rules.count:
            seats = self._fill_count(pieces, seats)

        outcomes = np.zeros(len(self.objects), OUTCOME)
        runs = part(self.objects, seats, hosts, pieces, self._usual_area(), outcomes)
        if detail is None:
            outlines = encode(*grouped(runs, len(self.objects)))
        else:
            is_marked = np.isin(self.objects["id"], list(marked)) if marked else np.zeros(len(self.objects), bool)
            outlines = trace(runs, is_marked, detail)
        estimates = self._estimates(outlines, outcomes, shape)

        self._note_doubts(outcomes)
        swaps = mending.find_swaps(self.objects, outcomes, habits)
        motion.learn_habits(self.objects, outcomes, habits)
        motion.update(self.objects, outcomes)
        for first, second, frames in swaps:
            estimates = self._mend(first, second, frames, estimates)
        self._retire(shape)
        self._step += 1
        return estimates

    def skip(self, shape: Shape) -> PackedEstimates:
        """A step in which nothing could be looked for."""
        return self.step(Pieces.of(np.empty((0, len(RunField)), np.int32), np.empty((0, len(RegionSum)))), shape, {})

    def check_room(self, ids: Collection[int]) -> None:
        """Refuse marks that would make more objects than the count."""
        if ids and self.rules.count is not None and len(np.union1d(self.objects["id"], list(ids))) > self.rules.count:
            known = f"; the ids are {self.objects['id'].tolist()}" if len(self.objects) else ""
            raise ValueError(f"marking objects {sorted(ids)} would make more than count={self.rules.count}{known}")

    def hide(self, id_: int) -> None:
        self.objects["is_hidden"] |= self.objects["id"] == id_

    def open_doubts(self) -> list[Doubt]:
        """Contacts that have not ended."""
        return self._contacts(self.objects["touching"] > 0)

    def _usual_area(self) -> float:
        """An animal that seems smaller than this is probably partly hidden. Cells do come in all sizes."""
        return 0.0 if self.rules.are_cells else 0.8 * self.rules.typical_area

    def _seat(self, pieces: Pieces, habits: np.void, marked: Mapping[int, int]) -> np.ndarray:
        may_share = not self.rules.pieces_are_whole
        if not marked:
            seats = seating.seat(self.objects, pieces, habits, may_share)
            if self.rules.are_cells and len(pieces.table) and drift.is_unsettled(self.objects, seats, pieces.table):
                drift.follow_drift(self.objects, pieces.table)
                seats = seating.seat(self.objects, pieces, habits, may_share)
            return seats
        ids, taken = np.array(list(marked)), np.array(list(marked.values()))
        others = self.objects[~np.isin(self.objects["id"], ids)]
        is_open = ~np.isin(np.arange(len(pieces.table)), taken)
        seats = np.append(np.flatnonzero(is_open), NONE)[seating.seat(others, pieces.only(is_open), habits, may_share)]
        afresh = self._new_objects(pieces.table[taken], ids)
        afresh["lone"], afresh["age"], afresh["is_marked"] = CONFIRMED_AFTER, CONFIRMED_AFTER, True
        objects = np.concatenate([others, afresh], dtype=OBJECT)
        order = np.argsort(objects["id"])
        self.objects = objects[order]
        return np.append(seats, taken)[order]

    @staticmethod
    def _occupants(seats: np.ndarray, pieces: Pieces) -> np.ndarray:
        return np.bincount(seats + 1, minlength=len(pieces.table) + 1)[1:]

    def _own_seats(self, seats: np.ndarray, pieces: Pieces) -> np.ndarray:
        """NONE for the objects that share a piece."""
        return np.where(np.append(self._occupants(seats, pieces), 0)[seats] == 1, seats, NONE)

    def _own_areas(self, seats: np.ndarray, pieces: Pieces) -> np.ndarray:
        """Each object's share of its piece, in proportion to its usual area."""
        areas = self.objects["area"]
        return np.append(pieces.table["area"], 0)[seats] * areas / np.bincount(seats + 1, areas)[seats + 1]

    def _place_free_pieces(
        self, pieces: Pieces, seats: np.ndarray, is_free: np.ndarray, hosts: np.ndarray, habits: np.void, shape: Shape
    ) -> np.ndarray:
        """In turn: daughters, fragments, objects that were lost, and newcomers. Returns the seats of all objects."""
        rules, table = self.rules, pieces.table
        is_body = rules.is_body(table)
        if rules.divisions:
            seats = self._divide(pieces, seats, np.flatnonzero(is_free & is_body), habits)
            is_free = self._occupants(seats, pieces) == 0
        if not rules.pieces_are_whole:
            own_areas = self._own_areas(seats, pieces)
            hosts[is_free] = newcomers.find_hosts(
                table[is_free], is_body[is_free], self.objects, own_areas, rules.typical_area, not rules.are_cells
            )
        if not len(free := np.flatnonzero(is_free & is_body & (hosts == NONE))):
            return seats

        is_closed = rules.count is not None
        is_spare = (self.objects["squeezed"] >= _FRAMES_SQUEEZED) & self._is_last_in(seats, pieces)
        is_spare |= (self.objects["area"] < rules.least_area) & ~self.objects["is_marked"]  # left on a fragment
        lost = np.flatnonzero((seats == NONE) | (is_spare & (is_closed or not rules.are_cells)))
        found = seating.reseat(self.objects[lost], table[free], habits, self._leaps(lost, table[free], shape))
        rows, found = lost[found != NONE], found[found != NONE]
        seats[rows] = free[found]
        self.objects["missed"][rows] = np.maximum(self.objects["missed"][rows], 1)  # a leap is not a step
        self.objects["lone"][rows[self.objects["area"][rows] < rules.least_area]] = (
            0  # so that its size is learned anew
        )
        if is_closed or not len(new := np.delete(free, found)):
            return seats
        if not rules.are_cells:
            new = new[~newcomers.are_limbs(table[new])]  # from the next frame on, they have a host
        self.objects = np.concatenate([self.objects, self._new_objects(table[new])], dtype=OBJECT)
        return np.append(seats, new)

    def _leaps(self, lost: np.ndarray, free: np.ndarray, shape: Shape) -> seating.Leaps:
        """An animal that vanishes in the open is the one that appears there, if they are closer than most animals."""
        if self.rules.count is not None:
            return seating.Leaps(np.full(len(lost), _ANYWHERE), np.ones(len(free), bool))
        objects = self.objects[lost]
        spacing = np.sqrt(np.prod(shape) / max(len(self.objects), 1))
        may_leap = ~at_border(objects, shape) & (objects["lone"] >= CONFIRMED_AFTER) & (not self.rules.are_cells)
        return seating.Leaps(may_leap * _LEAP * spacing, ~at_border(free, shape))

    def _is_last_in(self, seats: np.ndarray, pieces: Pieces) -> np.ndarray:
        """True for all but the least squeezed object of each piece."""
        order = np.argsort(self.objects["squeezed"], kind="stable")
        is_last = np.ones(len(seats), bool)
        is_last[order[np.unique(seats[order], return_index=True)[1]]] = False
        return is_last

    def _divide(self, pieces: Pieces, seats: np.ndarray, free: np.ndarray, habits: np.void) -> np.ndarray:
        table, own = pieces.table, self._own_seats(seats, pieces)
        rows, costs = lineage.find_parents(table[free], self.objects, own, table, habits, self._step)
        if not (is_daughter := rows != NONE).any():
            return seats
        rows, costs = rows[is_daughter], costs[is_daughter]
        born = np.column_stack([seats[rows], free[is_daughter]]).ravel()
        daughters, parents = self._new_objects(table[born]), self.objects[rows]
        daughters["lone"], daughters["is_hidden"] = CONFIRMED_AFTER, parents["is_hidden"].repeat(2)
        for parent, pair, cost in zip(parents, daughters["id"].reshape(-1, 2).tolist(), costs, strict=True):
            if parent["is_hidden"]:
                continue
            self.news.parents.update(dict.fromkeys(pair, int(parent["id"])))
            if (severity := float(cost) / lineage.UNRELATED) > 0.5:
                ids = int(parent["id"]), *pair
                self.news.doubts.append(Doubt(self._step - 1, self._step, ids, "an uneven division", severity))
        self.objects = np.concatenate([np.delete(self.objects, rows), daughters], dtype=OBJECT)
        return np.append(np.delete(seats, rows), born)

    def _fill_count(self, pieces: Pieces, seats: np.ndarray) -> np.ndarray:
        """Start the ids that a closed arena still lacks, in the pieces that have the most room."""
        rules, table, missing = self.rules, pieces.table, (self.rules.count or 0) - len(self.objects)
        is_body = rules.is_body(table)
        if not len(free := np.flatnonzero(is_body & (self._occupants(seats, pieces) == 0))):
            return seats
        new = free[newcomers.share_out(table["area"][free], missing)]
        # An animal that is out of sight is waited for, and not put into a body that has no room for it.
        rank = np.arange(len(new)) - np.searchsorted(new, new)
        new = new[(rank == 0) | (table["area"][new] > (0.55 * rank + 0.7) * rules.typical_area)]
        objects, (shared, numbers) = self._new_objects(table[new]), np.unique(new, return_counts=True)
        lone = objects[np.isin(new, shared[numbers == 1])]
        for piece, number in zip(shared[numbers > 1], numbers[numbers > 1], strict=True):
            first = int(np.searchsorted(new, piece))
            group = objects[first : first + number]
            major, minor = (np.median(lone["major"]), np.median(lone["minor"])) if len(lone) else rules.variances()
            newcomers.spread_out(group, major, minor)
        self.objects = np.concatenate([self.objects, objects], dtype=OBJECT)
        return np.append(seats, new)

    def _new_objects(self, bodies: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
        objects = np.zeros(len(bodies), OBJECT)
        motion.start(objects, bodies)
        objects["id"] = self.highest_id + 1 + np.arange(len(bodies)) if ids is None else ids
        self.highest_id = max(self.highest_id, int(objects["id"].max(initial=0)))
        return objects

    def _estimates(self, outlines: Coded, outcomes: np.ndarray, shape: Shape) -> PackedEstimates:
        objects, areas = self.objects, outcomes["area"]
        scores = np.sqrt(np.minimum(areas, objects["area"]) / np.maximum(areas, objects["area"]))
        scores *= np.where(outcomes["partner"] == NONE, 1, 0.7 - 0.4 * outcomes["overlap"])
        estimates = PackedEstimates(objects["id"].copy(), scores, *outlines, shape)
        return estimates.without(objects["id"][objects["is_hidden"]]) if objects["is_hidden"].any() else estimates

    def _contacts(self, chosen: np.ndarray) -> list[Doubt]:
        objects = self.objects[chosen & ~self.objects["is_hidden"]]
        doubts: dict[tuple[int, ...], Doubt] = {}
        for id_, partner, frames, overlap in objects[["id", "partner", "touching", "overlap"]].tolist():
            ids = min(id_, partner), max(id_, partner)
            reason = "they crossed" if overlap > 0.25 else "they touched"
            doubts[ids] = Doubt(self._step - frames, self._step - 1, ids, reason, 0.1 + 0.7 * overlap)
        return list(doubts.values())

    def _note_doubts(self, outcomes: np.ndarray) -> None:
        objects, is_seen = self.objects, outcomes["area"] > 0
        if (has_parted := (objects["touching"] > 0) & is_seen & (outcomes["partner"] == NONE)).any():
            self.news.doubts += self._contacts(has_parted)
        if (is_back := (objects["missed"] > 0) & is_seen & ~objects["is_hidden"]).any():
            for id_, frames in objects[is_back][["id", "missed"]].tolist():
                severity = 0.2 + 0.6 * frames / (frames + 5)
                self.news.doubts.append(
                    Doubt(self._step - frames, self._step, (id_,), "lost and found again", severity)
                )

    def _mend(self, first: int, second: int, frames: int, estimates: PackedEstimates) -> PackedEstimates:
        mending.swap(self.objects, first, second)
        ids, parted = (int(self.objects["id"][first]), int(self.objects["id"][second])), self._step + 1 - frames
        self.news.swaps.append(Swap(parted, *ids))
        self.news.doubts.append(Doubt(parted - 1, parted, ids, "swapped back by their size and look", 0.85))
        return estimates.swapped(*ids)

    def _retire(self, shape: Shape) -> None:
        """Forget the objects that have left, and those that were only a part of another."""
        objects, rules = self.objects, self.rules
        has_withered = objects["area"] < _WITHERED * rules.least_area
        if not rules.are_cells:  # a part that an obstacle had cut off is back with its body
            has_rejoined = objects["touching"] > np.maximum(objects["lone"], _SHORT_PATIENCE)
            has_withered |= has_rejoined & (objects["area"] < newcomers.WHOLE_BODY * rules.typical_area)
        if rules.count is not None or not (objects["missed"].any() or objects["squeezed"].any() or has_withered.any()):
            return
        may_have_left = at_border(objects, shape)
        patience = np.where(may_have_left | rules.are_cells, _SHORT_PATIENCE, _PATIENCE)
        is_speck = (objects["age"] - objects["missed"] < CONFIRMED_AFTER) & (not rules.trusts_pieces)
        patience = np.minimum(patience, np.where(is_speck, 0, 3 * objects["lone"]))
        is_gone = (objects["missed"] > patience) | (has_withered & ~objects["is_marked"])
        is_gone |= objects["squeezed"] > np.minimum(objects["lone"], _SHORT_PATIENCE if rules.are_cells else _PATIENCE)
        if not is_gone.any():
            return
        self.news.specks += objects["id"][
            is_gone & (objects["lone"] < CONFIRMED_AFTER) & (objects["age"] <= HINDSIGHT) & (not rules.trusts_pieces)
        ].tolist()
        for id_, missed in objects[is_gone & ~may_have_left & ~is_speck & ~objects["is_hidden"]][
            ["id", "missed"]
        ].tolist():
            last = self._step - missed
            self.news.doubts.append(Doubt(last, min(last + 1, self._step), (id_,), "vanished in the open", 0.6))
        self.objects = objects[~is_gone]
