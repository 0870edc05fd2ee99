"""The overlay video: H.264 in MP4, as browsers play it."""

import math
import os
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from gputrack.arrays import as_number
from gputrack.frame import Frame, FrameChecker
from gputrack.io.drawing import Trails, ZoneDrawing, draw_objects, to_rgb8, write_words
from gputrack.results.estimate import Estimate, Outline

if TYPE_CHECKING:
    from gputrack.results.objects import FrameObjects

_TICKS = 90_000
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1
_LEAST_CAPTIONED = 64  # pixels; a caption would hide much of a smaller frame


class OverlayWriter:
    """Writes frames with their objects and short trails drawn on. Use it in a ``with`` block.

    H.264 needs even sizes, so an odd frame's last row or column is repeated.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        fps: float = 30.0,
        *,
        pixel_aspect: Fraction = Fraction(1),
        zones: Mapping[str, Outline] | None = None,
    ) -> None:
        self._path, self._fps = Path(path), as_number(fps, "fps", 0, above=True)
        self._pixel_aspect = Fraction(as_number(pixel_aspect, "pixel_aspect", 0, above=True)).limit_denominator(10_000)
        self._check = FrameChecker()
        self._container: Any = None
        self._origin, self._whole_bytes = math.nan, 0
        self._pts: int | None = None
        self._zones, self._trails, self._crowd = zones or {}, Trails(), 1
        self._zone_drawing: ZoneDrawing | None = None

    def _open(self, height: int, width: int) -> None:
        import av

        # Fragments keep the file playable if the run is killed; closing turns it into an ordinary MP4.
        options = {"movflags": "hybrid_fragmented+frag_every_frame", "flush_packets": "1"}
        self._container = av.open(f"file:{self._path.absolute()}", "w", "mp4", container_options=options)
        rate = Fraction(self._fps).limit_denominator(1001)
        # A fixed quantiser needs no look ahead, which is a quarter of the encoder's work.
        self._stream = self._container.add_stream("libx264", rate, {"preset": "ultrafast", "qp": "26", "g": "60"})
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, "yuv420p", Fraction(1, _TICKS)
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # what OpenCV's conversion gives
        codec.color_primaries = codec.color_trc = _BT709
        codec.sample_aspect_ratio = self._pixel_aspect
        codec.thread_type = "FRAME"

    def write(
        self, frame: Any, estimates: Estimate | Mapping[int, Estimate], time: float = math.nan, caption: str = ""
    ) -> None:
        """Add a frame, at ``time`` seconds if that is given and otherwise one step of ``fps`` after the last."""
        from gputrack.results.objects import FrameObjects  # Numba is slow to load

        checked = frame if isinstance(frame, Frame) else self._check(frame)
        by_id = {1: estimates} if isinstance(estimates, Estimate) else estimates
        self.add(checked, FrameObjects(by_id, checked.shape), time, caption)

    def _drawn(self, frame: Frame, objects: "FrameObjects", caption: str) -> np.ndarray:
        picture = to_rgb8(frame)
        if self._zones:
            self._zone_drawing = self._zone_drawing or ZoneDrawing(self._zones, picture)
            self._zone_drawing.draw(picture)
        if caption and min(frame.shape) >= _LEAST_CAPTIONED:
            write_words(picture, caption)
        self._crowd = max(self._crowd, len(objects))  # so that the numbers' size does not flicker
        self._trails.add(objects)
        self._trails.draw(picture, self._crowd)
        draw_objects(picture, objects, crowd=self._crowd)
        return picture

    def add(self, frame: Frame, objects: "FrameObjects", time: float, caption: str) -> None:
        """As ``write``, for objects that other outputs share."""
        import av

        picture = self._drawn(frame, objects, caption)
        height, width = picture.shape[:2]
        if height % 2 or width % 2:
            picture = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        step = max(round(_TICKS / self._fps), 1)
        if self._pts is None:
            self._open(*picture.shape[:2])
            self._origin, self._pts = time, 0
        elif math.isnan(elapsed := time - self._origin):
            self._pts += step
        else:
            self._pts = max(round(elapsed * _TICKS), self._pts + 1)
        planes: Any = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
        converted = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        converted.pts, converted.time_base = self._pts, Fraction(1, _TICKS)
        self._encode(converted)

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = max(round(_TICKS / self._fps), 1)  # only the last frame's is kept
            self._container.mux(packet)
            self._whole_bytes = self._path.stat().st_size

    def close(self) -> None:
        if self._container is None:
            return
        try:
            with self._container:
                self._encode(None)
        except OSError:
            if self._path.exists():
                os.truncate(self._path, self._whole_bytes)  # a full disk leaves half a fragment
            raise
        finally:
            self._container = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
