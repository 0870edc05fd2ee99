"""Running one job: tracking, writing, and saying what came of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from gputrack.cli.job import Job
from gputrack.cli.parsing import describe_ids, parse_box
from gputrack.io import Footage, Result, ResultWriter
from gputrack.io.claim import read_record
from gputrack.io.outputs import paths_of
from gputrack.results.doubts import Doubt, worst_first
from gputrack.results.units import PIXELS
from gputrack.session.marks import split_labels
from gputrack.trackers.crowd_tracker import CrowdTracker

_DOUBTS_SHOWN = 3
_IMAGE_OUTPUTS = ("plot", "objects", "labels")
"""Those that would become frames of a folder that they were written to."""


class Tracked(NamedTuple):
    frames: int
    lost: Mapping[int, int]
    """By id, the number of frames in which a marked object was lost."""


def run(
    job: Job,
    device: str,
    overwrite: bool,
    on_frame: Callable[[int | None], None] = lambda _: None,
    *,
    say: Callable[[str], None] = lambda _: None,
    notes: Mapping[str, Any] | None = None,
    also: Sequence[str] = (),
) -> Tracked:
    """Track and write.

    Args:
        on_frame: Gets the expected number of frames.
        say: Gets what was read from the source and the mask, what was found of a crowd, and the worst doubts.
        notes: They join the record.
        also: Outputs beside the job's own.
    """
    if job.marks:
        return _replay(job, device, overwrite, on_frame, say, notes, also)
    footage, boxes = job.open(), [parse_box(text) for text in job.box]
    masks = split_labels(job.mask) if job.mask else {}
    changes = job.changes(list(masks))
    writer = open_writer(job, footage, [*job.output_names(), *also], job.measuring(), overwrite, notes)
    scale = writer.measuring.scale(footage.origin)
    tracker = job.make_tracker(device)

    if footage.origin.scale.unit != PIXELS and scale.unit != PIXELS and job.pixel_size is None:
        say(f"A pixel is {scale}, as the file states; --unit px gives pixels")
    if masks:
        say(f"Read {describe_ids(masks)} from {job.mask}")
    expected = _expected_length(footage)
    results = tracker.stream(
        footage,
        boxes,
        masks=masks,
        start=job.start,
        repair=True,
        with_frames=writer.uses_frames,
        on_frame=lambda: on_frame(expected),
        **changes,
    )
    lost: dict[int, int] = {}
    with writer, closing(results):
        if isinstance(tracker, CrowdTracker):
            _write_crowd(tracker, _saying_doubts(results, say), writer, say)
        else:
            lost = _write_counting_losses(_saying_doubts(results, say), writer)
    return Tracked(writer.count, lost)


def _replay(
    job: Job,
    device: str,
    overwrite: bool,
    on_frame: Callable[[int | None], None],
    say: Callable[[str], None],
    notes: Mapping[str, Any] | None,
    also: Sequence[str],
) -> Tracked:
    from gputrack.cli.marked_jobs import marks_of  # pydantic is slow to load
    from gputrack.review.replay import replay

    marks, footage = marks_of(job), job.open()
    outputs = [*job.output_names(is_crowd=marks.crowd is not None), *also]
    writer = open_writer(job, footage, outputs, marks.measuring(job.measuring()), overwrite, notes)
    expected = _expected_length(footage)
    # Each frame is worked on once to be tracked, at least, and once to be written.
    results = replay(marks, job.video, device, writer.uses_frames, lambda: on_frame(expected and 2 * expected))
    with writer, closing(results):
        lost = _write_counting_losses(_saying_doubts(results, say), writer)
    return Tracked(writer.count, {} if marks.crowd else lost)


def open_writer(
    job: Job,
    footage: Footage,
    outputs: Sequence[str],
    measuring: Mapping[str, Any],
    overwrite: bool,
    notes: Mapping[str, Any] | None = None,
) -> ResultWriter:
    """It refuses now whatever could not be written. Nothing is made before its first result."""
    _protect_input(job, outputs)
    record = {**job.notes(), **(notes or {})}
    writer = ResultWriter(job.output, outputs, overwrite=overwrite, source=footage, notes=record, **measuring)
    if writer.measuring.zones:
        writer.check(footage.origin, job.start_frame().shape)
    return writer


def _write_counting_losses(results: Iterable[Result], writer: ResultWriter) -> dict[int, int]:
    lost: Counter[int] = Counter()
    for result in results:
        writer.write(result)
        lost.update(id_ for id_, estimate in result.estimates.items() if not estimate.found)
    return dict(sorted(lost.items()))


def _protect_input(job: Job, outputs: Sequence[str]) -> None:
    source, folder = Path(job.video).resolve(), Path(job.output).resolve()
    places = paths_of([*outputs, *read_record(folder).get("outputs", ())], folder).values()
    if any(map(source.is_relative_to, places)) or (source == folder and not set(outputs).isdisjoint(_IMAGE_OUTPUTS)):
        raise ValueError(f"the results in {job.output} would replace or join the input; choose another folder")


def _expected_length(footage: Footage) -> int | None:
    ends = [end for end in (footage.stop, footage.stated_length) if end]
    return min(ends) - footage.first if ends else None


def _write_crowd(
    tracker: CrowdTracker, results: Iterable[Result], writer: ResultWriter, say: Callable[[str], None]
) -> None:
    """Say what it decided as soon as that is known."""
    children = 0
    for index, result in enumerate(results):
        writer.write(result)
        if index == 0:
            picture = f"; see {writer.folder / 'objects.png'}" if "objects" in writer.outputs else ""
            say(f"Looking for {tracker.summary}. Frame {result.number} has {len(result.estimates)}{picture}")
        children += len(result.parents)
    if children:
        say(f"Divisions: {children // 2}")


def _saying_doubts(results: Iterable[Result], say: Callable[[str], None]) -> Iterator[Result]:
    """After the last result, say where a person should look."""
    worst: list[Doubt] = []
    doubts = 0
    for result in results:
        worst, doubts = worst_first([*worst, *result.doubts])[:_DOUBTS_SHOWN], doubts + len(result.doubts)
        yield result
    if doubts:
        say(f"Doubts: {doubts}. Check first: {'; '.join(map(str, worst))}")
