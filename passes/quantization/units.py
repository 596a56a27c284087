"""Splits a function into units: the groups of ops that a back end runs as one int8 kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.activations import Activation, activation_after
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, number_in, sole_data_user, source_of
from conv_opt.ir.constants import constant_of
from conv_opt.ir.interfaces import BroadcastInterface, RearrangeInterface
from conv_opt.ir.layers import (
    ActivationInterface,
    ArithmeticInterface,
    ConvolutionInterface,
    LayerInterface,
)
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.tensors import element_of, rank_of, shape_of
from conv_opt.ir.walking import enclosing_function, ops_of
from conv_opt.lazy import np
from conv_opt.passes.quantization.parameters import Parameters, link_shared, parameters_of

Kind = Literal["layer", "product", "arithmetic", "activation", "mean", "move", "pool", "join"]

_POOLS = (
    tf.MaxPoolingOp,
    tf.AveragePoolingOp,
    tf.ResizeBilinearOp,
    tf.ResizeNearestNeighborOp,
    tf.PaddingOp,
    hlo.PadOp,
)
JOINS = (tf.ConcatV2Op, tf.PackOp, hlo.ConcatenateOp)
_MOVES = (RearrangeInterface, tf.BatchShuffleOp)
_FUSED = ("relu", "relu6")


class Use(NamedTuple):
    op: Operation
    position: int

    @property
    def value(self) -> SSAValue:
        return self.op.operands[self.position]


@dataclass(eq=False)
class Unit:
    kind: Kind
    """A layer has constant weights. A product has none, and its result has a range of its own.

    A move only rearranges elements, and a join concatenates. A pool works on each channel apart, as
    padding and resizing do.
    """
    ops: list[Operation]
    inputs: list[Use]
    activation: str | None = None
    """What the unit is, or ends in."""
    parameters: Parameters | None = field(default=None, repr=False)
    activation_inputs: list[Use] = field(default_factory=list[Use])
    """Where the activation's ops read its input."""

    @property
    def head(self) -> Operation:
        return self.ops[0]

    @property
    def outputs(self) -> Sequence[SSAValue]:
        return self.ops[-1].results

    @property
    def keeps_type(self) -> bool:
        """Whether its int8 kernel needs one scale and zero point on both sides."""
        return self.kind in ("move", "pool", "join")

    @property
    def variables(self) -> list[SSAValue]:
        """The inputs that are not constants."""
        return [use.value for use in self.inputs if constant_of(use.value) is None]

    @property
    def multiplies(self) -> bool:
        """An activation does not count, though it may begin with a product."""
        is_product = isinstance(self.head, ArithmeticInterface) and self.head.OPERATOR == "*"
        return is_product and self.kind == "arithmetic"


def units_of(function: FuncOp) -> list[Unit]:
    """In order. A layer that cannot be one gets a remark."""
    units: list[Unit] = []
    taken: set[Operation] = set()
    for op in ops_of(function):
        if op not in taken and op.results and not is_in_combiner(op):
            with declining(op):
                found = list(_units_at(op))
                units += (unit for unit in found if unit.variables)
                taken.update(each for unit in found for each in unit.ops)
    link_shared(unit.parameters for unit in units if unit.parameters)
    return units


def ops_around(units: Sequence[Unit]) -> Iterator[Operation]:
    """All ops of the functions that hold these units."""
    functions = dict.fromkeys(enclosing_function(unit.head) for unit in units)
    return (op for function in functions if function for op in ops_of(function))


def units_by_op(units: Sequence[Unit]) -> dict[Operation, Unit]:
    return {op: unit for unit in units for op in unit.ops}


def is_in_combiner(op: Operation) -> bool:
    """Whether it is part of the scalar code in a reduction's region."""
    return isinstance(op.parent_op(), hlo.ReducingOp)


def _units_at(op: Operation) -> Iterator[Unit]:
    is_f32 = all(element_of(result) == f32 for result in op.results)
    if isinstance(op, LayerInterface | ConvolutionInterface):
        if not is_f32 or not isinstance(op, LayerInterface) or len(op.operands) < 2:
            raise Declined("not quantized: it is not a layer that computes in f32")
        yield _layer(op)
    elif isinstance(op, ElementwiseInterface) and (found := _activation_at(op)):
        yield from _activation_units(*found)
    elif is_f32 and (unit := _other(op)):
        yield unit


def _layer(op: LayerInterface) -> Unit:
    if (parameters := parameters_of(op)) is None:
        if isinstance(op, ConvolutionInterface):
            raise Declined("not quantized: its filter is not a constant with known values")
        return Unit("product", [op], [Use(op, 0), Use(op, 1)])
    image = Use(op, 2 if isinstance(op, tf.BackpropInputOp) else 0)
    if element_of(image.value) != f32:
        raise Declined("not quantized: it is not a layer that computes in f32")
    ops: list[Operation] = [op, parameters.bias_op] if parameters.bias_op else [op]
    return _with_clamp(Unit("layer", ops, [image], parameters=parameters))


def _with_clamp(unit: Unit) -> Unit:
    """Saturating to the result's range does a ReLU for free."""
    if (activation := activation_after(unit.outputs[0])) and activation.name in _FUSED:
        unit.activation_inputs = _uses_in(activation.ops, unit.outputs[0])
        unit.ops, unit.activation = unit.ops + activation.ops, activation.name
    return unit


def _activation_at(op: Operation) -> tuple[SSAValue, Activation] | None:
    for x in op.operands:
        if element_of(x) == f32 and constant_of(x) is None:
            if (activation := activation_after(x)) and op in activation.ops:
                return x, activation
            if isinstance(op, ActivationInterface):
                return x, Activation(op.ACTIVATION, [op])
    return None


def _activation_units(x: SSAValue, activation: Activation) -> Iterator[Unit]:
    *first, last = activation.ops
    is_product = isinstance(last, ArithmeticInterface) and last.OPERATOR == "*"
    if activation.name == "swish" and is_product and x in last.operands:
        # No back end has a kernel for the whole.
        yield from _activation_units(x, Activation("sigmoid", first))
        yield Unit("arithmetic", [last], [Use(last, 0), Use(last, 1)])
    else:
        yield activation_unit(x, activation.name, activation.ops)


def activation_unit(x: SSAValue, name: str, ops: list[Operation]) -> Unit:
    uses = _uses_in(ops, x)
    return Unit("activation", ops, uses, name, activation_inputs=uses)


def _uses_in(ops: Sequence[Operation], x: SSAValue) -> list[Use]:
    return [Use(op, i) for op in ops for i, v in enumerate(op.operands) if v is x]


def _other(op: Operation) -> Unit | None:
    floats = [Use(op, i) for i, value in enumerate(op.operands) if element_of(value) == f32]
    if isinstance(op, ArithmeticInterface | tf.BiasAddOp):
        divides = isinstance(op, ArithmeticInterface) and op.OPERATOR == "/"
        if divides or not rank_of(op.results[0]):
            return None
        return _with_clamp(Unit("arithmetic", [op], list(map(_before_broadcasts, floats))))
    if isinstance(op, tf.SoftmaxOp):
        return Unit("activation", [op], floats, "softmax")
    if isinstance(op, tf.MeanOp):
        return Unit("mean", [op], floats)
    if isinstance(op, hlo.ReducingOp):
        return _reduction(op)
    if isinstance(op, _POOLS):
        return Unit("pool", [op], floats)
    if isinstance(op, JOINS):
        return Unit("join", [op], floats)
    if isinstance(op, _MOVES) and not _serves_arithmetic(op):
        return Unit("move", [op], floats)
    return None


def _serves_arithmetic(op: Operation) -> bool:
    while isinstance(op, BroadcastInterface):
        if (user := sole_data_user(op.results[0])) is None:
            return False
        if isinstance(op := user, ArithmeticInterface):
            return True
    return False


def _before_broadcasts(use: Use) -> Use:
    """Back ends broadcast inside the kernel."""
    while isinstance(op := use.value.owner, BroadcastInterface) and use.value.has_one_use():
        use = Use(op, 0)
    return use


def _reduction(op: hlo.ReducingOp) -> Unit | None:
    """StableHLO writes a mean as a sum and a division."""
    combiner, is_window = op.body.block.first_op, isinstance(op, hlo.ReduceWindowOp)
    if len(op.inputs) != 1 or len(op.body.block.ops) != 2:
        return None
    start = number_in(op.init_values[0])
    if is_window and isinstance(combiner, hlo.MaximumOp):
        # Any other initial value is a clip, or fills windows with what the input's range lacks.
        is_neutral = start is not None and (start == 0 or start <= np.finfo(np.float32).min)
        return Unit("pool", [op], [Use(op, 0)]) if is_neutral else None
    ops: list[Operation] = [op]
    while isinstance(user := sole_data_user(ops[-1].results[0]), RearrangeInterface):
        ops.append(user)
    divides = isinstance(user, hlo.DivideOp) and user.operands[0] is ops[-1].results[0]
    if user is None or not divides or not isinstance(combiner, hlo.AddOp):
        return None
    if start != 0 or not _is_count(user.operands[1], op):
        return None
    return Unit("pool" if is_window else "mean", [*ops, user], [Use(op, 0)])


def _is_count(divisor: SSAValue, total: hlo.ReducingOp) -> bool:
    """Of the elements in each sum. A smaller divisor takes the result out of its input's range."""
    shape, counts = shape_of(total.inputs[0]), compact_constant(divisor)
    if shape is None:
        return False
    if isinstance(total, hlo.ReduceOp):
        count = shapes.count([shape[axis] for axis in total.dimensions])
        return counts is None if count is None else number_in(divisor) == count
    if not isinstance(total, hlo.ReduceWindowOp):
        return False
    if counts is None:
        ones = source_of(divisor).value.owner
        if not isinstance(ones, hlo.ReduceWindowOp) or number_in(ones.inputs[0]) != 1:
            return False
        return (ones.window, ones.amounts) == (total.window, total.amounts)
    if number_in(divisor) == prod(total.window_dimensions):
        return True
    image = [n if size > 1 else 1 for n, size in zip(shape, total.window_dimensions, strict=True)]
    if not shapes.is_static(image):
        return False
    (inside,) = total.evaluate(np.ones(image, np.float32), np.zeros((), np.float32))
    pairs = zip(counts.shape, inside.shape, strict=False)
    fits = len(counts.shape) == inside.ndim and all(a == b or 1 in (a, b) for a, b in pairs)
    return fits and bool((counts.array() == inside).all())
