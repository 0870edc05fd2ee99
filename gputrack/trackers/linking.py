"""Ids over time for label images that another program made."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from gputrack.arrays import as_array, as_count
from gputrack.backends import Device, select
from gputrack.frame import check_frame_size
from gputrack.io.footage import Shot
from gputrack.io.origin import Origin
from gputrack.io.result import Result
from gputrack.io.sources import as_footage
from gputrack.results.track import Tracks


def link(labels: Any, *, divisions: bool = False, device: Device = "auto", seed: int = 0) -> Tracks:
    """Follow the objects of label images, such as Cellpose's or StarDist's, whose values differ from frame to frame.

    Every object keeps exactly its pixels. One may be missing for up to three frames and keep its id.

    Args:
        labels: ``(T, H, W)`` whole numbers with 0 for no object, any iterable of such images, or a TIFF or a folder.
        divisions: A parent's track ends, and two children's start; see ``Tracks.parents``.
        seed: Accepted as by every tracker. Linking uses no random numbers.
    """
    from gputrack.trackers.crowd.linker import Linker  # SciPy and Numba are slow to load
    from gputrack.trackers.crowd.pieces import PieceTable, pieces_of_labels
    from gputrack.trackers.crowd.rules import Rules

    if not isinstance(divisions, bool):
        raise TypeError(f"divisions must be True or False, got {divisions!r}")
    as_count(seed, "seed")
    backend, footage = select(device), as_footage(labels)[0]
    linker = Linker(Rules(divisions=divisions, are_cells=True, pieces_are_whole=True, trusts_pieces=True))
    origin = Origin(scale=footage.origin.scale)  # with no path, since labels hold no intensities to go back to

    def results() -> Iterator[Result]:
        table, shape = PieceTable(backend), None
        with closing(footage.shots()) as shots:
            for shot in shots:
                image = _checked(shot, shape)
                shape = image.shape
                pieces, table = pieces_of_labels(backend, image, table)
                estimates, news = linker.step(pieces, shape, {}), linker.news
                doubts = tuple(doubt.shifted(footage.first) for doubt in news.doubts)
                yield Result(
                    shot.number, shot.time, shape, estimates, parents=news.parents, doubts=doubts, origin=origin
                )

    return Tracks.collect(results())


def _checked(shot: Shot, shape: tuple[int, ...] | None) -> np.ndarray:
    name = f"label image {shot.number}"
    image = as_array(shot.image, name)
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[:, :, 0]
    if image.ndim != 2 or shape not in (None, image.shape):
        raise ValueError(f"{name} has shape {image.shape}; all must be {shape or '(H, W)'}")
    check_frame_size(image.shape, name)
    if image.dtype == bool:
        raise ValueError(f"{name} is a mask; give each object a number of its own, as scipy.ndimage.label does")
    if (image.dtype.kind != "u" and image.min() < 0) or (image.dtype.kind == "f" and (image % 1).any()):
        raise ValueError(f"{name} must hold whole numbers, with 0 for no object")
    return image
