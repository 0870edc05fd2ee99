"""What the ``scene``, ``basins``, ``rims`` and ``regions`` kernels share with their callers."""

from enum import IntEnum


class SceneTerm(IntEnum):
    """What ``scene.compare`` is told of each frame."""

    GAIN = 0
    OFFSET = 1
    SIDE = 2
    SCALE = 3
    ZERO = 4


class RunField(IntEnum):
    """A stretch of one row, from ``START`` to just before ``STOP``."""

    ROW = 0
    START = 1
    STOP = 2
    REGION = 3


class RegionSum(IntEnum):
    """Sums over a region's pixels. ``PEAK`` is its highest evidence, and ``KEY`` its highest key."""

    AREA = 0
    X = 1
    Y = 2
    XX = 3
    XY = 4
    YY = 5
    EVIDENCE = 6
    RED = 7
    GREEN = 8
    BLUE = 9
    PEAK = 10
    KEY = 11


class RingField(IntEnum):
    """A ring that ``rims.vote`` tries. Its rim is ``FIRST`` to ``LAST`` steps out, with none up to ``CLEAR``."""

    RADIUS = 0
    FIRST = 1
    LAST = 2
    CLEAR = 3
    WEIGHT = 4


RIM_BEYOND_FRAME = 100
"""The strength, out of 255, that a rim is taken to have where it cannot be seen."""
RIM_CLUTTER = 0.4
"""How much a rim inside a ring counts against it."""
RIM_SEARCH = 0.35
"""How far an outline may stray from its ring, as a share of the radius."""
RIM_CROWDING = (0.8, 0.3)
"""Two centres must be this many of the larger radius apart, plus this many of the smaller."""

MERGING_ROUNDS = 4
"""How often each basin may join a higher neighbour. Every round at least halves a chain of shallow basins."""


def macros(columns: type[IntEnum]) -> dict[str, int]:
    return {column.name: column.value for column in columns}
