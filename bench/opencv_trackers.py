"""Time OpenCV's CSRT and KCF on one thread. Run by an interpreter that has OpenCV's contrib wheel.

python opencv_trackers.py FRAMES.npy X Y W H
"""

import json
import sys
import time

import cv2
import numpy as np


def follow(tracker, frames, box):
    tracker.init(frames[0], box)
    began = time.perf_counter()
    results = [tracker.update(frame) for frame in frames[1:]]
    seconds = (time.perf_counter() - began) / len(results)
    return {"seconds": seconds, "boxes": [box] + [found if ok else [np.nan] * 4 for ok, found in results]}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    bgr, first = np.ascontiguousarray(np.load(sys.argv[1])[..., ::-1]), [round(float(v)) for v in sys.argv[2:]]
    makers = {"CSRT": cv2.TrackerCSRT_create, "KCF": cv2.TrackerKCF_create}
    json.dump({name: follow(make(), bgr, first) for name, make in makers.items()}, sys.stdout)
