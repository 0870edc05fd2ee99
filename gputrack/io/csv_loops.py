"""Numbers as CSV text. Python's own formatting takes longer for a crowd than tracking it does."""

import math

import numpy as np

from gputrack.backends.cpu.jit import inline, kernel

LONGEST_NUMBER = 24
_DIGITS = 9
_LARGEST_WHOLE = 1e15
_ZERO, _POINT, _MINUS, _EXPONENT, _COMMA, _NEW_LINE = b"0.-e,\n"
_POWERS = 10 ** np.arange(19)


@inline
def _put_digits(text: np.ndarray, end: int, digits: int, decimals: int) -> int:
    """Write ``digits`` with a point before the last ``decimals`` of them, and give the new end."""
    count = decimals + 1
    while digits >= _POWERS[count]:
        count += 1
    stop = place = end + count + (decimals > 0)
    rest = np.uint64(digits)
    for written in range(count):
        if written == decimals and decimals:
            place -= 1
            text[place] = _POINT
        place -= 1
        text[place], rest = _ZERO + np.uint8(rest % np.uint64(10)), rest // np.uint64(10)
    return stop


@inline
def _put_number(text: np.ndarray, end: int, value: float) -> int:
    """Whole numbers in full, since an id may have ten digits, and others to nine figures."""
    if value < 0:
        text[end], end, value = _MINUS, end + 1, -value
    if value < _LARGEST_WHOLE and value == int(value):
        return _put_digits(text, end, int(value), 0)
    magnitude, exponent = math.floor(math.log10(value)), 0
    if not -5 < magnitude < _DIGITS:
        value, magnitude, exponent = value / 10.0 ** float(magnitude), 0, magnitude
    decimals = _DIGITS - 1 - magnitude
    digits = int(value * _POWERS[decimals] + 0.5)
    while decimals and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    end = _put_digits(text, end, digits, decimals)
    if exponent:
        text[end], text[end + 1] = _EXPONENT, _MINUS
        end = _put_digits(text, end + 1 + (exponent < 0), abs(exponent), 0)
    return end


@kernel
def put_rows(cells: np.ndarray, is_word: np.ndarray, letters: np.ndarray, starts: np.ndarray, text: np.ndarray) -> int:
    """Write ``(columns, rows)`` cells, and give the text's length. What is not finite is left empty.

    In a column that ``is_word``, a cell is the number of a word, whose ``letters`` begin at its entry of ``starts``.
    """
    end = 0
    for row in range(cells.shape[1]):
        for column in range(len(cells)):
            value = cells[column, row]
            if is_word[column]:
                for letter in range(starts[int(value)], starts[int(value) + 1]):
                    text[end], end = letters[letter], end + 1
            elif math.isfinite(value):
                end = _put_number(text, end, value)
            text[end], end = _COMMA, end + 1
        text[end - 1] = _NEW_LINE
    return end
