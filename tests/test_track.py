import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from gputrack import Doubt, Estimate, Track, Tracks, link
from gputrack.evaluation.generated_crowds import nuclei
from gputrack.results.estimate import Outline
from tests.cli.running import read_table

VERSION_1 = Path(__file__).parent / "data" / "track-v1.npz"


@dataclasses.dataclass(frozen=True, eq=False)
class Tagged(Estimate):
    weights: np.ndarray


def example():
    """What track-v1.npz holds. That file must keep opening, so never write it again."""
    soft = Outline.from_coverage(np.array([[40, 255, 255], [200, 255, 0]], np.uint8), 3, 2)
    box = Outline.from_box((1, 1, 2, 3), (6, 8))
    estimates = [
        Estimate.from_outline((6, 8), soft, 1.0),
        Estimate.lost((6, 8), 0.125),
        Tagged((6, 8), box, np.array([1.25, 1, 2, 3]), 0.5, np.array([0.25, 0.75])),
        Tagged((6, 8), None, np.full(4, np.nan), 0.0, np.empty(0)),
    ]
    return Track(estimates, [5, 6, 7, 8], [0.2, 0.24, 0.3, 0.31])


def assert_same(got, expected):
    for name in ("masks", "boxes", "scores", "found", "frame_numbers", "times"):
        np.testing.assert_array_equal(getattr(got, name), getattr(expected, name), strict=True)
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_equal(a.contours, b.contours)
        np.testing.assert_array_equal(getattr(a, "weights", 0), getattr(b, "weights", 0))


def test_version_2_still_opens():
    tracks = Tracks.load(Path(__file__).parent / "data" / "tracks-v2.npz")
    assert tracks.parents == {2: 1, 3: 1} and tracks.doubts == [Doubt(1, 2, (4,), "vanished in the open", 0.6)]
    assert [track.found.tolist().count(True) for track in tracks.values()] == [3, 4, 4, 2]


def test_a_lineage_and_its_doubts_are_saved_whole(tmp_path):
    clip = nuclei(12, (100, 100), count=12)
    tracks = link(clip.labels, divisions=True)
    tracks.doubts.append(Doubt(2, 3, (1, 2), "=a reason, quoted", 0.0))
    tracks.save(tmp_path / "crowd.npz")
    loaded = Tracks.load(tmp_path / "crowd.npz")
    assert (loaded.parents, loaded.doubts) == (tracks.parents, tracks.doubts) and tracks.parents
    np.testing.assert_array_equal(loaded.labels, tracks.labels)
    tracks[2].save(tmp_path / "one.npz")
    assert Track.load(tmp_path / "one.npz").doubts == tracks[2].doubts != []

    loaded.export(tmp_path / "out", outputs=["csv", "doubts"])
    rows = read_table(tmp_path / "out")
    assert {int(row["id"]): int(row["parent"]) for row in rows if row["parent"]} == tracks.parents
    assert '2,3,1 2,0,"\'=a reason, quoted"' in (tmp_path / "out" / "doubts.csv").read_text()


def test_version_1_still_opens():
    assert_same(Track.load(VERSION_1), example())


def test_a_track_survives_saving_twice(tmp_path):
    example().save(tmp_path / "a")
    Track.load(tmp_path / "a").save(tmp_path / "b")
    assert_same(Track.load(tmp_path / "b"), example())
    with pytest.raises(FileExistsError, match="overwrite"):
        example()[:1].save(tmp_path / "a")
    example()[1:2].save(tmp_path / "a", overwrite=True)
    assert_same(Track.load(tmp_path / "a"), example()[1:2])


def test_several_objects_share_a_file(tmp_path):
    backwards = Track(example()[::-1], example().frame_numbers, example().times)
    Tracks({2: example(), 7: backwards}).save(tmp_path / "a.npz")
    assert_same(Tracks.load(tmp_path / "a.npz")[7], backwards)
    with pytest.raises(ValueError, match=r"Tracks\.load"):
        Track.load(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": json.dumps({"version": 3})}, "format version 3"),
        ({"scores": np.array([{}] * 4)}, "damaged"),  # needs pickle
        ({"run_lengths": np.full(6, 2**30)}, "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, change, message):
    with np.load(VERSION_1) as arrays:
        np.savez(tmp_path / "a.npz", **dict(arrays) | change)
    with pytest.raises(ValueError, match=message):
        Track.load(tmp_path / "a.npz")


def test_a_truncated_file_is_refused(tmp_path):
    (tmp_path / "a.npz").write_bytes(VERSION_1.read_bytes()[:900])
    with pytest.raises(ValueError, match="damaged"):
        Track.load(tmp_path / "a.npz")
