"""What a results folder may hold already, and which of its files a new run may remove."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gputrack.io.ledger import LEDGER, read_ledger
from gputrack.io.mask_files import is_our_mask
from gputrack.io.outputs import paths_of

RECORD = "gputrack.json"
_LISTED = ("yolo", "cvat", "images")
"""The outputs whose files are in the ledger."""


def read_record(folder: Path) -> dict[str, Any]:
    """What the run that wrote ``folder`` says of itself; empty if no run did."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("outputs"), list) else {}


def has_all_outputs(folder: Path, record: Mapping[str, Any]) -> bool:
    """Whether the files that the record speaks of are still there."""
    if not all(path.exists() for path in (*paths_of(record["outputs"], folder).values(), *read_ledger(folder))):
        return False
    masks = (path for path in (folder / "masks").glob("*") if path.stem.isdecimal())
    return "masks" not in record["outputs"] or sum(1 for _ in masks) >= record.get("frames", 0)


def _contents(output: str, path: Path) -> list[Path]:
    """The files at an output's place, less those that file managers and Ultralytics leave behind."""
    if output not in ("masks", *_LISTED) or not path.is_dir():
        return [path]
    files = path.iterdir() if output == "masks" else (file for file in path.rglob("*") if not file.is_dir())
    return sorted(file for file in files if file.name[0] != "." and file.name not in ("Thumbs.db", "train.cache"))


def claim(folder: Path, outputs: list[str], overwrite: bool) -> list[Path]:
    """The earlier run's files, which must go first. Raises if they may not, or if anyone else's are in the way."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; the output must be a folder")
    record = read_record(folder)
    if record and not overwrite:
        raise FileExistsError(
            f"{folder} holds earlier results; choose another folder, or replace them with --overwrite"
        )
    earlier, wanted = paths_of(record.get("outputs", []), folder), paths_of(outputs, folder)
    listed = read_ledger(folder)

    def is_ours(output: str, path: Path) -> bool:
        if output in _LISTED:
            return path in listed
        return output != "masks" or is_our_mask(path)

    ours, in_the_way = [], [] if record else [folder / RECORD, folder / LEDGER]
    for output, place in (earlier | wanted).items():
        for path in _contents(output, place):
            if output in earlier and is_ours(output, path):
                ours.append(path)
            elif output in wanted:
                in_the_way.append(path)
    if foreign := next((path for path in in_the_way if os.path.lexists(path)), None):
        raise FileExistsError(
            f"{foreign} is in the way, and gputrack has no record of it; move it or use another folder"
        )
    return [*ours, folder / LEDGER, folder / RECORD] if record else []
