"""Video files, through PyAV."""

import math
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from gputrack.frame import Channels, check_frame_size
from gputrack.io.footage import Footage, Shot, Shots, with_channels
from gputrack.io.video_decoder import Decoder
from gputrack.io.video_index import Index

BACKWARD_PIXELS = 100_000_000
"""Reading backwards decodes this many pixels at a time: 48 frames of 1080p."""

_FRAMES_A_SEEK = 60  # about what a seek must decode, from the key frame before its target
_RATE_PACKETS = 64


class _Look(NamedTuple):
    """What frame 0 settles for the whole video. Later frames may not repeat its rotation."""

    stamp: int | None
    time: float | None
    format: str
    transposed: bool
    flip: int | None


class Video(Footage):
    def __init__(self, path: Path, channels: Channels = None) -> None:
        self._path, self.name, self._channels, self._index = path.absolute(), str(path), channels, Index()
        self.files = [self._path]
        with self._open() as decoder:
            stream, codec = decoder.stream, decoder.stream.codec_context
            check_frame_size((codec.height or 1, codec.width or 1), f"a frame of {self.name}")
            self._pixels = codec.width * codec.height
            self._stored_aspect = stream.sample_aspect_ratio or codec.sample_aspect_ratio or 1
            self.fps = _frame_rate(decoder)
            seconds = (decoder.container.duration or 0) / av.time_base
            self.stated_length = stream.frames or round(seconds * (self.fps or 0)) or None
        self._step = 1 / (self.fps or math.nan)

    def _open(self) -> Decoder:
        return Decoder(self._path, self.name)

    @property
    def pixel_aspect(self) -> Fraction:
        aspect = Fraction(self._stored_aspect.numerator, self._stored_aspect.denominator)
        return 1 / aspect if aspect != 1 and self._look.transposed else aspect

    @cached_property
    def _look(self) -> _Look:
        with closing(self._frames(0)) as frames:
            for _, frame in frames:
                return _look_of(frame)
        raise ValueError(f"{self.name} is empty; it must hold at least one frame")

    def _frames(self, first: int) -> Generator[tuple[int, av.VideoFrame], None, None]:
        """Numbered frames, from ``first`` or a little before. A loss comes as an error after the last whole frame."""
        if first and not self._index.covers(first) and self._look.stamp is not None:
            with self._open() as decoder:
                self._index.scan(decoder, first, self._look.stamp, self._step)
        for key in [*self._index.keys_before(first), None]:
            with self._open() as decoder:
                frames, number = decoder.frames(self._step, key, self._index.first_pause < math.inf), 0
                if key is not None:
                    frames = dropwhile(lambda frame: not frame.key_frame, frames)
                    landing = None
                    with suppress(av.FFmpegError, EOFError):
                        landing = next(frames, None)
                    found = None if landing is None or landing.pts is None else self._index.number_of(landing.pts)
                    if landing is None or found is None or found > first:
                        continue
                    frames, number = chain([landing], frames), found
                try:
                    for frame in frames:
                        self._index.note(number, frame.pts)
                        yield number, frame
                        number += 1
                except (av.FFmpegError, EOFError) as error:
                    cause = getattr(error, "strerror", error)
                    raise OSError(f"{self.name} is truncated or damaged after {number} frames: {cause}") from None
                return

    def _timed(self, first: int, stop: int | None) -> Generator[Shot, None, None]:
        """Shots that hold FFmpeg's own frames."""
        origin, time, has_warned = self._look.time, -self._step, False
        with closing(self._frames(first)) as frames:
            for number, frame in frames:
                # Raw streams have no timestamps, and joined recordings have some that jump back.
                due = time + self._step
                if frame.time is not None and (origin is None or frame.time - origin < time):
                    origin = frame.time - due
                time = due if frame.time is None or origin is None else frame.time - origin
                if frame.is_corrupt and not has_warned:
                    has_warned = True
                    warnings.warn(f"frame {number} of {self.name} is damaged; the decoder filled it in", stacklevel=1)
                if number >= first:
                    yield Shot(number, time, frame)
                if number + 1 == stop:
                    return

    def _shown(self, shot: Shot, reformatter: VideoReformatter) -> Shot:
        """With a grey or RGB array of the video's own depth, turned as a player shows it."""
        frame, look = shot.image, self._look
        check_frame_size((frame.height, frame.width))
        converted = reformatter.reformat(frame, format=look.format, threads=1)
        image: np.ndarray = converted.to_ndarray()
        if converted is frame:  # the decoder may still refer to this memory
            image = image.copy()
        if look.transposed:
            image = cv2.transpose(image)
        if look.flip is not None:
            image = cv2.flip(image, look.flip)
        return shot._replace(image=with_channels(image, self._channels))

    def _read(self, first: int, stop: int | None) -> Shots:
        reformatter = VideoReformatter()  # a frame's own would build its tables anew each time
        with closing(self._timed(first, stop)) as shots:
            for shot in shots:
                yield self._shown(shot, reformatter)

    def glimpses(self, numbers: Sequence[int]) -> Iterator[np.ndarray]:
        if numbers[-1] - numbers[0] > _FRAMES_A_SEEK * len(numbers):
            yield from super().glimpses(numbers)
            return
        reformatter = VideoReformatter()
        with closing(self._timed(numbers[0], numbers[-1] + 1)) as shots:
            yield from (self._shown(shot, reformatter).image for shot in shots if shot.number in numbers)

    def _read_backwards(self, first: int, stop: int) -> Shots:
        reformatter, size = VideoReformatter(), max(BACKWARD_PIXELS // max(self._pixels, 1), 1)
        for end in range(stop, first, -size):
            shots = list(self._timed(max(end - size, first), end))
            while shots:
                yield self._shown(shots.pop(), reformatter)


def _frame_rate(decoder: Decoder) -> float | None:
    """The header's rate if the first timestamps bear it out, and else theirs."""
    stream = decoder.stream
    if not decoder.has_clock:  # FFmpeg would make up 25
        return float(stream.codec_context.framerate or 0) or None
    stamps = set()
    with suppress(av.FFmpegError, EOFError):
        for packet in islice(decoder.packets(), _RATE_PACKETS):
            stamps.add(decoder.stamp_of(packet))
    stated = [float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate]
    steps = np.diff(sorted(stamp for stamp in stamps if stamp is not None))
    if len(steps) < 2:
        return next(iter(stated), None)
    seen = 1 / (float(np.median(steps)) * float(stream.time_base))
    return next((rate for rate in stated if 2 / 3 < rate / seen < 3 / 2), seen)


def _look_of(frame: av.VideoFrame) -> _Look:
    is_deep = max(component.bits for component in frame.format.components) > 8
    if frame.format.name.startswith(("gray", "ya", "mono")):
        format_name = "gray16le" if is_deep else "gray"
    else:
        format_name = "rgb48le" if is_deep else "rgb24"
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    mirrored = (c < 0, b < 0) if transposed else (a < 0, d < 0)
    flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get(mirrored)
    return _Look(frame.pts, frame.time, format_name, transposed, flip)
