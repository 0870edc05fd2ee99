"""What the host knows of each object. Every decision is a loop over an array of these records."""

import numpy as np

from gputrack.backends.records import BOUNDS, record

ABSENT, FOLLOWED, STILL, LOST, MARKED, FOUND_AGAIN, HELD = range(7)
"""An object's status in a frame. An absent row has no object. A still object is held if it keeps its last outline."""

BOX = record(x=float, y=float, width=float, height=float)
USUAL = record(quick=float, slow=float, texture=float, flow_error=float)
"""Running means of a mask's measures. ``flow_error`` is negative until there has been a flow."""
GROWTH = record(peak_area=float, unexplained=float, usual_change=float, wary_frames=np.int32)

STATE = record(
    id=np.uint32,
    status=np.int32,
    size_index=np.int32,  # of its working size
    wanted_size_index=np.int32,
    is_grey=np.int32,
    contrast=float,  # multiplies the window's intensities
    phase=np.uint32,  # a random number, new in each frame
    # The square root of its area in frame pixels, lately and over a longer time.
    size=float,
    usual_size=float,
    body_area=float,  # its area over a long time, which swallowing another object hardly changes
    box=BOX,  # holds the mask, but shrinks slowly
    velocity_x=float,
    velocity_y=float,
    window=BOUNDS,  # where it is looked for next
    mask_window=BOUNDS,  # where its last mask lies
    last_box=BOUNDS,  # that mask's bounds
    outline=BOUNDS,  # what its latest outline spans
    reported_box=BOUNDS,  # the bounds of that outline's mask
    frames_lost=np.int32,
    emerging_frames=np.int32,  # for this many more, the rest of it may still be coming out from a cover
    was_lost=np.int32,  # just before that, so that its plate is new and may hold parts of it
    score=float,
    is_guess=np.int32,  # it was marked with no exact outline
    motion_backing=float,  # 0..1: how clearly it has lately moved apart from its background
    is_whole=np.int32,  # this frame is a good view of it
    usual=USUAL,
    growth=GROWTH,
)
