"""A fold that would cost a 16-bit type range or digits is declined, and ordinary ones are made."""

import numpy as np
import pytest
from support.functions import Function, names, reasons
from xdsl.dialects.builtin import bf16, f16, f32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import dtype_of

LIFTING = ["lift-convs", "quant-prepare-lifting"]
STEPS_AFTER_A_LARGE_BIAS = [
    (-120, tf.MulOp, 500, 132, 6000, "overflow"),
    (-301, tf.MulOp, 3, 301.25, 0.75, "digits"),
    (-2000, tf.AddV2Op, 0.25, 2000, 0.25, "digits"),
]


def convolution(f, weights):
    x = f.argument(1, 1, 1, np.shape(weights)[0])
    filter = f.numbers(np.asarray(weights)[None, None])
    return f(tf.Conv2DOp, x, filter, padding="SAME", strides=[1] * 4)


def batch_norm(f, x, *statistics):
    vectors = [f.array(np.atleast_1d(np.asarray(v, float)), f32) for v in statistics]
    return f(tf.FusedBatchNormV3Op, x, *vectors, epsilon=0.0, is_training=False)


def result(module, element, x):
    return conv_opt.evaluate(module, np.full((1, 1, 1, 1), x).astype(dtype_of(element)))[0].item()


@pytest.mark.parametrize("pipeline", LIFTING)
@pytest.mark.parametrize(
    ("element", "gamma", "beta", "mean", "x", "right", "reason"),
    [
        (f16, 500, 0, 120, 132, 6000, "overflow"),
        (f16, 500, 0, -120, -132, -6000, "overflow"),
        (f16, 500, -60000, 0, 132, 6000, "overflow"),
        (f16, 20000, 0, 2, 4, 40000, "overflow"),
        (bf16, 2.0**126, 0, 2, 4, 2.0**127, "overflow"),
        (f16, 3, 0, 301, 301.25, 0.75, "digits"),
        (bf16, 3, 0, 121, 121.5, 1.5, "digits"),
    ],
)
def test_a_batch_norm_that_cancels_stays(pipeline, element, gamma, beta, mean, x, right, reason):
    f = Function(element=element)
    text = f.text(batch_norm(f, convolution(f, [[1]]), gamma, beta, mean, 1))
    found, module = reasons(text, pipeline)
    assert result(module, element, x) == right
    assert "FusedBatchNormV3" in names(module)
    assert any(reason in each for each in found), found


@pytest.mark.parametrize("pipeline", LIFTING)
@pytest.mark.parametrize("case", STEPS_AFTER_A_LARGE_BIAS)
def test_a_step_after_a_large_bias_stays(pipeline, case):
    bias, kind, constant, x, right, reason = case
    f = Function(element=f16)
    shifted = f(tf.BiasAddOp, convolution(f, [[1]]), f.numbers([bias]))
    found, module = reasons(f.text(f(kind, shifted, f.numbers([constant]))), pipeline)
    assert result(module, f16, x) == right
    assert any(reason in each for each in found), found


@pytest.mark.parametrize("pipeline", LIFTING)
def test_a_large_bias_that_came_last_anyway_folds(pipeline):
    f = Function(element=f16)
    scaled = f(tf.MulOp, convolution(f, [[1]]), f.numbers([500]))
    _, module = reasons(f.text(f(tf.AddV2Op, scaled, f.numbers([-60000]))), pipeline)
    assert not {"Mul", "AddV2"} & set(names(module))
    assert result(module, f16, 128) == 4000


def test_f32_has_digits_to_spare():
    f = Function()
    _, module = reasons(f.text(batch_norm(f, convolution(f, [[1]]), 500, 0, 120, 1)))
    assert "FusedBatchNormV3" not in names(module) and result(module, f32, 132) == 6000


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("element", [f16, bf16])
def test_ordinary_batch_norms_fold(element, seed):
    f = Function(seed, element)
    x = convolution(f, f.rng.normal(size=(8, 16)))
    x = f(tf.BiasAddOp, x, f.random(16))
    gamma, variance = f.rng.uniform(0.2, 2, (2, 16))
    text = f.text(batch_norm(f, x, gamma, *f.rng.normal(size=(2, 16)), variance))
    _, module = reasons(text, LIFTING[seed % 2])
    assert "FusedBatchNormV3" not in names(module)
    assert all(conv_opt.compare(conv_opt.parse(text), module, seed=seed))


def tflite(bias, kind, constant):
    image, vector = "tensor<1x1x1x1xf16>", "tensor<1xf16>"
    return f"""func.func @main(%x: {image}) -> {image} {{
      %w = arith.constant dense<1.0> : {image}
      %b = arith.constant dense<{bias:.2f}> : {vector}
      %c = arith.constant dense<{constant:.2f}> : {vector}
      %0 = "tfl.conv_2d"(%x, %w, %b) {{dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32,
          fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32,
          stride_w = 1 : i32}} : ({image}, {image}, {vector}) -> {image}
      %1 = "tfl.{"mul" if kind is tf.MulOp else "add"}"(%0, %c)
          {{fused_activation_function = "NONE"}} : ({image}, {vector}) -> {image}
      return %1 : {image}
    }}"""


@pytest.mark.parametrize("case", STEPS_AFTER_A_LARGE_BIAS)
def test_tfl_optimize_keeps_a_step_after_a_large_bias(case):
    bias, kind, constant, x, right, reason = case
    found, module = reasons(tflite(bias, kind, constant), "tfl-optimize")
    assert result(module, f16, x) == right
    assert any(reason in each for each in found), found


def test_tfl_optimize_fuses_an_ordinary_scale():
    _, module = reasons(tflite(-2, tf.MulOp, 3), "tfl-optimize")
    assert "tfl.mul" not in names(module) and result(module, f16, 4) == 6
