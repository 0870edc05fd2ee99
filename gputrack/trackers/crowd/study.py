"""Deciding how to find the objects: by contrast, rims or look, whichever first finds the examples."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Region
from gputrack.session.engine import NothingToTrack
from gputrack.session.marks import Marks
from gputrack.trackers.crowd.by_contrast import ContrastFinder
from gputrack.trackers.crowd.by_look import LookFinder
from gputrack.trackers.crowd.by_rims import BORN, RimFinder
from gputrack.trackers.crowd.finder import Necks, PieceFinder
from gputrack.trackers.crowd.marking import SAME_BOX, box_overlaps, boxes_of, ellipse_in
from gputrack.trackers.crowd.rules import Rules
from gputrack.trackers.crowd.spots import blurred, weighted_quantile, widened
from gputrack.trackers.crowd.survey import survey
from gputrack.trackers.parts.scene import BRIGHT, DARK, THRESHOLD, ZERO, Levels, floor_of

_ROUND = 1.8  # length over thickness
_LEAST_AREA = 0.3  # of the typical
_LEAST_PEAK = 0.56  # of the typical contrast
_INTRUDER, _INTRUDER_SHARE = 10.0, 0.01  # times the area of the whole crowd, and the least share of the frame
_FEW_CLUMPS = 1.25  # bodies for each patch
_SPARSE = 0.06  # the share of the frame that bodies cover
_CLEAR = 1.25  # times the threshold
_EXAMPLES_FOUND = 0.6  # the share of the examples that a method must find by itself
_CLEAR_RIM = 110  # the score of the examples, out of 255
_ALIKE_RIM, _ALIKE_AREA = 0.8, 2.5  # of the examples' score, and times their area either way
_HOLLOW = 0.45
_SOLID = 0.45  # of a piece's ellipse; a rim is hollow


@dataclass(frozen=True, eq=False)
class Given:
    """What the user says of the crowd."""

    count: int | None
    divisions: bool
    arena: np.ndarray | None
    seed: int


@dataclass(frozen=True)
class Method:
    finder: PieceFinder
    rules: Rules
    summary: str


def study(backend: Backend, samples: Sequence[Frame], first: Frame, examples: Marks, given: Given) -> Method:
    """``examples`` are marked in ``first``. Without any, it raises ``NothingToTrack`` if there is nothing to find."""
    if not examples:
        return _by_contrast(backend, samples, first, given, None)
    boxes = np.array([mark.box for mark in examples.values()])
    for method in _candidates(backend, samples, first, boxes, given):
        if len(found := _examples_found(method.finder, first, boxes)) >= _EXAMPLES_FOUND * len(boxes):
            return replace(method, rules=method.rules.like(found))
    method = _by_look(backend, first, examples, given)
    found = _examples_found(method.finder, first, boxes)
    return replace(method, rules=method.rules.like(found)) if len(found) else method


def _candidates(
    backend: Backend, samples: Sequence[Frame], first: Frame, boxes: np.ndarray, given: Given
) -> Iterator[Method]:
    is_round = np.median(boxes[:, 2:].max(axis=1) / boxes[:, 2:].min(axis=1)) < _ROUND
    is_hollow = _are_hollow(first, boxes)
    if is_round and is_hollow:
        yield from _by_rims(backend, first, boxes, given)
    for side in (None, DARK, BRIGHT):
        with suppress(NothingToTrack):
            yield _by_contrast(backend, samples, first, given, side)
    if is_round and not is_hollow:
        yield from _by_rims(backend, first, boxes, given)


def _are_hollow(first: Frame, boxes: np.ndarray) -> bool:
    """Whether the examples' middles differ from the floor far less than their rims do."""
    picture = Levels.of([first]).picture(first)
    excess = cv2.absdiff(blurred(picture, 1.0), floor_of(picture, 8 * boxes[:, 2:].mean()))
    regions = [Region.around(box, first.shape) for box in boxes]
    shares = [
        np.median(excess[r.slices][ellipse_in(r, 0.5)]) / (np.quantile(excess[r.slices], 0.95) + 1) for r in regions
    ]
    return bool(np.median(shares) < _HOLLOW)


def _by_rims(backend: Backend, first: Frame, boxes: np.ndarray, given: Given) -> Iterator[Method]:
    """One method, or none if the examples have no clear rims."""
    finder = RimFinder(backend, given.arena, first, boxes)
    if finder.example_score >= _CLEAR_RIM:
        # A few examples are a poor sample of the crowd, so the rim is learned again with their clearest likenesses.
        pieces = finder.find(first)
        is_alike = np.abs(np.log(pieces.table["area"] / (np.pi * finder.radius**2))) < np.log(_ALIKE_AREA)
        likenesses = boxes_of(pieces)[is_alike & (pieces.table["peak"] >= _ALIKE_RIM * finder.example_score)]
        finder = RimFinder(backend, given.arena, first, np.vstack([boxes, likenesses]))
        area, least_peak = np.pi * finder.radius**2, BORN * finder.example_score
        rules = Rules(
            given.count, given.divisions, area, 0.05 * area, least_peak, are_cells=True, pieces_are_whole=True
        )
        yield Method(
            finder, rules, f"round objects with rims like the examples', about {2 * finder.radius:.0f} pixels across"
        )


def _examples_found(finder: PieceFinder, first: Frame, boxes: np.ndarray) -> np.ndarray:
    """The pieces that fit a box."""
    pieces = finder.find(first)
    if not len(table := pieces.table):
        return table
    ellipses = 4 * np.pi * np.sqrt(table["xx"] * table["yy"] - table["xy"] ** 2)
    overlaps = box_overlaps(boxes, pieces) * (table["area"] > _SOLID * ellipses)
    return table[overlaps.argmax(axis=1)[overlaps.max(axis=1) >= SAME_BOX]]


def _by_contrast(backend: Backend, samples: Sequence[Frame], first: Frame, given: Given, side: int | None) -> Method:
    found = survey(samples, given.count, given.arena, given.divisions, side)
    is_round = found.elongation < _ROUND
    parts_at_necks = found.are_cells or (is_round and found.number >= 5)
    necks = Necks.between(found.thickness, is_round) if parts_at_necks else None
    finder, area = ContrastFinder(backend, given.arena, found, necks), found.area
    if parts_at_necks and len(table := finder.find(samples[len(samples) // 2]).table):
        area = min(area, weighted_quantile(table["area"], table["area"]))  # the survey saw clumps
        are_apart = np.count_nonzero(table["area"] >= _LEAST_AREA * area) < _FEW_CLUMPS * found.number
        if are_apart and found.total_area < _SPARSE * np.prod(first.shape):
            necks = Necks.between(found.thickness, is_round, seldom_touch=True)
            finder = ContrastFinder(backend, given.arena, found, necks)
    # A newcomer must be clear of the threshold, and an animal must be stronger than a shadow.
    least_contrast = max(_CLEAR * found.scene.threshold, 0 if found.are_cells else _LEAST_PEAK * found.contrast)
    least_peak = ZERO + least_contrast / found.scene.threshold * (THRESHOLD - ZERO)
    rules = Rules(given.count, given.divisions, area, _LEAST_AREA * area, least_peak, found.are_cells)
    intruder_area = max(_INTRUDER * max(found.total_area, area), _INTRUDER_SHARE * np.prod(first.shape))
    rules = replace(rules, thickness=found.thickness, intruder_area=np.inf if found.are_cells else intruder_area)
    for _ in range(3 if parts_at_necks else 0):  # the first frame may be far brighter than the samples
        pieces = finder.find(first)
        finder.learn(pieces, pieces.table["area"] >= rules.least_area)
    contrast = {BRIGHT: "brighter than", DARK: "darker than"}.get(found.scene.side, "of other colours than")
    summary = f"objects {contrast} the scene, about {area:.0f} pixels in area"
    return Method(finder, rules, summary + (", parted at their necks" if parts_at_necks else ""))


def _by_look(backend: Backend, first: Frame, examples: Marks, given: Given) -> Method:
    inside, near, areas = np.zeros(first.shape, bool), np.zeros(first.shape, bool), []
    for mark in examples.values():
        region = Region.around(mark.box, first.shape) if mark.outline is None else mark.outline.region
        whole = ellipse_in(region) if mark.outline is None else mark.outline.mask()
        inside[region.slices] |= ellipse_in(region, 0.7) if mark.outline is None else whole
        near[region.slices] |= whole
        areas.append(whole.sum())
    area, rng = float(np.median(areas)), np.random.default_rng(given.seed)
    finder = LookFinder(backend, given.arena, first, inside, widened(near, 1), float(np.sqrt(area)), rng)
    rules = Rules(given.count, given.divisions, area, _LEAST_AREA * area, THRESHOLD, given.divisions)
    return Method(finder, rules, f"objects with the examples' colour and texture, about {area:.0f} pixels in area")
