"""The `onnx` dialect: one op, which stands for any node of the standard."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FloatAttr, IntegerAttr, StringAttr, f32
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import var_operand_def, var_result_def

import conv_opt
from conv_opt.diagnostics import CompileError, Declined
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import PureOp, define_op
from conv_opt.ir.permuting import Move, PermuteInterface, renamed_axes, uniform_move
from conv_opt.ir.tensors import Typed, dtype_of
from conv_opt.lazy import Array, np

OPSET = 20
"""The first with Gelu. Every node that we write means the same in later ones."""
OPSET_KEY = "onnx.opset"
"""The attribute by which a module asks for a later one."""


def element_code(typed: Typed) -> int:
    return import_module("onnx.helper").np_dtype_to_tensor_dtype(dtype_of(typed))


def _encoded(value: Any) -> Attribute:
    if isinstance(value, Mapping):
        items = cast(Mapping[str, Any], value).items()
        return DictionaryAttr({key: _encoded(each) for key, each in items})
    if isinstance(value, str):
        return StringAttr(value)
    if isinstance(value, Sequence):
        return ArrayAttr(map(_encoded, cast(Sequence[Any], value)))
    return FloatAttr(value, f32) if isinstance(value, float) else properties.int_attr(value)


def _decoded(attribute: Any) -> Any:
    if isinstance(attribute, DictionaryAttr):
        return {key: _decoded(each) for key, each in attribute.data.items()}
    if isinstance(attribute, ArrayAttr):
        return list(map(_decoded, cast(Any, attribute).data))
    if isinstance(attribute, IntegerAttr | FloatAttr):
        return attribute.value.data
    return properties.expect(attribute, StringAttr).data


@define_op
class NodeOp(PureOp, PermuteInterface):
    """`kind` is the node's op type, and `settings` are its attributes."""

    name = "onnx.node"
    READS_QUANTIZED: ClassVar = True

    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    kind = properties.string()
    settings = properties.Property[dict[str, Any]](
        "dictionary attribute",
        lambda given: _decoded(properties.expect(given, DictionaryAttr)),
        _encoded,
        {},
    )
    absent = properties.integers(())
    """The places of the optional inputs that it leaves out."""

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def known_results(self) -> Sequence[Elements | None]:
        return ()

    def permuted(self, p: Permutation) -> Move:
        if self.kind not in ("Softmax", "LogSoftmax"):
            raise Declined("depends on the order of its axes")
        (axis,) = renamed_axes([self.settings.get("axis", -1)], p)
        return uniform_move(self, p, properties={"settings": {"axis": axis}})

    def proto(self, inputs: Sequence[str], outputs: Sequence[str], name: str = "") -> Any:
        """An `onnx.NodeProto`, given the names of the operands and results."""
        names = list(inputs)
        for place in self.absent:
            names.insert(place, "")
        make_node = import_module("onnx.helper").make_node
        return make_node(self.kind, names, outputs, name, **self.settings)

    def evaluate(self, *operands: Array) -> Any:
        """As a model of this one node, which the reader turns back into tf ops."""
        onnx, (first, *others) = import_module("onnx"), map(np.asarray, operands)
        inputs = [f"x{index}" for index in range(len(operands))]
        outputs = [f"y{index}" for index in range(len(self.results))]
        code = onnx.helper.np_dtype_to_tensor_dtype(first.dtype)
        graph = onnx.helper.make_graph(
            [self.proto(inputs, outputs)],
            self.kind,
            [onnx.helper.make_tensor_value_info(inputs[0], code, first.shape)],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [onnx.numpy_helper.from_array(*each) for each in zip(others, inputs[1:], strict=True)],
        )
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
        try:
            results = conv_opt.evaluate(conv_opt.load(model), first)
        except CompileError as error:
            raise ValueError(error.diagnostics[0].message) from None
        return results if len(results) > 1 else results[0]


ONNX = Dialect("onnx", [NodeOp])
