"""The forward kernel takes a different way for each kind of layer. All must give the plain sum."""

import numpy as np
import pytest

from conv_opt.ir.geometry import Convolution, Window
from conv_opt.ir.layout import Layout
from conv_opt.numerics import convolution


def plain_sum(window, groups, image, filter):
    padded = np.pad(image, [(0, 0), *window.pads(image.shape[1:-1]), (0, 0)])
    outputs = window.output_sizes(image.shape[1:-1])
    result = np.zeros((len(image), *outputs, filter.shape[-1]), image.dtype)
    depth, width = filter.shape[-2], filter.shape[-1] // groups
    for place in np.ndindex(*outputs):
        for tap in np.ndindex(*window.sizes):
            at = np.multiply(place, window.strides) + np.multiply(tap, window.dilations)
            pixels = padded[:, *at].reshape(len(image), groups, depth).repeat(width, 1)
            result[:, *place] += (pixels * filter[tap].T).sum(-1, dtype=image.dtype)
    return result


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("groups", "depth", "width"), [(1, 3, 2), (1, 1, 1), (3, 1, 1), (2, 1, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_forward_gives_the_plain_sum(rank, groups, depth, width, dtype):
    rng = np.random.default_rng(rank)
    layout = Layout(0, rank + 1, tuple(range(1, rank + 1)))
    for _ in range(8):
        sizes, strides, dilations = (tuple(rng.integers(1, n, rank).tolist()) for n in (4, 3, 3))
        window = Window(sizes, strides, dilations, str(rng.choice(["SAME", "VALID"])))
        shape = (rng.integers(3), *rng.integers(4, 7, rank).tolist(), groups * depth)
        image = np.asarray(rng.integers(-9, 9, shape), dtype, order=rng.choice(["C", "F"]))
        filter = rng.integers(-2, 3, (*sizes, depth, groups * width)).astype(dtype)
        if image.size and dtype is np.float32:
            image.flat[rng.integers(image.size)] = np.nan
        got = convolution.forward(
            Convolution(layout, window, image.shape, filter.shape), image, filter
        )
        np.testing.assert_array_equal(got, plain_sum(window, groups, image, filter), strict=True)
