"""Raising leaves no HLO, keeps results, and finds the tf ops that have fast kernels."""

import numpy as np
import pytest
from support.functions import names
from support.pipelines import any_network

import conv_opt
from conv_opt.passes.general.inline import inline_all
from conv_opt.passes.targets.flatten import RAISE_STABLEHLO
from conv_opt.rewrite.steps import Step

RAISING = [Step.per_module("inline", inline_all), RAISE_STABLEHLO]


def raised(text):
    module = conv_opt.parse(text)
    conv_opt.run_passes(module, RAISING)
    return conv_opt.parse(conv_opt.to_text(module))


def computing_ops(module):
    ignored = ("Const", "func.func", "func.return", "Reshape", "Transpose", "Squeeze", "ExpandDims")
    return [name for name in names(module) if name not in ignored]


@pytest.mark.parametrize("seed", range(12))
def test_lowering_then_raising_keeps_results(seed):
    before = conv_opt.parse(any_network(seed))
    pipeline = ("to-stablehlo", "to-stablehlo,to-nchw", "lift-convs,to-stablehlo")[seed % 3]
    after = raised(conv_opt.to_text(conv_opt.run_passes(before.clone(), pipeline)))
    assert not [name for name in names(after) if "hlo" in name]
    assert all(conv_opt.compare(before, after))


def jax_cases(jax):
    """Each function of a 2x6x8x4 image, with the ops that it should become, if that matters."""
    jnp, lax, nn = jax.numpy, jax.lax, jax.nn
    weights = np.random.default_rng(0).normal(size=(8, 4, 3)).astype(np.float32)

    def pool(x, first, combine, padding, window=(1, 3, 3, 1), strides=(1, 2, 2, 1)):
        return lax.reduce_window(x, first, combine, window, strides, padding)

    def inside(x):
        return pool(jnp.ones((1, *x.shape[1:3], 1)), 0.0, lax.add, "SAME")

    def loop(x):
        return lax.scan(lambda total, row: (total + row, total * 2), x[:, 0], x.swapaxes(0, 1))[1]

    uneven = ((0, 0), (2, 0), (1, 1), (0, 0))
    return [
        (lambda x: pool(x, -np.inf, lax.max, "SAME"), "MaxPool"),
        (lambda x: pool(nn.relu(x), -np.inf, lax.max, uneven), "Relu Pad MaxPool"),
        (lambda x: pool(x, 0.5, lax.max, uneven), None),
        (lambda x: pool(x, np.inf, lax.min, "SAME"), "Neg MaxPool Neg"),
        (lambda x: pool(x, 0.0, lax.add, "VALID") / 9, "AvgPool"),
        (lambda x: pool(x, 0.0, lax.add, "SAME") / 9, "Pad AvgPool"),
        (lambda x: pool(x, 0.0, lax.add, "SAME") / inside(x), "AvgPool"),
        (lambda x: pool(x, 0.0, lax.add, "SAME", (1, 1, 2, 3), (1, 1, 1, 2)), None),
        (lambda x: pool(x[:, 0], -np.inf, lax.max, "SAME", (1, 3, 1), (1, 2, 1)), None),
        (lambda x: x.mean((1, 2), keepdims=True), "Mean"),
        (lambda x: x.sum(1) / 5, "Sum RealDiv"),
        (lambda x: nn.softmax(x, axis=1), "Softmax"),
        (nn.log_softmax, "LogSoftmax"),
        (lambda x: jnp.exp(x) / jnp.exp(x[:, :4, :4]).sum(), None),
        (lambda x: x.argmax(-1), "ArgMax"),
        (lambda x: jnp.round(x).argmin(1), "Round ArgMin"),
        (lambda x: x @ weights[0], "BatchMatMulV2"),
        (lambda x: jnp.einsum("bhwc,wco->obh", x, weights), None),
        (lambda x: jnp.einsum("bhwc,bhvc->bwhv", x, x), "BatchMatMulV2"),
        (lambda x: x * x.mean((1, 2))[:, None, None], "Mean Mul"),
        (lambda x: x.repeat(2, 1).repeat(3, 2), "ResizeNearestNeighbor"),
        (
            lambda x: jax.image.resize(x, (x.shape[0], 12, 16, 4), "nearest"),
            "ResizeNearestNeighbor",
        ),
        (lambda x: jax.image.resize(x, (x.shape[0], 9, 5, 4), "nearest"), None),
        (lambda x: jax.image.resize(x, (x.shape[0], 12, 16, 4), "bilinear"), None),
        (lambda x: x[:, np.array([1, 5, 2]), np.array([0, 7, 7])], None),
        (lambda x: jnp.take(x, (x[0, 0, :2] * 9).astype(int), axis=2, mode="clip"), None),
        (lambda x: lax.pad(x, 1.0, [(0, 0, 0), (-1, 2, 1), (1, -2, 0), (0, 0, 2)]), None),
        (lambda x: jnp.pad(x, [(0, 0), (1, 2), (2, 1), (0, 0)], "reflect")[:, ::2], None),
        (lambda x: jnp.cumsum(x, 1) + lax.cumsum(x, 2, reverse=True), None),
        (lambda x: lax.top_k(x, 2)[1], None),
        (lambda x: jnp.argsort(x, 1) + jnp.sort(x, 2), None),
        (lambda x: jnp.take_along_axis(x, x.argmax(2, keepdims=True), 2), None),
        (lambda x: x.at[:, 1, 2:5].set(x[:, 0, :3]), None),
        (lambda x: x[:, None] + 1, "AddV2"),
        (lambda x: x[:, 1:4, 5], "Slice"),
        (lambda x: lax.round(x * 2), None),
        (nn.relu6, "Relu6"),
        (lambda x: nn.relu6(x) + x, "Relu6 AddV2"),
        (nn.elu, None),
        (nn.leaky_relu, None),
        (nn.silu, None),
        (nn.hard_swish, None),
        (nn.gelu, None),
        (nn.softplus, None),
        (lambda x: nn.standardize(x) * (x > 0).any(), None),
        (loop, None),
        (lambda x: lax.switch(x.sum().astype(int), [jnp.sin, jnp.abs, nn.relu], x), None),
        (lax.composite(lambda x: jnp.tanh(x), "my.tanh"), "Tanh"),
    ]


@pytest.mark.parametrize("batch", [2, "n"])
def test_what_jax_prints(batch):
    jax = pytest.importorskip("jax", minversion="0.10")
    shape = (*jax.export.symbolic_shape(str(batch)), 6, 8, 4)
    x = np.random.default_rng(1).normal(size=(2, 6, 8, 4)).astype(np.float32) * 3
    wrong, cases = {}, jax_cases(jax)
    for index, (function, expected) in enumerate(cases):
        if batch == "n" and index == len(cases) - 1:
            continue  # JAX cannot export a composite with a symbolic size.
        exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, x.dtype))
        module = raised(text := exported.mlir_module())
        ops = computing_ops(module)
        if any("hlo" in name for name in ops) or expected not in (None, " ".join(ops)):
            wrong[index] = ops
        # Compiling each function would take XLA longer than all the rest.
        right = conv_opt.evaluate(conv_opt.parse(text), x)[0]
        np.testing.assert_allclose(conv_opt.evaluate(module, x)[0], right, 1e-5, 1e-5, err_msg=text)
    assert not wrong, str(wrong)


QUANTIZED = """
!in = tensor<1x5x6x2x!quant.uniform<i8:f32, 0.05:3>>
!w = tensor<2x1x1x2x!quant.uniform<i8<-127:127>:f32:0, {0.01, 0.02}>>
!b = tensor<2x!quant.uniform<i32:f32:0, {0.0005, 0.001}>>
!sum = tensor<1x5x5x2x!quant.uniform<i32:f32:3, {0.0005, 0.001}>>
!out = tensor<1x5x5x2x!quant.uniform<i8:f32, 0.0437:-7>>
func.func @main(%x: tensor<1x5x6x2xf32>) -> tensor<1x5x5x2xf32> {
  %w = stablehlo.constant()
    {value = dense<[[[[90, -30]]], [[[-127, 5]]]]> : tensor<2x1x1x2xi8>} : () -> !w
  %b = stablehlo.constant() {value = dense<[400, -900]> : tensor<2xi32>} : () -> !b
  %0 = stablehlo.uniform_quantize %x : (tensor<1x5x6x2xf32>) -> !in
  %1 = stablehlo.convolution(%0, %w) dim_numbers = [b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f],
    window = {} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (!in, !w) -> !sum
  %2 = stablehlo.broadcast_in_dim %b, dims = [3] : (!b) -> !sum
  %3 = stablehlo.add %1, %2 : !sum
  %4 = stablehlo.uniform_quantize %3 : (!sum) -> !out
  %5 = stablehlo.uniform_dequantize %4 : (!out) -> tensor<1x5x5x2xf32>
  return %5 : tensor<1x5x5x2xf32>
}"""


def test_a_quantized_layer_stands_between_casts():
    module = raised(QUANTIZED)
    ops = [name.removeprefix("quantization.") for name in computing_ops(module)]
    layer = [name for name in ops if name not in ("scast", "dcast")]
    assert layer == ["qcast", "DepthwiseConv2dNative", "BiasAdd", "qcast"]
    stored = np.random.default_rng(0).integers(-40, 40, (1, 5, 6, 2))
    sums = stored[:, :, :-1] * [90, -127] + stored[:, :, 1:] * [-30, 5] + [400, -900]
    expected = np.clip(np.rint(sums * [0.0005, 0.001] / 0.0437), -121, 134) * 0.0437
    (result,) = conv_opt.evaluate(module, (stored * 0.05).astype(np.float32))
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_pytorchs_batch_norm_is_expanded():
    module = raised("""func.func @main(%x: tensor<1x2x3xf32>) -> tensor<1x2x3xf32> {
      %a = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>
      %b = stablehlo.constant dense<[3.0, 8.0]> : tensor<2xf32>
      %0 = "stablehlo.batch_norm_inference"(%x, %a, %b, %a, %b)
        <{epsilon = 1.0 : f32, feature_index = 1 : i64}>
        : (tensor<1x2x3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
        -> tensor<1x2x3xf32>
      return %0 : tensor<1x2x3xf32>
    }""")
    x = np.arange(6, dtype=np.float32).reshape(1, 2, 3)
    np.testing.assert_allclose(conv_opt.evaluate(module, x)[0], x + [[1], [5]], atol=1e-6)


def choosing(key):
    """The largest element by `key`, and its index."""
    scalars = "%a: tensor<f32>, %i: tensor<i32>, %b: tensor<f32>, %j: tensor<i32>"
    return f"""func.func @main(%x: tensor<9xf32>) -> tensor<i32> {{
      %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %iota = stablehlo.iota dim = 0 : tensor<9xi32>
      %0:2 = "stablehlo.reduce"(%x, %iota, %low, %zero) <{{dimensions = array<i64: 0>}}> ({{
      ^bb0({scalars}):
        %p = stablehlo.{key.format("%a")} : tensor<f32>
        %q = stablehlo.{key.format("%b")} : tensor<f32>
        %more = stablehlo.compare GT, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %same = stablehlo.compare EQ, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %early = stablehlo.compare LT, %i, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>
        %tie = stablehlo.and %same, %early : tensor<i1>
        %wins = stablehlo.or %more, %tie : tensor<i1>
        %value = stablehlo.select %wins, %a, %b : tensor<i1>, tensor<f32>
        %index = stablehlo.select %wins, %i, %j : tensor<i1>, tensor<i32>
        stablehlo.return %value, %index : tensor<f32>, tensor<i32>
      }}) : (tensor<9xf32>, tensor<9xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
      return %0#1 : tensor<i32>
    }}"""


@pytest.mark.parametrize("key", ["abs {0}", "floor {0}", "maximum {0}, {0}"])
def test_only_the_order_of_the_values_makes_an_argmax(key):
    assert ("ArgMax" in names(raised(choosing(key)))) == key.startswith("maximum")


def test_sorting_puts_nan_last():
    jax = pytest.importorskip("jax", minversion="0.10")
    x = np.array([[2, np.nan, np.inf, -1, 2], [np.nan, 0, -np.inf, np.nan, 3]], np.float32)
    function = jax.jit(lambda x: (jax.numpy.sort(x), jax.numpy.argsort(x)))
    module = raised(jax.export.export(function)(x).mlir_module())
    assert "TopKV2" in names(module)
    values, indices = conv_opt.evaluate(module, x)
    np.testing.assert_array_equal(values, np.sort(x))
    np.testing.assert_array_equal(indices, np.argsort(x, kind="stable"))


@pytest.mark.parametrize(("factor", "is_mean"), [(1 / 3, True), (0.33333334, False)])
def test_a_mean_needs_the_reciprocal_in_its_own_precision(factor, is_mean):
    module = raised(f"""func.func @main(%x: tensor<3xf64>) -> tensor<f64> {{
      %zero = stablehlo.constant dense<0.0> : tensor<f64>
      %factor = stablehlo.constant dense<{factor}> : tensor<f64>
      %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
        : (tensor<3xf64>, tensor<f64>) -> tensor<f64>
      %1 = stablehlo.multiply %0, %factor : tensor<f64>
      return %1 : tensor<f64>
    }}""")
    assert ("Mean" in names(module)) == is_mean


@pytest.mark.parametrize(("given", "expected"), [([], [7]), ([1, 2, 3], [7, 7, 1, 7, 2, 7])])
def test_interior_padding_of_a_dynamic_axis_that_may_be_empty(given, expected):
    module = raised("""
    func.func @main(%x: tensor<?xf32>, %v: tensor<f32>) -> tensor<?xf32> {
      %0 = stablehlo.pad %x, %v, low = [2], high = [-1], interior = [1]
        : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }""")
    assert "stablehlo" not in conv_opt.to_text(module)
    [result] = conv_opt.evaluate(module, np.array(given, np.float32), np.float32(7))
    assert result.tolist() == expected


def test_a_product_is_narrowed_after_its_sum():
    module = raised("""
    func.func @main(%a: tensor<1x2xf32>, %b: tensor<2x1xf32>) -> tensor<1x1xf16> {
      %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
        : (tensor<1x2xf32>, tensor<2x1xf32>) -> tensor<1x1xf16>
      return %0 : tensor<1x1xf16>
    }""")
    assert "MatMul" in names(module)
    assert conv_opt.evaluate(module, np.float32([[1e6, 1]]), np.float32([[1e-6], [1]]))[0] == 2


def test_a_16_bit_batch_norm_subtracts_its_mean_first():
    module = raised("""!v = tensor<1xf16>
    func.func @main(%x: !v, %gamma: !v, %mean: !v, %one: !v) -> !v {
      %0 = "stablehlo.batch_norm_inference"(%x, %gamma, %one, %mean, %one)
        <{epsilon = 0.0 : f32, feature_index = 0 : i64}> : (!v, !v, !v, !v, !v) -> !v
      return %0 : !v
    }""")
    assert "Rsqrt" in names(module)
    assert conv_opt.evaluate(module, *np.float16([[132], [500], [131], [1]]))[0] == 501
