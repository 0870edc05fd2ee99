"""The default DGACM's time a frame in this checkout and in another, by turns in one run.

python -m bench.against OTHER_CHECKOUT DATA/masks
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ROUNDS = 3


def serve(clips):
    """For each clip's number that is read, track it and print the seconds a frame and J."""
    import gputrack
    from gputrack.evaluation.datasets import read_dataset
    from gputrack.evaluation.metrics import jaccard

    davis = [clip for clip in read_dataset(clips) if clip.frames[0].shape[0] == 480]
    print(len(davis), flush=True)
    for line in sys.stdin:
        clip, tracker = davis[int(line)].in_memory(), gputrack.DGACM(device="cpu")
        tracker.init(clip.frames[0], mask=clip.masks[0])
        began = time.perf_counter()
        estimates = [tracker.update(frame) for frame in clip.frames[1:]]
        seconds = (time.perf_counter() - began) / len(estimates)
        overlap = np.mean([jaccard(each.mask, mask) for each, mask in zip(estimates, clip.masks[1:], strict=True)])
        print(seconds, overlap, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("clips")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.clips)
    command = [sys.executable, __file__, options.other, options.clips, "--serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    checkouts = {"the other": options.other, "this": Path(__file__).parents[1]}
    servers = [
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(root)}, **pipes) for root in checkouts.values()
    ]
    count = min(int(server.stdout.readline()) for server in servers)

    def ask(server, clip):
        print(clip, file=server.stdin, flush=True)
        return [float(value) for value in server.stdout.readline().split()]

    runs = [[[ask(server, clip) for server in servers] for _ in range(ROUNDS)] for clip in range(count)]
    results = np.median(runs, 1).mean(0)
    for name, server, (seconds, overlap) in zip(checkouts, servers, results, strict=True):
        server.communicate()
        print(f"{name} checkout: {1e3 * seconds:.2f} ms a frame, J {overlap:.3f}")
    return print(f"ratio {results[0, 0] / results[1, 0]:.2f}")


if __name__ == "__main__":
    main()
