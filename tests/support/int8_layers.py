"""Convolutions on int8 values that are cast to a wider type first."""

from contextlib import suppress

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f16, f32, i8, i16, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import tensor_type, with_element
from conv_opt.rewrite.builder import Builder


def as_text(block, result):
    block.add_op(ReturnOp(result))
    main = FuncOp("main", (block.arg_types, [result.type]), Region(block))
    return conv_opt.to_text(ModuleOp([main]))


def quantized_layer(seed, risky=False):
    """The text of a layer, and an input. A risky one has types that may wrap around or round."""
    rng = np.random.default_rng(seed)
    while True:
        with suppress(ShapeError):
            return _quantized_layer(rng, risky)


def _quantized_layer(rng, risky):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def cast(value, element):
        return build(tf.CastOp, value, type=with_element(value, element))

    def widened(value, zero_point):
        element = pick(i32, i16, i8, f16) if risky else pick(i32, i32, f32)
        value = cast(value, element)
        if zero_point or pick(True, False):
            value = build(tf.SubOp, value, build.scalar(zero_point, element))
        return value if element == sums_in else cast(value, sums_in)

    data_format, depthwise = pick("NHWC", "NHWC", "NCHW"), pick(True, False)
    layout, sums_in = (
        Layout.named(data_format),
        pick(f32 if depthwise else i32, f16 if risky else f32),
    )
    groups, depth, width = pick(1, 2, 3), pick(1, 2, 3), pick(1, 2)
    shape = layout.arrange(2, (pick(5, 6, 7), pick(4, 8, 9)), groups * depth)
    block = Block(arg_types=[tensor_type((pick(2, None), *shape[1:]), i8)])
    build = Builder(block)

    channels = (groups * depth, width) if depthwise else (depth, groups * width)
    filter_zero = pick(0, 0, 5)
    weights = rng.integers(
        -128 + filter_zero * (not risky), 128, (pick(1, 2, 3), pick(1, 3), *channels)
    )
    weights = pick(weights, weights, np.full_like(weights, -100))
    if pick(True, True, False):
        filter = widened(build(tf.IdentityOp, build.array(weights, i8)), filter_zero)
    else:
        filter = build.array(weights, sums_in)
    input = widened(block.args[0], pick(0, -128, 127, int(rng.integers(-127, 127)), 200 * risky))

    window = {
        name: layout.arrange(1, (pick(1, 1, 2, 3), pick(1, 2)), 1)
        for name in ("strides", "dilations")
    }
    if (padding := pick("SAME", "SAME", "VALID", "EXPLICIT")) == "EXPLICIT":
        pads = rng.integers(0, 4, (2, 2)).tolist()
        window["explicit_paddings"] = sum(layout.arrange([0, 0], pads, [0, 0]), [])
    kind = tf.DepthwiseConv2dNativeOp if depthwise else tf.Conv2DOp
    result = build(kind, input, filter, data_format=data_format, padding=padding, **window)
    if 0 in result.type.get_shape():
        raise ShapeError("empty")
    image = pick(rng.integers(-128, 128, shape), rng.choice([-128, 127], shape)).astype(np.int8)
    return as_text(block, result if sums_in == i32 else cast(result, i32)), image
