"""The int8 rewrite is exact, and tf.XlaConvV2 computes what TensorFlow does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.functions import rewritten
from support.int8_layers import as_text, quantized_layer, quantized_product
from xdsl.dialects.builtin import i8, i32
from xdsl.ir import Block

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.tensors import tensor_type
from conv_opt.rewrite.builder import Builder

PASS = "quant-replace-cast-hacks-with-tf-xla-ops"


def assert_exact(text, *images, pipeline=PASS):
    printed = rewritten(text, pipeline)
    (before,), (after,) = (conv_opt.evaluate(conv_opt.parse(t), *images) for t in (text, printed))
    np.testing.assert_array_equal(after, before, strict=True, err_msg=text + printed)
    return printed


@given(st.integers(0, 2**32))
def test_rewrite_is_exact(seed):
    printed = assert_exact(*quantized_layer(seed, dynamic=True))
    assert "tf.XlaConvV2" in printed
    assert "Conv2" not in printed
    assert "Conv3" not in printed
    assert "tf.Cast" not in printed


@given(st.integers(0, 2**32))
def test_narrow_types_keep_their_results(seed):
    assert_exact(*quantized_layer(seed, risky=True))


@given(st.integers(0, 2**32))
@settings(max_examples=15)
def test_lowering_is_exact(seed):
    assert '"tf.' not in assert_exact(
        *quantized_layer(seed, dynamic=True), pipeline=f"{PASS},to-stablehlo"
    )


@given(st.integers(0, 2**32))
@settings(max_examples=25)
def test_matrix_products_are_exact(seed):
    printed = assert_exact(*quantized_product(seed))
    assert "tf.XlaDotV2" in printed
    assert "MatMul" not in printed
    assert '"tf.' not in assert_exact(
        printed, *quantized_product(seed)[1:], pipeline="to-stablehlo"
    )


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
    build = Builder(block)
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
