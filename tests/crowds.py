"""Small drawn crowds, in which a test says where each object is."""

import cv2
import numpy as np

from gputrack.evaluation.identity import centres

SHAPE = (120, 160)


def scene(level=190, shape=SHAPE):
    return np.full(shape, level, np.uint8)


def body(image, x, y, colour=60, axes=(9, 4), angle=0, thickness=-1):
    cv2.ellipse(
        image,
        ((float(x), float(y)), (2 * axes[0], 2 * axes[1]), angle),
        np.ravel(colour).tolist(),
        thickness,
        cv2.LINE_AA,
    )
    return image


def spider(image, x, y):
    """Its dark feet are joined to its body by faint legs."""
    for angle in np.arange(8) * np.pi / 4:
        knee, foot = ((round(x + reach * np.cos(angle)), round(y + reach * np.sin(angle))) for reach in (22, 40))
        cv2.line(image, (x, y), knee, 140, 2)
        cv2.line(image, knee, foot, 40, 2)
    body(image, x, y, 40, (5, 5))


def film(draw, length=30, background=None, noise=2):
    """``draw(image, time)`` on copies of a background, with sensor noise."""
    frames, rng = [], np.random.default_rng(0)
    for time in range(length):
        image = scene() if background is None else background.copy()
        draw(image, time)
        frames.append((image + rng.normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8))
    return np.array(frames)


def two_lanes(image, time):
    body(image, 20 + 4 * time, 30)
    body(image, 140 - 4 * time, 90)


def ids_near(tracks, frame, x, y, within=4):
    ids, places = centres(tracks)[frame]
    return ids[np.hypot(*(places - (x, y)).T) <= within].tolist()
