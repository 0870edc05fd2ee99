"""What a batch may do about the results that a job's folder already holds."""

import hashlib
import os
from enum import Enum, auto
from pathlib import Path
from typing import Any

from gputrack.cli.job import Job
from gputrack.io.claim import RECORD, has_all_outputs, read_record


class Earlier(Enum):
    CURRENT = auto()
    """Finished, whole and made from today's inputs."""
    OUTDATED = auto()
    """This job's own, and to be replaced."""
    NOT_THIS_JOBS = auto()
    """Another job's, or none at all."""


def describe_inputs(job: Job) -> dict[str, Any]:
    """For the record: where the inputs are, seen from the results, and what is in them."""
    files = job.input_files()
    return {"places": _places(job), "stamps": _stamps(files), "sha256": _contents(files)}


def earlier_results(job: Job) -> Earlier:
    folder = Path(job.output)
    record = read_record(folder)
    try:
        recorded = Job.from_record(record, job.output)
    except (KeyError, TypeError):
        return Earlier.NOT_THIS_JOBS
    if "version" not in record:  # it does not tell some defaults from the same values typed out
        job = Job.from_record(job.notes(), job.output)
    if recorded.with_paths(os.path.basename).notes() != job.with_paths(os.path.basename).notes():
        return Earlier.NOT_THIS_JOBS
    inputs = record.get("inputs", {})
    is_in_place = recorded.notes() == job.notes() or inputs.get("places") == _places(job)
    if not Path(job.video).exists():  # footage is often archived once it has been tracked
        is_unchanged = is_in_place
    elif inputs:  # copying changes the times, so the contents have the last word
        files = job.input_files()
        is_unchanged = (is_in_place and inputs["stamps"] == _stamps(files)) or inputs["sha256"] == _contents(files)
    else:
        written = (folder / RECORD).stat().st_mtime_ns
        is_unchanged = is_in_place and all(file.stat().st_mtime_ns <= written for file in job.input_files())
    if is_unchanged and record.get("finished") is True and has_all_outputs(folder, record):
        return Earlier.CURRENT
    return Earlier.OUTDATED if is_in_place or is_unchanged else Earlier.NOT_THIS_JOBS


def _places(job: Job) -> list[str]:
    same_drive = (path for path in job.paths() if Path(path).drive == Path(job.output).drive)
    return [Path(os.path.relpath(path, job.output)).as_posix() for path in same_drive]


def _stamps(files: list[Path]) -> str:
    listing = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def _contents(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
