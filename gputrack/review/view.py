"""The results as they stand after some steps."""

from dataclasses import dataclass

from gputrack.geometry import Shape
from gputrack.review.sheet import Sheet
from gputrack.review.state import State
from gputrack.review.store import Store


@dataclass(frozen=True)
class View:
    store: Store
    frames: range
    frame_shape: Shape
    step_count: int
    state: State

    @property
    def positions(self) -> range:
        """Of the steps whose sheets count."""
        return range(self.state.first_step, self.step_count)

    def sheet(self, number: int) -> Sheet:
        stored = self.store.sheet(number, self.positions)
        sheet = Sheet.of({}, self.frame_shape) if stored is None else Sheet.from_bytes(stored.content, self.frame_shape)
        return sheet.edited(self.state.edits[0 if stored is None else stored.edits :], number)

    def require_frame(self, number: int) -> None:
        if number not in self.frames:
            raise ValueError(f"there is no frame {number}; the frames are {self.frames[0]} to {self.frames[-1]}")

    def require_object(self, id_: int) -> None:
        if id_ > self.state.highest_id:
            raise ValueError(f"there is no object {id_}")

    def require_objects(self) -> None:
        if not self.state.highest_id and self.state.crowd is None:
            raise ValueError("nothing is marked yet; mark an object, or find all objects")

    def last_seen(self, id_: int, number: int, direction: int) -> int | None:
        """The frame in which an object was last found, on its way to frame ``number``."""
        while id_ in (sheet := self.sheet(number)):
            if sheet[id_].found:
                return number
            number -= direction
        return None
