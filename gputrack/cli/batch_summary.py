"""The one summary of a whole batch."""

import csv
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from gputrack.cli.job import Job
from gputrack.io.claim import RECORD
from gputrack.io.csv_text import header_line, quoted
from gputrack.io.files import write_whole
from gputrack.io.outputs import OUTPUTS

_NAME = OUTPUTS["summary"].name
_FIRST_COLUMNS = ("video", "id")


def summary_path(results: Path, jobs: Iterable[Job]) -> Path:
    """Where it will go. Raises if someone else's file is there."""
    is_a_jobs_folder = (results / RECORD).exists() or any(Path(job.output) == results.resolve() for job in jobs)
    path = results / (f"batch-{_NAME}" if is_a_jobs_folder else _NAME)
    if path.exists():
        with path.open("rb") as file:
            header = file.readline().rstrip()
        if not (header.startswith(",".join(_FIRST_COLUMNS).encode()) and header.endswith(b",output")):
            raise FileExistsError(f"{path} is in the way, and no batch wrote it; move it or use another folder")
    return path


def _rows(job: Job) -> Iterator[list[str]]:
    with Path(job.output, _NAME).open(encoding="utf-8-sig", newline="") as file:
        yield from csv.reader(file)


def _seen_from(folder: Path, path: str) -> str:
    folder = folder.resolve()
    return Path(os.path.relpath(path, folder) if Path(path).drive == folder.drive else path).as_posix()


def _copied(cell: str) -> str:
    return cell if re.fullmatch(r"[-\d.e]*", cell) else quoted(cell)  # a negative number is no formula


def write_summary(path: Path, finished: Iterable[Job], home: Path) -> None:
    """Jobs may have different zones, so a column is empty for those that lack it. Videos are named from ``home``."""
    headers = []
    for job in finished:
        try:
            header = next(_rows(job), [])
        except (FileNotFoundError, UnicodeDecodeError):
            header = []
        if "id" in header:
            headers.append((job, header))
        else:
            fix = "--overwrite makes one"
            warnings.warn(f"{job.output} has no {_NAME} as gputrack writes it, and is left out; {fix}", stacklevel=1)
    names = list(dict.fromkeys([*_FIRST_COLUMNS, *(name for _, header in headers for name in header), "output"]))
    lines = [header_line(names)]
    for job, header in headers:
        own = {"video": quoted(_seen_from(home, job.video)), "output": quoted(_seen_from(path.parent, job.output))}
        for row in islice(_rows(job), 1, None):
            cells = own | dict(zip(header, map(_copied, row), strict=False))
            lines.append(",".join(cells.get(name, "") for name in names) + "\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, "".join(lines).encode())
