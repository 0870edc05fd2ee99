"""Seeded clips with exact truth, drawn frame by frame when read."""

import colorsys
import math
from collections.abc import Callable

import cv2
import numpy as np

from gputrack.arrays import as_count, as_number
from gputrack.evaluation.clip import Clip, LazyImages
from gputrack.frame import check_frame_size
from gputrack.geometry import Region, Shape

BLUR_SIGMA = 5.0

_LOBES = np.arange(2, 6)
_LOBE_DEPTHS = np.array([0.12, 0.08, 0.05, 0.06])
_REACH = 1 + _LOBE_DEPTHS.sum()
"""No point of a creature is farther from its centre than this many radii."""
_SKIN_SIZE = 256
_NOISE_OFFSETS = 1 << 20


def blurred_clip(length: int = 400, shape: Shape = (480, 640)) -> Clip:
    """The DGACM paper's "Blurred": an ellipse turns and scales as it crosses the frame along a sinusoid.

    The paper gives no blur, colours or sizes. Here σ is 5 pixels, and the truth is the ellipse before blurring.
    The ellipse crosses once whatever the length, so take ``blurred_clip()[:n]`` for a short clip at the same speed.
    """
    times = checked_times(length, shape)
    height, width = shape
    shades = np.linspace((225, 225, 215), (170, 40, 50), 256).round().astype(np.uint8)

    def labels(time: int) -> np.ndarray:
        progress = time / max(length - 1, 1)
        centre = width * (0.15 + 0.7 * progress), height * (0.5 + 0.22 * math.sin(4 * math.pi * progress))
        major = 0.125 * min(shape) * (1 + 0.25 * math.sin(6 * math.pi * progress))
        region, along, across = local_grid(centre, major, 2 * math.pi * progress, shape)
        image = np.zeros(shape, np.uint8)
        image[region.slices] = np.hypot(along, across / 0.65) <= major
        return image

    def frame(time: int) -> np.ndarray:
        return shades.take(cv2.GaussianBlur(labels(time) * np.uint8(255), (0, 0), BLUR_SIGMA), axis=0)

    return Clip("blurred", LazyImages(frame, times), LazyImages(labels, times))


def moving_clip(
    length: int = 60,
    shape: Shape = (240, 320),
    *,
    seed: int = 0,
    objects: int = 1,
    size: float | None = None,
    hue: float = 0.06,
    lookalikes: bool = False,
    speed: float = 1.0,
    pan: float = 0.0,
    noise: float = 2.0,
) -> Clip:
    """Spotted creatures that wander, turn and deform over pebbles, as RGB uint8 frames.

    Args:
        objects: How many. Each has its own colour and keeps to its own part of the frame.
        size: Their mean diameter in pixels; by default 0.3 of the shorter side of that part.
        hue: The first one's colour, from 0 (red) round to 1.
        lookalikes: They share one skin instead, and close in to touch at the middle frame, then part again.
        speed: Scales their wandering and deforming. At 1 they move up to 1% of their part a frame; at 0 they rest.
        pan: The camera's motion to the right, in pixels a frame.
        noise: The deviation of the sensor's noise, in grey levels.
    """
    times = checked_times(length, shape)
    as_number(as_count(objects, "objects"), "objects", 1 + lookalikes, 255)
    rng = np.random.default_rng(seed)
    columns = min(objects, math.ceil(math.sqrt(objects * shape[1] / shape[0])))
    part = np.array([shape[1] / columns, shape[0] / math.ceil(objects / columns)])
    radius = (0.3 * part.min() if size is None else as_number(size, "size", 2)) / 2
    ground = _pebbles(shape, rng)
    skins = [_skin((hue + index / (objects + 1)) % 1, rng) for index in range(1 if lookalikes else objects)]
    creatures = []
    for index in range(objects):
        if lookalikes:
            path = _meeting(index, objects, radius, length, shape)
        else:
            home = part * (np.array([index % columns, index // columns]) + 0.5)
            path = _wandering(home, np.maximum(part / 2 - _REACH * radius - 2, 0), speed, rng)
        creatures.append(_Creature(path, skins[index % len(skins)], radius, speed, rng))
    # Each frame takes its noise from one pool at a random offset, which is far quicker than drawing afresh.
    pool = np.rint(noise * rng.standard_normal(ground.size + _NOISE_OFFSETS, np.float32)).astype(np.int16)

    def labels(time: int) -> np.ndarray:
        image = np.zeros(shape, np.uint8)
        for label in range(objects, 0, -1):
            region, coverage, _ = creatures[label - 1].pose(time, shape)
            image[region.slices][coverage > 0.5] = label
        return image

    def frame(time: int) -> np.ndarray:
        camera = np.array([[1, 0, -pan * time], [0, 1, 0]], float)
        image = cv2.warpAffine(ground, camera, shape[::-1], borderMode=cv2.BORDER_REFLECT) if pan else ground.copy()
        for creature in reversed(creatures):
            creature.draw(time, image)
        offset = np.random.default_rng([seed, time]).integers(_NOISE_OFFSETS)
        return cv2.add(image, pool[offset : offset + image.size].reshape(image.shape), dtype=cv2.CV_8U)

    return Clip(f"moving-{seed}", LazyImages(frame, times), LazyImages(labels, times))


class _Creature:
    """A disc whose rim ripples. Its skin stretches with it."""

    def __init__(
        self, path: Callable[[int], np.ndarray], skin: np.ndarray, radius: float, speed: float, rng: np.random.Generator
    ) -> None:
        self._path, self._skin, self._radius = path, skin, radius
        self._phases = rng.uniform(0, 2 * math.pi, len(_LOBES))
        self._rates = speed * rng.uniform(0.04, 0.1, len(_LOBES)) * rng.choice([-1, 1], len(_LOBES))
        self._spin = speed * rng.uniform(-0.012, 0.012)

    def pose(self, time: int, shape: Shape) -> tuple[Region, np.ndarray, np.ndarray]:
        """The region around it, how much of each pixel there it covers, and their places on the unit disc."""
        region, along, across = local_grid(self._path(time), _REACH * self._radius, self._spin * time, shape)
        angle, rim = np.arctan2(across, along), np.ones_like(along)
        ripples = _LOBES.tolist(), _LOBE_DEPTHS.tolist(), (self._phases + self._rates * time).tolist()
        for lobes, depth, phase in zip(*ripples, strict=True):
            rim += depth * np.cos(lobes * angle + phase)
        rim *= float(self._radius)
        return region, np.clip(rim - np.hypot(along, across) + 0.5, 0, 1), np.dstack([along / rim, across / rim])

    def draw(self, time: int, image: np.ndarray) -> None:
        region, coverage, disc = self.pose(time, image.shape[:2])
        colours = cv2.remap(self._skin, (disc + 1) * (_SKIN_SIZE / 2), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        image[region.slices] = cv2.blendLinear(colours, image[region.slices], coverage, 1 - coverage)


def checked_times(length: int, shape: Shape) -> range:
    check_frame_size((as_count(shape[0], "shape", 16), as_count(shape[1], "shape", 16)), "shape")
    return range(as_count(length, "length", 1))


def local_grid(
    centre: np.ndarray | tuple[float, float], reach: float, angle: float, shape: Shape
) -> tuple[Region, np.ndarray, np.ndarray]:
    """The pixels within ``reach`` of ``centre``, and their coordinates on axes turned by ``angle``."""
    x, y = float(centre[0]), float(centre[1])
    region = Region.around((x, y, 1, 1), shape, reach + 1)
    right = np.arange(region.left, region.right, dtype=np.float32) - x
    down = np.arange(region.top, region.bottom, dtype=np.float32)[:, None] - y
    cos, sin = math.cos(angle), math.sin(angle)
    return region, cos * right + sin * down, cos * down - sin * right


def _wandering(
    home: np.ndarray, room: np.ndarray, speed: float, rng: np.random.Generator
) -> Callable[[int], np.ndarray]:
    rates = speed * rng.uniform(0.8, 1, 2) * (0.025, 0.035) * rng.choice([-1, 1], 2)
    phases = rng.uniform(-0.5, 0.5, 2)  # near the middle of the swing, so that it moves from the first frame
    return lambda time: home + 0.9 * room * np.sin(rates * time + phases)


def _meeting(index: int, count: int, radius: float, length: int, shape: Shape) -> Callable[[int], np.ndarray]:
    """A place on a ring that shrinks until neighbours overlap a little, and grows again, turning slowly."""
    middle = np.array(shape[::-1]) / 2
    closest = (2 - _REACH) * radius / math.sin(math.pi / count)
    farthest = np.clip(middle - _REACH * radius, closest, 3 * closest)

    def place(time: int) -> np.ndarray:
        progress = (time - length // 2) / length
        angle = 2 * math.pi * (index / count + 0.5) + progress
        ring = closest + (farthest - closest) * math.sin(math.pi * progress) ** 2
        return middle + ring * np.array([math.cos(angle), math.sin(angle)])

    return place


def clouds(shape: Shape, cells: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit deviation, with ``cells`` bumps down its height."""
    coarse = rng.standard_normal((cells, max(2, cells * shape[1] // shape[0])), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _pebbles(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    height, width = shape
    image = np.full((height, width, 3), (34, 52, 58), np.uint8)
    typical = max(min(shape) / 26, 3)
    for _ in range(round(0.8 * height * width / typical**2)):
        x, y, angle = rng.uniform(0, (width, height, 180))
        axes = 2 * typical * rng.uniform(0.5, 1.3) * np.array([1, rng.uniform(0.6, 0.9)])
        colour = 255 * np.array(colorsys.hsv_to_rgb(*rng.uniform((0.42, 0.12, 0.36), (0.58, 0.45, 0.6))))
        for scale, light, lift in ((1.12, 0.62, -0.06), (1, 0.92, 0), (0.8, 1, 0.07), (0.5, 1.07, 0.16)):
            outline = (x - lift * typical, y - lift * typical), (scale * axes).tolist(), angle
            cv2.ellipse(image, outline, (light * colour).tolist(), -1, cv2.LINE_AA)
    light = 1 + 0.08 * clouds(shape, 4, rng) + 0.04 * clouds(shape, min(height // 2, 200), rng)
    return cv2.convertScaleAbs(cv2.GaussianBlur(image, (0, 0), typical / 16) * light[:, :, None])


def _skin(hue: float, rng: np.random.Generator) -> np.ndarray:
    """A dome of one hue with pale spots, over the unit disc."""
    shape = _SKIN_SIZE, _SKIN_SIZE
    body, pale = (255 * np.array(colorsys.hsv_to_rgb(hue, *tone)) for tone in ((0.88, 0.95), (0.3, 1)))
    spots = np.clip(4 * clouds(shape, 14, rng) - 2.5, 0, 1)[:, :, None]
    across = np.linspace(-1, 1, _SKIN_SIZE) ** 2
    light = 1 - 0.22 * np.minimum(across + across[:, None], 1) ** 2 + 0.04 * clouds(shape, 40, rng)
    return cv2.convertScaleAbs((body + (pale - body) * spots) * light[:, :, None])
