"""Scores for many objects with ids: IDF1, identity switches and division F1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gputrack.results.track import Tracks

LEAST_OVERLAP = 0.5
"""The intersection over union at which an outline hits a true one."""
DIVISION_SLACK = 2
"""Frames by which a division may be early or late."""


class Points(NamedTuple):
    """One frame's objects."""

    ids: np.ndarray
    places: np.ndarray
    """``(N, 2)`` of ``(x, y)``."""


class Hits(NamedTuple):
    """One frame's true and found ids, and the pairs of them that are close enough to be the same object."""

    true_ids: np.ndarray
    found_ids: np.ndarray
    pairs: np.ndarray
    """``(K, 2)`` of a true id and a found id."""
    distances: np.ndarray

    @classmethod
    def of_points(cls, truth: Points, found: Points, radius: float) -> Self:
        from scipy.spatial import KDTree

        near = KDTree(truth.places).sparse_distance_matrix(KDTree(found.places), radius, output_type="ndarray")
        return cls(truth.ids, found.ids, np.column_stack([truth.ids[near["i"]], found.ids[near["j"]]]), near["v"])

    @classmethod
    def of_labels(cls, truth: np.ndarray, found: np.ndarray) -> Self:
        true_ids, true_areas = np.unique(truth[truth > 0].astype(np.int64), return_counts=True)
        found_ids, found_areas = np.unique(found[found > 0].astype(np.int64), return_counts=True)
        both = (truth > 0) & (found > 0)
        codes = np.searchsorted(true_ids, truth[both]) * len(found_ids) + np.searchsorted(found_ids, found[both])
        codes, common = np.unique(codes, return_counts=True)
        rows, columns = np.divmod(codes, max(len(found_ids), 1))
        overlaps = common / (true_areas[rows] + found_areas[columns] - common)
        hit = overlaps >= LEAST_OVERLAP
        return cls(true_ids, found_ids, np.column_stack([true_ids[rows], found_ids[columns]])[hit], 1 - overlaps[hit])


def centres(tracks: Tracks) -> list[Points]:
    """The centroid of each found object, frame by frame."""
    from gputrack.results.objects import FrameObjects  # Numba is slow to load

    frames = []
    for result in tracks.results():
        objects = FrameObjects(result.estimates, result.frame_shape)
        frames.append(Points(objects.ids[objects.found], objects.centroids[objects.found]))
    return frames


def _best_pairs(pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the one-to-one pairs with the greatest total gain. Gains are positive."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in pairs.T)
    matrix = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1))
    indices = np.full(matrix.shape, -1)
    matrix[rows, columns], indices[rows, columns] = gains, np.arange(len(pairs))
    picked = indices[linear_sum_assignment(matrix, maximize=True)]
    return picked[picked >= 0]


@dataclass(frozen=True)
class Identities:
    """How well found ids follow true ones."""

    idf1: float
    """Of Ristani et al., 2016: the F1 of hits, when each true id is paired with one found id for the whole clip."""
    switches: int
    """As in CLEAR MOT: how often a true object is matched with another id than it last had."""
    recall: float
    precision: float
    matches: list[dict[int, int]]
    """For each frame, the found id of each true one that was matched."""

    @classmethod
    def of(cls, frames: Iterable[Hits]) -> Self:
        frames = list(frames)
        true_count, found_count = sum(len(f.true_ids) for f in frames), sum(len(f.found_ids) for f in frames)
        pairs, together = np.unique(np.concatenate([hits.pairs for hits in frames]), axis=0, return_counts=True)
        idf1 = 2 * together[_best_pairs(pairs, together)].sum() / max(true_count + found_count, 1)

        matches, switches = [], 0
        last: dict[int, int] = {}
        for hits in frames:
            matches.append(now := _match(hits, last))
            switches += sum(last.get(true_id, found_id) != found_id for true_id, found_id in now.items())
            last |= now
        matched = sum(map(len, matches))
        return cls(float(idf1), switches, matched / max(true_count, 1), matched / max(found_count, 1), matches)


def _match(hits: Hits, last: Mapping[int, int]) -> dict[int, int]:
    """A pair stays together while it hits. Of the rest, as many as can be are matched, the nearest first."""
    owners: dict[int, int] = {}
    for true_id, found_id in sorted(hits.pairs.tolist()):
        if last.get(true_id) == found_id:
            owners.setdefault(found_id, true_id)
    is_open = ~np.isin(hits.pairs[:, 0], list(owners.values())) & ~np.isin(hits.pairs[:, 1], list(owners))
    pairs, distances = hits.pairs[is_open], hits.distances[is_open]
    new = pairs[_best_pairs(pairs, 1 + distances.sum() - distances)]
    return {true_id: found_id for found_id, true_id in owners.items()} | dict(new.tolist())


def _divisions(ids_by_frame: Iterable[np.ndarray], parents: Mapping[int, int]) -> dict[int, tuple[int, set[int]]]:
    """For each parent of two or more, the frame in which its first child appears, and its children."""
    born: dict[int, int] = {}
    for frame, ids in enumerate(ids_by_frame):
        born = dict.fromkeys(ids.tolist(), frame) | born
    children: dict[int, set[int]] = {}
    for child, parent in parents.items():
        if child in born and parent in born:
            children.setdefault(parent, set()).add(child)
    return {parent: (min(born[id_] for id_ in ids), ids) for parent, ids in children.items() if len(ids) > 1}


def division_f1(
    frames: Sequence[Hits],
    true_parents: Mapping[int, int],
    found_parents: Mapping[int, int],
    slack: int = DIVISION_SLACK,
) -> float:
    """A division is right if it is within ``slack`` frames of a true one, with the same parent and the same children.

    Parents are compared just before the earlier of the two, and children at the later. NaN if there is none of either.
    """
    true = _divisions((hits.true_ids for hits in frames), true_parents)
    found = _divisions((hits.found_ids for hits in frames), found_parents)
    hit = [set(map(tuple, hits.pairs.tolist())) for hits in frames]
    right, unused = 0, dict(found)
    for true_parent, (true_frame, true_children) in true.items():
        for parent, (frame, children) in unused.items():
            before, after = max(min(frame, true_frame) - 1, 0), max(frame, true_frame)
            if abs(frame - true_frame) > slack or (true_parent, parent) not in hit[before]:
                continue
            pairs = [(a, b) for a in true_children for b in children if (a, b) in hit[after]]
            if {a for a, _ in pairs} == true_children and {b for _, b in pairs} == children:
                right += 1
                del unused[parent]
                break
    return 2 * right / (len(true) + len(found)) if true or found else np.nan
