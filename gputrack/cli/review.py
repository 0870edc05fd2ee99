"""``gputrack review``, and the same page for ``track --select``. The server is loaded only when one of them runs."""

import os
import shlex
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from gputrack.cli.console import compile_notice, console
from gputrack.cli.job import Job
from gputrack.cli.options import (
    INPUT,
    MEASURES,
    OUTPUT,
    ChannelsOption,
    DeviceOption,
    IntensitiesOption,
    PresetOption,
    SeedOption,
    SeriesOption,
    TrackerOption,
    option,
)

if TYPE_CHECKING:
    from gputrack.review.desk import Desk

DEMO_FOLDER = Path("gputrack-demo-review")
_DEMO_LENGTH, _DEMO_SHAPE = 180, (540, 960)
_PAGE = "Page"


def review(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[VIDEO|DIR]", help="Footage, results, or an earlier review. By default, a generated clip."
        ),
    ] = None,
    output: Annotated[
        str | None, option(OUTPUT, "DIR", "The folder that keeps the work. By default NAME-review.", "--output", "-o")
    ] = None,
    video: Annotated[str | None, option(INPUT, "VIDEO", "Where the footage of DIR is, if it has moved.")] = None,
    frames: Annotated[str | None, option(INPUT, "FIRST:STOP", "Only these frames, counted from 0.")] = None,
    start: Annotated[int | None, option(INPUT, "N", "The frame to show first.")] = None,
    channels: ChannelsOption = None,
    series: SeriesOption = None,
    intensity_range: IntensitiesOption = None,
    fps: Annotated[float | None, option(MEASURES, "RATE", "Frames a second, in place of the file's clock.")] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free one.", rich_help_panel=_PAGE)
    ] = 0,
    browser: Annotated[bool, option(_PAGE, None, "Open the page, where there is a display.")] = True,
    tracker: TrackerOption = "dgacm",
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
) -> None:
    """Mark, track, look, correct and export in a browser.

    The work is saved as you go. Ctrl-C stops the server, and the same command goes on from there.
    """
    from gputrack.cli.review_opening import open_review
    from gputrack.review.desk import Desk

    if subject is None:
        output = output or str(DEMO_FOLDER)
        subject = str(_demo_clip(Path(output)))
    job = Job(
        subject,
        output or "",
        frames=frames,
        channels=channels,
        series=series,
        intensity_range=intensity_range,
        fps=fps,
        tracker=tracker,
        preset=preset,
        seed=seed,
    )
    with compile_notice(), Desk(*open_review(job, video, device)) as desk:
        _serve(desk, port, start, browser, is_selecting=False)
    console.print(f"Stopped. The work is saved; gputrack review {shlex.quote(str(desk.folder))} goes on from here")


def select_objects(job: Job, device: str) -> Job:
    """Let the person mark the job's video, and give the job that replays those marks."""
    from gputrack.cli import marked_jobs
    from gputrack.cli.review_opening import open_review
    from gputrack.review.actions import FindAll, find_step
    from gputrack.review.desk import Desk
    from gputrack.review.marks_file import MARKS_NAME
    from gputrack.review.steps import Box, Paint

    if given := marked_jobs.given_options(job, (*marked_jobs.MARKING, "marks")):
        raise ValueError(f"give --select or {given[0]}, not both; the page can do what {given[0]} does")
    job.make_tracker(device)  # it refuses options that do not go together
    with compile_notice(), Desk(*open_review(replace(job, output=""), None, device)) as desk:
        if not _serve(desk, 0, job.start, browser=True, is_selecting=True):
            console.print(f"error: interrupted; the marks so far are in {desk.folder}")
            raise typer.Exit(130)
        if job.all and desk.marks.crowd is None:  # what was marked are examples
            arena = marked_jobs.arena_of(job, desk.source.frame_shape) or desk.marks.scene.arena
            marked = next(step.frame for step in reversed(desk.marks.steps) if isinstance(step, Box | Paint))
            find = FindAll(do="find", frame=marked, count=job.count, divisions=job.divisions)
            desk.history.apply(find_step(find, desk.history.view, arena))
            desk.save()
    return marked_jobs.with_only_marks(job, desk.folder / MARKS_NAME)


def _serve(desk: "Desk", port: int, start: int | None, browser: bool, is_selecting: bool) -> bool:
    """Until Ctrl-C, SIGTERM or the page's Done button. Says whether it was the button."""
    from gputrack.review.server import serving

    if start is not None:
        desk.history.view.require_frame(start)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), serving(desk, port, start, is_selecting) as address:
            port = urlsplit(address).port or port
            console.print(f"Reviewing {desk.source.video.name}. The work is saved in {desk.folder} as you go.")
            console.print(f"From another machine, first run: ssh -L {port}:127.0.0.1:{port} {socket.gethostname()}")
            ending = "Done there" if is_selecting else "Ctrl-C here"
            console.print(f"Open this address, and press {ending} to end:")
            print(address, flush=True)
            if browser and _has_display():
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # some never return
            while not desk.is_finished.wait(0.5):  # Windows takes no Ctrl-C during a wait with no limit
                pass
    finally:
        signal.signal(signal.SIGTERM, handler)
    return desk.is_finished.is_set()


def _has_display() -> bool:
    """With none, a text browser would take over the terminal."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _demo_clip(folder: Path) -> Path:
    from gputrack.evaluation.generated import moving_clip
    from gputrack.io import OverlayWriter

    path, draft = folder / "creatures.mp4", folder / ".creatures.mp4"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        clip = moving_clip(_DEMO_LENGTH, _DEMO_SHAPE, objects=3, size=110, lookalikes=True, seed=1)
        with OverlayWriter(draft) as video:
            for frame in clip.frames:
                video.write(frame, {})
        draft.rename(path)
    return path
