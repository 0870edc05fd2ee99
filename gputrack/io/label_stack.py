"""The ``labels`` output: an ImageJ stack that grows by a compressed page for each frame."""

import math
import uuid
from contextlib import suppress
from typing import Any

import numpy as np

from gputrack.io.files import naming
from gputrack.io.mask_files import deflated
from gputrack.io.measurer import Measured
from gputrack.io.writer import Writer
from gputrack.results.units import PIXELS

_DESCRIPTION_ROOM = 400  # characters, so that the count of frames can be filled in on a full disk too
_MOST_BYTES = 2**32 - 2**28  # ImageJ reads no BigTIFF


class LabelStackWriter(Writer):
    def open(self) -> None:
        self._dtype: np.dtype = np.dtype(np.uint16)
        self._first_time = self._last_time = math.nan
        self._highest = 0
        self._start()

    def _start(self) -> None:
        import tifffile

        self._tiff = tifffile.TiffWriter(self.path, mode="x", ome=False)
        self._pages, self._is_torn = 0, False

    def write(self, frame: Measured) -> None:
        self._highest = max(self._highest, int(frame.objects.ids.max(initial=0)))
        with naming(self.path):
            if self._highest > np.iinfo(self._dtype).max:
                self._widen()
            self._add(frame.objects.labels(self._dtype))
        if self._pages == 1:
            self._first_time = frame.result.time
        self._last_time = frame.result.time

    def _add(self, labels: np.ndarray) -> None:
        if self._tiff.filehandle.tell() > _MOST_BYTES:
            raise OSError(f"{self.path} is as large as a TIFF can be; track the rest apart, or use the masks output")
        scale, self._is_torn = self.measurer.scale, True
        self._tiff.write(
            iter([deflated(labels)]),
            shape=labels.shape,
            dtype=labels.dtype,
            compression="zlib",
            # Until the count is known, a run that is killed leaves plain pages, which every reader takes as a stack.
            description=None if self._pages else "Labels, being written".ljust(_DESCRIPTION_ROOM),
            resolution=(1 / scale.width, 1 / scale.height),
            resolutionunit="NONE",
            photometric="minisblack",
            rowsperstrip=len(labels),
            metadata=None,
            software=False,
        )
        self._tiff.filehandle.flush()
        self._pages, self._is_torn = self._pages + 1, False

    def _widen(self) -> None:
        """All pages must have one type, so the first id above 65,535 has the earlier ones written again."""
        import tifffile

        self._tiff.close()
        pages, self._dtype = self._pages, np.dtype(np.uint32)
        narrow = self.path.rename(self.path.with_name(f".{uuid.uuid4().hex}.part"))
        self._start()
        if pages:
            with tifffile.TiffFile(narrow) as earlier:
                for page in earlier.pages:
                    self._add(page.asarray().astype(self._dtype))
        narrow.unlink()

    def _description(self) -> str:
        fields: dict[str, Any] = {"ImageJ": "1.11a", "images": self._pages, "frames": self._pages}
        if (unit := self.measurer.scale.unit) != PIXELS:
            fields["unit"] = "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in unit[:40])
        if self._last_time > self._first_time:
            fields["finterval"] = f"{(self._last_time - self._first_time) / (self._pages - 1):.9g}"
        fields |= {"loop": "false", "min": 0, "max": max(self._highest, 1)}
        return "".join(f"{name}={value}\n" for name, value in fields.items())

    def _drop_torn_page(self) -> None:
        """A full disk leaves half a page, which the last whole one already points to."""
        import tifffile

        with tifffile.TiffFile(self.path) as tiff:
            last, layout = tiff.pages[self._pages - 1].aspage(), tiff.tiff
            pointer = last.offset + layout.tagnosize + len(last.tags) * layout.tagsize
        with self.path.open("r+b") as file:
            file.seek(pointer)
            file.write(bytes(layout.offsetsize))

    def close(self) -> None:
        import tifffile

        with naming(self.path):
            with suppress(OSError):  # every whole page has been flushed, and a failed one has been reported
                self._tiff.close()
            if self._pages and self._is_torn:
                self._drop_torn_page()
            if self._pages:
                tifffile.tiffcomment(self.path, self._description())
