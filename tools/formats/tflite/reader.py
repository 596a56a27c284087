"""Reads a `.tflite` file as tfl ops, one by one. Each signature becomes a function."""

import struct
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import (
    ArrayAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnitAttr,
    i8,
    i32,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from conv_opt.diagnostics import CompileError, Declined, clipped
from conv_opt.dialects import tfl
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir import shapes
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.shapes import Shape, ShapeError, require
from conv_opt.ir.tensors import element_of, is_float, rank_of, shape_of, tensor_type, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops, retype
from conv_opt.tools import files
from conv_opt.tools.formats import names
from conv_opt.tools.formats.options import Options
from conv_opt.tools.formats.tflite import operators
from conv_opt.tools.formats.tflite.tensors import (
    SCHEMA,
    Tensors,
    item,
    member,
    numbers,
    opened,
    require_sane,
    shape_in,
    text,
)

MAX_DEPTH = 32
"""Of subgraphs within each other."""

_MAX_NAME = 80
_ABSENT = -1
_DEFAULT_KEY = "serving_default"

_BUILTINS: dict[str, type[TensorOp]] = {
    op.name.removeprefix("tfl.").upper(): op
    for op in tfl.TFL.operations
    if issubclass(op, tfl.BuiltinOp) and "pseudo" not in op.name
}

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
        self._work = len(data) // 4 + 10_000

    def spend(self, work: int) -> None:
        """A small file can name one table, or call one subgraph, any number of times."""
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
        return ModuleOp(list(map(self._function, symbols, [first, *others])))

    def _function(self, symbol: str, signature: Any) -> FuncOp:
        graph = _Graph(self, signature.SubgraphIndex() if signature else 0, ())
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
        code = item(self.table, "OperatorCodes", index)
        # The package's accessor takes the old field alone for small codes, unlike the runtime.
        wide = code._tab.GetSlot(10, 0, import_module("flatbuffers.number_types").Int32Flags)
        builtin = member("BuiltinOperator", max(wide, code.DeprecatedBuiltinCode()))
        return builtin, text(code.CustomCode()) if builtin == "CUSTOM" else ""

    def rule(self, builtin: str, custom: str) -> "_Rule | None":
        if builtin != "CUSTOM":
            return _RULES.get(builtin, _builtin if builtin in _BUILTINS else None)
        if custom == "Convolution2DTransposeBias":
            return _transposed_with_bias
        return _custom if self.is_ours or custom.startswith(tfl.FLEX) else None

    def unknown_ops(self) -> _Refusal:
        found: dict[str, set[str]] = {"builtin": set(), "custom": set()}
        for builtin, custom in map(self.kind, range(self.table.OperatorCodesLength())):
            self.spend(1 + len(custom))
            if self.rule(builtin, custom) is None:
                found["custom" if custom else "builtin"].add(clipped(custom or builtin, _MAX_NAME))
        lists = (f"{kind} ops {', '.join(sorted(ops))}" for kind, ops in found.items() if ops)
        return _Refusal(f"conv-opt does not know its {', nor its '.join(lists)}")


class _Graph:
    """One use of a subgraph."""

    def __init__(self, model: _Model, index: int, callers: Sequence[int]) -> None:
        if index in callers:
            raise _Refusal(f"it is damaged: subgraph {index} calls itself")
        if len(callers) > MAX_DEPTH:
            raise _Refusal(f"its subgraphs nest over {MAX_DEPTH} deep")
        self.model, self.table = model, item(model.table, "Subgraphs", index)
        self._callers = (*callers, index)
        self._values: dict[int, SSAValue] = {}

    def called(self, index: int) -> "_Graph":
        return _Graph(self.model, index, self._callers)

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
                raise IndexError(f"nothing gives '{clipped(self.name(index), _MAX_NAME)}'")
            named = Builder(build.block, _location(self.name(index)))
            self._values[index] = _constant(
                named, elements, tensors.element_of(tensor, may_be_wide)
            )
        return self._values[index]

    def _visit(self, table: Any, block: Block) -> None:
        builtin, custom = self.model.kind(table.OpcodeIndex())
        if (rule := self.model.rule(builtin, custom)) is None:
            raise self.model.unknown_ops()
        outputs = self.indices(table, "Outputs")
        name = self.name(outputs[0]) if outputs else ""
        try:
            build = Builder(block, _location(name), dialect="tf")
            results = rule(_Operator(self, table, build, builtin, custom, outputs))
            require(len(results) == len(outputs), "has the wrong number of results")
        except (Declined, ShapeError, VerifyException) as cause:
            what = f"{clipped(custom or builtin, _MAX_NAME)} '{clipped(name, _MAX_NAME)}'"
            raise _Refusal(f"its {what} {str(cause).strip().splitlines()[0]}") from None
        self._values.update(zip(outputs, results, strict=True))


def _location(name: str) -> NameLoc | None:
    return NameLoc(StringAttr(name), NoneAttr()) if name else None


def _constant(build: Builder, elements: Elements, element: Attribute) -> SSAValue:
    if not isinstance(element, UniformType):
        return build(tfl.PseudoConstOp, value=DenseAttr(elements))
    type = tensor_type(elements.shape, element)
    return build(tfl.PseudoQConstOp, type=type, qtype=type, value=DenseAttr(elements))


class _Operator:
    def __init__(
        self, graph: _Graph, table: Any, build: Builder, kind: str, custom: str, outputs: list[int]
    ) -> None:
        self.graph, self.table, self.build = graph, table, build
        self.kind, self.custom, self.outputs = kind, custom, outputs
        has_sums = kind == "DEQUANTIZE" or issubclass(_BUILTINS.get(kind, object), tfl.LayerOp)
        self.inputs = [
            self.absent() if index == _ABSENT else graph.value(build, index, has_sums)
            for index in graph.indices(table, "Inputs")
        ]

    def absent(self) -> SSAValue:
        return self.build(tfl.NoValueOp, value=UnitAttr())

    def ints(self, values: Sequence[int]) -> SSAValue:
        vector = Elements.from_values(values, (len(values),), i32)
        return _constant(self.build, vector, i32)

    def options(self, kind: str) -> Any:
        """Like the runtime, it takes a table of another kind for an empty one."""
        if member("BuiltinOptions", self.table.BuiltinOptionsType()) == kind and (
            union := self.table.BuiltinOptions()
        ):
            return opened(kind, union)
        return getattr(SCHEMA, kind).GetRootAs(struct.pack("<IHHi", 8, 4, 4, 4))

    def custom_options(self) -> bytes:
        if (offset := self.table.LargeCustomOptionsOffset()) > 1:
            data = self.graph.model.tensors.beyond(offset, self.table.LargeCustomOptionsSize())
        else:
            data = numbers(self.table, "CustomOptions").tobytes()
        self.graph.model.spend(len(data) // 64)
        return data

    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> list[SSAValue]:
        """The runtime computes each shape anew, so the file's own may be stale."""
        types = [with_shape(self.graph.declared(index), None) for index in self.outputs]
        op = self.build.insert(op_class(*operands, type=types, **settings))
        op.verify()
        for index, result, type in zip(self.outputs, op.results, op.infer(), strict=True):
            shape, likely = shape_of(type), self.graph.likely(index)
            shape = shapes.merge(shape, likely) if shapes.compatible(shape, likely) else shape
            require_sane(shape)
            retype(result, with_shape(result, shape))
        if isinstance(op, tfl.QuantizeOp):
            op.qtype = op.result.type
        return list(op.results)


_Rule = Callable[[_Operator], Sequence[SSAValue]]


def _builtin(operator: _Operator) -> list[SSAValue]:
    op_class, inputs = _BUILTINS[operator.kind], operator.inputs
    if issubclass(op_class, tfl.LayerOp):
        count = len(op_class.get_irdl_definition().operands)
        inputs += [operator.absent()] if len(inputs) == count - 1 else []
        require(len(inputs) == count, f"needs {count} operands")
        if is_float(inputs[op_class.MAIN]):
            inputs[1] = _signed(operator.build, inputs[1])
    keys = declared_properties(op_class).keys()
    if "qtype" in keys:
        return operator.emit(op_class, *inputs, qtype=UnitAttr())
    options = operator.options(operators.table_of(op_class)) if keys else None
    return operator.emit(op_class, *inputs, **{key: _setting(options, key) for key in keys})


def _setting(options: Any, key: str) -> Any:
    field = operators.camel_case(key)
    if hasattr(options, f"{field}Length"):
        return numbers(options, field).tolist()
    value = getattr(options, field)()
    return member(operators.ENUMS[key], value) if key in operators.ENUMS else value


def _signed(build: Builder, filter: SSAValue) -> SSAValue:
    """The first dynamic-range files call their int8 weights unsigned."""
    op, type = filter.owner, uniform_type(filter)
    if not isinstance(op, tfl.PseudoQConstOp) or type is None or type.is_signed:
        return filter
    elements = Elements.from_array(op.evaluate().view("int8"), i8)
    return _constant(build, elements, UniformType.of(type.scales[0]))


def _reshape(operator: _Operator) -> list[SSAValue]:
    """Old files have the sizes among the options, with [0] for a scalar."""
    x, *rest = operator.inputs
    if not rest or rank_of(rest[0]) not in (1, None) or element_of(rest[0]) != i32:
        sizes = operator.graph.indices(operator.options("ReshapeOptions"), "NewShape")
        rest = [operator.ints([] if sizes == [0] else sizes)]
    return operator.emit(tfl.ReshapeOp, x, *rest)


def _lookup(operator: _Operator) -> list[SSAValue]:
    indices, rows = operator.inputs
    type = operator.graph.declared(operator.outputs[0])
    if uniform_type(rows) and is_float(type):
        rows = _signed(operator.build, rows)
        rows = operator.build(tfl.DequantizeOp, rows, type=with_shape(type, shape_of(rows)))
    return operator.emit(tfl.GatherOp, rows, indices, axis=0)


def _custom(operator: _Operator) -> list[SSAValue]:
    settings = {"custom_code": operator.custom, "custom_option": operator.custom_options()}
    return operator.emit(tfl.CustomOp, *operator.inputs, **settings)


def _transposed_with_bias(operator: _Operator) -> list[SSAValue]:
    """MediaPipe's op. Its options are the C struct of the builtin's, in which SAME is 1."""
    x, filter, bias = operator.inputs
    padding, stride_w, stride_h = struct.unpack_from("<3i", operator.custom_options())
    shape = shape_of(operator.graph.declared(operator.outputs[0]))
    if not shapes.is_static(shape):
        raise Declined("has a result of dynamic size")
    return operator.emit(
        tfl.TransposeConvOp,
        *(operator.ints(shape), filter, x, bias),
        fused_activation_function="NONE",
        padding={1: "SAME", 2: "VALID"}[padding],
        stride_h=stride_h,
        stride_w=stride_w,
    )


def _branch(operator: _Operator) -> list[SSAValue]:
    options, (condition, *passed) = operator.options("IfOptions"), operator.inputs
    graphs = map(operator.graph.called, (options.ThenSubgraphIndex(), options.ElseSubgraphIndex()))
    regions = [graph.region(Block(), passed) for graph in graphs]
    results = operator.emit(tfl.IfOp, condition, regions=regions)
    yielded = [terminator_of(region.block).operand_types for region in regions]
    require(all(len(types) == len(results) for types in yielded), "has branches that do not fit it")
    return [
        retype(result, with_shape(result, shape_of(then))) if then == otherwise else result
        for result, then, otherwise in zip(results, *yielded, strict=True)
    ]


def _loop(operator: _Operator) -> Sequence[SSAValue]:
    options, regions = operator.options("WhileOptions"), list[Region]()
    graphs = [
        operator.graph.called(index)
        for index in (options.CondSubgraphIndex(), options.BodySubgraphIndex())
    ]
    types = graphs[1].input_types()
    for graph in graphs:
        regions.append(graph.region(block := Block(arg_types=types), block.args))
    op = operator.build.insert(tfl.WhileOp(*operator.inputs, type=types, regions=regions))
    for user in (op, terminator_of(op.body.block)):
        require(all_compatible(user.operand_types, types), "changes the types of its tensors")
    return op.results


def _composite(operator: _Operator) -> list[SSAValue]:
    options = opened("StableHLOCompositeOptions", operator.table.BuiltinOptions2())
    graph = operator.graph.called(options.DecompositionSubgraphIndex())
    return graph.run(operator.build.block, operator.inputs)


_RULES: dict[str, _Rule] = {
    "DENSIFY": lambda operator: operator.inputs,  # A constant is dense once it is read.
    "EMBEDDING_LOOKUP": _lookup,
    "IF": _branch,
    "RESHAPE": _reshape,
    "STABLEHLO_COMPOSITE": _composite,
    "WHILE": _loop,
}
