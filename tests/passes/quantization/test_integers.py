"""Integer arguments and results, and no float tensor between them."""

import numpy as np
import pytest
from support import litert
from support.functions import Function
from support.quantizing import decibels, draw, quantized, ratio
from xdsl.dialects.builtin import IntegerType, Signedness, f16, f32

import conv_opt
from conv_opt.diagnostics import CompileError
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.quant import arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.saved_models import entry_function

pytest.importorskip("ai_edge_litert")

FAST = "effort=fast min-snr=-99"


def conv(f, x):
    filter = f.rng.normal(0, 0.3, (1, 1, x.shape[-1], 16))
    return x.apply(tf.Conv2DOp, x.like(filter), strides=[1] * 4, padding="SAME")


def network(middle, seed=0, element=f32):
    f = Function(seed, element)
    x = FormulaBuilder(f.place).tensor(f.argument(1, 4, 6, 8))
    return f.text(conv(f, middle(f, conv(f, x))).value)


def vector(f, x):
    return x.like(f.rng.uniform(0.5, 1.5, 16))


def norm(axes, epsilon=1e-5):
    def centred(f, x):
        c = x - x.mean(axes, True)
        return c / ((c * c).mean(axes, True) + epsilon).sqrt() * vector(f, x) + vector(f, x)

    return centred


def keras_norm(f, x):
    mean = x.mean([3], True)
    fixed = mean.apply(tf.StopGradientOp)
    drift = (x - fixed).mean([3], True).apply(tf.SquareOp)
    variance = (x.apply(tf.SquaredDifferenceOp, fixed).mean([3], True) - drift).apply(tf.ReluOp)
    gain = (variance + 1e-6).rsqrt() * vector(f, x)
    return x * gain + (-mean * gain + vector(f, x))


def dense(f, x):
    rows = x.reshape((24, 16)).apply(tf.MatMulOp, x.like(f.rng.normal(0, 0.3, (16, 16))))
    return rows.reshape(x.dims).apply(tf.BiasAddOp, vector(f, x))


def einsum(f, x):
    weights = x.like(f.rng.normal(0, 0.3, (16, 16)))
    return x.apply(tf.EinsumOp, weights, equation="abcd,de->abce") + vector(f, x)


MIDDLES = {
    "layer norm": (norm([3]), "MEAN SUB L2_NORMALIZATION"),
    "large epsilon": (norm([3], 0.5), "MEAN SUB PADV2 L2_NORMALIZATION SLICE"),
    "Keras's layer norm": (keras_norm, "MEAN SUB L2_NORMALIZATION"),
    "instance norm": (norm([1, 2]), None),
    "RMS norm": (
        lambda f, x: x * (x.apply(tf.SquareOp).mean([3], True) + 1e-6).rsqrt(),
        "L2_NORMALIZATION",
    ),
    "GELU": (lambda f, x: 0.5 * x * (1 + (x / 2**0.5).apply(tf.ErfOp)), "GELU"),
    "mish": (lambda f, x: x * x.apply(tf.SoftplusOp).apply(tf.TanhOp), "CAST ADD GATHER"),
    "guarded logarithm": (lambda f, x: (x.apply(tf.ReluOp) + 0.1).log(), "CAST ADD GATHER"),
    "sine": (lambda f, x: x.apply(tf.SinOp), "CAST ADD GATHER"),
    "clip": (lambda f, x: x.clip(-1, 0.5), None),
    "maximum": (lambda f, x: x.maximum(conv(f, x)) - x.max([1], True), None),
    "sum": (lambda f, x: x + x.sum([2], True), "SUM ADD"),
    "division": (lambda f, x: x / (abs(x).sum([3], True) + 1), None),
    "gather": (lambda f, x: x.take(np.array([2, 0, 0]), 1), None),
    "log softmax": (lambda f, x: x.apply(tf.LogSoftmaxOp), "LOG_SOFTMAX"),
    "dense": (dense, "FULLY_CONNECTED"),
    "einsum": (einsum, "FULLY_CONNECTED"),
}


def run(module, x, xnnpack=True):
    """On real numbers."""
    signature = entry_function(module).function_type
    given, returned = (uniform_type(t.data[0]) for t in (signature.inputs, signature.outputs))
    x = arrays.quantize(x, given) if given else x
    [y] = litert.run(litert.exported(module), x, xnnpack=xnnpack)
    return arrays.dequantize(y, returned) if returned else y


def tensor_types(model):
    return {np.dtype(t["dtype"]).name for t in litert.interpreter_of(model).get_tensor_details()}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MIDDLES)))
def test_no_tensor_is_float(seed, name, tmp_path):
    middle, kernels = MIDDLES[name]
    text = network(middle, seed)
    module, [x] = quantized(text, tmp_path, f"io=int8 {FAST}"), draw(text)
    assert tensor_types(model := litert.exported(module)) <= {"int8", "int32"}
    if kernels:
        assert [name for name, _ in litert.operators(model)][1:-1] == kernels.split()
    [expected] = conv_opt.evaluate(conv_opt.parse(text), x)
    for xnnpack in (True, False):
        assert decibels(expected, run(module, x, xnnpack)) > 24


@pytest.mark.parametrize("name", ["layer norm", "mish", "maximum", "division"])
def test_stablehlo_leaves_no_float_tensor(name, tmp_path):
    text = network(MIDDLES[name][0])
    hlo = conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(text), "to-stablehlo"))
    module, [x] = quantized(hlo, tmp_path, f"io=int8 {FAST}"), draw(text)
    assert tensor_types(litert.exported(module)) <= {"int8", "int32"}
    assert decibels(conv_opt.evaluate(conv_opt.parse(text), x)[0], run(module, x)) > 22


def test_a_long_norm_takes_the_root_of_its_variance(tmp_path):
    text = network(lambda f, x: norm([1, 2])(f, x.apply(tf.TileOp, (1, 8, 8, 1))))
    module, [x] = quantized(text, tmp_path, f"io=int8 {FAST}"), draw(text)
    assert ("RSQRT", 2) in litert.operators(litert.exported(module))
    assert decibels(conv_opt.evaluate(conv_opt.parse(text), x)[0], run(module, x)) > 24


def test_a_cropped_transposed_layer_on_dynamic_sizes_is_one_kernel(tmp_path):
    f = Function()
    x = FormulaBuilder(f.place).tensor(f.argument(1, None, None, 4))
    sizes = (1, 2 * x.dims[1], 2 * x.dims[2], 3)
    pads = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 1, 1, 1, 0, 0]}
    filter = x.of(f.random(3, 3, 3, 4))
    y = x.build.apply(tf.Conv2DBackpropInputOp, sizes, filter, x, strides=[1, 2, 2, 1], **pads)
    text = f.text(y.apply(tf.BiasAddOp, x.of(f.random(3))).apply(tf.ReluOp).value)
    images = f.rng.normal(size=(12, 4, 5, 4)).astype(np.float32)
    module = quantized(text, tmp_path, f"io=int8 {FAST}", [images])
    [expected] = conv_opt.evaluate(conv_opt.parse(text), images[:1])
    assert decibels(expected, run(module, images[:1])) > 30


def test_by_default_a_variance_is_taken_in_float(tmp_path):
    text = network(lambda f, x: norm([3])(f, x * x.like(np.geomspace(1, 4, 24).reshape(4, 6, 1))))
    module = quantized(text, tmp_path, FAST)
    means = [op for op in module.walk() if isinstance(op, tf.MeanOp)]
    users = [use.operation.name for op in means for use in op.result.uses]
    assert len(means) == 2 and "quantization.qcast" not in users
    assert ratio(text, module, *draw(text)) > 26


def test_an_op_without_an_integer_form_is_an_error(tmp_path):
    text = network(lambda f, x: x.apply(tf.Atan2Op, conv(f, x)).apply(tf.ReluOp))
    with pytest.raises(CompileError, match=r"tf.Atan2' op has no integer form.*io=float.*skip="):
        quantized(text, tmp_path, f"io=int8 {FAST}")
    module = quantized(text, tmp_path, f"io=int8 skip=Atan2 {FAST}")
    assert "float32" in tensor_types(litert.exported(module))


def test_a_kernel_that_litert_lacks_is_an_error(tmp_path):
    f = Function()
    x, filter = f.argument(1, 3, 3, 3, 2), f.random(2, 2, 2, 2, 2)
    text = f.text(f(tf.Conv3DOp, x, filter, strides=[1] * 5, padding="SAME"))
    with pytest.raises(CompileError, match="conv_3d' op has no integer form"):
        litert.exported(quantized(text, tmp_path, f"io=int8 {FAST}"))


PORTS = {
    "io=uint8": ("uint8", "uint8"),
    "input-type=uint8": ("uint8", "float32"),
    "io=uint8 output-type=int8": ("uint8", "int8"),
    "io=int8 output-type=float": ("int8", "float32"),
    "output-type=uint8": ("float32", "uint8"),
}


@pytest.mark.parametrize("options", PORTS)
def test_arguments_and_results_have_their_own_types(options, tmp_path):
    text = network(lambda f, x: x.apply(tf.ReluOp))
    module, [x] = quantized(text, tmp_path, f"{options} {FAST}"), draw(text)
    interpreter = litert.interpreter_of(model := litert.exported(module))
    ports = (*interpreter.get_input_details(), *interpreter.get_output_details())
    assert tuple(np.dtype(port["dtype"]).name for port in ports) == PORTS[options]
    assert ("float32" in tensor_types(model)) == ("float32" in PORTS[options])
    assert len(litert.operators(model)) == 2 + sum(type != "int8" for type in PORTS[options])
    signed = quantized(text, tmp_path, f"io=int8 {FAST}")
    for xnnpack in (True, False):
        np.testing.assert_allclose(run(module, x, xnnpack), run(signed, x, xnnpack), atol=1e-5)


def test_pixels_that_the_model_casts_stay_integers(tmp_path):
    f = Function(element=IntegerType(8, Signedness.UNSIGNED))
    x = FormulaBuilder(f.place).tensor(f.argument(1, 4, 6, 8))
    text = f.text(conv(f, x.convert(f32) / 127.5 - 1).value)
    pixels = f.rng.integers(0, 256, (12, 4, 6, 8), np.uint8)
    module = quantized(text, tmp_path, f"io=uint8 {FAST}", [pixels])
    assert "float32" not in tensor_types(litert.exported(module))
    [expected] = conv_opt.evaluate(conv_opt.parse(text), pixels[:1])
    for xnnpack in (True, False):
        assert decibels(expected, run(module, pixels[:1].astype(np.float32), xnnpack)) > 35


def test_16_bit_arguments_and_results_become_integers(tmp_path):
    text = network(lambda f, x: x.apply(tf.ReluOp), element=f16)
    samples = draw(text, 12)[0]
    module = quantized(text, tmp_path, f"io=int8 {FAST}", [samples])
    assert tensor_types(litert.exported(module)) <= {"int8", "int32"}
    [expected] = conv_opt.evaluate(conv_opt.parse(text), samples[:1].astype(np.float16))
    assert decibels(expected, run(module, samples[:1])) > 30
