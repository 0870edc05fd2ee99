"""Writing generated clips in the layouts of real data sets."""

import numpy as np
from PIL import Image

from gputrack.io.labels import PALETTE


def write_images(folder, images, palette=False):
    folder.mkdir(parents=True)
    for number, pixels in enumerate(images):
        image = Image.fromarray(pixels)
        if palette:
            image.putpalette(PALETTE.tobytes())
        image.save(folder / f"{number}.png")


def write_mask_clip(folder, clip):
    write_images(folder / "frames", clip.frames)
    write_images(folder / "masks", [mask * np.uint8(255) for mask in clip.masks])


def write_box_clip(folder, clip, frames="frames", truth="groundtruth.txt"):
    write_images(folder / frames, clip.frames)
    np.savetxt(folder / truth, np.add(clip.boxes, [1, 1, 0, 0]), "%d", ",")


def write_davis_clip(root, name, clip):
    write_images(root / "JPEGImages" / "480p" / name, clip.frames)
    write_images(root / "Annotations" / "480p" / name, clip.labels, palette=True)
