"""Small pictures of every frame. A seek decodes from the last key frame, which is too slow to scrub or step back by."""

import math
import tempfile
import threading
from array import array
from collections.abc import Callable
from contextlib import closing, suppress

from gputrack.review.drawing import Look, as_jpeg
from gputrack.review.source import Source

MOST_BYTES = 2**30
_MOST_PIXELS, _QUALITY = 960 * 540, 60
_BYTES_A_PIXEL = 0.15  # about what that quality takes
_WAIT = 0.05  # seconds


class Previews:
    """Made on a thread of their own, except while ``should_wait()``, and kept in a nameless temporary file."""

    def __init__(self, source: Source, look: Look, should_wait: Callable[[], bool]) -> None:
        self._source, self._look, self._should_wait = source, look, should_wait
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by close()
        self._ends = array("q", [0])
        self._lock, self._closing = threading.Lock(), threading.Event()
        self.maker = threading.Thread(target=self._make, name="gputrack-previews", daemon=True)
        self.maker.start()

    def get(self, number: int) -> bytes | None:
        index = number - self._source.frames.start
        with self._lock:
            if index + 1 >= len(self._ends):
                return None
            self._file.seek(self._ends[index])
            return self._file.read(self._ends[index + 1] - self._ends[index])

    def _make(self) -> None:
        height, width = self._source.frame_shape
        pixels = min(_MOST_PIXELS, MOST_BYTES / _BYTES_A_PIXEL / len(self._source.frames))
        shrink = math.ceil(math.sqrt(height * width / pixels))
        # With a full disk or a damaged frame, the rest is shown by seeking, which reports any fault.
        with suppress(OSError, ValueError), closing(self._source.open().shots()) as shots:
            for shot in shots:
                while self._should_wait() and not self._closing.wait(_WAIT):
                    pass
                if self._closing.is_set() or self._ends[-1] > MOST_BYTES:
                    return
                self._append(as_jpeg(self._look.picture(self._source.check(shot.image), shrink), _QUALITY))

    def _append(self, jpeg: bytes) -> None:
        with self._lock:
            self._file.seek(self._ends[-1])
            self._file.write(jpeg)
            self._file.flush()
            self._ends.append(self._ends[-1] + len(jpeg))

    def close(self) -> None:
        self._closing.set()
        self.maker.join()
        with suppress(OSError):  # it may fail to flush what did not fit
            self._file.close()
