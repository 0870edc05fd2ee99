"""Dense optical flow, and carrying an image along it."""

from itertools import pairwise
from typing import Any, NamedTuple

from gputrack.arrays import as_count, as_number
from gputrack.backends import Backend, Buffer, Device
from gputrack.frame import pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

SMALLEST_SIDE = 16  # halving stops once a side is shorter
ITERATIONS, FULL_SIZE_ITERATIONS = 5, 2
_LARGEST = 1e9  # the solver takes fourth powers of gradients


class FlowSolver:
    """Robust pyramidal Lucas-Kanade flow for up to ``objects`` pairs of one shape. See ``optical_flow``."""

    def __init__(self, backend: Backend, objects: int, shape: Shape, finest_level: int, smoothness: float) -> None:
        shapes = [shape]
        while min(shapes[-1]) >= SMALLEST_SIDE:
            shapes.append(_halved(shapes[-1]))
        self._backend, self._smoothness, self._finest = backend, smoothness, min(finest_level, len(shapes) - 1)
        self._still = backend.zeros((objects, 2, *_halved(shapes[-1])))
        self._coarser = [
            _Level(*(backend.empty((objects, *planes, *level)) for planes in ((), (), (2,)))) for level in shapes[1:]
        ]

    def solve(self, first: Buffer, second: Buffer, flow: Buffer) -> None:
        """Write the ``(N, 2, H, W)`` flow that leads from each pixel of ``first``, ``(N, H, W)``, to its match."""
        kernels, levels, coarse = self._backend.flow, [_Level(first, second, flow), *self._coarser], self._still
        if (count := len(first)) < len(coarse):
            levels, coarse = [_Level(*(part[:count] for part in level)) for level in levels], coarse[:count]
        for finer, coarser in pairwise(levels):
            kernels.halve(finer.first, finer.second, coarser.first, coarser.second)
        for depth, level in reversed(list(enumerate(levels))):
            iterations = 0 if depth < self._finest else ITERATIONS if depth else FULL_SIZE_ITERATIONS
            kernels.solve_level(level.first, level.second, coarse, iterations, self._smoothness, level.flow)
            coarse = level.flow


class _Level(NamedTuple):
    first: Buffer
    second: Buffer
    flow: Buffer


def _halved(shape: Shape) -> Shape:
    return (shape[0] + 1) // 2, (shape[1] + 1) // 2


def optical_flow(
    first: Any, second: Any, *, finest_level: int = 1, smoothness: float = 8.0, device: Device = "auto"
) -> Any:
    """``(2, H, W)`` planes of x and y: ``first`` at a pixel looks like ``second`` at that pixel plus its flow.

    It is robust pyramidal Lucas-Kanade on luminance, and assumes values of 0..255.

    Args:
        finest_level: The flow is solved down to this many halvings of the image, and enlarged from there.
        smoothness: The pull towards the neighbours' flow, in squared grey levels a pixel. It steadies flat areas.
    """
    with Placement(device, first, _LARGEST) as place:
        backend, images = place.backend, (place.pixels(first, "first"), place.pixels(second, "second"))
        if (shape := images[0].shape[:2]) != images[1].shape[:2]:
            raise ValueError(f"first and second must have one size, got shapes {shape} and {images[1].shape[:2]}")
        pair, flow = backend.empty((2, *shape)), backend.empty((1, 2, *shape))
        for index, pixels in enumerate(images):
            backend.edges.luminance(backend.upload(pixels, pixel_type(pixels)), 1.0, 0.0, pair[index])
        settings = as_count(finest_level, "finest_level"), as_number(smoothness, "smoothness", 0, above=True)
        backend.run(_solve_pair, [pair], flow, *settings)
        return place.result(flow[0], "the flow overflowed float32; scale first and second to 0..255")


def _solve_pair(backend: Backend, pair: Buffer, flow: Buffer, finest_level: int, smoothness: float) -> None:
    _, height, width = pair.shape
    FlowSolver(backend, 1, (height, width), finest_level, smoothness).solve(pair[:1], pair[1:], flow)


def warp_by_flow(image: Any, flow: Any, *, device: Device = "auto") -> Any:
    """Sample an ``(H, W)`` mask or image at each pixel plus its flow: bilinear, float32, with replicated borders.

    ``warp_by_flow(last_mask, optical_flow(frame, last_frame))`` carries a mask into the next frame.
    """
    with Placement(device, image) as place:
        backend, plane, field = (
            place.backend,
            place.plane(image, "image", scan=False),
            place.array(flow, "flow", scan=False),
        )
        if field.shape != (2, *plane.shape):
            raise ValueError(f"flow must have shape {(2, *plane.shape)}, got {field.shape}")
        result = backend.empty((1, *plane.shape))
        backend.flow.warp(backend.upload(plane[None]), backend.upload(field), result)
        return place.result(result[0], "image or flow holds NaN or infinity")
