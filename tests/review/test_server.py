"""The HTTP interface: who may use it, what it refuses, and what it shows."""

import json
import socket
import threading

import cv2
import numpy as np
import psutil
import pytest
import tifffile

from gputrack.review import reel
from gputrack.review.server import MAX_REQUEST_BYTES, serving
from tests.footage import number_of, squares, write_video
from tests.review.reviewing import LENGTH, PATIENCE, box, centre, reviewing, until


def picture(client, number, query=""):
    response = client.request(f"api/frames/{number}/picture{query}")
    image = cv2.imdecode(np.frombuffer(response.body, np.uint8), cv2.IMREAD_COLOR_RGB)
    return image, response.getheader("X-Preview") is not None


def test_it_listens_on_loopback_alone(client):
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == client.port] == ["127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(OSError, match="another with --port"):
        serving(client.desk, taken.getsockname()[1]).__enter__()


def test_it_needs_its_token_host_and_origin(client):
    mark = json.dumps({"do": "box", "frame": 0, "box": box(1, 0)})
    refused = [
        ("/", {}, "token"),
        ("/api/actions", {}, "token"),
        (f"{client.root[:-2]}/api/actions", {}, "token"),
        ("/%ff%c3%a9/api/actions", {}, "token"),
        ("api/actions", {"Host": "other.invalid"}, "Host"),
        ("api/actions", {"Host": f"localhost.other.invalid:{client.port}"}, "Host"),
        ("api/actions", {"Origin": "http://other.invalid"}, "Origin"),
        ("api/actions", {"Origin": "http://127.0.0.1:1"}, "Origin"),
        ("api/actions", {"Origin": "null"}, "Origin"),
    ]
    for path, headers, word in refused:
        response = client.request(path, mark, headers)
        assert (response.status, word in json.loads(response.body)["error"]) == (403, True), (path, headers)
    assert not client.boxes(0)
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.request("api/actions", mark, tunnel).status == 200
    assert "default-src 'self'" in client.request("").getheader("Content-Security-Policy")


def test_it_serves_no_other_file(tracked):
    tracked.act("export", name="out", outputs=["csv"])
    assert tracked.request("api/exported/track.csv").body == (tracked.desk.folder / "out" / "track.csv").read_bytes()
    for path in ("../server.py", "..%2fserver.py", "api/exported/..%2fmarks.json", "api/exported/gputrack.json"):
        assert tracked.request(path).status == 404, path


ZONE = {"name": "left", "kind": "box", "points": [[0, 0], [50, 50]]}
STROKE = {"points": [[20, 30]], "radius": 3}
BAD_ACTIONS = [
    ({"do": "explode"}, "explode"),
    ({"do": "finish"}, "no command waiting"),
    ({"do": "redo"}, "nothing to redo"),
    ({"do": "box", "frame": LENGTH, "box": [1, 1, 9, 9]}, "frames are 0 to 39"),
    ({"do": "box", "frame": "0", "box": [1, 1, 9, 9]}, "frame"),
    ({"do": "box", "frame": 0, "box": [1, 1, 0, 9]}, "greater than 0"),
    ({"do": "box", "frame": 0, "box": [float("nan"), 1, 9, 9]}, "box"),
    ({"do": "box", "frame": 0, "box": [500, 1, 9, 9]}, "outside the 200x120 frame"),
    ({"do": "box", "frame": 0, "id": 9, "box": [1, 1, 9, 9]}, "no object 9"),
    ({"do": "box", "frame": 0, "box": [1, 1, 9, 9], "path": "x"}, "path"),
    ({"do": "load", "folder": ".", "sha256": ""}, "load"),
    ({"do": "stroke", "frame": 0, "stroke": STROKE | {"points": []}}, "at least 1"),
    ({"do": "stroke", "frame": 0, "stroke": STROKE | {"points": [[-90, -90]]}}, "outside the frame"),
    ({"do": "stroke", "frame": 0, "stroke": STROKE | {"is_object": False}}, "no outline here"),
    ({"do": "stroke", "frame": 0, "id": 1, "stroke": STROKE | {"is_object": False, "radius": 99}}, "leave nothing"),
    ({"do": "swap", "frame": 5, "ids": [1, 1]}, "two different"),
    ({"do": "swap", "frame": 5, "ids": [1, 3]}, "no object 3"),
    ({"do": "absent", "id": 1, "frame": 9, "last": 5}, "before it starts"),
    ({"do": "rename", "id": 9, "name": "nobody"}, "no object 9"),
    ({"do": "rename", "id": 1, "name": "two\nlines"}, "one line"),
    ({"do": "find", "frame": 0, "count": 2, "divisions": True}, "only one of them"),
    ({"do": "draw", "scene": {"zones": [ZONE, ZONE]}}, "two zones"),
    ({"do": "draw", "scene": {"zones": [ZONE | {"kind": "polygon"}]}}, "three or more"),
    ({"do": "draw", "scene": {"arena": {"kind": "box", "points": [[-9, -9], [-5, -5]]}}}, "arena lies outside"),
    ({"do": "draw", "scene": {"scale": {"points": [[0, 0], [9, 0]], "length": 1, "unit": "cubits"}}}, "a length"),
    ({"do": "draw", "scene": {"scale": {"points": [[0, 0], [0, 0]], "length": 1, "unit": "mm"}}}, "a pixel long"),
    ({"do": "export", "name": "../out", "outputs": ["csv"]}, "folder's name"),
    ({"do": "export", "name": "out", "outputs": []}, "outputs must be"),
    ({"do": "export", "name": "marks.json", "outputs": ["csv"]}, "is a file"),
]


def test_a_bad_request_gets_a_clear_error_and_changes_nothing(tracked):
    saved = (tracked.desk.folder / "marks.json").read_bytes()
    for action, words in BAD_ACTIONS:
        status, answer = tracked.post(**action)
        assert (status, words in answer.get("error", "")) == (400, True), (action, answer)
    for body, headers, status in [
        (b"{", {}, 400),
        (b"\xff" * 9, {}, 400),
        (b"[" * 9999, {}, 400),
        (b'{"do": "undo"}', {"Content-Type": "text/plain"}, 415),
        (b" " * MAX_REQUEST_BYTES + b'{"do": "undo"}', {}, 413),
    ]:
        response = tracked.request("api/actions", body, headers)
        assert (response.status, list(json.loads(response.body))) == (status, ["error"])
    for number in ("-1", LENGTH, "one", "9" * 5000):
        assert tracked.request(f"api/frames/{number}/picture").status == 400
    assert (tracked.desk.folder / "marks.json").read_bytes() == saved
    assert tracked.discs(LENGTH - 1) == {1: 1, 2: 2}


def test_marking_another_s_body_swaps_the_two_in_one_undo(tracked):
    assert tracked.act("box", frame=20, id=1, box=box(2, 20))["swapped"] == [1, 2]
    assert tracked.discs(30) == {1: 2, 2: 1}
    tracked.act("undo")
    assert tracked.discs(20) == tracked.discs(30) == {1: 1, 2: 2}


@pytest.fixture
def held(client, monkeypatch):
    """Tracking waits before frame 10 until this is set."""
    release, stills = threading.Event(), client.desk.source.stills

    def held_stills(first, direction):
        for still in stills(first, direction):
            assert still.number != 10 or release.wait(PATIENCE)
            yield still

    monkeypatch.setattr(client.desk.source, "stills", held_stills)
    client.mark_both()
    client.start("track")
    until(lambda: client.get("state")["task"]["frame"] == 9 and client.boxes(9))  # progress shows first
    yield release
    release.set()


def test_outlines_show_as_they_are_made_and_a_stop_waits_for_no_frame(client, held):
    assert (client.discs(9), client.discs(10)) == ({1: 1, 2: 2}, {})
    state = client.start("stop")["state"]
    assert (state["task"], state["hasWork"]) == (None, True)
    held.set()
    client.act("export", name="part", outputs=["masks"], is_partial=True)
    assert client.timeline()["tracked"] == [[0, 9]]
    assert len(list((client.desk.folder / "part" / "masks").iterdir())) == 10


def test_tracking_goes_on_after_a_fix_that_is_made_meanwhile(client, held):
    x, y = centre(1, 5)
    client.start("stroke", frame=5, id=1, stroke={"points": [[x, y]], "radius": 2})
    held.set()
    assert not client.wait()["hasWork"]
    assert client.discs(LENGTH - 1) == {1: 1, 2: 2}


def test_finding_nothing_is_reported_and_keeps_the_tracks(tracked):
    tracked.act("draw", scene={"arena": {"kind": "box", "points": [[150, 0], [200, 120]]}})
    tracked.act("find", frame=5)
    assert "error" in tracked.get("state")["notice"]
    assert tracked.discs(20) == {1: 1, 2: 2}
    assert tracked.get("state")["crowd"] is None


def test_outlines_run_along_the_pixels_edges(client):
    client.act("stroke", frame=0, stroke={"points": [[100.5, 60.5], [130.5, 60.5]], "radius": 0.5, "is_exact": True})
    ((polygon,),) = [each["polygons"] for each in client.get("frames/0/objects")]
    assert set(zip(polygon[::2], polygon[1::2], strict=True)) == {(100, 60), (131, 60), (131, 61), (100, 61)}


def test_any_frame_of_a_video_is_shown_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(reel, "_KEPT_BYTES", 5 * squares(1)[0].nbytes)
    with reviewing(write_video(tmp_path / "squares.mp4", squares(60)), tmp_path / "work", frames="3:") as client:
        client.desk.reel.previews.maker.join()
        for number in (50, 51, 55, 7, 6, 59, 3, 30):
            assert number_of(picture(client, number)[0]) == number
        assert len(client.desk.reel._kept) == 5
        quick = {number: picture(client, number, "?quick=1") for number in (20, 30, 31)}
        assert [number_of(image) for image, _ in quick.values()] == [20, 30, 31]
        assert [is_preview for _, is_preview in quick.values()] == [True, False, False]  # only the first needs a seek
        assert picture(client, 31, "?quick=2")[0].shape == (24, 48, 3)


def test_a_deep_stack_is_shown_over_its_own_span(tmp_path):
    stack = np.array([np.where(frame[:, :, 0] > 128, 1500, 300) for frame in squares(5)], np.uint16)
    tifffile.imwrite(tmp_path / "deep.tif", stack, photometric="minisblack")
    with reviewing(tmp_path / "deep.tif", tmp_path / "work") as client:
        image, _ = picture(client, 2)
    assert image[40, 80, 0] < 20
    assert image[10, 10, 0] > 225


def test_a_cut_video_shows_its_whole_frames_and_says_so(tmp_path):
    path = write_video(tmp_path / "cut.mp4", squares(60), movflags="faststart")
    path.write_bytes(path.read_bytes()[:-300])
    with reviewing(path, tmp_path / "work") as client:
        facts = client.get("video")
        assert "truncated or damaged" in facts["damage"]
        assert 20 < number_of(picture(client, facts["last"])[0]) == facts["last"] < 59
