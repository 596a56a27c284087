"""The form of a quantized module: float ops between casts that round.

    activation      dcast(qcast(x))                 one scale and zero point, in i8
    weights         dcast(scast(Const))             a scale per output channel, in i8
    bias            dcast(scast(Const))             the input's scale times the weights', in i32
    layer           qcast(Relu(BiasAdd(Conv2D(dcast(x), dcast(w)), dcast(b))))

The casts are `quantization.qcast`, `dcast` and `scast` among tf ops. StableHLO has
`uniform_quantize`, `uniform_dequantize` and constants of quantized types. Every pass that knows the
float ops works on this form, and a back end turns an op between casts into its integer kernel.

An op that only moves or selects elements has one type on both sides. A depthwise filter whose
output channels span two axes has blocks of size 1 along both. `stored_constant` reads weights,
also where they are still `qcast(Const)`.
"""

from typing import NamedTuple, cast

from xdsl.dialects.builtin import i8, i16
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType, arrays, full_range
from conv_opt.dialects.quant.casts import Dequantize, stored_constant, uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import BroadcastInterface, RearrangeInterface
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import rank_of, tensor_type, with_element
from conv_opt.lazy import Array, np
from conv_opt.numerics.fake_quant import levels
from conv_opt.rewrite.builder import Builder


def quantize(build: Builder, x: SSAValue, type: UniformType) -> SSAValue:
    return build.factory.quantize(build, x, with_element(x, type))


def dequantize(build: Builder, x: SSAValue) -> SSAValue:
    type = uniform_type(x)
    assert type is not None
    return build.factory.dequantize(build, x, with_element(x, type.expressed_type))


def round_to(build: Builder, x: SSAValue, type: UniformType) -> SSAValue:
    """dcast(qcast(x))"""
    return dequantize(build, quantize(build, x, type))


def constant(build: Builder, stored: Array, type: UniformType) -> SSAValue:
    """dcast(scast(Const))"""
    elements = Elements.from_array(stored, type.storage_type)
    value = build.factory.quantized_constant(build, elements, tensor_type(stored.shape, type))
    return dequantize(build, value)


def source_type(value: SSAValue) -> UniformType | None:
    """The type that `value` is dequantized from."""
    return uniform_type(op.operands[0]) if isinstance(op := value.owner, Dequantize) else None


def is_weights(value: SSAValue) -> bool:
    """Whether it is a constant, or a quantized or 16-bit one that is dequantized."""
    if isinstance(op := value.owner, Dequantize):
        source = op.operands[0]
        has_no_inputs = isinstance(source.owner, Operation) and not source.owner.operands
        return has_no_inputs or stored_constant(source) is not None
    return constant_of(value) is not None


class Steps(NamedTuple):
    """A quantized constant. Both arrays have its shape."""

    counts: Array
    """The stored integers, less their zero point."""
    scales: Array


def steps_behind(value: SSAValue) -> Steps | None:
    """If `value` is a dequantized constant, which may have been reshaped or transposed since."""
    moves: list[Operation] = []
    while isinstance(op := value.owner, RearrangeInterface) and len(op.results) == 1:
        if isinstance(op, BroadcastInterface) or not all(map(constant_of, op.operands[1:])):
            return None
        moves.append(op)
        value = op.operands[0]
    type = source_type(value)
    if type is None or (stored := stored_constant(cast(Operation, op).operands[0])) is None:
        return None
    scales, zero_points = arrays.parameters(type, stored.shape)
    steps = Steps(stored - zero_points, np.broadcast_to(scales, stored.shape))
    for move in reversed(moves):
        others = [each.array() for each in map(constant_of, move.operands[1:]) if each]
        steps = Steps(*(cast(TensorOp, move).evaluate(array, *others) for array in steps))
    return steps


def trained_type(op: tf.FakeQuantOp) -> UniformType:
    """The signed type that has the op's levels. Raises Declined if there is none."""
    if (grid := op.constant_grid()) is None:
        raise Declined("not quantized: its range is only known at run time")
    if np.any(grid.is_unset) or not np.all(np.isfinite(grid.scale) & (grid.scale > 0)):
        raise Declined("not quantized: its range is empty")
    rank = rank_of(op.operands[0])
    if op.PER_CHANNEL and not rank:
        raise Declined("not quantized: the rank of its input is not known")
    storage = i8 if op.num_bits <= 8 else i16
    lowest = full_range(storage)[0]
    first, last = levels(op.num_bits, op.narrow_range)
    return UniformType.of(
        grid.scale,
        grid.zero_point + lowest,
        axis=rank - 1 if op.PER_CHANNEL and rank else None,
        storage=storage,
        storage_range=(first + lowest, last + lowest),
    )


def finer_type(op: object) -> UniformType | None:
    """For a FakeQuant op with under 8 bits: an int8 type that has all its levels.

    An odd number of steps make one of the op's, so that rounding to them first changes nothing.
    """
    if not isinstance(op, tf.FakeQuantOp) or op.PER_CHANNEL or op.num_bits >= 8:
        return None
    try:
        coarse = trained_type(op)
    except Declined:
        return None
    low, high = coarse.storage_range
    steps = (255 // (high - low) - 1) | 1
    return UniformType.of(coarse.scales[0] / steps, (coarse.zero_points[0] - low) * steps - 128)
