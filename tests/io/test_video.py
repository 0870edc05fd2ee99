import av
import cv2
import numpy as np
import pytest

from gputrack import read_frames
from gputrack.io import video
from tests.footage import number_of, squares, write_video

CONTAINERS = [
    ("a.mp4", "libx264"),
    ("a.mkv", "libx264"),
    ("a.avi", "mpeg4"),
    ("a.avi", "libx264"),
    ("a.mpg", "mpeg2video"),
    ("a.ts", "libx264"),
    ("a.h264", "libx264"),
]


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_frames_come_in_order_forwards_and_backwards(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(video, "BACKWARD_PIXELS", 7 * 48 * 96)
    path = write_video(tmp_path / name, squares(40), codec)
    shots = list(read_frames(path).shots())
    assert [number_of(shot.image) for shot in shots] == list(range(40))
    np.testing.assert_allclose([shot.time for shot in shots], np.arange(40) / 25, atol=1e-3)

    footage = read_frames(path, 3)
    assert number_of(next(footage.shots(33)).image) == 33
    for shot, expected in zip(footage.shots_before(33), shots[32:2:-1], strict=True):
        assert shot[:2] == expected[:2]
        np.testing.assert_array_equal(shot.image, expected.image)


def test_ranges_and_iteration(tmp_path):
    path = write_video(tmp_path / "a.mp4", squares(9))
    footage = read_frames(path, 2, 5)
    assert [number_of(frame) for frame in footage] == [number_of(frame) for frame in footage] == [2, 3, 4]
    assert number_of(next(footage)) == 2
    assert [number_of(frame) for frame in footage] == [3, 4]
    with pytest.raises(ValueError, match="ends before frame 9"):
        list(read_frames(path, 9))


def test_variable_rate_keeps_its_timestamps(tmp_path):
    times = [0, 0.03, 0.5, 0.52, 2.0]
    path = write_video(tmp_path / "a.mkv", squares(5), times=times)
    np.testing.assert_allclose([shot.time for shot in read_frames(path).shots()], times)


@pytest.mark.parametrize("rate", [7, 60])
@pytest.mark.parametrize("name", ["a.h264", "a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_the_rate_is_the_streams_own(tmp_path, name, rate):
    footage = read_frames(write_video(tmp_path / name, squares(rate + 1), rate=rate))
    assert footage.fps == pytest.approx(rate, rel=1e-3)
    assert footage.shot(rate).time == pytest.approx(1, abs=2e-3)


def test_a_stream_that_states_no_rate_has_no_times(tmp_path):
    footage = read_frames(write_video(tmp_path / "a.mjpeg", squares(3), "mjpeg", "yuvj420p"))
    assert footage.fps is None
    assert np.isnan(footage.shot(2).time)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_frames_are_upright(tmp_path, degrees, mirrored):
    frames = squares(2)
    first = next(read_frames(write_video(tmp_path / "a.mp4", frames, turn=(degrees, mirrored))))
    expected = np.rot90(frames[0], degrees // 90)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(first[:, :, 0] > 128, expected[:, :, 0] > 128)


def test_deep_video_stays_deep(tmp_path, rng):
    grey = list(rng.integers(0, 4096, (2, 16, 24)).astype(np.uint16))
    path = write_video(tmp_path / "grey.mkv", grey, "ffv1", "gray16le", source="gray16le")
    np.testing.assert_array_equal(list(read_frames(path)), grey)
    colour = next(read_frames(write_video(tmp_path / "ten.mkv", squares(2), "ffv1", "yuv444p10le")))
    assert colour.dtype == np.uint16
    np.testing.assert_allclose(colour / 257, squares(1)[0], atol=3)


@pytest.mark.parametrize("name", ["é ü 1.mp4", "concat:a.mp4", "%03d.mp4", "[a]?*.mp4"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    write_video(tmp_path / "plain.mp4", squares(3)).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(list(read_frames(name))) == 3


@pytest.mark.parametrize("between_packets", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_truncated_file_gives_its_whole_frames_and_then_raises(tmp_path, name, between_packets):
    path = write_video(tmp_path / name, squares(60), **({"movflags": "faststart"} if name == "a.mp4" else {}))
    with av.open(path) as file:
        packet = list(file.demux())[35]
    path.write_bytes(path.read_bytes()[: packet.pos + (0 if between_packets else packet.size // 2)])
    numbers = []
    with pytest.raises(OSError, match=r"truncated or damaged after \d+ frames"):
        numbers.extend(number_of(frame) for frame in read_frames(path))
    assert numbers == list(range(len(numbers)))
    assert len(numbers) >= 30


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path, name):
    with av.open(tmp_path / name, "w") as file:
        picture, sound = (
            file.add_stream("libx264", 25, width=96, height=48),
            file.add_stream("aac", 8000, layout="mono"),
        )
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        for frame in [*(av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in squares(10)), None]:
            file.mux(picture.encode(frame))
        file.mux(sound.encode(silence) + sound.encode(None))
    if name == "a.avi":  # junk between its frames is no loss either, since its table lists them all
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"01wb", bytes(4), 2))
    assert [number_of(frame) for frame in read_frames(tmp_path / name)] == list(range(10))


def test_a_wrong_frame_count_is_ignored(tmp_path):
    path = write_video(tmp_path / "a.avi", squares(12), "mpeg4")
    for claimed in (3, 500):
        content = bytearray(path.read_bytes())
        at = content.index(b"strh") + 40
        content[at : at + 4] = claimed.to_bytes(4, "little")
        path.write_bytes(content)
        assert read_frames(path).stated_length == claimed
        assert len(list(read_frames(path))) == 12


def test_unreadable_input_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"missing\.mp4"):
        read_frames(tmp_path / "missing.mp4")
    (tmp_path / "text.mp4").write_text("not a video")
    with pytest.raises(OSError, match=r"text\.mp4 as a video"):
        read_frames(tmp_path / "text.mp4")
    path = write_video(tmp_path / "big.mp4", squares(1))
    monkeypatch.setattr("gputrack.frame.MAX_FRAME_PIXELS", 1000)
    with pytest.raises(ValueError, match="96x48 pixels"):
        read_frames(path)


def test_a_camera_gives_rgb_and_is_released(monkeypatch):
    released = []

    class Capture:
        def __init__(self, index):
            self.isOpened = lambda: index == 1
            self.read = lambda: (True, np.full((4, 4, 3), (1, 2, 3), np.uint8))
            self.release = lambda: released.append(index)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    assert [frame[0, 0].tolist() for frame in read_frames(1, stop=2)] == [[3, 2, 1]] * 2
    with pytest.raises(OSError, match="cannot open camera 2"):
        next(read_frames(2))
    assert released == [1, 2]
