"""The loops that draw a crowd on an RGB picture. Each object has a row of ``colours``."""

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel

_TINT = 77  # of 256
_CELL = 2  # pixels to a side of the grid that says where the objects and numbers are
_NUMBER = 255  # in that grid
HALO, INK = range(2)
"""The planes of a digit's picture."""


@kernel
def tint(picture: np.ndarray, runs: np.ndarray, colours: np.ndarray) -> None:
    for run in runs:
        line, colour = picture[run["row"], run["start"] : run["stop"]], colours[run["owner"]]
        red, green, blue = colour[0] * _TINT, colour[1] * _TINT, colour[2] * _TINT
        for column in range(len(line)):
            line[column, 0] = (line[column, 0] * (256 - _TINT) + red) >> 8
            line[column, 1] = (line[column, 1] * (256 - _TINT) + green) >> 8
            line[column, 2] = (line[column, 2] * (256 - _TINT) + blue) >> 8


@inline
def _line(picture: np.ndarray, start: np.ndarray, end: np.ndarray, colour: np.ndarray, thickness: int) -> None:
    across, down = end[0] - start[0], end[1] - start[1]
    steps = max(abs(across), abs(down), 1)
    for step in range(steps + 1):
        left = int(start[0] + across * step / steps + 0.5) - thickness // 2
        top = int(start[1] + down * step / steps + 0.5) - thickness // 2
        for row in range(max(top, 0), min(top + thickness, picture.shape[0])):
            for column in range(max(left, 0), min(left + thickness, picture.shape[1])):
                for channel in range(3):
                    picture[row, column, channel] = colour[channel]


@kernel
def draw_lines(
    picture: np.ndarray, starts: np.ndarray, ends: np.ndarray, owners: np.ndarray, colours: np.ndarray, thickness: int
) -> None:
    """Between ``(x, y)`` pixels. A line with a negative coordinate is left out."""
    for index in range(len(owners)):
        if starts[index, 0] >= 0 and ends[index, 0] >= 0:
            _line(picture, starts[index], ends[index], colours[owners[index]], thickness)


@inline
def _stamp(patch: np.ndarray, digit: np.ndarray, colour: np.ndarray) -> None:
    for row in range(patch.shape[0]):
        for column in range(patch.shape[1]):
            halo, ink = np.int32(digit[HALO, row, column]), np.int32(digit[INK, row, column])
            if halo:
                for channel in range(3):
                    behind = patch[row, column, channel] * (255 - halo) >> 8
                    patch[row, column, channel] = (behind * (255 - ink) + colour[channel] * ink) >> 8


@inline
def _mark_of(owner: int) -> int:
    return owner % (_NUMBER - 1) + 1


@inline
def _claim(grid: np.ndarray, left: int, top: int, width: int, height: int, owner: int, may_cover: bool) -> bool:
    """Take a place for a number, unless one is there or, if it may not cover them, another object."""
    gap = height // 4  # or else two numbers side by side read as one
    cells = grid[top // _CELL : (top + height) // _CELL, max(left - gap, 0) // _CELL : (left + width + gap) // _CELL]
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            if cell == _NUMBER or not (may_cover or cell == 0 or cell == _mark_of(owner)):
                return False
    cells[:] = _NUMBER
    return True


@kernel
def draw_ids(
    picture: np.ndarray, ids: np.ndarray, regions: np.ndarray, runs: np.ndarray, colours: np.ndarray, digits: np.ndarray
) -> None:
    """Write each id on its object if that is large, else in the clear beside it, else on it after all.

    One that would cover another number wherever it went is left out.
    """
    grid = np.zeros((picture.shape[0] // _CELL + 1, picture.shape[1] // _CELL + 1), np.uint8)
    for run in runs:
        grid[run["row"] // _CELL, run["start"] // _CELL : run["stop"] // _CELL] = _mark_of(run["owner"])
    height, pitch = digits.shape[2:]
    for owner in range(len(ids)):
        left, top, right, bottom = regions[owner]
        if left == right:  # it is lost
            continue
        count = 1
        while ids[owner] >= 10**count:
            count += 1
        width = count * pitch
        middle_x, middle_y = (left + right - width) // 2, (top + bottom - height) // 2
        on = middle_x, middle_y
        places = on, (middle_x, top - height), (right, middle_y), (middle_x, bottom), (left - width, middle_y)
        is_large = right - left > 2 * width and bottom - top > 3 * height
        for attempt in range(0 if is_large else 1, 2 * len(places)):
            x, y = places[attempt % len(places)]
            x, y = max(min(x, picture.shape[1] - width), 0), max(min(y, picture.shape[0] - height), 0)
            if _claim(grid, x, y, width, height, owner, attempt >= len(places)):
                for place in range(count):
                    patch = picture[y : y + height, x + place * pitch : x + (place + 1) * pitch]
                    _stamp(patch, digits[ids[owner] // 10 ** (count - 1 - place) % 10], colours[owner])
                break
