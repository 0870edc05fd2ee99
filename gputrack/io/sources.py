"""Choosing the reader for whatever the user calls frames."""

import math
import numbers
import os
import time
from collections.abc import Iterable, Sequence
from copy import deepcopy
from itertools import count, islice
from pathlib import Path
from typing import Any

import cv2

from gputrack.arrays import as_count
from gputrack.frame import Channels
from gputrack.io.footage import Footage, Numbered, Shot, Shots, with_channels
from gputrack.io.images import IMAGE_SUFFIXES, ImageFiles, image_files, list_images
from gputrack.io.origin import Origin
from gputrack.io.pictures import TIFF_SUFFIXES, is_animated


def read_frames(
    path: str | os.PathLike[str] | int,
    first: int = 0,
    stop: int | None = None,
    *,
    channels: Channels = None,
    series: int | None = None,
) -> Footage:
    """Lazy, upright grey or RGB frames of a video, an image folder, a TIFF stack or a camera.

    Args:
        path: A local file or folder, or a camera's number.
        first: The number of the first frame to read, counting from 0.
        stop: The number of the frame at which to stop, itself not read.
        channels: One to three channel indices. A TIFF with several planes to a frame needs it.
        series: Which of a TIFF's series to read, counting from 0. A TIFF with several needs it.
    """
    first = as_count(first, "first")
    stop = None if stop is None else as_count(stop, "stop", first + 1)
    if isinstance(path, numbers.Integral):
        footage: Footage = Camera(as_count(path, "the camera's number"), channels)
    elif isinstance(path, str | os.PathLike):
        footage = _open(Path(path), channels, None if series is None else as_count(series, "series"))
        _note_origin(footage, Origin(Path(path).absolute(), channels, series))
    else:
        raise TypeError(f"path must be a file, a folder or a camera's number, got {type(path).__name__}")
    footage.first, footage.stop = first, stop
    return footage


def _note_origin(footage: Footage, origin: Origin) -> None:
    if footage.files and footage.files[0].suffix.lower() in TIFF_SUFFIXES:
        from gputrack.io.calibration import read_calibration

        scale, footage.fps = read_calibration(footage.files[0], origin.series or 0)
        origin = origin._replace(scale=scale)
    footage.origin = origin


def _open(path: Path, channels: Channels, series: int | None) -> Footage:
    if not path.is_dir() and not path.is_file():
        raise FileNotFoundError(f"there is no file or folder {path}")
    if stack := _tiff_stack(path):
        from gputrack.io.tiff import TiffStack

        return TiffStack(stack, channels, series)
    if series:
        raise ValueError(f"{path} is not a TIFF stack, so it has no series {series}")
    if path.is_dir():
        if not (images := list_images(path)):
            raise ValueError(f"{path} holds no images; a folder of frames needs {', '.join(IMAGE_SUFFIXES)} files")
        return ImageFiles(str(path), images, channels)
    if path.suffix.lower() in IMAGE_SUFFIXES and not is_animated(path):
        return ImageFiles(str(path), [path], channels)
    from gputrack.io.video import Video

    return Video(path, channels)


def _tiff_stack(path: Path) -> Path | None:
    """The TIFF that ``path`` is or, for a folder of OME-TIFFs that list one another, the first of them."""
    if not path.is_dir():
        return path if path.suffix.lower() in TIFF_SUFFIXES else None
    tiffs = [
        file for file in image_files(path) if file.suffix.lower() in TIFF_SUFFIXES and ".ome." in file.name.lower()
    ]
    if not tiffs:
        return None
    from gputrack.io.tiff_pages import lists_all

    return tiffs[0] if lists_all(tiffs[0], tiffs[1:]) else None


def as_footage(frames: Any, channels: Channels = None) -> tuple[Footage, Channels]:
    """Any accepted ``frames``, and the channels that are still to be picked from each frame."""
    if isinstance(frames, str | os.PathLike | numbers.Integral):
        return read_frames(frames, channels=channels), None  # type: ignore[arg-type]
    if isinstance(frames, Footage) and not frames.partly_read:
        return frames, channels
    if hasattr(frames, "shape") and len(frames.shape) < 3:
        raise ValueError(f"frames must have shape (T, H, W) or (T, H, W, C), got {tuple(frames.shape)}")
    if isinstance(frames, Sequence) or hasattr(frames, "shape"):
        return _Indexed(frames), channels
    try:
        return _Iterated(frames), channels
    except TypeError:
        raise TypeError(f"frames must be an array, an iterable or a path, got {type(frames).__name__}") from None


class _Indexed(Numbered):
    owns_frames = False

    def __init__(self, frames: Any) -> None:
        self._frames, self.stated_length = frames, len(frames)

    def image(self, number: int) -> Any:
        return self._frames[number]


class _Iterated(Footage):
    """Frames that come only once. Those skipped to reach a start are kept, for the way back."""

    owns_frames = False

    def __init__(self, frames: Iterable[Any]) -> None:
        self._shots = (Shot(number, math.nan, image) for number, image in enumerate(frames))
        self._skipped: list[Shot] = []

    def _read(self, first: int, stop: int | None) -> Shots:
        if self._skipped:
            yield from self._skipped[first:stop]
        else:
            self._skipped = [deepcopy(shot) for shot in islice(self._shots, first)]
            yield from self._shots

    def _read_backwards(self, first: int, stop: int) -> Shots:
        yield from reversed(self._skipped[first:stop])


class Camera(Footage):
    """A live camera. Times are those at which frames arrive."""

    def __init__(self, index: int, channels: Channels) -> None:
        self._index, self._channels, self.name = index, channels, f"camera {index}"

    def _read(self, first: int, stop: int | None) -> Shots:
        capture = cv2.VideoCapture(self._index)
        try:
            if not capture.isOpened():
                raise OSError(f"cannot open {self.name}; check that it is connected and not in use")
            for number in islice(count(), stop):
                arrived, image = capture.read()
                if not arrived:
                    raise OSError(f"{self.name} stopped after {number} frames")
                now = time.monotonic()
                if number == 0:
                    origin = now
                if number >= first:
                    rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
                    yield Shot(number, now - origin, with_channels(rgb, self._channels))
        finally:
            capture.release()

    def _read_backwards(self, first: int, stop: int) -> Shots:
        raise ValueError(f"{self.name} cannot be tracked backwards; start on its first frame")
