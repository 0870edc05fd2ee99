"""A huge finite value gives a finite result or a clear error, and never makes an operation index outside its arrays."""

import numpy as np
import pytest

from gputrack import ops, segment

PLAIN = np.random.default_rng(0).random((40, 48), np.float32)
BOX, SIGNS = (5, 5, 20, 20), np.tile([1, -1], 20)
STEPS = {"iterations": 5, "mu": 0.2, "timestep": 1, "device": "cpu"}
CPU = {"device": "cpu"}
CALLS = {
    "hashed": lambda x: ops.HashedSVM([{20: 0.1}], **CPU).partial_fit(x, SIGNS).decision_function(x),
    "blocks": lambda x: ops.block_histograms(x, value_range=(0, 1), **CPU),
    "colours": lambda x: ops.color_histograms(x, [BOX], value_range=(0, 1), **CPU),
    "lbp": lambda x: ops.lbp_histograms(x, [BOX], **CPU),
    "contour": lambda x: ops.convex_contour(x, abs(x), **CPU),
    "dilate": lambda x: ops.dilate(x, 2, **CPU),
    "edges": lambda x: ops.edge_indicator(x, **CPU),
    "level set": lambda x: ops.evolve_level_set(x - 0.5, x, x, narrow_band=True, **STEPS),
    "flow": lambda x: ops.optical_flow(x, PLAIN, **CPU),
    "resample": lambda x: ops.resample_window(x, BOX, (9, 9), **CPU),
    "warp by flow": lambda x: ops.warp_by_flow(x, np.array([x, x]), **CPU),
    "patches": lambda x: ops.warp_patches(x, np.eye(2, 3)[None], **CPU),
    "erode": lambda x: ops.erode(x, 2, **CPU),
    "volume edges": lambda x: ops.edge_indicator(np.array([x, x]), ndim=3, **CPU),
    "linear": lambda x: ops.LinearSVM(**CPU).fit(x, SIGNS).decision_function(x),
    "segment": lambda x: segment(x, box=BOX, **CPU),
}


MAY_REFUSE = ("edges", "volume edges", "level set", "flow", "linear", "resample")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("value", [np.finfo(np.float32).min, np.finfo(np.float32).max, 1e20, 1e14, 1e9])
def test_a_no_data_value_gives_a_finite_result_of_the_usual_shape_or_is_refused(name, value):
    image = PLAIN.copy()
    image[20:23, 20:23] = value
    try:
        result = CALLS[name](image)
    except ValueError as error:
        assert name in MAY_REFUSE and ("float32" in str(error) or "scale" in str(error))
    else:
        assert result.shape == CALLS[name](PLAIN).shape and np.isfinite(result).all()


@pytest.mark.parametrize("name", [*MAY_REFUSE, "dilate", "erode", "contour"])
def test_float64_beyond_float32_is_refused(name):
    image = PLAIN.astype(float)
    image[20, 20] = -1e39
    with pytest.raises(ValueError, match="overflows float32"):
        CALLS[name](image)
