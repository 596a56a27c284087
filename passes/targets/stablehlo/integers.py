"""Lowers a quantized module to integer arithmetic, which every StableHLO back end runs.

    qcast(convolution(dcast(x), dcast(w)))
        =>    i8(round(f32(convolution(x, w) - zero_point * sum(w)) * scales / scale))

The float ops between the casts are lowered first, and are then replaced here.
"""

from typing import cast

from xdsl.dialects.builtin import (
    ModuleOp,
    f32,
    i16,
    i32,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import (
    Dequantize,
    QuantizationCast,
    Quantize,
    StorageCast,
    stored_constant,
    uniform_type,
)
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.interfaces import BroadcastInterface, RearrangeInterface
from conv_opt.ir.signatures import Scale, note_scales
from conv_opt.ir.symbols import body_of
from conv_opt.ir.tensors import element_of, is_integer, rank_of, shape_of, with_element
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.lazy import np
from conv_opt.passes.general import qdq
from conv_opt.passes.targets.stablehlo.integer_products import Integers, multiplied, spread
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops, replace_uses, retype


def isolate_quantized(module: ModuleOp) -> bool:
    """Transpose(q)    =>    qcast(Transpose(dcast(q)))

    Returns whether quantized values now meet only casts and the signatures of entry functions.
    If some op computes on quantized types, the module is left for a back end that knows them.
    """
    graph = CallGraph(module)
    ops = [op for op in all_ops(module) if any(map(uniform_type, (*op.operands, *op.results)))]
    moves = [op for op in ops if _is_move(op)]
    for op in set(ops) - set(moves):
        if not isinstance(op, QuantizationCast | ReturnOp) and not is_constant(op):
            return False
    for function in graph.functions.values():
        types = (*function.function_type.inputs, *function.function_type.outputs)
        if any(map(uniform_type, types)) and (graph.users(function) or not body_of(function)):
            return False
    if not all(_is_supported(value) for op in ops for value in (*op.operands, *op.results)):
        return False
    for op in moves:
        build, type = Builder(op), cast(UniformType, uniform_type(op.results[0]))
        op.operands[0] = qdq.dequantize(build, op.operands[0])
        uses = list(op.results[0].uses)
        floats = retype(op.results[0], with_element(op.results[0], type.expressed_type))
        stored = qdq.quantize(Builder.after(op), floats, type)
        for use in uses:
            use.operation.operands[use.index] = stored
    return True


def _is_move(op: Operation) -> bool:
    if not isinstance(op, RearrangeInterface) or len(op.results) != 1:
        return False
    type = uniform_type(op.operands[0])
    return type is not None and not type.names_axes() and type == uniform_type(op.results[0])


def _is_supported(value: SSAValue) -> bool:
    if (type := uniform_type(value)) is None:
        return True
    is_small = type.storage_range[1] < 2**16 or stored_constant(value) is not None
    is_plain = type.expressed_type == f32 and is_integer(type.storage_type) and is_small
    sizes = shape_of(value)
    return is_plain and sizes is not None and (type.blocks is None or None not in sizes)


def lower_to_integers(function: FuncOp) -> None:
    lowering = _Lowering()
    ops = ops_of(function)
    arguments = lowering.take_arguments(function)
    for op in ops:
        with declining(op):
            lowering.visit(op)
    # Only now, as products look through them at their weights.
    for op in ops:
        if isinstance(op, Dequantize):
            with declining(op):
                replace_uses(op.result, lowering.dequantized(op.operands[0], op))
    if body := body_of(function):
        _update_signature(function, body, lowering, arguments)


class _Lowering:
    def __init__(self) -> None:
        self._stored: dict[SSAValue, SSAValue] = {}
        """For values of quantized types."""
        self._integers: dict[SSAValue, Integers] = {}
        """For floats that are known to be dequantized."""
        self._sizes = SizeAnalysis()

    def _before(self, op: Operation) -> HloBuilder:
        build = HloBuilder(cast(Block, op.parent), self._sizes)
        build.move_to(op)
        build.dialect = "stablehlo"
        return build

    def take_arguments(self, function: FuncOp) -> dict[int, UniformType]:
        """Each quantized argument gets a second one of integers, at the end."""
        body = body_of(function)
        types = {arg.index: t for arg in (body.args if body else ()) if (t := uniform_type(arg))}
        for index, type in types.items():
            assert body is not None
            old = body.args[index]
            integers = body.insert_arg(with_element(old, type.storage_type), len(body.args))
            self._stored[old] = integers
        return types

    def stored(self, value: SSAValue, user: Operation) -> SSAValue:
        """The integers of a value of a quantized type."""
        if (known := stored_constant(value)) is not None:
            return self._before(user).array(known, _type_of(value).storage_type)
        if value not in self._stored:
            raise Declined("has a quantized operand whose integers are not known")
        return self._stored[value]

    def visit(self, op: Operation) -> None:
        if isinstance(op, StorageCast):
            self._cast_storage(op)
        elif isinstance(op, Quantize) and stored_constant(op.result) is None:
            self._stored[op.result] = self._quantized(op)
        elif isinstance(op, Dequantize):
            type = _type_of(op.operands[0])
            is_known = op.operands[0] in self._stored or _is_left_factor(op.result)
            if not type.names_axes() and is_known:
                self._integers[op.result] = Integers.of(self.stored(op.operands[0], op), type)
        elif isinstance(op, DynamicQuantizeOp):
            self._quantize_at_run_time(op)
        elif isinstance(op, hlo.ConvolutionOp | hlo.DotGeneralOp):
            if op.lhs in self._integers:
                operands = (self._integers[op.lhs], self._integers.get(op.rhs))
                replace_uses(op.result, multiplied(self._before(op), op, *operands))
        elif op.operands and op.operands[0] in self._integers and len(op.results) == 1:
            self._move(op, self._integers[op.operands[0]])

    def _cast_storage(self, op: StorageCast) -> None:
        build, source = self._before(op), op.operands[0]
        if uniform_type(source):
            replace_uses(op.result, build.convert(self.stored(source, op), element_of(op.result)))
        elif stored_constant(op.result) is None:
            self._stored[op.result] = build.convert(source, _type_of(op.result).storage_type)

    def _quantized(self, op: Quantize) -> SSAValue:
        source, type = op.operands[0], _type_of(op.result)
        if (known := self._integers.get(source)) and known.type == type:
            return known.value
        floats = self.dequantized(source, op) if uniform_type(source) else source
        x = Tensor(self._before(op), floats)
        scales, zero_points = _parameters(x, type)
        steps = x / scales if zero_points is None else x / scales + zero_points
        clipped = steps.maximum(type.storage_range[0]).minimum(type.storage_range[1])
        return clipped.apply(hlo.RoundNearestEvenOp).convert(type.storage_type).value

    def dequantized(self, value: SSAValue, user: Operation) -> SSAValue:
        type, build = _type_of(value), self._before(user)
        if type.storage_type == i32 and (known := stored_constant(value)) is not None:
            return build.array(arrays.dequantize(known, type), f32)  # They take as much room.
        x = Tensor(build, self.stored(value, user)).convert(f32)
        scales, zero_points = _parameters(x, type)
        return ((x if zero_points is None else x - zero_points) * scales).value

    def _quantize_at_run_time(self, op: DynamicQuantizeOp) -> None:
        x = Tensor(self._before(op), op.input)
        others, axes = x.axes_except([op.batch_axis]), [op.batch_axis]
        low = x.min(others).minimum(0)
        high = x.max(others).maximum(0)
        scale = ((high - low) / 255).maximum(arrays.SMALLEST_SCALE)
        first = (low / scale).apply(hlo.RoundNearestEvenOp).along(axes, x)
        steps = (x / scale.along(axes, x)).apply(hlo.RoundNearestEvenOp)
        steps = steps.maximum(first).minimum(first + 255)
        floats = (steps * scale.along(axes, x)).value
        self._integers[floats] = Integers(steps.convert(i16).value, 0, scale.value, op.batch_axis)
        replace_uses(op.result, floats)

    def _move(self, op: Operation, main: Integers) -> None:
        """Repeats on the integers an op that only moves or selects. The float op may then die."""
        build, element = self._before(op), element_of(main.value)
        is_pad = isinstance(op, hlo.PadOp | hlo.DynamicPadOp)
        alike = {v: each.value for v in op.operands if (each := self._like(v, main, build))}
        if is_pad and op.operands[1] in alike:
            copy = build.copy(op, alike)
        elif main.type is None:
            return
        elif isinstance(op, hlo.ConcatenateOp) and all(value in alike for value in op.operands):
            copy = build.copy(op, alike)
        elif isinstance(op, hlo.Rearranging) and not isinstance(op, BroadcastInterface):
            copy = build.copy(op, {op.operands[0]: main.value})
        elif isinstance(op, hlo.ReduceWindowOp) and _takes_maximum(op):
            lowest = build.scalar(main.type.storage_range[0], element)
            copy = hlo.ReduceWindowOp.create(
                operands=[main.value, lowest],
                result_types=op.result_types,
                properties=dict(op.properties),
                regions=[hlo.body_applying(hlo.MaximumOp, element)],
            )
            build.insert(copy)
        else:
            return
        moved = retype(copy.results[0], with_element(op.results[0], element))
        self._integers[op.results[0]] = main._replace(value=moved)

    def _like(self, value: SSAValue, main: Integers, build: HloBuilder) -> Integers | None:
        """The value's integers, if they mean what those of `main` do."""
        if (known := self._integers.get(value)) is not None:
            return known if known is main or (known.type and known.type == main.type) else None
        elements = constant_of(value)
        if elements and element_of(value) == f32 and not rank_of(value) and not elements.array():
            return main._replace(value=build.scalar(main.zero_point, element_of(main.value)))
        return None


def _is_left_factor(value: SSAValue) -> bool:
    """JAX's einsum may put the weights there."""
    return any(isinstance(use.operation, hlo.DotGeneralOp) and not use.index for use in value.uses)


def _takes_maximum(op: hlo.ReduceWindowOp) -> bool:
    initial, body = constant_of(op.operands[1]), op.body.block
    is_maximum = len(body.ops) == 2 and isinstance(body.first_op, hlo.MaximumOp)
    uses_both = is_maximum and set(cast(Operation, body.first_op).operands) == set(body.args)
    return uses_both and initial is not None and initial.splat_value() == -np.inf


def _type_of(value: SSAValue) -> UniformType:
    if (type := uniform_type(value)) is None:
        raise Declined("has a type that is not uniformly quantized")
    return type


def _parameters(x: Tensor, type: UniformType) -> tuple[Tensor, Tensor | None]:
    """The scales, and the zero points unless all are 0."""
    shape = [size if isinstance(size, int) else len(type.scales) for size in x.dims]
    scales, zero_points = arrays.parameters(type, shape)
    return spread(x, scales), spread(x, zero_points) if zero_points.any() else None


def _update_signature(
    function: FuncOp, body: Block, lowering: _Lowering, arguments: dict[int, UniformType]
) -> None:
    """Quantized arguments and results become integers, and attributes tell what these mean."""
    last = terminator_of(body)
    results = {i: type for i, value in enumerate(last.operands) if (type := uniform_type(value))}
    for index in results:
        last.operands[index] = lowering.stored(last.operands[index], last)
    erase_dead_ops(function)
    for index in reversed(arguments):
        integers = body.args[-1]
        integers.replace_all_uses_with(retype(body.args[index], integers.type))
        body.erase_arg(integers)
    if arguments or results:
        function.update_function_type()
        _describe(function, "arg_attrs", arguments, len(body.args))
        _describe(function, "res_attrs", results, len(last.operands))


def _describe(function: FuncOp, key: str, types: dict[int, UniformType], count: int) -> None:
    scales = {
        i: Scale(t.scales[0], t.zero_points[0]) for i, t in types.items() if not t.names_axes()
    }
    note_scales(function, key, [scales.get(index) for index in range(count)])
