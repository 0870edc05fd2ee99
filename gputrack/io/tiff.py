"""TIFF stacks: plain, ImageJ and OME."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile

from gputrack.arrays import as_count
from gputrack.frame import Channels, check_frame_size
from gputrack.io.footage import Shots
from gputrack.io.images import Numbered, open_image


class TiffStack(Numbered):
    """Frames run along T or, with no T, along the first axis that is not C. The other planes are channels."""

    def __init__(self, path: Path, channels: Channels) -> None:
        self._path, self.name = path.absolute(), str(path)
        with self._open() as tiff:
            series, page = tiff.series[0], tiff.pages.first
            check_frame_size((page.imagelength, page.imagewidth), f"a frame of {path}")
            sizes = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"]
            if not sizes or (len(tiff.series) > 1 and series.kind in ("shaped", "generic")):  # written page by page
                sizes = [("I", len(tiff.pages))]
            # ImageJ writes one page header only for a stack past 4 GB.
            self._offset = series.dataoffset if series.is_truncated else None
            imagej = tiff.imagej_metadata or {}
            self._cut = _is_cut(tiff) or imagej.get("images", 0) > math.prod(size for _, size in sizes) * (
                page.samplesperpixel
            )
        if imagej.get("finterval") and imagej.get("tunit", "sec") in ("s", "sec"):
            self.fps = 1 / imagej["finterval"]

        axes = "".join(axis for axis, _ in sizes)
        pages = np.arange(math.prod(size for _, size in sizes)).reshape([size for _, size in sizes])
        if times := [axes.index(axis) for axis in "T" + axes if axis in axes and axis != "C"]:
            pages = np.moveaxis(pages, times[0], 0)
        self._pages = pages.reshape(len(pages) if times else 1, -1)
        self.stated_length = len(self._pages)

        self._samples = page.samplesperpixel
        count = self._pages.shape[1] * self._samples
        if channels is None and (self._pages.shape[1] > 1 or count not in (1, 3, 4)):
            raise ValueError(
                f"{path} has axes {series.axes} of sizes {series.shape}, so each frame has {count} planes; pick one to "
                f"three of 0 to {count - 1} with channels= (--channels), as in channels=0"
            )
        picked = range(min(count, 3)) if channels is None else np.atleast_1d(channels).tolist()
        self._picked = [as_count(channel, "channels") for channel in picked]
        if not 1 <= len(picked) <= 3 or max(picked) >= count:
            raise ValueError(f"channels must be one to three indices below {count}, got {channels!r}")
        if len(picked) == 2:
            self._picked.append(self._picked[1])

    @contextmanager
    def _open(self) -> Iterator[tifffile.TiffFile]:
        try:
            tiff = tifffile.TiffFile(self._path)
        except (ValueError, struct.error) as error:
            raise OSError(f"cannot read {self.name}; it is truncated, damaged or not a TIFF ({error})") from None
        with tiff:
            try:
                yield tiff
            except (tifffile.TiffFileError, IndexError, struct.error, zlib.error) as error:
                raise OSError(f"{self.name} is truncated or damaged ({error})") from None

    def _read(self, first: int, stop: int | None) -> Shots:
        yield from super()._read(first, stop)
        if self._cut and (stop is None or stop > self.stated_length):
            raise OSError(f"{self.name} is truncated after {self.stated_length} frames")

    def _images(self, numbers: range) -> Iterator[np.ndarray]:
        with self._open() as tiff:
            for number in numbers:
                places = [divmod(channel, self._samples) for channel in self._picked]
                pages = {page: self._page(tiff, int(self._pages[number, page])) for page in dict(places)}
                planes = [pages[page][:, :, sample] if self._samples > 1 else pages[page] for page, sample in places]
                yield planes[0] if len(planes) == 1 else np.dstack(planes)

    def _page(self, tiff: tifffile.TiffFile, index: int) -> np.ndarray:
        page = tiff.pages[0 if self._offset else index].aspage()
        check_frame_size((page.imagelength, page.imagewidth), f"page {index} of {self.name}")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:  # LZW and JPEG, which Pillow has built in
            with open_image(self._path) as image:
                image.seek(index)
                return np.array(image)
        try:
            if self._offset and page.dtype:
                tiff.filehandle.seek(self._offset + index * page.nbytes)
                pixels = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size).reshape(page.shape)
            else:
                pixels = page.asarray()
        except ValueError as error:
            raise OSError(f"{self.name} is truncated or damaged at page {index} ({error})") from None
        return np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels


def _is_cut(tiff: tifffile.TiffFile) -> bool:
    """Whether the last page that could be read points to a further one."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)
