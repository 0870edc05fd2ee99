"""``gputrack track`` and ``gputrack frame``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gputrack.cli import running
from gputrack.cli.console import compile_notice, interruptible, progress_bar
from gputrack.cli.grid import save_grid
from gputrack.cli.job import Job
from gputrack.cli.job_options import with_job_options
from gputrack.cli.options import (
    INPUT,
    OBJECTS,
    OUTPUT,
    ChannelsOption,
    DeviceOption,
    IntensitiesOption,
    SeriesOption,
    option,
)
from gputrack.cli.review import select_objects

_MOST_LISTED = 8

Video = Annotated[
    str, typer.Argument(metavar="VIDEO", help="A video, a folder of images, a TIFF stack or a camera's number.")
]


@with_job_options
def track(
    options: dict[str, Any],
    video: Video,
    output: Annotated[str, option(OUTPUT, "DIR", "The folder for the results.", "--output", "-o")],
    select: Annotated[bool, option(OBJECTS, None, "Mark the objects in a browser.", "--select")] = False,
    overwrite: Annotated[bool, option(OUTPUT, None, "Replace an earlier run's files.", "--overwrite")] = False,
    device: DeviceOption = "auto",
) -> None:
    """Follow objects through a video; write masks, tables and an overlay.

    With no --box, --mask, --marks or --select, it follows the main moving object. With --all, it finds every
    object, and any marks are examples.
    """
    job = Job(video, output, **options)
    if select:
        running.open_writer(job, job.open(), job.output_names(), job.measuring(), overwrite)  # before any marking
        job = select_objects(job, device)
    with compile_notice(), interruptible() as stop_if_asked, progress_bar() as bar:
        task = bar.add_task("Tracking", total=None, visible=False)

        def on_frame(expected: int | None) -> None:
            stop_if_asked()
            done = bar.tasks[0].completed + 1
            bar.update(task, completed=done, total=expected and max(expected, done), visible=True)

        length, lost = running.run(job, device, overwrite, on_frame, say=typer.echo)
    losses = [f"; object {id_} was lost in {missed}" for id_, missed in lost.items()]
    if len(losses) > _MOST_LISTED:
        losses = [f"; {len(losses)} objects were lost in some frames"]
    typer.echo(f"Tracked {length} frames into {output}{''.join(losses)}")


def frame(
    video: Video,
    output: Annotated[Path, option(OUTPUT, "PNG", "The picture to write.", "--output", "-o")],
    start: Annotated[int, option(INPUT, "N", "The frame's number, counted from 0.")] = 0,
    channels: ChannelsOption = None,
    series: SeriesOption = None,
    intensity_range: IntensitiesOption = None,
    grid: Annotated[bool, option(OUTPUT, None, "Leave the grid out, to paint a mask on a layer over it.")] = True,
) -> None:
    """Save a frame with a coordinate grid, from which to read a --box."""
    job = Job(video, "", start=start, channels=channels, series=series, intensity_range=intensity_range)
    save_grid(job.start_frame(), output, grid)
    typer.echo(f"Wrote {output}")
