"""Depthwise filters of over 25 taps."""

import numpy as np
import pytest
from support import litert
from support.functions import Function
from support.quantizing import decibels, draw, quantized

import conv_opt
from conv_opt.dialects import tf

pytest.importorskip("ai_edge_litert")


def layer(seed, last=tf.Relu6Op):
    f = Function(seed)
    taps = f.pick((7, 7), (6, 5), (1, 31), (27, 1), (2, 26), (9, 9))
    stride, dilation = f.pick((1, 1), (2, 1), (1, 2))
    x = f.argument(f.pick(1, None), *(dilation * n + f.pick(1, 2) for n in taps), 3)
    window = {"strides": [1, stride, stride, 1], "dilations": [1, dilation, dilation, 1]}
    filter, padding = f.random(*taps, 3, 1), f.pick("SAME", "VALID")
    y = f(tf.DepthwiseConv2dNativeOp, x, filter, padding=padding, **window)
    return f.text(f(last, f(tf.BiasAddOp, y, f.random(3))))


def parts(model):
    return [name for name, _ in litert.operators(model)].count("DEPTHWISE_CONV_2D")


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_add_up_to_the_layer(seed):
    module, [x] = conv_opt.parse(text := layer(seed)), draw(text, seed=seed)
    if mode := ["", "weights", "float16"][seed % 3]:
        conv_opt.run_passes(module, f"quantize{{mode={mode}}}")
    assert parts(model := litert.exported(module)) > 1
    for xnnpack in (True, False):
        litert.assert_agree(litert.run(model, x, xnnpack=xnnpack), conv_opt.evaluate(module, x))


@pytest.mark.parametrize("mode", ["", "weights", "float16"])
@pytest.mark.parametrize(("size", "stride", "batch"), [(7, 1, 1), (9, 2, None)])
def test_a_job_gets_the_whole_filter_back(mode, size, stride, batch, tmp_path):
    f = Function()
    x, filter = f.argument(batch, 12, 11, 24), f.random(size, size, 24, 1)
    y = f(tf.DepthwiseConv2dNativeOp, x, filter, padding="SAME", strides=(1, stride, stride, 1))
    module = conv_opt.parse(text := f.text(f(tf.Relu6Op, f(tf.BiasAddOp, y, f.random(24)))))
    if mode:
        conv_opt.run_passes(module, f"quantize{{mode={mode}}}")
    conv_opt.save(module, path := tmp_path / "model.tflite")
    assert parts(path.read_bytes()) > 1
    raised, [x] = conv_opt.run_passes(conv_opt.load(path), "to-nchw"), draw(text)
    assert conv_opt.to_text(raised).count("tf.DepthwiseConv2dNative") == 1
    litert.assert_agree(conv_opt.evaluate(raised, x), conv_opt.evaluate(module, x))


def test_a_nan_stays_within_its_windows():
    module, [x] = conv_opt.parse(text := layer(0, tf.NegOp)), draw(text)
    x[0, 0, 0, 0] = np.nan
    [result] = litert.run(litert.exported(module), x, xnnpack=False)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(conv_opt.evaluate(module, x)[0]))


@pytest.mark.parametrize(("last", "is_split"), [(tf.SinOp, True), (tf.ReluOp, False)])
def test_an_int8_layer_is_split_only_before_float_ops(last, is_split, tmp_path):
    module = quantized(text := layer(1, last), tmp_path, "effort=fast min-snr=-99")
    assert (parts(model := litert.exported(module)) > 1) == is_split
    [x] = draw(text)
    assert decibels(conv_opt.evaluate(module, x)[0], litert.run(model, x)[0]) > 30
