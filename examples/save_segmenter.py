"""Saves segmenter.onnx: a small network with random weights, in NCHW as PyTorch exports it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

rng = np.random.default_rng(0)
nodes, weights = [], []


def node(kind, name, *inputs, **attributes):
    nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
    return name


def weight(name, array):
    weights.append(numpy_helper.from_array(np.asarray(array, np.float32), name))
    return name


def convolution(name, x, inputs, outputs, stride=1):
    filter = weight(f"{name}.weight", rng.normal(size=(outputs, inputs, 3, 3)) / (3 * inputs**0.5))
    bias = weight(f"{name}.bias", rng.normal(size=outputs) / 10)
    return node("Conv", name, x, filter, bias, pads=[1] * 4, strides=[stride] * 2)


stem = node("Relu", "stem/relu", convolution("stem", "image", 3, 8))
down = node("Relu", "down/relu", convolution("down", stem, 8, 16, stride=2))
up = node("Resize", "up", down, "", weight("scales", [1, 1, 2, 2]), mode="linear")
joined = node("Concat", "joined", stem, up, axis=1)
node("Softmax", "classes", convolution("head", joined, 24, 4), axis=1)

image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 32, 48])
classes = helper.make_tensor_value_info("classes", TensorProto.FLOAT, ["batch", 4, 32, 48])
graph = helper.make_graph(nodes, "segmenter", [image], [classes], weights)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
onnx.save(model, "segmenter.onnx")
