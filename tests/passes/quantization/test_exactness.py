"""Quantizing may round. It may not drop a guard, move a clip or mix up channels."""

from dataclasses import replace

import numpy as np
import pytest
from support.functions import Function, rewritten
from support.networks import network
from support.quantizing import draw, quantized, ratio

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.saved_models import entry_function
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.preparation import preparation_steps
from conv_opt.passes.quantization.recipe import Recipe, Rewriter
from conv_opt.passes.quantization.scaling import ScaledCopy
from conv_opt.passes.quantization.units import units_of

pytestmark = pytest.mark.filterwarnings("ignore:quantize")
DIALECTS = ["canonicalize", "to-stablehlo"]


def conv(f, x, gain=1):
    filter = f.numbers(f.rng.normal(0, 0.3, (3, 3, 4, 4)) * gain)
    return f(tf.Conv2DOp, x, filter, strides=[1] * 4, padding="SAME")


def after_layer(tail, gain=1):
    f = Function()
    return f.text(tail(f, conv(f, f.argument(1, 4, 4, 4), gain)))


def plus(f, x, number):
    return f(tf.AddV2Op, x, f.numbers(number))


def mean_square(f, x):
    return f(tf.MeanOp, f(tf.MulOp, x, f(tf.ReluOp, x)), f.ints([3]), keep_dims=True)


POLES = {
    "epsilon": lambda f, x: f(tf.LogOp, plus(f, f(tf.ReluOp, x), 1e-9)),
    "sigmoid": lambda f, x: f(tf.LogOp, f.reshape(f(tf.SigmoidOp, x), (1, 64))),
    "variance": lambda f, x: f(tf.RsqrtOp, plus(f, mean_square(f, x), 1e-5)),
    "divisor": lambda f, x: f(tf.RealDivOp, x, f(tf.SqrtOp, plus(f, mean_square(f, x), 1e-5))),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", POLES)
def test_finite_results_stay_finite(name, dialect, tmp_path):
    text = rewritten(after_layer(POLES[name], gain=3), dialect)
    module, (samples,) = quantized(text, tmp_path, "effort=fast"), draw(text, 4)
    assert "quant.uniform" in conv_opt.to_text(module)
    for x in np.split(samples, 4):
        assert np.isfinite(conv_opt.evaluate(conv_opt.parse(text), x)).all()
        assert np.isfinite(conv_opt.evaluate(module, x)).all()


def padded(f, x):
    return f(tf.PadV2Op, x, f.ints([0, 0, 1, 1, 1, 1, 0, 0], shape=(4, 2)), f.numbers(-1))


def joined(f, x):
    return f(tf.ConcatV2Op, x, f.numbers(np.full((1, 1, 4, 4), 3)), f.scalar(1))


@pytest.mark.parametrize("extend", [padded, joined])
def test_a_fixed_range_does_not_clip_a_constant(extend, tmp_path):
    text = after_layer(lambda f, x: conv(f, extend(f, f(tf.SigmoidOp, x))))
    assert ratio(text, quantized(text, tmp_path), *draw(text)) > 30


IMAGE = "tensor<1x4x4x4xf32>"
WEIGHTS = np.random.default_rng(0).normal(0, 0.3, (1, 1, 4, 4)).round(3).tolist()


def between_layers(middle):
    """StableHLO, in which `middle` makes the image %y from the image %x."""

    def layer(x, weights):
        return f"""stablehlo.convolution({x}, {weights})
          dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {{}}
          {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
          : ({IMAGE}, tensor<1x1x4x4xf32>) -> {IMAGE}"""

    return f"""func.func @main(%image: {IMAGE}) -> {IMAGE} {{
      %v = stablehlo.constant dense<{WEIGHTS}> : tensor<1x1x4x4xf32>
      %w = stablehlo.constant dense<{np.flip(WEIGHTS).tolist()}> : tensor<1x1x4x4xf32>
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %x = {layer("%image", "%v")}
      {middle}
      %z = {layer("%y", "%w")}
      return %z : {IMAGE}
    }}"""


def window(result, combiner, start):
    return f"""%start = stablehlo.constant dense<{start}> : tensor<f32>
      {result} = "stablehlo.reduce_window"(%x, %start) ({{
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.{combiner} %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
      }}) {{window_dimensions = array<i64: 1, 3, 3, 1>,
           padding = dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi64>}}
        : ({IMAGE}, tensor<f32>) -> {IMAGE}
      """


def divided(x, number):
    return f"""%n = stablehlo.constant dense<{number}> : {IMAGE}
      %y = stablehlo.divide {x}, %n : {IMAGE}"""


MIDDLES = {
    "average": window("%s", "add", 0.0) + divided("%s", 9.0),
    "sum that is no average": window("%s", "add", 0.0) + divided("%s", 0.5),
    "sum from an offset": window("%s", "add", 40.0) + divided("%s", 9.0),
    "maximum with a floor": window("%y", "maximum", 5.0),
    "transposed sum": window("%s", "add", 0.0)
    + f"%t = stablehlo.transpose %s, dims = [0, 1, 3, 2] : ({IMAGE}) -> {IMAGE}\n"
    + divided("%t", 9.0),
    "shifted channels": f"""%y = stablehlo.pad %x, %zero, low = [0, 0, 0, 1], high = [0, 0, 0, -1],
      interior = [0, 0, 0, 0] : ({IMAGE}, tensor<f32>) -> {IMAGE}""",
    "channels broadcast along the height": f"""
      %q = stablehlo.reshape %image : ({IMAGE}) -> tensor<1x64xf32>
      %k = stablehlo.constant dense<{np.resize(WEIGHTS, (64, 4)).tolist()}> : tensor<64x4xf32>
      %d = stablehlo.dot_general %q, %k, contracting_dims = [1] x [0]
        : (tensor<1x64xf32>, tensor<64x4xf32>) -> tensor<1x4xf32>
      %e = stablehlo.broadcast_in_dim %d, dims = [0, 1] : (tensor<1x4xf32>) -> {IMAGE}
      %y = stablehlo.multiply %e, %x : {IMAGE}""",
}


@pytest.mark.parametrize("name", MIDDLES)
def test_only_a_true_pool_takes_the_range_of_its_input(name, tmp_path):
    text = between_layers(MIDDLES[name])
    assert ratio(text, quantized(text, tmp_path, "effort=fast"), *draw(text)) > 22


def equalized_in_float(text, skips_last=False):
    """With made-up factors, and then with every unit kept in float."""
    conv_opt.run_passes(module := conv_opt.parse(text), preparation_steps())
    units = units_of(entry_function(module))
    graph = ChannelGraph(units, units[-1:] if skips_last else ())
    rng = np.random.default_rng(0)
    drawn = rng.uniform(0.2, 8, graph.channel_count).astype(np.float32)
    for value in graph.lanes:
        if not graph.is_free(value):
            drawn[graph.channels(value)] = 1
    copy = ScaledCopy(module, graph, {v: drawn[graph.channels(v)] for v in graph.lanes})
    recipe = copy.recipe(Recipe(units, "static", {}, {}))
    Rewriter(replace(recipe, skipped=dict.fromkeys(recipe.units, ""))).run()
    return conv_opt.parse(conv_opt.to_text(copy.module)), (drawn != 1).any()


def pooled_across_channels(f, x):
    window = {"ksize": [1, 1, 3, 3], "strides": [1] * 4, "padding": "SAME"}
    return conv(f, f(tf.MaxPoolOp, x, data_format="NCHW", **window))


@pytest.mark.parametrize("name", [*MIDDLES, "pool in another layout"])
def test_equalizing_follows_the_channels_or_stops(name):
    text = between_layers(MIDDLES[name]) if name in MIDDLES else after_layer(pooled_across_channels)
    module, is_scaled = equalized_in_float(text)
    assert ratio(text, module, *draw(text)) > 100
    assert is_scaled or name != "average"


@pytest.mark.parametrize("first", [*DIALECTS, "to-nchw", "to-nchw,to-stablehlo"])
def test_a_relu6_that_stays_in_float_clips_where_it_did(first):
    text = rewritten(after_layer(lambda f, x: conv(f, f(tf.Relu6Op, x)), gain=3), first)
    module, is_scaled = equalized_in_float(text)
    assert is_scaled and ratio(text, module, *draw(text)) > 100


def test_a_float_layer_along_another_axis_gets_the_true_values():
    def across_rows(f, x):
        rows = f(tf.MatMulOp, f.reshape(x, (16, 4)), f.random(4, 16))
        return f(tf.MatMulOp, rows, f.random(16, 3), transpose_a=True)

    module, is_scaled = equalized_in_float(text := after_layer(across_rows), skips_last=True)
    assert is_scaled and ratio(text, module, *draw(text)) > 100


def swish(f, x):
    return f(tf.MulOp, x, f(tf.SigmoidOp, x))


def hard_swish(f, x):
    return f(tf.MulOp, f(tf.MulOp, x, f(tf.Relu6Op, plus(f, x, 3))), f.numbers(1 / 6))


def excited(f, x):
    mean = f(tf.MeanOp, x, f.ints([1, 2]), keep_dims=True)
    return f(tf.MulOp, f(tf.SigmoidOp, conv(f, mean)), x)


def residual(f, x):
    return f(tf.AddV2Op, conv(f, x), x)


GATES = {
    "swish": swish,
    "hard swish": hard_swish,
    "excitation": excited,
    "leaky ReLU": lambda f, x: f(tf.MaximumOp, x, f(tf.MulOp, x, f.numbers(0.2))),
    "all three": lambda f, x: swish(f, excited(f, hard_swish(f, x))),
    "excitation in a sum": lambda f, x: f(tf.AddV2Op, excited(f, x), x),
    "float op between layers": lambda f, x: f(tf.SinOp, x),
    "sum that starts and ends in float": lambda f, x: f(tf.SinOp, residual(f, f(tf.SinOp, x))),
    "swish of a sum": lambda f, x: swish(f, residual(f, x)),
    "hard swish in a sum": lambda f, x: f(tf.AddV2Op, hard_swish(f, conv(f, x)), x),
}


@pytest.mark.parametrize("first", [*DIALECTS, "to-nchw"])
@pytest.mark.parametrize("name", GATES)
def test_scales_pass_through_gates_and_float_ops(name, first):
    text = rewritten(after_layer(lambda f, x: conv(f, GATES[name](f, x)), gain=3), first)
    module, is_scaled = equalized_in_float(text)
    assert is_scaled and ratio(text, module, *draw(text)) > 100


def test_equalizing_changes_no_result_of_generated_networks():
    scaled = 0
    for seed in range(24):
        text = rewritten(network(seed, 4 + seed % 5, seed % 4 == 0), DIALECTS[seed % 2])
        module, is_scaled = equalized_in_float(text)
        assert ratio(text, module, *(x * 4 for x in draw(text))) > 80, seed
        scaled += is_scaled
    assert scaled >= 2
