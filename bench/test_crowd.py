"""Times are for a frame, from decoded frames, with the study of the footage included."""

import importlib
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

import gputrack
from gputrack.evaluation.crowds import CrowdClip, score_crowd
from gputrack.evaluation.generated_crowds import nuclei, swimmers
from gputrack.evaluation.identity import Hits, Identities, Points

FULL_HD = (1080, 1920)


@cache
def particles(count):
    """Small swimmers in 1080p: the same frames whatever their number."""
    return np.array(swimmers(100, FULL_HD, count=count, size=14).frames)


def per_frame(race, tracker, frames):
    return race.time(lambda: sum(1 for _ in tracker.stream(frames, with_frames=False))) / len(frames)


def test_fish_against_background_subtraction(race, request):
    folder = request.config.getoption("--clips")
    if folder and (video := Path(folder, "crowds/fish8/video.avi")).exists():
        frames, note = [frame[:, :, 1].copy() for frame in gputrack.read_frames(video)], "fish8"
    else:
        frames, note = list(swimmers(300, (938, 1160), count=8, size=60).frames), "generated"
    tracker = gputrack.CrowdTracker(count=8, device=race.device)
    assert np.mean([track.found.mean() for track in tracker.track(frames).values()]) > 0.99

    def mog2():
        model = cv2.createBackgroundSubtractorMOG2()
        for frame in islice(frames, 40):
            cv2.connectedComponentsWithStats(model.apply(frame))

    race.report(per_frame(race, tracker, frames), {"MOG2 and components": race.time_peer(mog2) / 40}, 10, note)


def test_2000_objects_against_20(race):
    tracker, few = gputrack.CrowdTracker(device=race.device), particles(20)
    seconds = race.time_peer(lambda: sum(1 for _ in tracker.stream(few, with_frames=False))) / len(few)
    race.report(per_frame(race, tracker, particles(2000)), {"20 objects": seconds}, 0.5)


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # trackpy's own use of pandas
@pytest.mark.parametrize("count", [1000, 2000])
def test_many_objects_against_trackpy(race, count):
    frames, tracker = particles(count), gputrack.CrowdTracker(device=race.device)
    assert len(next(tracker.stream(frames)).estimates) == pytest.approx(count, rel=0.02)

    def locate_and_link():
        trackpy = importlib.import_module("trackpy")
        trackpy.quiet()
        trackpy.link(trackpy.batch(255 - frames[:4], 13, minmass=800, processes=1), 6, memory=3)

    seconds = race.time_peer(locate_and_link)
    race.report(per_frame(race, tracker, frames), {"trackpy": seconds and seconds / 4}, 10)


def test_link_against_laptrack(race):
    """laptrack is timed from label images too, as its manual does it, with cut-offs set for this clip."""
    clip = nuclei(count=600)
    labels, linked = np.array(clip.labels, np.uint16), []

    def laptrack():
        model = importlib.import_module("laptrack").LapTrack(
            cutoff=10**2, splitting_cutoff=14**2, gap_closing_cutoff=False
        )
        measure = importlib.import_module("skimage.measure").regionprops_table
        pandas = importlib.import_module("pandas")
        tables = [
            pandas.DataFrame(measure(image, properties=["centroid"])).assign(frame=t) for t, image in enumerate(labels)
        ]
        linked[:] = [model.predict_dataframe(pandas.concat(tables), ["centroid-1", "centroid-0"])[0]]

    ours = score_crowd(gputrack.link(labels, divisions=True, device=race.device), CrowdClip("", None, clip.points), 5)
    seconds, note = race.time_peer(laptrack), f"IDF1 {ours['IDF1']:.3f}"
    if linked:
        rows = [linked[0][linked[0]["frame"] == time] for time in range(len(labels))]
        points = (Points(row["track_id"].to_numpy(), row[["centroid-1", "centroid-0"]].to_numpy()) for row in rows)
        theirs = Identities.of(Hits.of_points(*pair, 5) for pair in zip(clip.points, points, strict=True)).idf1
        assert ours["IDF1"] >= theirs
        note += f" against {theirs:.3f}"
    ours_seconds = race.time(lambda: gputrack.link(labels, divisions=True, device=race.device))
    race.report(ours_seconds / len(labels), {"laptrack": seconds and seconds / len(labels)}, 10, note)
