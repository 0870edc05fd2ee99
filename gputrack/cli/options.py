"""Options that several commands share. Their defaults are "dgacm", None, "auto" and 0."""

from typing import Annotated

import typer

from gputrack.trackers.catalog import TRACKERS

_PANEL = "Tracker"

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
    str | None,
    typer.Option(
        "--arena", metavar="PNG|X,Y,...", help="Where they can be: a mask, a box or a polygon.", rich_help_panel=_CROWD
    ),
]


def refuse_tracker_with_all(tracker: str, preset: str | None) -> None:
    if tracker != "dgacm" or preset is not None:
        raise ValueError("--all has a tracker of its own; leave out --tracker and --preset")
