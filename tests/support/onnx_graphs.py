"""Builds ONNX models, and runs them on ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import conv_opt
from support import litert


class Graph:
    """`graph.Relu(x)` adds a node and gives its output's name. Arrays become initializers."""

    def __init__(self, opset=17, prefix=""):
        self.opset, self.prefix = opset, prefix
        self.nodes, self.inputs, self.weights, self.arrays = [], [], [], []

    def input(self, array, shape=None, name=None):
        """`array` is the value that checks give it."""
        name, type = name or f"{self.prefix}x{len(self.inputs)}", _code(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, type, shape or array.shape))
        self.arrays.append(array)
        return name

    def weight(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self.weights.append(numpy_helper.from_array(array, f"{self.prefix}w{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, kind, *inputs, outputs=1, name=None, **attributes):
        name = name or f"{self.prefix}{kind}{len(self.nodes)}"
        names = [f"{name}:{index}" for index in range(outputs)]
        inputs = list(map(self.weight, inputs))
        self.nodes.append(helper.make_node(kind, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, kind):
        if not kind[0].isupper():
            raise AttributeError(kind)
        return lambda *inputs, **attributes: self.node(kind, *inputs, **attributes)

    def since(self, opset, kind, *inputs, **later):
        """For what is an input from that opset on, and an attribute before it."""
        moved = later.pop("moved")
        if self.opset >= opset:
            return self.node(kind, *inputs, *moved.values(), **later)
        return self.node(kind, *inputs, **later, **moved)

    def graph(self, *outputs):
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        return helper.make_graph(self.nodes, "graph", self.inputs, results, self.weights)

    def model(self, *outputs, **fields):
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        opsets = [helper.make_opsetid(*item) for item in domains.items()]
        return helper.make_model(
            self.graph(*outputs), opset_imports=opsets, ir_version=10, **fields
        )


def _code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def noise(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def on_onnxruntime(model, *arrays):
    """Without its graph optimizations, so that each node means what it says."""
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(model.SerializeToString(), options)
    names = [given.name for given in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays, strict=True)))


def assert_converts(model, *samples, tolerance=1e-4):
    """Our interpreter and LiteRT agree with ONNX Runtime on each list of inputs."""
    module, expected = conv_opt.load(model), [on_onnxruntime(model, *each) for each in samples]
    for arrays, wanted in zip(samples, expected, strict=True):
        litert.assert_agree(conv_opt.evaluate(module, *arrays), wanted, tolerance, "interpreter")
    file = litert.exported(module)
    pytest.importorskip("ai_edge_litert")
    for arrays, wanted in zip(samples, expected, strict=True):
        litert.assert_agree(litert.run(file, *arrays), wanted, tolerance, "LiteRT")
    return file
