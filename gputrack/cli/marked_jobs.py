"""Between a job's options and a marks file's contents."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gputrack.cli.job import Job
from gputrack.cli.parsing import Place, parse_box
from gputrack.geometry import Shape
from gputrack.results.estimate import Outline
from gputrack.review.drawing import polygons_of
from gputrack.review.marks_file import MarksFile, Measures, Setup
from gputrack.review.steps import Area, Crowd, Draw, Example, Rename, Runs, Scene, Step, Zone, explain
from gputrack.session.marks import gather, split_labels
from gputrack.trackers.crowd.arena import Arena

MARKING = ("box", "mask", "correct", "remove", "swap", "absent")
"""The options that say where objects are, as the steps of a marks file do."""
_CROWD = ("all", "count", "divisions", "arena")
_SETUP = ("frames", "channels", "series", "intensity_range", "tracker", "preset", "seed")
_MEASURES = ("fps", "pixel_size", "unit", "min_move", "rest_speed")


def given_options(job: Job, names: tuple[str, ...]) -> list[str]:
    """Those of the fields that are not at their defaults, as options."""
    plain = Job(job.video, job.output)
    changed = (name for name in names if getattr(job, name) not in (getattr(plain, name), []))
    return [f"--{name.replace('_', '-')}" for name in changed]


def marks_of(job: Job) -> MarksFile:
    """The job's marks file, which its options must not contradict."""
    assert job.marks is not None
    if given := given_options(job, (*MARKING, *_CROWD, "start")):
        raise ValueError(f"the marks file says what to track, so leave out {given[0]}; gputrack review can change it")
    marks = MarksFile.read(Path(job.marks))
    if (given := given_options(job, _SETUP)) and contradicts(setup_of(job), marks.setup):
        raise ValueError(f"the marks were made with other options, which the file holds; leave out {', '.join(given)}")
    return marks


def contradicts(given: Setup, saved: Setup) -> bool:
    """An option that is at its default contradicts nothing."""
    return any(getattr(saved, name) != value for name, value in given.model_dump(exclude_defaults=True).items())


def setup_of(job: Job) -> Setup:
    tracker: dict[str, Any] = {"tracker": job.tracker, "preset": job.preset, "seed": job.seed}
    try:
        return Setup(**job.reading(), intensity_range=job.intensities(), **tracker)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def measures_of(job: Job) -> Measures:
    numbers = {name: getattr(job, name) for name in _MEASURES}
    return Measures(**numbers, default_class=job.measuring()["classes"].get(None))


def with_only_marks(job: Job, path: Path) -> Job:
    """The job that replays a review, which has taken over its other options."""
    plain = Job(job.video, job.output)
    return replace(job, marks=str(path), **{name: getattr(plain, name) for name in (*_CROWD, *_SETUP, "start")})


def arena_of(job: Job, frame_shape: Shape) -> Area | None:
    if not job.arena:
        return None
    arena = Arena.checked({text: Place.parse(text).value("--arena") for text in job.arena})
    outline = Outline.from_coverage(arena.mask(frame_shape))
    assert outline is not None
    return Area(**_area_fields(outline))


def crowd_of(job: Job, frame_shape: Shape) -> Crowd | None:
    if not job.all:
        return None
    marks = gather([parse_box(text) for text in job.box], split_labels(job.mask) if job.mask else None, None)
    examples = tuple(
        Example(id=id_, shape=tuple(mark.box.tolist()) if mark.outline is None else Runs.of(mark.outline))
        for id_, mark in marks.items()
    )
    start, arena = job.reading()["first"] if job.start is None else job.start, arena_of(job, frame_shape)
    return Crowd(frame=start, count=job.count, divisions=job.divisions, arena=arena, examples=examples)


def annotations_of(job: Job, frame_shape: Shape) -> tuple[Scene, dict[int, str]]:
    """The job's arena and zones, and its objects' names."""
    measuring = job.measuring()
    zones = tuple(
        Zone(name=name, **_area_fields(area.outline(frame_shape, f"zone {name!r}")))
        for name, area in measuring["zones"].items()
    )
    names = {id_: name for id_, name in measuring["classes"].items() if id_ is not None}
    return Scene(arena=arena_of(job, frame_shape), zones=zones), names


def annotating_steps(scene: Scene, names: dict[int, str]) -> list[Step]:
    return [Draw(scene=scene, joined=True), *(Rename(id=id_, name=name, joined=True) for id_, name in names.items())]


def _area_fields(outline: Outline) -> dict[str, Any]:
    """Of an area with exactly these pixels."""
    border = max(polygons_of(outline), key=len)
    points = tuple((float(x), float(y)) for x, y in zip(border[::2], border[1::2], strict=True))
    return {"kind": "polygon", "points": points, "pixels": Runs.of(outline)}
