"""The pages of a TIFF's one series, with their axes, whichever files and places hold them."""

import html
import math
import re
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffPageSeries

from gputrack.frame import check_frame_size
from gputrack.io.pictures import ORIENTATION_TAG, Picture, upright

_PLAIN_KINDS = ("generic", "uniform", "shaped")


class TiffPages:
    """The file's structure is read once. The file itself is open only while a page is read.

    Attributes:
        axes: The names of the axes along which the pages lie, such as "TC". ``sizes`` has their lengths.
        first: A page whose tags describe the series.
        is_cut: The file breaks off, so there may have been more pages than ``sizes`` says.
    """

    def __init__(self, path: Path, series: int | None = None) -> None:
        self._name, self._lock = str(path), threading.Lock()
        with self._naming_damage("its header"), tifffile.TiffFile(path.absolute()) as tiff:
            self._tiff, parts = tiff, self._choose(tiff.series, series)
            self.first = parts[0].keyframe
            check_frame_size((self.first.imagelength, self.first.imagewidth), f"a frame of {path}")
            self.axes, self.sizes = self._page_axes(parts[0].axes, parts[0].shape)
            next_page = _next_page_offset(tiff) if parts[0].kind in (*_PLAIN_KINDS, "imagej") else 0
            self.is_cut = next_page != 0
            # Pages that lie end to end need no headers. Big ImageJ stacks have none, and a cut loses them.
            self._offset = parts[0].dataoffset if len(parts) == 1 and math.prod(self.sizes) > 1 else None
            if self.first.photometric == PHOTOMETRIC.PALETTE and not (self.is_cut or parts[0].is_truncated):
                self._offset = None  # each page may have its own palette
            self._pages: list[Any] = []
            with suppress(IndexError):  # a cut file has fewer pages than its description says
                self._pages.extend(page for part in parts if not self._offset for page in part)
            if len(parts) > 1:
                self._join(parts)
            elif parts[0].kind == "shaped" and self.is_cut and len(tiff.series) == 1:
                stated = (tiff.shaped_metadata or [{}])[0]
                self.axes, self.sizes = self._page_axes(stated.get("axes", "Q" * len(stated["shape"])), stated["shape"])
                self._pages = list(tiff.pages)
            elif parts[0].kind in ("generic", "uniform"):
                self._recover_layout(next_page)
            others = {Path(page.parent.filehandle.path) for page in self._pages if page is not None}
            self.files = sorted(others) or [path.absolute()]

    @contextmanager
    def _naming_damage(self, where: str) -> Iterator[None]:
        try:
            yield
        except (tifffile.TiffFileError, IndexError, KeyError, RuntimeError, struct.error) as error:
            raise OSError(f"cannot read {self._name} at {where}; it is truncated or damaged ({error})") from None

    def _choose(self, found: list[TiffPageSeries], index: int | None) -> list[TiffPageSeries]:
        """The wanted series. A file that was written frame by frame has it in several parts."""
        width = max((each.keyframe.imagewidth for each in found), default=0)

        def is_thumbnail(each: TiffPageSeries) -> bool:
            page = each.keyframe
            return page.imagewidth < width and (page.is_reduced or (len(each) == 1 and 2 * page.imagewidth <= width))

        found = [each for each in found if not is_thumbnail(each)]
        if not found:
            raise tifffile.TiffFileError("it holds no image")
        if index is not None and index >= len(found):
            raise ValueError(f"series must be below {len(found)} for {self._name}, got {index}")
        if index is not None or len(found) == 1:
            return [found[index or 0]]
        layouts = {(each.keyframe.shape, each.dtype) for each in found}
        if len(layouts) == 1 and all(each.kind in _PLAIN_KINDS and "T" not in each.axes for each in found):
            return found
        raise ValueError(
            f"{self._name} holds {len(found)} series, such as stage positions; "
            f"pick one of 0 to {len(found) - 1} with series= (--series)"
        )

    def _page_axes(self, axes: str, shape: Sequence[int]) -> tuple[str, list[int]]:
        """The series' axes, less those within a page and those of length 1."""
        count = next(n for n in range(len(shape) + 1) if math.prod(shape[n:]) <= self.first.size)
        kept = [index for index in range(count) if shape[index] > 1]
        if any(axes[index] in "YX" for index in kept):
            raise ValueError(f"{self._name} has axes {axes}; save it with Y and X last, as in TCYX")
        return "".join(axes[index] for index in kept), [shape[index] for index in kept]

    def _join(self, parts: list[TiffPageSeries]) -> None:
        whole = parts[:-1] if self.is_cut else parts
        if parts[0].kind == "shaped" and len({part.shape for part in whole}) == 1:
            self.axes, self.sizes = "T" + self.axes, [len(parts), *self.sizes]
        else:
            self._pages.sort(key=lambda page: page.treeindex)
            self.axes, self.sizes = "T", [len(self._pages)]

    def _recover_layout(self, next_page: int) -> None:
        """tifffile sees only bare pages in a cut stack, but its first header still says where the rest lie."""
        imagej = self._tiff.imagej_metadata or {}
        start, page_bytes = self.first.dataoffsets[0], self.first.nbytes
        if imagej.get("images", 1) > math.prod(self.sizes):
            sizes = {"T": imagej.get("frames", 1), "Z": imagej.get("slices", 1), "C": imagej.get("channels", 1)}
            sizes = {axis: size for axis, size in sizes.items() if size > 1} or {"T": imagej["images"]}
            self.axes, self.sizes = "".join(sizes), list(sizes.values())
        elif len(self._pages) == 1 and next_page > start + page_bytes and (next_page - start) % page_bytes < 16:
            self.axes, self.sizes = "T", [(next_page - start) // page_bytes]
        if len(self._pages) == 1 and self.sizes and self.first.is_final:
            self._offset = start

    def read(self, index: int, where: str) -> Picture:
        """A page as it is stored, but upright and with its samples last. ``where`` names it in errors."""
        with self._lock, self._naming_damage(where):
            page = self.first if self._offset else self._pages[index]
            if page is None:
                raise OSError(f"cannot read {self._name} at {where}; a page or a file of the series is missing")
            with closing(page.parent.filehandle) as file:
                file.open()
                page = page.aspage() if page.keyframe.photometric == PHOTOMETRIC.PALETTE else page
                tags = page.keyframe
                pixels = self._pixels(page, index)
                colours = tags.colormap if tags.photometric == PHOTOMETRIC.PALETTE else None
        if tags.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        pixels = upright(pixels, tags.tags.valueof(ORIENTATION_TAG, 1))
        if colours is None:
            return Picture(pixels, software=tags.software)
        rgb = colours.T >> 8 if colours.max() > 255 else colours.T  # some programs store 8-bit colours
        indices = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        return Picture(indices, np.insert(rgb, 3, 255, axis=1).astype(np.uint8))

    def _pixels(self, page: Any, index: int) -> np.ndarray:
        file = page.parent.filehandle
        if self._offset:
            end = self._offset + (index + 1) * page.nbytes
        else:
            end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
        if end > file.size:
            raise tifffile.TiffFileError("the file ends early")
        if not self._offset:
            return page.asarray(maxworkers=1)
        file.seek(end - page.nbytes)
        return file.read_array(self._tiff.byteorder + page.dtype.char, page.size).reshape(page.shape)


def lists_all(path: Path, others: list[Path]) -> bool:
    """Whether this OME-TIFF's description names each of the other files."""
    with suppress(tifffile.TiffFileError, struct.error), tifffile.TiffFile(path) as tiff:
        named = set(re.findall(r'FileName="([^"]*)"', html.unescape(tiff.ome_metadata or "")))
        return bool(others) and all(other.name in named for other in others)
    return False


def _next_page_offset(tiff: tifffile.TiffFile) -> int:
    """Where the last page that could be read says the next one is: 0 in a whole file."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    return struct.unpack(tiff.tiff.offsetformat, pointer)[0] if len(pointer) == tiff.tiff.offsetsize else -1
