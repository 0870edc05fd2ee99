"""Score ``segment`` on labelled volumes: ``python -m bench.segmentation DATA [-o PICTURE]``.

Each folder of DATA holds ``volume.tif`` and ``labels.tif``. Every object is started from its box, made too large, in
the volume and in its own largest slice.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage

import gputrack
from gputrack.evaluation.metrics import jaccard
from gputrack.trackers.segmentation import MODELS

SMALLEST_OBJECT = 200  # voxels; smaller ones are slivers at the volume's border


def outline(image, truth, model, slack):
    (slices,) = ndimage.find_objects(truth.astype(int))
    corner, sides = [s.start - slack for s in slices[::-1]], [s.stop - s.start + 2 * slack for s in slices[::-1]]
    return gputrack.segment(image, box=(*corner, *sides), model=model, ndim=image.ndim, device="cpu")


def tile(image, truth, found):
    """A slice with the truth in green and the result in red."""
    picture = cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    picture = cv2.cvtColor(cv2.resize(picture, (180, 180)), cv2.COLOR_GRAY2BGR)
    for mask, colour in ((truth, (0, 255, 0)), (found, (0, 0, 255))):
        large = cv2.resize(mask.astype(np.uint8), (180, 180), interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.drawContours(picture, cv2.findContours(large, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, colour)
    return picture


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, metavar="PICTURE", help="slices of the first model's volumes")
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--slack", type=int, default=5, help="voxels added to each side of a box; default: 5")
    options, tiles = parser.parse_args(), []
    print(
        "| Volume | Objects | Model | Mean J in 3-D | Least | Mean J in a slice | Least | Above 0.75 |\n"
        + "|---" * 8
        + "|"
    )
    for path in sorted(options.data.glob("*/volume.tif")):
        volume, labels = tifffile.imread(path), tifffile.imread(path.with_name("labels.tif"))
        objects = [labels == label for label in np.flatnonzero(np.bincount(labels.ravel()) >= SMALLEST_OBJECT) if label]
        for model in options.models:
            solid, flat = [], []
            for truth in objects:
                z, found = truth.sum((1, 2)).argmax(), outline(volume, truth, model, options.slack)
                solid.append((found & truth).sum() / (found | truth).sum())
                flat.append(jaccard(outline(volume[z], truth[z], model, options.slack), truth[z]))
                if model == options.models[0]:
                    tiles.append(tile(volume[z], truth[z], found[z]))
            scores = " | ".join(f"{summary(each):.2f}" for each in (solid, flat) for summary in (np.mean, np.min))
            print(
                f"| {path.parent.name} | {len(objects)} | {model} | {scores} | {sum(j > 0.75 for j in flat)} |",
                flush=True,
            )
    if options.output and tiles:
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % 8)
        cv2.imwrite(str(options.output), np.vstack([np.hstack(tiles[at : at + 8]) for at in range(0, len(tiles), 8)]))


if __name__ == "__main__":
    main()
