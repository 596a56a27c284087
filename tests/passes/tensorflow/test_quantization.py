"""TensorFlow's quantization passes give modules that compute about what the float ones do."""

import re

import numpy as np
import pytest
from support.calibrated import LIFT, calibrated, fake_quantized, float_network, sample
from support.functions import Function, reasons, rewritten
from xdsl.dialects.builtin import i8, i32

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf_type import Qint8Type, Qint32Type
from conv_opt.ir.dense import Elements, VerbatimAttr
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import dtype_of, tensor_type
from conv_opt.text import tensor_proto
from conv_opt.tools import opt

COMPOSITES = "quant-quantize-composite-functions"
UNIFORM = "UNIFORM_QUANTIZED"
OPSETS = ["TF", "XLA", UNIFORM]


def decibels(before, now, *inputs):
    (exact,), (noisy,) = (conv_opt.evaluate(conv_opt.parse(t), *inputs) for t in (before, now))
    assert noisy.shape == exact.shape
    return 10 * np.log10(np.sum(exact**2) / max(np.sum((noisy - exact) ** 2), 1e-30))


def composites(opset, method="ptq", per_channel=False):
    options = f"target-opset={opset} quantization-method={method}"
    return f"{COMPOSITES}{{{options} enable-per-channel-quantization={per_channel}}},symbol-dce"


@pytest.mark.parametrize(
    ("opset", "method"),
    [
        (o, m)
        for o in OPSETS
        for m in ("ptq", "drq", "weight_only")
        if (o, m) != (UNIFORM, "weight_only")
    ],
)
def test_every_layer_is_quantized_and_close(opset, method):
    for seed in range(4):
        seed += 10 * len(opset + method)
        text, x = float_network(seed, basic=opset == UNIFORM), sample(seed)
        quantized = rewritten(
            calibrated(text, x), composites(opset, method, per_channel=seed % 2 == 0)
        )
        assert len(re.findall("f = @quantized_", quantized)) >= 3
        assert not re.search(r"composite_|quantization\.", quantized)
        assert 22 < decibels(text, quantized, x) < 80, quantized


@pytest.mark.parametrize("opset", OPSETS)
def test_trained_ranges_are_kept(opset):
    for seed in range(5):
        text, x = fake_quantized(seed, basic=opset == UNIFORM), 2 * sample(seed)
        quantized = rewritten(text, f"quant-convert-fake-quant-to-qdq,{LIFT},{composites(opset)}")
        assert "f = @quantized_" in quantized
        assert "FakeQuant" not in quantized
        (exact,), (noisy,) = (conv_opt.evaluate(conv_opt.parse(t), x) for t in (text, quantized))
        # The XLA op set does not round a float result, whose steps are 0.033 or more.
        assert np.abs(noisy - exact).mean() < (0.016 if opset == "XLA" else 0.004), quantized


@pytest.mark.parametrize("seed", range(3))
def test_the_whole_way_to_integer_stablehlo(seed):
    text, x = float_network(seed, basic=True), sample(seed)
    passes = "inline,tf-shape-inference,canonicalize,quant-replace-cast-hacks-with-tf-xla-ops"
    lowered = rewritten(calibrated(text, x), f"{composites('XLA')},{passes},to-stablehlo")
    products = re.findall(r"stablehlo\.(?:convolution|dot_general).*", lowered)
    assert len(products) == 3
    assert all(re.search(r"xi8>, tensor<\w+xi8>\) -> tensor<\w+xi32>", line) for line in products)
    assert decibels(text, lowered, x) > 22


@pytest.mark.parametrize(
    "pipeline",
    [
        "quant-prepare-quantize",
        "quant-prepare-quantize{post-training-quantize enable-per-channel-quantization}",
        "quant-prepare-quantize{post-training-quantize},quant-quantize",
        "quant-quantize-weights",
    ],
)
def test_each_step_is_close(pipeline):
    for seed in range(4):
        text, x = float_network(seed), sample(seed)
        assert 22 < decibels(text, rewritten(calibrated(text, x), pipeline), x) < 80


def one_layer(kind, x_shape, weights, bias=None, **settings):
    f = Function()
    y = f(kind, f.argument(*x_shape), f.numbers(weights), **settings)
    return f.text(y if bias is None else f(tf.BiasAddOp, y, f.numbers(bias)))


WINDOW = {"padding": "SAME", "strides": (1, 1, 1, 1)}


@pytest.mark.parametrize("seed", range(2))
def test_the_steps_for_weights_alone_are_close(seed):
    weights, x = np.random.default_rng(seed).normal(size=(4, 4, 2, 32)), sample(seed)
    text = one_layer(tf.Conv2DOp, x.shape, weights, **WINDOW)
    prepare = f"quant-prepare-quantize-drq{{enable-per-channel-quantization={seed}}}"
    for more in ("", ",quant-quantize{weight-quantization}"):
        assert 35 < decibels(text, rewritten(text, f"{LIFT}-drq,{prepare}{more}"), x) < 80


@pytest.mark.parametrize("method", ["ptq", "drq"])
def test_a_preprocessed_filter_runs_once_it_is_quantized(method):
    weights, x = np.random.default_rng(0).normal(size=(3, 3, 2, 3)), sample(0)
    text = one_layer(tf.DepthwiseConv2dNativeOp, x.shape, weights, **WINDOW)
    merged = rewritten(calibrated(text, x), "quant-preprocess-op")
    assert "tensor<3x3x1x6xf32>" in merged
    assert decibels(text, rewritten(merged, composites(UNIFORM, method, True)), x) > 30


@pytest.mark.parametrize("opset", OPSETS)
def test_a_dead_channel_keeps_its_bias(opset):
    weights, x = np.ones((1, 1, 2, 3)) * [1, 1e-9, 0], sample(0)
    text = one_layer(tf.Conv2DOp, x.shape, weights, [1, 5, -4], **WINDOW)
    quantized = rewritten(calibrated(text, x), composites(opset, per_channel=True))
    assert "f = @quantized_conv2d" in quantized
    assert decibels(text, quantized, x) > 35


@pytest.mark.parametrize("method", ["ptq", "drq"])
def test_an_input_of_zeros(method):
    x = np.zeros((3, 2), np.float32)
    text = one_layer(tf.MatMulOp, x.shape, [[1, 2], [3, 4]], [1, -2])
    assert decibels(text, rewritten(calibrated(text, x), composites("TF", method)), x) > 35


@pytest.mark.parametrize("method", ["ptq", "drq", "weight_only"])
def test_gathers_and_reshaped_products(method):
    f = Function()
    rows = f.place.insert_arg(tensor_type((6,), i32), 0)
    picked = f(tf.GatherV2Op, f.random(9, 4), rows, f.scalar(0), batch_dims=0)
    y = f.reshape(f(tf.MatMulOp, picked, f.random(4, 6)), (6, 2, 3))
    text, indices = f.text(f(tf.BiasAddOp, y, f.random(3))), np.int32([0, 8, 3, 3, 1, 7])
    quantized = rewritten(calibrated(text, indices), composites("TF", method, True))
    assert "composite_" not in quantized
    assert 30 < decibels(text, quantized, indices) < 80


def test_what_the_library_lacks_stays_in_float():
    f = Function()
    x = f(tf.Conv2DOp, f.argument(2, 7, 6, 2), f.random(1, 1, 2, 2), **WINDOW)
    text = f.text(f(tf.TanhOp, x))
    marked = rewritten(text, "lift-convs").replace("with_tanh", "with_relu")
    why, module = reasons(marked, composites("TF", "drq"))
    assert why == ["not quantized: TensorFlow's quantizer has no function for such a layer"]
    assert all(conv_opt.compare(conv_opt.parse(text), module))


@pytest.mark.parametrize("opset", ["TF", UNIFORM])
def test_the_library_is_used_and_other_passes_bear_it(opset):
    text, x = float_network(1, basic=True), sample(1)
    insert = f"quant-insert-quantized-functions{{target-opset={opset}}}"
    module = conv_opt.run_passes(conv_opt.parse(calibrated(text, x)), insert)
    converter = functions_of(module)["quantize_i8"]
    conv_opt.run_passes(module.clone(), "to-nchw")
    conv_opt.run_passes(module, composites(opset))
    assert functions_of(module)["quantize_i8"] is converter
    assert decibels(text, conv_opt.to_text(module), x) > 22


@pytest.mark.parametrize(("method", "count"), [("ptq", 3), ("drq", 0)])
def test_calls_that_come_quantized_must_fit_the_method(method, count):
    text, x = float_network(2), sample(2)
    fused = rewritten(
        calibrated(text, x), "quant-prepare-quantize{post-training-quantize},quant-quantize"
    )
    quantized = rewritten(fused, composites("TF", method))
    assert quantized.count("f = @quantized_") == count
    assert decibels(fused, quantized, x) > 35


def test_verify_numerics_reports_the_loss(tmp_path, capsys):
    (source := tmp_path / "in.mlir").write_text(float_network(0))
    flags = ["-quant-quantize-weights", "-inline", "--verify-numerics"]
    assert opt.run([str(source), *flags, "-o", str(tmp_path / "out.mlir")]) == 0
    assert "quant-quantize-weights is lossy: @main has a signal" in capsys.readouterr().err


def test_there_is_no_uniform_library_for_weights_alone():
    with pytest.raises(conv_opt.CompileError, match="has no functions for weight_only"):
        rewritten(float_network(0), composites(UNIFORM, "weight_only"))


@pytest.mark.parametrize(("qint", "element"), [(Qint8Type(), i8), (Qint32Type(), i32)])
def test_qint_constants_read_back(qint, element):
    for values in (np.arange(-128, 128).reshape(4, 64), np.full((2, 3), -7)):
        stored = Elements.from_array(values, element)
        assert tensor_proto.decode(tensor_proto.encode(stored, qint)) == stored


@pytest.mark.parametrize("values", [r'tensor_content: "\xZZ"', "int_val: " + "9" * 5000])
def test_a_damaged_qint_constant_has_no_values(values):
    text = f'#tf_type<tensor_proto : "0x{values.encode().hex()}">'
    assert tensor_proto.decode(VerbatimAttr((text, tensor_type((1,), Qint8Type())))) is None


def test_aggregators_give_ranges_and_histograms():
    f = Function()
    settings = {"calibration_method": 3, "id": "x", "min_percentile": 0.0, "max_percentile": 1.0}
    op = tf.CustomAggregatorOp(f.argument(5), num_bins=4, **settings)
    x = np.float32([-1.5, 0.2, 0.3, 1.1, 4.5])
    same, low, high, counts = op.evaluate(x)
    assert (same is x, low, high, counts.tolist()) == (True, -1.5, 4.5, [1, 3, 0, 1])


@pytest.mark.parametrize("method", ["ptq", "drq"])
def test_uniform_ops_match_tensorflows_kernels(method):
    """Each op gets the operands that it has in a quantized network."""
    tensorflow = pytest.importorskip("tensorflow")
    from conv_opt.numerics.interpreter import Interpreter

    def tensor(array, value):
        name = str(value.type.element_type).removeprefix("!tf_type.")
        if not name.startswith("qint"):
            return tensorflow.constant(array)
        return tensorflow.bitcast(array, getattr(tensorflow, name))

    seen = set()

    def compare(op, arrays):
        if not isinstance(op, tf.UniformOp):
            return
        kernel = getattr(tensorflow.raw_ops, op.name[3:])
        names = [name for name, _ in op.get_irdl_definition().operands]
        settings = {key: getattr(op, key) for key in op.properties}
        if not isinstance(op, tf.UniformQuantizedAddOp | tf.UniformQuantizedClipByValueOp):
            element = str(op.result.type.element_type).removeprefix("!tf_type.")
            settings["Tout"] = getattr(tensorflow, element.replace("f32", "float32"))
        operands = dict(zip(names, map(tensor, arrays, op.operands), strict=True))
        expected = kernel(**operands, **settings).numpy().view(dtype_of(op.result))
        step = 1e-4 if expected.dtype.kind == "f" else 1
        np.testing.assert_allclose(op.evaluate(*arrays), expected, atol=step, err_msg=op.name)
        seen.add(op.name)

    for seed in range(4):
        text, x = float_network(seed, basic=True), sample(seed)
        module = conv_opt.parse(
            rewritten(calibrated(text, x), composites(UNIFORM, method, seed % 2))
        )
        Interpreter(module).guarded_by(compare).run(module.ops.first, [x])
    assert len(seen) == (7 if method == "ptq" else 2)
