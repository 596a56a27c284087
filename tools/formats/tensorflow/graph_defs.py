"""A `Model` from a frozen GraphDef."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.tensorflow import screening
from conv_opt.tools.formats.tensorflow.layers import find_tensors
from conv_opt.tools.formats.tensorflow.model import Input, Model, Results, by_name
from conv_opt.tools.formats.tensorflow.nodes import VARIABLES, node_name
from conv_opt.tools.formats.tensorflow.old_ops import upgrade

_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21


def load(path: Path, outputs: list[str] | None) -> Model:
    tf, graph = frameworks.tensorflow(), _read_graph(path)
    replace_arguments(graph)
    screening.screen(graph)
    fed = [node.name for node in graph.node if node.op in _PLACEHOLDERS]
    fetches = dict(find_tensors(graph, outputs or _unused_results(graph), fed))
    graph = tf.compat.v1.graph_util.extract_sub_graph(graph, list(map(node_name, fetches.values())))
    for node in graph.node:
        node.ClearField("device")
        if node.op in VARIABLES:
            raise Refusal(f"it is not frozen: '{node.name}' is a variable, and has no value here")
    placeholders = (node for node in graph.node if _is_input(node))
    inputs = {f"{n.name}:0": _placeholder(n, graph.versions.producer) for n in placeholders}
    return model_of(graph, inputs, fetches)


def model_of(graph: Any, inputs: dict[str, Input], fetches: dict[str, str]) -> Model:
    """Of a screened graph. `inputs` and `fetches` name tensors, such as `x:0`."""
    replace_arguments(graph)
    upgrade(graph)

    def call(tensors: Sequence[Any]) -> Results:
        feeds = dict(zip(inputs, tensors, strict=True))
        insert = frameworks.tensorflow().graph_util.import_graph_def
        results = insert(graph, feeds, list(fetches.values()), name="")
        return list(zip(fetches, results, strict=True))

    return Model(list(inputs.values()), call)


def replace_arguments(graph: Any) -> None:
    """What TensorFlow exports from MLIR, as its quantizer does, has the ends of a function."""
    for node in graph.node:
        if node.op == "_Retval":
            node.op = "Identity"
            del node.attr["index"]
        elif node.op == "_Arg":
            dtype, known = node.attr["T"].type, node.attr["_output_shapes"].list.shape
            shape = frameworks.tensorflow().TensorShape(known[0] if known else None).as_proto()
            node.op = "Placeholder"
            node.ClearField("attr")
            node.attr["dtype"].type = dtype
            node.attr["shape"].shape.CopyFrom(shape)


def _is_input(node: Any) -> bool:
    return node.op in _PLACEHOLDERS and not screening.is_stand_in(node)


def _read_graph(path: Path) -> Any:
    graph, data = frameworks.tensorflow().compat.v1.GraphDef(), path.read_bytes()
    text_format = import_module("google.protobuf.text_format")
    for read in (graph.ParseFromString, partial(text_format.Parse, message=graph)):
        try:
            read(data)
        except (import_module("google.protobuf.message").Error, text_format.Error, ValueError):
            graph.Clear()
        if graph.node and all(node.name and node.op for node in graph.node):
            return graph
    raise Refusal("it is damaged, or not a frozen GraphDef")


def _unused_results(graph: Any) -> list[str]:
    """A GraphDef does not say what its results are: take those of the nodes that nothing uses."""
    tf = frameworks.tensorflow()
    with tf.Graph().as_default() as whole:
        tf.graph_util.import_graph_def(graph, name="")
    used = {node_name(edge) for node in graph.node for edge in node.input}
    unused = (op for op in whole.get_operations() if op.inputs and op.name not in used)
    names = [
        tensor.name.removesuffix(":0")
        for op in unused
        # A batch norm's other results are for training.
        for tensor in (op.outputs[:1] if op.type.startswith("FusedBatchNorm") else op.outputs)
    ]
    if not names:
        raise Refusal("cannot tell which nodes are its results: name them with --outputs")
    return by_name(names)


def _placeholder(node: Any, producer: int) -> Input:
    tf = frameworks.tensorflow()
    shape = node.attr["shape"].shape if "shape" in node.attr else None
    is_old = node.op == "Placeholder" and producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS
    if is_old and shape is not None and not shape.dim:
        shape = None  # Back then, an empty shape meant an unknown one.
    return Input.of(node.name, tf.TensorSpec(tf.TensorShape(shape), node.attr["dtype"].type))
