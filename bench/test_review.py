"""gputrack review as a person meets it: the server in a process of its own, and the page in Chromium.

Times run from the person's move until the page has drawn the answer. The long video is made once, and kept in
``gputrack-bench`` in the temporary folder.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from bench.long_video import GROUP, LENGTH, group_clip, write_long_video
from gputrack.evaluation.generated_crowds import swimmers
from gputrack.evaluation.metrics import jaccard
from gputrack.review.steps import Runs
from tests.footage import write_video
from tests.review.browser import chromium, visiting
from tests.review.reviewing import command

FRAME_LIMIT, STROKE_LIMIT, SMOOTH = 0.3, 0.1, 1 / 30
CROWD, CROWD_LENGTH = 300, 150

_TIME_SEEK = """async (number) => {
    const began = performance.now();
    await (await import("./player.js")).seek(number);
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""
_WATCH_STROKE = """async () => {
    const { model } = await import("./model.js");
    window.strokeSeconds = new Promise((resolve) => {
        addEventListener("pointerup", async ({ timeStamp }) => {
            do await new Promise(requestAnimationFrame);
            while (model.pending.length > 0);
            resolve((performance.now() - timeStamp) / 1000);
        }, { once: true });
    });
}"""
_TIME_PLAY = """async () => {
    const { model } = await import("./model.js");
    (await import("./player.js")).togglePlay();
    const began = performance.now();
    const shown = new Set();
    while (model.isPlaying) {
        await new Promise(requestAnimationFrame);
        shown.add(model.shown.number);
    }
    return (performance.now() - began) / shown.size / 1000;
}"""
_TIME_ZOOM = """async () => {
    const { zoom } = await import("./camera.js");
    const began = performance.now();
    for (let repaint = 0; repaint < 60; repaint += 1) {
        zoom(1.02);
        await new Promise(requestAnimationFrame);
    }
    return (performance.now() - began) / 60 / 1000;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def long_video():
    path = Path(tempfile.gettempdir(), "gputrack-bench", "long.mp4")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        write_long_video(path)
    return path


def wait_until_idle(client):
    """Until the server has stopped working, which it does once it has made its previews."""
    server = psutil.Process(client.process.pid)
    while server.cpu_percent(interval=2) > 10:
        pass


@pytest.mark.parametrize("when", ["at once", "with previews"])
def test_review_any_frame(race, browser, long_video, tmp_path, when):
    clip, rng = group_clip(), np.random.default_rng(0)
    numbers = [*rng.integers(LENGTH, size=30).tolist(), *range(GROUP - 1, LENGTH, 8 * GROUP)]  # the last are farthest
    with command("review", long_video, cwd=tmp_path) as client, visiting(browser, client.address) as person:
        if when == "with previews":
            wait_until_idle(client)
        times = []
        for number in numbers:
            times.append(person.page.evaluate(_TIME_SEEK, number))
            person.sees_frame(number)
            time.sleep(0.5)  # a person looks at it
        shown = [person.colour_at("#picture", (x, 40))[1] for x in range(50, 1900, 50)]
    assert np.corrcoef(shown, clip.frames[number % GROUP][40, 50:1900:50, 1])[0, 1] > 0.9
    note = f"the slowest of {len(times)} of 10,000 frames in 1080p; median {1000 * statistics.median(times):.0f} ms"
    race.report(max(times), {"the limit": FRAME_LIMIT}, 1, note)


@pytest.mark.parametrize("stroke", ["first", "fix"])
def test_review_stroke(race, browser, long_video, tmp_path, stroke):
    clip, number = group_clip(), 30
    x, y, width, height = clip[number : number + 1].boxes[0].tolist()
    across = [(x + share * width, y + height / 2) for share in (0.3, 0.5, 0.7)]
    with command("review", long_video, cwd=tmp_path) as client, visiting(browser, client.address) as person:
        if stroke == "fix":
            client.act("box", frame=0, box=clip[:1].boxes[0].tolist())
            client.start("track")
            while (client.get("state")["task"]["frame"] or 0) < 3 * number:
                time.sleep(0.05)
            client.act("stop")
            person.page.click("#objects button")
        person.go_to(number)
        person.press("s")
        times = []
        for _ in range(10):
            person.page.evaluate(_WATCH_STROKE)
            person.drag(*across)
            times.append(person.page.evaluate("strokeSeconds"))
            client.wait()
            painted = next(step for step in reversed(client.get("marks.json")["steps"]) if step["do"] == "paint")
            client.act("undo")
            person.press("n" if stroke == "first" else "s")
    outline = Runs.model_validate(painted["outline"], strict=False).outline(clip.masks[0].shape)
    truth = clip.masks[number]
    assert jaccard(outline.mask(), truth[outline.region.slices]) > 0.9 < outline.area() / truth.sum()
    note = f"the median of 10 on an object {width:.0f} pixels wide in 1080p; the slowest is {1000 * max(times):.0f} ms"
    race.report(statistics.median(times), {"the limit": STROKE_LIMIT}, 1, note)


def test_review_memory(race, long_video, tmp_path):
    with command("review", long_video, cwd=tmp_path) as client:
        server, megabytes = psutil.Process(client.process.pid), {}
        client.act("box", frame=0, box=group_clip()[:1].boxes[0].tolist())
        began = time.perf_counter()
        client.start("track")
        while task := client.get("state")["task"]:
            number = task["frame"] or 0
            client.request(f"api/frames/{number}/picture")
            client.get("timeline")
            megabytes[number] = server.memory_info().rss / 2**20
            time.sleep(0.25)
        seconds = time.perf_counter() - began
        assert client.timeline()["tracked"] == [[0, LENGTH - 1]]
    early = max(size for number, size in megabytes.items() if number < LENGTH / 10)
    peak = max(megabytes.values())
    assert peak < 1.25 * early
    note = f"tracking a frame; the server's memory peaks at {early:.0f} MB in 1,000 frames and {peak:.0f} MB in 10,000"
    race.report(seconds / LENGTH, {"playing at 30 fps": SMOOTH}, 1, note)


@pytest.mark.parametrize("move", ["play", "zoom"])
def test_review_300_objects(race, browser, tmp_path, move):
    frames = swimmers(CROWD_LENGTH, (1080, 1920), count=CROWD).frames
    video = write_video(tmp_path / "tank.mp4", frames, source="gray", settings={"preset": "veryfast", "crf": "23"})
    with command("review", video, cwd=tmp_path) as client, visiting(browser, client.address) as person:
        client.act("find", frame=0, count=CROWD)
        person.sees("#object-count", str(CROWD))
        wait_until_idle(client)
        person.page.select_option("#speed", "2")
        seconds = person.page.evaluate(_TIME_PLAY if move == "play" else _TIME_ZOOM)
        assert len(client.boxes(CROWD_LENGTH - 1)) == CROWD
    race.report(seconds, {"30 a second": SMOOTH}, 1, "a repaint with 300 outlines in 1080p, with no GPU")
