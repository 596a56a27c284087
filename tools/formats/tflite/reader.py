"""Reads a `.tflite` file as tfl ops, one by one. Each signature becomes a function."""

import struct
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, NameLoc, NoneAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from conv_opt.diagnostics import CompileError, Declined
from conv_opt.dialects import tfl
from conv_opt.ir import names
from conv_opt.ir.shapes import Shape, ShapeError, require
from conv_opt.ir.tensors import tensor_type
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.tools import files
from conv_opt.tools.formats.limits import shown, text
from conv_opt.tools.formats.options import Options
from conv_opt.tools.formats.tflite import rules
from conv_opt.tools.formats.tflite.tensors import SCHEMA, Tensors, item, member, numbers, shape_in

MAX_DEPTH = 32
"""Of subgraphs within each other."""
MAX_COPIES = 20_000
"""Of ops. Each further use of a subgraph copies it."""

_DEFAULT_KEY = "serving_default"

_MALFORMED = (struct.error, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
"""What `flatbuffers` meets at a wrong offset, or an op in operands that make no sense."""


def read(name: str, options: Options) -> ModuleOp:
    try:
        return translate(files.read_bytes(name), options)
    except _Refusal as cause:
        raise CompileError(f"cannot read '{name}': {cause}") from None


def translate(data: bytes, options: Options) -> ModuleOp:
    if data[4:8] != b"TFL3":
        raise _Refusal("it is cut off or damaged, or not a .tflite file")
    try:
        return _Model(data, options).module()
    except (Declined, ShapeError) as cause:
        raise _Refusal(f"it {cause}") from None
    except _MALFORMED as cause:
        detail = f": {cause}" if type(cause) is IndexError else ""
        raise _Refusal(f"it is cut off or damaged{detail}") from None


class _Refusal(Exception):
    """Says why the file cannot be read, in a whole clause."""


class _Model:
    def __init__(self, data: bytes, options: Options) -> None:
        self.table: Any = SCHEMA.Model.GetRootAs(data)
        self.tensors = Tensors(data, self.table, options.ctx)
        self.is_ours = text(self.table.Description()).startswith("conv-opt ")
        self._work = len(data) // 4 + 8 * MAX_COPIES
        self._kinds: dict[int, tuple[str, str]] = {}
        self._sizes: dict[int, int] = {}
        self._copies = 0

    def _size(self, index: int, callers: Sequence[int] = ()) -> int:
        """How many ops a subgraph has with its callees inlined. Asked before any is built."""
        if index in callers:
            raise _Refusal(f"it is damaged: subgraph {index} calls itself")
        if len(callers) > MAX_DEPTH:
            raise _Refusal(f"its subgraphs nest over {MAX_DEPTH} deep")
        if index in self._sizes:
            self._copies += self._sizes[index]
            if self._copies > MAX_COPIES:
                raise _Refusal(f"inlining its subgraphs would copy over {MAX_COPIES} ops")
            return self._sizes[index]
        graph = item(self.table, "Subgraphs", index)
        self.spend(total := 1 + graph.OperatorsLength())
        for table in map(graph.Operators, range(total - 1)):
            if rules.find(*(kind := self.kind(table.OpcodeIndex())), self.is_ours) is None:
                raise self._unknown_ops()
            total += sum(self._size(n, (*callers, index)) for n in rules.callees(kind[0], table))
        self._sizes[index] = total
        return total

    def spend(self, work: int) -> None:
        """A small file can name one table any number of times."""
        self._work -= work
        if self._work < 0:
            raise _Refusal("it repeats its parts far more often than a file of its size can need")

    def module(self) -> ModuleOp:
        if (version := self.table.Version()) != 3:
            raise _Refusal(f"it has version {version} of the schema, and not 3")
        listed: list[Any] = []
        for index in range(self.table.SignatureDefsLength()):
            listed.append(self.table.SignatureDefs(index))
            self.spend(4 + len(listed[-1].SignatureKey() or b"") // 64)
        # `invoke` runs the first subgraph, with a signature or without.
        first = next((each for each in listed if each.SubgraphIndex() == 0), None)
        others = [each for each in listed if each is not first]
        symbols = names.distinct(["main", *(text(each.SignatureKey()) or "f" for each in others)])
        for index in (0, *(each.SubgraphIndex() for each in others)):
            self._size(index)
        return ModuleOp(list(map(self._function, symbols, [first, *others])))

    def _function(self, symbol: str, signature: Any) -> FuncOp:
        graph = Graph(self, signature.SubgraphIndex() if signature else 0)
        inputs, outputs = (graph.ports(signature, side) for side in ("Inputs", "Outputs"))
        block = Block(arg_types=graph.input_types())
        results = graph.run(block, block.args, [index for _, index in outputs])
        block.add_op(ReturnOp(*results))
        function = FuncOp(symbol, (block.arg_types, [x.type for x in results]), Region(block))
        arguments = [name for name, _ in inputs[: len(block.args)]]
        names.set_port_names(function, arguments, [name for name, _ in outputs])
        key = text(signature.SignatureKey()) if signature else _DEFAULT_KEY
        if (symbol, key) != ("main", _DEFAULT_KEY):
            function.attributes["tf_saved_model.exported_names"] = ArrayAttr([StringAttr(key)])
        erase_dead_ops(function)
        return function

    def kind(self, index: int) -> tuple[str, str]:
        """The name of a builtin, and for `CUSTOM` the op's own."""
        if index not in self._kinds:
            code = item(self.table, "OperatorCodes", index)
            # The package's accessor takes the old field alone for small codes, unlike the runtime.
            wide = code._tab.GetSlot(10, 0, import_module("flatbuffers.number_types").Int32Flags)
            builtin = member("BuiltinOperator", max(wide, code.DeprecatedBuiltinCode()))
            self._kinds[index] = builtin, text(code.CustomCode()) if builtin == "CUSTOM" else ""
            self.spend(1 + len(self._kinds[index][1]))
        return self._kinds[index]

    def _unknown_ops(self) -> _Refusal:
        found: dict[str, set[str]] = {"builtin": set(), "custom": set()}
        for builtin, custom in map(self.kind, range(self.table.OperatorCodesLength())):
            if rules.find(builtin, custom, self.is_ours) is None:
                found["custom" if custom else "builtin"].add(shown(custom or builtin))
        lists = (f"{kind} ops {', '.join(sorted(ops))}" for kind, ops in found.items() if ops)
        return _Refusal(f"conv-opt does not know its {', nor its '.join(lists)}")


class Graph:
    """One use of a subgraph."""

    def __init__(self, model: _Model, index: int, depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise _Refusal(f"its subgraphs nest over {MAX_DEPTH} deep")
        self.model, self.table = model, item(model.table, "Subgraphs", index)
        self._depth = depth
        self._values: dict[int, SSAValue] = {}

    def called(self, index: int) -> "Graph":
        return Graph(self.model, index, self._depth + 1)

    def indices(self, table: Any, field: str) -> list[int]:
        self.model.spend(1 + len(found := numbers(table, field)))
        return found.tolist()

    def tensor(self, index: int) -> Any:
        return item(self.table, "Tensors", index)

    def name(self, index: int) -> str:
        self.model.spend(len(name := text(self.tensor(index).Name())) // 64)
        return name

    def ports(self, signature: Any, side: str) -> list[tuple[str, int]]:
        """In the subgraph's order, with the signature's names where it has them."""
        given: dict[int, list[str]] = {}
        for place in range(getattr(signature, f"{side}Length")() if signature else 0):
            entry = getattr(signature, side)(place)
            self.model.spend(1 + len(name := text(entry.Name())) // 64)
            given.setdefault(entry.TensorIndex(), []).append(name)
        ports = [
            (given[index].pop(0) if given.get(index) else self.name(index), index)
            for index in self.indices(self.table, side)
        ]
        return ports + [(name, index) for index, rest in given.items() for name in rest]

    def declared(self, index: int) -> Attribute:
        """Old files don't tell a scalar from a tensor of unknown rank."""
        tensor = self.tensor(index)
        shape = shape_in(tensor)
        is_unranked = not shape and not tensor.HasRank() and self.model.is_ours
        return tensor_type(None if is_unranked else shape, self.model.tensors.element_of(tensor))

    def likely(self, index: int) -> Shape:
        """Only files that can mark a size as dynamic are believed where no op tells the size."""
        shape = shape_in(tensor := self.tensor(index))
        if tensor.HasRank() or tensor.ShapeSignatureLength():
            return shape
        return (None,) * len(shape) or None

    def input_types(self) -> list[Attribute]:
        return list(map(self.declared, self.indices(self.table, "Inputs")))

    def run(
        self, block: Block, arguments: Sequence[SSAValue], outputs: Sequence[int] | None = None
    ) -> list[SSAValue]:
        inputs, build = self.indices(self.table, "Inputs"), Builder(block, dialect="tf")
        require(len(inputs) == len(arguments), "passes a subgraph the wrong number of tensors")
        self._values = dict(zip(inputs, arguments, strict=True))
        for place in range(self.table.OperatorsLength()):
            self._visit(self.table.Operators(place), block)
        outputs = self.indices(self.table, "Outputs") if outputs is None else outputs
        return [self.value(build, index) for index in outputs]

    def region(self, block: Block, arguments: Sequence[SSAValue]) -> Region:
        block.add_op(tfl.YieldOp.create(operands=self.run(block, arguments)))
        return Region(block)

    def value(self, build: Builder, index: int, may_be_wide: bool = False) -> SSAValue:
        if index not in self._values:
            tensor, tensors = self.tensor(index), self.model.tensors
            require(not tensor.IsVariable(), "keeps a state between runs, which conv-opt lacks")
            if (elements := tensors.constant(tensor)) is None:
                raise IndexError(f"nothing gives '{shown(self.name(index))}'")
            named = Builder(build.block, _location(self.name(index)))
            self._values[index] = rules.constant(
                named, elements, tensors.element_of(tensor, may_be_wide)
            )
        return self._values[index]

    def _visit(self, table: Any, block: Block) -> None:
        builtin, custom = self.model.kind(table.OpcodeIndex())
        rule = rules.find(builtin, custom, self.model.is_ours)
        assert rule is not None
        outputs = self.indices(table, "Outputs")
        name = self.name(outputs[0]) if outputs else ""
        try:
            build = Builder(block, _location(name), dialect="tf")
            results = rule(rules.Operator(self, table, build, builtin, custom, outputs))
            require(len(results) == len(outputs), "has the wrong number of results")
        except (Declined, ShapeError, VerifyException) as cause:
            what = f"{shown(custom or builtin)} '{shown(name)}'"
            raise _Refusal(f"its {what} {str(cause).strip().splitlines()[0]}") from None
        self._values.update(zip(outputs, results, strict=True))


def _location(name: str) -> NameLoc | None:
    return NameLoc(StringAttr(name), NoneAttr()) if name else None
