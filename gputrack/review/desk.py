"""One review under way: it takes the page's actions, tracks in the background, and saves as it goes."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from gputrack.errors import USER_ERRORS, describe
from gputrack.review import actions
from gputrack.review.effects import open_ends
from gputrack.review.export import Exporter
from gputrack.review.history import History
from gputrack.review.marks_file import MARKS_NAME, MarksFile
from gputrack.review.reel import Reel
from gputrack.review.source import Source
from gputrack.review.state import BACKWARDS, FORWARDS, Change
from gputrack.review.steps import Box, Find, Paint, Step, Swap, Track
from gputrack.review.store import STORE_NAME, Store
from gputrack.review.timeline import Timeline

SAVE_EVERY = 0.5
"""Seconds of tracking that a killed server can lose."""


class Busy(Exception):
    """The action must wait for the task in hand."""


class _Stopped(Exception):
    pass


@dataclass
class Task:
    kind: str
    """``opening`` saved steps, ``preparing`` the tracker, ``tracking``, ``spreading`` or ``exporting``."""
    frame: int | None = None
    is_stopped: bool = False


class Desk:
    """Any thread may use it. Its folder is made if need be, and holds the marks, their results and any exports."""

    def __init__(self, folder: Path, marks: MarksFile, source: Source) -> None:
        self.folder, self.source, self._marks = folder, source, marks
        self.task: Task | None = None
        self.revision = 0
        """It changes when the results do."""
        self.notice: dict[str, Any] | None = None
        """How the last task ended, if that needs saying."""
        self.is_finished = threading.Event()
        self.timeline = Timeline(source.sure_score)
        self._lock, self._serials = threading.RLock(), count(1)
        self._is_tracking = False
        """A step has begun in the history, and has yet to be ended."""
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            store = stack.enter_context(closing(Store(folder / STORE_NAME)))
            store.rest_on(source.fingerprint())
            self.history = History(source, store)
            self._left = self.history.restore(marks.steps)
            """The saved steps that have yet to be applied."""
            self.save()
            self.reel = stack.enter_context(closing(Reel(source, lambda: self.task is not None)))
            self._worker = stack.enter_context(ThreadPoolExecutor(1, "gputrack-review"))
            self._closers = stack.pop_all()
        self._start(Task("opening" if self._left else "preparing"), self._open)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._closers, self._lock:
            self._stop()

    @property
    def marks(self) -> MarksFile:
        steps = self._marks.steps if self._left else self.history.steps
        return self._marks.model_copy(update={"steps": steps, "is_partial": False})

    @property
    def is_stuck(self) -> bool:
        """Some saved steps could not be applied. They are kept, but none can be added."""
        return bool(self._left) and self.task is None

    def act(self, action: actions.Action) -> dict[str, Any]:
        """Gives what the page should know of the outcome. An action that is refused changes nothing."""
        with self._lock:
            if self._is_doing("opening"):
                raise Busy("the saved work is still being opened; try again in a moment")
            if self.is_stuck:
                raise Busy("the saved marks could not be applied, so nothing can be added to them")
            if self._is_doing("exporting") and action.do != "stop":
                raise Busy("an export is running; wait for it, or stop it")
            if isinstance(action, actions.Command):
                self._command(action)
            elif isinstance(action, actions.FindAll):
                self._take([actions.find_step(action, self.history.view, self.marks.scene.arena)])
            elif isinstance(action, actions.Export):
                self._start_export(action)
            else:
                steps = actions.steps_for(action, self.history, self.reel)
                self._take(steps)
                marked = next((step.id for step in steps if isinstance(step, Box | Paint)), None)
                swapped = next((step.ids for step in steps if isinstance(step, Swap)), None)
                return {"marked": marked, "swapped": swapped}
            return {}

    def _command(self, command: actions.Command) -> None:
        if command.do in ("track", "finish"):
            self.history.view.require_objects()
        if command.do == "track" and self._is_doing("tracking"):
            return
        self._stop()
        if command.do == "track":
            self._track(Track())
        elif command.do == "finish":
            self.is_finished.set()
        elif command.do == "undo":
            with self._saving():
                self.history.undo()
        elif command.do == "redo":
            with self._saving():
                self.history.redo()

    def _is_doing(self, kind: str) -> bool:
        return self.task is not None and self.task.kind == kind

    def _take(self, steps: list[Step]) -> None:
        """Tracking that was under way goes on afterwards, also if the steps are refused. A fix spreads at once."""
        to_the_end, to_spread = self._is_doing("tracking"), self._is_doing("spreading")
        self._stop()
        try:
            with self._saving():
                for step in steps:
                    self.history.apply(step, self.reel.still)
            to_the_end = to_the_end or isinstance(steps[-1], Find)
            to_spread = to_spread or isinstance(steps[-1], Box | Paint)
        finally:
            view = self.history.view
            if to_the_end or (to_spread and any(open_ends(view, way, True) for way in (FORWARDS, BACKWARDS))):
                self._track(Track(fixes_only=not to_the_end, joined=True))

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """What the block does to the history is saved, or else taken back."""
        try:
            yield
            self.save()
        except OSError:
            self.history.restore(MarksFile.read(self.folder / MARKS_NAME).steps)
            raise
        finally:
            self.revision += 1

    def save(self) -> None:
        self.marks.write(self.folder / MARKS_NAME)

    def _start(self, task: Task, work: Callable[[Task], None]) -> None:
        def run() -> None:
            try:
                work(task)
            except _Stopped:
                pass
            except Exception as error:
                if not isinstance(error, USER_ERRORS):
                    logging.getLogger(__name__).exception("%s failed", task.kind)
                if not task.is_stopped:
                    self.notice = {"serial": next(self._serials), "error": describe(error)}
            finally:
                with self._lock:
                    if self.task is task:
                        self.task = None

        self.task = task
        self._worker.submit(run)

    def _stop(self) -> None:
        """It does not wait for the worker, which finds the task stopped before it changes anything more."""
        task, self.task = self.task, None
        if task is not None:
            task.is_stopped = True
            self._end_tracking(is_finished=False)

    def _progress(self, task: Task, frame: int | None) -> None:
        if task.is_stopped:
            raise _Stopped
        task.frame = task.frame if frame is None else frame

    def _open(self, task: Task) -> None:
        """Apply the steps whose results are not stored, and load the tracker's kernels before the first mark."""

        def on_change(change: Change) -> None:
            self.revision += 1
            self._progress(task, change.frame)

        while self._left:
            self.history.apply(self._left[0], on_change=on_change)
            self._left = self._left[1:]
        task.kind, task.frame = "preparing", None
        self.source.warm_up()

    def _track(self, step: Track) -> None:
        if self.history.view.state.ends:
            changes = self._begin(step)
            self._start(Task("spreading" if step.fixes_only else "tracking"), lambda task: self._follow(task, changes))

    def _begin(self, step: Track) -> Generator[Change, None, None]:
        changes = self.history.begin(step)
        self._is_tracking = True
        return changes

    def _follow(self, task: Task, changes: Generator[Change, None, None]) -> None:
        saved, is_finished = time.monotonic(), False
        try:
            with closing(changes):
                self._progress(task, None)
                for change in changes:
                    with self._lock:
                        self._progress(task, change.frame)
                        self.history.absorb(change)
                        if change.still is not None:
                            self.reel.keep(change.still)
                        self.revision += 1
                        if time.monotonic() >= saved + SAVE_EVERY:
                            self.history.save_progress()
                            saved = time.monotonic()
            is_finished = True
        finally:
            with self._lock:
                if not task.is_stopped:
                    self._end_tracking(is_finished, has_failed=not is_finished)

    def _end_tracking(self, is_finished: bool, has_failed: bool = False) -> None:
        if not self._is_tracking:
            return
        self._is_tracking = False
        with self._saving():
            self.history.end(is_finished)
            if has_failed and isinstance(self.history.steps[-1], Find):  # it found nothing, so the old tracks stay
                self.history.undo()

    def _start_export(self, export: actions.Export) -> None:
        self.history.view.require_objects()
        exporter = Exporter(self.folder / export.name, export, self.marks, self.history)
        self._stop()
        changes = None
        if self.history.view.state.ends and not export.is_partial:
            changes = self._begin(Track())

        def work(task: Task) -> None:
            if changes is not None:
                self._follow(task, changes)
            files = exporter.write(self.marks, lambda frame: self._progress(task, frame))
            self.notice = {"serial": next(self._serials), "exported": export.name, "files": files}

        self._start(Task("exporting"), work)
