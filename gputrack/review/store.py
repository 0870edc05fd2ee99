"""Every step's results on disk, so that memory stays bounded, undo is instant, and a killed server loses nothing."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

STORE_NAME = "tracked-1.sqlite"
"""A new layout takes a new name. The marks can always make it again."""

_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS basis (text TEXT);
CREATE TABLE IF NOT EXISTS steps (position INTEGER PRIMARY KEY, step TEXT, state TEXT, is_running INTEGER);
CREATE TABLE IF NOT EXISTS sheets (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, frame INTEGER, position INTEGER, edits INTEGER, content BLOB,
    UNIQUE (frame, position)
);
CREATE INDEX IF NOT EXISTS sheets_by_position ON sheets (position);
COMMIT;
"""


class StoredStep(NamedTuple):
    step: str
    state: str
    is_running: bool


class StoredSheet(NamedTuple):
    edits: int
    """How many edits it has had."""
    content: bytes


class Store:
    """Any thread may use it. A step is known by its position, from 0. With no path, it is a temporary file."""

    def __init__(self, path: Path | None = None) -> None:
        self._name = str(path or "the temporary folder")
        self._lock = threading.Lock()
        with self._reporting():
            self._database = sqlite3.connect(path or "", timeout=0, check_same_thread=False)
        try:
            with self._reporting():
                self._database.executescript(_SETUP)
        except OSError:
            self._database.close()
            raise

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_BUSY:
                raise OSError(f"another gputrack review is using {self._name}; go to its page, or stop it") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise OSError(f"{self._name} is damaged; delete it, and the marks will be tracked again") from None
            raise OSError(f"cannot keep the results in {self._name}: {error}") from None

    def _run(self, statement: str, *values: Any) -> list[Any]:
        with self._reporting():
            return self._database.execute(statement, values).fetchall()

    def rest_on(self, basis: str) -> None:
        """Forget everything if it was made from other footage or options."""
        if self._run("SELECT text FROM basis") != [(basis,)]:
            self.drop_from(0)
            self._run("DELETE FROM basis")
            self._run("INSERT INTO basis VALUES (?)", basis)
            self.commit()

    def steps(self) -> list[StoredStep]:
        return [StoredStep(*row) for row in self._run("SELECT step, state, is_running FROM steps ORDER BY position")]

    def put_step(self, position: int, step: StoredStep) -> None:
        self._run("REPLACE INTO steps VALUES (?, ?, ?, ?)", position, *step)

    def drop_from(self, position: int) -> None:
        self._run("DELETE FROM steps WHERE position >= ?", position)
        self._run("DELETE FROM sheets WHERE position >= ?", position)

    def sheet(self, frame: int, positions: range) -> StoredSheet | None:
        """The last that one of these steps wrote."""
        rows = self._run(
            "SELECT edits, content FROM sheets WHERE frame = ? AND position >= ? AND position < ?"
            " ORDER BY position DESC LIMIT 1",
            frame,
            positions.start,
            positions.stop,
        )
        return StoredSheet(*rows[0]) if rows else None

    def put_sheet(self, frame: int, position: int, sheet: StoredSheet) -> None:
        self._run("REPLACE INTO sheets (frame, position, edits, content) VALUES (?, ?, ?, ?)", frame, position, *sheet)

    def fingerprints(self, positions: range, block_size: int) -> dict[int, int]:
        """For each block of frames that has sheets from these steps, a number that changes when they do."""
        # The plus signs make it read the index by frame, and no sheet.
        statement = "SELECT frame / ? AS block, sum(serial) FROM sheets WHERE +position BETWEEN ? AND ? GROUP BY block"
        return dict(self._run(statement, block_size, positions.start, positions.stop - 1))

    def commit(self) -> None:
        with self._reporting():
            self._database.commit()

    def roll_back(self) -> None:
        with self._reporting():
            self._database.rollback()

    def close(self) -> None:
        with self._lock:
            self._database.close()
