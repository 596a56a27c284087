"""Reads an ONNX model as one function of tf ops, node by node. Images stay in NCHW."""

from collections import ChainMap, Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import cast

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, NodeProto, defs
from xdsl.dialects.builtin import ModuleOp, NameLoc, NoneAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from conv_opt.analysis.sizes import MAX_INTS, SizeAnalysis
from conv_opt.diagnostics import CompileError, Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.folding import FoldingBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.names import set_port_names, set_size_names
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.rewrite.editing import erase, erase_dead_ops
from conv_opt.tools import files
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.limits import require_sane, shown, text
from conv_opt.tools.formats.onnx.node import Node, Scope
from conv_opt.tools.formats.onnx.ports import note_port_scales
from conv_opt.tools.formats.onnx.rules import RULES, quantization
from conv_opt.tools.formats.onnx.tensors import element_type, elements_in, type_in
from conv_opt.tools.formats.options import GivenShape, Options, with_given_shapes

MAX_NODES = 1_000_000
MAX_DEPTH = 32
"""With functions expanded, and of functions and subgraphs within each other."""

_MALFORMED = (ValueError, IndexError, KeyError, TypeError, ZeroDivisionError, OverflowError)
"""What a rule may meet in a node whose inputs and attributes do not fit together."""


def read(name: str, options: Options) -> ModuleOp:
    try:
        model = onnx.ModelProto.FromString(files.read_bytes(name))
    except DecodeError:
        raise CompileError(f"cannot read '{name}': it is cut off or damaged, or not ONNX") from None
    return translate(model, options, Path(name))


def translate(model: onnx.ModelProto, options: Options, path: Path | None = None) -> ModuleOp:
    try:
        return _Model(model, path).module(options.input_shapes)
    except (Declined, Refusal) as cause:
        what = "the model" if path is None else f"'{path}'"
        raise CompileError(f"cannot read {what}: {cause}") from None


class _Untranslated(Exception):
    """A node depends on one that has an error."""


class _Damaged(Refusal):
    """Unlike an op that we lack, it ends the reading at once."""


class _Model:
    def __init__(self, proto: onnx.ModelProto, path: Path | None) -> None:
        self.proto, self.path = proto, path
        self.functions = {(f.domain, f.name, f.overload): f for f in proto.functions}
        self.quantized: dict[SSAValue, Tensor] = {}
        self.failures: dict[str, list[tuple[str, str]]] = {}
        """By the kind of op: each node's name, and what is wrong."""
        self.visits = 0
        """A loop's body is read again whenever a size turns out to change in it."""
        self._counts: dict[object, int] = {}

    def module(self, given: Sequence[GivenShape]) -> ModuleOp:
        graph, opsets = self.proto.graph, _opsets(self.proto.opset_import)
        if not graph.output or not opsets:
            raise _Damaged("it is cut off or damaged, or not ONNX")
        _require_few(self._count(graph.node, 0))
        inputs = self._inputs(given)
        block = Block(arg_types=inputs.values())
        build = FoldingBuilder(block, SizeAnalysis())
        scope = _Scope(self, build, ChainMap(), opsets, {})
        with suppress(_Untranslated):
            results = scope.run(graph, dict(zip(inputs, build.tensors(block.args), strict=True)))
            build.insert(ReturnOp(*(result.value for result in results)))
        if self.failures:
            raise CompileError(*(_failure(*item) for item in self.failures.items()))
        types = terminator_of(block).operand_types
        function = FuncOp("main", (block.arg_types, types), Region(block))
        set_port_names(
            function, list(map(text, inputs)), [text(output.name) for output in graph.output]
        )
        declared = {value.name: value for value in graph.input}
        arguments = [_size_names(declared[name], type) for name, type in inputs.items()]
        set_size_names(function, "arg_attrs", arguments)
        set_size_names(function, "res_attrs", list(map(_size_names, graph.output, types)))
        note_port_scales(function, graph, list(inputs), self.path)
        erase_dead_ops(function)
        return ModuleOp([function])

    def _inputs(self, given: Sequence[GivenShape]) -> dict[str, Attribute]:
        """Older files list their weights among the inputs."""
        weights, types = (
            {tensor.name for tensor in self.proto.graph.initializer},
            dict[str, Attribute](),
        )
        for value in self.proto.graph.input:
            with _about(f"its input '{shown(value.name)}'"):
                types |= {} if value.name in weights else {value.name: type_in(value)}
        found = with_given_shapes({name: shape_of(type) for name, type in types.items()}, given)
        return {
            name: with_shape(types[name], shape) for name, shape in zip(types, found, strict=True)
        }

    def _count(self, nodes: Iterable[NodeProto], depth: int) -> int:
        _require_shallow(depth)
        total = 0
        for node in nodes:
            if (key := _key(node)) in self.functions and key not in self._counts:
                self._counts[key] = self._count(self.functions[key].node, depth + 1)
            total += 1 + self._counts.get(key, 0)
            total += sum(self._count(graph.node, depth + 1) for graph in _subgraphs(node))
        return total


def _require_few(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise _Damaged(f"with its functions and loops expanded, it has over {MAX_NODES} nodes")


def _require_shallow(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _Damaged(f"its functions or subgraphs nest over {MAX_DEPTH} deep")


def _opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    found = {_domain(entry.domain): entry.version for entry in imports}
    if found.get("", 0) > (newest := defs.onnx_opset_version()):
        raise Declined(f"it has opset {found['']}, and the onnx package knows those up to {newest}")
    return found


def _size_names(value: onnx.ValueInfoProto, type: Attribute) -> list[str]:
    """Of those that are dynamic in the type. Exporters also name sizes that turn out static."""
    pairs = zip(value.type.tensor_type.shape.dim, shape_of(type) or (), strict=False)
    names = [text(dim.dim_param) for dim, size in pairs if size is None]
    return names if any(names) else []


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def _key(node: NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == AttributeProto.GRAPH]


def _needs(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from around them."""
    names = list(filter(None, node.input))
    for graph in _subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for each in graph.node for name in each.output)
        used = [name for each in graph.node for name in _needs(each)]
        names += (name for name in (*used, *(y.name for y in graph.output)) if name not in own)
    return names


def _in_order(nodes: Sequence[NodeProto]) -> Iterator[NodeProto]:
    """The standard asks for this order, but edited files don't keep to it."""
    missing = {name for node in nodes for name in node.output if name}
    waiting: dict[str, list[NodeProto]] = {}
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if name := next((name for name in _needs(node) if name in missing), None):
            waiting.setdefault(name, []).append(node)
            continue
        yield node
        missing.difference_update(node.output)
        pending += (each for name in node.output for each in reversed(waiting.pop(name, [])))
    if waiting:
        raise _Damaged(f"it is damaged: '{shown(next(iter(waiting)))}' depends on itself")


@contextmanager
def _about(what: str) -> Generator[None]:
    try:
        yield
    except Declined as cause:
        raise _Damaged(f"{what} {cause}") from None


def _failure(kind: str, nodes: list[tuple[str, str]]) -> str:
    (name, cause), count = nodes[0], "" if len(nodes) == 1 else f"{len(nodes)} nodes, the first "
    return f"cannot translate {kind}: {cause} ({count}in node '{shown(name)}')"


_Named = Tensor | onnx.TensorProto | None
"""An initializer is decoded when it is used. None is what a node with an error gives."""


@dataclass
class _Scope(Scope):
    model: _Model
    build: FoldingBuilder
    values: ChainMap[str, _Named]
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]
    """Of the call, in a function."""
    depth: int = 0

    def __post_init__(self) -> None:
        _require_shallow(self.depth)
        self.quantized, self.producer = self.model.quantized, self.model.proto.producer_name
        self._weights: set[SSAValue] = set()
        """Large initializers that have only one name."""

    def run(self, graph: GraphProto, arguments: Mapping[str, Tensor]) -> list[Tensor]:
        if graph.sparse_initializer:
            raise Declined("it has sparse initializers")
        self.values.update({tensor.name: tensor for tensor in graph.initializer})
        self.values.update(arguments)
        return self._results(graph.node, [output.name for output in graph.output])

    def subgraph(
        self, graph: GraphProto, build: FormulaBuilder, arguments: Sequence[Tensor]
    ) -> list[Tensor]:
        inner = replace(self, build=build, values=self.values.new_child(), depth=self.depth + 1)
        return inner.run(graph, dict(zip((x.name for x in graph.input), arguments, strict=True)))

    def constant(self, tensor: onnx.TensorProto) -> Tensor:
        element_type(tensor.data_type)
        with _about(f"its tensor '{shown(tensor.name)}'"):
            return self.build.tensor(self.build.constant(elements_in(tensor, self.model.path)))

    def _results(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[Tensor]:
        uses = Counter([*outputs, *(name for node in nodes for name in _needs(node))])
        own = self.values.maps[0]
        for node in _in_order(nodes):
            self._visit(node)
            for name in _needs(node):
                uses[name] -= 1
                if not uses[name] and isinstance(value := own.pop(name, None), Tensor):
                    self._free(value)
        return list(map(self._value, outputs))

    def _free(self, x: Tensor) -> None:
        """Weights that a rule has rearranged would stay in memory twice."""
        if x.value in self._weights and not (x.value.first_use or x.value in self.build.repeated):
            erase(cast(Operation, x.value.owner))
        self._weights.discard(x.value)

    def _value(self, name: str) -> Tensor:
        if name not in self.values:
            raise _Damaged(f"it is damaged: nothing gives '{shown(name)}'")
        if (value := self.values[name]) is None:
            raise _Untranslated
        if isinstance(value, Tensor):
            return self.build.tensor(value.value)
        constant = self.constant(value)
        self.values[name] = constant
        if (elements := constant_of(constant.value)) and elements.stored_count > MAX_INTS:
            self._weights.add(constant.value)
        return constant

    def _visit(self, proto: NodeProto) -> None:
        name, domain = proto.name or next(iter(proto.output), ""), _domain(proto.domain)
        kind, results = ".".join(filter(None, (domain, text(proto.op_type)))), list[Tensor]()
        self.model.visits += 1
        _require_few(self.model.visits)
        self.build.location = NameLoc(StringAttr(text(name)), NoneAttr())
        try:
            results = self._translate(proto, kind, self.opsets.get(domain, 0))
        except _Untranslated:
            pass
        except (Declined, *_MALFORMED) as cause:
            own = isinstance(cause, Declined | ShapeError)
            kind = f"'{shown(kind)}' of opset {self.opsets.get(domain, '?')}"
            reason = str(cause) if own else f"its inputs and attributes do not fit ({cause})"
            self.model.failures.setdefault(kind, []).append((name, reason))
        self._weights.difference_update(result.value for result in results)
        self.values.update(zip_longest(proto.output, results[: len(proto.output)]))

    def _translate(self, proto: NodeProto, kind: str, opset: int) -> list[Tensor]:
        function, rules = self.model.functions.get(_key(proto)), RULES[kind]
        if not rules and function is None:
            raise Declined("conv-opt does not know this op")
        first = len(self.build.inserted)
        inputs = [self._value(name) if name else None for name in proto.input]
        if function is not None:
            return self._call(function, inputs, self._attributes(proto))
        node = Node(proto, self._attributes(proto), opset, self)
        found = quantization.on_quantized(rules[0], node, *inputs)
        results = [found] if isinstance(found, Tensor) else list(found)
        node.require_understood()
        require(not any(proto.output[len(results) :]), "has an output that conv-opt lacks")
        for op in self.build.inserted[first:]:
            _check(op)
        del self.build.inserted[first:]
        return results

    def _attributes(self, proto: NodeProto) -> dict[str, AttributeProto]:
        found = {
            a.name: self.attributes.get(a.ref_attr_name) if a.ref_attr_name else a
            for a in proto.attribute
        }
        return {key: attribute for key, attribute in found.items() if attribute is not None}

    def _call(
        self,
        function: onnx.FunctionProto,
        inputs: Sequence[Tensor | None],
        given: Mapping[str, AttributeProto],
    ) -> list[Tensor]:
        passed = {name: x for name, x in zip(function.input, inputs, strict=False) if x is not None}
        absent, nodes = set(function.input) - passed.keys(), [copy(n) for n in function.node]
        for node in nodes:
            node.input[:] = ["" if name in absent else name for name in node.input]
        attributes = {default.name: default for default in function.attribute_proto} | {**given}
        opsets = {**self.opsets, **_opsets(function.opset_import)}
        values = ChainMap[str, _Named]({**passed})
        inner = _Scope(self.model, self.build, values, opsets, attributes, self.depth + 1)
        return inner._results(nodes, function.output)


def _check(op: Operation) -> None:
    """So that the error names the node. TensorFlow's verifier lets many an op pass."""
    if op.parent is None or not isinstance(op, TensorOp):
        return
    for result in op.results:
        require_sane(shape_of(result))
    if isinstance(op, tf.ConvolutionOp):
        op.checked(*op.shapes())
