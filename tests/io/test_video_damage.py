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
}
DAMAGE = {
    "hole": lambda whole, at, end: whole[:at] + bytes(end - at) + whole[end:],
    "cut": lambda whole, at, _: whole[:at],
    "unfilled": lambda whole, at, _: whole[:at] + bytes(len(whole) - at),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", VIDEOS)
def test_lost_frames_are_an_error_that_says_where(tmp_path, rng, kind, damage):
    name, codec, pixels, options = VIDEOS[kind]
    noisy = [frame // 2 + rng.integers(0, 40, frame.shape, np.uint8) for frame in squares(LENGTH)]
    path = write_video(tmp_path / name, noisy, codec, pixels, settings={"b": "2M", "qmax": "4"}, **options)
    whole = list(read_frames(path).shots())
    assert len(whole) == LENGTH
    with av.open(path) as file:
        begin, *_, end = [packet.pos for packet in list(file.demux())[35:50] if packet.pos]
    path.write_bytes(DAMAGE[damage](path.read_bytes(), begin + 9, end + 9))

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
