"""Folded batch norms, dilated convolutions and lowered einsums give the same results."""

from math import prod

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from support.atrous import CONVOLUTIONS, atrous
from support.functions import Function, names, reasons
from support.networks import assert_same_results
from xdsl.dialects.builtin import bf16, f16, f32, f64

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import dtype_of, shape_of, tensor_type

seeds = st.integers(0, 2**32)
few = settings(max_examples=settings().max_examples // 5)


def convolution(f, kind):
    """A layer with four output channels, and their axis. Equal sizes hide no mistake in a type."""
    data_format = f.pick(*(tf.FORMATS_2D if kind.RANK == 4 else tf.FORMATS_3D))
    layout, spatial = Layout.named(data_format), kind.RANK - 2
    shape = layout.arrange(4, [4] * spatial, 4)
    window = {"data_format": data_format, "padding": "SAME", "strides": [1] * kind.RANK}
    if issubclass(kind, tf.ForwardConvolutionOp):
        taps = f.pick((4, 1), (2, 2)) if kind.DEPTHWISE else f.pick((4, 4), (2, 4), (1, 4))
        x = f.argument(*layout.arrange(4, [4] * spatial, taps[0] if kind.DEPTHWISE else 4))
        return f(kind, x, f.random(*[2] * spatial, *taps), **window), layout.channel
    taps = f.pick((4, 1), (4, 2)) if kind.DEPTHWISE else f.pick((4, 4), (2, 4), (2, 6), (1, 4))
    x = f.argument(*layout.arrange(4, [4] * spatial, prod(taps) if kind.DEPTHWISE else taps[1]))
    return f(kind, f.ints(shape), f.random(*[2] * spatial, *taps), x, **window), layout.channel


def rearranged(f):
    x, axis = convolution(f, tf.Conv2DOp)
    if axis == 1:
        return f.transpose(x, (0, 2, 3, 1)), 3
    return f.pick((f.transpose(x, (0, 3, 1, 2)), 1), (f.reshape(x, (4, 16, 4)), 2))


def matmul(f):
    flags = {"transpose_a": f.pick(True, False), "transpose_b": f.pick(True, False)}
    return f(tf.MatMulOp, f.argument(4, 4), f.random(4, 4), **flags), 1


def batch_matmul(f):
    weights = f.random(*f.pick((4, 4), (4, 4, 4)))
    return f(tf.BatchMatMulV2Op, f.argument(4, 4, 4), weights, adj_y=f.pick(True, False)), 2


def einsum(f):
    equation = f.pick("abc,cd->abd", "abc,dc->abd", "...c,dc->...d", "abc,bc->abc")
    return f(tf.EinsumOp, f.argument(4, 4, 4), f.random(4, 4), equation=equation), 2


TRANSPOSED = [
    tf.Conv2DBackpropInputOp,
    tf.DepthwiseConv2dNativeBackpropInputOp,
    tf.Conv3DBackpropInputV2Op,
]
LAYERS = {k.name: lambda f, k=k: convolution(f, k) for k in CONVOLUTIONS + TRANSPOSED} | {
    layer.__name__: layer for layer in (rearranged, matmul, batch_matmul, einsum)
}


def per_channel_step(f, x, axis):
    rank = len(shape_of(x))
    last = axis == rank - 1
    kind = f.pick(tf.MulOp, tf.MulOp, tf.AddV2Op, tf.SubOp, tf.RealDivOp, tf.BiasAddOp, None)
    if kind is None and rank >= 4 and f.element == f32:
        formats = tf.FORMATS_2D if rank == 4 else tf.FORMATS_3D
        vectors = [f.random(4) for _ in range(3)] + [f(tf.AbsOp, f.random(4))]
        flags = {"data_format": formats[not last], "is_training": False, "epsilon": 0.1}
        return f(tf.FusedBatchNormV3Op, x, *vectors, **flags)
    if kind in (None, tf.BiasAddOp):
        return f(tf.BiasAddOp, x, f.random(4), data_format="NHWC" if last else "NCHW")
    shape = [4 if index == axis else 1 for index in range(rank)]
    constant = f.random(*f.pick((), [1] * rank, shape, shape[axis:]))
    return f(kind, *[x, constant][:: 1 if kind is tf.RealDivOp else f.pick(1, -1)])


@few
@given(seed=seeds)
@pytest.mark.parametrize("layer", LAYERS)
def test_scales_and_shifts_of_the_channels_all_fold(layer, seed):
    f = Function(seed, [f32, f32, f64][seed % 3])
    x, axis = LAYERS[layer](f)
    for _ in range(f.pick(2, 3, 5)):
        x = per_channel_step(f, x, axis)
    text = f.text(f(tf.EluOp, x))
    left = names(assert_same_results(text, f.pick("lift-convs", "quant-prepare-lifting")))
    assert not {"Mul", "AddV2", "Sub", "RealDiv", "FusedBatchNormV3"} & set(left)
    assert left.count("BiasAdd") <= 1


@few
@given(seed=seeds)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_constant_along_another_axis_stays(layer, seed):
    f = Function(seed)
    x, axis = LAYERS[layer](f)
    x = per_channel_step(f, x, axis)
    rank = len(shape_of(x))
    other = f.pick(*(index for index in range(-1, rank) if index != axis))
    shape = [shape_of(x)[other]] + [1] * (rank - 1 - other)
    text = f.text(f(tf.MulOp, x, f.random(*shape)))
    assert names(assert_same_results(text, "lift-convs")).count("Mul") == 1


@pytest.mark.parametrize(
    ("element", "input", "weight", "scales", "reason"),
    [
        (f16, 1e-2, 300, [300], "would not be finite"),
        (f16, 1e3, 1e-3, [1e-4], "too small"),
        (bf16, 1e-30, 1e30, [1e30], "would not be finite"),
        (f32, 1e-30, 1e30, [1e30], "would not be finite"),
        (f32, 1e30, 1e-30, [1e-20], "too small"),
        (f32, 1e-30, 1, [1e30, 1e30], "scale is not finite"),
        (f32, 1e30, 1e5, [1e-30, 1e-30], "too small"),
        (f32, 1, 0, [np.inf], "scale is not finite"),
        (f32, 1, 1, [np.nan], "scale is not finite"),
    ],
)
def test_a_scale_that_the_weights_cannot_hold_stays(element, input, weight, scales, reason):
    f = Function(element=element)
    x = f(tf.MatMulOp, f.argument(1, 2), f.numbers([[weight, weight], [weight, 2 * weight]]))
    for scale in scales:
        x = f(tf.MulOp, x, f.numbers([scale, scale * 1.5]))
    text = f.text(x)
    found, module = reasons(text)
    assert any(reason in each for each in found), found
    argument = np.full((1, 2), input).astype(dtype_of(element))
    with np.errstate(all="ignore"):
        before, after = (conv_opt.evaluate(m, argument)[0] for m in (conv_opt.parse(text), module))
    np.testing.assert_allclose(after.astype(float), before.astype(float), rtol=1e-5)


def test_a_dead_channel_does_not_stop_folding():
    f = Function()
    x = f(tf.MatMulOp, f.argument(3, 2), f.numbers([[1e-30, 1], [1e-32, 2]]))
    text = f.text(f(tf.MulOp, x, f.numbers([1e-20, 3])))
    assert "Mul" not in names(assert_same_results(text, "lift-convs"))


@pytest.mark.parametrize(("element", "tolerance"), [(f16, 4e-3), (bf16, 3e-2)])
def test_16_bit_layers_fold_within_their_rounding(element, tolerance):
    f = Function(element=element)
    x = f(tf.MatMulOp, f.argument(3, 4), f.random(4, 4))
    text = f.text(f(tf.AddV2Op, f(tf.MulOp, x, f.random(4)), f.random(4)))
    module = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert "Mul" not in names(module)
    argument = f.rng.normal(size=(3, 4)).astype(dtype_of(element))
    before, after = (
        conv_opt.evaluate(m, argument)[0].astype(float) for m in (conv_opt.parse(text), module)
    )
    assert np.abs(after - before).max() <= tolerance * np.abs(before).max()


@given(seeds)
def test_an_atrous_convolution_becomes_a_dilated_one(seed):
    f = Function(seed)
    assert "SpaceToBatchND" not in names(assert_same_results(f.text(atrous(f, True)), "lift-convs"))


@settings(max_examples=2 * settings().max_examples)
@given(seeds)
def test_any_paddings_and_crops_keep_results(seed):
    f = Function(seed)
    try:
        text = f.text(atrous(f, False))
    except ShapeError:
        reject()
    assert_same_results(text, f.pick("lift-convs", "lift-convs", "tfl-identify-dilated-conv"))


@pytest.mark.parametrize("crops_swapped", [False, True])
def test_paddings_that_follow_the_image_size(crops_swapped):
    f = Function()
    x, block = f.argument(None, None, None, 2), f.ints([3, 3])
    sizes = f(tf.StridedSliceOp, f(tf.ShapeOp, x), *(f.ints([n]) for n in (1, 3, 1)))
    extra = f(tf.FloorModOp, f(tf.NegOp, sizes), block)

    def amounts(before, after, axes):
        bounds = ([f.ints([n]) for n in (axis, axis + 1, 1)] for axis in axes)
        ends = (f(tf.StridedSliceOp, after, *each, shrink_axis_mask=1) for each in bounds)
        return f(tf.PackOp, *[f(tf.PackOp, f.scalar(before), end) for end in ends])

    x = f(tf.SpaceToBatchNDOp, x, block, amounts(3, f(tf.AddV2Op, extra, block), (0, 1)))
    x = f(tf.Conv2DOp, x, f.random(3, 3, 2, 2), padding="VALID", strides=[1] * 4)
    crops = amounts(0, extra, (1, 0) if crops_swapped else (0, 1))
    text = f.text(f(tf.BatchToSpaceNDOp, x, block, crops))
    module = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert ("SpaceToBatchND" in names(module)) == crops_swapped
    for shape in [(1, 7, 8, 2), (2, 9, 4, 2)]:
        image = f.rng.normal(size=shape).astype(np.float32)
        expected = conv_opt.evaluate(conv_opt.parse(text), image)
        np.testing.assert_allclose(conv_opt.evaluate(module, image), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("equation", "lowers"),
    [
        *((equation, True) for equation in ("ab,bc->ac", "abc,dc->abd", "abc,adc->dab")),
        *((equation, True) for equation in ("abcd,cde->abe", "abc,abc->a", "a,b->ba", "ab,b->a")),
        *((equation, True) for equation in ("abc->cab", "ab->ab", "...c,cde->...de", "a,a->")),
        *((equation, True) for equation in ("aa,ab->b", "ab,bc->c", "ab->a")),
        ("a->aa", False),
    ],
)
def test_einsum_becomes_a_matrix_product(equation, lowers):
    f, sizes = Function(), dict(zip("abcde", range(2, 7), strict=True))
    terms = equation.partition("->")[0].replace("...", "ab").split(",")
    operands = [f.argument(*(sizes[label] for label in term)) for term in terms]
    text = f.text(f(tf.EinsumOp, *operands, equation=equation))
    assert ("Einsum" in names(assert_same_results(text, "quant-prepare-lifting"))) != lowers


@pytest.mark.parametrize("data_format", tf.FORMATS_2D + tf.FORMATS_3D)
def test_a_lone_batch_norm_is_expanded_along_its_channels(data_format):
    f = Function()
    vectors = [f.argument(3), f.random(3), f.random(3), f(tf.AbsOp, f.random(3))]
    x = f.argument(*[3] * len(data_format))
    text = f.text(f(tf.FusedBatchNormV3Op, x, *vectors, data_format=data_format, is_training=False))
    assert "FusedBatchNormV3" not in names(assert_same_results(text, "quant-prepare-lifting"))


def test_bf16_ops_give_what_f32_ops_give():
    def layer(element):
        f = Function()
        weights = f.array(np.arange(8.0).reshape(4, 2), element)
        x = f.as_type(f.argument(3, 4), tensor_type((3, 4), element))
        x = f(tf.TanhOp, f(tf.MatMulOp, f(tf.SigmoidOp, x), weights))
        return conv_opt.parse(f.text(f.as_type(x, tensor_type((3, 2), f32))))

    widened = conv_opt.run_passes(layer(bf16), "quant-cast-bf16-ops-to-f32")
    argument = np.random.default_rng(0).normal(-4, 1, (3, 4)).astype(np.float32)
    expected = conv_opt.evaluate(layer(f32), argument)
    np.testing.assert_array_equal(conv_opt.evaluate(widened, argument), expected)
    assert not np.array_equal(conv_opt.evaluate(layer(bf16), argument), expected)


@pytest.mark.parametrize("pipeline", ["quant-prepare-lifting", "tfl-prepare-tf"])
def test_a_channels_first_batch_norm_of_unknown_rank(pipeline):
    image, vector = "tensor<2x3x4x5xf32>", "tensor<3xf32>"
    text = f"""func.func @main(%x: tensor<*xf32>, %v: {vector}) -> {image} {{
      %0:6 = "tf.FusedBatchNormV3"(%x, %v, %v, %v, %v) {{data_format = "NCHW", is_training = false}}
        : (tensor<*xf32>{f", {vector}" * 4}) -> ({image}{", tensor<*xf32>" * 5})
      return %0#0 : {image}
    }}"""
    after = conv_opt.run_passes(conv_opt.parse(text), pipeline)
    assert "FusedBatchNorm" not in conv_opt.to_text(after)
    inputs = [np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5), np.float32([1, 2, 3])]
    assert all(conv_opt.compare(conv_opt.parse(text), after, inputs=inputs))


CHANNELS_BEFORE_BATCH = """stablehlo.convolution(%x, %w)
  dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0], window = {}
  {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!t, tensor<1x2x2xf32>) -> !t"""
MIXED_DIALECTS = [
    f"""%0 = {CHANNELS_BEFORE_BATCH}
    %1 = stablehlo.transpose %0, dims = [1, 2, 0] : (!t) -> !t
    %y = "tf.BiasAdd"(%1, %b) : (!t, !b) -> !t""",
    f"""%0 = {CHANNELS_BEFORE_BATCH}
    %1 = stablehlo.reshape %b : (!b) -> tensor<2x1x1xf32>
    %y = "tf.AddV2"(%0, %1) : (!t, tensor<2x1x1xf32>) -> !t""",
    """%0 = "tf.BatchMatMulV2"(%x, %w) : (!t, tensor<1x2x2xf32>) -> !t
    %1 = stablehlo.broadcast_in_dim %b, dims = [2] : (!b) -> !t
    %y = stablehlo.add %0, %1 : !t""",
    """%0 = "tf.BatchMatMulV2"(%x, %w) : (!t, tensor<1x2x2xf32>) -> !t
    %1 = stablehlo.constant dense<0.0> : !t
    %y = stablehlo.maximum %0, %1 : !t""",
]


@pytest.mark.parametrize("layer", MIXED_DIALECTS, ids=["delayed", "folded", "bias", "activation"])
def test_a_layer_whose_tail_is_in_another_dialect(layer):
    text = f"""!t = tensor<2x2x2xf32>
    !b = tensor<2xf32>
    func.func @main(%x: !t) -> !t {{
      %w = stablehlo.constant dense<[[[1.0, 2.0], [3.0, -4.0]]]> : tensor<1x2x2xf32>
      %b = stablehlo.constant dense<[100.0, 200.0]> : !b
      {layer}
      return %y : !t
    }}"""
    lifted = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert "@composite_" in conv_opt.to_text(lifted)
    assert all(conv_opt.compare(conv_opt.parse(text), lifted))


def test_a_layer_that_is_measured_before_its_bias():
    text = """!t = tensor<?x2xf32>
    func.func @main(%x: !t, %w: tensor<2x2xf32>, %b: tensor<2xf32>) -> (!t, tensor<i32>) {
      %0 = "tf.MatMul"(%x, %w) : (!t, tensor<2x2xf32>) -> !t
      %n = stablehlo.get_dimension_size %0, dim = 0 : (!t) -> tensor<i32>
      %1 = "tf.BiasAdd"(%0, %b) : (!t, tensor<2xf32>) -> !t
      return %1, %n : !t, tensor<i32>
    }"""
    lifted = conv_opt.run_passes(conv_opt.parse(text), "lift-convs")
    assert all(conv_opt.compare(conv_opt.parse(text), lifted))
