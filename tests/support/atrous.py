"""Dilated convolutions as SpaceToBatchND and BatchToSpaceND spell them."""

from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.tensors import shape_of

CONVOLUTIONS = [tf.Conv2DOp, tf.DepthwiseConv2dNativeOp, tf.Conv3DOp]


def atrous(f, exact):
    """With `exact`, paddings and crops are as TensorFlow chooses them. Else they are any."""
    kind = f.pick(*CONVOLUTIONS)
    spatial = kind.RANK - 2
    first = not exact and f.pick(True, False, False)
    data_format = (tf.FORMATS_2D if spatial == 2 else tf.FORMATS_3D)[first]
    layout, one_d = Layout.named(data_format), spatial == 2 and f.pick(True, False, False)
    sizes, taps = ([f.pick(*choices) for _ in range(spatial)] for choices in ([7, 8], [1, 2, 3]))
    block, paddings, crops, same = [1] * first, [0, 0] * first, [0, 0] * first, f.pick(0, 1)
    for size, tap in zip(sizes[one_d:], taps[one_d:], strict=True):
        rate = f.pick(1, 2, 3)
        total = (tap - 1) * rate * same if exact else f.pick(0, 2, 3, 4)
        before = total // 2 if exact else f.pick(0, total // 2, total)
        extra = -(size + total) % rate
        block.append(rate)
        paddings += [before, total - before + extra]
        crops += [0, extra] if exact else [f.pick(0, 0, 0, 1), f.pick(0, extra)]
    outer = Layout.named(data_format, kind.RANK - one_d)
    x = f.argument(*outer.arrange(f.pick(2, 2, None), sizes[one_d:], 2))
    x = f(tf.SpaceToBatchNDOp, x, f.ints(block), f.ints(paddings, shape=(len(block), 2)))
    if one_d:
        x, taps[0] = f(tf.ExpandDimsOp, x, f.scalar(layout.spatial[0])), 1
    padding = "VALID" if exact else f.pick("VALID", "SAME")
    window = {"data_format": data_format, "padding": padding, "strides": [1] * kind.RANK}
    x = f(kind, x, f.random(*taps, 2, 3), **window)
    if one_d:
        x = f(tf.SqueezeOp, x, squeeze_dims=[layout.spatial[0]])
    shape = shape_of(x)
    if not exact and f.pick(True, False):
        x = f(tf.TanhOp, f(tf.BiasAddOp, x, f.random(shape[-1])))
    if not exact and f.pick(True, False, False):
        amounts = [0, 0] * len(shape)
        amounts[2 * len(block) + f.pick(0, 1)] = 1
        x = f(tf.PadOp, x, f.ints(amounts, shape=(len(shape), 2)))
        crops[-1] += block[-1] * f.pick(0, 1)
    return f(tf.BatchToSpaceNDOp, x, f.ints(block), f.ints(crops, shape=(len(block), 2)))
