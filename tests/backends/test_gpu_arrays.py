"""Users' CuPy arrays and PyTorch tensors, on either of two GPUs and on any stream, through the stand-ins."""

import gc
import pickle

import numpy as np
import pytest

import gputrack
from gputrack import ops
from gputrack.arrays import as_array
from gputrack.backends.cuda import replays
from gputrack.evaluation import alterations
from gputrack.evaluation.generated import moving_clip
from gputrack.evaluation.metrics import jaccard
from gputrack.frame import Frame
from gputrack.io import OverlayWriter, read_frames
from gputrack.trackers.catalog import make_tracker
from tests.emulator import emulated_gpu, stand_in
from tests.emulator.stand_in import Tensor

CLIP = moving_clip(10, (50, 61), size=20, speed=2).in_memory()
IMAGE, BOXES = CLIP.frames[0].astype(np.float64), [(3, 4, 20, 9), (30, 9, 12, 30)]
PLANE, ROWS = IMAGE[:, :, 0] / 100, np.random.default_rng(0).normal(size=(40, 6))
OPERATIONS = {
    "HashedSVM": lambda put, on: (
        ops.HashedSVM([{0: 1, 1: 1}], device=on).partial_fit(put(ROWS), put(ROWS[:, 0])).decision_function(put(ROWS))
    ),
    "IncrementalSVD": lambda put, on: (
        ops.IncrementalSVD(2, device=on).partial_fit(put(ROWS)).reconstruction_error(put(ROWS))
    ),
    "LinearSVM": lambda put, on: ops.LinearSVM(device=on).fit(put(ROWS), put(ROWS[:, 0] > 0)).predict(put(ROWS)),
    "bhattacharyya_weights": lambda put, on: ops.bhattacharyya_weights(put(ROWS**2), put(ROWS[0] ** 2), 0.1, device=on),
    "block_histograms": lambda put, on: ops.block_histograms(put(IMAGE), 5, 9, device=on),
    "color_histograms": lambda put, on: ops.color_histograms(put(IMAGE), put(BOXES), device=on),
    "convex_contour": lambda put, on: ops.convex_contour(put(PLANE - 1), put(PLANE), device=on),
    "dilate": lambda put, on: ops.dilate(put(PLANE > 1), 2, device=on),
    "distance_to_mask": lambda put, on: ops.distance_to_mask(put(PLANE > 1), device=on),
    "edge_indicator": lambda put, on: ops.edge_indicator(put(IMAGE), device=on),
    "erode": lambda put, on: ops.erode(put(PLANE), 2, device=on),
    "evolve_level_set": lambda put, on: ops.evolve_level_set(
        put(PLANE - 1), put(PLANE), 0.5, iterations=2, mu=0.2, timestep=0.1, device=on
    ),
    "lbp_histograms": lambda put, on: ops.lbp_histograms(put(IMAGE), put(BOXES), device=on),
    "optical_flow": lambda put, on: ops.optical_flow(put(IMAGE), put(CLIP.frames[1]), device=on),
    "resample_window": lambda put, on: ops.resample_window(put(IMAGE), put(BOXES[0]), (5, 7), device=on),
    "warp_by_flow": lambda put, on: ops.warp_by_flow(put(PLANE), put([PLANE, PLANE]), device=on),
    "warp_patches": lambda put, on: ops.warp_patches(put(IMAGE), put([np.eye(2, 3)]), (4, 5), device=on),
}


def on_gpu(index):
    def put(values):
        with stand_in.Device(index):
            return stand_in.asarray(values)

    return put


def test_the_stand_in_has_the_traps_of_the_real_ones(cupy):
    array, stream = on_gpu(1)(PLANE), cupy.cuda.Stream()
    with pytest.raises(AssertionError, match="GPU 1 is used while GPU 0 is current"):
        array.min()
    with pytest.raises(BufferError):
        np.from_dlpack(Tensor(PLANE, 0), device="cpu")
    stream.use()
    cupy.asarray(PLANE)[:, ::2].get()
    assert cupy.cuda.get_current_stream() is not stream


def test_every_operation_is_listed():
    assert sorted(OPERATIONS) == sorted(ops.__all__)


@pytest.mark.parametrize("device", ["cuda:1", "cuda:0", "cpu"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_takes_arrays_from_a_gpu_that_is_not_current(cupy, name, device):
    (stream := cupy.cuda.Stream()).use()
    result = OPERATIONS[name](on_gpu(1), device)
    assert result.device.id == 1 and cupy.cuda.get_current_stream() is stream
    np.testing.assert_allclose(as_array(result, "it"), OPERATIONS[name](np.array, "cpu"), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("put", [on_gpu(1), lambda values: Tensor(values, 1)], ids=["cupy", "torch"])
@pytest.mark.parametrize("name", ["dgacm", "paper", "box", "mivt"])
def test_a_tracker_takes_frames_and_marks_from_a_gpu_that_is_not_current(cupy, name, put):
    def make(device):
        options = {"particles": 30, "cues": ["grey", lambda rgb: rgb[:, :, 0] ** 2]} if name == "mivt" else {}
        options |= {"preset": "paper", "iterations": 8} if name == "paper" else {}
        return make_tracker(name.replace("paper", "dgacm"), device=device, channels=(0, 1, 2), **options)

    frames = [frame / 255 for frame in CLIP.frames[:3]]
    box, corrections = tuple(map(put, CLIP.boxes[0])), {2: put(CLIP.masks[2])}
    track = make("cuda:1").track(map(put, frames), box=box, corrections=corrections)
    expected = make(emulated_gpu()).track(frames, box=CLIP.boxes[0], corrections={2: CLIP.masks[2]})
    np.testing.assert_allclose(track.boxes, expected.boxes, atol=0.01)


@pytest.mark.parametrize("put", [on_gpu(1), lambda values: Tensor(values, 1)], ids=["cupy", "torch"])
def test_the_cpu_and_the_overlay_download_from_any_gpu(cupy, put, tmp_path):
    track = gputrack.DGACM(device="cpu").track(map(put, CLIP.frames[:3]), mask=put(CLIP.masks[0]))
    assert jaccard(track.masks[2], CLIP.masks[2]) > 0.8
    with OverlayWriter(tmp_path / "a.mp4") as overlay:
        overlay.write(Frame(on_gpu(1)(CLIP.frames[0])[:, :60]), {})
    assert abs(next(read_frames(tmp_path / "a.mp4")) - IMAGE[:, :60]).mean() < 10


def test_frames_are_read_on_the_stream_that_the_caller_uses(cupy):
    (stream := cupy.cuda.Stream()).use()
    tracker, frame = gputrack.DGACM(device="cuda"), cupy.asarray(np.zeros_like(CLIP.frames[0]))
    for index, pixels in enumerate(CLIP.frames[:3]):
        stream.add(lambda pixels=pixels: np.copyto(frame.values, pixels))
        estimate = tracker.update(frame) if index else tracker.init(frame, mask=CLIP.masks[0])
    assert cupy.cuda.get_current_stream() is stream and jaccard(estimate.mask, CLIP.masks[2]) > 0.8


def test_frames_on_a_gpu_stay_there_and_cost_one_wait_and_no_memory(cupy):
    frames, tracker = [cupy.asarray(frame) for frame in CLIP.frames], gputrack.MultiTracker(device="cuda")
    tracker.init(frames[0], masks=[CLIP.masks[0]])
    tracker.update(frames[1])
    stand_in.calls.clear()
    for frame in frames[2:]:
        estimates = tracker.update(frame)
    assert stand_in.calls == {"wait": len(frames) - 2}
    assert jaccard(estimates[1].mask, CLIP.masks[-1]) > 0.8


def test_a_change_of_exposure_is_undone_alike_for_frames_on_a_gpu(cupy):
    clip = alterations.exposure_step(CLIP[:4]).in_memory()
    track = gputrack.DGACM(device="cuda").track(map(cupy.asarray, clip.frames), mask=clip.masks[0])
    expected = gputrack.DGACM(device="cuda").track(clip.frames, mask=clip.masks[0])
    np.testing.assert_allclose(track.scores, expected.scores, atol=1e-3)


def test_a_tensor_may_be_overwritten_as_soon_as_partial_fit_returns(cupy):
    rows = ROWS.astype(np.float32)
    tensor = Tensor(rows, 0)
    svm = ops.HashedSVM([{0: 1}], device="cuda").partial_fit(tensor, ROWS[:, 0])
    tensor.values.fill(0)
    expected = ops.HashedSVM([{0: 1}], device="cpu").partial_fit(rows, ROWS[:, 0]).decision_function(rows)
    np.testing.assert_allclose(svm.decision_function(rows), expected, atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_tensor_may_be_overwritten_as_soon_as_update_returns(cupy, preset):
    def scores(is_spoiled):
        options = {"iterations": 8, "update_every": None} if preset == "paper" else {}
        tracker, found = gputrack.DGACM(preset, device="cuda", **options), []
        for index, pixels in enumerate(CLIP.frames[:4]):
            tensor = Tensor(pixels, 0)
            found.append(tracker.update(tensor) if index else tracker.init(tensor, mask=CLIP.masks[0]))
            tensor.values *= not is_spoiled
        return [estimate.score for estimate in found]

    assert scores(True) == scores(False)


def test_a_tracker_on_a_gpu_is_restored_there_or_names_the_gpu_that_it_needs(cupy):
    tracker = gputrack.DGACM(device="cuda:1")
    tracker.init(CLIP.frames[0], mask=CLIP.masks[0])
    restored = pickle.loads(saved := pickle.dumps(tracker))
    assert restored.device == "cuda:1"
    np.testing.assert_array_equal(restored.update(CLIP.frames[1]).mask, tracker.update(CLIP.frames[1]).mask)
    cupy.cuda.runtime.getDeviceCount = lambda: 1
    stand_in.cupy_runtime.find_gpus.cache_clear()
    with pytest.raises(OSError, match="saved on cuda:1"):
        pickle.loads(saved)


def host_calls(call):
    """What the host does in a call that it has made before."""
    call()
    gc.collect()
    stand_in.calls.clear()
    stand_in.submissions.clear()
    call()
    gc.collect()  # a back end that is dropped must not wait either
    return stand_in.calls + stand_in.submissions


NEEDS_NO_HOST = {name: call for name, call in OPERATIONS.items() if name not in ("IncrementalSVD", "LinearSVM")} | {
    "resample_window": lambda put, on: ops.resample_window(put(IMAGE), BOXES[0], (5, 7), device=on),
    "edge_indicator in 3-D": lambda put, on: ops.edge_indicator(put(IMAGE), ndim=3, device=on),
    "boxes from the host": lambda put, on: ops.color_histograms(put(IMAGE / 255), BOXES, device=on),
}


@pytest.mark.parametrize("name", NEEDS_NO_HOST)
def test_an_operation_on_gpu_arrays_never_waits(cupy, name):
    calls = host_calls(lambda: NEEDS_NO_HOST[name](cupy.asarray, "auto"))
    assert calls["wait"] == 0 and 0 < calls["kernel"] + calls["graph"] <= 6


def test_fitted_models_score_gpu_arrays_without_waiting(cupy):
    rows = cupy.asarray(ROWS)
    svm, svd = ops.LinearSVM().fit(rows, ROWS[:, 0] > 0), ops.IncrementalSVD(2).partial_fit(rows)
    assert host_calls(lambda: (svm.predict(rows), svd.reconstruction_error(rows)))["wait"] == 0


@pytest.mark.parametrize("ndim", [2, 3])
def test_any_number_of_steps_is_one_graph_and_reads_each_calls_own_arrays(cupy, rng, ndim):
    settings = {"iterations": 320 if ndim == 2 else 20, "mu": 0.1, "timestep": 0.01, "ndim": ndim}
    fields, results = rng.normal(size=(2, *(3, 6, 7)[-ndim:])), []
    calls = host_calls(
        lambda: results.append(ops.evolve_level_set(cupy.asarray(fields[len(results)]), 0, 0.5, **settings))
    )
    assert (calls["wait"], calls["capture"], calls["graph"], calls["kernel"]) == (0, 0, 1, 4)
    for field, result in zip(fields, results, strict=True):
        np.testing.assert_allclose(
            result.get(), ops.evolve_level_set(field, 0, 0.5, device="cpu", **settings), atol=1e-3
        )


def test_graphs_keep_only_so_much_memory(cupy, monkeypatch):
    monkeypatch.setattr(replays, "MAX_BYTES", 5 * PLANE.size * 4)

    def solve(plane, iterations):
        return ops.convex_contour(cupy.asarray(plane), iterations=iterations)

    assert host_calls(lambda: solve(PLANE, 1))["capture"] == 0
    assert host_calls(lambda: (solve(PLANE, 1), solve(PLANE, 2)))["capture"] == 2
    assert host_calls(lambda: solve(np.tile(PLANE, 2), 1))["graph"] == 0


def test_floats_on_a_gpu_get_the_usual_range_of_bins(cupy):
    for image in (IMAGE, IMAGE / 255, IMAGE > 99, IMAGE.astype(int)):
        histograms = ops.color_histograms(cupy.asarray(image), cupy.asarray([*BOXES, (np.nan, 1, 5, 5)])).get()
        np.testing.assert_allclose(histograms[:2], ops.color_histograms(image, BOXES, device="cpu"), atol=1e-6)
        assert not histograms[2].any()


@pytest.mark.parametrize("name", ["dgacm", "box", "ivt"])
def test_float_frames_on_a_gpu_cost_no_more_waits_than_bytes_and_may_hold_nan(cupy, name):
    def waits(frames):
        tracker = make_tracker(name, device="cuda", **{"particles": 30} if name == "ivt" else {})
        tracker.init(cupy.asarray(frames[0]), box=CLIP.boxes[0])
        later, found = map(cupy.asarray, frames[1:]), []
        count = host_calls(lambda: found.append(tracker.update(next(later))))["wait"]
        assert found[-1].found and np.isfinite(found[-1].box).all()
        return count

    floats = np.float32(CLIP.frames[:3]) / 255
    x, y = CLIP.boxes[1, :2].astype(int)
    floats[1:, y + 9, x + 9] = np.nan, np.inf, -np.inf
    assert waits(floats) == waits(CLIP.frames[:3])
    with pytest.raises(ValueError, match="frame holds NaN"):
        waits(floats[1:])
