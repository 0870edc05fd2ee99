"""One video to track, as the command line and a row of a jobs file both describe it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gputrack.frame import Frame, FrameChecker, as_intensity_range
from gputrack.io import Footage, ResultWriter, read_frames
from gputrack.io.folder import DEFAULT_OUTPUTS
from gputrack.session.marks import split_labels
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
        return read_frames(source, int(span[1] or 0), int(span[2]) if span[2] else None, channels=channels)

    def _intensity_range(self) -> tuple[float, float] | None:
        text, option = self.intensity_range, "--intensity-range"
        return as_intensity_range(parse_numbers(text, option, "LOW,HIGH", [2]), option) if text else None

    def start_frame(self) -> Frame:
        with closing(self.open().shots(self.start)) as shots:
            return FrameChecker(self._intensity_range())(next(shots).image)

    def _corrections(self) -> dict[int, dict[int, Any]]:
        corrections: dict[int, dict[int, Any]] = defaultdict(dict)
        for text in self.correct:
            if (parts := re.fullmatch(r"(\d+):(?:(\d+):)?(.+)", text)) is None:
                raise ValueError(f"--correct must be FRAME:[ID:]X,Y,W,H or FRAME:[ID:]MASK.png, got {text!r}")
            number, id_, mark = parts.groups()
            marks: dict[int, Any]
            if re.fullmatch(r"[-\d.,\s]+", mark):
                marks = {int(id_ or 1): parse_box(mark, "the box of --correct")}
            else:
                marks = {int(id_): mark} if id_ else split_labels(mark)
            if id_ is None and list(marks) == [1] and self._marks_others():
                raise ValueError(f"--correct {text} does not say which object it is for; write {number}:ID:{mark}")
            corrections[int(number)] |= marks
        return corrections

    def _marks_others(self) -> bool:
        """Whether the start has any object besides number 1."""
        ids = list(split_labels(self.mask)) if self.mask else []
        return len(ids) + len(self.box) > 1 or ids not in ([], [1])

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
    ) -> tuple[int, dict[int, int]]:
        """Track and write. Gives the number of frames, and by id the number in which the object was lost.

        ``on_frame`` gets the expected number of frames; ``choose`` gives the labels to start from.
        """
        footage, boxes = self.open(), [parse_box(text) for text in self.box]
        changes: dict[str, Any] = {"corrections": self._corrections(), "removals": self._removals()}
        source, folder = Path(self.video).resolve(), Path(self.output).resolve()
        if source in (folder / "overlay.mp4", folder / "masks") or (source == folder and "plot" in self.outputs):
            raise ValueError(f"the results in {self.output} would replace or join the input; choose another folder")
        units: dict[str, Any] = {"fps": self.fps, "pixel_size": self.pixel_size, "source_fps": footage.fps}
        writer = ResultWriter(self.output, self.outputs, overwrite=overwrite, notes=self.notes(), **units)
        options = {"device": device, "seed": self.seed, "intensity_range": self._intensity_range()}
        tracker = MultiTracker(make_tracker(self.tracker, preset=self.preset, **options))

        ends = [end for end in (footage.stop, footage.stated_length) if end]
        expected = min(ends) - footage.first if ends else None
        results = tracker.stream(
            footage,
            boxes,
            labels=choose() if choose else self.mask,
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
