import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from gputrack.backends.records import CUE, POSE, SEARCH
from tests.ops.records import filled
from tests.oracles import warp as oracle

CUES = [(0, 9, 1, 1e-4, 0.8), (9, 10, 1, 1e-2, 0.3), (10, 12, 0, 0.5, 0.5)]


def as_poses(device, rows):
    return device.upload(unstructured_to_structured(rows, POSE), POSE)


def test_descriptions_and_merits_match_the_equations(device, rng):
    shapes, maps, poses = np.array([(23, 31), (40, 11)]), rng.random((2, 800, 12)), rng.normal(0, 0.4, (2, 7, 6))
    grids = rng.random((2, 3, 48)) - [[0.5], [0.5], [0]]
    grids[:, 2] /= np.linalg.norm(grids[:, 2], axis=1, keepdims=True)
    search = {"unit_x": 9, "unit_y": 7, "width": 1.5, "height": 2, "angle": 40.7}
    expected = np.array(
        [
            oracle.describe(maps[n, : shape.prod()].reshape(*shape, 12), [*search.values()], grids[n], CUES, poses[n])
            for n, shape in enumerate(shapes)
        ]
    )
    searches = filled(device, SEARCH, 2, rows=shapes[:, 0], columns=shapes[:, 1], filter=(1, 0), **search)
    patches = [searches, device.upload(maps), device.upload(grids), device.upload(np.array(CUES, CUE), CUE)]
    destinations, filters = np.array([rng.permutation(9)[:7] for _ in shapes]), rng.normal(size=(2, 2, 7)) @ expected
    buffer, rows = as_poses(device, poses), device.empty((2, 9, expected.shape[2]))
    device.poses.describe(*patches, buffer, device.upload(destinations, np.int32), rows)
    device.poses.respond(*patches, device.upload(filters), 0.3, buffer)
    for n in range(2):
        np.testing.assert_allclose(device.download(rows)[n, destinations[n]], expected[n], atol=5e-5)
        merits = expected[n] @ filters[n, 1 - n] - 0.3 * (poses[n, :, :2] ** 2).sum(1)
        scored = structured_to_unstructured(device.download(buffer)[n])
        np.testing.assert_allclose(scored, np.c_[poses[n, :, :5], merits], atol=2e-4)


def test_children_come_from_the_best_poses_with_ties_in_order(device, rng):
    poses, steps = np.dstack([rng.random((2, 300, 5)), rng.integers(0, 100, (2, 300))]), rng.random((2, 20, 6))
    children = device.zeros((2, 20), POSE)
    device.poses.breed(as_poses(device, poses), 7, as_poses(device, steps), children)
    for n, bred in enumerate(structured_to_unstructured(device.download(children))):
        parents = np.argsort(-poses[n, :, 5], kind="stable")[np.arange(20) % 7]
        np.testing.assert_allclose(bred[:, :5], (poses[n, parents] + steps[n])[:, :5], atol=1e-6)
