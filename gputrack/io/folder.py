"""A folder of results, written as they are made and never mixed with another run's."""

import json
import os
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from gputrack.arrays import as_number
from gputrack.io.files import naming, write_whole
from gputrack.io.formats import (
    CocoWriter,
    CsvWriter,
    DoubtWriter,
    MaskWriter,
    MotWriter,
    ObjectsWriter,
    Settings,
    VideoWriter,
    Writer,
)
from gputrack.io.mask_files import is_our_mask
from gputrack.io.plot import PlotWriter, require_matplotlib
from gputrack.io.result import Result

# In the order of writing, so that a frame in the CSV always has its mask.
OUTPUTS: dict[str, tuple[str, type[Writer]]] = {
    "masks": ("masks", MaskWriter),
    "csv": ("track.csv", CsvWriter),
    "doubts": ("doubts.csv", DoubtWriter),
    "objects": ("objects.png", ObjectsWriter),
    "coco": ("coco.json", CocoWriter),
    "mot": ("mot.txt", MotWriter),
    "overlay": ("overlay.mp4", VideoWriter),
    "plot": ("summary.png", PlotWriter),
}
DEFAULT_OUTPUTS = ("masks", "csv", "overlay")
RECORD = "gputrack.json"
_WATCHABLE_FPS = 1, 120
_WRITE_BEHIND = 4


def read_record(folder: Path) -> dict[str, Any]:
    """What the run that wrote ``folder`` says of itself; empty if no run did."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("outputs"), list) else {}


def has_all_outputs(folder: Path, record: Mapping[str, Any]) -> bool:
    """Whether the files that the record speaks of are still there."""
    if not all((folder / name).exists() for output, (name, _) in OUTPUTS.items() if output in record["outputs"]):
        return False
    masks = (path for path in (folder / "masks").glob("*") if path.stem.isdecimal())
    return "masks" not in record["outputs"] or sum(1 for _ in masks) >= record.get("frames", 0)


def claim(folder: Path, outputs: Iterable[str], overwrite: bool) -> list[Path]:
    """The earlier run's files, which must go first. Raises if they may not, or if anyone else's are in the way."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; the output must be a folder")
    record = read_record(folder)
    if record and not overwrite:
        raise FileExistsError(
            f"{folder} holds earlier results; choose another folder, or replace them with --overwrite"
        )
    ours, in_the_way = [], [] if record else [folder / RECORD]
    for output, (name, _) in OUTPUTS.items():
        paths = [folder / name]
        if output == "masks" and paths[0].is_dir():
            paths = sorted(path for path in paths[0].iterdir() if path.name[0] != "." and path.name != "Thumbs.db")
        for path in paths:
            if output in record.get("outputs", ()) and (output != "masks" or is_our_mask(path)):
                ours.append(path)
            elif output in outputs:
                in_the_way.append(path)
    if foreign := next((path for path in in_the_way if os.path.lexists(path)), None):
        raise FileExistsError(
            f"{foreign} is in the way, and gputrack has no record of it; move it or use another folder"
        )
    return [*ours, folder / RECORD] if record else []


class ResultWriter:
    """Writes results into a folder on a thread of its own. Use it in a ``with`` block.

    Nothing is made or removed before the first result comes. However the block ends, the finished frames stay valid.

    Args:
        outputs: Any of ``masks``, ``csv``, ``overlay``, ``coco``, ``mot``, ``plot``, ``doubts`` and ``objects``.
        fps: Frames a second, in place of the source's own clock.
        pixel_size: The side of a pixel, in the unit wanted for the CSV and the plot.
        overwrite: Remove an earlier run's files. No other file is ever removed.
        source_fps: The source's nominal rate, for the overlay's header.
        pixel_aspect: A source pixel's width over its height, which the overlay keeps.
        notes: Kept in the folder's ``gputrack.json``.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        outputs: str | Iterable[str] = DEFAULT_OUTPUTS,
        *,
        fps: float | None = None,
        pixel_size: float = 1.0,
        overwrite: bool = False,
        source_fps: float | None = None,
        pixel_aspect: Fraction = Fraction(1),
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        wanted = outputs.replace(",", " ").lower().split() if isinstance(outputs, str) else list(outputs)
        if not wanted or not set(wanted) <= set(OUTPUTS):
            raise ValueError(f"outputs must be some of {', '.join(OUTPUTS)}, got {outputs!r}")
        if "plot" in wanted:
            require_matplotlib("the plot")
        self.folder, self.outputs = Path(folder), [output for output in OUTPUTS if output in wanted]
        self._fps = None if fps is None else as_number(fps, "fps", 0, above=True)
        rate, (slowest, fastest) = self._fps or source_fps, _WATCHABLE_FPS
        playback = 30 if rate and not slowest <= rate <= fastest else self._fps  # time lapses and high-speed cameras
        pixel_size = as_number(pixel_size, "pixel_size", 0, above=True)
        self._settings = Settings(pixel_size, playback, source_fps, pixel_aspect)
        self._overwrite, self._notes = overwrite, dict(notes or {})
        claim(self.folder, self.outputs, overwrite)

        self.count = 0
        """How many frames are in every output."""
        self._writers: list[Writer] = []
        self._closers = ExitStack()
        self._thread = ThreadPoolExecutor(1, "gputrack-write")
        self._pending: deque[Future[None]] = deque()
        self._failed = False

    def write(self, result: Result) -> None:
        """Queue a frame's result. Its pixels must not change afterwards."""
        for output, what in (("overlay", "the overlay"), ("objects", "the picture of the objects")):
            if result.frame is None and output in self.outputs:
                raise ValueError(f"{what} needs the frames; pass them, or leave it out of outputs")
        self._pending.append(self._thread.submit(self._write, result))
        if len(self._pending) > _WRITE_BEHIND:
            self._pending.popleft().result()

    def _record(self, finished: bool) -> bytes:
        units = {"fps": self._fps, "pixel_size": self._settings.pixel_size}
        record = {"finished": finished, "frames": self.count, "outputs": self.outputs, **units, **self._notes}
        return json.dumps(record, indent=1).encode() + b"\n"

    def _open(self) -> None:
        for path in claim(self.folder, self.outputs, self._overwrite):
            path.unlink(missing_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / RECORD).touch(exist_ok=False)  # of two runs that start together, one stops here
        try:
            write_whole(self.folder / RECORD, self._record(finished=False))
        except OSError:
            (self.folder / RECORD).unlink()
            raise
        for name, writer in (OUTPUTS[output] for output in self.outputs):
            with naming(self.folder / name):
                self._writers.append(writer(self.folder / name, self._settings))
            self._closers.callback(self._writers[-1].close)

    def _write(self, result: Result) -> None:
        if self._failed:  # later frames would leave a gap
            return
        self._failed = True
        if not self._writers:
            self._open()
        for writer in self._writers:
            writer.write(result._replace(time=result.number / self._fps) if self._fps else result)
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
            failure.add_note(f"the {self.count} finished frames are in {self.folder}")
            with suppress(OSError):
                write_whole(self.folder / RECORD, self._record(finished=False))
        if error is None:
            raise failure
