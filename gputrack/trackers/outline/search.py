"""Looking for a lost target."""

import math
from dataclasses import replace

import cv2
import numpy as np

from gputrack.backends import Backend
from gputrack.frame import Frame
from gputrack.geometry import Region, centre_of, overlap_area
from gputrack.results.estimate import Outline
from gputrack.trackers.outline import presence
from gputrack.trackers.outline.probe import Prober, Sighting, Subject
from gputrack.trackers.outline.views import TEMPLATE_SIZE, View
from gputrack.trackers.parts.crop import host_planes
from gputrack.trackers.parts.particle_filter import ParticleFilter

_COAST_FRAMES = 5  # a lost target is expected to go on moving for this long
_PARTICLES, _SHARPNESS, _SCATTERED = 600, 20.0, 0.8
_SHAPE_TRUST = 0.5
_AREA_PENALTY = 0.15  # of the match, for each factor of e in area
_PROMISING, _FOUND = 0.3, 0.62
_REACH, _REACH_GROWTH, _LEAST_SIZE = 1.5, 0.05, 24  # "near", in target sizes and more each frame; and a size in pixels
_AS_LIKELY = 0.3
_PATTERN_SIDE, _SAME_PATTERN, _UNCHANGED = 24, 0.7, 0.85  # pixels, and two correlations
_MORE, _HOLDS = 1.2, 0.7  # a completed outline's area over its part's, and the share of the part that it must hold
_APART = 0.3  # of a match's pixels: fewer were the target's


class Search:
    """Looks for what a good view showed, by its outline and by the histograms of the paper's particle filter."""

    def __init__(self, backend: Backend, rng: np.random.Generator, view: View) -> None:
        self._backend, self._rng, self._outline, snapshot = backend, rng, view.outline, view.snapshot
        self._size = math.sqrt(math.prod(view.outline.region.shape))
        thinner = max(round(self._size / TEMPLATE_SIZE / snapshot.stride), 1)
        self._stride, self._snapshot = thinner * snapshot.stride, snapshot  # held, so that its memory is not reused
        self._scene = Frame(snapshot.pixels[::thinner, ::thinner], view.gain, snapshot.offset)
        self._box = np.maximum(view.outline.region.box / self._stride, (0, 0, 1, 1))
        self._filter: ParticleFilter | None = None
        self._has_look_alikes = False

    def find(
        self, prober: Prober, subject: Subject, frame: Frame, is_wide: bool, is_elsewhere: bool
    ) -> Sighting | None:
        """Probe where the target was heading and, if ``is_wide``, where the particles point. Home in on the better.

        A far match that was already there beside the target is a look-alike, and the search then stays near.
        In another scene, only a match with the view's own pattern counts.
        """
        state, area = subject.state[0], self._outline.area()
        state["size"] = state["usual_size"] = math.sqrt(area)
        velocity, frames_lost = np.array([state["velocity_x"], state["velocity_y"]]), int(state["frames_lost"])
        expected = centre_of(np.array(state["box"].tolist())) + velocity * min(frames_lost + 1, _COAST_FRAMES)
        reach = max(self._size, _LEAST_SIZE) * (_REACH + _REACH_GROWTH * frames_lost)

        def probe(centre: np.ndarray) -> tuple[float, Sighting]:
            sighting = prober.probe(subject, frame, _moved_to(self._outline, centre, frame), _SHAPE_TRUST)
            if sighting.outline is None:
                return -math.inf, sighting
            misfit = abs(math.log(sighting.outline.area() / area))
            return presence.match(state["usual"], sighting.measures) - _AREA_PENALTY * misfit, sighting

        places = [expected]
        if is_wide:
            centres, likelihoods = self._weigh_places(frame)
            allowed = np.hypot(*(centres - expected).T) <= (reach if self._has_look_alikes else np.inf)
            places += [centres[(likelihoods * allowed).argmax()]] if allowed.any() else []
        match, best = max(map(probe, places), key=lambda tried: tried[0])
        if best.outline is None or match < _PROMISING:
            return None
        match, best = probe(centre := centre_of(best.outline.region.box))
        if match < _FOUND or best.outline is None:
            return None
        if is_elsewhere:
            return best if self._correlation(self._outline, frame, best.outline.region) > _SAME_PATTERN else None
        if self._is_scenery(frame, best.outline):
            return None
        is_far = math.dist(centre, expected) > reach
        self._has_look_alikes = self._has_look_alikes or (is_far and self._was_there_before(frame, centre))
        return None if is_far and self._has_look_alikes else best

    def _is_scenery(self, frame: Frame, found: Outline) -> bool:
        """Whether what was found lay just there already, apart from the target, when that was in view."""
        is_apart = found.shared_area(self._outline) < _APART * found.area()
        return is_apart and self._correlation(found, frame, found.region) > _UNCHANGED

    def _correlation(self, outline: Outline, frame: Frame, region: Region) -> float:
        """Of the view's pixels in an outline and its rim, and those of the frame in a region."""
        stride, shape = self._snapshot.stride, (_PATTERN_SIDE, _PATTERN_SIDE)
        scene = Frame(self._snapshot.pixels, self._scene.gain, self._scene.offset)
        patterns = []
        for picture, own in (
            (scene, outline.region),
            (replace(frame, pixels=frame.pixels[::stride, ::stride]), region),
        ):
            planes = host_planes(self._backend, picture, Region.around(own.box / stride, picture.shape), shape)
            patterns.append(cv2.blur(planes.transpose(1, 2, 0), (3, 3)))
        inside = cv2.dilate(cv2.resize(outline.coverage(), shape, interpolation=cv2.INTER_AREA), np.ones((5, 5))) > 127
        one, other = (pattern[inside] - pattern[inside].mean(0) for pattern in patterns) if inside.any() else (0, 0)
        return float(np.sum(one * other) / (math.sqrt(np.sum(one * one) * np.sum(other * other)) + 1))

    def _particles(self) -> ParticleFilter:
        if self._filter is None:
            self._filter = ParticleFilter(self._backend, self._rng, self._scene, self._box, _PARTICLES, _SHARPNESS)
        return self._filter

    def _weigh_places(self, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """The centres of boxes all over the frame, more of them where it is like the target, and their likelihoods."""
        thinned = self._thinned(frame)
        self._particles().scatter(thinned, _SCATTERED)
        steps = [self._particles().step(thinned, shift * self._size / self._stride, 0.0) for shift in (0.25, 0.1)]
        boxes, likelihoods = map(np.concatenate, zip(*steps, strict=True))
        return centre_of(boxes) * self._stride, likelihoods

    def _was_there_before(self, frame: Frame, centre: np.ndarray) -> bool:
        """Whether the remembered scene has, apart from the target, something as like it near ``centre``."""
        size, steps = self._box[2:], np.linspace(-1, 1, 9)
        corners = centre / self._stride + size * (np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) - 0.5)
        boxes = np.c_[corners, np.broadcast_to(size, corners.shape)]
        apart = overlap_area(boxes, self._box) < 0.25 * size.prod()
        before, now = (self._particles().weigh(picture, boxes) for picture in (self._scene, self._thinned(frame)))
        return bool((before * apart).max() > _AS_LIKELY * now.max())

    def _thinned(self, frame: Frame) -> Frame:
        return replace(frame, pixels=frame.pixels[:: self._stride, :: self._stride])


def completed(prober: Prober, subject: Subject, frame: Frame, part: Outline, remembered: Outline) -> Outline | None:
    """More of an object than ``part``, found from its remembered outline, moved no farther than it takes to hold that.

    The object must be resumed afterwards.
    """
    state, old, new = subject.state[0], remembered.region, part.region
    across = min(max(0, new.right - old.right), new.left - old.left)
    down = min(max(0, new.bottom - old.bottom), new.top - old.top)
    guess = _moved_to(remembered, centre_of(old.box) + np.array([across, down]), frame)
    size, state["size"] = state["size"], math.sqrt(remembered.area())
    sighting = prober.probe(subject, frame, guess, _SHAPE_TRUST)
    state["size"], whole = size, sighting.outline
    if whole is None or presence.match(state["usual"], sighting.measures) < _FOUND:
        return None
    is_larger = _MORE * part.area() < whole.area() < _MORE * remembered.area()
    if not is_larger or whole.shared_area(part) < _HOLDS * part.area():
        return None
    state["box"], state["size"] = tuple(whole.box()), math.sqrt(whole.area())
    return whole


def _moved_to(outline: Outline, centre: np.ndarray, frame: Frame) -> Outline:
    """As nearly as the frame allows."""
    size = np.array(outline.region.shape[::-1])
    low = np.rint(np.clip(centre - size / 2, 0, frame.shape[::-1] - size)).astype(int)
    return replace(outline, region=Region(*low.tolist(), *(low + size).tolist()))
