import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from gputrack import MultiTracker, read_frames
from gputrack.arrays import as_array
from gputrack.io import ResultWriter
from gputrack.session.discovery import Finding
from gputrack.session.marks import Mark
from gputrack.session.sampling import LOOK_AHEAD
from gputrack.trackers import base
from gputrack.trackers.catalog import make_tracker
from tests.footage import BrightTracker, square_box, square_mask, squares, write_folder, write_video


def boxes(numbers, row=0):
    return [square_box(t, row) for t in numbers]


def through_one_buffer(frames):
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[...] = frame
        yield buffer


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


SOURCES = {
    "list": lambda frames, _: frames,
    "array": lambda frames, _: np.array(frames),
    "generator": lambda frames, _: through_one_buffer(frames),
    "pil": lambda frames, _: map(Image.fromarray, frames),
    "dlpack": lambda frames, _: [OnlyDLPack(frame) for frame in frames],
    "video": lambda frames, folder: str(write_video(folder / "a.mp4", frames)),
    "folder": lambda frames, folder: write_folder(folder / "a", frames),
}


@pytest.mark.parametrize("start", [0, 21, 29])
@pytest.mark.parametrize("source", SOURCES)
def test_any_source_from_any_start(tmp_path, source, start):
    track = BrightTracker().track(SOURCES[source](squares(30), tmp_path), square_box(start), start=start)
    np.testing.assert_array_equal(track.boxes, boxes(range(30)))


@pytest.mark.parametrize("source", ["list", "generator", "video"])
def test_each_result_carries_its_own_frame(tmp_path, source):
    frames = SOURCES[source](squares(12), tmp_path)
    results = list(MultiTracker(BrightTracker()).stream(frames, [square_box(7)], start=7))
    np.testing.assert_array_equal([r.frame.pixels[:, :, 0] > 128 for r in results], [square_mask(t) for t in range(12)])


def test_a_range_keeps_the_videos_numbers_and_times(tmp_path):
    footage = read_frames(write_video(tmp_path / "a.mp4", squares(30)), 5, 20)
    track = BrightTracker().track(footage, mask=square_mask(10), start=10)
    np.testing.assert_array_equal(track.boxes, boxes(track.frame_numbers))
    np.testing.assert_allclose(track.times, np.arange(5, 20) / 25)
    with pytest.raises(ValueError, match="frame 4 is outside the frames to track, 5 to 19"):
        BrightTracker().track(footage, square_box(4), start=4)


def test_corrections_apply_in_both_directions():
    corrections = {2: square_box(2, 1), 8: square_mask(8, 1)}
    track = BrightTracker().track(squares(10, 2), square_box(5), start=5, corrections=corrections)
    np.testing.assert_array_equal(track.boxes, boxes(range(3), 1) + boxes(range(3, 8)) + boxes([8, 9], 1))
    with pytest.raises(ValueError, match=r"correction for frame 8: box .* outside"):
        BrightTracker().track(squares(10), square_box(0), corrections={8: (500, 0, 5, 5)})
    with pytest.raises(ValueError, match=r"frame 10 .* ends at frame 9"):
        BrightTracker().track(squares(10), square_box(0), corrections={10: square_box(9)})


def test_with_no_hint_a_stream_is_read_only_a_little_ahead(monkeypatch):
    def find(_backend, _seed, frames, at_first):
        np.testing.assert_array_equal([frame.pixels for frame in frames], squares(LOOK_AHEAD))
        assert at_first
        return Finding(0, Mark(np.array(square_box(0), float)), 1.0)

    monkeypatch.setattr(base, "find_moving_object", find)
    np.testing.assert_array_equal(BrightTracker().track(through_one_buffer(squares(60))).boxes, boxes(range(60)))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([], "empty"),
        (iter([]), "empty"),
        (squares(2) + squares(1, shape=(40, 96)), "frame 2 of"),
        (np.zeros((9, 9)), "shape"),
    ],
)
def test_bad_frames_are_named(frames, message):
    with pytest.raises(ValueError, match=message):
        BrightTracker().track(frames, square_box(0))


def test_objects_come_and_go():
    changes = {"corrections": {3: {9: square_box(3, 1)}}, "removals": {6: [4]}}
    tracks = MultiTracker(BrightTracker()).track(squares(9, 2), labels=square_mask(0) * 4, **changes)
    assert list(tracks) == [4, 9]
    assert (tracks[4].found.tolist(), tracks[9].found.tolist()) == ([True] * 6 + [False] * 3, [False] * 3 + [True] * 6)
    np.testing.assert_array_equal(tracks[9].boxes[3:], boxes(range(3, 9), 1))
    with pytest.raises(ValueError, match="cannot remove object 2"):
        MultiTracker(BrightTracker()).track(squares(9), [square_box(0)], removals={3: [2]})


def test_live_ids_are_stable_and_never_reused():
    frames, multi = squares(4, 2), MultiTracker(BrightTracker())
    assert list(multi.init(frames[0], [square_box(0), square_box(0, 1)])) == [1, 2]
    multi.remove(2)
    assert list(multi.update(frames[1])) == [1]
    assert multi.update(frames[2], masks=[square_mask(2, 1)])[3].box.tolist() == list(square_box(2, 1))
    assert multi.ids == [1, 3]
    with pytest.raises(ValueError, match="no object 2"):
        multi.remove(2)
    with pytest.raises(ValueError, match="marked twice"):
        multi.update(frames[3], boxes={1: square_box(3)}, masks={1: square_mask(3)})


def test_an_interrupted_backward_pass_gives_out_its_finished_frames():
    calls, numbers = iter(range(4)), []

    def on_frame():
        if next(calls) == 3:
            raise KeyboardInterrupt

    results = MultiTracker(BrightTracker()).stream(squares(12), [square_box(9)], start=9, on_frame=on_frame)
    with pytest.raises(KeyboardInterrupt):
        numbers.extend(result.number for result in results)
    assert numbers == [6, 7, 8]


def test_memory_stays_flat(tmp_path):
    frames, held = squares(70), {}
    results = MultiTracker(BrightTracker()).stream((frames[t % 70] for t in range(900)), [square_box(0)])
    tracemalloc.start()
    with ResultWriter(tmp_path, "csv,mot,overlay") as writer:
        for result in results:
            writer.write(result)
            if result.number in (199, 899):
                held[result.number] = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held[899] - held[199] < 200_000  # the frames would be 10 MB, and their estimates 700 kB


@pytest.mark.parametrize("name", ["dgacm", "box", "mivt"])
def test_trackers_in_threads_do_not_disturb_each_other(name):
    def follow(row):
        return make_tracker(name, device="cpu").track(squares(8, 2), mask=square_mask(0, row)).boxes

    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(follow, [0, 1, 0, 1])), [follow(0), follow(1)] * 2)


def test_torch_frames_pass_with_no_copy():
    torch = pytest.importorskip("torch")
    video = torch.from_numpy(np.array(squares(6))).permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
    assert np.shares_memory(as_array(video[0], "frame"), video.numpy())
    track = BrightTracker().track(video, mask=torch.from_numpy(square_mask(3)), start=3)
    np.testing.assert_array_equal(track.boxes, boxes(range(6)))


def test_importing_loads_no_heavy_library():
    heavy = {"av", "PIL", "tifffile", "matplotlib", "distributed", "numba"}
    subprocess.run(
        [sys.executable, "-c", f"import sys, gputrack.cli; assert not {heavy} & set(sys.modules)"], check=True
    )
