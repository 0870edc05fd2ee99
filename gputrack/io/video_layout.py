"""Whether a video file's bytes are all there. FFmpeg passes over a hole, and takes a cut for the end, with no error."""

import re
import struct
import zlib
from pathlib import Path

_HEADER_BYTES = 64  # at most this lies between two packets that are stored end to end
_UNKNOWN_RIFF_SIZE, _UNKNOWN_MATROSKA_SIZE = 2**32 - 1, 2**56 - 1
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_INDEXES = tuple(map(bytes.fromhex, ("90080033", "d329e2d6", "f803b1fe", "d03fb73c")))
_MATROSKA_SEGMENT = bytes.fromhex("18538067 01")  # with the mark of a seven-byte size
_MIRRORED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_TRANSPORT_PACKETS = (188, 0), (192, 4), (192, 0), (204, 0), (204, 16)  # their lengths, and where each has a "G"
_CLOSING = -1  # in place of a chunk's length: no frame follows it

# Containers whose packets lie end to end, each with the start of the index or trailer that may follow a packet.
_TRAILERS = {
    "matroska": rb"\x1c\x53\xbb\x6b|\x12\x54\xc3\x67|\x11\x4d\x9b\x74|\x19\x41\xa4\x69|\x10\x43\xa7\x70",
    "nut": rb"NX\xdd|NM\x7a",
    "apng": rb"IEND",
    "ivf": None,
    "yuv4mpegpipe": None,
}


def _little(field: bytes) -> int:
    return int.from_bytes(field, "little")


class Layout:
    """Most containers are a row of chunks that state their lengths, so a hole breaks the chain from one to the next."""

    def __init__(self, path: Path, kind: str) -> None:
        self._file, self._kind, self.size = path.open("rb"), kind, path.stat().st_size
        self._head = self._read(0, 4096)
        self.is_end_to_end = kind in _TRAILERS
        self._knows_chunks = False  # other containers, and rare forms of these, are taken to be whole

    def close(self) -> None:
        self._file.close()

    def _read(self, position: int, count: int) -> bytes:
        self._file.seek(position)
        return self._file.read(count).ljust(count, b"\0")

    def is_unbroken(self, begin: int, end: int) -> bool:
        """From a chunk's start to a later one's. Where packets lie end to end, ``begin`` is a packet's end."""
        if self.is_end_to_end:
            trailer = _TRAILERS[self._kind]
            return end - begin <= _HEADER_BYTES or bool(trailer and re.search(trailer, self._read(begin, 64)))
        if self._kind == "mpegts":
            return _is_in_step(self._read(begin, max(end - begin, 0)))
        position = begin
        while position < end:
            length = self._chunk_length(position)
            self._knows_chunks |= length != 0
            if length == _CLOSING or not self._knows_chunks:
                return True
            if length == 0:
                return end - position <= _HEADER_BYTES and not any(self._read(position, end - position))  # padding
            position += length
        is_at_chunk = end == self.size or not self._knows_chunks or self._chunk_length(end) != 0
        return end <= begin or (position == end and is_at_chunk)

    def is_complete(self, last: int) -> bool:
        """Whether the file is as long as its header says, and ends properly. ``last`` is as ``begin`` above."""
        tail = self._read(max(self.size - 2**16, 0), min(self.size, 2**16))
        match self._kind:
            case "mpegts":
                return any(_is_in_step(tail[-3 * length :]) for length, _ in _TRANSPORT_PACKETS)
            case "mov":  # only fragments have no table to tell
                return b"mvex" not in self._head or self.is_unbroken(0, self.size)
            case "h264" | "hevc" | "mjpeg":  # a raw stream's room may have been reserved and never filled
                return any(tail[-4096:])
            case "ogg":
                has_ending = re.search(rb"OggS\0[\4-\7]", tail[tail.rfind(b"OggS") :]) is not None
            case "gif":
                has_ending = b"\0;" in tail[-_HEADER_BYTES:]
            case "apng":
                has_ending = b"IEND" in tail
            case _:
                has_ending = self.size >= self.stated_size()
        return has_ending and self.is_unbroken(last, self.size)

    def stated_size(self) -> float:
        """0 if the header states none."""
        head = self._head
        match self._kind:
            case "avi" | "webp_anim":
                return _little(head[4:8]) % _UNKNOWN_RIFF_SIZE
            case "asf":
                return _little(head.partition(_ASF_PROPERTIES)[2][24:32])
            case "matroska" if (start := head.find(_MATROSKA_SEGMENT)) >= 0:
                return start + 12 + int.from_bytes(head[start + 5 : start + 12]) % _UNKNOWN_MATROSKA_SIZE
            case "flv":
                return struct.unpack_from(">d", head.partition(b"\0\x08filesize\0")[2].ljust(8, b"\0"))[0]
        return 0

    def _chunk_length(self, position: int) -> int:
        """0 if no chunk begins here."""
        head = self._read(position, _HEADER_BYTES)
        match self._kind:
            case "asf" if head.startswith(b"\x82\0\0"):
                return _little(self._head.partition(_ASF_PROPERTIES)[2][76:80])
            case "asf" if head.startswith(_ASF_INDEXES):
                return _CLOSING
            case "avi" if head[:4].isalnum():
                size = _little(head[4:8])
                return {b"RIFF": 12, b"LIST": 12, b"idx1": _CLOSING}.get(head[:4], 8 + size + size % 2)
            case "flv" if head[0] in (8, 9, 15, 18):  # the kinds of tag
                return 15 + int.from_bytes(head[1:4])
            case "gif":
                return self._gif_block_length(position, head)
            case "mov" if head[4:8].strip().isalnum():
                size = int.from_bytes(head[:4])
                is_orphan = head[4:8] == b"moof" and position + size == self.size  # its frames should follow it
                return 0 if is_orphan else {0: _CLOSING, 1: int.from_bytes(head[8:16])}.get(size, size)
            case "mpeg" if head.startswith(b"\0\0\1"):
                pack_header = 14 + head[13] % 8 if head[4] & 0x40 else 12
                return {0xB9: _CLOSING, 0xBA: pack_header}.get(head[3], 6 + int.from_bytes(head[4:6]))
            case "mpeg" if head.startswith(b"\0\0\0") and any(head):  # a video CD pads between packs
                return 1
            case "mxf" if head.startswith(b"\x06\x0e\x2b\x34"):
                digits = max(head[16] - 128, 0)
                return 17 + digits + (int.from_bytes(head[17 : 17 + digits]) if digits else head[16])
            case "ogg" if head.startswith(b"OggS"):
                page = self._read(position, 27 + head[26] + sum(self._read(position + 27, head[26])))
                return len(page) if _has_its_checksum(page) else 0
        return 0

    def _gif_block_length(self, position: int, head: bytes) -> int:
        def palette_bytes(flags: int) -> int:
            return 6 << flags % 8 if flags & 0x80 else 0

        if head.startswith(b"GIF"):
            return 13 + palette_bytes(head[10])
        if head[:1] not in b"!,":  # neither an extension nor an image
            return {b";": _CLOSING, b"\0": 1}.get(head[:1], 0)
        length = 2 if head[:1] == b"!" else 11 + palette_bytes(head[9])
        while piece := self._read(position + length, 1)[0]:
            length += 1 + piece
        return length + 1


def _is_in_step(packets: bytes) -> bool:
    return any(not (len(packets) % length or packets[at::length].strip(b"G")) for length, at in _TRANSPORT_PACKETS)


def _has_its_checksum(page: bytes) -> bool:
    """An Ogg page's checksum is zlib's with its bits mirrored, and with no inversion before or after."""
    mirrored = (page[:22] + bytes(4) + page[26:]).translate(_MIRRORED_BITS)
    return zlib.crc32(mirrored, 2**32 - 1) ^ (2**32 - 1) == int.from_bytes(page[22:26].translate(_MIRRORED_BITS))
