"""The overlay video: H.264 in MP4, as browsers play it."""

import math
import os
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from gputrack.arrays import as_array, as_number
from gputrack.frame import Frame, FrameChecker
from gputrack.results.estimate import Estimate

COLOURS = (
    (255, 64, 64),
    (40, 220, 90),
    (255, 210, 0),
    (60, 140, 255),
    (255, 80, 230),
    (0, 220, 230),
    (255, 140, 20),
    (170, 120, 255),
)
_TINT = 0.3
_TICKS = 90_000
_BT601, _BT709, _LIMITED_RANGE = 6, 1, 1


def colour_of(id_: int) -> tuple[int, int, int]:
    return COLOURS[(id_ - 1) % len(COLOURS)]


def to_rgb8(frame: Frame) -> np.ndarray:
    """A new 8-bit RGB picture of the frame: as it is or, if it is deeper, under its video's intensity mapping."""
    pixels = as_array(frame.pixels, "frame").astype(frame.pixel_type, copy=False)
    if pixels.dtype == np.uint8:
        picture = pixels.copy()
    else:
        picture = cv2.addWeighted(pixels, frame.gain, pixels, 0, frame.offset, dtype=cv2.CV_8U)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else picture


def draw(picture: np.ndarray, estimates: Mapping[int, Estimate], thickness: int | None = None) -> None:
    """Tint and outline each object in an RGB picture, and number them unless there is only object 1."""
    thickness = thickness or max(1, round(min(picture.shape[:2]) / 500))
    for id_, estimate in estimates.items():
        if estimate.outline is None:
            continue
        region, colour, mask = estimate.outline.region, colour_of(id_), estimate.outline.mask().view(np.uint8)
        patch = picture[region.slices]
        tinted = cv2.transform(patch, np.column_stack([np.eye(3) * (1 - _TINT), np.multiply(colour, _TINT)]))
        cv2.copyTo(tinted, mask, patch)
        borders, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=region[:2])
        cv2.polylines(picture, borders, True, colour, thickness)
        if len(estimates) > 1 or id_ != 1:
            corner = region.left, max(region.top - 3 * thickness, 12 * thickness)
            cv2.putText(picture, str(id_), corner, cv2.FONT_HERSHEY_SIMPLEX, thickness / 2, colour, thickness)


class OverlayWriter:
    """Writes frames with their objects drawn on. Use it in a ``with`` block.

    H.264 needs even sizes, so an odd frame's last row or column is repeated.
    """

    def __init__(
        self, path: str | os.PathLike[str], fps: float = 30.0, *, pixel_aspect: Fraction = Fraction(1)
    ) -> None:
        self._path, self._fps = Path(path), as_number(fps, "fps", 0, above=True)
        self._pixel_aspect = Fraction(as_number(pixel_aspect, "pixel_aspect", 0, above=True)).limit_denominator(10_000)
        self._check = FrameChecker()
        self._container: Any = None
        self._origin, self._whole_bytes = math.nan, 0
        self._pts: int | None = None

    def _open(self, height: int, width: int) -> None:
        import av

        # Fragments keep the file playable if the run is killed; closing turns it into an ordinary MP4.
        options = {"movflags": "hybrid_fragmented+frag_every_frame", "flush_packets": "1"}
        self._container = av.open(f"file:{self._path.absolute()}", "w", "mp4", container_options=options)
        rate = Fraction(self._fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "25", "g": "60"})
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, "yuv420p", Fraction(1, _TICKS)
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # what OpenCV's conversion gives
        codec.color_primaries = codec.color_trc = _BT709
        codec.sample_aspect_ratio = self._pixel_aspect
        codec.thread_type = "FRAME"

    def write(self, frame: Any, estimates: Estimate | Mapping[int, Estimate], time: float = math.nan) -> None:
        """Add a frame, at ``time`` seconds if that is given and otherwise one step of ``fps`` after the last."""
        import av

        picture = to_rgb8(frame if isinstance(frame, Frame) else self._check(frame))
        draw(picture, {1: estimates} if isinstance(estimates, Estimate) else estimates)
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
