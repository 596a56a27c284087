"""Writes an `.onnx` file, of a module that `--to-onnx` has lowered."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import onnx
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, defs, helper
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i1, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt import __version__
from conv_opt.diagnostics import CompileError, op_error
from conv_opt.dialects import tf
from conv_opt.dialects.onnx import OPSET, OPSET_KEY, NodeOp, element_code
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.locations import layer_name
from conv_opt.ir.names import port_names, signature_keys, size_names
from conv_opt.ir.tensors import Typed, rank_of, shape_of, stored_element, tensor_type
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES
from conv_opt.passes.targets.onnx.nodes import ELEMENTS
from conv_opt.tools import files
from conv_opt.tools.formats.options import Options, listed

MAX_BYTES = 2**31 - 2**26
"""Of the weights inside the file. Protobuf reads no message over 2 GB, graph included."""

_MIN_EXTERNAL = 1024
"""Runtimes infer shapes from smaller tensors before they load external data."""
_ALIGNMENT = 1 << 16
"""From which every system can map a file."""


def write(module: ModuleOp, target: str, options: Options) -> None:
    writer = _Writer()
    model = writer.model(module)
    weights = list(writer.weights(model.graph))
    if sum(_size(elements) for _, elements in weights) > MAX_BYTES:
        _write_with_data(model, weights, target)
        return
    outermost = len(model.graph.initializer)
    for tensor, elements in weights[outermost:]:
        tensor.raw_data = _bytes(elements)
    with files.writing(target) as stream:
        stream.writelines(_encoded(model, weights[:outermost]))


def _encoded(
    model: onnx.ModelProto, initializers: Iterable[tuple[TensorProto, Elements]]
) -> list[bytes]:
    """The file in pieces, since protobuf would make three more copies of the weights.

    A message is its fields in any order, so the large ones are appended to the rest.
    """
    fields: list[bytes] = []
    for tensor, elements in initializers:
        data = _field(TensorProto.RAW_DATA_FIELD_NUMBER, _bytes(elements))
        fields += _field(GraphProto.INITIALIZER_FIELD_NUMBER, tensor.SerializeToString(), *data)
    model.graph.ClearField("initializer")
    graph = _field(model.GRAPH_FIELD_NUMBER, model.graph.SerializeToString(), *fields)
    model.ClearField("graph")
    return [model.SerializeToString(), *graph]


def _field(number: int, *pieces: bytes) -> list[bytes]:
    """A field of protobuf's wire type 2: its number, its length in digits of 7 bits, its bytes."""
    head, length = [number << 3 | 2], sum(map(len, pieces))
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*head, length]), *pieces]


def _write_with_data(
    model: onnx.ModelProto, weights: Iterable[tuple[TensorProto, Elements]], target: str
) -> None:
    if target == files.STDIO:
        raise CompileError("a model of over 2 GB takes two files: give -o FILE.onnx")
    data = Path(f"{target}.data")
    with files.writing(target) as stream, files.writing(str(data)) as outside:
        for tensor, elements in weights:
            if _size(elements) < _MIN_EXTERNAL:
                tensor.raw_data = _bytes(elements)
            else:
                _store_outside(tensor, elements, data.name, outside)
        stream.write(model.SerializeToString())
        stream.flush()


def _store_outside(tensor: TensorProto, elements: Elements, name: str, stream: BinaryIO) -> None:
    stream.write(bytes(-stream.tell() % _ALIGNMENT))
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in (("location", name), ("offset", stream.tell()), ("length", _size(elements))):
        tensor.external_data.add(key=key, value=str(value))
    stream.write(_bytes(elements))


def _size(elements: Elements) -> int:
    return elements.count * elements.scalar.size


def _bytes(elements: Elements) -> bytes:
    return bytes(elements.raw) * (elements.count if elements.is_splat else 1)


def _declared(name: str, typed: Typed, sizes: Iterable[str] = ()) -> ValueInfoProto:
    """`sizes` are the names of the dynamic ones."""
    names = iter(sizes)
    shape = [(next(names, "") or None) if size is None else size for size in shape_of(typed) or ()]
    return helper.make_tensor_value_info(name, element_code(typed), shape)


def _only_function(module: ModuleOp) -> FuncOp:
    keys = signature_keys(module)
    if len(keys) > 1:
        raise CompileError(
            f"an .onnx file holds one function, but the model has {listed(list(keys.values()))}"
        )
    [function] = keys
    for type in (*function.function_type.inputs, *function.function_type.outputs):
        if rank_of(type) is None or str(stored_element(type)) not in ELEMENTS:
            advice = f"; {GIVE_SHAPES}" if rank_of(type) is None else ""
            raise op_error(function, f"takes or gives a {type}, which ONNX cannot declare{advice}")
    if not function.function_type.outputs:
        raise op_error(function, "has no result, which an ONNX graph needs")
    return function


_Names = ChainMap[SSAValue, str]


class _Writer:
    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        """For each name that is taken, the last number that has been added to it."""
        self._constants: dict[str, Elements] = {}

    def model(self, module: ModuleOp) -> onnx.ModelProto:
        given = module.attributes.get(OPSET_KEY)
        opset = given.value.data if isinstance(given, IntegerAttr) else OPSET
        if opset > (newest := defs.onnx_opset_version()):
            raise CompileError(f"opset {opset} is unknown: the onnx package ends at {newest}")
        imports = [helper.make_opsetid("", opset)]
        return helper.make_model(
            self._main(_only_function(module)),
            opset_imports=imports,
            ir_version=helper.find_min_ir_version_for(imports),
            producer_name="conv-opt",
            producer_version=__version__,
        )

    def weights(self, graph: GraphProto) -> Iterator[tuple[TensorProto, Elements]]:
        """They get their data last, since protobuf copies a graph into its parent."""
        yield from ((tensor, self._constants[tensor.name]) for tensor in graph.initializer)
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            yield from self.weights(attribute.g)

    def _main(self, function: FuncOp) -> GraphProto:
        inputs, outputs = ([self._fresh(n) for n in names] for names in port_names(function))
        block, graph = function.body.block, GraphProto(name=function.sym_name.data)
        results = terminator_of(block).operands
        computed = (x for x in results if isinstance(x.owner, Operation) and not constant_of(x))
        names = _Names({x: outputs[results.index(x)] for x in computed})
        found = self._run(block, inputs, graph, names)
        for name, own in zip(outputs, found, strict=True):
            if name != own:
                graph.node.append(self._node("Identity", [own], [name]))
        for ports, values, declared, key in (
            (inputs, block.args, graph.input, "arg_attrs"),
            (outputs, results, graph.output, "res_attrs"),
        ):
            declared.extend(map(_declared, ports, values, size_names(function, key)))
        return graph

    def _fresh(self, stem: str) -> str:
        name = stem = stem.encode(errors="replace").decode()
        while name in self._counts:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._counts[name] = 0
        return name

    def _node(
        self, kind: str, inputs: Sequence[str], outputs: Sequence[str], **graphs: Any
    ) -> NodeProto:
        return helper.make_node(kind, inputs, outputs, self._fresh(kind), **graphs)

    def _run(
        self, block: Block, arguments: Sequence[str], graph: GraphProto, names: _Names
    ) -> list[str]:
        """Adds the block's nodes to the graph. Returns the names of its results."""
        names.update(zip(block.args, arguments, strict=True))
        *ops, last = block.ops
        for op in ops:
            stem = layer_name(op.location) or getattr(op, "kind", op.name.partition(".")[2])
            name = self._fresh(stem)
            for index, result in enumerate(op.results):
                names.setdefault(result, self._fresh(name) if index else name)
            self._add(op, name, graph, names)
        return [names[value] for value in last.operands]

    def _add(self, op: Operation, name: str, graph: GraphProto, names: _Names) -> None:
        inputs, outputs = ([names[x] for x in values] for values in (op.operands, op.results))
        if isinstance(op, NodeOp):
            graph.node.append(op.proto(inputs, outputs, name))
        elif isinstance(op, tf.IfRegionOp):
            then, otherwise = (self._branch(region.block, names) for region in op.regions)
            graph.node.append(
                self._node("If", inputs, outputs, then_branch=then, else_branch=otherwise)
            )
        elif isinstance(op, tf.WhileRegionOp):
            [goes_on] = self._run(op.cond.block, inputs, graph, names.new_child())
            body = self._body(op, names)
            graph.node.append(self._node("Loop", ["", goes_on, *inputs], outputs, body=body))
        elif elements := constant_of(op.results[0]):
            self._constants[outputs[0]] = elements
            graph.initializer.add(
                name=outputs[0], data_type=element_code(elements.type), dims=elements.shape
            )
        else:
            raise op_error(op, "has no form in ONNX")

    def _branch(self, block: Block, names: _Names) -> GraphProto:
        graph = GraphProto(name=self._fresh("branch"))
        results = self._run(block, (), graph, names.new_child())
        self._give(graph, results, terminator_of(block).operand_types)
        return graph

    def _body(self, op: tf.WhileRegionOp, names: _Names) -> GraphProto:
        """ONNX tests at the end of a turn, and passes the turn's number and that verdict in."""
        graph, block = GraphProto(name=self._fresh("body")), op.body.block
        types = [tensor_type((), i64), verdict := tensor_type((), i1), *block.arg_types]
        inputs = [self._fresh("state") for _ in types]
        graph.input.extend(map(_declared, inputs, types))
        state = self._run(block, inputs[2:], graph, names.new_child())
        goes_on = self._run(op.cond.block, state, graph, names.new_child())
        self._give(graph, [*goes_on, *state], [verdict, *block.arg_types])
        return graph

    def _give(self, graph: GraphProto, results: Sequence[str], types: Sequence[Attribute]) -> None:
        """A subgraph's outputs must be its own nodes', each once."""
        for result, type in zip(results, types, strict=True):
            graph.node.append(self._node("Identity", [result], [name := self._fresh(result)]))
            graph.output.append(_declared(name, type))
