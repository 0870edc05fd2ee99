"""The video under review, and the trackers that work on it."""

import copy
import hashlib
import math
from collections.abc import Generator, Mapping
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from gputrack.frame import Frame, FrameChecker, as_intensity_range
from gputrack.geometry import Shape
from gputrack.io import Footage
from gputrack.results.estimate import Estimate
from gputrack.review.marks_file import Setup
from gputrack.review.state import FORWARDS, Still
from gputrack.review.steps import Crowd
from gputrack.session.engine import FindingEngine
from gputrack.session.marks import Mark
from gputrack.session.sampling import spread_samples
from gputrack.session.session import Session
from gputrack.trackers.catalog import make_tracker
from gputrack.trackers.crowd_tracker import CrowdTracker


class Source:
    """Only one thread may read its ``footage``. Others ``open`` their own."""

    def __init__(self, video: str | Path, setup: Setup, device: str) -> None:
        self.video, self.setup, self._device = Path(video), setup, device
        self.tracker = make_tracker(setup.tracker, preset=setup.preset, device=device, seed=setup.seed)
        engine = self.tracker.engine()
        self.has_own_pixels, self.sure_score = engine.has_own_pixels, engine.sure_score
        self.footage = setup.open(video)
        self.check = FrameChecker(as_intensity_range(setup.intensity_range))
        self.first_frame = self.still(setup.first).frame  # it fixes black and white, whichever frame is marked
        self.frame_shape = self.first_frame.shape
        stop, self.damage = _readable_stop(self.footage)
        self.frames = range(setup.first, stop)
        self.footage.stop = self.footage.stated_length = stop
        self._studied = lru_cache(maxsize=1)(self._study)

    def open(self) -> Footage:
        footage = self.setup.open(self.video)
        footage.stop = self.frames.stop
        return footage

    def require_shape(self, marked_shape: Shape) -> None:
        if marked_shape != self.frame_shape:
            marked, own = (f"{width}x{height}" for height, width in (marked_shape, self.frame_shape))
            raise ValueError(f"the marks are of a {marked} video, and {self.video} is {own}")

    def fingerprint(self) -> str:
        """It changes with the footage or the options, and not when the files are copied."""
        sizes = [file.stat().st_size for file in self.footage.files]
        digest = hashlib.sha256(f"{sizes} {self.setup.model_dump_json()}".encode())
        digest.update(self.first_frame.pixels.tobytes())
        return digest.hexdigest()

    def still(self, number: int) -> Still:
        shot = self.footage.shot(number)
        return Still(number, shot.time, self.check(shot.image))

    def stills(self, first: int, direction: int) -> Generator[Still, None, None]:
        """From a frame to the video's end, or back to its start."""
        shots = self.footage.shots(first) if direction == FORWARDS else self.footage.shots_before(first + 1)
        with closing(shots):
            for shot in shots:
                yield Still(shot.number, shot.time, self.check(shot.image))

    def estimate_of(self, mark: Mark, id_: int, frame: Frame) -> Estimate:
        """What the tracker makes of a mark, in its own frame."""
        return self.tracker.session().step(frame, {id_: mark})[id_]

    def warm_up(self) -> None:
        height, width = self.frame_shape
        session = self.tracker.session()
        session.add(box=(width / 3, height / 3, width / 3, height / 3))
        for _ in range(2):
            session.step(self.first_frame)

    def crowd_session(self, crowd: Crowd) -> Session:
        """A new pass that has studied the video."""
        return copy.deepcopy(self._studied(crowd))

    def examples(self, crowd: Crowd) -> Mapping[int, Mark]:
        return {example.id: example.mark(self.frame_shape) for example in crowd.examples}

    def _study(self, crowd: Crowd) -> Session:
        arena = crowd.arena and crowd.arena.as_zone(self.frame_shape)
        options: dict[str, Any] = {"device": self._device, "seed": self.setup.seed, "arena": arena}
        session = CrowdTracker(count=crowd.count, divisions=crowd.divisions, **options).session()
        assert isinstance(session.engine, FindingEngine)
        samples, start = spread_samples(self.footage, self.check), self.still(crowd.frame).frame
        session.engine.prepare(samples, True, start, self.examples(crowd))
        return session


def _readable_stop(footage: Footage) -> tuple[int, str | None]:
    """The number after the last whole frame, and what is wrong if more should follow. Headers can be wrong."""
    stated = min(footage.stated_length or 0, footage.stop or math.inf)
    starts = {max(int(share * stated) - 1, footage.first) for share in (1, 0.9, 0.5, 0)}
    for start in sorted(starts, reverse=True):
        last, damage = None, None
        try:
            with closing(footage.shots(start)) as shots:
                for shot in shots:
                    last = shot.number
        except (OSError, ValueError) as error:
            damage = str(error)
        if last is not None:
            return last + 1, damage
    raise OSError(damage)
