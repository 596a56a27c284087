"""Layers whose result is reshaped or transposed before its bias is added.

Keras writes 1-D convolutions, dense layers on images, and some channels-first layers this way.
"""

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.layers import ActivationInterface, Channels
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import sole_user
from conv_opt.passes.fusion.weights import output_channels
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, retype
from conv_opt.rewrite.pattern import Pattern

Layer = tf.ForwardConvolutionOp | tf.BackpropInputOp
Rearrangement = tf.ReshapingOp | tf.TransposeOp


def rearrangement_after(layer: Operation) -> Rearrangement | None:
    user = sole_user(layer.results[0])
    return user if isinstance(user, Rearrangement) and user.operands[0].owner is layer else None


def channels_after(op: Rearrangement, channels: Channels) -> Channels:
    """Raises Declined unless they end up on an axis that BiasAdd can add along."""
    shape = shapes.merge(shape_of(op.result), op.infer_shape()) or ()
    axis = len(shape) - 1 if channels.are_last else None
    if isinstance(op, tf.TransposeOp):
        order = op.permutation or ()
        axis = order.index(channels.axis) if len(order) == channels.rank else None
    elif isinstance(op, tf.SqueezeOp) and not channels.are_last:
        dims = op.squeeze_dims
        axis = 1 if dims and all(dim % channels.rank > 1 for dim in dims) else None
    if len(shape) < 2 or axis not in (1, len(shape) - 1) or shape[axis or 0] != channels.size:
        raise Declined("not folded: a reshape or transpose after the layer hides its channels")
    return Channels(len(shape), axis or 0, channels.size)


class DelayRearrangement(Pattern):
    """Relu(BiasAdd(Squeeze(Conv2D(x, w)), b))  =>  Squeeze(Relu(BiasAdd(Conv2D(x, w), b)))"""

    ROOT = Layer

    def rewrite(self, op: Layer, build: Builder) -> None:
        if (rearrangement := rearrangement_after(op)) and (
            tail := _bias_and_activation(rearrangement)
        ):
            with declining(tail[0]):
                _delay(op, rearrangement, tail)


def _bias_and_activation(op: Operation) -> list[Operation]:
    tail: list[Operation] = []
    for kind in (tf.BiasAddOp, ActivationInterface):
        user = sole_user(op.results[0])
        if isinstance(user, kind) and user.operands[0].owner is op:
            tail.append(op := user)
    return tail


def _delay(layer: Layer, op: Rearrangement, tail: list[Operation]) -> None:
    if isinstance(bias := tail[0], tf.BiasAddOp):
        after = channels_after(op, output_channels(layer))
        fits = shapes.compatible(shape_of(bias.bias), (after.size,))
        if not fits or bias.channel_axis(after.rank) != after.axis:
            raise Declined("not in its layer's composite: it does not add along the channels")
    end = tail[-1].results[0]
    if end.type != op.result.type:
        raise Declined("not in its layer's composite: it changes the type")
    build, value = Builder(tail[-1]), layer.result
    for old in tail:
        new = build.copy(old, {old.operands[0]: value})
        value = retype(new.results[0], layer.result.type)
        if isinstance(new, tf.BiasAddOp):
            new.data_format = "NCHW" if layer.layout.channel == 1 else "NHWC"
    replace_value(end, build.copy(op, {layer.result: value}).result)
