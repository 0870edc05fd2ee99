"""Seeded crowds with exact truth. Their motion is simulated at once, and frames are drawn when read."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gputrack.arrays import as_count, as_number
from gputrack.evaluation.clip import LazyImages
from gputrack.evaluation.crowds import CrowdClip
from gputrack.evaluation.generated import checked_times, clouds, local_grid
from gputrack.evaluation.identity import Points
from gputrack.geometry import Region, Shape

_CYCLE = 60  # frames in which a nucleus doubles its area
_BLEACHED = 0.5  # of the brightness, by the last frame
_TAPER = 0.45  # a swimmer is this much wider at its head, and narrower at its tail


class _Bodies(NamedTuple):
    """One frame's objects."""

    ids: np.ndarray
    places: np.ndarray
    angles: np.ndarray
    half_lengths: np.ndarray
    half_widths: np.ndarray
    contrasts: np.ndarray

    def drawn(self, shape: Shape, taper: float) -> Iterator[tuple[int, Region, np.ndarray, float]]:
        """Each one's id, region, squared distance from its middle (1 on its edge) and contrast."""
        for id_, place, angle, half_length, half_width, contrast in zip(*self, strict=True):
            region, along, across = local_grid(place, half_length + 2, angle, shape)
            along = along / half_length + taper / 4  # so that ``place`` is the centroid
            yield id_, region, along**2 + (across / half_width / (1 + taper * along.clip(-1, 1))) ** 2, contrast


def _clip(
    name: str,
    states: list[_Bodies],
    shape: Shape,
    taper: float,
    develop: Callable[[np.ndarray, int], np.ndarray],
    parents: dict[int, int],
) -> CrowdClip:
    """``develop`` makes a frame from the objects' contrast at each pixel and the frame's number."""

    def labels(time: int) -> np.ndarray:
        image, nearest = np.zeros(shape, np.int32), np.ones(shape, np.float32)
        for id_, region, distance, _ in states[time].drawn(shape, taper):
            image[region.slices][distance < nearest[region.slices]] = id_
            np.minimum(nearest[region.slices], distance, out=nearest[region.slices])
        return image

    def frame(time: int) -> np.ndarray:
        signal = np.zeros(shape, np.float32)
        for _, region, distance, contrast in states[time].drawn(shape, taper):
            body = contrast * (1.1 - 0.25 * distance.clip(0, 1)) * np.clip(0.5 + 2 * (1 - distance), 0, 1)
            np.maximum(signal[region.slices], body, out=signal[region.slices])
        return develop(signal, time)

    times, points = range(len(states)), [Points(state.ids, state.places) for state in states]
    return CrowdClip(name, LazyImages(frame, times), points, LazyImages(labels, times), parents)


def _scattered(count: int, shape: Shape, margin: float, rng: np.random.Generator) -> np.ndarray:
    """Places in different cells of a grid."""
    room = np.array(shape[::-1]) - 2 * margin
    columns = math.ceil(math.sqrt(count * room[0] / room[1]))
    grid = np.array([columns, math.ceil(count / columns)])
    cells = np.column_stack(np.divmod(rng.permutation(grid.prod())[:count], grid[1]))
    return margin + (cells + rng.uniform(0.35, 0.65, (count, 2))) * room / grid


def swimmers(
    length: int = 200, shape: Shape = (360, 480), *, count: int = 12, size: float = 30, seed: int = 0
) -> CrowdClip:
    """Dark fish, about ``size`` pixels long, that cross in an unevenly lit tank. Frames are grey uint8."""
    times, count = checked_times(length, shape), as_count(count, "count", 1)
    size, rng = as_number(size, "size", 4, min(shape) / 3), np.random.default_rng(seed)
    places, middle = _scattered(count, shape, size, rng), np.array(shape[::-1]) / 2
    angles, turning = rng.uniform(0, 2 * math.pi, count), np.zeros(count)
    half_lengths, contrasts = size / 2 * rng.uniform(0.85, 1.15, count), rng.uniform(0.45, 0.6, count)
    speeds, phases = size * rng.uniform(0.06, 0.11, count), rng.uniform(0, 2 * math.pi, count)
    states = []
    for time in times:
        states.append(_Bodies(np.arange(1, count + 1), places, angles, half_lengths, half_lengths / 4, contrasts))
        inwards = np.arctan2(*(middle - places).T[::-1]) - angles
        near_wall = np.clip((np.abs(places - middle) - middle).max(axis=1) / size + 1.7, 0, 1)
        turning = 0.85 * turning + rng.normal(0, 0.025, count)
        angles = angles + turning + 0.3 * near_wall * np.tanh(np.angle(np.exp(1j * inwards)))
        steps = speeds * (1 + 0.4 * np.sin(0.2 * time + phases))
        places = places + steps[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        places = places.clip(0.5 * size, 2 * middle - 0.5 * size)
    tank = 185 + 14 * clouds(shape, 3, rng) + 2 * clouds(shape, shape[0] // 6, rng)

    def develop(signal: np.ndarray, time: int) -> np.ndarray:
        noise = np.random.default_rng([seed, time]).standard_normal(shape, np.float32)
        return (tank * (1 - signal) + 3 * noise).clip(0, 255).astype(np.uint8)

    return _clip(f"swimmers-{seed}", states, shape, _TAPER, develop, {})


def _pushed_apart(places: np.ndarray, radii: np.ndarray, shape: Shape) -> np.ndarray:
    from scipy.spatial import KDTree

    for _ in range(3):
        first, second = KDTree(places).query_pairs(2.1 * radii.max(), output_type="ndarray").T
        apart = places[second] - places[first]
        distances = np.linalg.norm(apart, axis=1) + 1e-9
        pushes = apart * (0.4 * np.maximum(1.05 * (radii[first] + radii[second]) - distances, 0) / distances)[:, None]
        places = places.copy()
        np.add.at(places, first, -pushes)
        np.add.at(places, second, pushes)
    return places.clip(radii[:, None], np.array(shape[::-1]) - 1 - radii[:, None])


def nuclei(
    length: int = 40, shape: Shape = (640, 640), *, count: int = 300, size: float = 14, seed: int = 0
) -> CrowdClip:
    """Fluorescent nuclei, about ``size`` pixels across, that jostle, grow, divide and bleach. Frames are uint16.

    ``count`` is their number at first. It doubles every 60 frames.
    """
    times, count = checked_times(length, shape), as_count(count, "count", 1)
    size, rng = as_number(size, "size", 4, min(shape) / 3), np.random.default_rng(seed)
    ids, places, highest = np.arange(1, count + 1), _scattered(count, shape, size, rng), count
    ages, angles, contrasts = rng.uniform(0, 0.95, count), rng.uniform(0, math.pi, count), rng.uniform(0.7, 1.3, count)
    states = []
    parents: dict[int, int] = {}
    for _ in times:
        radii = size / 2 * 2 ** ((ages - 0.5) / 2)
        places = _pushed_apart(places, radii, shape)
        states.append(_Bodies(ids, places, angles, 1.1 * radii, radii / 1.1, contrasts))
        places, angles = places + rng.normal(0, 0.07 * size, places.shape), angles + rng.normal(0, 0.05, len(ids))
        ages = ages + rng.uniform(0.5, 1.5, len(ids)) / _CYCLE

        stay, ripe = np.flatnonzero(ages < 1), np.flatnonzero(ages >= 1).repeat(2)
        born = highest + 1 + np.arange(len(ripe))
        parents |= dict(zip(born.tolist(), ids[ripe].tolist(), strict=True))
        outwards = np.column_stack([np.cos(angles), np.sin(angles)])[ripe] * np.resize([1, -1], len(ripe))[:, None]
        ids, highest = np.append(ids[stay], born), highest + len(born)
        places = np.vstack([places[stay], places[ripe] + 0.5 * size * outwards])
        ages = np.append(ages[stay], rng.uniform(0, 0.1, len(ripe)))
        angles, contrasts = np.append(angles[stay], angles[ripe] + math.pi / 2), contrasts[np.append(stay, ripe)]
    light = 1 + 0.1 * clouds(shape, 3, rng)

    def develop(signal: np.ndarray, time: int) -> np.ndarray:
        photons = light * (60 + 240 * _BLEACHED ** (time / len(times)) * signal)
        noise = np.random.default_rng([seed, time]).standard_normal(shape, np.float32)
        return (100 + 4 * (photons + np.sqrt(photons) * noise)).clip(0).astype(np.uint16)

    last = set(np.concatenate([state.ids for state in states]).tolist())
    return _clip(f"nuclei-{seed}", states, shape, 0.0, develop, {id_: parents[id_] for id_ in parents.keys() & last})
