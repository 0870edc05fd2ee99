"""One object in one image or volume, by an active contour."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from gputrack.arrays import as_array, as_count
from gputrack.backends import Backend, Device, select
from gputrack.frame import Channels, FrameChecker, as_intensity_range
from gputrack.geometry import Region
from gputrack.intensity import guess_intensity_range, rescaled
from gputrack.ops.grids import as_spacing, check_volume_shape
from gputrack.ops.levelset import Flow
from gputrack.results.estimate import Outline
from gputrack.session.marks import Mark
from gputrack.trackers.parts.contours import CONTOUR_MODELS, STEPS_PER_ROUND, ContourModel, evolve_contour, evolve_round
from gputrack.trackers.parts.crop import Crop

MODELS = ("contrast", *CONTOUR_MODELS)
_RIM = 4
_MARGIN, _VOLUME_MARGIN = 16, 8
_ROUNDS_PER_CHECK = 4
_SETTLED = 0.001  # the share of the mask that may still change between checks
_MU = {2: 0.2, 3: 0.12}  # stable at a timestep of 1
_SMOOTHNESS = {2: 1.0, 3: 0.5}  # a ball curves twice as much as a disc


class _Scene(NamedTuple):
    """The part of an image that a contour can reach."""

    shape: tuple[int, ...]
    """Of the whole image."""
    slices: tuple[slice, ...]
    grey: np.ndarray
    start: np.ndarray


def segment(
    image: Any,
    box: Any = None,
    mask: Any = None,
    *,
    model: Literal["contrast"] | ContourModel = "contrast",
    iterations: int = 4000,
    ndim: int = 2,
    spacing: Any = None,
    device: Device = "auto",
    intensity_range: tuple[float, float] | None = None,
    channels: Channels = None,
) -> np.ndarray:
    """Evolve a contour from ``box`` or ``mask`` until it settles, or for ``iterations`` steps. Returns a bool mask.

    ``"contrast"`` keeps what stands out from the mark's surroundings as its middle does, however faint or soft.
    ``"drlse"`` and ``"gac"`` shrink onto the first strong edges. Start those three outside the object.
    ``"chan-vese"`` grows or shrinks to part two mean brightnesses, and needs no sharp edge.

    With ``ndim=3`` the image and the mask are ``(D, H, W)``, and a box is ``(x, y, z, w, h, d)`` in voxels.
    ``spacing`` is ``(dy, dx)`` or ``(dz, dy, dx)``, in any unit.
    """
    if model not in MODELS:
        raise ValueError(f"model must be one of {MODELS}, got {model!r}")
    rounds, backend = -(-as_count(iterations, "iterations", 1) // STEPS_PER_ROUND), select(device)
    steps, limits = as_spacing(spacing, ndim), as_intensity_range(intensity_range)
    steps, is_global = tuple(step / min(steps) for step in steps), model == "chan-vese"
    if ndim == 2:
        scene = _plane_scene(backend, FrameChecker(limits, channels, backend.on_gpu), image, box, mask, is_global)
    elif channels is None:
        scene = _volume_scene(image, _volume_start(np.shape(image), box, mask), limits, is_global)
    else:
        raise ValueError("channels is for planes; with ndim=3, pass one channel as a (D, H, W) volume")
    if scene.start.all():  # there would be no contour to move
        _clear_rim(scene.start)

    if model == "contrast":
        fields = _contrast_contour(backend, scene, steps)
    else:
        fields = evolve_contour(model, backend, scene.grey, scene.start, mu=_MU[ndim], spacing=steps)
    result = np.zeros(scene.shape, bool)
    result[scene.slices] = _settled(islice(fields, rounds), scene.start)
    return result


def _settled(fields: Iterator[np.ndarray], start: np.ndarray) -> np.ndarray:
    checked = start
    for count, phi in enumerate(fields, 1):
        if count % _ROUNDS_PER_CHECK == 0:
            before, checked = checked, phi < 0
            if np.count_nonzero(before != checked) <= _SETTLED * np.count_nonzero(checked):
                break
    return phi < 0


def _contrast_contour(backend: Backend, scene: _Scene, spacing: tuple[float, ...]) -> Iterator[np.ndarray]:
    """It starts where the force changes sign, so the flow only has to smooth that outline."""
    from gputrack.trackers.parts.contrast import object_force  # SciPy and Numba are slow to load

    ndim = len(spacing)
    has_surroundings = not scene.start.all()
    force = object_force(scene.grey, scene.start, spacing) if has_surroundings else np.full_like(scene.grey, -1)
    phi, edge = 2 * force, np.full_like(force, _SMOOTHNESS[ndim])
    while True:
        yield (phi := evolve_round(backend, phi, edge, 1.5 * force, Flow(_MU[ndim], 0.5, 1.5, True, spacing)))


def _clear_rim(start: np.ndarray) -> None:
    for axis, side in enumerate(start.shape):
        if rim := min(_RIM, side // 4):
            along = np.moveaxis(start, axis, 0)
            along[:rim] = along[-rim:] = False


def _plane_scene(backend: Backend, checker: FrameChecker, image: Any, box: Any, mask: Any, is_global: bool) -> _Scene:
    frame = checker(image)
    mark = Mark.checked(box, mask).within(frame.shape)
    region = frame.region if is_global else Region.around(mark.box, frame.shape, margin=_MARGIN)
    grey = backend.empty(region.shape)
    backend.edges.luminance(Crop(backend, frame).load(frame, region), frame.gain, frame.offset, grey)
    start = (mark.outline or Outline.from_box(mark.box, frame.shape)).mask(region)
    return _Scene(frame.shape, region.slices, backend.download(grey), start)


def _volume_scene(image: Any, start: np.ndarray, limits: tuple[float, float] | None, is_global: bool) -> _Scene:
    volume, slices = as_array(image, "image"), []
    for axis in range(3):
        marked = np.flatnonzero(np.moveaxis(start, axis, 0).any((1, 2)))
        near = slice(max(marked[0] - _VOLUME_MARGIN, 0), marked[-1] + 1 + _VOLUME_MARGIN)
        slices.append(slice(None) if is_global else near)
    part = volume[tuple(slices)]
    low, high = limits or guess_intensity_range(part.reshape(-1, part.shape[2], 1))
    return _Scene(volume.shape, tuple(slices), rescaled(part, low, high), start[tuple(slices)])


def _volume_start(shape: tuple[int, ...], box: Any, mask: Any) -> np.ndarray:
    check_volume_shape(shape := tuple(shape), "image")
    if (box is None) == (mask is None):
        raise ValueError(f"give either box= or mask=, got {'neither' if box is None else 'both'}")
    if mask is not None:
        start = as_array(mask, "mask")
        if start.shape != shape:
            raise ValueError(f"mask has shape {start.shape}; it must have the volume's shape {shape}")
        start = start > (0.5 if start.dtype.kind == "f" else 0)
    else:
        values = as_array(box, "box").astype(float)
        if values.shape != (6,) or values[3:].min() <= 0:
            raise ValueError(f"with ndim=3, box must be (x, y, z, w, h, d) with positive sides, got {box!r}")
        corners = np.rint([values[:3], values[:3] + values[3:]]).clip(0, shape[::-1]).astype(int)
        (left, top, front), (right, bottom, back) = corners
        start = np.zeros(shape, bool)
        start[front:back, top:bottom, left:right] = True
    if not start.any():
        raise ValueError(f"{'mask' if box is None else 'box'} marks no voxel of the volume")
    return start
