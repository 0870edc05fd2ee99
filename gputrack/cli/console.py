"""What commands say on standard error: progress, notices and users' mistakes."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn

USER_ERRORS = (ValueError, TypeError, OSError, ModuleNotFoundError)

# File names are text, never markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def describe(error: BaseException) -> str:
    """One line for an error and its notes."""
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join("; ".join([text, *getattr(error, "__notes__", [])]).splitlines())


def progress_bar() -> Progress:
    """A bar that shows on terminals only, and goes when it is done."""
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once, if Numba compiles a kernel that is not in its cache."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                self.said = True
                console.print("Compiling kernels for this machine. Later runs reuse them and start at once.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
