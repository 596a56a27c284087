"""Layers whose result is reshaped or transposed before its bias is added.

Keras writes 1-D convolutions, dense layers on images, and some channels-first layers this way.
"""

from typing import cast

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.activations import activation_after
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.layers import (
    ArithmeticInterface,
    Channels,
    ConvolutionInterface,
    LayerInterface,
)
from conv_opt.ir.op import TensorOp
from conv_opt.ir.permuting import TransposeInterface
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import sole_user
from conv_opt.passes.fusion.tails import adds_bias, apply_activation, bias_vector
from conv_opt.passes.fusion.weights import output_channels
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, retype
from conv_opt.rewrite.pattern import Pattern


def rearrangement_after(layer: Operation) -> Operation | None:
    user = sole_user(layer.results[0])
    rearranges = isinstance(user, ReshapeInterface | TransposeInterface)
    return user if user and rearranges and user.operands[0].owner is layer else None


def channels_after(op: Operation, channels: Channels) -> Channels:
    """Raises Declined unless they end up on an axis that BiasAdd can add along."""
    inferred = op.infer_shape() if isinstance(op, TensorOp) else None
    shape = shapes.merge(shape_of(op.results[0]), inferred) or ()
    axis = len(shape) - 1 if channels.are_last else None
    if isinstance(op, TransposeInterface):
        order = op.constant_permutation() or ()
        axis = order.index(channels.axis) if len(order) == channels.rank else None
    elif isinstance(op, tf.SqueezeOp) and not channels.are_last:
        dims = op.squeeze_dims
        axis = 1 if dims and all(dim % channels.rank > 1 for dim in dims) else None
    elif channels.axis == 1 and shapes.is_static(front := shape[:2]):
        axis = 1 if front == (shape_of(op.operands[0]) or ())[:2] else axis
    if len(shape) < 2 or axis not in (1, len(shape) - 1) or shape[axis or 0] != channels.size:
        raise Declined("not folded: a reshape or transpose after the layer hides its channels")
    return Channels(len(shape), axis or 0, channels.size)


class DelayRearrangement(Pattern):
    """Relu(BiasAdd(Squeeze(Conv2D(x, w)), b))  =>  Squeeze(Relu(BiasAdd(Conv2D(x, w), b)))"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return issubclass(op_class, ConvolutionInterface) and issubclass(op_class, LayerInterface)

    def rewrite(self, op: LayerInterface, build: Builder) -> None:
        if rearrangement := rearrangement_after(op):
            with declining(sole_user(rearrangement.results[0]) or rearrangement):
                _delay(op, rearrangement)


def _bias_after(layer: LayerInterface, op: Operation) -> Operation | None:
    user = sole_user(x := op.results[0])
    if isinstance(user, tf.BiasAddOp) and user.value is x:
        after = channels_after(op, output_channels(layer))
        fits = shapes.compatible(shape_of(user.bias), (after.size,))
        if not fits or user.channel_axis(after.rank) != after.axis:
            raise Declined("not in its layer's composite: it does not add along the channels")
        return user
    if isinstance(user, ArithmeticInterface) and user.SERVES_AS_BIAS:
        return user if adds_bias(user, x, channels_after(op, output_channels(layer))) else None
    return None


def _delay(layer: LayerInterface, op: Operation) -> None:
    bias = _bias_after(layer, op)
    biased = (bias or op).results[0]
    activation = activation_after(biased)
    if activation and activation.name == "prelu":  # Its slopes lie along the new axes.
        activation = None
    end = activation.result if activation else biased
    if end is op.results[0]:
        return
    if end.type != op.results[0].type:
        raise Declined("not in its layer's composite: it changes the type")
    build, value = Builder(cast(Operation, end.owner)), layer.results[0]
    if bias:
        value = _add_bias(layer, op, bias, build)
    if activation:
        value = apply_activation(activation, biased, value, build)
    replace_value(end, build.copy(op, {layer.results[0]: value}).results[0])


def _add_bias(layer: LayerInterface, op: Operation, bias: Operation, build: Builder) -> SSAValue:
    x, channels = layer.results[0], output_channels(layer)
    if not isinstance(bias, tf.BiasAddOp):
        vector = bias_vector(bias, op.results[0], channels_after(op, channels), build)
    elif channels.axis != 1 and not channels.are_last:
        vector = bias.bias
    else:
        new = build.copy(bias, {bias.value: x})
        new.data_format = "NHWC" if channels.are_last else "NCHW"
        return retype(new.result, x.type)
    return build.factory.add_bias(build, x, vector, channels.axis, x.type)
