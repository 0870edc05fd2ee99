import shutil

import numpy as np
import pytest

from gputrack.evaluation.datasets import read_boxes, read_dataset, read_split
from gputrack.evaluation.generated import moving_clip
from tests.evaluation.folders import write_box_clip, write_davis_clip, write_images, write_mask_clip

CLIP = moving_clip(12, (48, 96), objects=2).in_memory()


def assert_same(clip, original):
    np.testing.assert_array_equal(np.asarray(clip.frames), np.asarray(original.frames))
    np.testing.assert_array_equal(clip.boxes, original.boxes)
    if clip.labels is not None:
        np.testing.assert_array_equal(np.asarray(clip.masks), np.asarray(original.masks))


def test_a_folder_of_clips_or_one_clip(tmp_path, monkeypatch):
    write_mask_clip(tmp_path / "a é", CLIP)
    write_box_clip(tmp_path / "b", CLIP)
    write_box_clip(tmp_path / "c", CLIP, "img", "groundtruth_rect.txt")
    (tmp_path / "c.zip").touch()
    (tmp_path / "notes").mkdir()
    clips = read_dataset(tmp_path)
    assert [(clip.name, clip.labels is None) for clip in clips] == [("a é", False), ("b", True), ("c", True)]
    for clip in clips:
        assert_same(clip, CLIP)
    monkeypatch.chdir(tmp_path / "b")
    assert [clip.name for clip in read_dataset(".")] == ["b"]


@pytest.mark.parametrize("part", ["", "JPEGImages", "JPEGImages/480p", "JPEGImages/480p/pair"])
def test_davis_gives_a_clip_for_each_object(tmp_path, part):
    write_davis_clip(tmp_path, "pair", CLIP)
    first, second = read_dataset(tmp_path / part)
    assert (first.name, second.name) == ("pair/1", "pair/2")
    assert_same(first, CLIP)
    assert_same(second, CLIP.following(2))


def test_otb_clips_with_two_objects_or_more_frames_than_boxes(tmp_path):
    write_box_clip(tmp_path / "Jogging", CLIP, "img", "groundtruth_rect.1.txt")
    (tmp_path / "Jogging" / "groundtruth_rect.2.txt").write_text("1 1 5 5\n" * 12)
    write_box_clip(tmp_path / "Human4", CLIP, "img", "groundtruth_rect.2.txt")
    (tmp_path / "Human4" / "groundtruth_rect.1.txt").touch()
    write_images(tmp_path / "David" / "img", np.arange(303, dtype=np.uint16).reshape(-1, 1, 1))
    (tmp_path / "David" / "groundtruth_rect.txt").write_text("1,1,1,1\n" * 4)
    clips = read_dataset(tmp_path)
    assert [clip.name for clip in clips] == ["David", "Human4", "Jogging/1", "Jogging/2"]
    assert np.ravel(clips[0].frames).tolist() == [299, 300, 301, 302]
    assert clips[3].boxes[0].tolist() == [0, 0, 5, 5]


@pytest.mark.parametrize("row", ["3,4,5.5,6\n", "3\t4\t5.5\t6\r\n", "3 4  5.5 6 \n", "3, 4, 5.5, 6,\r"])
def test_boxes_as_people_save_them(tmp_path, row):
    path = tmp_path / "groundtruth.txt"
    path.write_bytes(f"{row}0,0,0,0\nNaN,NaN,NaN,NaN\n\n".encode("utf-8-sig"))
    np.testing.assert_array_equal(read_boxes(path), [[2, 3, 5.5, 6], [np.nan] * 4, [np.nan] * 4])


def test_both_kinds_of_davis_list(tmp_path):
    (tmp_path / "val.txt").write_text("bear\n\n/JPEGImages/480p/dog/00000.jpg /Annotations/480p/dog/00000.png \n")
    assert read_split(tmp_path / "val.txt") == {"bear", "dog"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a/masks/3.png", None, "11 masks for 12 frames"),
        ("b/groundtruth.txt", None, "no ground truth"),
        ("b/groundtruth.txt", b"1,1,5,5\n", "1 boxes for 12 frames"),
        ("b/groundtruth.txt", b"x,y,w,h\n", "line 1 of .* must be four numbers"),
        ("b/groundtruth.txt", "1,1,5,5".encode("utf-16"), "not UTF-8"),
    ],
)
def test_broken_truth_is_named(tmp_path, name, content, message):
    write_mask_clip(tmp_path / "a", CLIP)
    write_box_clip(tmp_path / "b", CLIP)
    if content is None:
        (tmp_path / name).unlink()
    else:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_dataset(tmp_path)


def test_masks_of_another_size_and_folders_with_no_clips_are_named(tmp_path):
    write_images(tmp_path / "frames", CLIP.frames)
    write_images(tmp_path / "masks", [labels[1:] for labels in CLIP.labels])
    with pytest.raises(ValueError, match="must have the frames' shape"):
        read_dataset(tmp_path)
    shutil.rmtree(tmp_path / "frames")
    with pytest.raises(ValueError, match="holds no clips"):
        read_dataset(tmp_path)
    with pytest.raises(OSError, match="not a folder"):
        read_dataset(tmp_path / "absent")


@pytest.mark.parametrize("text", ["1;2,5;3;4\n\n5;6;7;8\n;;;", '"1","2.5","3","4"\r\n  \r\n"5","6","7","8"\r\n,,,'])
def test_boxes_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "groundtruth.txt").write_text(text)
    assert read_boxes(tmp_path / "groundtruth.txt").tolist() == [[0, 1.5, 3, 4], [4, 5, 7, 8]]
