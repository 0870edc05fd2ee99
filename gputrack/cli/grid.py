"""A frame saved with a coordinate grid, from which to read a box."""

import os
from pathlib import Path

import cv2
import numpy as np

from gputrack.frame import Frame
from gputrack.io.drawing import to_rgb8
from gputrack.io.files import write_whole


def save_grid(frame: Frame, path: Path, grid: bool) -> None:
    if path.suffix.lower() != ".png":
        raise ValueError(f"the output must be a .png file, got {path}")
    if os.path.lexists(path):
        raise FileExistsError(f"{path} exists; choose another name")
    picture = to_rgb8(frame)
    if grid:
        height, width = frame.shape
        step = next(step for step in (10, 20, 50, 100, 200, 500, 1000, 10**8) if max(height, width) <= 20 * step)
        zoom = max(1, -(-50 // step))  # room for the numbers
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        gap, size = step * zoom, step * zoom / 125
        for lines in (picture[::gap], picture[:, ::gap]):
            lines[...] = lines // 3 + np.array([170, 170, 0], np.uint8)
        margin = round(45 * size) + 20
        picture = cv2.copyMakeBorder(picture, margin, 0, 2 * margin, 0, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        places = [(x, (2 * margin + x * zoom - 3, margin - 6)) for x in range(0, width, step)]
        for value, corner in places + [(y, (margin // 2, margin + y * zoom + 5)) for y in range(0, height, step)]:
            cv2.putText(picture, str(value), corner, cv2.FONT_HERSHEY_SIMPLEX, size, (0, 0, 0), 1, cv2.LINE_AA)
    write_whole(path, cv2.imencode(".png", picture[:, :, ::-1])[1].tobytes())
