"""The list of the files that a run wrote into folders, so that replacing the run removes nobody else's."""

import json
from pathlib import Path

from gputrack.io.files import GrowingFile, naming, write_whole

LEDGER = "gputrack-files.txt"


def read_ledger(folder: Path) -> set[Path]:
    try:
        return {folder / json.loads(line) for line in (folder / LEDGER).read_text("ascii").splitlines()}
    except (FileNotFoundError, ValueError, TypeError):
        return set()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: GrowingFile | None = None

    def enter(self, path: Path) -> Path:
        """Call it before the file is made, so that a run that is killed leaves none unlisted."""
        self._file = self._file or GrowingFile(self._folder / LEDGER)
        self._file.append(json.dumps(path.relative_to(self._folder).as_posix()) + "\n")
        with naming(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, path: Path, content: bytes) -> None:
        write_whole(self.enter(path), content)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
