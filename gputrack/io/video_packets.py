"""A video's packets in the order stored, up to the first that is missing."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import av

from gputrack.io.video_layout import Layout

LOSSES = (EOFError, av.FFmpegError)
"""What reading raises where frames are missing."""

_PAUSE = 1.5  # usual durations of a frame
_NEAR = 8  # packets on either side of damage, among which its pause shows
_COUNTING_KINDS = ("avi", "mxf", "gif", "apng", "yuv4mpegpipe")  # their stamps only count the packets that were found
_AVI_CHUNK_HEADER = 8
_RAW_HOLE = re.compile(bytes(16) + rb"[\x02-\xff]")  # in a raw MPEG stream, zeros can only lead to a start code


class Place(NamedTuple):
    """A packet, as it is sought and known again."""

    stamp: int
    position: int
    size: int
    pts: int | None = None


class Demuxer:
    """Use it in a ``with`` block.

    Args:
        step: A frame's usual duration in seconds.
        probe: Let FFmpeg decode a few frames on opening, to learn what the header may not say.
    """

    def __init__(self, path: Path, name: str, step: float, probe: bool = True) -> None:
        probing = {} if probe else {"skip_frame": "all"}
        try:
            # This keeps FFmpeg from reading a name as a URL, or following a playlist's URLs.
            self.container = av.open(
                f"file:{path}", "r", options=probing, container_options={"protocol_whitelist": "file"}
            )
        except av.FFmpegError as error:
            raise OSError(
                f"cannot read {name} as a video ({error.strerror}); it is truncated, damaged or not a video"
            ) from None
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self.container.close()
            raise ValueError(f"{name} has no video stream that can be decoded")
        self.stream, self.kind, self._step = stream, self.container.format.name.split(",")[0], step
        self.has_clock = not self.container.format.flags & av.format.Flags.no_timestamps.value
        self.has_showing_times = self.has_clock and self.kind != "avi"  # an AVI stores only decoding times
        self._losses_leave_pauses = self.has_clock and self.kind not in _COUNTING_KINDS
        self._listed = len(stream.index_entries)  # reading adds to these
        self._layout = Layout(path, self.kind)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._layout.close()
        self.container.close()

    def is_pause(self, before: int, after: int) -> bool:
        return (after - before) * float(self.stream.time_base) > _PAUSE * self._step

    def packets(self) -> Iterator[av.Packet]:
        """Damage with no pause is only a glitch. A pause with no damage is a variable rate."""
        recent: deque[av.Packet] = deque(maxlen=_NEAR)
        checked = self._checked()
        for packet, is_damaged in checked:
            due = [packet]
            if is_damaged:
                due += [later for later, _ in islice(checked, _NEAR)]
                stamps = [each.dts for each in (*recent, *due) if each.dts is not None]
                has_pause = any(self.is_pause(*pair) for pair in pairwise(stamps))
                if has_pause or len(due) == 1 or not self._losses_leave_pauses:
                    raise EOFError("frames are missing")
            recent.extend(due)
            yield from due

    def packets_from(self, place: Place) -> Iterator[av.Packet]:
        """Empty if a seek does not lead to that very packet."""
        if self.has_clock:
            self.container.seek(place.stamp, stream=self.stream)
        else:
            self.container.seek(place.position, unsupported_byte_offset=True)
        packets = self.packets()
        for packet in packets:
            if (packet.pos, packet.size) == (place.position, place.size) and place.pts in (None, packet.pts):
                return chain([packet], packets)
            if (packet.pos or 0) > place.position:
                break
        return iter(())

    def _checked(self) -> Iterator[tuple[av.Packet, bool]]:
        """Each packet of the video, and whether it or the bytes since the last one are damaged."""
        layout, position, last, is_broken = self._layout, None, None, False
        for packet in self.container.demux():
            is_video = packet.stream is self.stream
            if not packet.size or not (is_video or layout.is_end_to_end):
                continue
            if packet.pos is not None and self.kind != "mov":
                start = packet.pos - _AVI_CHUNK_HEADER * (self.kind == "avi")
                if position is not None and not self._is_as_listed(packet):
                    is_broken |= not layout.is_unbroken(position, start)
                position = max(start, position or 0)
            if layout.is_end_to_end and position is not None:
                position += packet.size + sum(data.data_size for data in packet.iter_sidedata())
            if is_video:
                if not self.has_showing_times:  # a stamp that names the packet, and comes back with its frame
                    packet.pts = packet.dts if self.has_clock else packet.pos
                yield packet, is_broken or packet.is_corrupt or self._has_hole(packet)
                last, is_broken = packet, False
        if last is not None and (is_broken or self._ends_early(last, position or 0)):
            raise EOFError("the file ends early")

    def _has_hole(self, packet: av.Packet) -> bool:
        """For raw streams, which have no container to show one."""
        return self.kind in ("h264", "hevc", "mpegvideo") and _RAW_HOLE.search(bytes(packet)) is not None

    def _is_as_listed(self, packet: av.Packet) -> bool:
        """Whether an AVI's own table puts the packet here. Some cameras leave junk between their chunks."""
        if self.kind != "avi" or not 0 < self.stream.frames <= self._listed:
            return False
        entries = self.stream.index_entries
        entry = entries[entries.search_timestamp(packet.dts or 0, any_frame=True)]
        return entry.pos + _AVI_CHUNK_HEADER == packet.pos

    def _ends_early(self, last: av.Packet, position: int) -> bool:
        stream, entries = self.stream, self.stream.index_entries
        if self._is_as_listed(last) and last.dts == entries[self._listed - 1].timestamp:
            return self._layout.size < self._layout.stated_size()
        if self.kind == "mov" and entries[len(entries) - 1].pos >= self._layout.size:
            return True
        # These state no size, but a duration. The last packet may be decoded one frame before it is shown.
        if self.kind in ("mxf", "ivf") and self.is_pause((last.dts or 0) + 1, stream.duration or 0):
            return True
        return not self._layout.is_complete(position)
