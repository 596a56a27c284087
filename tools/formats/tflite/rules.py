"""The tfl ops that each operator of a file is read as."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import UnitAttr, i8, i32
from xdsl.ir import Attribute, Block, Region, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tfl
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir import shapes
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.dense import DenseAttr, Elements, elements_of
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import element_of, is_float, rank_of, shape_of, tensor_type, with_shape
from conv_opt.lazy import np
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype
from conv_opt.tools.formats.limits import require_sane
from conv_opt.tools.formats.tflite import operators
from conv_opt.tools.formats.tflite.tensors import SCHEMA, member, numbers, opened

if TYPE_CHECKING:
    from conv_opt.tools.formats.tflite.reader import Graph

_ABSENT = -1
_EMPTY_TABLE = struct.pack("<IHHi", 8, 4, 4, 4)

_BUILTINS: dict[str, type[TensorOp]] = {
    op.name.removeprefix("tfl.").upper(): op
    for op in tfl.TFL.operations
    if issubclass(op, tfl.BuiltinOp) and "pseudo" not in op.name
}


def constant(build: Builder, elements: Elements, element: Attribute) -> SSAValue:
    if not isinstance(element, UniformType):
        return build(tfl.PseudoConstOp, value=DenseAttr(elements))
    type = tensor_type(elements.shape, element)
    return build(tfl.PseudoQConstOp, type=type, qtype=type, value=DenseAttr(elements))


def _options(table: Any, kind: str) -> Any:
    """Like the runtime, it takes a table of another kind for an empty one."""
    is_right = member("BuiltinOptions", table.BuiltinOptionsType()) == kind
    if is_right and (union := table.BuiltinOptions()):
        return opened(kind, union)
    return getattr(SCHEMA, kind).GetRootAs(_EMPTY_TABLE)


def callees(builtin: str, table: Any) -> list[int]:
    if builtin == "STABLEHLO_COMPOSITE":
        options = opened("StableHLOCompositeOptions", table.BuiltinOptions2())
        return [options.DecompositionSubgraphIndex()]
    roles = {"IF": ("Then", "Else"), "WHILE": ("Cond", "Body")}.get(builtin, ())
    kind = f"{builtin.title()}Options"
    return [getattr(_options(table, kind), f"{role}SubgraphIndex")() for role in roles]


class Operator:
    def __init__(
        self, graph: "Graph", table: Any, build: Builder, kind: str, custom: str, outputs: list[int]
    ) -> None:
        self.graph, self.table, self.build = graph, table, build
        self.kind, self.custom, self.outputs = kind, custom, outputs
        has_sums = kind == "DEQUANTIZE" or issubclass(_BUILTINS.get(kind, object), tfl.LayerOp)
        self.inputs = [
            tfl.absent(build) if index == _ABSENT else graph.value(build, index, has_sums)
            for index in graph.indices(table, "Inputs")
        ]

    def ints(self, values: Sequence[int]) -> SSAValue:
        vector = Elements.from_values(values, (len(values),), i32)
        return constant(self.build, vector, i32)

    def called(self) -> list["Graph"]:
        return list(map(self.graph.called, callees(self.kind, self.table)))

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
        op.verify(verify_nested_ops=False)
        for index, result, type in zip(self.outputs, op.results, op.infer(), strict=True):
            shape, likely = shape_of(type), self.graph.likely(index)
            shape = shapes.merge(shape, likely) if shapes.compatible(shape, likely) else shape
            require_sane(shape)
            retype(result, with_shape(result, shape))
        if isinstance(op, tfl.QuantizeOp):
            op.qtype = op.result.type
        if isinstance(op, tfl.TFBasedOp) and issubclass(op.TF_OP, RearrangeInterface):
            _require_one_scale(op)
        return list(op.results)


def _require_one_scale(op: TensorOp) -> None:
    """The runtime would copy the integers, where our op keeps the numbers that they stand for."""
    old, new = uniform_type(op.operands[op.MAIN]), uniform_type(op.result)
    if old and new and old.axis is None and not isinstance(op, tfl.ConcatenationOp):
        is_close = math.isclose(old.scales[0], new.scales[0], rel_tol=1e-4)
        require(is_close and old.zero_points == new.zero_points, "changes its tensor's scale")


Rule = Callable[[Operator], Sequence[SSAValue]]


def _builtin(operator: Operator) -> list[SSAValue]:
    op_class, inputs = _BUILTINS[operator.kind], operator.inputs
    if issubclass(op_class, tfl.LayerOp):
        count = len(op_class.get_irdl_definition().operands)
        inputs += [tfl.absent(operator.build)] if len(inputs) == count - 1 else []
        require(len(inputs) == count, f"needs {count} operands")
        if is_float(inputs[op_class.MAIN]):
            inputs[1] = _signed(operator.build, inputs[1])
        inputs[-1] = _bias(operator.build, inputs[op_class.MAIN], inputs[1], inputs[-1])
    keys = declared_properties(op_class).keys()
    if "qtype" in keys:
        return operator.emit(op_class, *inputs, qtype=UnitAttr())
    options = _options(operator.table, operators.table_of(op_class)) if keys else None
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
    return constant(build, elements, UniformType.of(type.scales[0]))


def _bias(build: Builder, x: SSAValue, filter: SSAValue, bias: SSAValue) -> SSAValue:
    """An integer kernel adds it to its sums, whatever its own scale.

    TensorFlow's converter lets layers with different scales share a bias.
    """
    op, own, (first, second) = bias.owner, uniform_type(bias), map(uniform_type, (x, filter))
    if not (first and second and isinstance(op, tfl.PseudoConstOp | tfl.PseudoQConstOp)):
        return bias
    scales = np.maximum(np.multiply(first.scales[0], second.scales), np.finfo(np.float32).tiny)
    elements = elements_of(op.value)
    if elements is None or (own and np.allclose(own.scales, scales, rtol=1e-4, atol=0)):
        return bias
    axis, storage = 0 if scales.size > 1 else None, element_of(elements.type)
    require(elements.scalar.is_integer, "needs a bias of integers")
    type = UniformType.of(scales.squeeze(), axis=axis, storage=storage)
    return constant(build, elements, type)


def _reshape(operator: Operator) -> list[SSAValue]:
    """Old files have the sizes among the options, with [0] for a scalar."""
    x, *rest = operator.inputs
    if not rest or rank_of(rest[0]) not in (1, None) or element_of(rest[0]) != i32:
        sizes = operator.graph.indices(_options(operator.table, "ReshapeOptions"), "NewShape")
        rest = [operator.ints([] if sizes == [0] else sizes)]
    return operator.emit(tfl.ReshapeOp, x, *rest)


def _lookup(operator: Operator) -> list[SSAValue]:
    indices, rows = operator.inputs
    type = operator.graph.declared(operator.outputs[0])
    if uniform_type(rows) and is_float(type):
        rows = _signed(operator.build, rows)
        rows = operator.build(tfl.DequantizeOp, rows, type=with_shape(type, shape_of(rows)))
    return operator.emit(tfl.GatherOp, rows, indices, axis=0)


def _custom(operator: Operator) -> list[SSAValue]:
    settings = {"custom_code": operator.custom, "custom_option": operator.custom_options()}
    return operator.emit(tfl.CustomOp, *operator.inputs, **settings)


def _transposed_with_bias(operator: Operator) -> list[SSAValue]:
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


def _branch(operator: Operator) -> list[SSAValue]:
    condition, *passed = operator.inputs
    regions = [graph.region(Block(), passed) for graph in operator.called()]
    results = operator.emit(tfl.IfOp, condition, regions=regions)
    yielded = [terminator_of(region.block).operand_types for region in regions]
    require(all(len(types) == len(results) for types in yielded), "has branches that do not fit it")
    return [
        retype(result, with_shape(result, shape_of(then))) if then == otherwise else result
        for result, then, otherwise in zip(results, *yielded, strict=True)
    ]


def _loop(operator: Operator) -> Sequence[SSAValue]:
    graphs, regions = operator.called(), list[Region]()
    types = graphs[1].input_types()
    for graph in graphs:
        regions.append(graph.region(block := Block(arg_types=types), block.args))
    op = operator.build.insert(tfl.WhileOp(*operator.inputs, type=types, regions=regions))
    for user in (op, terminator_of(op.body.block)):
        require(all_compatible(user.operand_types, types), "changes the types of its tensors")
    return op.results


def _composite(operator: Operator) -> list[SSAValue]:
    return operator.called()[0].run(operator.build.block, operator.inputs)


_RULES: dict[str, Rule] = {
    "DENSIFY": lambda operator: operator.inputs,  # A constant is dense once it is read.
    "EMBEDDING_LOOKUP": _lookup,
    "IF": _branch,
    "RESHAPE": _reshape,
    "STABLEHLO_COMPOSITE": _composite,
    "WHILE": _loop,
}


def find(builtin: str, custom: str, is_ours: bool) -> Rule | None:
    """A file that we wrote may have any custom op."""
    if builtin != "CUSTOM":
        return _RULES.get(builtin, _builtin if builtin in _BUILTINS else None)
    if custom == "Convolution2DTransposeBias":
        return _transposed_with_bias
    return _custom if is_ours or custom.startswith(tfl.FLEX) else None
