"""The ``cvat`` output: CVAT for video 1.1."""

import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from html import escape
from pathlib import Path

from gputrack.io.files import GrowingFile, naming
from gputrack.io.measurer import Measured
from gputrack.io.polygons import along_edges
from gputrack.io.writer import Settings, Writer
from gputrack.results.names import NOT_TEXT


def cvat_frame(number: int, settings: Settings) -> int:
    """CVAT counts a task's frames from 0. The task is made of the images, if there are any, or else of the source."""
    return number - settings.first_number if "images" in settings.outputs else number


def _as_xml(text: str) -> str:
    return escape(NOT_TEXT.sub("\ufffd", text))


class CvatWriter(Writer):
    """The file goes object by object, so the shapes wait on disk until the last frame."""

    def open(self) -> None:
        self._target = self.settings.ledger.enter(self.path / "annotations.xml")
        self._shapes = tempfile.TemporaryFile(dir=self.path)  # noqa: SIM115 - closed by close()
        self._offsets: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._outlined: set[int] = set()
        self._frames = 0

    def write(self, frame: Measured) -> None:
        number = cvat_frame(frame.result.number, self.settings)
        for id_, estimate in frame.result.estimates.items():
            if estimate.outline is None:
                continue
            if len(estimate.outline.lengths) > 1:  # a filled box is one run
                self._outlined.add(id_)
            x, y, width, height = estimate.box
            box = f'xtl="{x:.2f}" ytl="{y:.2f}" xbr="{x + width:.2f}" ybr="{y + height:.2f}"'
            points = ";".join(f"{x:.2f},{y:.2f}" for x, y in along_edges(estimate.outline).tolist())
            with naming(self._target):
                self._offsets[id_].append(self._shapes.tell())
                self._shapes.write(f'{number}\t{box}\tpoints="{points}"\n'.encode())
        self._frames = number + 1

    def _head(self) -> str:
        height, width = self.measurer.frame_shape
        name = _as_xml(Path(self.settings.source.name).name) if self.settings.source else "frames"
        labels = "".join(
            f"<label><name>{_as_xml(label)}</name><attributes></attributes></label>"
            for label in self.measurer.classes.names
        )
        return f"""<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <name>{name}</name>
      <size>{self._frames}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{self._frames - 1}</stop_frame>
      <labels>{labels}</labels>
      <original_size><width>{width}</width><height>{height}</height></original_size>
    </task>
    <source>{name}</source>
  </meta>
"""

    def _track(self, id_: int) -> Iterator[str]:
        tag = "polygon" if id_ in self._outlined else "box"

        def element(number: int, shape: str, is_outside: bool) -> str:
            state = f'outside="{is_outside:d}" occluded="0" keyframe="1"'
            return f'    <{tag} frame="{number}" {state} {shape} z_order="0"></{tag}>\n'

        yield f'  <track id="{id_}" label="{_as_xml(self.measurer.classes.name_of(id_))}" source="auto">\n'
        following, shape = 0, ""
        for offset in self._offsets[id_]:
            self._shapes.seek(offset)
            number, box, points = self._shapes.readline().decode().rstrip().split("\t")
            if shape and following < int(number):  # or else CVAT would draw it through the gap
                yield element(following, shape, is_outside=True)
            following, shape = int(number) + 1, box if tag == "box" else points
            yield element(int(number), shape, is_outside=False)
        if following < self._frames:
            yield element(following, shape, is_outside=True)
        yield "  </track>\n"

    def close(self) -> None:
        with naming(self._target), self._shapes, closing(GrowingFile(self._target)) as file:
            for id_ in self._offsets:
                self.measurer.classes.index_of(id_)  # the head lists every class in use
            file.append(self._head())
            for id_ in sorted(self._offsets):
                file.append("".join(self._track(id_)))
            file.append("</annotations>\n")
