"""The tables that the linking steps pass to one another. Lengths are in pixels, and times in frames."""

import numpy as np

TRAITS = 5
"""What tells look-alikes apart: log area, mean evidence, green, and red and blue less green."""
NONE = -1

_ELLIPSE = [("x", "f8"), ("y", "f8"), ("xx", "f8"), ("xy", "f8"), ("yy", "f8")]
"""The centre and covariance of a body's pixels."""

PIECE = np.dtype([*_ELLIPSE, ("area", "f8"), ("peak", "f8"), ("traits", "f8", TRAITS)])
"""A connected part of one frame's foreground: a body, several that touch, or a fragment."""

OBJECT = np.dtype(
    [
        ("id", "i8"),
        *_ELLIPSE,
        ("step_x", "f8"),  # its last step
        ("step_y", "f8"),
        ("last_x", "f8"),  # where it was before it was moved to where it is expected
        ("last_y", "f8"),
        ("major", "f8"),  # the variances along its axes when it is alone
        ("minor", "f8"),
        ("area", "f8"),
        ("traits", "f8", TRAITS),  # their slow means
        ("age", "i8"),
        ("lone", "i8"),  # frames in which it has had a piece to itself
        ("missed", "i8"),  # frames since it was seen
        ("squeezed", "i8"),  # frames for which its piece has had no room for it
        ("partner", "i8"),  # the id that it touched last
        ("touching", "i8"),  # frames for which it has shared a piece
        ("overlap", "f8"),  # the most that was hidden in that time, 0..1
        ("apart", "i8"),  # frames since then, while the verdict on a swap is open
        ("new_traits", "f8", TRAITS),  # their means over those frames
        ("is_marked", "?"),  # by the user
        ("is_hidden", "?"),  # the user removed it; it is still followed, or it would come back as new
    ],
    align=True,
)

HABITS = np.dtype(
    [
        ("stride", "f8"),  # the usual error of a prediction
        ("inertia", "f8"),  # the share of a step that carries over to the next
        ("step_products", "f8"),  # running sums that give the inertia
        ("step_squares", "f8"),
        ("spreads", "f8", TRAITS),  # how much one object's traits vary
        ("seen", "f8"),  # lone bodies that these were learned from
    ],
    align=True,
)
"""What the whole crowd has shown of how it moves and varies."""

OUTCOME = np.dtype([("partner", "i8"), ("overlap", "f8"), *PIECE.descr])
"""What a frame shows of one object. The area is 0 if it shows nothing; ``partner`` is a row that it touches."""
