"""Sizes and tables that the kernels of both devices share with their callers. ``planes`` has the outline kernels'.

* An object's **maps** are ``(rows, columns, CUE_CHANNELS)``, at the start of its share of a buffer. Poses never sample
  their last row, so that vector loads may run into it.
* Its **grid** has the rows u, v and window: points in -0.5..0.5 of the patch, and weights whose squares sum to 1.
  The number of points is a multiple of 16.
* Its **colours** have three rows of ``COLOUR_CODES``: shares in the target, shares around it, and the target's odds.
"""

PATCH_SIDE = 32
"""Of the patches that ``patch_errors`` scores."""

CUE_CHANNELS = 12
"""Eight gradient directions, then those below."""
ODDS_CHANNEL, GREY_CHANNEL, RED_CHANNEL, BLUE_CHANNEL = 8, 9, 10, 11
COLOUR_LEVELS, CHROMA_GAIN = 12, 24.0
"""A colour's code has this many levels of grey and of each chroma channel, whose levels are 1 / gain apart."""
COLOUR_CODES = COLOUR_LEVELS**3
IN_TARGET, AROUND_TARGET, TARGET_ODDS = range(3)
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

TABLE_BITS = 14
"""A hashed grid has 2¹⁴ weights, or fewer for a small target."""
GRIDS_PER_GROUP = 3
"""Neighbouring grids that have the same features and cell sizes, and differ in their offsets."""

FLOW_RADIUS = 2
"""Of the window in which the flow is taken to be constant."""
FLOW_ROBUSTNESS = 0.006
"""How fast strong gradients and large errors lose weight."""

GLANCE_POINTS, GLANCE_BANDS, GLANCE_CELLS = 2048, 8, 5
"""A glance at a frame reads a grid of at most so many pixels. It gives the mean green of each of so many bands, from
the darkest pixels to the brightest, and then so many rows and columns of cells: mean red, green, blue and chroma."""

GREY, EDGE = -1, -2
"""Kinds for ``plain_cues``; any other kind is the index of a plane to copy."""
