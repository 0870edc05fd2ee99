"""What commands say on standard error: progress, notices and users' mistakes."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn

# File names are text, never markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def progress_bar() -> Progress:
    """A bar that shows on terminals only, and goes when it is done."""
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C and SIGTERM back for the function that this gives. A second signal, or an early one, acts at once."""
    asked = tracking = False

    def on_signal(*_: object) -> None:
        nonlocal asked
        if asked or not tracking:
            raise KeyboardInterrupt
        asked = True

    def stop_if_asked() -> None:
        nonlocal tracking
        tracking = True
        if asked:
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop_if_asked
    except KeyboardInterrupt as interrupt:
        console.print("; ".join(["error: interrupted", *getattr(interrupt, "__notes__", [])]))
        raise typer.Exit(130) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba compiles a kernel that is not in its cache."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                self.said = True
                console.print("Compiling kernels for this machine, which can take minutes. Later runs reuse them.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
