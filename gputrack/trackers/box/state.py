"""What the host knows of each box. Every decision is a loop over an array of these records."""

import numpy as np

from gputrack.backends.records import POSE, record

BOX = record(x=float, y=float, width=float, height=float, angle=float)
"""A rotated box about ``(x, y)``."""
SIGHTING = record(box=BOX, score=float, pose=POSE)
"""The result of one search. The pose is relative to the box that was searched around."""
PRESENCE = record(recent=float, usual=float, is_lost=np.int32)

STATE = record(
    id=np.uint32,
    size_index=np.int32,  # always 0: maps of every shape fit the one working size
    is_followed=np.int32,  # not if it is marked in this frame, or nothing tells it from its surroundings
    rows=np.int32,  # of its cue maps
    columns=np.int32,
    box=BOX,
    marked=BOX,
    shrink_x=float,  # the user's box over the marked one, which is never tiny
    shrink_y=float,
    motion=record(x=float, y=float, angle=float),
    searched=BOX,  # what the next search is around
    seen=SIGHTING,
    presence=PRESENCE,
    age=np.int32,
    peak_score=float,  # the highest of late
    taught_score=float,  # of the last sighting that was learned from
    lesson_phase=float,
    filled=np.int32,  # frames that have been described since the last update
    current_bias=float,
    marked_bias=float,
    likeness=float,
)
