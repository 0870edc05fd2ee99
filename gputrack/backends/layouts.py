"""Sizes and tables that the ``warp`` and ``cues`` kernels of both devices share with their callers.

* The **maps** are ``(h, w, CUE_CHANNELS)``. Poses never sample their last row, so that vector loads may run into it.
* A **pose** is a row ``x, y, log scale, angle, log aspect, merit``: a change to the stance, x and y in target sizes.
* The **stance** is: map pixels per target size in x and in y; the patch's width and height in target sizes; its angle;
  and five priors, the merit lost per squared unit of each part of a pose. The stance is centred on the maps.
* The **grid** has the rows u, v and window: points in -0.5..0.5 of the patch, and weights whose squares sum to 1.
  The number of points is a multiple of 16.
* The **colours** have three rows of ``COLOUR_CODES``: shares in the target, shares around it, and the target's odds.
* The **cues** have a row each: first channel, end channel, 1 if centred, a floor under the squared norm, and a gain.
"""

PATCH_SIDE = 32
"""Of the patches that ``patch_errors`` scores."""
POSE_LENGTH = 6
STANCE_LENGTH = 10

CUE_CHANNELS = 12
"""Eight gradient directions, then those below."""
ODDS_CHANNEL, GREY_CHANNEL, CHROMA_CHANNEL = 8, 9, 10
COLOUR_LEVELS, CHROMA_GAIN = 12, 24.0
"""A colour's code has this many levels of grey and of each chroma channel, whose levels are 1 / gain apart."""
COLOUR_CODES = COLOUR_LEVELS**3
RARE_COLOUR = 1e-4
"""Colours with less of a share than this have odds near one third."""
TARGET_RADIUS, SURROUND_RADIUS = 0.85, 2.5
"""Colours are counted within an ellipse of the first radius, and from the box out to the second; the box has 1."""
LUMA = (0.299, 0.587, 0.114)
CELL_BLUR = 0.3
"""The outer taps of the 3-tap blur over cells."""
CONTRAST_RADIUS = 4
"""Gradients are divided by their mean within this many cells, plus the floor."""
CONTRAST_FLOOR = 0.02

GREY, EDGE = -1, -2
"""Kinds for ``plain_cues``; any other kind is the index of a plane to copy."""
