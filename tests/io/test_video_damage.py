import struct
import warnings

import av
import numpy as np
import pytest

from gputrack import read_frames
from tests.footage import squares, write_video

LENGTH = 70
VIDEOS = {
    "mp4": ("a.mp4", "libx264", "yuv420p", {"movflags": "faststart"}),
    "fragments": ("a.mp4", "libx264", "yuv420p", {"movflags": "frag_keyframe+empty_moov"}),
    "mov": ("a.mov", "mjpeg", "yuvj420p", {"movflags": "faststart"}),
    "avi": ("a.avi", "mjpeg", "yuvj420p", {}),
    "avi mpeg4": ("a.avi", "mpeg4", "yuv420p", {}),
    "mkv": ("a.mkv", "ffv1", "yuv420p", {}),
    "webm": ("a.webm", "libvpx", "yuv420p", {}),
    "flv": ("a.flv", "flv", "yuv420p", {}),
    "wmv": ("a.wmv", "wmv2", "yuv420p", {}),
    "mxf": ("a.mxf", "mpeg2video", "yuv420p", {}),
    "ts": ("a.ts", "libx264", "yuv420p", {}),
    "m2ts": ("a.m2ts", "libx264", "yuv420p", {}),
    "mpg": ("a.mpg", "mpeg2video", "yuv420p", {}),
    "nut": ("a.nut", "mpeg4", "yuv420p", {}),
    "live webm": ("a.webm", "libvpx", "yuv420p", {"live": "1"}),
}
DAMAGE = {
    "hole": lambda whole, at, end: whole[:at] + bytes(end - at) + whole[end:],
    "cut": lambda whole, at, _: whole[:at],
    "unfilled": lambda whole, at, _: whole[:at] + bytes(len(whole) - at),
}


def noisy(rng):
    return [frame // 2 + rng.integers(0, 40, frame.shape, np.uint8) for frame in squares(LENGTH)]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", VIDEOS)
def test_lost_frames_are_an_error_that_says_where(tmp_path, rng, kind, damage):
    name, codec, pixels, options = VIDEOS[kind]
    path = write_video(tmp_path / name, noisy(rng), codec, pixels, settings={"b": "2M", "qmax": "4"}, **options)
    whole = list(read_frames(path).shots())
    assert len(whole) == LENGTH
    with av.open(path) as file:
        begin, *_, end = [packet.pos for packet in list(file.demux())[35:50] if packet.pos]
    path.write_bytes(DAMAGE[damage](path.read_bytes(), begin + 99, end + 9))

    shots = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is damaged")
        with pytest.raises(OSError, match="truncated or damaged") as raised:
            shots.extend(read_frames(path).shots())
        if kind in ("mp4", "mov") and damage == "hole":  # their index still gives each frame's number
            np.testing.assert_array_equal(read_frames(path).shot(65).image, whole[65].image)
        else:
            with pytest.raises(OSError, match="truncated or damaged"):
                list(read_frames(path, 52))
    assert f"after {len(shots)} frames" in str(raised.value)
    assert 20 < len(shots) < 50
    for shot, expected in zip(shots[:-2], whole, strict=False):
        assert shot.time == pytest.approx(expected.time)
        np.testing.assert_array_equal(shot.image, expected.image)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.nut", "mpeg4", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.ogv", "libvpx", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.gif", "gif", "rgb8"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.m2v", "mpeg2video", "yuv420p"),
    ],
)
def test_an_early_hole_is_told_from_uneven_times(tmp_path, rng, name, codec, pixels):
    times = np.cumsum(rng.choice([0.04, 0.04, 0.04, 0.08, 0.52], LENGTH))
    settings = {"b": "2M", "qmax": "4"}
    path = write_video(tmp_path / name, noisy(rng), codec, pixels, times=times, tick=25, settings=settings)
    whole = list(read_frames(path))
    assert len(whole) == LENGTH
    path.write_bytes(DAMAGE["hole"](path.read_bytes(), path.stat().st_size // 10, path.stat().st_size // 5))

    frames = []
    with warnings.catch_warnings(action="ignore"), pytest.raises(OSError, match=r"damaged after \d frames"):
        frames.extend(read_frames(path))
    np.testing.assert_array_equal(frames[:-2], whole[: len(frames) - 2])


def test_bytes_that_are_gone_from_an_avi_stop_it_there(tmp_path, rng):
    path = write_video(tmp_path / "a.avi", noisy(rng), "mjpeg", "yuvj420p")
    with av.open(path) as file:
        positions = [packet.pos for packet in file.demux()]
    path.write_bytes(path.read_bytes()[: positions[20] - 8] + path.read_bytes()[positions[24] + 100 :])
    with pytest.raises(OSError, match="after 20 frames"):
        list(read_frames(path))


def test_a_recording_that_ends_on_a_long_still_is_whole(tmp_path):
    path = write_video(tmp_path / "a.mkv", squares(10))
    content = bytearray(path.read_bytes())
    struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 60_000)  # its duration, in milliseconds
    path.write_bytes(content)
    assert len(list(read_frames(path))) == 10


@pytest.mark.parametrize(("name", "codec"), [("a.ogv", "libvpx"), ("a.y4m", "rawvideo"), ("a.ivf", "libvpx")])
def test_a_cut_shows_in_containers_that_state_no_length(tmp_path, name, codec):
    path = write_video(tmp_path / name, squares(LENGTH), codec)
    assert len(list(read_frames(path))) == LENGTH
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(OSError, match="truncated"):
        list(read_frames(path))


def test_a_glitch_within_one_frame_is_a_warning(tmp_path, rng):
    frames = list(rng.integers(0, 256, (20, 96, 96, 3), np.uint8))
    path = write_video(tmp_path / "a.avi", frames, "mpeg4")
    content = bytearray(path.read_bytes())
    at = content.index(b"00dc", len(content) // 2) + 300
    content[at : at + 100] = bytes(100)
    path.write_bytes(content)
    with pytest.warns(UserWarning, match=r"frame \d+ of .* is damaged"):
        assert len(list(read_frames(path))) == 20
