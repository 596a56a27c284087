"""The int8 rewrite is exact, and tf.XlaConvV2 computes what TensorFlow does."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp, f16, f32, i8, i16, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import tensor_type, with_element

PASS = "quant-replace-cast-hacks-with-tf-xla-ops"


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
    build = tf.TFBuilder(block)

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


def assert_exact(text, image, pipeline):
    printed = conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(text), pipeline))
    (before,), (after,) = (conv_opt.evaluate(conv_opt.parse(t), image) for t in (text, printed))
    np.testing.assert_array_equal(after, before, strict=True, err_msg=text + printed)
    return printed


@given(st.integers(0, 2**32))
def test_rewrite_is_exact(seed):
    printed = assert_exact(*quantized_layer(seed), PASS)
    assert "tf.XlaConvV2" in printed
    assert "Conv2" not in printed
    assert "tf.Cast" not in printed


@given(st.integers(0, 2**32))
def test_narrow_types_keep_their_results(seed):
    assert_exact(*quantized_layer(seed, risky=True), PASS)


@given(st.integers(0, 2**32))
@settings(max_examples=15)
def test_lowering_is_exact(seed):
    assert '"tf.' not in assert_exact(*quantized_layer(seed), f"{PASS},to-stablehlo")


@pytest.mark.parametrize("seed", range(8))
def test_xla_conv_matches_tensorflow(seed):
    """With any order of axes, as TensorFlow serializes it."""
    tensorflow = pytest.importorskip("tensorflow")
    from tensorflow.compiler.tf2xla.python import xla
    from tensorflow.compiler.xla import xla_data_pb2

    rng = np.random.default_rng(seed)
    feature_groups, batch_groups = [(1, 1), (2, 1), (1, 2)][seed % 3]
    orders = [rng.permutation(4).tolist() for _ in range(3)]
    input, kernel, output = (Layout(order[0], order[1], tuple(order[2:])) for order in orders)
    numbers = xla_data_pb2.ConvolutionDimensionNumbers(
        input_batch_dimension=input.batch,
        input_feature_dimension=input.channel,
        input_spatial_dimensions=input.spatial,
        kernel_output_feature_dimension=kernel.batch,
        kernel_input_feature_dimension=kernel.channel,
        kernel_spatial_dimensions=kernel.spatial,
        output_batch_dimension=output.batch,
        output_feature_dimension=output.channel,
        output_spatial_dimensions=output.spatial,
    )
    precision = xla_data_pb2.PrecisionConfig(operand_precision=[2, 2] * (seed % 2))
    lhs = rng.integers(-128, 128, input.arrange(2, (7, 8), 3 * feature_groups), np.int8)
    rhs = rng.integers(-128, 128, kernel.arrange(4, (2, 3), 3), np.int8)
    strides, spacing, dilations = rng.integers(1, 3, (3, 2)).tolist()
    pads = rng.integers(-1, 3, (2, 2))
    window = (strides, pads.tolist(), spacing, dilations, numbers, feature_groups, precision)
    expected = tensorflow.function(
        lambda x, w: xla.conv(x, w, *window, np.int32, batch_group_count=batch_groups),
        jit_compile=True,
    )(lhs, rhs).numpy()

    block = Block(arg_types=[tensor_type(array.shape, i8) for array in (lhs, rhs)])
    build = tf.TFBuilder(block)
    result = build(
        tf.XlaConvV2Op,
        *block.args,
        build.ints(strides),
        build.array(pads, i32),
        *map(build.ints, (spacing, dilations)),
        build.scalar(feature_groups),
        type=tensor_type(expected.shape, i32),
        batch_group_count=batch_groups,
        dimension_numbers=numbers.SerializeToString().decode(),
        precision_config=precision.SerializeToString().decode(),
    )
    assert result.owner.infer_shape() == expected.shape
    module = conv_opt.parse(as_text(block, result))
    np.testing.assert_array_equal(conv_opt.evaluate(module, lhs, rhs)[0], expected, strict=True)
    lowered = conv_opt.parse(conv_opt.to_text(conv_opt.run_passes(module, "to-stablehlo")))
    np.testing.assert_array_equal(conv_opt.evaluate(lowered, lhs, rhs)[0], expected, strict=True)
