"""One video to track, as the command line and a row of a jobs file both describe it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from gputrack.cli.options import refuse_tracker_with_all
from gputrack.frame import Frame, FrameChecker, as_intensity_range
from gputrack.io import Footage, Result, ResultWriter, read_frames
from gputrack.io.folder import DEFAULT_OUTPUTS
from gputrack.results.doubts import Doubt, worst_first
from gputrack.session.marks import Mark, split_labels
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.crowd_tracker import CrowdTracker
from gputrack.trackers.multi import MultiTracker

ALL_DEFAULT = ",".join(DEFAULT_OUTPUTS)
_CROWD_OPTIONS = ("all", "count", "divisions", "arena")
_DOUBTS_SHOWN = 3


def parse_numbers(text: str, option: str, form: str, counts: Sequence[int], kind: type = float) -> list[Any]:
    try:
        numbers = [kind(part) for part in re.split(r"\s*[,\s]\s*", text.strip(" ()[]"))]
    except ValueError:
        numbers = []
    if len(numbers) not in counts:
        raise ValueError(f"{option} must be {form}, got {text!r}")
    return numbers


def parse_box(text: str, option: str = "--box") -> list[float]:
    return parse_numbers(text, option, "four numbers, X,Y,W,H", [4])


def _is_numbers(text: str) -> bool:
    return re.fullmatch(r"[-\d.,\s]+", text) is not None


def _pairs_by_number(texts: Sequence[str], pattern: str, form: str) -> dict[int, list[tuple[int, int]]]:
    pairs = defaultdict(list)
    for text in texts:
        if (parts := re.fullmatch(pattern, text)) is None:
            raise ValueError(f"{form}, got {text!r}")
        pairs[int(parts[1])].append((int(parts[2]), int(parts[3])))
    return pairs


class Correction(NamedTuple):
    """One ``--correct``."""

    frame: str
    id: str | None
    mark: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if (parts := re.fullmatch(r"(\d+):(?:(\d+):)?(.+)", text)) is None:
            raise ValueError(f"--correct must be FRAME:[ID:]X,Y,W,H or FRAME:[ID:]MASK.png, got {text!r}")
        return cls(*parts.groups())

    @property
    def is_box(self) -> bool:
        return _is_numbers(self.mark)

    def marks(self) -> Mapping[int, Any]:
        if self.is_box:
            return {int(self.id or 1): parse_box(self.mark, "the box of --correct")}
        marks = split_labels(self.mark)
        if self.id is None:
            return marks
        if len(marks) == 1:
            return {int(self.id): next(iter(marks.values()))}
        if int(self.id) not in marks:
            raise ValueError(f"{self.mark} holds {describe_ids(marks)}, and none has id {self.id}")
        return {int(self.id): marks[int(self.id)]}


def describe_ids(marks: Mapping[int, Mark]) -> str:
    ids = list(marks)
    if len(ids) == 1:
        return f"1 object (id {ids[0]})"
    return f"{len(ids)} objects (ids {', '.join(map(str, ids)) if len(ids) <= 8 else f'{ids[0]} to {ids[-1]}'})"


@dataclass(frozen=True)
class Job:
    """The fields are the options of ``gputrack track``, as typed."""

    video: str
    output: str
    box: Sequence[str] = ()
    mask: str | None = None
    start: int | None = None
    frames: str | None = None
    correct: Sequence[str] = ()
    remove: Sequence[str] = ()
    swap: Sequence[str] = ()
    absent: Sequence[str] = ()
    tracker: str = "dgacm"
    preset: str | None = None
    seed: int = 0
    channels: str | None = None
    series: int | None = None
    intensity_range: str | None = None
    outputs: str = ALL_DEFAULT
    fps: float | None = None
    pixel_size: float = 1.0
    all: bool = False
    count: int | None = None
    divisions: bool = False
    arena: str | None = None

    @property
    def is_camera(self) -> bool:
        return self.video.isdecimal() and not Path(self.video).exists()

    @property
    def _arena_path(self) -> str | None:
        return None if self.arena is None or _is_numbers(self.arena) else self.arena

    def open(self) -> Footage:
        span = re.fullmatch(r"(\d*):(\d*)", self.frames or ":")
        if span is None or (span[2] and int(span[1] or 0) >= int(span[2])):
            raise ValueError(f"--frames must be FIRST:STOP with FIRST < STOP, as in 100:250, got {self.frames!r}")
        form = "one to three whole numbers, as in 0 or 0,1,2"
        channels = parse_numbers(self.channels, "--channels", form, [1, 2, 3], int) if self.channels else None
        source = int(self.video) if self.is_camera else self.video
        first, stop = int(span[1] or 0), int(span[2]) if span[2] else None
        return read_frames(source, first, stop, channels=channels, series=self.series)

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """The same job with each input's path changed."""
        correct = []
        for text in self.correct:
            correction = Correction.parse(text)
            correct.append(text if correction.is_box else text.removesuffix(correction.mark) + change(correction.mark))
        arena = change(self._arena_path) if self._arena_path else self.arena
        return replace(
            self, video=change(self.video), mask=self.mask and change(self.mask), correct=correct, arena=arena
        )

    def paths(self) -> list[str]:
        """The video's and then the masks'."""
        masks = [each.mark for each in map(Correction.parse, self.correct) if not each.is_box]
        return [self.video, *filter(None, [self.mask, self._arena_path]), *masks]

    def input_files(self) -> list[Path]:
        return [*self.open().files, *map(Path, self.paths()[1:])]

    def _intensity_range(self) -> tuple[float, float] | None:
        text, option = self.intensity_range, "--intensity-range"
        return as_intensity_range(parse_numbers(text, option, "LOW,HIGH", [2]), option) if text else None

    def start_frame(self) -> Frame:
        with closing(self.open().shots(self.start)) as shots:
            return FrameChecker(self._intensity_range())(next(shots).image)

    def _corrections(self, first_ids: Sequence[int]) -> dict[int, dict[int, Any]]:
        corrections: dict[int, dict[int, Any]] = defaultdict(dict)
        has_others = self.all or len(first_ids) + len(self.box) > 1 or any(id_ != 1 for id_ in first_ids)
        for text in self.correct:
            correction = Correction.parse(text)
            marks = correction.marks()
            if correction.id is None and list(marks) == [1] and has_others:
                fix = f"{correction.frame}:ID:{correction.mark}"
                raise ValueError(f"--correct {text} does not say which object it is for; write {fix}")
            corrections[int(correction.frame)] |= marks
        return corrections

    def _removals(self) -> dict[int, list[int]]:
        removals = defaultdict(list)
        for text in self.remove:
            if (parts := re.fullmatch(r"(\d+):(\d+)", text)) is None:
                raise ValueError(f"--remove must be FRAME:ID, as in 250:2, got {text!r}")
            removals[int(parts[1])].append(int(parts[2]))
        return removals

    def _edits(self) -> dict[str, dict[int, list[tuple[int, int]]]]:
        return {
            "swaps": _pairs_by_number(self.swap, r"(\d+):(\d+),(\d+)", "--swap must be FRAME:ID,ID, as in 250:1,2"),
            "absences": _pairs_by_number(
                self.absent, r"(\d+):(\d+)-(\d+)", "--absent must be ID:FIRST-LAST, as in 2:100-140"
            ),
        }

    def _tracker(self, device: str) -> MultiTracker:
        options: dict[str, Any] = {"device": device, "seed": self.seed, "intensity_range": self._intensity_range()}
        if not self.all:
            if self.count is not None or self.divisions or self.arena:
                raise ValueError("--count, --divisions and --arena describe a crowd; add --all")
            return MultiTracker(make_tracker(self.tracker, preset=self.preset, **options))
        refuse_tracker_with_all(self.tracker, self.preset)
        arena: Any = self.arena
        if self.arena and not self._arena_path:
            form = "a mask image, a box X,Y,W,H or a polygon X1,Y1,X2,Y2,X3,Y3,..."
            numbers = parse_numbers(self.arena, "--arena", form, range(4, len(self.arena), 2))
            arena = numbers if len(numbers) == 4 else list(zip(numbers[::2], numbers[1::2], strict=True))
        return CrowdTracker(count=self.count, divisions=self.divisions, arena=arena, **options)

    def notes(self) -> dict[str, Any]:
        """What the results depend on, in the form that JSON gives back."""
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        del fields["output"]
        if not self.all:  # as in the records of runs that had no such options
            fields = {name: value for name, value in fields.items() if name not in _CROWD_OPTIONS}
        return {"job": {name: value for name, value in fields.items() if value or name not in ("swap", "absent")}}

    def run(
        self,
        device: str,
        overwrite: bool,
        on_frame: Callable[[int | None], None] = lambda _: None,
        choose: Callable[[], Any] | None = None,
        *,
        say: Callable[[str], None] = lambda _: None,
        notes: Mapping[str, Any] | None = None,
    ) -> tuple[int, dict[int, int]]:
        """Track and write. Gives the number of frames, and by id the number in which the object was lost.

        ``on_frame`` gets the expected number of frames; ``choose`` gives the labels to start from; ``say`` gets
        what was read from the mask, what was found of a crowd, and the worst doubts; ``notes`` join the record.
        """
        footage, boxes = self.open(), [parse_box(text) for text in self.box]
        masks = split_labels(self.mask) if self.mask else {}
        changes: dict[str, Any] = {"corrections": self._corrections(list(masks)), "removals": self._removals()}
        changes |= self._edits()
        outputs = f"{self.outputs},doubts,objects" if self.all and self.outputs == ALL_DEFAULT else self.outputs
        source, folder = Path(self.video).resolve(), Path(self.output).resolve()
        if source in (folder / "overlay.mp4", folder / "masks") or (
            source == folder and ("plot" in outputs or "objects" in outputs)
        ):
            raise ValueError(f"the results in {self.output} would replace or join the input; choose another folder")
        units: dict[str, Any] = {"fps": self.fps, "pixel_size": self.pixel_size, "source_fps": footage.fps}
        units["pixel_aspect"], record = footage.pixel_aspect, {**self.notes(), **(notes or {})}
        writer = ResultWriter(self.output, outputs, overwrite=overwrite, notes=record, **units)
        tracker = self._tracker(device)

        if masks:
            say(f"Read {describe_ids(masks)} from {self.mask}")
        ends = [end for end in (footage.stop, footage.stated_length) if end]
        expected = min(ends) - footage.first if ends else None
        results = tracker.stream(
            footage,
            boxes,
            masks=masks,
            labels=choose() if choose else None,
            start=self.start,
            repair=True,
            with_frames=not {"overlay", "plot", "objects"}.isdisjoint(writer.outputs),
            on_frame=lambda: on_frame(expected),
            **changes,
        )
        lost: dict[int, int] = defaultdict(int)
        with writer, closing(results):
            if isinstance(tracker, CrowdTracker):
                _write_crowd(tracker, _saying_doubts(results, say), writer, say)
            else:
                for result in _saying_doubts(results, say):
                    writer.write(result)
                    for id_, estimate in result.estimates.items():
                        lost[id_] += not estimate.found
        return writer.count, lost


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
