"""``gputrack track`` and ``gputrack frame``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gputrack.cli.console import compile_notice, interruptible, progress_bar
from gputrack.cli.job import ALL_DEFAULT, Job
from gputrack.cli.options import (
    AllOption,
    ArenaOption,
    CountOption,
    DeviceOption,
    DivisionsOption,
    PresetOption,
    SeedOption,
    TrackerOption,
)
from gputrack.cli.select import choose_objects, save_grid

_OBJECTS, _INPUT, _OUTPUT = "Objects", "Input", "Output"
_MOST_LISTED = 8


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Video = Annotated[
    str, typer.Argument(metavar="VIDEO", help="A video, a folder of images, a TIFF stack or a camera's number.")
]
Channels = Annotated[str | None, _option(_INPUT, "C,...", "One to three channels, as for a TIFF with Z or C axes.")]
Series = Annotated[int | None, _option(_INPUT, "N", "Which of a TIFF's several series to read, from 0.")]
Intensities = Annotated[str | None, _option(_INPUT, "LOW,HIGH", "The values of black and white.")]


def track(
    video: Video,
    output: Annotated[str, _option(_OUTPUT, "DIR", "The folder for the results.", "--output", "-o")],
    box: Annotated[list[str] | None, _option(_OBJECTS, "X,Y,W,H", "An object's box. Repeat it for more.")] = None,
    mask: Annotated[str | None, _option(_OBJECTS, "PNG", "A mask, or an image of several labels.")] = None,
    select: Annotated[bool, _option(_OBJECTS, None, "Mark the objects in a window.", "--select")] = False,
    start: Annotated[
        int | None, _option(_OBJECTS, "N", "The frame that is marked. Earlier ones are tracked backwards.")
    ] = None,
    correct: Annotated[
        list[str] | None, _option(_OBJECTS, "N:[ID:]BOX|PNG", "Correct an object on frame N, or add a new ID.")
    ] = None,
    remove: Annotated[list[str] | None, _option(_OBJECTS, "N:ID", "Stop following an object at frame N.")] = None,
    swap: Annotated[list[str] | None, _option(_OBJECTS, "N:ID,ID", "Swap two ids from frame N on.")] = None,
    absent: Annotated[
        list[str] | None, _option(_OBJECTS, "ID:FIRST-LAST", "Count an object as lost in these frames.")
    ] = None,
    all_: AllOption = False,
    count: CountOption = None,
    divisions: DivisionsOption = False,
    arena: ArenaOption = None,
    frames: Annotated[str | None, _option(_INPUT, "FIRST:STOP", "Only these frames, counted from 0.")] = None,
    channels: Channels = None,
    series: Series = None,
    intensity_range: Intensities = None,
    outputs: Annotated[
        str, _option(_OUTPUT, "LIST", "Any of masks, csv, overlay, coco, mot, plot, doubts, objects.")
    ] = ALL_DEFAULT,
    fps: Annotated[float | None, _option(_OUTPUT, "RATE", "Frames a second, in place of the file's clock.")] = None,
    pixel_size: Annotated[float, _option(_OUTPUT, "SIZE", "A pixel's side, in the unit for the CSV and plot.")] = 1.0,
    overwrite: Annotated[bool, _option(_OUTPUT, None, "Replace an earlier run's files.", "--overwrite")] = False,
    tracker: TrackerOption = "dgacm",
    preset: PresetOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
) -> None:
    """Follow objects through a video; write masks, a table and an overlay.

    With no --box, --mask or --select, it follows the main moving object. With --all, it finds every
    object, and any marks are examples.
    """
    if select and (box or mask):
        raise ValueError("give --select, or else --box or --mask, not both")
    job = Job(
        video=video,
        output=output,
        box=box or [],
        mask=mask,
        start=start,
        frames=frames,
        correct=correct or [],
        remove=remove or [],
        swap=swap or [],
        absent=absent or [],
        tracker=tracker,
        preset=preset,
        seed=seed,
        channels=channels,
        series=series,
        intensity_range=intensity_range,
        outputs=outputs,
        fps=fps,
        pixel_size=pixel_size,
        all=all_,
        count=count,
        divisions=divisions,
        arena=arena,
    )
    with compile_notice(), interruptible() as stop_if_asked, progress_bar() as bar:
        task = bar.add_task("Tracking", total=None, visible=False)

        def on_frame(expected: int | None) -> None:
            stop_if_asked()
            done = bar.tasks[0].completed + 1
            bar.update(task, completed=done, total=expected and max(expected, done), visible=True)

        choose = (lambda: choose_objects(job, device)) if select else None
        length, lost = job.run(device, overwrite, on_frame, choose, say=typer.echo)
    losses = [f"; object {id_} was lost in {missed}" for id_, missed in lost.items() if missed]
    if len(losses) > _MOST_LISTED:
        losses = [f"; {len(losses)} objects were lost in some frames"]
    typer.echo(f"Tracked {length} frames into {output}{''.join(losses)}")


def frame(
    video: Video,
    output: Annotated[Path, _option(_OUTPUT, "PNG", "The picture to write.", "--output", "-o")],
    start: Annotated[int, _option(_INPUT, "N", "The frame's number, counted from 0.")] = 0,
    channels: Channels = None,
    series: Series = None,
    intensity_range: Intensities = None,
    grid: Annotated[bool, _option(_OUTPUT, None, "Leave the grid out, to paint a mask on a layer over it.")] = True,
) -> None:
    """Save a frame with a coordinate grid, from which to read a --box."""
    job = Job(video, "", start=start, channels=channels, series=series, intensity_range=intensity_range)
    save_grid(job.start_frame(), output, grid)
    typer.echo(f"Wrote {output}")
