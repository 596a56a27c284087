"""mode=float16, and models that compute in 16-bit floats."""

import numpy as np
import pytest
from support import litert
from support.int8_layers import as_text
from support.quantizing import decibels, draw, quantized, ratio
from support.tflite_layers import layers
from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.ir import Block

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.tensors import tensor_type, with_element
from conv_opt.rewrite.builder import Builder

FLOAT16 = "quantize{mode=float16}"


def dense(weights, element=f32):
    block = Block(arg_types=[tensor_type((2, len(weights)), f32)])
    b = Builder(block, dialect="tf")
    x = b.as_type(block.args[0], with_element(block.args[0], element))
    y = b(tf.ReluOp, b(tf.MatMulOp, x, b.array(weights, element)))
    return as_text(block, b.as_type(y, with_element(y, f32)))


def weights(seed=0):
    return np.random.default_rng(seed).normal(size=(96, 80)).astype(np.float32)


@pytest.mark.parametrize("seed", range(8))
def test_litert_computes_with_the_stored_halves(seed):
    pytest.importorskip("ai_edge_litert")
    text = layers(seed)
    module, inputs = conv_opt.run_passes(conv_opt.parse(text), FLOAT16), draw(text, seed=seed)
    assert "xf16>" in conv_opt.to_text(module) and ratio(text, module, *inputs) > 55
    for xnnpack in (True, False):
        results = litert.run(litert.exported(module), *inputs, xnnpack=xnnpack)
        litert.assert_agree(results, conv_opt.evaluate(module, *inputs))


@pytest.mark.parametrize("first", ["", "to-stablehlo,"])
def test_a_file_is_halved(first):
    text = dense(weights())
    model = litert.exported(text, f"{first}{FLOAT16},to-tflite")
    assert litert.operators(model) == [("DEQUANTIZE", 3), ("FULLY_CONNECTED", 1)]
    assert len(model) < 0.53 * len(litert.exported(text))


@pytest.mark.parametrize("factor", [3e4, 1e-7])
def test_weights_beyond_f16_stay_as_they_are(factor):
    text = dense(factor * weights())
    module = conv_opt.run_passes(conv_opt.parse(text), FLOAT16)
    assert "f16" not in conv_opt.to_text(module) and ratio(text, module, *draw(text)) > 100


def test_samples_give_a_ratio(tmp_path):
    module = quantized(dense(weights()), tmp_path, "mode=float16")
    assert module.body.block.first_op.attributes["conv_opt.snr"].value.data > 60


@pytest.mark.parametrize("element", [f16, bf16])
@pytest.mark.parametrize("first", ["canonicalize", "to-stablehlo"])
def test_mixed_precision_is_quantized(tmp_path, element, first):
    text = conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(dense(weights(), element)), first))
    module, [x] = quantized(text, tmp_path), draw(text)
    assert "xi8>" in (printed := conv_opt.to_text(module)) and "f16>" not in printed
    assert decibels(np.maximum(x @ weights(), 0), conv_opt.evaluate(module, x)[0]) > 30
