"""One video to track, as the command line and a row of a jobs file both describe it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from gputrack.cli.options import (
    INPUT,
    MEASURES,
    OBJECTS,
    OUTPUT,
    AllOption,
    ArenaOption,
    ChannelsOption,
    CountOption,
    DivisionsOption,
    IntensitiesOption,
    PresetOption,
    SeedOption,
    SeriesOption,
    TrackerOption,
    option,
    refuse_tracker_with_all,
)
from gputrack.cli.parsing import Correction, Place, pairs_by_number, parse_classes, parse_numbers, parse_zones
from gputrack.frame import Frame, FrameChecker, as_intensity_range
from gputrack.io import Footage, read_frames
from gputrack.io.outputs import DEFAULT_OUTPUTS, OUTPUTS, as_outputs, default_outputs
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.crowd_tracker import CrowdTracker
from gputrack.trackers.multi import MultiTracker

_OUTPUTS_HELP = f"Any of {', '.join(OUTPUTS)}. By default {','.join(DEFAULT_OUTPUTS)}."
_ZONE_HELP = "A box X,Y,W,H, a circle X,Y,R, a polygon X1,Y1,X2,Y2,... or a label image, in pixels. Repeat it for more."
_FIRST_RECORDS = {"outputs": "masks,csv,overlay", "pixel_size": 1.0}
"""What records with no version hold for these options where they were not given."""


@dataclass(frozen=True)
class Job:
    """Each field with a default is an option of ``track`` and ``batch`` and a column of jobs files, as typed."""

    video: str
    output: str
    box: Annotated[Sequence[str], option(OBJECTS, "X,Y,W,H", "An object's box. Repeat it for more.")] = ()
    mask: Annotated[str | None, option(OBJECTS, "PNG", "A mask, or an image of several labels.")] = None
    marks: Annotated[str | None, option(OBJECTS, "JSON", "Replay a marks file from gputrack review.")] = None
    start: Annotated[
        int | None, option(OBJECTS, "N", "The frame that is marked. Earlier ones are tracked backwards.")
    ] = None
    frames: Annotated[str | None, option(INPUT, "FIRST:STOP", "Only these frames, counted from 0.")] = None
    correct: Annotated[
        Sequence[str], option(OBJECTS, "N:[ID:]BOX|PNG", "Correct an object on frame N, or add a new ID.")
    ] = ()
    remove: Annotated[Sequence[str], option(OBJECTS, "N:ID", "Stop following an object at frame N.")] = ()
    swap: Annotated[Sequence[str], option(OBJECTS, "N:ID,ID", "Swap two ids from frame N on.")] = ()
    absent: Annotated[Sequence[str], option(OBJECTS, "ID:FIRST-LAST", "Count an object as lost in these frames.")] = ()
    tracker: TrackerOption = "dgacm"
    preset: PresetOption = None
    seed: SeedOption = 0
    channels: ChannelsOption = None
    series: SeriesOption = None
    intensity_range: IntensitiesOption = None
    outputs: Annotated[str | None, option(OUTPUT, "LIST", _OUTPUTS_HELP)] = None
    fps: Annotated[float | None, option(MEASURES, "RATE", "Frames a second, in place of the file's clock.")] = None
    pixel_size: Annotated[float | None, option(MEASURES, "SIZE", "A pixel's side, in place of the file's own.")] = None
    all: AllOption = False
    count: CountOption = None
    divisions: DivisionsOption = False
    arena: ArenaOption = ()
    unit: Annotated[
        str | None, option(MEASURES, "mm|um|px|...", "The unit of --pixel-size. Alone, it converts the file's own.")
    ] = None
    zone: Annotated[Sequence[str], option(MEASURES, "NAME=SHAPE", _ZONE_HELP)] = ()
    min_move: Annotated[
        float | None, option(MEASURES, "LENGTH", "Less is jitter, and no distance. By default, from the object's size.")
    ] = None
    rest_speed: Annotated[
        float | None, option(MEASURES, "SPEED", "Slower is rest. By default, from the object's size.")
    ] = None
    classes: Annotated[
        Sequence[str], option(OUTPUT, "[ID=]NAME", "The class of all objects, or of one. Repeatable.", "--class")
    ] = ()

    @classmethod
    def from_record(cls, record: Mapping[str, Any], output: str) -> Self:
        """The job that made a results folder. Raises ``KeyError`` or ``TypeError`` if no command did."""
        fields = dict(record["job"])
        if "version" not in record:
            fields = {name: value for name, value in fields.items() if (name, value) not in _FIRST_RECORDS.items()}
            if not isinstance(arena := fields.get("arena"), list):
                fields["arena"] = [arena] if arena else []
        return cls(**fields, output=output)

    @property
    def is_camera(self) -> bool:
        return self.video.isdecimal() and not Path(self.video).exists()

    def reading(self) -> dict[str, Any]:
        """The arguments of ``read_frames``, but for the path."""
        span = re.fullmatch(r"(\d*):(\d*)", self.frames or ":")
        if span is None or (span[2] and int(span[1] or 0) >= int(span[2])):
            raise ValueError(f"--frames must be FIRST:STOP with FIRST < STOP, as in 100:250, got {self.frames!r}")
        form = "one to three whole numbers, as in 0 or 0,1,2"
        channels = parse_numbers(self.channels, "--channels", form, [1, 2, 3], int) if self.channels else None
        first, stop = int(span[1] or 0), int(span[2]) if span[2] else None
        return {"first": first, "stop": stop, "channels": channels and tuple(channels), "series": self.series}

    def open(self) -> Footage:
        if self.marks:
            from gputrack.review.marks_file import MarksFile  # pydantic is slow to load

            return MarksFile.read(Path(self.marks)).setup.open(self.video)
        return read_frames(int(self.video) if self.is_camera else self.video, **self.reading())

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """The same job with each input's path changed."""
        correct = []
        for text in self.correct:
            correction = Correction.parse(text)
            correct.append(text if correction.is_box else text.removesuffix(correction.mark) + change(correction.mark))
        return replace(
            self,
            video=change(self.video),
            mask=self.mask and change(self.mask),
            marks=self.marks and change(self.marks),
            correct=correct,
            arena=[Place.parse(text).with_path(change) for text in self.arena],
            zone=[Place.parse(text).with_path(change) for text in self.zone],
        )

    def paths(self) -> list[str]:
        """The video's and then the masks'."""
        masks = [each.mark for each in map(Correction.parse, self.correct) if not each.is_box]
        places = [place.shape for place in map(Place.parse, (*self.arena, *self.zone)) if place.is_image]
        return [self.video, *filter(None, [self.mask, self.marks]), *places, *masks]

    def input_files(self) -> list[Path]:
        return [*self.open().files, *map(Path, self.paths()[1:])]

    def intensities(self) -> tuple[float, float] | None:
        text, option = self.intensity_range, "--intensity-range"
        return as_intensity_range(parse_numbers(text, option, "LOW,HIGH", [2]), option) if text else None

    def start_frame(self) -> Frame:
        with closing(self.open().shots(self.start)) as shots:
            return FrameChecker(self.intensities())(next(shots).image)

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

    def changes(self, first_ids: Sequence[int]) -> dict[str, Any]:
        """The arguments of ``stream`` that fix tracks. ``first_ids`` are those of the mask."""
        return {
            "corrections": self._corrections(first_ids),
            "removals": self._removals(),
            "swaps": pairs_by_number(self.swap, r"(\d+):(\d+),(\d+)", "--swap must be FRAME:ID,ID, as in 250:1,2"),
            "absences": pairs_by_number(
                self.absent, r"(\d+):(\d+)-(\d+)", "--absent must be ID:FIRST-LAST, as in 2:100-140"
            ),
        }

    def output_names(self, is_crowd: bool = False) -> list[str]:
        if self.outputs is None:
            return default_outputs(self.all or is_crowd)
        return as_outputs(self.outputs)

    def measuring(self) -> dict[str, Any]:
        """The arguments of ``Measuring``."""
        plain = {name: getattr(self, name) for name in ("fps", "pixel_size", "unit", "min_move", "rest_speed")}
        return plain | {"zones": parse_zones(self.zone, self.arena), "classes": parse_classes(self.classes)}

    def make_tracker(self, device: str) -> MultiTracker:
        options: dict[str, Any] = {"device": device, "seed": self.seed, "intensity_range": self.intensities()}
        if not self.all:
            if self.count is not None or self.divisions or self.arena:
                raise ValueError("--count, --divisions and --arena describe a crowd; add --all")
            return MultiTracker(make_tracker(self.tracker, preset=self.preset, **options))
        refuse_tracker_with_all(self.tracker, self.preset)
        arenas = {text: Place.parse(text).value("--arena") for text in self.arena}
        return CrowdTracker(count=self.count, divisions=self.divisions, arena=arenas or None, **options)

    def notes(self) -> dict[str, Any]:
        """What the results depend on, in the form that JSON gives back: the options that were given."""
        values = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        del values["output"]
        given = {name: value for name, value in values.items() if value not in (None, []) and value is not False}
        return {"job": given}
