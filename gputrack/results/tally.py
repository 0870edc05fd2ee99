"""Each object's totals over the frames so far: the rows of summary.csv."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gputrack.results import journeys
from gputrack.results.objects import FrameObjects
from gputrack.results.units import Scale

_TOTALS = np.dtype(
    [
        *((name, np.int64) for name in ("parent", "frames", "first_frame", "last_frame")),
        *((name, np.float64) for name in ("first_time", "last_time", "area")),
    ]
)
_VISITS = np.dtype(
    [("time", float), ("entries", np.int64), ("first_time", float), ("last_stay", np.int64), ("is_inside", bool)]
)


class Sightings(NamedTuple):
    """One frame, with a row for each of its objects."""

    number: int
    time: float
    """Seconds or, with no clock, frames."""
    objects: FrameObjects
    intensities: np.ndarray
    zones: np.ndarray
    """Whether each zone holds the centroid."""


def _ratio(amounts: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return amounts / np.where(divisors > 0, divisors, np.nan)


def _grown(table: np.ndarray, rows: int) -> np.ndarray:
    return np.concatenate([table, np.zeros((rows, *table.shape[1:]), table.dtype)], dtype=table.dtype)


class Tally:
    """Its memory grows with the number of objects, and not with the number of frames."""

    def __init__(
        self,
        scale: Scale,
        zone_names: Sequence[str],
        intensity_names: Sequence[str],
        min_move: float | None,
        rest_speed: float | None,
    ) -> None:
        self._scale, self._zone_names, self._intensity_names = scale, zone_names, intensity_names
        limits = (-1 if limit is None else limit for limit in (min_move, rest_speed))
        self._rules = np.array([(*limits, scale.area**0.5)], journeys.RULES)[0]
        self._rows: dict[int, int] = {}
        self._step = 0
        self._totals, self._journeys = np.zeros(0, _TOTALS), np.zeros(0, journeys.JOURNEY)
        self._visits = np.zeros((0, len(zone_names)), _VISITS)
        self._intensities = np.zeros((0, len(intensity_names)))

    def _rows_of(self, ids: Sequence[int]) -> np.ndarray:
        rows = self._rows
        places = np.array([rows.setdefault(id_, len(rows)) for id_ in ids], np.int64)
        if len(rows) > len(self._totals):
            self._totals, self._journeys = _grown(self._totals, len(rows)), _grown(self._journeys, len(rows))
            self._visits, self._intensities = _grown(self._visits, len(rows)), _grown(self._intensities, len(rows))
        return places

    def add(self, frame: Sightings, parents: Mapping[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Gives each object's parent and its speed since the frame before; NaN where there is none."""
        objects, found, self._step = frame.objects, frame.objects.found, self._step + 1
        all_rows, children = self._rows_of(objects.ids.tolist()), self._rows_of(list(parents))
        totals, rows, areas = self._totals, all_rows[found], objects.areas[found]
        totals["parent"][children] = list(parents.values())

        new = rows[totals["frames"][rows] == 0]
        totals["first_frame"][new], totals["first_time"][new] = frame.number, frame.time
        totals["last_frame"][rows], totals["last_time"][rows] = frame.number, frame.time
        totals["frames"][rows] += 1
        totals["area"][rows] += areas
        self._intensities[rows] += frame.intensities[found]

        places = objects.centroids[found] @ (self._scale.width, 1j * self._scale.height)
        lengths, intervals = journeys.advance(self._journeys, rows, places, areas, self._step, frame.time, self._rules)
        if self._zone_names:
            self._add_visits(rows, frame.zones[found], intervals, frame.time)
        speeds = np.full(len(objects), np.nan)
        speeds[found] = _ratio(lengths, intervals)
        return self._parents(all_rows), speeds

    def _add_visits(self, rows: np.ndarray, is_inside: np.ndarray, intervals: np.ndarray, time: float) -> None:
        visits, (which, zones) = self._visits, np.nonzero(is_inside)
        cells, stays = (rows[which], zones), self._journeys["stay"][rows[which]]
        is_first = visits["entries"][cells] == 0
        # An object that wavers on a border has not left: that takes a whole stay outside.
        is_back = ~visits["is_inside"][cells] & (stays > visits["last_stay"][cells] + 1)
        visits["first_time"][cells] = np.where(is_first, time, visits["first_time"][cells])
        visits["entries"][cells] += is_first | is_back
        visits["time"][cells] += intervals[which]
        visits["last_stay"][cells] = stays
        visits["is_inside"][rows] = is_inside

    def _parents(self, rows: np.ndarray) -> np.ndarray:
        parents = self._totals["parent"][rows]
        return np.where(parents > 0, parents, np.nan)

    def columns(self) -> dict[str, np.ndarray]:
        ids = sorted(self._rows)
        rows = self._rows_of(ids)
        totals, travel = self._totals[rows], journeys.finished(self._journeys[rows], self._rules)
        frames = totals["frames"]
        columns = {
            "id": np.array(ids, np.int64),
            "parent": self._parents(rows),
            "frames": frames,
            "duration": totals["last_time"] - totals["first_time"],
            "distance": travel["distance"],
            "mean_speed": _ratio(travel["distance"], travel["followed"]),
            "time_at_rest": travel["rest"],
            "time_followed": travel["followed"],
            "first_frame": np.where(frames > 0, totals["first_frame"], np.nan),
            "last_frame": np.where(frames > 0, totals["last_frame"], np.nan),
            "mean_area": _ratio(totals["area"], frames) * self._scale.area,
        }
        for name, sums in zip(self._intensity_names, self._intensities[rows].T, strict=True):
            columns[f"mean_{name}"] = _ratio(sums, frames)
        for name, visits in zip(self._zone_names, self._visits[rows].T, strict=True):
            latencies = np.where(visits["entries"] > 0, visits["first_time"] - totals["first_time"], np.nan)
            columns[f"time_in_{name}"] = visits["time"]
            columns[f"entries_to_{name}"] = visits["entries"]
            columns[f"latency_to_{name}"] = latencies
        return columns
