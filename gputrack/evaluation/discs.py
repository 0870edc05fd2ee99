"""A generated clip of any number of plain objects, for timing."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.geometry import Shape

_ORBIT, _TURN = 5.0, 0.35  # pixels, and radians a frame


def discs_clip(length: int, shape: Shape, objects: int, *, size: float | Sequence[float] = 25, seed: int = 0) -> Clip:
    """Textured discs of a diameter, or of one each. Each circles in its own cell of a grid over a textured ground."""
    rng, (height, width) = np.random.default_rng(seed), shape
    columns = min(math.ceil(math.sqrt(objects * width / height)), objects)
    rows, cells = math.ceil(objects / columns), np.arange(objects)
    homes = np.c_[(cells % columns + 0.5) * width / columns, (cells // columns + 0.5) * height / rows]
    radii, phases = np.broadcast_to(size, objects) / 2, rng.uniform(0, 2 * math.pi, objects)
    if 2 * (radii.max() + _ORBIT) > min(width / columns, height / rows):
        raise ValueError(f"{objects} discs of {2 * radii.max():g} pixels do not fit in {width}x{height}")

    def texture(side_shape: Shape) -> np.ndarray:
        noise = cv2.GaussianBlur(rng.standard_normal((*side_shape, 3), np.float32), (0, 0), 2)
        return 18 * noise / noise.std()

    ground = (texture(shape) + np.array([70, 90, 80])).clip(0, 255).astype(np.uint8)
    side = 2 * math.ceil(radii.max()) + 1
    colours, skin = rng.uniform((170, 40, 40), (250, 220, 220), (objects, 3)), texture((side, side))
    distances = np.hypot(*(np.indices((side, side)) - side // 2))

    def draw(time: int, image: np.ndarray) -> np.ndarray:
        angles = phases + _TURN * time
        corners = np.rint(homes + _ORBIT * np.c_[np.cos(angles), np.sin(angles)]).astype(int) - side // 2
        for index, (left, top) in enumerate(corners):
            y, x = np.nonzero(distances < radii[index])
            image[top + y, left + x] = index + 1 if image.ndim == 2 else (colours[index] + skin[y, x]).clip(0, 255)
        return image

    frames = LazyImages(lambda time: draw(time, ground.copy()), range(length))
    return Clip("discs", frames, LazyImages(lambda time: draw(time, np.zeros(shape, np.int32)), range(length)))
