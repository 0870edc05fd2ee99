"""Video files, through PyAV."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from gputrack.frame import Channels, check_frame_size
from gputrack.io.footage import Footage, Shot, Shots, with_channels
from gputrack.io.video_decoder import Decoder
from gputrack.io.video_index import Index, Key
from gputrack.io.video_packets import LOSSES

BACKWARD_PIXELS = 100_000_000
"""Reading backwards decodes this many pixels at a time: 48 frames of 1080p."""

_FRAMES_A_SEEK = 60  # about what a seek must decode, from the key frame before its target
_RATE_PACKETS = 64


class _Look(NamedTuple):
    """What frame 0 settles for the whole video. Later frames may not repeat its rotation."""

    time: float
    format: str
    transposed: bool
    flip: int | None


class Video(Footage):
    def __init__(self, path: Path, channels: Channels = None) -> None:
        self._path, self.name, self._channels = path.absolute(), str(path), channels
        self.files, self._step, self._index = [self._path], math.nan, Index()
        with self._open() as decoder:
            stream, codec = decoder.stream, decoder.stream.codec_context
            check_frame_size((codec.height or 1, codec.width or 1), f"a frame of {self.name}")
            self._pixels = codec.width * codec.height
            self._is_h264_mp4 = (codec.name, decoder.kind) == ("h264", "mov")
            self._stored_aspect = stream.sample_aspect_ratio or codec.sample_aspect_ratio or 1
            self.fps = _frame_rate(decoder)
            seconds = (decoder.container.duration or 0) / av.time_base
            self.stated_length = stream.frames or round(seconds * (self.fps or 0)) or None
        self._step = 1 / (self.fps or math.nan)

    def _open(self, key: Key | None = None) -> Decoder:
        needs_probe = not (key and key.is_ranked and self._is_h264_mp4)  # its header says all that a seek needs
        return Decoder(self._path, self.name, self._step, needs_probe)

    @property
    def pixel_aspect(self) -> Fraction:
        aspect = Fraction(self._stored_aspect.numerator, self._stored_aspect.denominator)
        return 1 / aspect if aspect != 1 and self._look.transposed else aspect

    @cached_property
    def _look(self) -> _Look:
        with closing(self._frames(0)) as shots:
            for shot in shots:
                return _look_of(shot.image, shot.time)
        raise ValueError(f"{self.name} is empty; it must hold at least one frame")

    def _frames(self, first: int) -> Shots:
        """FFmpeg's frames with its own times, from ``first`` or before. A loss is an error after the last whole one."""
        index, count = self._index, 0
        if first > index.counted:
            with self._open() as decoder:
                index.count(decoder, first)
        for key in [*(index.keys_before(first) if first else ()), None]:
            with self._open(key) as decoder:
                frames = index.frames_from(decoder, key, first) if key else index.numbered(decoder, decoder.packets())
                try:
                    for number, frame in frames:
                        count = number + 1
                        yield Shot(number, decoder.time_of(frame), frame)
                except LOSSES as error:
                    cause = getattr(error, "strerror", error)
                    raise OSError(f"{self.name} is truncated or damaged after {count} frames: {cause}") from None
            if count:
                return

    def _timed(self, first: int, stop: int | None) -> Shots:
        """Shots that hold FFmpeg's own frames."""
        origin, time, has_warned = self._look.time, math.nan, False
        with closing(self._frames(first)) as shots:
            for number, stated, frame in shots:
                # Raw streams have no timestamps, and joined recordings have some that jump back.
                due = number * self._step if math.isnan(time - origin) else time + self._step
                if stated - origin < time:
                    origin = stated - due
                time = due if math.isnan(stated - origin) else stated - origin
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
    with suppress(*LOSSES):
        for packet in islice(decoder.packets(), _RATE_PACKETS):
            stamps.add(packet.dts if packet.pts is None else packet.pts)
    stated = [float(rate) for rate in (stream.average_rate, stream.guessed_rate) if rate]
    steps = np.diff(sorted(stamp for stamp in stamps if stamp is not None))
    if len(steps) < 2:
        return next(iter(stated), None)
    seen = 1 / (float(np.median(steps)) * float(stream.time_base))
    return next((rate for rate in stated if 2 / 3 < rate / seen < 3 / 2), seen)


def _look_of(frame: av.VideoFrame, time: float) -> _Look:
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
    return _Look(time, format_name, transposed, flip)
