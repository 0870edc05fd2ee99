"""The outputs that are a picture for each frame, or of the first: masks, the overlay and objects.png."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np

from gputrack.io.drawing import ZoneDrawing, draw, to_rgb8
from gputrack.io.files import naming, write_whole
from gputrack.io.mask_files import encode_mask
from gputrack.io.measurer import Measured
from gputrack.io.overlay import OverlayWriter
from gputrack.io.writer import Writer, frame_file_name
from gputrack.results.estimate import Estimate, Outline

_PICTURE_SIDE, _MOST_ZOOM = 1400, 4
_SLOWEST_FPS, _USUAL_FPS, _FASTEST_FPS = 1, 30, 120


class MaskWriter(Writer):
    def open(self) -> None:
        self.path.mkdir(exist_ok=True)

    def write(self, frame: Measured) -> None:
        depth = np.min_scalar_type(frame.objects.ids.max(initial=0))
        suffix, content = encode_mask(frame.objects.labels(depth))
        write_whole(self.path / frame_file_name(frame.result.number, suffix), content)


class ObjectsWriter(Writer):
    """A picture of the first frame's objects, enlarged if it is small, so that their ids can be read."""

    uses_frames, needs_frames_for = True, "the picture of the objects"

    def write(self, frame: Measured) -> None:
        result = frame.result
        if result.number != self.settings.first_number or result.frame is None:
            return
        zoom = min(max(_PICTURE_SIDE // max(result.frame_shape), 1), _MOST_ZOOM)
        picture = cv2.resize(to_rgb8(result.frame), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)

        def enlarged(outline: Outline) -> Outline:
            coverage = outline.coverage().repeat(zoom, axis=0).repeat(zoom, axis=1)
            return Outline.from_coverage(coverage, zoom * outline.region.left, zoom * outline.region.top) or outline

        zones = {name: enlarged(outline) for name, outline in self.measurer.zones.outlines.items()}
        ZoneDrawing(zones, picture).draw(picture)
        estimates = {
            id_: Estimate.from_outline(picture.shape[:2], enlarged(estimate.outline), estimate.score)
            for id_, estimate in result.estimates.items()
            if estimate.outline is not None
        }
        draw(picture, estimates, thickness=1)
        write_whole(self.path, cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes())


class VideoWriter(Writer):
    """It takes as long as the other outputs together, so it works a frame behind them on a thread of its own."""

    uses_frames, needs_frames_for = True, "the overlay"

    def open(self) -> None:
        source, given_fps = self.settings.source, self.measurer.options.fps
        fps = given_fps or (source and source.fps) or _USUAL_FPS
        is_watchable = _SLOWEST_FPS <= fps <= _FASTEST_FPS  # time lapses and high-speed cameras are not
        self._keeps_time = is_watchable and not given_fps
        self._overlay = OverlayWriter(
            self.path,
            fps if is_watchable else _USUAL_FPS,
            pixel_aspect=source.pixel_aspect if source else Fraction(1),
            zones=self.measurer.zones.outlines,
        )
        self._thread = ThreadPoolExecutor(1, "gputrack-overlay")
        self._previous: Future[None] | None = None

    def write(self, frame: Measured) -> None:
        self._wait()
        self._previous = self._thread.submit(self._add, frame)

    def _wait(self) -> None:
        previous, self._previous = self._previous, None
        if previous is not None:
            previous.result()

    def _add(self, frame: Measured) -> None:
        result = frame.result
        assert result.frame is not None
        caption = f"frame {result.number}" + ("" if math.isnan(result.time) else f"   {_clock(result.time)}")
        with naming(self.path):
            self._overlay.add(result.frame, frame.objects, result.time if self._keeps_time else math.nan, caption)

    def close(self) -> None:
        with naming(self.path), self._overlay, self._thread:
            self._wait()


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(max(seconds, 0) * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"
