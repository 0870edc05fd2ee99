"""The work that the report scores, times and profiles, at full size or small enough for the emulator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from gputrack import CrowdTracker, MultiTracker, ops
from gputrack.arrays import as_array
from gputrack.backends import Backend, select
from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.evaluation.crowds import CrowdClip, score_crowd
from gputrack.evaluation.discs import discs_clip
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.evaluation.metrics import box_overlaps, jaccard
from gputrack.io.labels import index_labels
from gputrack.trackers.catalog import make_tracker

FULL_HD = 1080, 1920
_ENDLESS = 100_000  # frames; more than any timing takes


class Workload(Protocol):
    metric: str
    """What ``score`` gives."""

    def score(self, device: Backend) -> float:
        """From 0 to 1, for the whole of the work."""

    def start(self, device: Backend) -> Callable[[], float]:
        """A function that does one more round, such as a frame, and says how many units of work that was."""


def _to_and_fro(frames: Sequence[np.ndarray]) -> LazyImages:
    last = len(frames) - 1
    return LazyImages(lambda index: frames[last - abs(index % (2 * last) - last)], range(_ENDLESS))


def _next_frame(results: Any, objects: int, units: int) -> float:
    found = sum(estimate.found for estimate in next(results).estimates.values())
    if found < 0.8 * objects:
        raise ValueError(f"only {found} of {objects} objects are followed, so a rate would mean nothing")
    return units


@dataclass
class Following:
    """A tracker that is given its objects. A unit is one object in one frame."""

    name: str
    make_clip: Callable[[], Clip]
    preset: str | None = None
    seeds: int = 1

    @property
    def metric(self) -> str:
        return "J" if self.name == "dgacm" else "box overlap"

    @cached_property
    def _clip(self) -> Clip:
        return self.make_clip().in_memory()

    def _stream(self, frames: Sequence[np.ndarray], device: Backend, seed: int = 0) -> Any:
        tracker = MultiTracker(make_tracker(self.name, preset=self.preset, device=device, seed=seed))
        return tracker.stream(frames, labels=self._clip.labels[0], with_frames=False)

    def score(self, device: Backend) -> float:
        overlaps = []
        for seed in range(self.seeds):
            for result in list(self._stream(self._clip.frames, device, seed))[1:]:
                labels = self._clip.labels[result.number]
                ids, _, places = index_labels(labels)
                for id_, place in zip(ids.tolist(), places, strict=True):
                    overlaps.append(self._overlap(result.estimates[id_], labels, id_, place))
        return float(np.mean(overlaps))

    def _overlap(self, estimate: Any, labels: np.ndarray, id_: int, place: tuple[slice, slice]) -> float:
        rows, columns = place
        if not estimate.found:
            return 0.0
        if self.name != "dgacm":
            true_box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
            return float(box_overlaps(estimate.box, np.array(true_box, float)))
        outline = estimate.outline  # whole masks of hundreds of objects would take longer than tracking them
        common = np.count_nonzero(outline.mask() & (labels[outline.region.slices] == id_))
        return common / (outline.area() + np.count_nonzero(labels[place] == id_) - common)

    def start(self, device: Backend) -> Callable[[], float]:
        objects = int(self._clip.labels[0].max())
        return partial(_next_frame, self._stream(_to_and_fro(self._clip.frames), device), objects, objects)


@dataclass
class Finding:
    """CrowdTracker. A unit is a frame."""

    make_clip: Callable[[], CrowdClip]
    divisions: bool = False
    metric = "IDF1"

    @cached_property
    def _clip(self) -> CrowdClip:
        return self.make_clip()

    @cached_property
    def _frames(self) -> list[np.ndarray]:
        return list(self._clip.frames)

    def score(self, device: Backend) -> float:
        tracks = CrowdTracker(divisions=self.divisions, device=device).track(self._frames)
        return score_crowd(tracks, self._clip)["IDF1"]

    def start(self, device: Backend) -> Callable[[], float]:
        results = CrowdTracker(device=device).stream(_to_and_fro(self._frames), with_frames=False)
        return partial(_next_frame, results, len(self._clip.points[0].ids), 1)


@dataclass
class Evolving:
    """A dense level set that shrinks a ball, on arrays that stay on the device. A unit is one step of one cell."""

    shape: tuple[int, ...]
    steps: int
    metric = "J with the cells that the CPU's contour crossed"

    @cached_property
    def fields(self) -> list[np.ndarray]:
        """φ, the edge weight and the area weight."""
        axes = [axis.astype(np.float32) - 0.47 * self.shape[0] for axis in np.ogrid[tuple(map(slice, self.shape))]]
        phi = np.sqrt(sum(axis**2 for axis in axes)) - self.shape[0] / 3
        ripples = np.sin(axes[-1] / 5) * np.sin(axes[-2] / 7)
        return [phi, np.broadcast_to(1 + ripples / 2, self.shape).copy(), np.full_like(phi, 1.5)]

    def _evolve(self, fields: list[Any], device: Backend) -> Any:
        flow = {"iterations": self.steps, "mu": 0.2, "timestep": 0.5, "ndim": len(self.shape)}
        return ops.evolve_level_set(*fields, device=device, **flow)

    def _crossed(self, device: Backend) -> np.ndarray:
        return (as_array(self._evolve(self.fields, device), "φ") < 0) != (self.fields[0] < 0)

    @cached_property
    def _crossed_on_cpu(self) -> np.ndarray:
        crossed = self._crossed(select("cpu"))
        if not crossed.any():
            raise ValueError("the contour did not move, which leaves nothing to compare")
        return crossed

    def score(self, device: Backend) -> float:
        return jaccard(self._crossed(device) if device.on_gpu else self._crossed_on_cpu, self._crossed_on_cpu)

    def start(self, device: Backend) -> Callable[[], float]:
        resident = [device.export(device.upload(field)) for field in self.fields]

        def evolve() -> float:
            self._evolve(resident, device)
            device.wait()
            return math.prod(self.shape) * self.steps

        return evolve


@dataclass(frozen=True)
class Row:
    title: str
    full: Workload
    small: Workload
    target: float | None = None
    """Units a second on an H100. A row with none is only scored."""
    unit: str = "fps"


def _one(name: str, shape: tuple[int, int], **options: Any) -> tuple[Following, Following]:
    small = Following(name, partial(moving_clip, 3, (75, 101), size=32), options.get("preset"))
    return Following(name, partial(moving_clip, 40, shape), **options), small


def _many(name: str, objects: int) -> tuple[Following, Following]:
    small = Following(name, partial(discs_clip, 3, (50, 100), 2, size=22))
    return Following(name, partial(discs_clip, 19, FULL_HD, objects, size=40)), small


# The particle filters are scored over several seeds, since rounding alone can pick another particle.
ROWS = {
    "dgacm": Row("Default DGACM, one object, 480p", *_one("dgacm", (480, 854)), 2500),
    "batch": Row("Default DGACM, 256 objects, 1080p", *_many("dgacm", 256), 25_000, "object-frames a second"),
    "crowd": Row(
        "CrowdTracker, 1,000 objects, 1080p",
        Finding(partial(swimmers, 60, FULL_HD, count=1000, size=14)),
        Finding(partial(swimmers, 12, (80, 120), count=4, size=14)),
        1000,
    ),
    "paper": Row("Paper DGACM, 640x480", *_one("dgacm", (480, 640), preset="paper"), 1000),
    "box": Row("BoxTracker, 480p", *_one("box", (480, 854)), 3000),
    "mivt": Row("MIVT, 480p", *_one("mivt", (480, 854), seeds=5), 3000),
    "plane": Row(
        "Level set, 256², 320 steps in 0.5 ms",
        Evolving((256, 256), 320),
        Evolving((40, 40), 8),
        256**2 * 320 / 0.5e-3,
        "cell steps a second",
    ),
    "dense": Row("Level set, 4096²", Evolving((4096, 4096), 48), Evolving((80, 80), 4), 100e9, "cell steps a second"),
    "volume": Row("Level set, 512³", Evolving((512,) * 3, 16), Evolving((20,) * 3, 4), 40e9, "cell steps a second"),
    "ivt": Row("IVT, 480p", *_one("ivt", (480, 854), seeds=5)),
    "boxes": Row("BoxTracker, 64 objects, 1080p", *_many("box", 64)),
    "cells": Row(
        "CrowdTracker with divisions, 300 cells",
        Finding(nuclei, divisions=True),
        Finding(partial(nuclei, 8, (80, 80), count=5), divisions=True),
    ),
}
