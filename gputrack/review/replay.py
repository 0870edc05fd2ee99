"""The results of a marks file, with no page."""

import warnings
from collections.abc import Callable, Generator
from contextlib import closing

from gputrack.io import Result
from gputrack.review.history import History
from gputrack.review.marks_file import MarksFile
from gputrack.review.outcome import results_of
from gputrack.review.source import Source
from gputrack.review.steps import Track
from gputrack.review.store import Store


def replay(
    marks: MarksFile, video: str, device: str, with_frames: bool, on_frame: Callable[[], None] = lambda: None
) -> Generator[Result, None, None]:
    """Take every step again, track whatever they left open, and give each frame's result. ``on_frame`` may raise."""
    source = Source(video, marks.setup, device)
    source.require_shape(marks.frame_shape)
    if source.damage:
        warnings.warn(f"{source.damage}; only the frames before that are tracked", stacklevel=1)
    with closing(Store()) as store:
        history = History(source, store)
        for step in marks.steps if marks.is_partial else (*marks.steps, Track()):
            history.apply(step, on_change=lambda _: on_frame())
        for result in results_of(history.view, source, with_frames, marks.is_partial):
            on_frame()
            yield result
