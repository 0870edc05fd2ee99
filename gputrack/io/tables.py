"""The outputs that are tables: track.csv, summary.csv, doubts.csv and mot.txt."""

import numpy as np

from gputrack.io.csv_text import header_line, quoted, row_lines
from gputrack.io.files import write_whole
from gputrack.io.measurer import Measured
from gputrack.io.writer import TextWriter, Writer


class TrackWriter(TextWriter):
    needs_rows = uses_frames = True

    def write(self, frame: Measured) -> None:
        header = header_line(frame.rows) if frame.result.number == self.settings.first_number else ""
        self.file.append(header + row_lines(frame.rows.values()))


class SummaryWriter(Writer):
    needs_rows = uses_frames = True

    def close(self) -> None:
        columns = self.measurer.summary()
        write_whole(self.path, (header_line(columns) + row_lines(columns.values())).encode())


class DoubtWriter(TextWriter):
    """In the order in which they come to light, so that a run that is cut short keeps its doubts."""

    def open(self) -> None:
        super().open()
        self.file.append("first,last,ids,severity,reason\n")

    def write(self, frame: Measured) -> None:
        lines = (
            f"{first},{last},{' '.join(map(str, ids))},{round(severity, 2):g},{quoted(reason)}\n"
            for first, last, ids, reason, severity in frame.result.doubts
        )
        self.file.append("".join(lines))


class MotWriter(TextWriter):
    """MOTChallenge text, which counts frames and pixels from 1."""

    def write(self, frame: Measured) -> None:
        objects, found = frame.objects, frame.objects.found
        numbers, unused = np.full(found.sum(), frame.result.number + 1), np.full(found.sum(), -1)
        boxes = np.add(objects.boxes[found], (1, 1, 0, 0)).round(2)
        scores = objects.scores[found].round(4)
        self.file.append(row_lines([numbers, objects.ids[found], *boxes.T, scores, unused, unused, unused]))
