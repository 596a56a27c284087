"""A module of tfl ops as the numbered tensors, operators and subgraphs of a `.tflite` file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from conv_opt.diagnostics import op_error
from conv_opt.dialects import tfl
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir import names, shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.locations import layer_name
from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.tools.formats.tflite import memory, operators
from conv_opt.tools.formats.tflite.first_shapes import first_shapes
from conv_opt.tools.formats.tflite.memory import CONSTANTS
from conv_opt.tools.formats.tflite.versions import version_of

_ABSENT = -1


@dataclass
class Tensor:
    shape: Shape
    element: str
    quantized: UniformType | None = None
    buffer: int = 0
    name: str = ""
    likely_shape: Shape = None

    @property
    def first_shape(self) -> list[int]:
        """Its shape until the inputs are resized."""
        return [1 if size is None else size for size in self.likely_shape or self.shape or ()]


@dataclass
class Operator:
    builtin: str
    inputs: list[int]
    outputs: list[int]
    version: int = 1
    options_table: str = ""
    options: dict[str, Any] = field(default_factory=dict[str, Any])
    """By the schema's names. A string is a member of an enum, as in `Padding.SAME`."""
    custom_code: str = ""
    custom_options: bytes = b""


class Signature(NamedTuple):
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Model:
    """Each public function is a signature. The entry comes first, and is what `invoke` runs."""

    def __init__(self, module: ModuleOp) -> None:
        self.subgraphs: list[Subgraph] = []
        self.signatures: list[Signature] = []
        self.buffers: dict[Elements, int] = {}
        """Buffer 0 is the empty one of all tensors that are computed."""
        self.first_shapes: dict[SSAValue, Shape] = {}
        for function, key in names.signature_keys(module).items():
            self._add_function(function, key)
        self._make_names_distinct()

    def _add_function(self, function: FuncOp, key: str) -> None:
        index = len(self.subgraphs)
        self.first_shapes |= first_shapes(function)
        graph = Subgraph(self, function.sym_name.data, function.body.block)
        ports: list[dict[str, int]] = []
        for given, tensors in zip(
            names.port_names(function), (graph.inputs, graph.outputs), strict=True
        ):
            ports.append(dict(zip(given, tensors, strict=True)))
            for name, tensor in ports[-1].items():
                graph.tensors[tensor].name = name
        self.signatures.append(Signature(key, index, *ports))

    def _make_names_distinct(self) -> None:
        """OpenVINO and OpenCV tell tensors apart by name. Arguments and results keep theirs."""
        ports = {
            (signature.subgraph, index): name
            for signature in self.signatures
            for name, index in (signature.inputs | signature.outputs).items()
        }
        others = [
            tensor
            for graph in self.subgraphs
            for index, tensor in enumerate(graph.tensors)
            if (graph.index, index) not in ports
        ]
        chosen = names.distinct([*ports.values(), *(tensor.name for tensor in others)])
        for tensor, name in zip(others, chosen[len(ports) :], strict=True):
            tensor.name = name

    def buffer_of(self, elements: Elements) -> int:
        return self.buffers.setdefault(elements, len(self.buffers) + 1)

    def versions(self) -> dict[tuple[str, str], int]:
        """The highest that each kind of operator needs."""
        versions: dict[tuple[str, str], int] = {}
        for operator in (each for graph in self.subgraphs for each in graph.operators):
            key = (operator.builtin, operator.custom_code)
            versions[key] = max(versions.get(key, 1), operator.version)
        return versions


class Subgraph:
    def __init__(
        self,
        model: Model,
        name: str,
        block: Block,
        outer: Sequence[SSAValue] = (),
        *,
        returns_outer: bool = False,
    ) -> None:
        """`outer` are the values from around the block, which become further inputs."""
        self.name, self.index, self._model = name, len(model.subgraphs), model
        model.subgraphs.append(self)
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self._indices: dict[SSAValue, int] = {}
        self.inputs = [
            self._define(value, block.parent_op(), f"{name}/arg{index}")
            for index, value in enumerate((*block.args, *outer))
        ]
        for op in list(block.ops)[:-1]:
            if not isinstance(op, CONSTANTS):
                self._add_op(op)
        self.outputs: list[int] = []
        is_branch = isinstance(block.parent_op(), tfl.IfOp)
        known = memory.known_ahead(block) if is_branch else ()
        for value in terminator_of(block).operands:
            if is_branch and isinstance(value.owner, CONSTANTS):
                # IF copies a constant by itself, and a RESHAPE of it would be known ahead.
                self.outputs.append(self._constant(value, f"{name}/out{len(self.outputs)}"))
            else:
                self.outputs.append(self._copy(value) if value in known else self._output(value))
        if returns_outer:
            self.outputs += self.inputs[len(block.args) :]

    def _add(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def _define(self, value: SSAValue, op: Operation | None, name: str) -> int:
        assert op is not None
        element = operators.element_name(op, value)
        if any(size and size >= 2**31 for size in shape_of(value) or ()):
            raise op_error(op, "cannot be written: LiteRT's sizes have 32 bits")
        likely = self._model.first_shapes.get(value)
        tensor = Tensor(shape_of(value), element, uniform_type(value), 0, name, likely)
        self._indices[value] = self._add(tensor)
        return self._indices[value]

    def _like(self, index: int) -> int:
        tensor = self.tensors[index]
        return self._add(replace(tensor, buffer=0, name=f"{tensor.name}/copy"))

    def _index(self, value: SSAValue, name: str = "constant") -> int:
        """A constant gets a tensor of this name in each subgraph that uses it, and one buffer."""
        if tfl.is_absent(value):
            return _ABSENT
        return self._indices[value] if value in self._indices else self._constant(value, name)

    def _constant(self, value: SSAValue, name: str) -> int:
        op = value.owner
        assert isinstance(op, tfl.PseudoConstOp | tfl.PseudoQConstOp)
        if (elements := elements_of(op.value)) is None:
            raise op_error(op, "cannot be written: its value is elided")
        tensor = self.tensors[index := self._define(value, op, name)]
        tensor.shape, tensor.buffer = elements.shape, self._model.buffer_of(elements)
        return index

    def _copy(self, value: SSAValue) -> int:
        if (builtin := memory.copying_builtin(value)) is None:
            return self._output(value)
        index = self._index(value)
        version = 2 if self.tensors[index].element == "INT8" else 1
        self.operators.append(Operator(builtin, [index] * 2, [copy := self._like(index)], version))
        return copy

    def _output(self, value: SSAValue) -> int:
        """An output needs a tensor of its own, for its name and for the runtime to write to."""
        index = self._index(value)
        if index not in (*self.inputs, *self.outputs) and not self.tensors[index].buffer:
            return index
        shape, name = self.tensors[index].shape, f"{self.tensors[index].name}/shape"
        sizes = self._add(Tensor((None if shape is None else len(shape),), "INT32", name=name))
        if shapes.is_static(shape) and shape:
            elements = Elements.from_values(shape, (len(shape),), i32)
            self.tensors[sizes].buffer = self._model.buffer_of(elements)
        else:
            options = {"OutType": "TensorType.INT32"}
            self.operators.append(Operator("SHAPE", [index], [sizes], 1, "ShapeOptions", options))
        self.operators.append(Operator("RESHAPE", [index, sizes], [copy := self._like(index)]))
        return copy

    def _add_op(self, op: Operation) -> None:
        kind = op.name.removeprefix("tfl.")
        name = layer_name(op.location) or f"{kind}_{len(self.operators)}"
        inputs = [
            self._copy(value)
            if memory.overwrites_live_tensor(op, value)
            else self._index(value, f"{name}/{operators.operand_name(op, place)}")
            for place, value in enumerate(op.operands)
        ]
        outputs = [self._define(value, op, name) for value in op.results]
        if isinstance(op, tfl.ControlFlowOp):
            operator = self._control_flow(op, inputs, outputs)
        elif custom := operators.custom_of(op):
            operator = Operator("CUSTOM", inputs, outputs, 1, "", {}, *custom)
        else:
            if (
                isinstance(op, tfl.TransposeConvOp | tfl.VolumeConvolutionOp)
                and inputs[-1] == _ABSENT
            ):
                inputs.pop()
            builtin = operators.builtin_name(op)
            options = operators.options_of(op)
            operator = Operator(builtin, inputs, outputs, version_of(builtin, op), *options)
        self.operators.append(operator)

    def _control_flow(
        self, op: tfl.ControlFlowOp, inputs: list[int], outputs: list[int]
    ) -> Operator:
        outer, is_loop = _outer_values(op), isinstance(op, tfl.WhileOp)
        passed = [self._index(value) for value in outer]
        roles = ("Cond", "Body") if is_loop else ("Then", "Else")
        options: dict[str, Any] = {}
        for role, region in zip(roles, op.regions, strict=True):
            name = f"{role.lower()}_{len(self._model.subgraphs)}"
            graph = Subgraph(self._model, name, region.block, outer, returns_outer=role == "Body")
            options[f"{role}SubgraphIndex"] = graph.index
        if is_loop:
            outputs = [*outputs, *map(self._like, passed)]
        kind = "While" if is_loop else "If"
        return Operator(kind.upper(), [*inputs, *passed], outputs, 1, f"{kind}Options", options)


def _outer_values(op: Operation) -> list[SSAValue]:
    """Those that its regions use, other than constants."""
    used = dict.fromkeys(value for inner in all_ops(op) for value in inner.operands)
    return [v for v in used if not isinstance(v.owner, CONSTANTS) and not op.is_ancestor(v.owner)]
