"""A person's steps and their results. The page, ``track --marks`` and ``batch`` all get their results from here."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from pydantic import TypeAdapter

from gputrack.review.effects import changes_of
from gputrack.review.source import Source
from gputrack.review.state import Change, State, Still
from gputrack.review.steps import Load, Step, Track
from gputrack.review.store import Store, StoredSheet, StoredStep
from gputrack.review.view import View

_STEP: TypeAdapter[Step] = TypeAdapter(Step)


class _Entry(NamedTuple):
    step: Step
    state: State
    """After it."""


class History:
    """One thread at a time may change it. Any may read its ``view``.

    A long step is taken with ``begin``, then ``absorb`` for each of its changes, and ``end``, which may come early.
    """

    def __init__(self, source: Source, store: Store) -> None:
        self.source, self._store = source, store
        self._done: list[_Entry] = []
        self._undone: list[_Entry] = []
        """The last is the first to be redone."""
        self._absorbed = 0
        self._show()

    def _show(self) -> None:
        state = self._done[-1].state if self._done else State()
        self.view = View(self._store, self.source.frames, self.source.frame_shape, len(self._done), state)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(entry.step for entry in self._done)

    @property
    def can_undo(self) -> bool:
        return any(not (step.joined or isinstance(step, Load)) for step in self.steps)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def restore(self, steps: Sequence[Step]) -> Sequence[Step]:
        """Take from the store the results of as many of these steps as it has. Gives those that are left to apply."""
        self._store.roll_back()
        stored = self._store.steps()
        entries = [_Entry(_STEP.validate_json(row.step), State.model_validate_json(row.state)) for row in stored]
        shared = 0
        while shared < min(len(steps), len(entries)) and steps[shared] == entries[shared].step:
            shared += 1
        if shared == len(steps) < len(stored) and stored[shared].is_running:  # the server was killed as it tracked
            self._store.put_step(shared, stored[shared]._replace(is_running=False))
            self._store.commit()
            shared += 1
        self._done, self._undone = entries[:shared], entries[shared:][::-1]
        self._show()
        return steps[shared:]

    def apply(
        self,
        step: Step,
        still_at: Callable[[int], Still] | None = None,
        on_change: Callable[[Change], None] | None = None,
    ) -> None:
        """Take a whole step, or none of it."""
        done, undone = list(self._done), list(self._undone)
        try:
            with closing(self.begin(step, still_at)) as changes:
                for change in islice(changes, step.stopped_after if isinstance(step, Track) else None):
                    self.absorb(change)
                    if on_change is not None:
                        on_change(change)
            self._write(step, is_running=False)
        except BaseException:
            self._store.roll_back()
            self._done, self._undone = done, undone
            self._show()
            raise

    def begin(self, step: Step, still_at: Callable[[int], Still] | None = None) -> Generator[Change, None, None]:
        """The step's changes. Asking for one does the work, but changes nothing yet."""
        self._store.drop_from(len(self._done))
        self._done.append(_Entry(step, self.view.state))
        self._undone, self._absorbed = [], 0
        self._show()
        return changes_of(step, self.source, lambda: self.view, still_at or self.source.still)

    def absorb(self, change: Change) -> None:
        position, edits = len(self._done) - 1, len(self.view.state.edits)
        for number, sheet in change.sheets.items():
            self._store.put_sheet(number, position, StoredSheet(edits, sheet.to_bytes()))
        self._done[-1] = self._done[-1]._replace(state=change.state)
        self._absorbed += 1
        self._show()

    def save_progress(self) -> None:
        """From now on, a killed server finds the tracking as if it had been stopped here."""
        self._write(self._stopped_here(), is_running=True)

    def end(self, is_finished: bool) -> None:
        if self._absorbed:
            self._write(self._done[-1].step if is_finished else self._stopped_here(), is_running=False)
            return
        self._done.pop()
        self._store.commit()
        self._show()

    def _stopped_here(self) -> Step:
        return self._done[-1].step.model_copy(update={"stopped_after": self._absorbed})

    def _write(self, step: Step, is_running: bool) -> None:
        state = self._done[-1].state
        self._store.put_step(
            len(self._done) - 1, StoredStep(step.model_dump_json(), state.model_dump_json(), is_running)
        )
        self._store.commit()
        if not is_running:
            self._done[-1] = _Entry(step, state)

    def undo(self) -> None:
        if not self.can_undo:
            raise ValueError("there is nothing to undo")
        self._undone.append(self._done.pop())
        while self._undone[-1].step.joined:
            self._undone.append(self._done.pop())
        self._show()

    def redo(self) -> None:
        if not self.can_redo:
            raise ValueError("there is nothing to redo")
        self._done.append(self._undone.pop())
        while self._undone and self._undone[-1].step.joined:
            self._done.append(self._undone.pop())
        self._show()
