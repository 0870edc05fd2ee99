"""The planes and constants that the outline kernels of both devices share with their callers.

Lengths are in working pixels. A working picture is square, and its side is a multiple of 16.
"""

LUMA, CR, CB, GRADIENT, MEAN_LUMA, MEAN_CR, MEAN_CB, TEXTURE, COSINE, SINE, POSITION_X, POSITION_Y = range(12)
"""A pixel's features. The cosine and sine are of twice the gradient's usual direction."""
FEATURES = 12
WIDE_LUMA, WIDE_TEXTURE = MEAN_CR, MEAN_CB
"""Grey footage has no chroma, so these planes hold means over a wider square."""
MEAN_RADIUS, TENSOR_RADIUS, WIDE_LUMA_RADIUS, WIDE_TEXTURE_RADIUS = 2, 3, 7, 6
CR_GAIN, CB_GAIN = 3 * 0.713, 3 * 0.564
"""Chroma is tripled, since shading changes it less than luma."""

TENSOR_COSINE, TENSOR_SINE, TENSOR_ENERGY = range(3)
"""The luma gradient's structure tensor."""
QUICK, SLOW = range(2)
"""The two SVMs' scores."""
SCORE_LIMIT = 1.9
ACROSS, DOWN = range(2)
"""The planes of a flow, and of the contrasts and the costs of cuts between neighbours."""
SPEED, MATCH, WITNESS = range(3)
"""Motion evidence: from how far a pixel's flow departs from the background's, and from how much better it matches.
The third is their weighted sum with the plate's: all the evidence that owes nothing to earlier masks."""
MOTION_PLANES = 3

NEAR, CLEAR = 2.0, 3.5
"""Distances from the carried mask: within its rim, and beyond doubt in the background."""
FIT_STRIDE, FIT_ROUNDS = 6, 8
"""The background's flow is fitted to a grid of this pitch, by so many rounds of reweighted least squares."""
LOWEST_KEY, KEYS = (127 - 6) * 16, 256
"""For a median, a float's top bits are its bin: 16 bins to the octave, from 2⁻⁶ to 2¹⁰."""

PLATE_CHROMA, PLATE_NOISE = 0.5, 4.0
"""The plate is what was last seen of the background at each pixel, the ground under the target too. A pixel of it is
four bytes: luma, Cr and Cb, with chroma halved and about 128, and how surely it is known. Differences from it are sums
over those three, and are noise below about the second number."""
STILL_CAMERA = 1.05
"""The camera is taken to be fixed unless its fitted motion leaves this many times less error than none."""

CARRIED_WORTH = 8
"""A mask's main piece has the most pixels, with this many more for each one that was carried."""
LARGE_PIECE, CARRIED_SHARE, OWN_WAY = 0.04, 0.3, 1.5
"""Beside a whole body, a piece with this share of its area is another body if less than this share of it was carried,
or if their mean flows differ by this much."""
COMMON_FATE, FLOW_NOISE = 0.6, 0.25
"""But it is the same body if that difference, with this much noise, is under this share of the target's own motion."""
FLOW_STEPS = 16.0
"""To a pixel, in the whole numbers that pieces' flows are summed in."""
PIECE_REACH = 0.3
"""Pieces of a mask within this share of the main one's size belong with it."""
SPLIT_REACH = 1.2
"""The same, as a share of the whole target's size, when something in front of it may have split it."""

EDGE_PULL, EDGE_NOISE = 1.0, 20.0
"""How far an outline moves onto the frame's own edge, and the colour difference below which it hardly does."""
HALF_COVERED = 127
"""A pixel belongs to the mask when its coverage is above this."""

WEAKEST, STRONGEST, BY_FORCE = 0, 4095, -1
"""Strengths of a claim to a pixel. One that is made by force lies between the first two."""
FORCE_STEPS = 128.0
"""Of strength, for each unit of force."""
CONTEST_SHIFT, STRENGTH_SHIFT = 44, 32
"""A claim is 64 bits: the contest's number, the strength, and the complement of the id. The largest claim wins."""
LAST_CONTEST = 2 ** (63 - CONTEST_SHIFT) - 1

UNSURE = 0.2
"""Pixels whose mask is this near ½ are not learned."""
VETO_REACH = 2.3
"""Motion can stop a pixel from being learned only this near the carried mask."""
