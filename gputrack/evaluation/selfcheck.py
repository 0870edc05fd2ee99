"""Every public operation and tracker on one device, compared with the CPU."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gputrack import ops
from gputrack.arrays import as_array
from gputrack.backends import Backend, Device, select
from gputrack.backends.layouts import GLANCE_BANDS, GLANCE_CELLS
from gputrack.evaluation.alterations import painted_over
from gputrack.evaluation.clip import Clip
from gputrack.evaluation.discs import discs_clip
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.catalog import TRACKERS, make_tracker
from gputrack.trackers.crowd_tracker import CrowdTracker
from gputrack.trackers.multi import MultiTracker

ARRAY_LIMIT = 1e-3
"""Of the largest value. Devices round and sum differently."""
TRACK_LIMIT = 0.1
"""Of 1 − J between the two tracks. Rounding can pick another particle, or move an outline by a pixel."""


class Finding(NamedTuple):
    name: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':6} {self.name}: {self.detail}"


def compare_with_cpu(device: Device) -> Iterator[Finding]:
    """A finding for each operation and tracker. One that raises is a failure, and the rest still run."""
    backends = select(device), select("cpu")
    for name, operation in operations().items():
        yield _finding(f"ops.{name}", partial(_array_difference, operation, *backends), ARRAY_LIMIT)
    for name, kernel in kernels().items():
        yield _finding(f"the {name} kernel", partial(_array_difference, kernel, *backends), ARRAY_LIMIT)
    for name, run in trackers().items():
        yield _finding(name, partial(_track_difference, run, *backends), TRACK_LIMIT)


def operations() -> dict[str, Callable[[Backend], list[Any]]]:
    """For each name in ``gputrack.ops``, a function that gives its results on a back end."""
    clip, rng = _clip(), np.random.default_rng(0)
    image, mask = clip.frames[0], clip.masks[0]
    boxes = rng.uniform((-5, -5, 3, 3), (60, 40, 40, 40), (37, 4))
    rows = (rng.standard_normal((70, 45)) * 0.8 ** np.arange(45)).astype(np.float32)
    histograms = rng.dirichlet(np.ones(30), 37)
    y, x = np.indices(mask.shape)
    phi, weight = np.hypot(x - 9.3, y - 20.6) - 17, image[:, :, 0] / 100

    def on_images(operation: Callable[..., Any], *arguments: Any) -> Callable[[Backend], list[Any]]:
        """Kernels are compiled for each pixel type. The last image is a strided array in the device's own memory."""

        def run(device: Backend) -> list[Any]:
            resident = device.export(device.upload(image, np.uint8))[:, 1:]
            images = image, image[:, :, 1] * np.uint16(257), image.astype(np.float32), resident
            return [operation(each, *arguments, device=device) for each in images]

        return run

    def level_set(device: Backend) -> list[Any]:
        evolve = partial(ops.evolve_level_set, phi, weight, 0.5, iterations=11, mu=0.2, timestep=0.5, device=device)
        # The band's width differs by device, so only values near the contour are comparable.
        planes = [evolve(), evolve(narrow_band=True).clip(-1, 1), evolve(iterations=40, tolerance=1e-6)]
        ball = np.hypot(phi + 17, np.arange(19)[:, None, None] - 8.4)[:, :33, :35] - 11
        grid: dict[str, Any] = {"ndim": 3, "spacing": (2, 1, 1)}
        g = ops.edge_indicator(ball, device=device, **grid)
        evolve = partial(ops.evolve_level_set, ball, g, 0.5, iterations=3, mu=0.2, timestep=0.5, device=device, **grid)
        return [*planes, g, evolve(), evolve(narrow_band=True).clip(-1, 1)]

    def svd(device: Backend) -> list[Any]:
        model = ops.IncrementalSVD(5, 0.95, device=device).partial_fit(rows[:9]).partial_fit(rows[9:14])
        return [model.singular_values_, model.mean_, model.reconstruction_error(rows)]

    def hashed_svm(device: Backend) -> list[Any]:
        model, colours = ops.HashedSVM([{0: 16, 1: 16}, {2: 32}], device=device), image.reshape(-1, 3)
        return [model.partial_fit(colours, mask.ravel()).decision_function(colours)]

    return {
        "HashedSVM": hashed_svm,
        "IncrementalSVD": svd,
        "LinearSVM": lambda device: [ops.LinearSVM(device=device).fit(rows, rows[:, 0] > 0).decision_function(rows)],
        "bhattacharyya_weights": lambda device: [ops.bhattacharyya_weights(histograms, histograms[0], device=device)],
        "block_histograms": on_images(ops.block_histograms, 5, 9),
        "color_histograms": on_images(ops.color_histograms, boxes),
        "convex_contour": lambda device: [ops.convex_contour(weight - 1.3, device=device)],
        "dilate": lambda device: [ops.dilate(each, 4, device=device) for each in (mask, weight)],
        "distance_to_mask": lambda device: [ops.distance_to_mask(mask, device=device)],
        "edge_indicator": on_images(ops.edge_indicator),
        "erode": lambda device: [ops.erode(each, 2, device=device) for each in (mask, weight)],
        "evolve_level_set": level_set,
        "lbp_histograms": on_images(ops.lbp_histograms, boxes),
        "optical_flow": lambda device: [ops.optical_flow(image, clip.frames[1], device=device)],
        "resample_window": on_images(ops.resample_window, (-3.5, 4.2, 70, 20), (33, 29)),
        "warp_by_flow": lambda device: [ops.warp_by_flow(weight, 3 * np.sin([x / 9, y / 7]), device=device)],
        "warp_patches": on_images(ops.warp_patches, rng.uniform(-1, (2, 2, 60), (5, 2, 3)), (13, 17)),
    }


def trackers() -> dict[str, Callable[[Backend], np.ndarray]]:
    """For each tracker and way to start it, a function that gives its masks on a back end."""
    clip = _clip()

    def run(name: str, preset: str | None, clip: Clip, hint: dict[str, Any], device: Backend) -> np.ndarray:
        return np.asarray(make_tracker(name, preset=preset, device=device).track(clip.frames, **hint).masks)

    def crowd(look: Any, boxes: Any, divisions: bool, device: Backend) -> np.ndarray:
        frames = [np.roll(look, time // 4, axis=1) for time in range(5)]
        return (
            np.asarray(
                CrowdTracker(divisions=divisions, arena=(0, 0, 71, 40), device=device).track(frames, boxes).labels
            )
            > 0
        )

    rows, columns = np.indices((40, 72))
    radii = np.hypot(rows - 20, columns % 24 - 12)
    discs, rings = (
        np.uint8(40 + 150 * (radii < 8)),
        np.uint8(128 + 50 * (abs(radii - 9) < 1) - 50 * (abs(radii - 7) < 1)),
    )
    box, mask = {"box": clip.boxes[0]}, {"mask": clip.masks[0]}
    return {f"{name} from a box": partial(run, name, None, clip[:3], box) for name in TRACKERS} | {
        "dgacm, several objects": _several_objects,
        "dgacm from nothing": partial(run, "dgacm", None, clip, {}),
        "dgacm, lost and found": partial(run, "dgacm", None, painted_over(clip, 3, 2), mask),
        "dgacm, paper preset": partial(run, "dgacm", "paper", clip[:3], mask),
        "crowd by contrast": partial(crowd, discs, None, True),
        "crowd by rims": partial(crowd, rings, [(4, 12, 17, 17)], False),
    }


def kernels() -> dict[str, Callable[[Backend], list[Any]]]:
    """Those that no operation, and no tracker with frames on the host, is sure to reach."""
    return {"blur": _blurred, "glance": _glanced}


def _blurred(device: Backend) -> list[Any]:
    planes = device.upload(_clip().frames[0].transpose(2, 0, 1))
    device.blur.box(planes, 3, result := device.empty(planes.shape))
    return [device.download(result)]


def _glanced(device: Backend) -> list[Any]:
    bands, cells = device.empty(GLANCE_BANDS), device.empty((GLANCE_CELLS**2, 4))
    device.glance.summarise(device.upload(_clip().frames[0][::3, ::3], np.uint8), bands, cells)
    return [device.download(bands), device.download(cells)]


def _several_objects(device: Backend) -> np.ndarray:
    clip = discs_clip(3, (70, 140), 2, size=(20, 45))
    tracks = MultiTracker(device=device).track(clip.frames, masks=[clip.following(id_).masks[0] for id_ in (1, 2)])
    return np.stack([track.masks for track in tracks.values()], 1)


@cache
def _clip() -> Clip:
    return moving_clip(7, (75, 101), size=32, speed=2).in_memory()


def _array_difference(operation: Callable[[Backend], list[Any]], device: Backend, cpu: Backend) -> float:
    pairs = zip(operation(device), operation(cpu), strict=True)
    arrays = [(as_array(ours, "the result").astype(float), np.asarray(theirs, float)) for ours, theirs in pairs]
    return np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in arrays])


def _track_difference(run: Callable[[Backend], np.ndarray], device: Backend, cpu: Backend) -> float:
    ours, theirs = run(device)[1:], run(cpu)[1:]
    if not theirs.any():
        raise ValueError("the CPU lost the target, which leaves nothing to compare")
    return 1 - jaccard(ours, theirs)


def _finding(name: str, difference: Callable[[], float], limit: float) -> Finding:
    try:
        value = difference()
    except Exception as error:  # a driver or compiler can raise anything
        return Finding(name, False, f"{type(error).__name__}: {error}")
    return Finding(name, bool(value <= limit), f"differs by {value:.1g} (limit {limit:g})")
