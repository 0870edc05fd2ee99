"""Dense optical flow, and carrying an image along it."""

from itertools import pairwise
from typing import Any

from gputrack.backends import Backend, Buffer, Device
from gputrack.frame import pixel_type
from gputrack.geometry import Shape
from gputrack.ops.placement import Placement

SMALLEST_SIDE = 16  # halving stops once a side is shorter
WINDOW_RADIUS = 2
ITERATIONS = 5
ROBUSTNESS = 0.01  # how fast strong gradients and large errors lose weight
SMOOTHNESS = 1.0
FINE = 0
MORE = 0


class FlowSolver:
    """Robust pyramidal Lucas-Kanade flow at one shape, solved down to half resolution."""

    def __init__(self, backend: Backend, shape: Shape) -> None:
        shapes = [shape]
        while len(shapes) == 1 or min(shapes[-1]) >= SMALLEST_SIDE:
            shapes.append(((shapes[-1][0] + 1) // 2, (shapes[-1][1] + 1) // 2))
        self._backend, self._still = backend, backend.zeros((2, *shapes[-1]))
        self._pairs, self._flows = ([backend.empty((2, *level)) for level in shapes[1:]] for _ in range(2))
        self._fine = backend.empty((2, 7, *shape))
        scratch = backend.empty((2, 7 * shapes[1][0] * shapes[1][1]))
        self._scratch = [
            [part[: 7 * h * w].reshape((7, h, w)) for part in (scratch[0], scratch[1])] for h, w in shapes[1:]
        ]

    def solve(self, pair: Buffer, flow: Buffer) -> None:
        """Write the ``flow`` that leads from each pixel of the grey plane ``pair[0]`` to its match in ``pair[1]``."""
        kernels, blur, flows = self._backend.flow, self._backend.blur.box, [flow, *self._flows]
        for finer, coarser in pairwise([pair, *self._pairs]):
            kernels.halve(finer, coarser)
        self._backend.copy(self._still, flows[-1])
        for level in reversed(range(len(self._pairs))):
            terms, means = self._scratch[level]
            for _ in range(ITERATIONS + MORE * level):
                kernels.linearise(self._pairs[level], flows[level + 1], ROBUSTNESS, terms)
                blur(terms, WINDOW_RADIUS, means)
                kernels.solve(means, SMOOTHNESS, flows[level + 1])
            kernels.double(flows[level + 1], flows[level])
        for _ in range(FINE):
            terms, means = self._fine
            kernels.linearise(pair, flow, ROBUSTNESS, terms)
            blur(terms, WINDOW_RADIUS, means)
            kernels.solve(means, SMOOTHNESS, flow)


def optical_flow(first: Any, second: Any, *, device: Device = "auto") -> Any:
    """``(2, H, W)`` planes of x and y: ``first`` at a pixel looks like ``second`` at that pixel plus its flow.

    It is robust pyramidal Lucas-Kanade on luminance, and assumes values of 0..255.
    """
    place = Placement(device, first)
    backend, images = place.backend, (place.pixels(first, "first"), place.pixels(second, "second"))
    if (shape := images[0].shape[:2]) != images[1].shape[:2]:
        raise ValueError(f"first and second must have one size, got shapes {shape} and {images[1].shape[:2]}")
    pair, flow = backend.empty((2, *shape)), backend.empty((2, *shape))
    for index, pixels in enumerate(images):
        backend.edges.luminance(backend.upload(pixels, pixel_type(pixels)), 1.0, 0.0, pair[index])
    FlowSolver(backend, shape).solve(pair, flow)
    return place.result(flow)


def warp_by_flow(image: Any, flow: Any, *, device: Device = "auto") -> Any:
    """Sample an ``(H, W)`` mask or image at each pixel plus its flow: bilinear, float32, with replicated borders.

    ``warp_by_flow(last_mask, optical_flow(frame, last_frame))`` carries a mask into the next frame.
    """
    place = Placement(device, image)
    backend, plane, field = place.backend, place.plane(image, "image"), place.array(flow, "flow")
    if field.shape != (2, *plane.shape):
        raise ValueError(f"flow must have shape {(2, *plane.shape)}, got {field.shape}")
    result = backend.empty((1, *plane.shape))
    backend.flow.warp(backend.upload(plane[None]), backend.upload(field), result)
    return place.result(result[0])
