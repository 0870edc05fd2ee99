"""Dense optical flow, and carrying an image along it."""

import math
from itertools import pairwise
from typing import Any

from gputrack.arrays import as_count, as_number
from gputrack.backends import Backend, Buffer, Device
from gputrack.frame import pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

SMALLEST_SIDE = 16  # halving stops once a side is shorter
WINDOW_RADIUS = 2
ITERATIONS, FULL_SIZE_ITERATIONS = 5, 2
ROBUSTNESS = 0.006  # how fast strong gradients and large errors lose weight


class FlowSolver:
    """Robust pyramidal Lucas-Kanade flow at one shape. See ``optical_flow`` for the arguments."""

    def __init__(self, backend: Backend, shape: Shape, finest_level: int, smoothness: float) -> None:
        shapes = [shape]
        while min(shapes[-1]) >= SMALLEST_SIDE:
            shapes.append(((shapes[-1][0] + 1) // 2, (shapes[-1][1] + 1) // 2))
        self._backend, self._smoothness, self._still = backend, smoothness, backend.zeros((2, *shapes[-1]))
        self._pairs, self._flows = ([backend.empty((2, *level)) for level in shapes[1:]] for _ in range(2))
        finest = min(finest_level, len(shapes) - 1)
        scratch = backend.empty((2, 7 * math.prod(shapes[finest])))
        self._scratch = {
            level: [scratch[k][: 7 * h * w].reshape((7, h, w)) for k in (0, 1)]
            for level, (h, w) in enumerate(shapes)
            if level >= finest
        }

    def solve(self, pair: Buffer, flow: Buffer) -> None:
        """Write the ``flow`` that leads from each pixel of the grey plane ``pair[0]`` to its match in ``pair[1]``."""
        kernels, blur = self._backend.flow, self._backend.blur.box
        pairs, flows = [pair, *self._pairs], [flow, *self._flows]
        for finer, coarser in pairwise(pairs):
            kernels.halve(finer, coarser)
        self._backend.copy(self._still, flows[-1])
        for level in reversed(range(len(pairs))):
            if level in self._scratch:
                terms, means = self._scratch[level]
                for _ in range(ITERATIONS if level else FULL_SIZE_ITERATIONS):
                    kernels.linearise(pairs[level], flows[level], ROBUSTNESS, terms)
                    blur(terms, WINDOW_RADIUS, means)
                    kernels.solve(means, self._smoothness, flows[level])
            if level:
                kernels.double(flows[level], flows[level - 1])


def optical_flow(
    first: Any, second: Any, *, finest_level: int = 1, smoothness: float = 8.0, device: Device = "auto"
) -> Any:
    """``(2, H, W)`` planes of x and y: ``first`` at a pixel looks like ``second`` at that pixel plus its flow.

    It is robust pyramidal Lucas-Kanade on luminance, and assumes values of 0..255.

    Args:
        finest_level: The flow is solved down to this many halvings of the image, and enlarged from there.
        smoothness: The pull towards the neighbours' flow, in squared grey levels a pixel. It steadies flat areas.
    """
    place = Placement(device, first)
    backend, images = place.backend, (place.pixels(first, "first"), place.pixels(second, "second"))
    if (shape := images[0].shape[:2]) != images[1].shape[:2]:
        raise ValueError(f"first and second must have one size, got shapes {shape} and {images[1].shape[:2]}")
    pair, flow = backend.empty((2, *shape)), backend.empty((2, *shape))
    for index, pixels in enumerate(images):
        backend.edges.luminance(backend.upload(pixels, pixel_type(pixels)), 1.0, 0.0, pair[index])
    settings = as_count(finest_level, "finest_level"), as_number(smoothness, "smoothness", 0, above=True)
    FlowSolver(backend, shape, *settings).solve(pair, flow)
    return place.result(flow)


def warp_by_flow(image: Any, flow: Any, *, device: Device = "auto") -> Any:
    """Sample an ``(H, W)`` mask or image at each pixel plus its flow: bilinear, float32, with replicated borders.

    ``warp_by_flow(last_mask, optical_flow(frame, last_frame))`` carries a mask into the next frame.
    """
    place = Placement(device, image)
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
