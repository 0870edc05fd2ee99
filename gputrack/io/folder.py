"""A folder of results, written as they are made and never mixed with another run's."""

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from gputrack.geometry import Shape
from gputrack.io.claim import RECORD, claim
from gputrack.io.files import naming, write_whole
from gputrack.io.footage import Footage
from gputrack.io.ledger import Ledger
from gputrack.io.measurer import Measurer, Measuring
from gputrack.io.origin import Origin
from gputrack.io.outputs import DEFAULT_OUTPUTS, OUTPUTS, as_outputs
from gputrack.io.result import Result
from gputrack.io.writer import Settings, Writer

RECORD_VERSION = 2
"""The first had no ``version``, and its ``pixel_size`` was 1 where none was given."""
_WRITE_BEHIND = 4


class ResultWriter:
    """Writes results into a folder on a thread of its own. Use it in a ``with`` block.

    Nothing is made or removed before the first result comes. However the block ends, the finished frames stay valid.

    Args:
        outputs: Any of ``masks``, ``labels``, ``csv``, ``summary``, ``doubts``, ``objects``, ``images``, ``coco``,
            ``mot``, ``yolo``, ``cvat``, ``overlay`` and ``plot``.
        overwrite: Remove an earlier run's files. No other file is ever removed.
        source: What ``read_frames`` gave, for the names of a folder's images and the overlay's rate and pixel aspect.
        notes: Kept in the folder's ``gputrack.json``.
        measuring: ``fps``, ``pixel_size``, ``unit``, ``zones``, ``classes``, ``min_move`` and ``rest_speed``, which
            ``Measuring`` describes.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        *,
        overwrite: bool = False,
        source: Footage | None = None,
        notes: Mapping[str, Any] | None = None,
        **measuring: Any,
    ) -> None:
        self.folder, self.outputs, self.measuring = Path(folder), as_outputs(outputs), Measuring(**measuring)
        self._overwrite, self._source, self._notes = overwrite, source, dict(notes or {})
        self._kinds = [OUTPUTS[output].writer for output in self.outputs]
        claim(self.folder, self.outputs, overwrite)

        self.count = 0
        """How many frames are in every output."""
        self._writers: list[Writer] = []
        self._closers = ExitStack()
        self._thread = ThreadPoolExecutor(1, "gputrack-write")
        self._pending: deque[Future[None]] = deque()
        self._failed = False

    @property
    def uses_frames(self) -> bool:
        """Whether some output shows or measures the results' pixels."""
        return any(kind.uses_frames for kind in self._kinds)

    def check(self, origin: Origin, frame_shape: Shape) -> None:
        """Refuse a zone or a unit that does not suit the source now, and not only at the first result."""
        Measurer(self.measuring, origin, frame_shape)

    def write(self, result: Result) -> None:
        """Queue a frame's result. Its pixels must not change afterwards."""
        for kind in self._kinds:
            if result.frame is None and kind.needs_frames_for:
                raise ValueError(f"{kind.needs_frames_for} needs the frames; pass them, or leave it out of outputs")
        self._pending.append(self._thread.submit(self._write, result))
        if len(self._pending) > _WRITE_BEHIND:
            self._pending.popleft().result()

    def _record(self, finished: bool) -> bytes:
        scale = self._measurer.scale
        progress = {"version": RECORD_VERSION, "finished": finished, "frames": self.count, "outputs": self.outputs}
        units = {"pixel_size": scale.width, "pixel_height": scale.height, "length_unit": scale.unit}
        record = {**progress, "fps": self.measuring.fps, **units, "source": self._source_note(), **self._notes}
        return json.dumps(record, indent=1).encode() + b"\n"

    def _source_note(self) -> dict[str, Any] | None:
        """So that the results can be opened with their footage, wherever the program ran."""
        if (path := self._origin.path) is None:
            return None
        channels = None if self._origin.channels is None else np.atleast_1d(self._origin.channels).tolist()
        series = None if self._origin.series is None else int(self._origin.series)
        return {"path": str(path), "channels": channels, "series": series}

    def _open(self, first: Result) -> None:
        self._origin = first.origin
        self._measurer = Measurer(self.measuring, first.origin, first.frame_shape)
        for path in claim(self.folder, self.outputs, self._overwrite):
            path.unlink(missing_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / RECORD).touch(exist_ok=False)  # of two runs that start together, one stops here
        try:
            write_whole(self.folder / RECORD, self._record(finished=False))
        except OSError:
            (self.folder / RECORD).unlink()
            raise
        ledger = Ledger(self.folder)
        self._closers.callback(ledger.close)
        settings = Settings(self.outputs, self._measurer, self._source, ledger, first.number)
        for name, writer in (OUTPUTS[output] for output in self.outputs):
            with naming(self.folder / name):
                self._writers.append(writer(self.folder / name, settings))
            self._closers.callback(self._writers[-1].close)

    def _write(self, result: Result) -> None:
        if self._failed:  # later frames would leave a gap
            return
        self._failed = True
        if not self._writers:
            self._open(result)
        measured = self._measurer.measure(result, with_rows=any(kind.needs_rows for kind in self._kinds))
        for writer in self._writers:
            writer.write(measured)
        self._failed, self.count = False, self.count + 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        closing = self._thread.submit(self._closers.close)
        self._thread.shutdown()
        # The first failure is the cause: a full disk also fails whatever comes after it.
        failure = error or next(filter(None, (step.exception() for step in (*self._pending, closing))), None)
        if failure is None:
            if self._writers:
                write_whole(self.folder / RECORD, self._record(finished=True))
            return
        if self.count:
            frames = "the one finished frame is" if self.count == 1 else f"the {self.count} finished frames are"
            failure.add_note(f"{frames} in {self.folder}")
            with suppress(OSError):
                write_whole(self.folder / RECORD, self._record(finished=False))
        if error is None:
            raise failure
