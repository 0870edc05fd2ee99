"""Large inputs are shared among the cores, and give exactly what one core does."""

import numpy as np
import pytest

from gputrack import ops, threads


def evolve(rng, shape, ndim, **options):
    phi, edge = rng.normal(0, 1.5, shape), rng.random(shape[-ndim:])
    return ops.evolve_level_set(
        phi, edge, rng.normal(size=shape), mu=0.1, timestep=1, ndim=ndim, device="cpu", **options
    )


CASES = {
    "plane": lambda rng: evolve(rng, (203, 19), 2, iterations=11),
    "planes": lambda rng: evolve(rng, (5, 23, 19), 2, iterations=6, narrow_band=True),
    "volume": lambda rng: evolve(rng, (195, 5, 17), 3, iterations=9),
    "edges": lambda rng: ops.edge_indicator(rng.random((11, 9, 13)) * 9, ndim=3, device="cpu"),
    "erode": lambda rng: ops.erode(rng.normal(size=(151, 33)), 7, device="cpu"),
    "flow": lambda rng: ops.warp_by_flow(rng.random((41, 50)), rng.normal(size=(2, 41, 50)), device="cpu"),
    "patches": lambda rng: ops.warp_patches(rng.random((41, 50)), rng.random((7, 2, 3)), (8, 8), device="cpu"),
}


@pytest.mark.parametrize("case", CASES)
def test_three_threads_give_what_one_does(monkeypatch, case):
    alone, shares = CASES[case](np.random.default_rng(0)), []
    spread = threads.map_on_threads

    def spread_and_count(work, items):
        shares.append(len(items))
        return spread(work, items)

    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    monkeypatch.setattr(threads, "map_on_threads", spread_and_count)
    np.testing.assert_array_equal(CASES[case](np.random.default_rng(0)), alone)
    assert set(shares) == {3}


def test_work_on_the_pool_may_share_its_own_work(monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    sums = threads.map_on_threads(lambda n: sum(threads.map_on_threads(abs, [n, -n])), range(300))
    assert sums == list(range(0, 600, 2))
