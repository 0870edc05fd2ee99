"""The label images of the ``masks`` output."""

import io
import struct
import zlib
from pathlib import Path
from typing import cast

import numpy as np

from gputrack.io.labels import PALETTE
from gputrack.io.masks import SOFTWARE

_GREY, _INDEXED = 0, 3  # PNG's colour types


def encode_mask(labels: np.ndarray) -> tuple[str, bytes]:
    """The suffix and content of a file of ids, as deep as the type of ``labels``."""
    if labels.itemsize <= 2:  # PNG ends at 16 bits
        return ".png", _as_png(labels)
    import tifffile

    encoded = io.BytesIO()
    tifffile.imwrite(encoded, labels, compression="zlib", software=SOFTWARE, rowsperstrip=len(labels))
    return ".tif", encoded.getvalue()


def _as_png(labels: np.ndarray) -> bytes:
    """Pillow tries every filter on every row, which takes longer than tracking the frame. Labels need no filter."""
    height, width = labels.shape
    rows = np.empty((height, 1 + width * labels.itemsize), np.uint8)
    rows[:, 0] = 0  # each row starts with its filter's number
    rows[:, 1:].view(labels.dtype.newbyteorder(">"))[...] = labels
    is_indexed = labels.itemsize == 1
    header = struct.pack(">2I5B", width, height, 8 * labels.itemsize, _INDEXED if is_indexed else _GREY, 0, 0, 0)
    chunks = [
        _chunk(b"IHDR", header),
        _chunk(b"tEXt", f"Software\0{SOFTWARE}".encode()),
        _chunk(b"PLTE", PALETTE.tobytes()) if is_indexed else b"",
        _chunk(b"IDAT", deflated(rows)),
        _chunk(b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def deflated(labels: np.ndarray) -> bytes:
    """A zlib stream. On long runs of one value, zlib-ng is ten times as fast as zlib and libdeflate."""
    from imagecodecs import zlibng_encode

    return bytes(zlibng_encode(cast(bytes, labels), 2))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def is_our_mask(path: Path) -> bool:
    """Whether ``encode_mask`` made this file."""
    signatures = {".png": f"Software\0{SOFTWARE}", ".tif": f"{SOFTWARE}\0"}
    if not (path.is_file() and path.suffix in signatures and path.stem.isdecimal()):
        return False
    with path.open("rb") as file:
        return signatures[path.suffix].encode() in file.read(1024)
