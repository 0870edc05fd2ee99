"""Time OpenCV's CSRT and KCF on one thread. Run by an interpreter that has OpenCV's contrib wheel.

python opencv_trackers.py FRAMES.npy X Y W H
"""

import json
import statistics
import sys
import time

import cv2
import numpy as np

PASSES, WARM_UP_FRAMES = 3, 5


def follow(tracker, frames, box):
    tracker.init(frames[0], box)
    began = time.perf_counter()
    results = [tracker.update(frame) for frame in frames[1:]]
    seconds = (time.perf_counter() - began) / len(results)
    return {"seconds": seconds, "boxes": [box] + [found if ok else [np.nan] * 4 for ok, found in results]}


def timed(make, frames, box):
    """The median of a few passes, after a warm-up."""
    follow(make(), frames[:WARM_UP_FRAMES], box)
    passes = [follow(make(), frames, box) for _ in range(PASSES)]
    return passes[0] | {"seconds": statistics.median(each["seconds"] for each in passes)}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    bgr, first = np.ascontiguousarray(np.load(sys.argv[1])[..., ::-1]), [round(float(v)) for v in sys.argv[2:]]
    makers = {"CSRT": cv2.TrackerCSRT_create, "KCF": cv2.TrackerKCF_create}
    json.dump({name: timed(make, bgr, first) for name, make in makers.items()}, sys.stdout)
