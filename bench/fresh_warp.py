"""Time one way to warp patches in a process of its own, as a user's script would: ``python -m bench.fresh_warp WAY``.

In the suite's long-lived process, the allocator hides the cost of mapping a new result.
"""

import statistics
import sys
import timeit

import cv2
import numpy as np

from gputrack import ops

COUNT, SIZE = 500, (32, 32)


def ways():
    rng = np.random.default_rng(0)
    image = rng.random((480, 854), np.float32)
    affines = np.dstack([rng.normal(2 * np.eye(2), 0.1, (COUNT, 2, 2)), rng.normal(200, 8, (COUNT, 2))])
    options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    out = np.empty((COUNT, *SIZE), np.float32)
    return {
        "new": lambda: ops.warp_patches(image, affines, SIZE, device="cpu"),
        "out": lambda: ops.warp_patches(image, affines, SIZE, out=out, device="cpu"),
        "opencv-new": lambda: [cv2.warpAffine(image, affine, SIZE, **options) for affine in affines],
        "opencv-out": lambda: [
            cv2.warpAffine(image, affine, SIZE, patch, **options) for affine, patch in zip(affines, out, strict=True)
        ],
    }


if __name__ == "__main__":
    call = ways()[sys.argv[1]]
    call()
    print(statistics.median(timeit.repeat(call, number=1, repeat=100)))
