import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from gputrack import read_frames
from tests.footage import number_of, squares, write_folder


@pytest.fixture
def stack(rng):
    return rng.integers(0, 65536, (6, 9, 13)).astype(np.uint16)


def test_a_folder_is_read_in_natural_order_without_strays(tmp_path):
    folder = write_folder(tmp_path / "my frames é", squares(11))
    Image.fromarray(squares(12)[11]).save(folder / "11.JPG")
    for stray in ("._0.png", ".DS_Store", "Thumbs.db", "notes.txt", "mask.png"):
        (folder / stray).write_text("stray")
    assert [number_of(frame) for frame in read_frames(folder)] == list(range(12))
    (folder / "5.png").write_bytes((folder / "5.png").read_bytes()[:60])
    with pytest.raises(OSError, match=r"5\.png; it is truncated"):
        list(read_frames(folder))
    (folder / "5.jpg").touch()
    with pytest.raises(ValueError, match=r"both 5\.jpg and 5\.png"):
        read_frames(folder)
    with pytest.raises(ValueError, match="holds no images"):
        read_frames(tmp_path)


def test_images_keep_their_depth_and_stand_upright(tmp_path, stack):
    cv2.imwrite(tmp_path / "0.png", stack[0])
    cv2.imwrite(tmp_path / "1.png", np.dstack(stack[2::-1]))
    tifffile.imwrite(tmp_path / "2.tif", stack[2])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(squares(1)[0]).save(tmp_path / "3.png", exif=exif)
    expected = stack[0], np.dstack(stack[:3]), stack[2], np.rot90(squares(1)[0], -1)
    for frame, wanted in zip(read_frames(tmp_path), expected, strict=True):
        np.testing.assert_array_equal(frame, wanted, strict=True)


def page_by_page(path, stack):
    for page in stack:
        tifffile.imwrite(path, page, append=True)


def with_lzw(path, stack):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


@pytest.mark.parametrize(
    "write",
    [
        tifffile.imwrite,
        page_by_page,
        with_lzw,
        lambda path, stack: tifffile.imwrite(path, stack, byteorder=">", compression="zlib"),
        lambda path, stack: tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZYX"}),
        lambda path, stack: tifffile.imwrite(path, stack, imagej=True, truncate=True, metadata={"axes": "TYX"}),
        lambda path, stack: tifffile.imwrite(path, stack, ome=True, bigtiff=True, metadata={"axes": "TYX"}),
    ],
)
def test_stacks_as_programs_write_them(tmp_path, stack, write):
    write(tmp_path / "a.tif", stack)
    np.testing.assert_array_equal(list(read_frames(tmp_path / "a.tif")), stack, strict=True)


@pytest.mark.parametrize("length", [3, 4])
def test_a_short_stack_saved_as_planes_is_not_taken_for_colour(tmp_path, stack, length):
    tifffile.imwrite(tmp_path / "a.tif", stack[:length], photometric="minisblack")
    np.testing.assert_array_equal(list(read_frames(tmp_path / "a.tif")), stack[:length])


def test_a_colour_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array(squares(5)))
    np.testing.assert_array_equal(list(read_frames(tmp_path / "a.tif")), squares(5))


def test_extra_axes_need_channels(tmp_path, rng):
    stack, path = rng.integers(0, 4096, (5, 3, 2, 9, 13)).astype(np.uint16), tmp_path / "a.tif"
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TZCYX", "finterval": 0.5})
    with pytest.raises(ValueError, match=r"TZCYX.*channels="):
        read_frames(path)
    with pytest.raises(ValueError, match="below 6"):
        read_frames(path, channels=6)
    shots = list(read_frames(path, channels=3).shots())
    np.testing.assert_array_equal([shot.image for shot in shots], stack[:, 1, 1])
    assert shots[4].time == 2.0
    np.testing.assert_array_equal(next(read_frames(path, channels=(1, 0))), np.dstack(stack[0, 0, [1, 0, 0]]))


@pytest.mark.parametrize("options", [None, {}, {"imagej": True}, {"compression": "zlib"}, {"ome": True}])
def test_a_truncated_stack_is_not_taken_for_a_short_one(tmp_path, rng, options):
    stack, path, frames = rng.integers(0, 65536, (6, 40, 50)).astype(np.uint16), tmp_path / "a.tif", []
    page_by_page(path, stack) if options is None else tifffile.imwrite(path, stack, metadata={"axes": "TYX"}, **options)
    path.write_bytes(path.read_bytes()[:15_000])
    with pytest.raises(OSError, match="truncated"):
        frames.extend(read_frames(path))
    assert frames
    np.testing.assert_array_equal(frames, stack[: len(frames)])
