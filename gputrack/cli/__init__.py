"""The ``gputrack`` command."""

import sys
import warnings
from collections.abc import Sequence

import typer

from gputrack.cli.console import USER_ERRORS, console, describe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _gputrack() -> None:
    """Follow objects through video, on CUDA or the CPU."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake gets one line and no traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: console.print(f"warning: {message}")
        try:
            app(arguments, prog_name="gputrack")
        except USER_ERRORS as error:
            console.print(f"error: {describe(error)}")
            sys.exit(1)
