"""Every pass, with the options and the inputs under which it has work to do."""

import re

from xdsl.dialects.builtin import bf16, f32

import conv_opt
from conv_opt import registry
from conv_opt.dialects import tf
from conv_opt.ir.tensors import tensor_type, with_element
from support.atrous import atrous
from support.calibrated import LIFT, fake_quantized
from support.functions import Function, rewritten
from support.graphs import as_graph
from support.int8_layers import quantized_layer
from support.networks import network
from support.stateful import stateful_network

OPTIONS = {
    # The smallest library. The default one has two thousand ops.
    "quant-insert-quantized-functions": "{quantization-method=drq target-opset=UNIFORM_QUANTIZED}",
    "tf-layout-assignment": "{force-data-format=NCHW}",
    "tf-layout-optimization": "{force-data-format=NCHW}",
}
LOSSY = [
    "quantize",
    "quant-preprocess-op",
    "quant-prepare-quantize",
    "quant-prepare-quantize-drq",
    "quant-quantize-weights",
    "quant-quantize-composite-functions",
]
"""They change results by design, and have property tests of their own."""
PASSES = [name + OPTIONS.get(name, "") for name in registry.PASSES if name not in LOSSY]
WITHOUT_SAMPLES = [name for name in LOSSY if name != "quantize"]
WITHOUT_SAMPLES += ["quantize{mode=weights}", "quantize{mode=dynamic}"]
MAY_REFUSE = ["to-stablehlo", "to-tflite", "to-onnx", "to-iree", "to-linalg", "gradients"]
"""They must convert every op, which may take sizes that the types do not tell."""
VIEWS = ["print-op-stats", "view-op-graph"]


def after(pipeline, source=network):
    return lambda seed: rewritten(source(seed), pipeline)


def any_network(seed):
    return network(seed, 3 + seed % 7, dynamic_batch=seed % 3 == 0)


def on_gpu(seed):
    devices = 'module attributes {tf.devices = {"/device:GPU:0"}} {'
    return any_network(seed).replace("module {", devices, 1)


def vague_result(seed):
    f = Function(seed)
    x = f(tf.MatMulOp, f.argument(3, 4), f.random(4, f.pick(2, 5)), type=tensor_type(None, f32))
    return f.text(f(f.pick(tf.ReluOp, tf.TanhOp), x))


def in_bf16(seed):
    """Its sums are exact in either type."""
    f = Function(seed)
    x = f.as_type(f(tf.SignOp, x := f.argument(3, 4)), with_element(x, bf16))
    y = f(tf.MatMulOp, x, f.array(f.rng.integers(-4, 5, (4, 2)), bf16))
    return f.text(f.as_type(y, with_element(y, f32)))


def transposed_sum(seed):
    f = Function(seed)
    x, y = (f(f.pick(tf.ReluOp, tf.TanhOp, tf.AbsOp), f.argument(3, 3, 3, 3)) for _ in range(2))
    return f.text(f.transpose(f(tf.AddV2Op, x, y), f.rng.permutation(4).tolist()))


def dilated(seed):
    f = Function(seed)
    return f.text(atrous(f, exact=True))


def with_composite(seed):
    def leaky_square(tf, x):
        return x * tf.LeakyRelu(x)

    conv_opt.composite("LeakySquare", inputs=["x: float"], outputs=["y: float"])(leaky_square)
    return re.sub(r'"tf\.(Relu|Relu6|Tanh|Sigmoid|Elu)"', '"tf.LeakySquare"', network(seed))


in_nchw_stablehlo = after("to-stablehlo,to-nchw")

INPUTS = {
    "canonicalize": any_network,
    "decompose-composites": with_composite,
    "hlo-legalize-to-stablehlo": after("xla-legalize-tf"),
    "inline": after("lift-convs"),
    "quant-cast-bf16-ops-to-f32": in_bf16,
    "quant-convert-fake-quant-to-qdq": fake_quantized,
    "quant-insert-custom-aggregation-ops": after(LIFT),
    "quant-quantize": after(f"quant-convert-fake-quant-to-qdq,{LIFT}", fake_quantized),
    "quant-replace-cast-hacks-with-tf-xla-ops": lambda seed: quantized_layer(seed)[0],
    "stablehlo-process-nchw-tensor": in_nchw_stablehlo,
    "symbol-dce": lambda seed: network(seed).replace("{", "{ func.func private @unused()", 1),
    "tf-executor-graph-pruning": lambda seed: as_graph(network(seed)),
    "tf-executor-to-functional-conversion": lambda seed: as_graph(network(seed)),
    "tf-layout-assignment": on_gpu,
    "tf-layout-optimization": on_gpu,
    "tf-legalize-hlo": after("xla-legalize-tf"),
    "tf-move-transposes": transposed_sum,
    "tf-promote-resources-to-args": stateful_network,
    "tf-shape-inference": vague_result,
    "tf-stablehlo-insert-calibration-statistics-saver": after(
        f"{LIFT},quant-insert-custom-aggregation-ops"
    ),
    "tf-stablehlo-nchw-convolution-to-nhwc": in_nchw_stablehlo,
    "tfl-identify-dilated-conv": dilated,
    "tfl-optimize": after("tfl-prepare-tf,tfl-legalize-tf"),
}


def input_for(pipeline, seed):
    return INPUTS.get(pipeline.partition("{")[0], any_network)(seed)
