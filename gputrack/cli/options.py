"""Options that several commands share. Their defaults are "dgacm", None, "auto" and 0."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from gputrack.trackers.catalog import TRACKERS

OBJECTS, INPUT, OUTPUT, MEASURES = "Objects", "Input", "Output", "Measurements"
_PANEL = "Tracker"


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


ChannelsOption = Annotated[str | None, option(INPUT, "C,...", "One to three channels, as for a TIFF with Z or C axes.")]
SeriesOption = Annotated[int | None, option(INPUT, "N", "Which of a TIFF's several series to read, from 0.")]
IntensitiesOption = Annotated[str | None, option(INPUT, "LOW,HIGH", "The values of black and white.")]

TrackerOption = Annotated[
    str,
    typer.Option(
        "--tracker",
        metavar="|".join(TRACKERS),
        help="dgacm gives outlines; the others give boxes.",
        rich_help_panel=_PANEL,
    ),
]
PresetOption = Annotated[
    str | None,
    typer.Option("--preset", metavar="NAME", help="A tracker's variant, such as paper.", rich_help_panel=_PANEL),
]
DeviceOption = Annotated[
    str,
    typer.Option("--device", metavar="D", help="auto, cpu, cuda, cuda:N or a GPU's number.", rich_help_panel=_PANEL),
]
SeedOption = Annotated[
    int, typer.Option("--seed", metavar="N", help="The same seed gives the same result.", rich_help_panel=_PANEL)
]

_CROWD = "Crowds"

AllOption = Annotated[
    bool, typer.Option("--all", help="Find and follow every animal, cell or particle.", rich_help_panel=_CROWD)
]
CountOption = Annotated[
    int | None, typer.Option("--count", metavar="N", help="There are exactly this many.", rich_help_panel=_CROWD)
]
DivisionsOption = Annotated[
    bool, typer.Option("--divisions", help="They divide; record each one's parent.", rich_help_panel=_CROWD)
]
ArenaOption = Annotated[
    Sequence[str], option(_CROWD, "[NAME=]SHAPE", "Where they can be, in any form of --zone. Repeat it for more.")
]


def refuse_tracker_with_all(tracker: str, preset: str | None) -> None:
    if tracker != "dgacm" or preset is not None:
        raise ValueError("--all has a tracker of its own; leave out --tracker and --preset")
