"""What a person can say of a video. The results are a function of these steps, in their order."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from gputrack.frame import MAX_FRAME_PIXELS
from gputrack.geometry import Region, Shape
from gputrack.io.zones import MAX_CORNERS, MAX_ZONES, add_zone
from gputrack.results import areas
from gputrack.results.estimate import MAX_ID, Outline
from gputrack.results.names import as_name
from gputrack.results.units import Scale
from gputrack.results.zones import ZoneMap
from gputrack.session.marks import Mark

_FAR = 1e6  # pixels; no frame is this large

Id: TypeAlias = Annotated[int, Field(ge=1, le=MAX_ID)]
FrameNumber: TypeAlias = Annotated[int, Field(ge=0, lt=2**31)]
Coordinate: TypeAlias = Annotated[float, Field(gt=-_FAR, lt=_FAR)]
Length: TypeAlias = Annotated[float, Field(gt=0, lt=_FAR)]
Point: TypeAlias = tuple[Coordinate, Coordinate]
BoxValues: TypeAlias = tuple[Coordinate, Coordinate, Length, Length]
Name: TypeAlias = Annotated[str, AfterValidator(lambda text: as_name(text, "a name"))]
Count: TypeAlias = Annotated[int, Field(ge=1, le=100_000)]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


def explain(error: ValidationError) -> str:
    """One line for the first thing that is wrong."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    return (f"{place}: {message}" if place else message)[:300]


class Runs(Model):
    """A mask: along the rows of its region, the lengths of runs that are outside and inside by turns."""

    region: tuple[int, int, int, int]
    """Left, top, right and bottom."""
    lengths: tuple[Annotated[int, Field(ge=0, le=MAX_FRAME_PIXELS)], ...]

    @model_validator(mode="after")
    def _fill_their_region(self) -> Self:
        height, width = Region(*self.region).shape
        if min(height, width) < 1 or sum(self.lengths) != height * width or not any(self.lengths[1::2]):
            raise ValueError("the runs must fill their region, and mark a pixel of it")
        return self

    @classmethod
    def of(cls, outline: Outline) -> Self:
        inside = outline.mask().ravel()
        changes = np.flatnonzero(np.diff(inside, prepend=False))
        lengths = np.diff(changes, prepend=0, append=inside.size)
        left, top, right, bottom = map(int, outline.region)
        return cls(region=(left, top, right, bottom), lengths=tuple(lengths.tolist()))

    def outline(self, frame_shape: Shape) -> Outline:
        region = Region(*self.region)
        if Region(0, 0, frame_shape[1], frame_shape[0]).intersection(region) != region:
            raise ValueError("an outline reaches outside the frame")
        inside = np.repeat(np.arange(len(self.lengths)) % 2 == 1, self.lengths)
        outline = Outline.from_coverage(inside.reshape(region.shape), region.left, region.top)
        assert outline is not None
        return outline


class Stroke(Model):
    points: tuple[Point, ...] = Field(min_length=1, max_length=5000)
    radius: float = Field(gt=0, le=2000)
    is_object: bool = True
    """Or else it is on the background."""
    is_exact: bool = False
    """It changes only the pixels under the brush."""


class Area(Model):
    """A box by two corners, a circle by its centre and a point of its rim, or a polygon."""

    kind: Literal["box", "circle", "polygon"]
    points: tuple[Point, ...] = Field(min_length=2, max_length=MAX_CORNERS)
    pixels: Runs | None = None
    """If it was given as a mask. The polygon then only shows it."""

    @model_validator(mode="after")
    def _has_its_points(self) -> Self:
        if (len(self.points) > 2) != (self.kind == "polygon"):
            raise ValueError("a box or a circle has two points, and a polygon three or more")
        return self

    def as_zone(self, frame_shape: Shape) -> areas.Area:
        if self.pixels is not None:
            return areas.Painted(self.pixels.outline(frame_shape), frame_shape)
        points = np.array(self.points)
        if self.kind == "box":
            return areas.Polygon.from_box(*points.min(axis=0), *np.ptp(points, axis=0))
        centres = points - 0.5  # those shapes have pixel centres at whole numbers
        if self.kind == "polygon":
            return areas.Polygon(centres)
        (x, y), rim = centres
        return areas.Circle(x, y, math.dist((x, y), rim))


class Zone(Area):
    name: Name


class ScaleBar(Model):
    points: tuple[Point, Point]
    length: float = Field(gt=1e-12, lt=1e12)
    unit: Name

    @model_validator(mode="after")
    def _spans_a_pixel(self) -> Self:
        if self._pixels < 1:
            raise ValueError("the scale bar is less than a pixel long")
        return self

    @property
    def _pixels(self) -> float:
        return math.dist(*self.points)

    @property
    def pixel_size(self) -> float:
        return self.length / self._pixels


class Scene(Model):
    arena: Area | None = None
    zones: tuple[Zone, ...] = Field(default=(), max_length=MAX_ZONES)
    scale: ScaleBar | None = None

    def named_zones(self, frame_shape: Shape) -> dict[str, areas.Area]:
        zones: dict[str, areas.Area] = {}
        for zone in self.zones:
            add_zone(zones, zone.name, zone.as_zone(frame_shape))
        return zones

    def check(self, frame_shape: Shape) -> None:
        """Refuse now what an export would."""
        ZoneMap(self.named_zones(frame_shape), frame_shape)
        if self.arena is not None:
            self.arena.as_zone(frame_shape).outline(frame_shape, "the arena")
        if self.scale is not None:
            Scale().overridden(self.scale.pixel_size, self.scale.unit)


class Example(Model):
    """An object that shows what a crowd's objects look like."""

    id: Id
    shape: BoxValues | Runs

    def mark(self, frame_shape: Shape) -> Mark:
        if isinstance(self.shape, Runs):
            outline = self.shape.outline(frame_shape)
            return Mark(outline.box(), outline)
        return Mark.checked(box=self.shape).within(frame_shape)


class Crowd(Model):
    """What ``CrowdTracker`` is told."""

    frame: FrameNumber
    """Where the examples are, and where it starts."""
    count: Count | None = None
    divisions: bool = False
    arena: Area | None = None
    examples: tuple[Example, ...] = ()


class _Step(Model):
    joined: bool = False
    """It came with the step before it, and is undone with it."""


class Box(_Step):
    """The object is in this box. A new id adds an object."""

    do: Literal["box"] = "box"
    frame: FrameNumber
    id: Id
    box: BoxValues


class Paint(_Step):
    """The object has this outline, to which a stroke led."""

    do: Literal["paint"] = "paint"
    frame: FrameNumber
    id: Id
    stroke: Stroke
    outline: Runs


class Swap(_Step):
    """Two ids change places from this frame on."""

    do: Literal["swap"] = "swap"
    frame: FrameNumber
    ids: tuple[Id, Id]


def ids_after(swaps: Iterable[Swap], number: int) -> dict[int, int]:
    """What some swaps make of the ids that they name, in a frame."""
    former: dict[int, int] = {}
    for swap in swaps:
        if number >= swap.frame:
            one, other = swap.ids
            former[one], former[other] = former.get(other, other), former.get(one, one)
    return {old: new for new, old in former.items()}


class Absent(_Step):
    """The object cannot be seen from this frame to ``last``, both included."""

    do: Literal["absent"] = "absent"
    frame: FrameNumber
    id: Id
    last: FrameNumber


class Remove(_Step):
    """The object is not followed from this frame on."""

    do: Literal["remove"] = "remove"
    frame: FrameNumber
    id: Id


class Rename(_Step):
    do: Literal["rename"] = "rename"
    id: Id
    name: Name | None


class Draw(_Step):
    do: Literal["draw"] = "draw"
    scene: Scene


class Find(_Step):
    """Start afresh, and find every object."""

    do: Literal["find"] = "find"
    crowd: Crowd


class Load(_Step):
    """Start from a folder of earlier results."""

    do: Literal["load"] = "load"
    folder: str
    sha256: str
    """Of its masks."""
    crowd: Crowd | None = None


class Track(_Step):
    """Carry every mark that is still open through the video."""

    do: Literal["track"] = "track"
    fixes_only: bool = False
    """Stay within the frames that are tracked already."""
    stopped_after: int | None = Field(default=None, ge=0, lt=2**62)
    """How many frames it had worked on, if it was stopped."""


Edit: TypeAlias = Annotated[Swap | Absent | Remove, Field(discriminator="do")]
"""The steps that change tracked frames with no tracking."""
Step: TypeAlias = Annotated[
    Box | Paint | Swap | Absent | Remove | Rename | Draw | Find | Load | Track, Field(discriminator="do")
]
