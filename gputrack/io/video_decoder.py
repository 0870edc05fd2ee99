"""From a video's packets to its frames, up to the first that is missing."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import av

from gputrack.io.video_packets import Demuxer

_ONE_FRAME_A_PACKET = re.compile(r"h264|hevc|vp[89]|av1|mpeg[12]video|mpeg4|msmpeg4v\d|flv1|ffv1")
_PROGRESSIVE = (0, 1)  # field orders; an interlaced stream may have a packet for each field
_PLACEHOLDER_BYTES = 8  # an MPEG packet this small may hold no picture
_VP8_SHOW_FRAME = 0x10
_LAST_FRAMES = 4  # damage among these is a cut
_NEAR = 32  # frames between damage and its pause; an MPEG file stamps only the first frame in each of its packs


class Decoder(Demuxer):
    def __init__(self, path: Path, name: str, step: float, probe: bool = True) -> None:
        super().__init__(path, name, step, probe)
        self.codec = codec = self.stream.codec_context
        codec.thread_type = "AUTO"
        if self.kind in ("hevc", "mjpeg"):  # their decoders hide damage unless asked, and nothing else would show it
            codec.options = {"err_detect": "explode"}
        is_plain = codec.codec.intra_only or bool(_ONE_FRAME_A_PACKET.fullmatch(codec.codec.canonical_name))
        self._packets_are_frames = is_plain and (codec.name != "h264" or codec.field_order in _PROGRESSIVE)
        self._smallest_frame = _PLACEHOLDER_BYTES + 1 if codec.name in ("mpeg4", "h264", "hevc") else 1
        self.knows_order = self.has_showing_times or not (codec.has_b_frames or codec.name == "h264")
        """Whether the packets' ``pts`` give the order in which their frames are shown."""

    def is_one_frame(self, size: int) -> bool:
        """Whether a packet of this size, unless hidden, is sure to decode to exactly one frame."""
        return self._packets_are_frames and size >= self._smallest_frame

    def is_hidden(self, packet: av.Packet) -> bool:
        """Whether the packet only serves as a reference for others."""
        return packet.is_discard or (self.codec.name == "vp8" and not memoryview(packet)[0] & _VP8_SHOW_FRAME)

    def time_of(self, frame: av.VideoFrame) -> float:
        """In an AVI, a frame has the time of the packet that released it."""
        stamp = frame.pts if self.has_showing_times else frame.dts
        return float(stamp * self.stream.time_base) if self.has_clock and stamp is not None else math.nan

    def read_settings(self) -> None:
        """Call it before a seek: the first packet may bring the palette or the codec's settings."""
        self._skip("ALL")
        with suppress(av.InvalidDataError):
            self.stream.decode(next(self.packets(), None))

    def _skip(self, which: Literal["DEFAULT", "NONREF", "ALL"]) -> None:
        if self.codec.name == "h264":  # other decoders read this only once, or skip frames that they later need
            self.codec.skip_frame = which

    def frames(self, packets: Iterable[av.Packet], wanted_from: float = -math.inf) -> Iterator[av.VideoFrame]:
        """Frames with a ``pts`` before ``wanted_from`` are decoded only if others depend on them."""
        owed: list[int] = []  # a heap of the stamps of packets that have given no frame yet
        last, since_damage, since_pause = None, math.inf, math.inf
        for frame in self._decoded(packets, owed, wanted_from):
            stamp = frame.pts if self.knows_order and self.has_clock else None
            since_damage, since_pause = 0 if frame.is_corrupt else since_damage + 1, since_pause + 1
            while stamp is not None and owed and owed[0] <= stamp:
                if last is not None and last < owed[0] < stamp:
                    raise EOFError("a frame cannot be decoded")
                heapq.heappop(owed)
            if stamp is not None and last is not None and last >= wanted_from and self.is_pause(last, stamp):
                since_pause = 0
            if since_damage < _NEAR and (since_pause < _NEAR or not self.has_clock):
                raise EOFError("a frame is damaged, and frames may be missing beside it")
            last = stamp
            yield frame
        if since_damage < _LAST_FRAMES or (last is not None and max(owed, default=last) > last):
            raise EOFError("its last frames are not whole")

    def _decoded(self, packets: Iterable[av.Packet], owed: list[int], wanted_from: float) -> Iterator[av.VideoFrame]:
        has_started = False
        try:
            for packet in packets:
                is_wanted = packet.pts is None or packet.pts >= wanted_from
                self._skip("DEFAULT" if is_wanted else "NONREF")
                is_sure = self.is_one_frame(packet.size) and not self.is_hidden(packet)
                if is_wanted and is_sure and self.knows_order and self.has_clock and packet.pts is not None:
                    heapq.heappush(owed, packet.pts)
                try:
                    frames = self.stream.decode(packet)
                except av.InvalidDataError:
                    if has_started:
                        raise
                    continue  # a recording may begin between key frames
                has_started = has_started or bool(frames)
                yield from frames
        except EOFError:
            # The frames that the decoder was holding back to reorder may have lost their predecessors.
            frames = self.stream.decode(None)
            yield from frames[: max(len(frames) - self.codec.reorder_depth, 0)]
            raise
        yield from self.stream.decode(None)
