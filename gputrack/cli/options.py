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
    typer.Option("--preset", metavar="NAME", help="A variant of dgacm, such as paper.", rich_help_panel=_PANEL),
]
DeviceOption = Annotated[
    str,
    typer.Option("--device", metavar="D", help="auto, cpu, cuda, cuda:N or a GPU's number.", rich_help_panel=_PANEL),
]
SeedOption = Annotated[
    int, typer.Option("--seed", metavar="N", help="The same seed gives the same result.", rich_help_panel=_PANEL)
]
