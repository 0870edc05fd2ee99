"""The ``gputrack`` command."""

import logging
import sys
import warnings
from collections.abc import Sequence

import typer

from gputrack.cli import batch, demo, evaluate, info, review, track
from gputrack.cli.console import console
from gputrack.errors import USER_ERRORS, describe

app = typer.Typer(
    help="Follow objects through video, on CUDA or the CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(track.track)
app.command()(review.review)
app.command()(track.frame)
app.command()(batch.batch)
app.command("eval")(evaluate.evaluate)
app.command()(info.info)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake gets one line and no traceback."""
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs the damage that our errors name
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: console.print(f"warning: {message}")
        try:
            app(arguments, prog_name="gputrack")
        except USER_ERRORS as error:
            console.print(f"error: {describe(error)}")
            sys.exit(1)
