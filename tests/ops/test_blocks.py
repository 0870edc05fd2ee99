import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from gputrack import ops


@pytest.mark.parametrize(("size", "stride"), [(5, 2), (1, 1), (2, 3), (13, 4)])
def test_histograms_scores_and_painting_match_numpy(device, rng, size, stride):
    image = rng.integers(0, 256, (13, 38, 3), np.uint8)
    codes = (image // [32, 64, 64]) @ [16, 4, 1]
    expected = sliding_window_view(np.eye(128)[codes], (size, size), (0, 1))[::stride, ::stride].mean((3, 4))
    np.testing.assert_allclose(ops.block_histograms(image, size, stride, device=device), expected, atol=1e-6)

    weights, scores, mask = rng.normal(size=129), device.empty(expected.shape[:2]), device.empty(codes.shape, np.uint8)
    weights[-1] = 0.01
    device.blocks.score(device.upload(codes[..., None], np.uint16), size, stride, device.upload(weights), scores)
    np.testing.assert_allclose(device.download(scores), expected @ weights[:-1] + weights[-1], atol=1e-5)

    device.blocks.paint(scores, size, stride, mask)
    rows, columns = (
        abs(np.arange(pixels)[:, None] + 0.01 - (np.arange(blocks) * stride + (size - 1) / 2)).argmin(1)
        for pixels, blocks in zip(codes.shape, scores.shape, strict=True)
    )
    np.testing.assert_array_equal(device.download(mask), 255 * (device.download(scores)[rows][:, columns] > 0))


def test_a_block_larger_than_the_image_is_refused():
    with pytest.raises(ValueError, match="size=5 does not fit"):
        ops.block_histograms(np.zeros((4, 9)), device="cpu")
