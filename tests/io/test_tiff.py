import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from gputrack import read_frames
from tests.footage import squares


@pytest.fixture
def stack(rng):
    return rng.integers(0, 65536, (6, 9, 13)).astype(np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def assert_frames(path, expected, **options):
    np.testing.assert_array_equal(list(read_frames(path, **options)), expected, strict=True)


def page_by_page(path, stack):
    for page in stack:
        tifffile.imwrite(path, page, append=True)


def with_lzw(path, stack):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


def with_thumbnails(path, stack):
    with tifffile.TiffWriter(path) as file:
        for page in stack:
            file.write(page[::3, ::3], subfiletype=1, metadata=None)
            file.write(page, metadata=None)


def with_a_preview_first(path, stack):
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((4, 6, 3), np.uint8))
        file.write(stack)


def with_mixed_codecs(path, stack):
    with tifffile.TiffWriter(path) as file:
        for index, page in enumerate(stack):
            file.write(page, compression="zlib" if index % 2 else None, metadata=None)


def in_uneven_chunks(path, stack):
    for chunk in (stack[:2], stack[2], stack[3:5], stack[5]):
        tifffile.imwrite(path, chunk, append=True)


@pytest.mark.parametrize(
    "write",
    [
        tifffile.imwrite,
        page_by_page,
        with_lzw,
        with_thumbnails,
        with_a_preview_first,
        with_mixed_codecs,
        in_uneven_chunks,
        lambda path, stack: tifffile.imwrite(path, stack, byteorder=">"),
        lambda path, stack: tifffile.imwrite(path, stack, tile=(16, 16), compression="zstd"),
        lambda path, stack: tifffile.imwrite(path, stack, compression="jpeg2000"),
        lambda path, stack: tifffile.imwrite(path, stack[:, None, :, :, None], metadata={"axes": "TZYXC"}),
        lambda path, stack: tifffile.imwrite(path, ~stack, photometric="miniswhite"),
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


def test_channels_appended_frame_by_frame(path, stack):
    page_by_page(path, stack.reshape(3, 2, 9, 13))
    with pytest.raises(ValueError, match="channels="):
        read_frames(path)
    assert_frames(path, stack[1::2], channels=1)


def test_deep_colour_and_float_prediction(path, stack):
    cv2.imwrite(path, np.dstack(stack[2::-1]))
    assert_frames(path, np.dstack(stack[:3])[None])
    tifffile.imwrite(path, stack.astype(np.float32), compression="zlib", predictor=3)
    assert_frames(path, stack.astype(np.float32))


@pytest.mark.parametrize(("mode", "codec"), [("RGB", "jpeg"), ("CMYK", "raw"), ("RGBA", "tiff_lzw"), ("LA", "raw")])
def test_colour_models(path, mode, codec):
    image = Image.fromarray(squares(1)[0]).convert(mode)
    image.save(path, compression=codec)
    expected = np.array(image.convert("L" if mode == "LA" else "RGB"))
    assert np.abs(next(read_frames(path)) - expected.astype(int)).mean() < 2


def test_each_page_has_its_own_palette(path, rng):
    first, *rest = (Image.fromarray(rng.integers(0, 256, (9, 13, 3), np.uint8)).quantize(16) for _ in range(9))
    first.save(path, save_all=True, append_images=rest)
    assert_frames(path, np.array([image.convert("RGB") for image in (first, *rest)]))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pages_stand_upright(path, stack, orientation):
    tifffile.imwrite(path, stack, extratags=[(274, "H", 1, orientation, False)])
    image = Image.fromarray(stack[5])
    image.getexif()[274] = orientation
    np.testing.assert_array_equal(read_frames(path).shot(5).image, ImageOps.exif_transpose(image))


def write_ome(path, pages, planes, uuid=""):
    description = f"""<?xml version="1.0" encoding="UTF-8"?>
        <OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{uuid}"><Image ID="Image:0">
        <Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeX="13" SizeY="9" SizeZ="1" SizeC="2" SizeT="3"
        TimeIncrement="250" TimeIncrementUnit="ms">{planes}</Pixels></Image></OME>"""
    tifffile.imwrite(path, pages, description=description, metadata=None, photometric="minisblack")


def test_an_ome_plane_map_is_followed(path, stack):
    planes = "".join(f'<TiffData IFD="{5 - n}" FirstT="{n // 2}" FirstC="{n % 2}"/>' for n in range(6))
    write_ome(path, stack[::-1], planes)
    assert_frames(path, stack[1::2], channels=1)
    assert read_frames(path, channels=1).fps == 4


def test_an_ome_series_in_several_files(tmp_path, stack):
    names = [f"t{n // 2}_c{n % 2}.ome.tif" for n in range(6)]
    planes = "".join(
        f'<TiffData IFD="0" FirstT="{n // 2}" FirstC="{n % 2}"><UUID FileName="{name}">urn:uuid:{n}</UUID></TiffData>'
        for n, name in enumerate(names)
    )
    for n, name in enumerate(names):
        write_ome(tmp_path / name, stack[n], planes, n)
    for source in (tmp_path, tmp_path / names[0], tmp_path / names[3]):
        assert_frames(source, stack[1::2], channels=1)
    assert len(read_frames(tmp_path, channels=1).files) == 6
    (tmp_path / names[3]).unlink()
    with pytest.raises(OSError, match=r"frame 1.*missing"):
        list(read_frames(tmp_path, channels=1))


@pytest.mark.parametrize("ome", [False, True])
def test_several_series_need_a_choice(path, stack, ome):
    with tifffile.TiffWriter(path, ome=ome) as file:
        for position in range(3):
            file.write(stack + np.uint16(position), metadata={"axes": "TYX"})
    with pytest.raises(ValueError, match=r"3 series.*--series"):
        read_frames(path)
    with pytest.raises(ValueError, match="series must be below 3"):
        read_frames(path, series=3)
    assert_frames(path, stack + np.uint16(2), series=2)


CUT_STACKS = {
    "page by page": page_by_page,
    "lzw": with_lzw,
    "shaped": tifffile.imwrite,
    "bare": lambda path, stack: tifffile.imwrite(path, stack, metadata=None),
    "zlib": lambda path, stack: tifffile.imwrite(path, stack, compression="zlib"),
    "imagej": lambda path, stack: tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "TYX"}),
    "ome": lambda path, stack: tifffile.imwrite(path, stack, ome=True, metadata={"axes": "TYX"}),
}


@pytest.mark.parametrize("kind", CUT_STACKS)
def test_a_cut_stack_gives_its_whole_frames_and_then_raises(path, rng, kind):
    stack, frames = rng.integers(0, 65536, (10, 40, 50)).astype(np.uint16), []
    CUT_STACKS[kind](path, stack)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 63 // 100])
    with pytest.raises(OSError, match="truncated"):
        frames.extend(read_frames(path))
    np.testing.assert_array_equal(frames, stack[:6])


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"imagej": True, "compression": "zlib"}])
def test_a_cut_hyperstack_keeps_its_channels_apart(path, rng, options):
    stack, frames = rng.integers(0, 65536, (10, 2, 40, 50)).astype(np.uint16), []
    tifffile.imwrite(path, stack, metadata={"axes": "TCYX"}, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 63 // 100])
    with pytest.raises(OSError, match="truncated"):
        frames.extend(read_frames(path, channels=1))
    np.testing.assert_array_equal(frames, stack[:6, 1])


def test_a_cut_that_costs_the_description_does_not_mix_channels(path, rng):
    tifffile.imwrite(path, rng.integers(0, 9, (10, 2, 40, 50), np.uint8), ome=True, metadata={"axes": "TCYX"})
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(OSError, match="truncated"):
        read_frames(path, channels=0)


@pytest.mark.parametrize("content", [b"", b"not a picture", b"II*\0\x08\0\0\0"])
def test_a_file_that_is_no_tiff_is_named(path, content):
    path.write_bytes(content)
    with pytest.raises(OSError, match=r"a\.tif.*damaged"):
        read_frames(path)


def test_reading_a_compressed_stack_takes_linear_time(path, monkeypatch):
    with_lzw(path, np.zeros((300, 8, 8), np.uint8))
    seeks, seek = [], tifffile.FileHandle.seek
    monkeypatch.setattr(tifffile.FileHandle, "seek", lambda *arguments: seeks.append(1) or seek(*arguments))
    assert len(list(read_frames(path))) == 300
    assert 300 < len(seeks) < 300 * 20
