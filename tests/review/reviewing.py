"""A small scene with known truth, and ways to work on it: by steps, and through a running server."""

import http.client
import json
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np

from gputrack.cli.job import Job
from gputrack.cli.review_opening import open_review
from gputrack.review.desk import Desk
from gputrack.review.server import serving
from tests.footage import write_folder

SHAPE, LENGTH, RADIUS = (120, 200), 40, 11
COLOURS = {1: (240, 90, 40), 2: (60, 120, 250)}
PATIENCE = 200
"""Seconds to wait for what must happen. Compiling the kernels on a busy machine is the slowest."""


def centre(id_, number):
    return 20 + number % 160 * 2 if number % 160 < 80 else 340 - number % 160 * 2, 60 * id_ - 30


def disc(id_, number):
    return cv2.circle(np.zeros(SHAPE, np.uint8), centre(id_, number), RADIUS, 1, -1) > 0


def box(id_, number):
    x, y = centre(id_, number)
    return x - RADIUS - 1, y - RADIUS - 1, 2 * RADIUS + 3, 2 * RADIUS + 3


def discs(length=LENGTH, is_hidden=lambda id_, number: False):
    """Two discs that move along their own rows, over a faint texture."""
    ground = cv2.GaussianBlur(np.random.default_rng(0).integers(20, 70, (*SHAPE, 3), np.uint8), (0, 0), 1)
    frames = [ground.copy() for _ in range(length)]
    for number, frame in enumerate(frames):
        for id_, colour in COLOURS.items():
            frame[disc(id_, number) & (not is_hidden(id_, number))] = colour
    return frames


def write_discs(folder, length=LENGTH, **options):
    return write_folder(folder, discs(length, **options))


def which_disc(found_box, number):
    """The disc that a box is on, or None."""
    if found_box is None or np.isnan(found_box).any():
        return None
    return next((id_ for id_ in COLOURS if np.abs(np.subtract(found_box, box(id_, number))).max() < 5), None)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return outcome


def outputs_in(folder):
    """The content of each file that holds results."""
    files = [*folder.glob("*.csv"), *folder.glob("masks/*")]
    assert files
    return {path.relative_to(folder): path.read_bytes() for path in files}


class Client:
    """What the page does, with no browser."""

    def __init__(self, address):
        self.address, parts = address, urlsplit(address)
        self.port, self.root = parts.port, parts.path

    def request(self, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            path = path if path.startswith("/") else self.root + path
            headers = {"Content-Type": "application/json", **(headers or {})}
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get(self, path):
        response = self.request(f"api/{path}")
        assert response.status == 200, response.body
        return json.loads(response.body)

    def post(self, do, **fields):
        response = self.request("api/actions", json.dumps({"do": do, **fields}))
        return response.status, json.loads(response.body)

    def start(self, do, **fields):
        status, answer = self.post(do, **fields)
        assert status == 200, answer
        return answer

    def act(self, do, **fields):
        """Gives the answer once whatever it set going has ended."""
        answer = self.start(do, **fields)
        self.wait()
        return answer

    def wait(self):
        return until(lambda: (state := self.get("state"))["task"] is None and state)

    def timeline(self):
        return until(lambda: (timeline := self.get("timeline"))["isComplete"] and timeline)

    def boxes(self, number):
        return {each["id"]: each.get("box") for each in self.get(f"frames/{number}/objects")}

    def discs(self, number):
        return {id_: which_disc(found, number) for id_, found in self.boxes(number).items()}

    def mark_both(self):
        for id_ in COLOURS:
            self.act("box", frame=0, box=box(id_, 0))


@contextmanager
def reviewing(subject, folder="", video=None, **options):
    """A server in this process."""
    job = Job(str(subject), str(folder), **options)
    with Desk(*open_review(job, video and str(video), "cpu")) as desk, serving(desk) as address:
        client = Client(address)
        client.desk = desk
        client.wait()
        yield client


@contextmanager
def command(*arguments, cwd):
    """A server that a command in its own process has started."""
    words = [sys.executable, "-c", _WITH_NO_BROWSER, *map(str, arguments), "--device", "cpu"]
    with subprocess.Popen(words, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().strip())
            client.process = process
            client.wait()
            yield client
        finally:
            process.kill()


_WITH_NO_BROWSER = "import webbrowser; webbrowser.open = id; from gputrack.cli import main; main()"
