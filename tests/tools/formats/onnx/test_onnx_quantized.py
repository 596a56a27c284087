"""What ONNX Runtime's quantizer writes reaches LiteRT's int8 kernels, with the same integers."""

from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import litert
from support.onnx_graphs import Graph, noise, on_onnxruntime

import conv_opt

quantization = pytest.importorskip("onnxruntime.quantization")
pytest.importorskip("ai_edge_litert")

SAMPLES = [noise(1, 3, 10, 12, seed=seed) for seed in range(8)]


def network():
    g = Graph(13)
    x = g.Relu(g.Conv(g.input(SAMPLES[0]), noise(6, 3, 3, 3) / 4, noise(6), pads=[1] * 4))
    y = g.Conv(x, noise(6, 1, 3, 3) / 3, noise(6, seed=1), group=6, pads=[1] * 4)
    y = g.MaxPool(g.Add(x, g.Mul(y, g.Sigmoid(y))), kernel_shape=[2, 2], strides=[2, 2])
    y = g.Concat(y, g.Conv(y, noise(2, 6, 1, 1) / 3), axis=1)
    y = g.Gemm(g.Flatten(g.GlobalAveragePool(y)), noise(7, 8) / 3, noise(7), transB=1)
    model = g.model(g.Softmax(g.MatMul(y, noise(7, 5) / 6)))
    return onnx.shape_inference.infer_shapes(model)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = iter(SAMPLES)

    def get_next(self):
        return next(({"x0": x} for x in self.rest), None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("activations", "weights"), [("QInt8",) * 2, ("QUInt8", "QInt8"), ("QUInt8",) * 2]
)
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_quantize_static(tmp_path, form, activations, weights, per_channel):
    quantization.quantize_static(
        network(),
        path := tmp_path / "int8.onnx",
        Samples(),
        quant_format=quantization.QuantFormat[form],
        per_channel=per_channel,
        reduce_range=True,  # Or ONNX Runtime's own sums saturate on some processors.
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
    )
    model, module = onnx.load(path), conv_opt.load(path)
    file = litert.exported(module)
    for x in SAMPLES[:3]:
        [expected] = on_onnxruntime(model, x)
        np.testing.assert_allclose(conv_opt.evaluate(module, x)[0], expected, atol=0.02)
        np.testing.assert_allclose(litert.run(file, x)[0], expected, atol=0.02)
    if weights == "QUInt8":  # LiteRT's int8 kernels take no weights with a zero point.
        return
    names = [name for name, _ in litert.operators(file)]
    # The int8 kernels of these two have a fixed scale for their results, unlike the model's.
    in_float = [name for before, name in pairwise(names) if before == "DEQUANTIZE"]
    assert set(in_float) <= {"LOGISTIC", "SOFTMAX"}, " ".join(names)
    interpreter = litert.interpreter_of(file, xnnpack=False)
    interpreter.allocate_tensors()
    [filter] = (d for d in interpreter.get_tensor_details() if list(d["shape"]) == [6, 3, 3, 3])
    given = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    integers = interpreter.get_tensor(filter["index"]).transpose(0, 3, 1, 2)
    np.testing.assert_array_equal(integers, given["w0_quantized"], strict=True)
    np.testing.assert_array_equal(filter["quantization_parameters"]["scales"], given["w0_scale"])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_integers_as_the_input_and_the_output(dtype):
    g, x = Graph(), np.arange(256).astype(dtype)
    y = g.QuantizeLinear(g.Neg(g.DequantizeLinear(g.input(x), 0.5, dtype(9))), 1.0, dtype(100))
    expected = np.rint((9 - x.astype(int)) / 2) + 100
    module, ends = conv_opt.load(g.model(y)), np.iinfo(dtype)
    for [found] in (conv_opt.evaluate(module, x), litert.run(litert.exported(module), x)):
        np.testing.assert_array_equal(
            found, expected.clip(ends.min, ends.max).astype(dtype), strict=True
        )
