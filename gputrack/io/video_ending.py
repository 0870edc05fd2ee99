"""Whether a video file's bytes stop short. FFmpeg takes the end of most containers for the end of the video."""

import re
import struct
from pathlib import Path
from typing import BinaryIO

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067 01")  # with the mark of a seven-byte size
_END_BYTES = 70_000  # more than the largest packet of an MPEG or Ogg stream
_MOST_PADDING = 64
_UNKNOWN_RIFF_SIZE, _UNKNOWN_MATROSKA_SIZE = 2**32 - 1, 2**56 - 1


def lacks_its_ending(path: Path, format_name: str) -> bool:
    """Whether the file is shorter than its header says, or stops within one of its container's packets."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(4096)
        if "mp4" in format_name:
            return b"mvex" in head and _stops_within_a_box(file, size)  # only fragments have no index to tell
        file.seek(max(size - _END_BYTES, 0))
        tail = file.read()
    match format_name:
        case "avi" | "webp_anim":
            stated = int.from_bytes(head[4:8], "little")
            was_never_filled = format_name == "avi" and size == stated + 8 and not any(tail[-16:])
            return size < stated < _UNKNOWN_RIFF_SIZE or (was_never_filled and b"idx1" not in tail)
        case "asf" if (start := head.find(_ASF_FILE_PROPERTIES)) >= 0:
            return size < int.from_bytes(head[start + 40 : start + 48], "little")
        case "matroska,webm" if (start := head.find(_MATROSKA_SEGMENT)) >= 0:
            return size - (start + 12) < int.from_bytes(head[start + 5 : start + 12]) < _UNKNOWN_MATROSKA_SIZE
        case "flv" if (start := head.find(b"\0\x08filesize\0")) >= 0:
            return size < struct.unpack_from(">d", head.ljust(start + 19), start + 11)[0]
        case "mpegts":  # packets begin with "G"; Blu-ray puts 4 bytes before each, and some tuners 16 after
            return b"GGG" not in (tail[-188::-188][:3], tail[-188::-192][:3], tail[-204::-204][:3])
        case "mpeg":
            packets = re.finditer(rb"(?s)\x00\x00\x01(?=[\xbb-\xef](..))", tail)
            ends = [found.end() + 3 + int.from_bytes(found[1]) for found in packets]
            has_end_code = tail.rstrip(b"\0").endswith(b"\0\0\1\xb9")
            return not (has_end_code or any(0 <= len(tail) - end <= _MOST_PADDING for end in ends))
        case "ogg":
            page = tail[tail.rfind(b"OggS") :].ljust(27, b"\0")
            is_last, segment_sizes = page[5] & 4, page[27 : 27 + page[26]]
            return not is_last or len(page) < 27 + len(segment_sizes) + sum(segment_sizes)
        case "gif":
            return b"\0;" not in tail[-_MOST_PADDING:]
        case "apng":
            return b"IEND" not in tail
    return False


def _stops_within_a_box(file: BinaryIO, size: int) -> bool:
    """An MP4 is a row of boxes, each of which begins with its length and a name."""
    position, name = 0, b""
    while position < size:
        file.seek(position)
        header = file.read(16)
        length, name = int.from_bytes(header[:4]), header[4:8]
        length = {0: size - position, 1: int.from_bytes(header[8:])}.get(length, length)
        if length < 8 or not name.strip().isalnum():
            return True
        position += length
    return position > size or name == b"moof"
