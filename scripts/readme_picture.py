"""Make the README's moving picture from generated clips: ``python scripts/readme_picture.py docs/demo.webp``."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import gputrack
from gputrack import ops
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.frame import FrameChecker
from gputrack.io.drawing import Trails, draw_objects, to_rgb8, write_words
from gputrack.results.objects import FrameObjects

LENGTH, SHAPE = 72, (300, 300)
MILLISECONDS_A_FRAME = 60
GAP = np.full((SHAPE[0], 6, 3), 255, np.uint8)
CONTOUR_COLOUR = (255, 200, 0)


def overlays(frames: list[np.ndarray], tracks: gputrack.Tracks) -> Iterator[np.ndarray]:
    """The frames as ``overlay.mp4`` shows them."""
    check, trails = FrameChecker(), Trails()
    for frame, result in zip(frames, tracks.results(), strict=True):
        picture, objects = to_rgb8(check(frame)), FrameObjects(result.estimates, SHAPE)
        trails.add(objects)
        trails.draw(picture, len(objects))
        draw_objects(picture, objects)
        yield picture


def one_object() -> Iterator[np.ndarray]:
    clip = moving_clip(LENGTH, SHAPE, hue=0.58, noise=0)  # blue, so that the red overlay shows
    frames = list(clip.frames)
    return overlays(frames, gputrack.MultiTracker(device="cpu").track(frames, boxes=[clip.boxes[0]]))


def a_crowd() -> Iterator[np.ndarray]:
    frames = list(swimmers(LENGTH, SHAPE, count=10).frames)
    return overlays(frames, gputrack.CrowdTracker(device="cpu").track(frames))


def a_level_set() -> Iterator[np.ndarray]:
    """One contour that shrinks from the border, and splits round each nucleus."""
    image = nuclei(1, SHAPE, count=9, size=44).frames[0]
    backdrop = to_rgb8(FrameChecker()(image / image.max()))
    g = ops.edge_indicator(backdrop, sigma=2, device="cpu")
    phi = np.pad(np.full(np.subtract(SHAPE, 8), -2.0), 4, constant_values=2.0)
    for _ in range(LENGTH):
        inside, picture = phi < 0, backdrop.copy()
        picture[inside & ~ops.erode(inside, 2, device="cpu")] = CONTOUR_COLOUR
        yield picture
        phi = ops.evolve_level_set(phi, 3 * g, 1.5 * g, iterations=14, mu=0.2, timestep=1, device="cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the animated WebP to write")
    output = parser.parse_args().output

    strips = []
    for left, middle, right in zip(one_object(), a_crowd(), a_level_set(), strict=True):
        write_words(left, "One object, from a box")
        write_words(middle, "A crowd, with no marks")
        write_words(right, "A kernel: the level set")
        strips.append(Image.fromarray(np.hstack([left, GAP, middle, GAP, right])))
    strips[0].save(
        output, "WEBP", save_all=True, append_images=strips[1:], duration=MILLISECONDS_A_FRAME, loop=0, quality=50
    )


if __name__ == "__main__":
    main()
