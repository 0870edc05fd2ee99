"""One pass through a video's frames, from its start or from a key frame."""

import heapq
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import av

from gputrack.io.video_damage import Watch

_ONE_FRAME_A_PACKET = re.compile(r"h264|hevc|vp[89]|av1|mpeg[12]video|mpeg4|msmpeg4v\d|flv1|ffv1")
_PROGRESSIVE = (0, 1)  # field orders; an interlaced stream may have a packet for each field
_PLACEHOLDER_BYTES = 8  # an MPEG packet this small may hold no picture
_VP8_SHOW_FRAME = 0x10
_PAUSE, _REORDER_REACH, STEADY_RUN = 1.5, 4, 12  # in frames


@dataclass(frozen=True)
class Key:
    """A key frame's packet, by which it is known again after a seek."""

    stamp: int
    position: int | None
    size: int
    seek_stamp: int = field(compare=False)


class Decoder:
    """Use it in a ``with`` block. A loss of frames raises ``EOFError`` or FFmpeg's own error.

    A frame's stamp is its ``pts``, in the stream's time base.
    """

    def __init__(self, path: Path, name: str) -> None:
        try:
            # This keeps FFmpeg from reading a name as a URL, or following a playlist's URLs.
            self.container = av.open(f"file:{path}", "r", container_options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise OSError(
                f"cannot read {name} as a video ({error.strerror}); it is truncated, damaged or not a video"
            ) from None
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.container.close()
            raise ValueError(f"{name} has no video stream that can be decoded")
        self._path, self.stream, codec = path, stream, stream.codec_context
        codec.thread_type = "AUTO"
        self._watch, self._tick = Watch(self.container, stream), float(stream.time_base)
        self.has_clock = not self.container.format.flags & av.format.Flags.no_timestamps.value
        # An AVI stores only decoding times, so a frame takes that of the packet that released it.
        self._is_avi = self.container.format.name == "avi"
        is_plain = codec.codec.intra_only or bool(_ONE_FRAME_A_PACKET.fullmatch(codec.codec.canonical_name))
        may_split_fields = codec.name == "h264" and codec.field_order not in _PROGRESSIVE
        # An MXF's stamps only count the packets that were found.
        has_own_stamps = self.has_clock and self.container.format.name != "mxf"
        is_reordered_avi = self._is_avi and codec.has_b_frames
        self._packets_are_frames = is_plain and has_own_stamps and not (may_split_fields or is_reordered_avi)

    def __enter__(self) -> "Decoder":
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    def is_one_frame(self, packet: av.Packet) -> bool:
        """Whether this packet is sure to decode to exactly one frame, with the packet's stamp."""
        is_placeholder = packet.size <= _PLACEHOLDER_BYTES and self.stream.codec_context.name in (
            "mpeg4",
            "h264",
            "hevc",
        )
        is_shown = not (is_placeholder or self.is_hidden(packet))
        return self._packets_are_frames and packet.pts is not None and is_shown

    def is_hidden(self, packet: av.Packet) -> bool:
        """Whether the packet only serves as a reference for others."""
        is_vp8 = self.stream.codec_context.name == "vp8"
        return packet.is_discard or (is_vp8 and not memoryview(packet)[0] & _VP8_SHOW_FRAME)

    def stamp_of(self, packet: av.Packet) -> int | None:
        return packet.dts if packet.pts is None else packet.pts

    def key_of(self, packet: av.Packet) -> Key | None:
        if not packet.is_keyframe or (stamp := self.stamp_of(packet)) is None:
            return None
        seeks_by_dts = self.container.format.name in ("mpeg", "mpegts")
        return Key(stamp, packet.pos, packet.size, packet.dts if seeks_by_dts and packet.dts is not None else stamp)

    def packets(self) -> Iterator[av.Packet]:
        """Those of the video stream. The watch sees all streams."""
        for packet in self.container.demux():
            if packet.size:
                if self._is_avi:
                    packet.pts = packet.dts
                self._watch.see(packet)
                if packet.stream is self.stream:
                    yield packet

    def _packets_from(self, key: Key) -> Iterator[av.Packet]:
        """Empty if the seek does not lead to that very packet."""
        with suppress(av.InvalidDataError):
            self.stream.decode(next(self.packets()))  # the first packet may bring the palette or the codec's settings
        self.container.seek(key.seek_stamp, stream=self.stream)
        self._watch.note_seek()
        packets = self.packets()
        for packet in packets:
            if (found := self.key_of(packet)) and found.stamp >= key.stamp:
                return chain([packet], packets) if found == key else iter(())
        return iter(())

    def is_pause(self, before: int, after: int, step: float) -> bool:
        return (after - before) * self._tick > _PAUSE * step

    def lost_between(self, before: int, after: int, step: float, *, was_steady: bool) -> bool:
        """Whether the stamps of two frames in a row leave a pause, and there was damage near it."""
        begin, end = before * self._tick - _REORDER_REACH * step, after * self._tick + _REORDER_REACH * step
        return self.is_pause(before, after, step) and self._watch.saw_damage(begin, end, weak=was_steady)

    def frames(self, step: float, key: Key | None, has_paused: bool) -> Iterator[av.VideoFrame]:
        """The frames in order from ``key`` or the start, up to the first that is missing.

        ``step`` is a frame's usual duration in seconds; ``has_paused`` says that the pace is known to be uneven.
        """
        owed: list[int] = []  # a heap of the stamps of packets that have given no frame yet
        last, since_damage = None, math.inf
        packets = self.packets() if key is None else self._packets_from(key)
        for count, frame in enumerate(self._decoded(packets, owed, step)):
            if self._is_avi or not self.has_clock:
                frame.pts = frame.dts if self.has_clock else None
            if (stamp := frame.pts) is not None:
                if frame.is_corrupt:
                    self._watch.note_damage(stamp * self._tick)
                while owed and owed[0] <= stamp:
                    if last is not None and last < owed[0] < stamp:
                        raise EOFError("a frame cannot be decoded")
                    heapq.heappop(owed)
                if last is not None:
                    if self.lost_between(last, stamp, step, was_steady=count > STEADY_RUN and not has_paused):
                        raise EOFError(f"{(stamp - last) * self._tick - step:.2f} s of frames are missing")
                    has_paused = has_paused or self.is_pause(last, stamp, step)
            last, since_damage = stamp, 0 if frame.is_corrupt else since_damage + 1
            yield frame
        if since_damage < _REORDER_REACH or (last is not None and max(owed, default=last) > last):
            raise EOFError("its last frames are not whole")

    def _decoded(self, packets: Iterator[av.Packet], owed: list[int], step: float) -> Iterator[av.VideoFrame]:
        held: list[av.Packet] = []  # damaged packets: a glitch if a good one follows, a cut if none does
        started = False
        for packet in packets:
            held.append(packet)
            while held and not packet.is_corrupt:
                due = held.pop(0)
                if due.pts is not None and self.is_one_frame(due):
                    heapq.heappush(owed, due.pts)
                try:
                    frames = self.stream.decode(due)
                except av.InvalidDataError:
                    if started:
                        raise
                    continue  # a recording may begin between key frames
                started = started or bool(frames)
                yield from frames
        is_cut = bool(held) or self._watch.ended_early(self._path, step)
        frames = self.stream.decode(None)
        # After a cut, the frames that the decoder was holding back to reorder may have lost their predecessors.
        yield from frames[: max(len(frames) - is_cut * self.stream.codec_context.reorder_depth, 0)]
        if is_cut:
            raise EOFError("the file ends early")
