"""One video to track, as the command line and a row of a jobs file both describe it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from gputrack.frame import Frame, FrameChecker, as_intensity_range
from gputrack.io import Footage, ResultWriter, read_frames
from gputrack.io.folder import DEFAULT_OUTPUTS
from gputrack.session.marks import Mark, split_labels
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.multi import MultiTracker

ALL_DEFAULT = ",".join(DEFAULT_OUTPUTS)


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
        return re.fullmatch(r"[-\d.,\s]+", self.mark) is not None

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
    tracker: str = "dgacm"
    preset: str | None = None
    seed: int = 0
    channels: str | None = None
    series: int | None = None
    intensity_range: str | None = None
    outputs: str = ALL_DEFAULT
    fps: float | None = None
    pixel_size: float = 1.0

    @property
    def is_camera(self) -> bool:
        return self.video.isdecimal() and not Path(self.video).exists()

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
        return replace(self, video=change(self.video), mask=self.mask and change(self.mask), correct=correct)

    def paths(self) -> list[str]:
        """The video's and then the masks'."""
        masks = [each.mark for each in map(Correction.parse, self.correct) if not each.is_box]
        return [self.video, *filter(None, [self.mask]), *masks]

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
        has_others = len(first_ids) + len(self.box) > 1 or any(id_ != 1 for id_ in first_ids)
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

    def notes(self) -> dict[str, Any]:
        """What the results depend on, in the form that JSON gives back."""
        fields = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        del fields["output"]
        return {"job": fields}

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
        what was read from the mask; ``notes`` join the record.
        """
        footage, boxes = self.open(), [parse_box(text) for text in self.box]
        masks = split_labels(self.mask) if self.mask else {}
        changes: dict[str, Any] = {"corrections": self._corrections(list(masks)), "removals": self._removals()}
        source, folder = Path(self.video).resolve(), Path(self.output).resolve()
        if source in (folder / "overlay.mp4", folder / "masks") or (source == folder and "plot" in self.outputs):
            raise ValueError(f"the results in {self.output} would replace or join the input; choose another folder")
        units: dict[str, Any] = {"fps": self.fps, "pixel_size": self.pixel_size, "source_fps": footage.fps}
        units["pixel_aspect"], record = footage.pixel_aspect, {**self.notes(), **(notes or {})}
        writer = ResultWriter(self.output, self.outputs, overwrite=overwrite, notes=record, **units)
        options = {"device": device, "seed": self.seed, "intensity_range": self._intensity_range()}
        tracker = MultiTracker(make_tracker(self.tracker, preset=self.preset, **options))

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
            with_frames=not {"overlay", "plot"}.isdisjoint(writer.outputs),
            on_frame=lambda: on_frame(expected),
            **changes,
        )
        lost: dict[int, int] = defaultdict(int)
        with writer, closing(results):
            for result in results:
                writer.write(result)
                for id_, estimate in result.estimates.items():
                    lost[id_] += not estimate.found
        return writer.count, lost
