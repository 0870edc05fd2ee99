import numpy as np
import pytest
import tifffile

from gputrack import read_frames
from gputrack.results.units import Scale

STACK = np.zeros((3, 9, 11), np.uint16)


def stated(path, **options):
    footage = read_frames(path, **options)
    return *footage.origin.scale, footage.fps and 1 / footage.fps


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"unit": "micron", "finterval": 30}, (0.25, 0.5, "um", 30)),
        ({"unit": "\\u00B5m", "finterval": 2, "tunit": "hours"}, (0.25, 0.5, "um", 7200)),
        ({"unit": "mm", "yunit": "cm", "finterval": 40, "tunit": "\\u00B5s"}, (0.25, 5, "mm", 40e-6)),
        ({"unit": "\\u00C5", "finterval": 5, "tunit": "m"}, (0.25, 0.5, "angstrom", 300)),
        ({"unit": "body length", "finterval": 1, "tunit": "day"}, (0.25, 0.5, "body length", 86400)),
        ({"unit": "pixels", "fps": 7}, (1, 1, "px", None)),
        ({}, (1, 1, "px", None)),
    ],
)
def test_imagej(tmp_path, metadata, expected):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 2), metadata={"axes": "TYX", **metadata})
    assert stated(tmp_path / "a.tif") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"PhysicalSizeX": 0.65, "TimeIncrement": 2}, (0.65, 0.65, "um", 2)),
        ({"PhysicalSizeX": 110, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.2}, (110, 200, "nm", None)),
        ({"PhysicalSizeX": 2, "PhysicalSizeXUnit": "pixel"}, (1, 1, "px", None)),
        ({"TimeIncrement": 3, "TimeIncrementUnit": "ns"}, (1, 1, "px", 3e-9)),
        ({"Plane": {"DeltaT": [1, 6.1, 11], "DeltaTUnit": ["min"] * 3}}, (1, 1, "px", 300)),
    ],
)
def test_each_ome_series_has_its_own(tmp_path, metadata, expected):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for each in ({"PhysicalSizeX": 9, "TimeIncrement": 9}, metadata):
            file.write(STACK, photometric="minisblack", metadata={"axes": "TYX", **each})
    assert stated(tmp_path / "a.ome.tif", series=0) == pytest.approx((9, 9, "um", 9))
    assert stated(tmp_path / "a.ome.tif", series=1) == pytest.approx(expected)


def test_a_folder_of_images_is_calibrated_and_dots_per_inch_are_not(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", STACK[0], imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    tifffile.imwrite(tmp_path / "2.tif", STACK[0], resolution=(72, 72), resolutionunit="inch")
    assert stated(tmp_path) == (0.5, 0.5, "um", None)
    assert stated(tmp_path / "2.tif") == (1, 1, "px", None)


def test_an_unknown_unit_of_time_is_not_passed_over_in_silence(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "TYX", "finterval": 2, "tunit": "Std"})
    with pytest.warns(UserWarning, match="'Std', an unknown unit"):
        assert read_frames(tmp_path / "a.tif").fps is None


@pytest.mark.parametrize(
    ("pixel_size", "unit", "expected"),
    [
        (None, None, (2, 4, "um")),
        (None, "Millimetres", (0.002, 0.004, "mm")),
        (None, "pixels", (1, 1, "px")),
        (1, None, (1, 1, "px")),
        (3, None, (3, 3, "units")),
        (3, "μm", (3, 3, "um")),
    ],
)
def test_options_override_the_source(pixel_size, unit, expected):
    assert Scale(2, 4, "um").overridden(pixel_size, unit) == pytest.approx(expected)
