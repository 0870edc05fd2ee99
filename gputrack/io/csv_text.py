"""Columns as the lines of a CSV file."""

import re
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from gputrack.results.names import NOT_TEXT


def as_text_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def quoted(text: str) -> str:
    """A cell for any text. Some spreadsheets also split at semicolons."""
    text = NOT_TEXT.sub("\ufffd", as_text_cell(text))
    return '"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text


def header_line(names: Iterable[str]) -> str:
    return ",".join(map(quoted, names)) + "\n"


def row_lines(columns: Iterable[np.ndarray]) -> str:
    """Columns of objects hold text. NaN is an empty cell."""
    from gputrack.io.csv_loops import LONGEST_NUMBER, put_rows  # Numba is slow to load

    numbers: dict[str, int] = {}
    columns, cells = list(columns), []
    for column in columns:
        if column.dtype == object:
            texts = column.tolist()
            for word in dict.fromkeys(texts):
                numbers.setdefault(word, len(numbers))
            column = np.fromiter(map(numbers.__getitem__, texts), float, len(texts))
        cells.append(column)
    words = [quoted(word).encode() for word in numbers]
    is_word = np.array([column.dtype == object for column in columns])
    longest_row = len(columns) * (LONGEST_NUMBER + 1) + is_word.sum() * max(map(len, words), default=0)
    text = np.empty(len(columns[0]) * longest_row, np.uint8)
    letters, starts = np.frombuffer(b"".join(words), np.uint8), np.array([0, *accumulate(map(len, words))])
    return text[: put_rows(np.array(cells, float), is_word, letters, starts, text)].tobytes().decode()
