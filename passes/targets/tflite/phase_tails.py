"""The bias and the ReLU after a transposed convolution that has been split into phases."""

from collections.abc import Iterator
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tfl
from conv_opt.dialects.quant import arrays
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.targets.tflite.layers import has_bias
from conv_opt.passes.targets.tflite.stored_weights import stored_behind
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_MAX_DEPTH = 8

_Leaf = tuple[Operation, int, Array]
"""An op, one of its operands, and the bias for that."""


class FuseIntoPhases(Pattern):
    """add(depth_to_space(concatenation(conv_2d(x, v), conv_2d(x, w))), b)
        =>    depth_to_space(concatenation(conv_2d(x, v, b), conv_2d(x, w, b)))

    Each phase then ends where the layer is rounded, and so has an int8 kernel.
    """

    ROOT = (tfl.AddOp, tfl.ActivationOp)

    def rewrite(self, op: tfl.AddOp | tfl.ActivationOp, build: Builder) -> SSAValue | None:
        x, channels = op.operands[0], _channels(op.operands[0])
        activation = op.fused_activation_function if isinstance(op, tfl.AddOp) else op.FUSED
        if not channels or x.type != op.results[0].type or element_of(x) != f32:
            return None
        bias = _values(op.operands[1]) if isinstance(op, tfl.AddOp) else np.zeros(channels)
        if bias is None or bias.shape != (channels,) or activation not in ("NONE", *tfl.CLAMPS):
            return None
        try:
            leaves = list(_leaves(op, 0, bias, _MAX_DEPTH))
        except Declined:
            return None
        for user, index, own in leaves:
            if elements := constant_of(value := user.operands[index]):
                values = tfl.activate(activation, elements.array() + own)
                set_operand(user, index, Builder(user, dialect="tf").array(values, f32))
            elif isinstance(layer := value.owner, tfl.LayerOp):
                vector = Builder(layer, dialect="tf").array(own, f32)
                set_operand(layer, len(layer.operands) - 1, vector)
                layer.fused_activation_function = activation
        return op.operands[0]


def _channels(x: SSAValue) -> int:
    return (shape_of(x) or (0,))[-1] or 0


def _values(bias: SSAValue) -> Array | None:
    if stored := stored_behind(bias):
        return arrays.dequantize(*stored)
    return (elements := constant_of(bias)) and elements.array()


def _leaves(user: Operation, index: int, bias: Array, depth: int) -> Iterator[_Leaf]:
    """Raises Declined unless all are constants, or convolutions with nothing fused yet."""
    x = user.operands[index]
    if constant_of(x):
        yield user, index, bias
        return
    op = x.owner
    if (
        not x.has_one_use()
        or not depth
        or getattr(op, "fused_activation_function", "NONE") != "NONE"
    ):
        raise Declined("is no phase")
    if isinstance(op, tfl.ConvolutionOp) and not isinstance(op, tfl.Conv3DTransposeOp):
        if has_bias(op):
            raise Declined("has a bias")
        yield user, index, bias
    else:
        for place, own in enumerate(_biases_before(op, bias)):
            yield from _leaves(cast(Operation, op), place, own, depth - 1)


def _biases_before(op: object, bias: Array) -> list[Array]:
    """For the first operands of an op that moves elements."""
    if isinstance(op, Operation) and op.operands and (channels := _channels(op.operands[0])):
        last = len(shape_of(op.results[0]) or ()) - 1
        if isinstance(op, tfl.ConcatenationOp) and op.axis in (-1, last):
            return np.split(bias, np.cumsum(list(map(_channels, op.operands[:-1])), dtype=int))
        if isinstance(op, tfl.DepthToSpaceOp | tfl.ReshapeOp) and channels % len(bias) == 0:
            return [np.resize(bias, channels)]
        if isinstance(op, tfl.TransposeOp) and (static_ints(op.operands[1]) or [0])[-1] == last:
            return [bias]
        if isinstance(op, tfl.SliceOp) and channels == len(bias):
            return [bias]
    raise Declined("does not keep the channels in order")
