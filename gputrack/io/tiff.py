"""A TIFF's pages as frames."""

import math
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC

from gputrack.arrays import as_count
from gputrack.frame import Channels
from gputrack.io.footage import Numbered, Shots
from gputrack.io.tiff_pages import TiffPages


class TiffStack(Numbered):
    """Frames run along T or, with no T, along the first axis that is not C. The other planes are channels."""

    def __init__(self, path: Path, channels: Channels, series: int | None = None) -> None:
        self._pages = pages = TiffPages(path, series)
        self.name, self.files = str(path), pages.files

        indices = np.arange(math.prod(pages.sizes)).reshape(pages.sizes)
        if time_axis := "T" if "T" in pages.axes else pages.axes.replace("C", "")[:1]:
            indices = np.moveaxis(indices, pages.axes.index(time_axis), 0)
        self._indices = indices.reshape(len(indices) if time_axis else 1, -1)
        self.stated_length, pages_in_frame = self._indices.shape

        first = pages.first
        self._samples = first.samplesperpixel
        if pages_in_frame == 1 and first.photometric == PHOTOMETRIC.PALETTE:
            self._samples = 3
        count = pages_in_frame * self._samples
        is_described = first.is_imagej or first.is_shaped
        if pages.is_cut and not is_described and channels is not None and count == 1:
            raise OSError(f"{path} is truncated, and has lost the description of its channels")
        has_alpha = any(first.extrasamples)
        if channels is None and (pages_in_frame > 1 or count - has_alpha not in (1, 3, 4)):
            raise ValueError(
                f"{path} has axes {pages.axes}{first.axes} of sizes {(*pages.sizes, *first.shape)}, so each frame has "
                f"{count} planes; pick one to three of 0 to {count - 1} with channels= (--channels), as in channels=0"
            )
        picked = range(min(count - has_alpha, 3)) if channels is None else np.atleast_1d(channels).tolist()
        self._picked = [as_count(channel, "channels") for channel in picked]
        if not 1 <= len(picked) <= 3 or max(picked) >= count:
            raise ValueError(f"channels must be one to three indices below {count}, got {channels!r}")
        if len(picked) == 2:
            self._picked.append(self._picked[1])

    def _read(self, first: int, stop: int | None) -> Shots:
        yield from super()._read(first, stop)
        if self._pages.is_cut and (stop is None or stop > self.stated_length):
            raise OSError(f"{self.name} is truncated after {self.stated_length} frames")

    def image(self, number: int) -> np.ndarray:
        places = [divmod(channel, self._samples) for channel in self._picked]
        pages = {page: self._page(number, page) for page in dict(places)}
        planes = [pages[page][:, :, sample] if self._samples > 1 else pages[page] for page, sample in places]
        return np.ascontiguousarray(planes[0]) if len(planes) == 1 else np.dstack(planes)

    def _page(self, number: int, page: int) -> np.ndarray:
        """The page's samples as grey or RGB, where they stand for something else."""
        picture, tags = self._pages.read(int(self._indices[number, page]), f"frame {number}"), self._pages.first
        pixels = picture.pixels
        if pixels.dtype == bool or (picture.palette is not None and self._samples > 1):
            return picture.shown()
        if tags.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            return 2**tags.bitspersample - 1 - pixels
        if tags.photometric == PHOTOMETRIC.SEPARATED and pixels.dtype.kind == "u":  # CMYK
            return (~pixels * (~pixels[:, :, 3:4] / np.iinfo(pixels.dtype).max)).astype(pixels.dtype)
        is_jpeg = tags.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # its decoder gives RGB
        if tags.photometric == PHOTOMETRIC.CIELAB or (tags.photometric == PHOTOMETRIC.YCBCR and not is_jpeg):
            raise ValueError(f"{self.name} has {PHOTOMETRIC(tags.photometric).name} colours; save it as RGB or grey")
        return pixels
