"""Video files, through PyAV."""

import zlib
from array import array
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from gputrack.frame import check_frame_size
from gputrack.io.footage import Footage, Shot, Shots

BACKWARD_PIXELS = 100_000_000
"""Reading backwards decodes this many pixels at a time: 48 frames of 1080p."""

# With the "file:" prefix, this keeps FFmpeg from reading a name as a URL, or following a playlist's URLs.
_LOCAL_ONLY = {"protocol_whitelist": "file"}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class Video(Footage):
    def __init__(self, path: Path) -> None:
        self._path, self.name = path.absolute(), str(path)
        with self._open() as container:
            stream = self._stream(container)
            rate = stream.average_rate or stream.guessed_rate
            self.fps = float(rate) if rate else None
            seconds = (container.duration or 0) / av.time_base
            self.stated_length = stream.frames or round(seconds * (self.fps or 0)) or None
            self._is_avi = container.format.name == "avi"
            height, width = stream.codec_context.height, stream.codec_context.width
            self._pixels = width * height
            check_frame_size((height or 1, width or 1), f"a frame of {self.name}")
        # Of each frame that was skipped to reach a start, so that it can be found again.
        self._times, self._stamps, self._checksums = array("d"), array("q"), array("L")

    def _open(self) -> InputContainer:
        try:
            return av.open(f"file:{self._path}", "r", container_options=_LOCAL_ONLY, **_LENIENT_TAGS)
        except av.FFmpegError as error:
            raise OSError(
                f"cannot read {self.name} as a video ({error.strerror}); it is truncated, damaged or not a video"
            ) from None

    def _stream(self, container: InputContainer) -> av.VideoStream:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise ValueError(f"{self.name} has no video stream that can be decoded")
        stream.codec_context.thread_type = "AUTO"
        return stream

    def _decode(self) -> Generator[av.VideoFrame, None, None]:
        """Every frame in order. A file that breaks off gives its whole frames and then raises."""
        count = 0
        with self._open() as container:
            try:
                for frame in self._whole_frames(container):
                    yield self._stamped(frame)
                    count += 1
            except (av.FFmpegError, EOFError) as error:
                cause = getattr(error, "strerror", error)
                raise OSError(f"{self.name} is truncated or damaged after {count} frames: {cause}") from None

    def _stamped(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self._is_avi:  # it stores no presentation times, and FFmpeg's guesses come out of order with B-frames
            frame.pts = frame.dts
        return frame

    def _whole_frames(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        stream = self._stream(container)
        held: list[av.Packet] = []  # damaged packets: a glitch if a good one follows, a cut if none does
        end, started, cut = 0.0, False, False
        for packet in container.demux():
            if packet.size == 0:
                continue
            cut = packet.is_corrupt
            if packet.pts is not None and packet.time_base:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is not stream:
                continue
            held.append(packet)
            while held and not cut:
                try:
                    frames = stream.decode(held.pop(0))
                except av.InvalidDataError:
                    if started:
                        raise
                    continue  # a recording may begin between key frames
                started = started or bool(frames)
                yield from frames
        cut = cut or self._ends_early(container, stream, end)
        frames = stream.decode(None)
        # After a cut, the frames that the decoder was holding back to reorder may have lost their predecessors.
        yield from frames[: max(len(frames) - cut * stream.codec_context.reorder_depth, 0)]
        if cut:
            raise EOFError("the file ends early")

    def _ends_early(self, container: InputContainer, stream: av.VideoStream, end: float) -> bool:
        """Find the cuts that leave no half packet, by what the header promised."""
        size = self._path.stat().st_size
        if self._is_avi:
            with self._path.open("rb") as file:
                return size < int.from_bytes(file.read(8)[4:], "little") < 0xFFFFFFFF
        if "matroska" in container.format.name:
            return end < (container.duration or 0) / av.time_base - 0.1 - 2 / (self.fps or 1)
        entries = stream.index_entries
        return len(entries) > 0 and entries[len(entries) - 1].pos >= size

    def _read(self, first: int, stop: int | None) -> Shots:
        upright, origin, time = _Upright(), None, 0.0
        with closing(self._decode()) as frames:
            for number, frame in enumerate(islice(frames, stop)):
                # Raw streams have no timestamps, and joined recordings have some that jump back.
                due = time + 1 / (self.fps or 25) if number else 0.0
                if frame.time is not None and (origin is None or frame.time - origin < time):
                    origin = frame.time - due
                time = due if frame.time is None or origin is None else frame.time - origin
                if number >= first:
                    yield Shot(number, time, upright(frame))
                elif number == len(self._times):
                    self._times.append(time)
                    self._stamps.append(frame.pts or 0)
                    self._checksums.append(_checksum(frame))

    def _read_backwards(self, first: int, stop: int) -> Shots:
        upright, size = _Upright(), max(BACKWARD_PIXELS // max(self._pixels, 1), 1)
        for end in range(stop, first, -size):
            begin = max(end - size, first)
            frames = self._seek(begin, end, begin) or self._seek(begin, end, max(begin - 300, 0))
            if not frames:
                with closing(self._decode()) as from_start:
                    frames = list(islice(from_start, begin, end))
            for number in reversed(range(begin, end)):
                yield Shot(number, self._times[number], upright(frames.pop()))

    def _seek(self, begin: int, end: int, target: int) -> list[av.VideoFrame]:
        """Frames ``begin`` to ``end - 1``, or none if a seek to ``target`` does not give exactly those again."""
        with self._open() as container:
            stream = self._stream(container)
            try:
                container.seek(self._stamps[target], stream=stream)
                later = (f for f in map(self._stamped, container.decode(stream)) if (f.pts or 0) >= self._stamps[begin])
                frames = list(islice(later, end - begin))
            except av.FFmpegError:
                return []
        wanted = list(zip(self._stamps[begin:end], self._checksums[begin:end], strict=True))
        return frames if [(frame.pts, _checksum(frame)) for frame in frames] == wanted else []


def _checksum(frame: av.VideoFrame) -> int:
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return zlib.crc32(rows[::8, : plane.width].tobytes())


class _Upright:
    """Converts one video's frames to grey or RGB arrays of their own depth, turned as a player shows them."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()  # a frame's own would build its tables anew each time
        self._format = ""

    def _choose(self, frame: av.VideoFrame) -> None:
        deep = max(component.bits for component in frame.format.components) > 8
        grey = frame.format.name.startswith(("gray", "ya", "mono"))
        self._format = (("rgb24", "rgb48le"), ("gray", "gray16le"))[grey][deep]
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        mirrored = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        self._flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get(mirrored)

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        check_frame_size((frame.height, frame.width))
        if not self._format:
            self._choose(frame)
        converted = self._reformatter.reformat(frame, format=self._format, threads=1)
        image: np.ndarray = converted.to_ndarray()
        if converted is frame:  # the decoder may still refer to this memory
            image = image.copy()
        if self._transposed:
            image = cv2.transpose(image)
        return image if self._flip is None else cv2.flip(image, self._flip)
