"""The values of options, from the text that is typed."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from gputrack.io.zones import add_zone, named_areas
from gputrack.results.areas import Area
from gputrack.session.marks import Mark, split_labels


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


def pairs_by_number(texts: Sequence[str], pattern: str, form: str) -> dict[int, list[tuple[int, int]]]:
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


class Place(NamedTuple):
    """One ``--zone`` or ``--arena``: ``[NAME=]SHAPE``."""

    name: str
    shape: str

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, shape = text.rpartition("=")
        if not _is_numbers(shape) and "=" in text:  # a path may hold = too
            name, _, shape = text.partition("=")
        return cls(name.strip(), shape.strip())

    @property
    def is_image(self) -> bool:
        # A slip among numbers should be reported as that, and not as a missing file.
        return not (
            _is_numbers(self.shape) or re.fullmatch(r"[(\[]?-?[\d.]*[,;][^/\\]*(?<!\.png)(?<!\.tif)", self.shape)
        )

    def with_path(self, change: Callable[[str], str]) -> str:
        shape = change(self.shape) if self.is_image else self.shape
        return f"{self.name}={shape}" if self.name or "=" in shape else shape

    def value(self, option: str) -> Any:
        """As the Python interface takes it."""
        if self.shape and self.is_image:
            return self.shape
        form = "an image, a box X,Y,W,H, a circle X,Y,R or a polygon X1,Y1,X2,Y2,X3,Y3,..."
        numbers = parse_numbers(self.shape, option, form, [3, *range(4, len(self.shape), 2)])
        return numbers if len(numbers) <= 4 else list(zip(numbers[::2], numbers[1::2], strict=True))


def parse_zones(zones: Sequence[str], arenas: Sequence[str]) -> dict[str, Area]:
    """An arena that has a name is a zone too."""
    places = [(Place.parse(text), "--zone") for text in zones]
    places += [(place, "--arena") for place in map(Place.parse, arenas) if place.name]
    areas: dict[str, Area] = {}
    for place, option in places:
        if not place.name and not place.is_image:
            raise ValueError(f"--zone {place.shape} needs a name, as in --zone centre={place.shape}")
        for name, area in named_areas(place.name, place.value(option)):
            add_zone(areas, name, area)
    return areas


def parse_classes(texts: Sequence[str]) -> dict[int | None, str]:
    classes: dict[int | None, str] = {}
    for text in texts:
        parts = re.fullmatch(r"\s*(\d+)\s*[=:](.*)", text, re.S)
        id_, name = (int(parts[1]), parts[2]) if parts else (None, text)
        if classes.setdefault(id_, name) != name:
            whose = "all objects" if id_ is None else f"object {id_}"
            raise ValueError(f"--class gives {whose} two names; name each by its id, as in --class 1=dog --class 2=cat")
    return classes
