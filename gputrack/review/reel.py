"""Any frame of the video, soon, in bounded memory."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from gputrack.io.footage import Numbered, Shots
from gputrack.review.drawing import Look, as_jpeg
from gputrack.review.previews import Previews
from gputrack.review.source import Source
from gputrack.review.state import Still

_KEPT_BYTES = 128 * 2**20
_QUALITY = 90
_UNDISTURBED = 0.2  # seconds for which previews leave the cores to whoever asked for a frame
_READ_ON = 12  # frames; one that is no further ahead is reached sooner by reading on than by a seek


class Picture(NamedTuple):
    jpeg: bytes
    is_preview: bool


class Reel:
    """Any thread may use it. It makes previews in the background, except while ``is_busy()``."""

    def __init__(self, source: Source, is_busy: Callable[[], bool]) -> None:
        self._source, self._footage = source, source.open()
        self.look = Look(source.first_frame, source.setup.intensity_range is not None)
        self._kept: OrderedDict[int, Still] = OrderedDict()
        self._capacity = max(_KEPT_BYTES // source.first_frame.pixels.nbytes, 2)
        self._shots: Shots | None = None
        self._next = 0  # the number that ``_shots`` gives next
        self._lock, self._keeping = threading.Lock(), threading.Lock()
        is_direct = isinstance(self._footage, Numbered)
        self._last_use = 0.0
        self.previews = None if is_direct else Previews(source, self.look, lambda: is_busy() or self._is_in_use)

    @property
    def _is_in_use(self) -> bool:
        return self._lock.locked() or time.monotonic() < self._last_use + _UNDISTURBED

    def picture(self, number: int) -> Picture:
        return Picture(as_jpeg(self.look.picture(self.still(number).frame), _QUALITY), is_preview=False)

    def quick_picture(self, number: int, shrink: int) -> Picture:
        """``shrink`` times smaller each way or, for a frame that would need a seek, its preview if there is one yet."""
        needs_seek = number not in self._kept and not self._is_just_ahead(number)
        if needs_seek and self.previews and (jpeg := self.previews.get(number)):
            return Picture(jpeg, is_preview=True)
        return Picture(as_jpeg(self.look.picture(self.still(number).frame, shrink), _QUALITY), is_preview=shrink > 1)

    def still(self, number: int) -> Still:
        self._last_use = time.monotonic()
        if (still := self._kept.get(number)) is not None:  # without the lock, so that a stroke waits for no seek
            return still
        with self._lock:
            return self._kept.get(number) or self._read(number)

    def _is_just_ahead(self, number: int) -> bool:
        return self._shots is not None and 0 <= number - self._next <= _READ_ON

    def _read(self, number: int) -> Still:
        if not self._is_just_ahead(number) or self.previews is None:
            self._stop_reading()
        shots, self._shots = self._shots or self._footage.shots(number), None  # after an error, they are of no use
        shot = next(shot for shot in shots if shot.number == number)
        self._shots, self._next = shots, number + 1
        still = Still(number, shot.time, self._source.check(shot.image))
        self.keep(still)
        self._last_use = time.monotonic()
        return still

    def keep(self, still: Still) -> None:
        with self._keeping:
            self._kept[still.number] = still
            if len(self._kept) > self._capacity:
                self._kept.popitem(last=False)

    def _stop_reading(self) -> None:
        if self._shots is not None:
            self._shots.close()
            self._shots = None

    def close(self) -> None:
        if self.previews is not None:
            self.previews.close()
        with self._lock:
            self._stop_reading()
