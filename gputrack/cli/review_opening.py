"""From what ``gputrack review`` is given to the folder that keeps its work, and the marks that it starts from."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from gputrack.cli import marked_jobs, running
from gputrack.cli.console import console
from gputrack.cli.job import Job
from gputrack.io.claim import RECORD, read_record
from gputrack.io.measurer import Measuring
from gputrack.review.earlier import mask_files, masks_digest
from gputrack.review.export import HAS_MARKS
from gputrack.review.marks_file import MARKS_NAME, MarksFile, Measures, Setup
from gputrack.review.source import Source
from gputrack.review.steps import Load, Step
from gputrack.review.store import STORE_NAME


class Opened(NamedTuple):
    folder: Path
    marks: MarksFile
    source: Source


class _Subject(NamedTuple):
    """What is to be reviewed."""

    name: str
    video: Path
    setup: Setup
    measures: Measures
    origin: str | None = None
    first_steps: Callable[[Path, Source], list[Step]] = lambda folder, source: []
    """For a review that is new."""


def open_review(job: Job, video: str | None, device: str) -> Opened:
    """``job.video`` is footage, a folder of results or of a review, or a marks file. ``job.output`` may be empty.

    ``video`` is where the footage of the last three is, if not where they say.
    """
    given, output = Path(job.video), Path(job.output) if job.output else None
    if job.is_camera:
        raise ValueError("a camera cannot be reviewed; record a video first")
    if given.name == MARKS_NAME and (given.parent / STORE_NAME).exists():
        given = given.parent
    is_review = (given / STORE_NAME).exists() or ((given / MARKS_NAME).exists() and not read_record(given))
    if is_review and output is None:
        output = given
    if is_review or read_record(given).get(HAS_MARKS):
        subject = _marks(given / MARKS_NAME, given, video)
    elif given.suffix.lower() == ".json":
        subject = _marks(given, given.with_suffix(""), video)
    elif read_record(given) and not _holds_frames(given):
        subject = _results(given, video, device)
    elif video is not None:
        raise ValueError(f"--video is for results or marks whose footage has moved, and {given} is neither")
    else:
        name = given.resolve().name if given.is_dir() else given.stem
        subject = _Subject(name, given.resolve(), marked_jobs.setup_of(job), Measures())
    if marked_jobs.contradicts(marked_jobs.setup_of(job), subject.setup):
        raise ValueError(f"{given} was made with other options, which it holds; leave them out")

    is_in_place = output is not None and output.resolve() == given.resolve() and is_review
    folder, saved = (given, MarksFile.read(given / MARKS_NAME)) if is_in_place else _work_folder(subject, output)
    source = Source(subject.video, subject.setup, device)
    height, width = source.frame_shape
    marks = saved or MarksFile(
        video=str(subject.video),
        width=width,
        height=height,
        setup=subject.setup,
        measures=subject.measures,
        origin=subject.origin,
        steps=tuple(subject.first_steps(folder, source)),
    )
    source.require_shape(marks.frame_shape)
    measures = marks.measures.model_copy(update=marked_jobs.measures_of(job).model_dump(exclude_none=True))
    marks = marks.model_copy(update={"video": str(subject.video), "measures": measures})
    Measuring(**marks.measuring()).scale(source.footage.origin)
    return Opened(folder, marks, source)


def _holds_frames(folder: Path) -> bool:
    """Whether results were written into the very folder of images that was tracked."""
    record = read_record(folder)
    video = (record.get("source") or {}).get("path") or record.get("job", {}).get("video")
    return video is not None and Path(video).resolve() == folder.resolve()


def _work_folder(subject: _Subject, output: Path | None) -> tuple[Path, MarksFile | None]:
    """The one that holds an earlier review of the subject, with its marks, or else one that is free."""
    numbered = (Path(f"{subject.name}-review{f'-{number}' if number > 1 else ''}") for number in count(1))
    for folder in [output] if output else numbered:
        if not os.path.lexists(folder / MARKS_NAME):
            return folder, None
        saved = MarksFile.read(folder / MARKS_NAME)
        if (Path(saved.video), saved.origin, saved.setup) == (subject.video, subject.origin, subject.setup):
            return folder, saved
    raise FileExistsError(f"{output} holds a review of other footage, or with other options; choose another folder")


def _marks(path: Path, named_after: Path, video: str | None) -> _Subject:
    marks = MarksFile.read(path)
    footage = Path(video or marks.video).resolve()
    if not footage.exists():
        raise FileNotFoundError(f"{path} is of {footage}, which is not there; say where it is with --video")

    def first_steps(_: Path, source: Source) -> list[Step]:
        source.require_shape(marks.frame_shape)
        return list(marks.steps)

    origin = hashlib.sha256(path.read_bytes()).hexdigest()
    return _Subject(named_after.resolve().name, footage, marks.setup, marks.measures, origin, first_steps)


def _results(folder: Path, video: str | None, device: str) -> _Subject:
    job = _recorded_job(folder, video)
    marks = MarksFile.read(Path(job.marks)) if job.marks else None
    masks = mask_files(folder)
    setup = marks.setup if marks else marked_jobs.setup_of(job)
    measures = marked_jobs.measures_of(job)
    if marks:
        measures = marks.measures.model_copy(update=measures.model_dump(exclude_none=True))
    digest = masks_digest(folder)

    def first_steps(work: Path, source: Source) -> list[Step]:
        earlier = folder if masks else _tracked_again(job, work / "earlier", device)
        scene, names = marked_jobs.annotations_of(job, source.frame_shape)
        crowd = marked_jobs.crowd_of(job, source.frame_shape)
        if marks:
            scene = marks.scene.model_copy(update={"zones": (*marks.scene.zones, *scene.zones)})
            names, crowd = marks.names | names, marks.crowd
        load = Load(folder=str(earlier.resolve()), sha256=digest if masks else masks_digest(earlier), crowd=crowd)
        return [load, *marked_jobs.annotating_steps(scene, names)]

    origin = hashlib.sha256((folder / RECORD).read_bytes() + digest.encode()).hexdigest()
    return _Subject(folder.resolve().name, Path(job.video).resolve(), setup, measures, origin, first_steps)


def _tracked_again(job: Job, folder: Path, device: str) -> Path:
    console.print("These results have no masks, so their job is run again first")
    running.run(replace(job, output=str(folder), outputs="masks,csv,doubts"), device, overwrite=True)
    return folder


def _recorded_job(folder: Path, video: str | None) -> Job:
    """With its paths made good: they are recorded as typed, in a folder that is not."""
    record: dict[str, Any] = read_record(folder)
    source = record.get("source") or {}
    if "job" in record:
        job = Job.from_record(record, str(folder))
    elif footage := video or source.get("path"):  # a program wrote them
        channels = ",".join(map(str, source.get("channels") or ())) or None
        numbers = list(mask_files(folder))
        if not numbers:
            raise ValueError(f"{folder} has no masks to review; give gputrack review the video instead")
        frames = f"{numbers[0]}:{numbers[-1] + 1}"
        job = Job(footage, str(folder), frames=frames, channels=channels, series=source.get("series"))
    else:
        raise ValueError(f"{folder} does not say which video it is of; name it with --video")
    places = dict(zip(job.paths(), record.get("inputs", {}).get("places", ()), strict=False))

    def candidates(name: str) -> Iterator[Path]:
        if name in places:
            yield folder / places[name]
        if name == job.video and source:
            yield Path(source["path"])
        yield from (home / name for home in (*folder.resolve().parents, Path()))

    def located(name: str) -> str:
        return str(next((path for path in candidates(name) if path.exists()), name))

    job = job.with_paths(located)
    if video is None and not Path(job.video).exists():
        raise FileNotFoundError(f"{folder} is of {job.video}, which is not there; say where it is with --video")
    return replace(job, video=video or job.video)
