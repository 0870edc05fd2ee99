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
    with pytest.warns(UserWarning, match=r"passed over 1 .*mask\.png"):
        assert [number_of(frame) for frame in read_frames(folder)] == list(range(12))
    (folder / "mask.png").unlink()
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


def numbers_read(folder, names):
    """Save each name with its place in the list as its pixels, and give the places in the order read."""
    for place, name in enumerate(names):
        Image.new("L", (4, 4), place).save(folder / f"{name}.png")
    return [int(frame[0, 0]) for frame in read_frames(folder)]


@pytest.mark.parametrize(
    "names",
    [
        "t_0.0 t_0.25 t_0.5 t_0.75 t_1.0 t_1.25 t_10.0",
        "0 0.125 0.5 1 1.5 2",
        "t0,5s t0,75s t1s t1,25s",
        "t_-1.5 t_-0.25 t_0 t_0.3 t_0.30000000000000004",
        "t_0.0 t_5e-05 t_0.0001 t_0.00015",
        "1700000000.05 1700000000.1 1700000000.15",
        "frame-1 frame-2 frame-10",
        "cam1.8 cam1.9 cam1.10 cam1.11",
        "v2.0009 v2.0010 v2.0011",
        "2024-01-05_9.59.58 2024-01-05_9.59.59 2024-01-05_10.00.00",
        "2_a9f3 9_77be 10_c0de 11_feed",
        "a b c",
        "09-03-2024_23h 10-03-2024_01h 10-03-2024_02h",
        "mask1 mask2 mask10",
        "img_t1_c1 img_t2_c1 img_t10_c1",
        "z1 z2 z10",
    ],
)
def test_numbers_in_names_sort_as_numbers(tmp_path, names):
    assert numbers_read(tmp_path, names.split()) == list(range(len(names.split())))


@pytest.mark.parametrize(
    "strays",
    [
        ["frame0_mask"],
        ["mask0"],
        ["Copy of frame2", "frame2 copy", "frame2 - Kopie"],
        ["frame1 (1)", "frame1_1", "frame0_painted"],
        ["labels_frame7", "grid"],
        [f"frame{k}_mask" for k in range(4)] + [f"frame{k}-overlay" for k in range(4)],
    ],
)
def test_a_mask_or_a_copy_is_never_a_frame(tmp_path, strays):
    with pytest.warns(UserWarning, match=f"passed over {len(strays)} "):
        assert numbers_read(tmp_path, [f"frame{k}" for k in range(4)] + strays) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("frame0 frame1 frame2 painted0", "named in different ways"),
        ("left1 left2 right1 right2", "named in different ways"),
        ("t1_c1 t1_c2 t2_c1 t2_c2", "several channels"),
        ("s1_t1 s1_t2 s2_t1 s2_t2", "positions"),
        ("31-12-2023 01-01-2024", "year first"),
        ("IMG_9998 IMG_9999 IMG_0001", "start again after 9999"),
        ("1 01 2", "both 01.png and 1.png"),
    ],
)
def test_a_folder_with_no_clear_sequence_is_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        numbers_read(tmp_path, names.split())


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm", "a.jp2"])
@pytest.mark.parametrize("shape", [(64, 64), (64, 64, 3)])
def test_16_bits_are_kept_in_every_format(tmp_path, rng, name, shape):
    image = rng.integers(0, 4096, shape, np.uint16)
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if name == "a.jp2" else []
    cv2.imwrite(tmp_path / name, image if len(shape) == 2 else image[:, :, ::-1], lossless)
    np.testing.assert_array_equal(next(read_frames(tmp_path)), image, strict=True)


def test_a_12_bit_pgm_keeps_its_values(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 4095\n" + np.array([7, 4000], ">u2").tobytes())
    assert next(read_frames(tmp_path)).tolist() == [[7, 4000]]


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.gif"])
def test_an_animation_gives_all_its_frames(tmp_path, name):
    first, *rest = map(Image.fromarray, squares(10))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=50, lossless=True)
    shots = list(read_frames(tmp_path / name).shots())
    np.testing.assert_array_equal([shot.image for shot in shots], squares(10))
    np.testing.assert_allclose([shot.time for shot in shots], np.arange(10) / 20)
    assert [number_of(shot.image) for shot in read_frames(tmp_path / name).shots_before(7)] == [6, 5, 4, 3, 2, 1, 0]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-150])
    with pytest.raises(OSError, match="truncated"):
        list(read_frames(tmp_path / name))


def test_an_animation_in_a_folder_is_not_one_frame(tmp_path):
    first, *rest = map(Image.fromarray, squares(3))
    first.save(tmp_path / "0.png", save_all=True, append_images=rest)
    with pytest.raises(ValueError, match="is an animation"):
        list(read_frames(tmp_path))
