from fractions import Fraction

import av
import numpy as np
import pytest

from gputrack import read_frames
from gputrack.io.video_decoder import Decoder
from tests.footage import number_of, squares, write_video


@pytest.fixture
def decoded(monkeypatch):
    """The stamps of the frames that have been decoded."""
    stamps, frames = [], Decoder.frames

    def counting(*arguments):
        for frame in frames(*arguments):
            stamps.append(frame.pts)
            yield frame

    monkeypatch.setattr(Decoder, "frames", counting)
    return stamps


def assert_any_frame_is_as_in_order(path, numbers):
    in_order, footage = list(read_frames(path).shots()), read_frames(path)
    for number in numbers:
        shot = footage.shot(number)
        assert shot[:2] == pytest.approx(in_order[number][:2])
        np.testing.assert_array_equal(shot.image, in_order[number].image)


SEEKABLE = [
    ("a.mp4", "libx264", {}),
    ("a.mp4", "libx264", {"x264-params": "open-gop=1"}),
    ("a.mov", "libx265", {"x265-params": "log-level=none"}),
    ("a.mkv", "ffv1", {}),
    ("a.webm", "libvpx", {"auto-alt-ref": "1", "lag-in-frames": "8"}),
    ("a.webm", "libvpx-vp9", {"deadline": "realtime"}),
    ("a.avi", "mpeg4", {}),
    ("a.ts", "libx264", {}),
    ("a.ts", "mpeg2video", {"bf": "2"}),
    ("a.avi", "libx264", {"bf": "0"}),
    ("a.avi", "libx264", {}),
    ("a.flv", "libx264", {}),
    ("a.mxf", "mpeg2video", {}),
    ("a.h264", "libx264", {}),
]


@pytest.mark.parametrize(("name", "codec", "settings"), SEEKABLE)
def test_a_late_frame_is_exact_and_decoded_from_a_key_frame(tmp_path, decoded, name, codec, settings):
    path = write_video(tmp_path / name, squares(200), codec, settings=settings)
    assert number_of(read_frames(path).shot(187).image) == 187 % 70
    assert len(decoded) < 35
    assert_any_frame_is_as_in_order(path, (199, 0, 10, 9, 101, 57))
    with pytest.raises(ValueError, match="ends before frame 200"):
        read_frames(path).shot(200)


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.avi", "libx264", {"x264-params": "open-gop=1"}),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("a.wmv", "wmv2", {}),
        ("a.mp4", "libx264", {"intra-refresh": "1"}),
        ("a.m2v", "mpeg2video", {"bf": "2"}),
    ],
)
def test_streams_that_are_hard_to_seek_in_keep_their_numbers(tmp_path, name, codec, settings):
    assert_any_frame_is_as_in_order(write_video(tmp_path / name, squares(90), codec, settings=settings), (89, 41, 60))


def test_a_seek_in_an_mp4_reads_and_decodes_only_what_it_must(tmp_path, decoded, monkeypatch):
    settings = {"g": "100", "x264-params": "scenecut=0:bframes=3:b-adapt=0:b-pyramid=none"}
    footage = read_frames(write_video(tmp_path / "a.mp4", squares(1000), settings=settings))
    read, packets = [], Decoder.packets
    monkeypatch.setattr(Decoder, "packets", lambda self: (read.append(1) or packet for packet in packets(self)))
    assert number_of(footage.shot(990).image) == 990 % 70
    assert len(decoded) < 30  # of the 90 since the key frame, three in four are no other frame's reference
    assert len(read) < 300


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_uneven_times_are_no_loss_and_shift_no_number(tmp_path, rng, name):
    times = np.cumsum(rng.choice([0.04, 0.04, 0.04, 0.08, 0.52], 90))
    path = write_video(tmp_path / name, squares(90), times=times)
    np.testing.assert_allclose([shot.time for shot in read_frames(path).shots()], times - times[0], atol=1e-3)
    assert_any_frame_is_as_in_order(path, (89, 41, 60))


@pytest.mark.parametrize(("codec", "settings"), [("mpeg4", {}), ("libx264", {"bf": "0"})])
def test_frames_that_a_camera_dropped_from_an_avi_show_in_the_times(tmp_path, codec, settings):
    ticks = np.delete(np.arange(64), [20, 21, 22, 40])
    with av.open(tmp_path / "a.avi", "w") as file:
        stream = file.add_stream(codec, 25, settings, width=96, height=48)
        for tick, pixels in zip(ticks, squares(60), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    np.testing.assert_allclose([shot.time for shot in read_frames(tmp_path / "a.avi").shots()], ticks / 25)


def test_joined_recordings_count_on(tmp_path):
    path = write_video(tmp_path / "a.ts", squares(60))
    path.write_bytes(path.read_bytes() * 2)
    shots = list(read_frames(path, 55).shots())
    assert [number_of(shot.image) for shot in shots] == [*range(55, 60), *range(60)]
    np.testing.assert_allclose([shot.time for shot in shots], np.arange(55, 120) / 25)


def remux(source, target, change):
    with av.open(source) as before, av.open(target, "w") as after:
        stream = after.add_stream_from_template(before.streams.video[0])
        for packet in change([packet for packet in before.demux() if packet.size], before.streams.video[0], stream):
            packet.stream = stream
            after.mux(packet)
    return target


def test_a_clip_trimmed_between_key_frames_counts_from_its_first_shown_frame(tmp_path):
    def trim(packets, *_):
        for packet in packets:
            lead = round(Fraction(4, 25) / packet.time_base)
            packet.pts, packet.dts = packet.pts - lead, packet.dts - lead
            yield packet

    path = remux(write_video(tmp_path / "a.mp4", squares(70)), tmp_path / "b.mp4", trim)
    assert [number_of(read_frames(path).shot(number).image) for number in (0, 50)] == [4, 54]


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("b.mkv", "libx264", {"x264-params": "open-gop=1:b-adapt=0"}),
        ("b.h264", "libx264", {}),
        ("b.mp4", "mpeg4", {"bf": "2"}),
        ("b.mkv", "mpeg2video", {"bf": "2"}),
    ],
)
def test_a_stream_copy_from_anywhere_keeps_its_numbers_in_a_seek(tmp_path, name, codec, settings, first):
    def trim(packets, *_):
        start = [index for index, packet in enumerate(packets) if packet.is_keyframe][1] + first
        lead = packets[start].pts
        for packet in packets[start:-13]:
            packet.pts, packet.dts = packet.pts - lead, packet.dts - lead
            yield packet

    source = write_video(tmp_path / "a.mp4", squares(90), codec, settings=settings)
    assert_any_frame_is_as_in_order(remux(source, tmp_path / name, trim), (5, 53, 12, 41))


def test_rotation_that_only_the_first_frame_states_lasts(tmp_path):
    def turn_first(packets, stream, _):
        mark = "h264_metadata=display_orientation=insert:rotate=90"
        return [*av.BitStreamFilterContext(mark, stream).filter(packets[0]), *packets[1:]]

    path = remux(write_video(tmp_path / "a.mkv", squares(60)), tmp_path / "b.mkv", turn_first)
    shots = [read_frames(path).shot(45), *read_frames(path).shots_before(45)]
    assert [number_of(np.rot90(shot.image, -1)) for shot in shots] == list(range(45, -1, -1))


@pytest.mark.parametrize("changes_at", [60, 20])
def test_a_palette_survives_a_seek(tmp_path, changes_at):
    palettes = [np.array([(255, level, 255 - level, blue) for level in range(256)], np.uint8) for blue in (0, 99)]
    with av.open(tmp_path / "a.avi", "w") as file:
        stream = file.add_stream("rawvideo", 25, width=16, height=8, pix_fmt="pal8")
        for t in range(60):
            indices = np.full((8, 16), t, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray((indices, palettes[t >= changes_at]), "pal8")))
    shots = read_frames(tmp_path / "a.avi", 40).shots_before(50)
    assert [shot.image[0, 0].tolist() for shot in shots] == [
        [t, 255 - t, 99 * (t >= changes_at)] for t in range(49, 39, -1)
    ]
