"""Channel shuffles beside layers, in both layouts."""

import numpy as np
import pytest
from support.functions import Function

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import into_format, permute
from conv_opt.passes.fusion.channel_order import FoldChannelOrder
from conv_opt.rewrite.pattern import apply_patterns


def network(seed, groups, shared=False):
    """A layer, a shuffle, a depthwise layer and a layer. `groups` is of the first and last."""
    f = Function(seed)
    first = f.pick(True, False)
    settings = {"data_format": "NCHW" if first else "NHWC", "padding": "SAME", "strides": (1,) * 4}
    shape = list(permute((2, 6, 6, 6), into_format(True, 4))) if first else [2, 6, 6, 6]
    axis = 1 if first else 3
    x = f(tf.Conv2DOp, f.argument(*shape), f.random(1, 1, 6 // groups[0], 6), **settings)
    x = f(tf.ReluOp, f(tf.BiasAddOp, x, f.random(6), data_format=settings["data_format"]))
    if f.pick(True, False):
        y = f(tf.GatherV2Op, x, f.ints(f.rng.permutation(6).tolist()), f.ints([axis], shape=()))
    else:
        order = [*range(axis), axis + 1, axis, *range(axis + 2, 5)]
        parts = f(tf.ReshapeOp, x, f.ints([*shape[:axis], 2, 3, *shape[axis + 1 :]]))
        y = f(tf.ReshapeOp, f.transpose(parts, order), f.ints(shape))
    y = f(tf.DepthwiseConv2dNativeOp, y, f.random(3, 3, 6, 1), **settings)
    y = f(tf.MulOp, y, f.random(*f.pick((6,), (6, 1), (6, 1, 1))))
    z = f(tf.Conv2DOp, y, f.random(1, 1, 6 // groups[1], 6), **settings)
    return conv_opt.parse(f.text(f(tf.AddNOp, x, y, z) if shared else z))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("groups", "shared", "folds"),
    [((1, 2), False, True), ((2, 1), False, True), ((2, 2), False, False), ((1, 1), True, False)],
)
def test_it_folds_into_a_layer_that_mixes_all_channels(seed, groups, shared, folds):
    module = network(seed, groups, shared)
    x = np.random.default_rng(seed).normal(size=(2, 6, 6, 6)).astype(np.float32)
    expected = conv_opt.evaluate(module, x)
    assert apply_patterns(next(iter(module.ops)), FoldChannelOrder()) == folds
    np.testing.assert_allclose(conv_opt.evaluate(module, x), expected, rtol=1e-4, atol=1e-4)
