"""Reading data sets from their folders.

| Layout | Frames | Truth |
|---|---|---|
| Masks | ``CLIP/frames`` | ``CLIP/masks`` |
| Boxes | ``CLIP/frames`` | ``CLIP/groundtruth.txt`` |
| DAVIS | ``JPEGImages/480p/CLIP`` | ``Annotations/480p/CLIP`` |
| OTB | ``CLIP/img`` | ``CLIP/groundtruth_rect.txt``, or ``groundtruth_rect.1.txt`` and so on |
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.io.images import list_images, read_image
from gputrack.io.masks import read_mask

_OTB_FIRST_FRAMES = {"David": 299, "Diving": 0, "Football1": 0, "Freeman3": 0, "Freeman4": 0}
"""Where the boxes begin, in the OTB clips that have more frames than boxes."""


def read_dataset(path: str | os.PathLike[str], wanted: Callable[[str], bool] = lambda _: True) -> list[Clip]:
    """The clips of a data set, or of one clip's folder, whose folder names are ``wanted``.

    Images are read when they are used. A video with several objects gives a clip for each, named ``NAME/1`` and so on.
    """
    root = Path(os.path.abspath(path))  # noqa: PTH100 - following links would lose the names that show the layout
    if not root.is_dir():
        raise NotADirectoryError(f"the data set {path} is not a folder")
    if (root / "JPEGImages").is_dir():
        root /= "JPEGImages"
    if root.name == "JPEGImages":
        root = next((root / size for size in ("480p", "Full-Resolution", "1080p") if (root / size).is_dir()), root)
    found = [root] if _frames_folder(root) else [folder for folder in sorted(root.iterdir()) if _frames_folder(folder)]
    if not found:
        raise ValueError(
            f"{path} holds no clips; a clip is a folder with frames/ or img/ beside masks/ or groundtruth*.txt, "
            "or a folder under JPEGImages/ with its like under Annotations/"
        )
    clips = [clip for folder in found if wanted(folder.name) for clip in _read_clips(folder)]
    if not clips:
        raise ValueError(f"none of the clips in {path} is chosen; they are {', '.join(f.name for f in found)}")
    return clips


def read_split(path: Path) -> set[str]:
    """The clip names in a list: one name a line, or DAVIS 2016's lines of frame and mask paths."""
    lines = [line.strip() for line in _text(path).splitlines() if line.strip()]
    return {PurePosixPath(line.split()[0]).parent.name if "/" in line else line for line in lines}


def read_boxes(path: Path) -> np.ndarray:
    """OTB's 1-based ``x, y, w, h`` rows as 0-based boxes. A row with no area, or NaN, means "not in view"."""
    boxes = []
    for number, line in enumerate(_text(path).rstrip().splitlines(), 1):
        decimal = line.replace(",", ".") if ";" in line else line  # a spreadsheet with semicolons writes 0,5
        if not (cells := re.findall(r'[^\s,;"]+', decimal)):
            continue
        try:
            x, y, w, h = map(float, cells)
        except ValueError:
            raise ValueError(f"line {number} of {path} is {line[:60]!r}; it must be four numbers, x,y,w,h") from None
        boxes.append((x - 1, y - 1, w, h) if w > 0 and h > 0 and np.isfinite(x + y + w + h) else (np.nan,) * 4)
    return np.array(boxes).reshape(-1, 4)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _frames_folder(folder: Path) -> Path | None:
    if folder.name.startswith((".", "__MACOSX")) or not folder.is_dir():
        return None
    if "JPEGImages" in folder.parts[-3:-1]:
        return folder if list_images(folder) else None
    return next((folder / name for name in ("frames", "img") if (folder / name).is_dir()), None)


def _read_clips(folder: Path) -> Iterator[Clip]:
    frames = _frames_folder(folder) or folder
    clip = Clip(folder.name, _images(frames, read_image))
    if frames == folder:
        parts = ("Annotations" if part == "JPEGImages" else part for part in folder.parts[-3:])
        masks = Path(*folder.parts[:-3], *parts)
    else:
        masks = folder / "masks"
    if masks.is_dir():
        return _with_masks(clip, masks)
    # OTB keeps an empty file for an object that it dropped.
    if tables := {path: boxes for path in sorted(folder.glob("groundtruth*.txt")) if len(boxes := read_boxes(path))}:
        return _with_boxes(clip, tables)
    raise ValueError(f"the clip {folder} has no ground truth; it needs the folder {masks} or boxes in groundtruth.txt")


def _images(folder: Path, read: Callable[[Path], np.ndarray]) -> LazyImages:
    if not (paths := list_images(folder)):
        raise ValueError(f"{folder} holds no images")
    return LazyImages(lambda index: read(paths[index]), range(len(paths)))


def _with_masks(clip: Clip, folder: Path) -> Iterator[Clip]:
    shape = clip.frames[0].shape[:2]

    def read(path: Path) -> np.ndarray:
        if (labels := read_mask(path)).shape != shape:
            raise ValueError(f"{path} has shape {labels.shape}; it must have the frames' shape {shape}")
        return labels

    labels = _images(folder, read)
    if len(labels) != len(clip):
        raise ValueError(f"{folder} holds {len(labels)} masks for {len(clip)} frames; every frame needs one")
    ids = np.unique(labels[0][labels[0] > 0]).tolist()
    if not ids:
        raise ValueError(f"the first mask in {folder} is empty; it must show the target")
    clip = replace(clip, labels=labels, target=ids[0])
    yield from map(clip.following, ids) if len(ids) > 1 else [clip]


def _with_boxes(clip: Clip, tables: dict[Path, np.ndarray]) -> Iterator[Clip]:
    for number, (path, boxes) in enumerate(tables.items(), 1):
        first = _OTB_FIRST_FRAMES.get(clip.name) if len(clip) > len(boxes) else None
        part = clip if first is None else clip[first : first + len(boxes)]
        if len(part) != len(boxes):
            raise ValueError(f"{path} holds {len(boxes)} boxes for {len(clip)} frames; every frame needs one")
        part = replace(part, annotated_boxes=boxes)
        yield part.following(number) if len(tables) > 1 else part
