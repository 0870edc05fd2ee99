"""From results to the rows of track.csv and summary.csv."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from gputrack.arrays import as_number
from gputrack.geometry import Shape
from gputrack.io.origin import Origin
from gputrack.io.result import Result
from gputrack.io.zones import as_zones
from gputrack.results.names import Classes
from gputrack.results.units import Scale
from gputrack.results.zones import ZoneMap

if TYPE_CHECKING:
    from gputrack.results.objects import FrameObjects

Columns: TypeAlias = dict[str, np.ndarray]


class Measuring:
    """The user's options for measurements, checked.

    Args:
        fps: Frames a second, in place of the source's own clock.
        pixel_size: The side of a pixel, in place of the source's own.
        unit: The unit of ``pixel_size``, such as "mm". Alone, it converts the source's own; "px" turns that off.
        zones: A dict of shapes by name, or a label image. A shape is a box ``(x, y, w, h)``, a circle
            ``(x, y, radius)``, a polygon's ``(K, 2)`` corners or a mask, in pixels.
        classes: One class name for all objects, or a dict of names by id.
        min_move: Movements within this radius are jitter, and add no distance. By default it follows from size.
        rest_speed: An object that is no faster than this is at rest. By default it follows from its size.
    """

    def __init__(
        self,
        *,
        fps: float | None = None,
        pixel_size: float | None = None,
        unit: str | None = None,
        zones: Any = None,
        classes: str | Mapping[int | None, str] | None = None,
        min_move: float | None = None,
        rest_speed: float | None = None,
    ) -> None:
        self.fps = None if fps is None else as_number(fps, "fps", 0, above=True)
        self.min_move = None if min_move is None else as_number(min_move, "min_move", 0)
        self.rest_speed = None if rest_speed is None else as_number(rest_speed, "rest_speed", 0)
        self.pixel_size, self.unit = pixel_size, unit
        self.scale(Origin(scale=Scale(unit="m")))  # whether a unit alone will do depends on the source
        self.zones, self.classes = as_zones(zones), Classes(classes)

    def scale(self, origin: Origin) -> Scale:
        return origin.scale.overridden(self.pixel_size, self.unit)


class Measured(NamedTuple):
    """What a writer gets for each frame."""

    result: Result
    objects: "FrameObjects"
    rows: Columns
    """The frame's part of track.csv; empty if no output needs it."""


class Measurer:
    """Measures one video's results, in order."""

    def __init__(self, options: Measuring, origin: Origin, frame_shape: Shape) -> None:
        self.options, self.frame_shape, self.classes = options, frame_shape, options.classes
        self.scale, self.zones = options.scale(origin), ZoneMap(options.zones, frame_shape)
        self.time_unit = "frame"
        chosen = [] if origin.channels is None else np.atleast_1d(origin.channels).tolist()
        self._is_chosen = bool(chosen)
        self._channel_columns = {f"intensity_{channel}": place for place, channel in enumerate(chosen) if chosen[1:]}

    @cached_property
    def _tally(self) -> Any:
        from gputrack.results.tally import Tally  # Numba is slow to load

        intensities = ["intensity", *self._channel_columns]
        return Tally(self.scale, self.zones.names, intensities, self.options.min_move, self.options.rest_speed)

    def measure(self, result: Result, with_rows: bool = True) -> Measured:
        from gputrack.results.objects import FrameObjects

        if self.options.fps:
            result = result._replace(time=result.number / self.options.fps)
        if not math.isnan(result.time):
            self.time_unit = "s"
        self.classes.inherit(result.parents)
        objects = FrameObjects(result.estimates, result.frame_shape)
        return Measured(result, objects, self._rows(result, objects) if with_rows else {})

    def when(self, result: Result) -> float:
        """In ``time_unit``."""
        return float(result.time if self.time_unit == "s" else result.number)

    def _intensities(self, result: Result, objects: "FrameObjects") -> np.ndarray:
        """The first chosen channel, or the mean of red, green and blue; then each of several chosen channels."""
        if result.frame is None:
            return np.full((len(objects), 1 + len(self._channel_columns)), np.nan)
        means = objects.mean_values(result.frame)
        main = means[:, 0] if self._is_chosen else means.mean(axis=1)
        return np.column_stack([main, means[:, list(self._channel_columns.values())]])

    def _rows(self, result: Result, objects: "FrameObjects") -> Columns:
        from gputrack.results.tally import Sightings

        count, scale = len(objects), self.scale
        intensities, patches = self._intensities(result, objects), self.zones.patches_at(objects.centroids)
        sightings = Sightings(result.number, self.when(result), objects, intensities, self.zones.holds[patches])
        parents, speeds = self._tally.add(sightings, result.parents)
        boxes = objects.boxes * (scale.width, scale.height, scale.width, scale.height)
        return {
            "frame": np.full(count, result.number),
            "time": np.full(count, result.time, float),
            "id": objects.ids,
            "found": objects.found.astype(np.int64),
            "score": objects.scores.round(4),
            **dict(zip(("x", "y", "width", "height"), boxes.T, strict=True)),
            **objects.geometry(scale),
            "parent": parents,
            "speed": speeds,
            "intensity": intensities[:, 0],
            "zone": self.zones.patch_names[patches],
            **dict(zip(self._channel_columns, intensities.T[1:], strict=True)),
            "length_unit": np.full(count, scale.unit, object),
        }

    def summary(self) -> Columns:
        """A row for each object so far."""
        columns = self._tally.columns()
        ids = columns["id"].tolist()
        return columns | {
            "class": np.array([self.classes.name_of(id_) for id_ in ids], object),
            "length_unit": np.full(len(ids), self.scale.unit, object),
            "time_unit": np.full(len(ids), self.time_unit, object),
        }
