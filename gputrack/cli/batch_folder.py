"""The jobs of ``gputrack batch FOLDER``."""

import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gputrack.cli.job import Job
from gputrack.errors import USER_ERRORS
from gputrack.io.claim import RECORD
from gputrack.io.images import IMAGE_SUFFIXES, image_files
from gputrack.io.pictures import TIFF_SUFFIXES

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".ogv", ".3gp", ".gif", ".apng"),
    *(".mpg", ".mpeg", ".m2v", ".ts", ".mts", ".m2ts", ".vob", ".mod", ".mxf", ".dv", ".nut", ".y4m", ".cine"),
    *(".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".mj2", ".seq"),
)
_PAPERWORK = (".csv", ".txt", ".md", ".json", ".xml", ".xlsx", ".pdf", ".db", ".ini", ".log", ".npz", *IMAGE_SUFFIXES)


def folder_jobs(folder: Path, results: Path, options: Mapping[str, Any]) -> dict[str, Job]:
    """By name, a job for each video, TIFF stack and folder of frames that lies directly in ``folder``."""
    template = Job(str(folder), "", **options).with_paths(lambda path: str(Path(path).resolve()))
    taken = {results.resolve(), *map(Path, template.paths()[1:])}  # masks and zones are not footage
    sources, passed_over = [], []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() in taken or _holds_results(path):
            continue
        if files := _files_of(replace(template, video=str(path))):
            sources.append(path)
            taken.update(file.resolve() for file in files)  # the rest of an OME series in several files
        elif path.is_dir() or path.suffix.lower() not in _PAPERWORK:
            passed_over.append(path.name)
    if not sources:
        raise ValueError(
            f"{folder} holds no video, TIFF stack or folder of frames; if its images are one video's frames, use track"
        )
    if passed_over:
        what = f"{len(passed_over)} of the entries in {folder}, such as {passed_over[0]}"
        warnings.warn(f"passed over {what}; a jobs file can name any video", stacklevel=1)
    stems = Counter(path.stem.casefold() for path in sources)

    def output(path: Path) -> str:
        keeps_suffix = path.is_dir() or stems[path.stem.casefold()] > 1
        place = (results / (path.name if keeps_suffix else path.stem)).resolve()
        return f"{place}-results" if place == path.resolve() else str(place)  # -o may be the folder itself

    # A link keeps its own name in the summary.
    return {
        path.name: replace(template, video=str(folder.resolve() / path.name), output=output(path)) for path in sources
    }


def _holds_results(path: Path) -> bool:
    return path.is_dir() and ((path / RECORD).exists() or any(path.glob(f"*/{RECORD}")))


def _files_of(job: Job) -> list[Path]:
    """The files of a source of several frames; none for anything else."""
    path = Path(job.video)
    if path.is_dir():
        return [path] if len(image_files(path)) > 1 else []
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(*USER_ERRORS):  # its job will meet the same fault, and report it
            stack = job.open()
            return list(stack.files) if stack.stated_length != 1 else []
        return [path]
    return [path] if path.suffix.lower() in VIDEO_SUFFIXES else []
