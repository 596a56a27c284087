"""--to-tflite on modules with quantization casts."""

import numpy as np
import pytest
import tflite
from support import litert
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, f32, i16, i32
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.diagnostics import collecting_remarks
from conv_opt.dialects import tf
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.ir.tensors import tensor_type
from conv_opt.passes.general import qdq
from conv_opt.rewrite.builder import Builder

pytest.importorskip("ai_edge_litert")

INPUT, OUTPUT = UniformType.of(1 / 32, -3), UniformType.of(1 / 16, 5)
IMAGE = np.random.default_rng(0).normal(size=(2, 7, 6, 4)).astype(np.float32)
ONES = (1, 1, 1, 1)


def module_of(body, element=f32):
    block = Block(arg_types=[tensor_type(IMAGE.shape, element)])
    result = body(Builder(block, dialect="tf"), block.args[0])
    block.add_op(func.ReturnOp(result))
    main = func.FuncOp("main", (block.arg_types, [result.type]), Region(block))
    return conv_opt.parse(conv_opt.to_text(ModuleOp([main])))


def weights(b, shape, channel_axes):
    """And the scale of each channel."""
    rng = np.random.default_rng(1)
    sizes = [size if axis in channel_axes else 1 for axis, size in enumerate(shape)]
    scales = rng.uniform(0.001, 0.004, sizes).astype(np.float32)
    stored = rng.integers(-127, 128, shape)
    return qdq.constant(b, stored, arrays.symmetric(scales)), scales.ravel()


def convolution(shape=(3, 3, 4, 5), kind=tf.Conv2DOp, axes=(3,), **settings):
    def layer(b, x):
        filter, scales = weights(b, shape, axes)
        return b(kind, x, filter, **{"strides": ONES, "padding": "SAME", **settings}), scales

    return layer


def transposed(size, **settings):
    def layer(b, x):
        filter, scales = weights(b, (3, 3, 5, 4), (2,))
        operands = (b.ints([2, *size, 5]), filter, x)
        return b(tf.Conv2DBackpropInputOp, *operands, strides=(1, 2, 2, 1), **settings), scales

    return layer


def dense(b, x):
    matrix, scales = weights(b, (168, 5), (1,))
    return b(tf.MatMulOp, b.reshape(x, (2, 168)), matrix), scales


EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": (0, 0, 1, 0, 1, 2, 0, 0)}
LAYERS = {
    "CONV_2D": convolution(),
    "PAD CONV_2D": convolution(**EXPLICIT),
    "CONV_2D ": convolution((3, 3, 2, 6)),
    "DEPTHWISE_CONV_2D": convolution((3, 3, 4, 2), tf.DepthwiseConv2dNativeOp, (2, 3)),
    "DEPTHWISE_CONV_2D ": convolution((3, 3, 1, 4)),
    "TRANSPOSE_CONV": transposed((14, 12), padding="SAME"),
    "TRANSPOSE_CONV SLICE": transposed((14, 10), **EXPLICIT),
    "RESHAPE FULLY_CONNECTED": dense,
}


def quantized_layer(layer):
    def body(b, x):
        y, scales = layer(b, qdq.round_to(b, x, INPUT))
        type = UniformType.of(scales * INPUT.scales[0], axis=0, storage=i32)
        bias = qdq.constant(b, 1000 * np.arange(len(scales)), type)
        return qdq.round_to(b, b(tf.Relu6Op, b(tf.BiasAddOp, y, bias)), OUTPUT)

    return body


def check(module, steps=1, image=IMAGE):
    """Results are within so many steps of OUTPUT. Returns the operators' names."""
    [expected] = conv_opt.evaluate(module, image)
    lowered = conv_opt.run_passes(module.clone(), "to-tflite")
    model = litert.exported(lowered := conv_opt.parse(conv_opt.to_text(lowered)))
    for [result] in (conv_opt.evaluate(lowered, image), litert.run(model, image)):
        assert result.dtype == expected.dtype and len(np.unique(expected)) > 3
        np.testing.assert_allclose(result, expected, atol=steps * OUTPUT.scales[0] + 1e-5)
    return [name for name, _ in litert.operators(model)]


@pytest.mark.parametrize("kernels", LAYERS)
def test_a_layer_is_one_integer_kernel(kernels):
    names = check(module_of(quantized_layer(LAYERS[kernels])))
    assert names == ["QUANTIZE", *kernels.split(), "DEQUANTIZE"]


def test_stored_integers_reach_the_file():
    root = tflite.Model.GetRootAs(litert.exported(module_of(quantized_layer(convolution()))))
    graph = root.Subgraphs(0)
    filter, bias = (graph.Tensors(index) for index in graph.Operators(1).InputsAsNumpy()[1:])
    rng = np.random.default_rng(1)
    scales, stored = rng.uniform(0.001, 0.004, 5), rng.integers(-127, 128, (3, 3, 4, 5))
    data = root.Buffers(filter.Buffer()).DataAsNumpy().view(np.int8)
    np.testing.assert_array_equal(data, stored.transpose(3, 0, 1, 2).ravel())
    np.testing.assert_array_equal(filter.Quantization().ScaleAsNumpy(), scales.astype(np.float32))
    steps = root.Buffers(bias.Buffer()).DataAsNumpy().view(np.int32)
    np.testing.assert_array_equal(steps, 1000 * np.arange(5))


@pytest.mark.parametrize("kernels", LAYERS)
def test_weights_alone_are_dequantized(kernels):
    names = check(module_of(lambda b, x: LAYERS[kernels](b, x)[0]), steps=0)
    assert sorted(names) == sorted(["DEQUANTIZE", *kernels.split()])


@pytest.mark.parametrize("kernels", LAYERS)
def test_dynamic_ranges_use_the_hybrid_kernel(kernels):
    module = module_of(lambda b, x: LAYERS[kernels](b, b(DynamicQuantizeOp, x))[0])
    assert check(module) == kernels.split()


def pool(kind):
    return lambda b, x: b(kind, x, ksize=(1, 2, 2, 1), strides=(1, 2, 2, 1), padding="SAME")


def hard_swish(b, x):
    gate = b(tf.Relu6Op, b(tf.AddV2Op, x, b.scalar(3, f32)))
    return b(tf.MulOp, b(tf.MulOp, x, gate), b.scalar(1 / 6, f32))


OTHERS = {
    "ADD": lambda b, x: b(tf.ReluOp, b(tf.AddV2Op, x, x)),
    "SUB": lambda b, x: b(tf.SubOp, x, b.array(np.arange(4) / 3, f32)),
    "MUL": lambda b, x: b(tf.MulOp, x, b.scalar(-1.7, f32)),
    "MEAN": lambda b, x: b(tf.MeanOp, x, b.ints([1, 2])),
    "LEAKY_RELU": lambda b, x: b(tf.LeakyReluOp, x),
    "ADD MUL MUL": hard_swish,
    "MAX_POOL_2D QUANTIZE": pool(tf.MaxPoolOp),
    "AVERAGE_POOL_2D QUANTIZE": pool(tf.AvgPoolOp),
    "RESIZE_BILINEAR QUANTIZE": lambda b, x: b(tf.ResizeBilinearOp, x, b.ints([9, 11])),
    "QUANTIZE CONCATENATION": lambda b, x: b(
        tf.ConcatV2Op, x, b.array(IMAGE[::-1], f32), b.scalar(3)
    ),
}


@pytest.mark.parametrize("kernels", OTHERS)
def test_other_ops_stay_in_int8(kernels):
    def body(b, x):
        return qdq.round_to(b, OTHERS[kernels](b, qdq.round_to(b, x, INPUT)), OUTPUT)

    assert check(module_of(body)) == ["QUANTIZE", *kernels.split(), "DEQUANTIZE"]


@pytest.mark.parametrize(
    ("type", "in_float"), [(UniformType.of(1 / 256, -128), False), (UniformType.of(1 / 200), True)]
)
def test_a_sigmoid_needs_litert_s_own_scale(type, in_float):
    module = module_of(
        lambda b, x: qdq.round_to(b, b(tf.SigmoidOp, qdq.round_to(b, x, INPUT)), type)
    )
    assert check(module, 1 / 8).count("DEQUANTIZE") == 1 + in_float
    with collecting_remarks() as remarks:
        conv_opt.run_passes(module, "to-tflite")
    assert any("another scale" in reason for reason in remarks.values()) == in_float


def test_a_constant_that_needs_more_bits_stays_in_float():
    def body(b, x):
        factors = b.array(np.array([0.3, 0.5, 1, 400]), f32)
        return qdq.round_to(b, b(tf.MulOp, qdq.round_to(b, x, INPUT), factors), OUTPUT)

    assert check(module_of(body)).count("DEQUANTIZE") == 2


@pytest.mark.parametrize(
    "type",
    [
        UniformType.of(1 / 128, narrow_range=True),
        UniformType.of(1 / 4, -120, storage_range=(-128, -113)),
        UniformType.of([0.1, 0.2, 0.3, 0.01], [0, 1, 2, 3], axis=3),
        UniformType.of(1 / 1024, 77, storage=i16),
    ],
)
def test_types_that_litert_lacks_round_all_the_same(type):
    check(module_of(lambda b, x: qdq.round_to(b, x, type)), steps=0)


def test_quantized_arguments_and_results():
    def body(b, x):
        return qdq.quantize(b, convolution()(b, qdq.dequantize(b, x))[0], OUTPUT)

    module = module_of(body, INPUT)
    assert check(module, 16, arrays.quantize(IMAGE, INPUT)) == ["CONV_2D"]
    interpreter = litert.interpreter_of(litert.exported(module))
    assert interpreter.get_input_details()[0]["quantization"] == (1 / 32, -3)
    assert interpreter.get_output_details()[0]["quantization"] == (1 / 16, 5)


@pytest.mark.parametrize("kind", [tf.AddV2Op, tf.MulOp, tf.SquaredDifferenceOp])
def test_steps_far_coarser_than_the_results_do_not_overflow(kind):
    def body(b, x):
        large = qdq.round_to(b, b(tf.MulOp, x, b.scalar(2000, f32)), UniformType.of(2000, 3))
        return qdq.round_to(b, b(kind, large, qdq.round_to(b, x, INPUT)), OUTPUT)

    [expected] = conv_opt.evaluate(module := module_of(body), IMAGE)
    [result] = litert.run(litert.exported(module), IMAGE)
    np.testing.assert_allclose(result, expected, atol=OUTPUT.scales[0] + 1e-5)


@pytest.mark.parametrize(
    ("type", "kernels"), [(OUTPUT, ["RELU", "RELU6"]), (arrays.asymmetric(0, 6), ["RELU"])]
)
def test_a_relu6_by_itself_does_not_rescale(type, kernels):
    source, image = UniformType.of(1 / 8, -3), 4 * IMAGE
    module = module_of(
        lambda b, x: qdq.round_to(b, b(tf.Relu6Op, qdq.round_to(b, x, source)), type)
    )
    assert check(module, image=image) == ["QUANTIZE", *kernels, "DEQUANTIZE"]
    result = litert.run_on_micro(litert.exported(module), image)
    np.testing.assert_allclose(result, conv_opt.evaluate(module, image)[0], atol=type.scales[0])


@pytest.mark.parametrize("kernels", LAYERS)
def test_microcontrollers_refuse_weights_that_they_would_misread(kernels):
    integers = module_of(quantized_layer(LAYERS[kernels]))
    weights_alone = litert.exported(module_of(lambda b, x: LAYERS[kernels](b, x)[0]))
    assert "OfflineMemoryAllocation" in litert.metadata(weights_alone)
    assert "OfflineMemoryAllocation" not in litert.metadata(model := litert.exported(integers))
    [expected] = conv_opt.evaluate(integers, IMAGE)
    np.testing.assert_allclose(litert.run_on_micro(model, IMAGE), expected, atol=OUTPUT.scales[0])
    with pytest.raises(RuntimeError):
        litert.run_on_micro(weights_alone, IMAGE)
