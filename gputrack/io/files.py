"""Writing so that a full disk or an interrupt leaves no half-written file."""

import os
import tempfile
import uuid
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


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


class ScratchStack:
    """Byte strings in a nameless temporary file. Those that were pushed before it filled up can still be popped."""

    def __init__(self) -> None:
        self._folder = Path(tempfile.gettempdir())
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by close()
        self._ends = array("q", [0])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def push(self, content: bytes) -> None:
        try:
            with naming(self._folder):
                _write_at(self._file, self._ends[-1], content)
        except OSError as error:
            error.add_note("that is the temporary folder, which TMPDIR can change")
            raise
        self._ends.append(self._ends[-1] + len(content))

    def pop(self) -> bytes:
        end = self._ends.pop()
        self._file.seek(self._ends[-1])
        return self._file.read(end - self._ends[-1])

    def close(self) -> None:
        self._file.close()


def _write_at(file: IO[bytes], position: int, content: bytes) -> None:
    file.seek(position)
    while content:
        content = content[file.write(content) :]


class GrowingFile:
    """A new text file that grows by whole entries, and can hold disk space back for its ending."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("xb", buffering=0)
        self._end = self._reserved = 0

    def append(self, text: str, reserve: int = 0) -> None:
        content, size = text.encode(), self._end + self._reserved
        with naming(self._path):
            try:
                if self._reserved + reserve:
                    _write_at(self._file, size, b" " * (len(content) + reserve))
                _write_at(self._file, self._end, content)
            except OSError:
                self._file.truncate(size)
                raise
        self._end, self._reserved = self._end + len(content), self._reserved + reserve

    def close(self, ending: str = "") -> None:
        with self._file, naming(self._path):
            _write_at(self._file, self._end, ending.encode())
            self._file.truncate()
