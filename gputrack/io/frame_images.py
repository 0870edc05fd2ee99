"""The ``images`` output: the frames, wherever the annotations that were asked for expect them."""

from pathlib import Path

import cv2

from gputrack.io.cvat import cvat_frame
from gputrack.io.drawing import to_rgb8
from gputrack.io.measurer import Measured
from gputrack.io.writer import Writer
from gputrack.io.yolo import YOLO_IMAGES


def has_own_folder(outputs: list[str]) -> bool:
    """YOLO and CVAT keep their images with their annotations."""
    return "coco" in outputs or {"yolo", "cvat"}.isdisjoint(outputs)


class ImagesWriter(Writer):
    uses_frames, needs_frames_for = True, "the output of images"

    def write(self, frame: Measured) -> None:
        result, settings = frame.result, self.settings
        assert result.frame is not None
        results, name = self.path.parent, settings.image_name(result.number)
        targets = []
        if "yolo" in settings.outputs:
            targets.append(results / "yolo" / YOLO_IMAGES / Path(name).with_suffix(".png"))
        if "cvat" in settings.outputs:
            targets.append(results / "cvat" / "images" / f"frame_{cvat_frame(result.number, settings):06d}.png")
        if has_own_folder(settings.outputs):
            if original := settings.source_image(result.number):  # coco.json has its name, and so its format
                settings.ledger.write(self.path / name, original.read_bytes())
            else:
                targets.append(self.path / name)
        if targets:
            content = cv2.imencode(".png", to_rgb8(result.frame)[:, :, ::-1])[1].tobytes()
            for target in targets:
                settings.ledger.write(target, content)
