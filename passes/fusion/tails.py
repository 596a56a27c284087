"""The bias and the activation after a layer, found by what they do and built anew on any value."""

from xdsl.ir import BlockArgument, Operation, SSAValue

from conv_opt.analysis.activations import Activation, opens_activation
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.layers import ArithmeticInterface, Channels
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype
from conv_opt.rewrite.factory import factory_of


def adds_bias(op: Operation, x: SSAValue, channels: Channels) -> bool:
    """Whether the op adds a vector to the channels of `x`, where the dialect has no op for that."""
    if not isinstance(op, ArithmeticInterface) or op.OPERATOR != "+" or not op.SERVES_AS_BIAS:
        return False
    other = other_operand(op, x)
    if (constant := compact_constant(other)) is not None:
        sizes = dict(enumerate(constant.shape))
    else:
        source, axes = source_of(other)
        sizes = dict(zip(axes, shape_of(source) or (), strict=True))
        if source is other or sizes.get(channels.axis) != channels.size:
            return False
        if not x.has_one_use() and not isinstance(_before_reshape(source), BlockArgument):
            return False  # The layer must run before `x` is measured, and the bias may come later.
    only_channels = all(size == 1 for axis, size in sizes.items() if axis != channels.axis)
    return only_channels and not opens_activation(x, op)


def other_operand(op: Operation, x: SSAValue) -> SSAValue:
    return op.operands[1] if op.operands[0] is x else op.operands[0]


def _before_reshape(value: SSAValue) -> SSAValue:
    return op.operands[0] if isinstance(op := value.owner, ReshapeInterface) else value


def bias_vector(op: Operation, x: SSAValue, channels: Channels, before: Builder) -> SSAValue:
    """Of an op for which `adds_bias` holds."""
    build, other = _aside(before), other_operand(op, x)
    if (constant := compact_constant(other)) is not None:
        return build.constant(constant.reshaped((channels.size,)))
    source = _before_reshape(source_of(other).value)
    is_vector = shape_of(source) == (channels.size,)
    return source if is_vector else build.reshape(source, (channels.size,))


def _aside(build: Builder) -> Builder:
    """For weights, which are not among the ops that `build` has inserted for the layer."""
    return Builder(build.place, build.location, dialect=build.dialect)


def apply_activation(
    activation: Activation, old: SSAValue, x: SSAValue, build: Builder
) -> SSAValue:
    """Copies the ops from their input `old` onto `x`, with constants that nothing else uses.

    `x` may have another shape, unless the activation is a PReLU.
    """
    values = {old: x}
    for op in activation.ops:
        for operand in op.operands:
            if operand not in values:
                values[operand] = _constant_beside(x, operand, op, build)
        copy = build.copy(op, values)
        values[op.results[0]] = retype(copy.results[0], with_shape(op.results[0], shape_of(x)))
    return values[activation.result]


def _constant_beside(x: SSAValue, value: SSAValue, user: Operation, build: Builder) -> SSAValue:
    """Broadcast as the dialect of its user needs, which may not be the layer's."""
    elements, factory = compact_constant(value), factory_of(user.dialect_name())
    assert elements is not None
    if elements.is_splat:
        return factory.broadcast_like(build, build.constant(elements.reshaped(())), (), x)
    slopes = _aside(build).constant(elements)
    return factory.broadcast_like(build, slopes, range(len(elements.shape)), x)
