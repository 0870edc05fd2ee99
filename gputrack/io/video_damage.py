"""Telling a video that has lost frames from one whose frames merely come at uneven times."""

from pathlib import Path

import av
from av.container import InputContainer

from gputrack.io.video_ending import lacks_its_ending

_HEADER_BYTES = 64
_TIGHT_FORMATS = ("matroska,webm", "flv")  # their packets lie end to end, with short headers and no padding
_TRAILERLESS_FORMATS = ("yuv4mpegpipe", "ivf", "gif")
_TRAILER_BYTES = {"asf": 4096, "flv": _HEADER_BYTES}


class Watch:
    """Follows a container's packets for signs of damage. A pause in time is a loss only beside such a sign."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream, self._format = container, stream, container.format.name
        self._indexed = len(stream.index_entries)  # reading adds to the index
        self._last_dts, self._end, self._time = 0, 0.0, 0.0
        self._expected: int | None = None  # where the next packet would lie if there were no headers
        self._most_skipped = 0
        self._breaks: list[tuple[float, bool]] = []

    def see(self, packet: av.Packet) -> None:
        """Take note of the next packet, of any stream. Raises if frames were certainly lost before it."""
        if packet.pts is not None:
            self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        skipped = self._skips_bytes(packet)
        if packet.is_corrupt or skipped:
            self.note_damage(self._time, is_sure=packet.is_corrupt or self._format in _TIGHT_FORMATS)
        if packet.stream is self._stream:
            self._last_dts = packet.dts or 0
            self._time = self._time if packet.pts is None else float(packet.pts * packet.time_base)
            if self._format == "avi" and not self._is_where_indexed(packet):
                raise EOFError("frames are missing")

    def note_seek(self) -> None:
        self._expected = None

    def note_damage(self, time: float, *, is_sure: bool = True) -> None:
        self._breaks.append((time, is_sure))

    def saw_damage(self, begin: float, end: float, *, weak: bool) -> bool:
        """Between these times. With ``weak``, signs that padding can also leave count too."""
        return any(begin <= time <= end and (is_sure or weak) for time, is_sure in self._breaks)

    def _skips_bytes(self, packet: av.Packet) -> bool:
        """A demuxer silently passes over what it cannot parse, which leaves more bytes unused than headers do."""
        skipped = 0
        if packet.pos is not None and self._format != "avi":
            if self._expected is not None:
                skipped = packet.pos - self._expected
            self._expected = max(packet.pos, self._expected or 0)
        if self._expected is not None:
            self._expected += packet.size + sum(data.data_size for data in packet.iter_sidedata())
        usual, self._most_skipped = self._most_skipped, max(self._most_skipped, skipped)
        return skipped > _HEADER_BYTES + (0 if self._format in _TIGHT_FORMATS else usual)

    def _is_where_indexed(self, packet: av.Packet) -> bool:
        """An AVI's timestamps only count the packets that were found, so they hide a loss. Its index does not."""
        entries = self._stream.index_entries
        index = entries.search_timestamp(packet.dts or 0, any_frame=True)
        return not 0 <= index < self._indexed or (packet.pos or 0) - entries[index].pos <= _HEADER_BYTES

    def ended_early(self, path: Path, step: float) -> bool:
        """After the last packet: whether the file promised more. ``step`` is a frame's usual duration."""
        container, stream, entries = self._container, self._stream, self._stream.index_entries
        if lacks_its_ending(path, self._format):
            return True
        if self._format == "avi":  # a whole index outranks the header's count, which is often wrong
            last_indexed = entries[self._indexed - 1].timestamp if self._indexed else -1
            return self._last_dts < last_indexed or last_indexed < self._last_dts < stream.frames - 2
        if "mp4" in self._format:
            return len(entries) > 0 and entries[len(entries) - 1].pos >= path.stat().st_size
        unread = path.stat().st_size - (self._expected or 0)
        if self._format in _TRAILERLESS_FORMATS and unread > _HEADER_BYTES:
            return True
        if self._format in _TRAILER_BYTES and unread <= _TRAILER_BYTES[self._format]:
            return False  # their stated duration may include a still last frame
        if container.duration_estimation_method == "bitrate" or not container.duration or self._format == "gif":
            return False
        start = (container.start_time or 0) if container.duration_estimation_method == "pts" else 0
        slack = step / 2 if self._format == "mxf" else 0.1 + 2 * step
        return self._end < (start + container.duration) / av.time_base - slack
