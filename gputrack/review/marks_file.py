"""The marks file: how a video was read, and a person's steps. docs/review.md describes it."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError
from pydantic_core import to_json

from gputrack.geometry import Shape
from gputrack.io import Footage, read_frames
from gputrack.io.files import write_whole
from gputrack.results.units import Scale
from gputrack.review.steps import Crowd, Draw, Find, FrameNumber, Load, Model, Rename, Scene, Step, explain

MARKS_NAME = "marks.json"
MAX_BYTES = 64 * 2**20
_FORMAT, _VERSION = "gputrack-marks", 1


class Setup(Model):
    """The options that the results depend on."""

    first: FrameNumber = 0
    stop: FrameNumber | None = None
    channels: tuple[int, ...] | None = None
    series: int | None = None
    intensity_range: tuple[float, float] | None = None
    tracker: str = "dgacm"
    preset: str | None = None
    seed: int = Field(default=0, ge=0)

    def open(self, video: str | Path) -> Footage:
        return read_frames(video, self.first, self.stop, channels=self.channels, series=self.series)


class Measures(Model):
    """The options for measurements that the page cannot change."""

    fps: float | None = None
    pixel_size: float | None = None
    unit: str | None = None
    min_move: float | None = None
    rest_speed: float | None = None
    default_class: str | None = None


class MarksFile(Model):
    """Its paths are absolute in memory. In the file they start from its folder, so that both can move together."""

    format: Literal["gputrack-marks"] = "gputrack-marks"
    version: Literal[1] = 1
    video: str
    width: int = Field(ge=1)
    height: int = Field(ge=1)
    setup: Setup = Setup()
    measures: Measures = Measures()
    origin: str | None = None
    """A digest of the results or marks that the review was opened on, by which it is found again."""
    is_partial: bool = False
    """Only the frames that its steps tracked are wanted."""
    steps: tuple[Step, ...] = ()

    @property
    def frame_shape(self) -> Shape:
        return self.height, self.width

    @property
    def crowd(self) -> Crowd | None:
        return next((step.crowd for step in reversed(self.steps) if isinstance(step, Find | Load)), None)

    @property
    def scene(self) -> Scene:
        return next((step.scene for step in reversed(self.steps) if isinstance(step, Draw)), Scene())

    @property
    def names(self) -> dict[int, str]:
        names: dict[int, str | None] = {}
        for step in self.steps:
            if isinstance(step, Rename):
                names[step.id] = step.name
            elif isinstance(step, Find):  # only the examples keep their ids
                names = {example.id: names.get(example.id) for example in step.crowd.examples}
        return {id_: name for id_, name in names.items() if name}

    def measuring(self, given: Mapping[str, Any] = {}) -> dict[str, Any]:
        """The arguments of ``Measuring``. Those that are ``given`` override the file's, or join its zones and names."""
        options = self.measures.model_dump(exclude={"default_class"})
        if (bar := self.scene.scale) is not None:
            options |= {"pixel_size": bar.pixel_size, "unit": bar.unit}
        if given.get("pixel_size") is not None:
            options["unit"] = None
        elif given.get("unit") is not None and options["pixel_size"] is not None:  # a unit alone converts the scale
            scale = Scale().overridden(options["pixel_size"], options["unit"]).overridden(None, given["unit"])
            options["pixel_size"] = scale.width
        options |= {name: value for name, value in given.items() if value is not None}
        default = {None: self.measures.default_class} if self.measures.default_class else {}
        options["classes"] = {**default, **self.names, **given.get("classes", {})}
        options["zones"] = {**self.scene.named_zones(self.frame_shape), **given.get("zones", {})}
        return options

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is too large for a marks file; the limit is {MAX_BYTES // 2**20} MiB")
        try:
            head = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            head = None
        if not isinstance(head, dict) or head.get("format") != _FORMAT:
            raise ValueError(f"{path} is damaged, or is not a marks file from gputrack review")
        if head.get("version") != _VERSION:
            raise ValueError(f"{path} has format version {head.get('version')}; this gputrack reads version {_VERSION}")
        try:
            marks = cls.model_validate(head, strict=False)  # its own JSON parser refuses paths that are not UTF-8
        except ValidationError as error:
            raise ValueError(f"{path} is damaged: {explain(error)}") from None
        return marks._with_paths(lambda name: str((path.parent / name).resolve()))

    def write(self, path: Path) -> None:
        write_whole(path, self.text(path.parent).encode())

    def text(self, folder: Path) -> str:
        """JSON with a step to a line, for a file in ``folder``."""
        folder = folder.resolve()

        def relative(name: str) -> str:
            return Path(os.path.relpath(name, folder)).as_posix() if Path(name).drive == folder.drive else name

        marks = self._with_paths(relative)
        head = json.dumps(marks.model_dump(exclude={"steps"}, exclude_none=True)).removesuffix("}")
        steps = (to_json({"do": step.do} | step.model_dump(exclude_defaults=True)).decode() for step in marks.steps)
        return head + ', "steps": [\n' + ",\n".join(steps) + "\n]}\n"

    def _with_paths(self, change: Callable[[str], str]) -> Self:
        steps = tuple(
            step.model_copy(update={"folder": change(step.folder)}) if isinstance(step, Load) else step
            for step in self.steps
        )
        return self.model_copy(update={"video": change(self.video), "steps": steps})
