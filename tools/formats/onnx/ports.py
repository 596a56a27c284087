"""The scales of a model's integer inputs and outputs, which ONNX keeps in the nodes beside them."""

from pathlib import Path

from onnx import GraphProto, NodeProto
from xdsl.dialects.func import FuncOp

from conv_opt.ir.signatures import Scale, note_scales
from conv_opt.tools.formats.onnx.tensors import elements_in

_MOVERS = ("Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze")


def note_port_scales(
    function: FuncOp, graph: GraphProto, inputs: list[str], path: Path | None
) -> None:
    weights = {tensor.name: tensor for tensor in graph.initializer}
    weights |= {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and [a.name for a in node.attribute] == ["value"]
    }
    makers = {name: node for node in graph.node for name in node.output}

    def source(name: str) -> str:
        """The tensor whose elements it has. The reader has refused cycles."""
        while name in makers and makers[name].op_type in _MOVERS:
            name = makers[name].input[0]
        return name

    def scale_of(node: NodeProto) -> Scale | None:
        tensors = [weights.get(name) for name in node.input[1:] if name]
        if any(each is None or set(each.dims) - {1} for each in tensors):
            return None
        scale, *zero = (elements_in(each, path).array().item() for each in tensors if each)
        return Scale(scale, int(zero[0]) if zero else 0)

    found: dict[str, set[Scale | None]] = {name: set() for name in inputs}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and (name := source(node.input[0])) in found:
            found[name].add(scale_of(node))
    arguments = [scales.pop() if len(scales) == 1 else None for scales in found.values()]
    lasts = (makers.get(source(output.name)) for output in graph.output)
    results = [scale_of(n) if n and n.op_type == "QuantizeLinear" else None for n in lasts]
    note_scales(function, "arg_attrs", arguments)
    note_scales(function, "res_attrs", results)
