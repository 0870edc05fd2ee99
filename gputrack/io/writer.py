"""What the writers of all formats have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gputrack.io.files import GrowingFile
from gputrack.io.footage import Footage
from gputrack.io.images import ImageFiles
from gputrack.io.ledger import Ledger
from gputrack.io.measurer import Measured, Measurer


@dataclass(frozen=True)
class Settings:
    outputs: list[str]
    measurer: Measurer
    source: Footage | None
    ledger: Ledger
    first_number: int
    """The number of the first frame that is written."""

    def source_image(self, number: int) -> Path | None:
        """A frame's own file, if the source is a folder of images."""
        return self.source.files[number] if isinstance(self.source, ImageFiles) else None

    def image_name(self, number: int) -> str:
        return image.name if (image := self.source_image(number)) else frame_file_name(number)


def frame_file_name(number: int, suffix: str = ".png") -> str:
    return f"{number:05d}{suffix}"


class Writer:
    """Takes one frame at a time."""

    needs_rows: ClassVar[bool] = False
    uses_frames: ClassVar[bool] = False
    needs_frames_for: ClassVar[str | None] = None
    """Its output in words, if it cannot do without the frames."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings, self.measurer = path, settings, settings.measurer
        self.open()

    def open(self) -> None:
        pass

    def write(self, frame: Measured) -> None:
        pass

    def close(self) -> None:
        pass


class TextWriter(Writer):
    """For one text file that grows with each frame."""

    def open(self) -> None:
        self.file = GrowingFile(self.path)

    def close(self) -> None:
        self.file.close()
