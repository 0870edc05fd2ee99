"""Small files, and a tracker whose right answers are known exactly."""

from fractions import Fraction

import av
import cv2
import numpy as np
from PIL import Image

from gputrack.results.estimate import Estimate, Outline
from gputrack.trackers.base import Tracker
from gputrack.trackers.parts.follower import Follower, Followers

SHAPE = (48, 96)


def square_box(t, row=0):
    return (4 + t % 70, 6 + 24 * row, 12, 10)


def square_mask(t, row=0, shape=SHAPE):
    x, y, w, h = square_box(t, row)
    mask = np.zeros(shape, bool)
    mask[y : y + h, x : x + w] = True
    return mask


def squares(length, rows=1, shape=SHAPE):
    """Bright squares that move a pixel a frame, so that a frame shows its own number."""
    masks = [np.any([square_mask(t, row, shape) for row in range(rows)], 0) for t in range(length)]
    return [np.where(mask[:, :, None], (250, 220, 200), (20, 30, 40)).astype(np.uint8) for mask in masks]


def number_of(frame):
    return int((frame[10, :, 0] > 128).argmax()) - 4


def write_video(
    path,
    frames,
    codec="libx264",
    pixels="yuv420p",
    *,
    times=None,
    tick=1000,
    turn=None,
    source="rgb24",
    rate=25,
    aspect=None,
    settings=None,
    **container,
):
    with av.open(f"file:{path}", "w", container_options=container) as file:
        usual = {"g": "10", "crf": "10"} if codec == "libx264" else {"g": "10"}
        stream = file.add_stream(codec, rate, usual | (settings or {}))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if aspect is not None:
            stream.codec_context.sample_aspect_ratio = aspect
        if times is not None:
            stream.codec_context.time_base = Fraction(1, tick)
        if turn is not None:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, source)
            if times is not None:
                frame.pts, frame.time_base = round(tick * times[index]), Fraction(1, tick)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def write_folder(folder, frames):
    folder.mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{index}.png")
    return folder


class BrightFollower(Follower):
    """Takes the bright blob that overlaps the last box."""

    def start(self, frame, hint):
        self._box = hint.box
        return self.propose(frame)

    correct = start

    def propose(self, frame):
        bright = frame.pixels[:, :, 0] * frame.gain + frame.offset > 128
        _, blobs = cv2.connectedComponents(bright.astype(np.uint8))
        x, y, w, h = self._box.astype(int)
        blob = blobs[y : y + h, x : x + w].max()
        return Estimate.from_outline(frame.shape, Outline.from_coverage(blobs == blob) if blob else None, 0.75)

    def learn(self, frame, estimate):
        if estimate.found:
            self._box = estimate.box


class BrightTracker(Tracker):
    def engine(self):
        return Followers(BrightFollower, self.backend, self.seed)
