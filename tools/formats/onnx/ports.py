"""The scales of a model's integer inputs and outputs, which ONNX keeps in the nodes beside them."""

from pathlib import Path

from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto
from xdsl.dialects.func import FuncOp

from conv_opt.ir.signatures import Scale, note_scales
from conv_opt.tools.formats.onnx.tensors import elements_in

_MOVERS = ("Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze")
_TOP_BIT = 128


def note_port_scales(
    function: FuncOp, graph: GraphProto, inputs: list[str], path: Path | None
) -> None:
    nodes = _Nodes(graph, path)
    found: dict[str, set[Scale | None]] = {name: set() for name in inputs}
    for node in graph.node:
        if node.op_type == "DequantizeLinear":
            name, scale = nodes.read_by(node)
            found.get(name, set()).add(scale)
    arguments = [scales.pop() if len(scales) == 1 else None for scales in found.values()]
    note_scales(function, "arg_attrs", arguments)
    note_scales(function, "res_attrs", list(map(nodes.scale_of_result, graph.output)))


class _Nodes:
    """We write an int8 port as uint8 inside, with its top bit flipped and a Cast at the port."""

    def __init__(self, graph: GraphProto, path: Path | None) -> None:
        self._path = path
        self._weights = {tensor.name: tensor for tensor in graph.initializer}
        self._weights |= {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and [a.name for a in node.attribute] == ["value"]
        }
        self._makers = {name: node for node in graph.node for name in node.output}
        self._signed_inputs = {value.name for value in graph.input if _is_int8(value)}

    def read_by(self, dequantize: NodeProto) -> tuple[str, Scale | None]:
        """The tensor whose integers it reads, and what they stand for."""
        name, scale = dequantize.input[0], self._scale(dequantize)
        cast = self._maker(self._unflipped(name), "Cast")
        if cast and (signed := self._source(cast.input[0])) in self._signed_inputs:
            return signed, _as_signed(scale)
        return self._source(name), scale

    def scale_of_result(self, output: ValueInfoProto) -> Scale | None:
        cast = self._maker(output.name, "Cast") if _is_int8(output) else None
        name = self._unflipped(cast.input[0]) if cast else output.name
        if (quantize := self._maker(name, "QuantizeLinear")) is None:
            return None
        return _as_signed(self._scale(quantize)) if cast else self._scale(quantize)

    def _source(self, name: str) -> str:
        """The tensor whose elements it has. The reader has refused cycles."""
        while name in self._makers and self._makers[name].op_type in _MOVERS:
            name = self._makers[name].input[0]
        return name

    def _maker(self, name: str | None, op_type: str) -> NodeProto | None:
        node = self._makers.get(self._source(name)) if name else None
        return node if node and node.op_type == op_type else None

    def _unflipped(self, name: str) -> str | None:
        """x, if the tensor is BitwiseXor(x, 128) in uint8."""
        if (xor := self._maker(name, "BitwiseXor")) is None:
            return None
        mask = self._weights.get(xor.input[1])
        is_byte = mask is not None and mask.data_type == TensorProto.UINT8
        return xor.input[0] if is_byte and self._number(xor.input[1]) == _TOP_BIT else None

    def _scale(self, node: NodeProto) -> Scale | None:
        scale, *rest = (self._number(name) for name in node.input[1:] if name)
        zero_point = rest[0] if rest else 0
        return None if scale is None or zero_point is None else Scale(scale, int(zero_point))

    def _number(self, name: str) -> float | None:
        if (tensor := self._weights.get(name)) is None or set(tensor.dims) - {1}:
            return None
        return elements_in(tensor, self._path).array().item()


def _is_int8(value: ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type == TensorProto.INT8


def _as_signed(scale: Scale | None) -> Scale | None:
    return scale and Scale(scale.scale, scale.zero_point - _TOP_BIT)
