"""The CSV of jobs that ``gputrack batch`` reads."""

import csv
import dataclasses
import difflib
import io
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gputrack.cli.job import Job
from gputrack.cli.parsing import parse_box

MAX_BYTES = 16 * 2**20
_BOX_COLUMNS = ("x", "y", "width", "height")
_ALIASES = {
    "w": "width",
    "h": "height",
    "out": "output",
    "bbox": "box",
    "class": "classes",
    "zones": "zone",
    "units": "unit",
}
_COLUMNS = (*(field.name for field in dataclasses.fields(Job)), *_BOX_COLUMNS)
_NUMBERS: dict[str, type] = {"start": int, "seed": int, "series": int, "count": int}
_NUMBERS |= dict.fromkeys(("fps", "pixel_size", "min_move", "rest_speed"), float)
_FLAGS = ("all", "divisions")
_ANSWERS = dict.fromkeys(("yes", "true", "1", "x"), True) | dict.fromkeys(("no", "false", "0"), False)
_LISTS = tuple(field.name for field in dataclasses.fields(Job) if field.default == ())


def _column(cell: str) -> str:
    name = re.sub(r"[\s_-]+", "_", cell.strip().lower()).strip("_")
    return _ALIASES.get(name, name)


def _rows(path: Path) -> tuple[list[tuple[int, list[str]]], str]:
    """The header and the rows under it that hold anything, each with its line; and the delimiter."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is too large for a jobs file; the limit is {MAX_BYTES // 2**20} MiB")
    try:
        text = path.read_text("utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
            for index, (_, row) in enumerate(rows):
                if "video" in map(_column, row):
                    return [row for row in rows[index:] if not row[1][0].startswith("# ")], delimiter
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV file: {error}") from None
    raise ValueError(f"{path} has no header with a column named video; save it as CSV UTF-8, with commas between cells")


def _number(name: str, text: str, delimiter: str) -> float:
    # A spreadsheet that separates with semicolons writes 0,5 for a half.
    grouping = r"[1-9]\d{0,2}[.,]\d{3}" if delimiter == ";" else r"[1-9]\d{0,2},\d{3}"
    if re.fullmatch(grouping, text):
        raise ValueError(f"{name} is {text}, which could be a decimal or thousands; drop the separator or add a digit")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} must be a number, got {text!r}") from None
    if _NUMBERS.get(name) is int and not number.is_integer():
        raise ValueError(f"{name} must be a whole number, got {text!r}")
    return _NUMBERS.get(name, float)(number)


def _flag(name: str, text: str) -> bool:
    if text.lower() not in _ANSWERS:
        raise ValueError(f"{name} must be yes or no, got {text!r}")
    return _ANSWERS[text.lower()]


def _job(cells: dict[str, str], delimiter: str, home: Path, results: Path, options: Mapping[str, Any]) -> Job:
    if "video" not in cells:
        raise ValueError("the video is missing")
    if re.search(r"[\x00-\x1f]", "".join(cells.values())):
        raise ValueError("a cell holds a line break or another control character")

    def located(name: str, base: Path = home) -> str:
        return str((base / Path(name.replace("\\", "/")).expanduser()).resolve())

    fields: dict[str, Any] = {name: cells[name] for name in cells if name not in _BOX_COLUMNS}
    fields |= {name: _number(name, cells[name], delimiter) for name in _NUMBERS if name in cells}
    fields |= {name: [part.strip() for part in cells[name].split("|")] for name in _LISTS if name in cells}
    fields |= {name: cells[name].lower() for name in ("tracker", "preset") if name in cells}
    fields |= {name: _flag(name, cells[name]) for name in _FLAGS if name in cells}
    boxes = [parse_box(text, "box") for text in fields.get("box", [])]
    if any(name in cells for name in _BOX_COLUMNS):
        boxes.insert(0, [_number(name, cells.get(name, ""), delimiter) for name in _BOX_COLUMNS])
    fields["box"] = [",".join(map(str, box)) for box in boxes]
    fields["output"] = located(cells.get("output", Path(cells["video"].replace("\\", "/")).stem), results)
    own = Job(**fields).with_paths(located)
    shared = Job("", "", **options).with_paths(lambda name: located(name, Path()))
    return dataclasses.replace(own, **{name: getattr(shared, name) for name in options if not _is_given(name, cells)})


def _is_given(name: str, cells: Mapping[str, str]) -> bool:
    return name in cells or (name == "box" and "x" in cells)


def _names(path: Path, header: list[str], options: Mapping[str, Any]) -> list[str]:
    """Each column's option; "notes" for the user's own columns, unless one could be a misnamed option."""
    names = [_column(cell) for cell in header]
    marked = not {"box", "mask", "marks", "x", "all"}.isdisjoint([*names, *options])
    for cell, name in zip(header, names, strict=True):
        if name in _COLUMNS and names.count(name) > 1:
            raise ValueError(f"{path} has two columns named {name}")
        if name not in (*_COLUMNS, "", "notes"):
            if not marked or difflib.get_close_matches(name, _COLUMNS, cutoff=0.75):
                raise ValueError(
                    f"{path} has an unknown column {cell!r}; name it notes or one of {', '.join(_COLUMNS)}"
                )
            warnings.warn(f"column {cell!r} of {path} is not an option, and is ignored", stacklevel=1)
    return [name if name in (*_COLUMNS, "") else "notes" for name in names]


def read_jobs(path: Path, results: Path | None = None, options: Mapping[str, Any] = {}) -> dict[int, Job | ValueError]:
    """By line, each job or what is wrong with its row.

    Paths start from the file's folder, and outputs from ``results``. ``options`` stand in for empty cells.
    """
    ((_, header), *rows), delimiter = _rows(path)
    names = _names(path, header, options)
    jobs: dict[int, Job | ValueError] = {}
    taken: dict[str, int] = {}
    for line, row in rows:
        cells = {name: cell for name, cell in zip(names, row, strict=False) if cell}
        try:
            if any(row[len(names) :]) or "" in cells:
                raise ValueError(
                    "a cell is under no heading; put quotes around a cell that holds commas, such as a box"
                )
            cells.pop("notes", None)
            base = results or (path.parent if "output" in cells else path.parent / "results")
            job = jobs[line] = _job(cells, delimiter, path.parent, base, options)
            if (other := taken.setdefault(job.output.casefold(), line)) != line:
                raise ValueError(f"line {other} also writes to {job.output}; give each job its own output")
        except ValueError as error:
            jobs[line] = error
    if not jobs:
        raise ValueError(f"{path} has no jobs under its header")
    return jobs
