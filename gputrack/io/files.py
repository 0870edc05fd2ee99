"""Writing so that a full disk or an interrupt leaves no half-written file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Name ``path`` in the system's errors, which name no file for a failed write."""
    try:
        yield
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from None


def write_whole(path: Path, content: bytes) -> None:
    """Leave ``path`` as it was, or holding all of ``content``."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    with naming(path):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class GrowingFile:
    """A new text file that grows by whole entries, and can hold disk space back for its ending."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("xb", buffering=0)
        self._end = self._reserved = 0

    def _write_at(self, position: int, content: bytes) -> None:
        self._file.seek(position)
        while content:
            content = content[self._file.write(content) :]

    def append(self, text: str, reserve: int = 0) -> None:
        content, size = text.encode(), self._end + self._reserved
        with naming(self._path):
            try:
                if self._reserved + reserve:
                    self._write_at(size, b" " * (len(content) + reserve))
                self._write_at(self._end, content)
            except OSError:
                self._file.truncate(size)
                raise
        self._end, self._reserved = self._end + len(content), self._reserved + reserve

    def close(self, ending: str = "") -> None:
        with self._file, naming(self._path):
            self._write_at(self._end, ending.encode())
            self._file.truncate()
