"""Masks, shared weights, few bits and other things that our own networks lack."""

import numpy as np
import pytest
from support import litert
from support.functions import Function, names
from support.quantizing import decibels, draw, quantized, ratio

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.quant import arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.symbols import all_modules
from conv_opt.ir.tensors import is_integer
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import constant_bytes
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.units import units_of

WINDOW = {"strides": [1] * 4, "padding": "SAME"}


def normal(f, *shape):
    return f.numbers(f.rng.normal(0, 0.3, shape))


def conv(f, x, filter=None):
    return f(tf.Conv2DOp, x, filter or normal(f, 3, 3, 4, 4), **WINDOW)


def image(f, batch=1):
    return f.argument(batch, 4, 4, 4)


def after(module, pipeline):
    return conv_opt.run_passes(module.clone(), pipeline)


def masked(f, x):
    return f(tf.SoftmaxOp, f(tf.AddV2Op, x, f.numbers(np.triu(np.full((4, 4), -1e9), 1))))


def padded_for_maximum(f, x):
    x = f(tf.PadV2Op, x, f.ints([0, 0, 1, 1, 1, 1, 0, 0], shape=(4, 2)), f.numbers(-1e9))
    return f(tf.MaxPoolOp, x, ksize=[1, 3, 3, 1], strides=[1] * 4, padding="VALID")


@pytest.mark.parametrize("middle", [masked, padded_for_maximum])
def test_a_huge_constant_does_not_wipe_out_a_tensor(middle, tmp_path):
    f = Function()
    text = f.text(conv(f, middle(f, conv(f, image(f)))))
    assert ratio(text, quantized(text, tmp_path), *draw(text)) > 28


def test_a_ruined_model_gets_a_warning(tmp_path):
    f = Function()
    text = f.text(f(tf.SinOp, f(tf.MulOp, conv(f, image(f)), f.numbers(1000))))
    with pytest.warns(match="signal-to-noise ratio is only"):
        quantized(text, tmp_path, "effort=fast min-snr=-99")


def test_shared_weights_are_stored_once(tmp_path):
    f = Function()
    x, filter = f.argument(1, 4, 4, 16), normal(f, 3, 3, 16, 16)
    for _ in range(3):
        x = f(tf.ReluOp, conv(f, x, filter))
    module = quantized(text := f.text(x), tmp_path)
    assert constant_bytes(module) < 1.1 * 3 * 3 * 16 * 16
    assert ratio(text, after(module, "to-nchw,to-stablehlo"), *draw(text)) > 25


def fake_quant(f, x, low, high, **settings):
    return f(tf.FakeQuantWithMinMaxVarsOp, x, f.numbers(low), f.numbers(high), **settings)


def trained(bits):
    f = Function()
    x = fake_quant(f, image(f), -3, 3, num_bits=bits)
    for _ in range(2):
        filter = fake_quant(f, normal(f, 3, 3, 4, 4), -1, 1, narrow_range=True)
        x = fake_quant(f, conv(f, x, filter), -2, 5, num_bits=bits)
    return f.text(x)


@pytest.mark.parametrize("bits", [2, 4, 7])
def test_levels_of_fewer_bits_are_kept(bits, tmp_path):
    text = trained(bits)
    for module in (quantized(text, tmp_path), after(conv_opt.parse(text), "quantize")):
        assert ratio(text, module, *draw(text)) > 60


def divided():
    f = Function()
    return f.text(f(tf.SinOp, conv(f, f(tf.RealDivOp, image(f), f.numbers([2, 3, 4, 5])))))


@pytest.mark.parametrize("text", [trained(8), divided()], ids=["trained", "between float ops"])
def test_io_int8_needs_no_int8_op_at_the_ends(text, tmp_path):
    module = quantized(text, tmp_path, "io=int8")
    signature, (x,) = entry_function(module).function_type, draw(text)
    given, returned = (
        uniform_type(types.data[0]) for types in (signature.inputs, signature.outputs)
    )
    (got,) = conv_opt.evaluate(after(module, "to-stablehlo"), arrays.quantize(x, given))
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), x)
    assert got.dtype == np.int8 and decibels(expected, arrays.dequantize(got, returned)) > 25


def test_skip_takes_a_line_number(tmp_path):
    f = Function()
    text = f.text(conv(f, conv(f, image(f))))
    line = next(n for n, each in enumerate(text.splitlines(), 1) if "tf.Conv2D" in each)
    lowered = after(quantized(text, tmp_path, f"skip=line.{line}"), "to-stablehlo")
    layers = [op for op in all_ops(lowered) if op.name == "stablehlo.convolution"]
    assert [is_integer(op.result) for op in layers] == [False, True]


def test_weights_on_the_left_multiply_as_integers(tmp_path):
    f = Function()
    text = f.text(f(tf.MatMulOp, normal(f, 3, 16), f.reshape(conv(f, image(f)), (16, 4))))
    lowered = after(quantized(text, tmp_path), "to-stablehlo")
    (product,) = (op for op in all_ops(lowered) if op.name == "stablehlo.dot_general")
    assert is_integer(product.result) and ratio(text, lowered, *draw(text)) > 28


@pytest.mark.parametrize(("axis", "is_followed"), [(1, True), (3, False)])
def test_equalizing_does_not_take_the_width_for_the_channels(axis, is_followed):
    f = Function()
    text = f.text(f(tf.MeanOp, conv(f, image(f)), f.ints([axis])))
    units = units_of(entry_function(conv_opt.parse(text)))
    assert (units[-1].outputs[0] in ChannelGraph(units).lanes) == is_followed


def transposed(kind, filter, channels, strides=(1, 2, 2, 1)):
    def layer(f, x):
        sizes = f.ints([1, 4 * strides[1], 4 * strides[2], channels])
        y = f(kind, sizes, normal(f, *filter), x, strides=strides, padding="SAME")
        return f(tf.ReluOp, f(tf.BiasAddOp, y, normal(f, channels)))

    return layer


GROUPED = {
    "depthwise": transposed(tf.DepthwiseConv2dNativeBackpropInputOp, (3, 3, 4, 1), 4),
    "two groups": transposed(tf.Conv2DBackpropInputOp, (3, 3, 3, 4), 6),
    "empty phases": transposed(tf.Conv2DBackpropInputOp, (1, 2, 3, 4), 6, (1, 3, 2, 1)),
    "multiplier": lambda f, x: f(tf.DepthwiseConv2dNativeOp, x, normal(f, 3, 3, 4, 2), **WINDOW),
}


@pytest.mark.parametrize("first", ["canonicalize", "to-stablehlo"])
@pytest.mark.parametrize("name", GROUPED)
def test_grouped_layers_have_int8_kernels_in_litert(name, first, tmp_path):
    pytest.importorskip("ai_edge_litert")
    f = Function()
    text = conv_opt.to_text(after(conv_opt.parse(f.text(GROUPED[name](f, image(f)))), first))
    module, (x,) = quantized(text, tmp_path, "effort=fast"), draw(text)
    layers = [op for op in all_ops(after(module, "to-tflite")) if "conv_2d" in op.name]
    assert layers and all(uniform_type(op.result) for op in layers)
    (expected,) = conv_opt.evaluate(conv_opt.parse(text), x)
    assert decibels(expected, *litert.run(litert.exported(module), x)) > 30


def test_iree_pools_a_dynamic_batch_in_f32(tmp_path):
    f = Function()
    x = conv(f, image(f, None))
    text = f.text(f(tf.MaxPoolOp, x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID"))
    lowered = after(module := quantized(text, tmp_path, "effort=fast"), "to-iree")
    pool = all_ops(lowered)[names(lowered).index("stablehlo.reduce_window")]
    assert not is_integer(pool.results[0]) and ratio(module, lowered, *draw(text, 2)) > 50


def test_a_model_without_layers_to_quantize_gets_a_warning(tmp_path):
    f = Function()
    text = f.text(f(tf.ReluOp, image(f)))
    with pytest.warns(match="finds no tf or StableHLO layer"):
        quantized(text, tmp_path)


def test_a_nested_module_is_quantized(tmp_path):
    f = Function()
    text = f.text(conv(f, conv(f, image(f))))
    nested = quantized(f"module {{ module {{ {text} }} }}", tmp_path, samples=draw(text, 12))
    *_, inner = all_modules(nested)
    assert conv_opt.to_text(inner).count("xi8>) ->") == 2
    assert ratio(text, conv_opt.parse(conv_opt.to_text(inner)), *draw(text)) > 30


def test_integers_change_the_signature_of_no_other_function(tmp_path):
    other = """func.func @other(%x: tensor<2xui8>) -> tensor<2xf32> {
      %y = "tf.Cast"(%x) : (tensor<2xui8>) -> tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    f = Function()
    module = conv_opt.parse(f.text(conv(f, image(f))))
    module.body.block.add_op(entry_function(conv_opt.parse(other)).clone())
    module = quantized(conv_opt.to_text(module), tmp_path, "io=int8 effort=fast")
    assert "@other(%arg0: tensor<2xui8>)" in conv_opt.to_text(module)
