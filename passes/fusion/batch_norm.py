"""Folding batch norm, fused or decomposed, into the layer before it.

The row of steps ends at a constant along another axis or one that makes the result larger, which no
filter computes, and at a value with another user, for which the layer would run twice. `weights.py`
has the limits that keep the new weights and bias in range.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import opens_activation
from conv_opt.diagnostics import Declined, declining, remark
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import sole_data_user
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.dense import Elements
from conv_opt.ir.layers import (
    Affine,
    AffineInterface,
    Channels,
    LayerInterface,
    affine_of,
    may_be_affine,
)
from conv_opt.ir.tensors import element_of, rank_of, scalar_in, shape_of
from conv_opt.ir.walking import ops_of, sole_user
from conv_opt.lazy import np
from conv_opt.passes.fusion.rearranged import channels_after, rearrangement_after
from conv_opt.passes.fusion.weights import (
    loses_term,
    output_channels,
    require_finite,
    require_harmless_bias,
    scale_weights,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, retype
from conv_opt.rewrite.pattern import Pattern, apply_patterns


class _Step(NamedTuple):
    op: AffineInterface
    total: Affine
    """Of all steps up to this one."""


def fold_batch_norms(function: FuncOp, *, keep_activations: bool = False) -> None:
    for op in ops_of(function):
        if isinstance(op, AffineInterface) and op.is_batch_norm():
            remark(op, "not folded: it does not follow a convolution or matrix product")
    apply_patterns(function, FoldIntoLayer(keep_activations))


@dataclass
class FoldIntoLayer(Pattern):
    """AddV2(Mul(BiasAdd(Conv2D(x, w), b), s), t)  =>  BiasAdd(Conv2D(x, w * s), b * s + t)

    All steps are combined first, so each filter is decoded and copied once.
    """

    ROOT = LayerInterface

    keep_activations: bool = False
    """Whether a scale or shift that is the first step of an activation stays with that."""

    def rewrite(self, op: LayerInterface, build: Builder) -> None:
        rearrangement = rearrangement_after(op)
        value = (rearrangement or op).results[0]
        if len(op.operands) < 2 or not (followers := _candidates(value, self.keep_activations)):
            return
        with declining(followers[0]):
            channels = output_channels(op)
            if rearrangement is not None:
                channels = channels_after(rearrangement, channels)
            steps = _steps(value, followers, channels)
            _replace(value, _scale_layer(op, steps, channels), channels)


def _scale_layer(layer: LayerInterface, steps: list[_Step], channels: Channels) -> list[_Step]:
    """Puts the steps' scale into the weights. Returns the steps that need no more than a bias."""
    if not steps or not (total := steps[-1].total).scales or total.scale is None:
        return steps
    try:
        scale_weights(layer, total.scale, channels.size)
    except (Declined, shapes.ShapeError) as reason:
        first = next(index for index, step in enumerate(steps) if step.total.scales)
        remark(steps[first].op, str(reason))
        return steps[:first]
    return steps


class MergeBiases(Pattern):
    """AddV2(BiasAdd(x, b), c)  =>  BiasAdd(x, b + c), whatever x is"""

    ROOT = tf.BiasAddOp

    def rewrite(self, op: tf.BiasAddOp, build: Builder) -> None:
        rank, sizes = rank_of(op.value), shape_of(op.bias)
        # Counted from the end, the last axis needs no rank.
        if not shapes.is_static(sizes) or (rank is None and op.has_format(channels_first=True)):
            return
        ops: list[AffineInterface] = [op]
        while (
            isinstance(user := sole_user(ops[-1].results[0]), tf.AddV2Op) and user.may_be_affine()
        ):
            ops.append(user)
        if len(ops) > 1:
            channels = Channels(rank or 2, op.channel_axis(rank or 2), sizes[0])
            _replace(op.value, _steps(op.value, ops, channels), channels)


def _candidates(value: SSAValue, keep_activations: bool) -> list[AffineInterface]:
    """The row of scales and shifts after `value`. Empty if a lone BiasAdd is all there is."""
    ops: list[AffineInterface] = []
    while may_be_affine(user := sole_data_user(value)):
        if keep_activations and opens_activation(value, user):
            break
        ops.append(user)
        value = user.results[0]
    if user is None:
        for use in value.uses:
            if may_be_affine(use.operation):
                remark(use.operation, "not folded: its input is shared")
    return [] if len(ops) == 1 and ops[0].is_bias() else ops


def _steps(value: SSAValue, ops: list[AffineInterface], channels: Channels) -> list[_Step]:
    """As many of the ops as can be combined. The first that cannot gets the reason."""
    steps: list[_Step] = []
    start, total = value, Affine()
    for op in ops:
        try:
            if total.underflows_with(step := affine_of(op, value, channels)):
                raise Declined("not folded: the combined scale would be too small for its type")
            _check(total, step, start, op.results[0])
            total, value = total.then(step), op.results[0]
        except (Declined, shapes.ShapeError) as reason:
            remark(op, str(reason))
            break
        steps.append(_Step(op, total))
    return steps


def _check(before: Affine, step: Affine, start: SSAValue, end: SSAValue) -> None:
    total, scalar = before.then(step), scalar_in(start)
    if scalar is None or not compatible(start.type, end.type):
        raise Declined("not folded: its result has another type than the layer's")
    if total.scale is not None and not np.isfinite(total.scale).all():
        raise Declined("not folded: its scale is not finite")
    if total.shift is not None:
        require_finite(total.shift, scalar)
    require_harmless_bias(before, step, scalar)
    if loses_term(before, step):
        raise Declined("not folded: one bias would lose a small term, or round differently")


def _replace(value: SSAValue, steps: list[_Step], channels: Channels) -> None:
    """Puts one bias, or nothing, in place of steps whose scale is already in `value`."""
    if not steps or (len(steps) == 1 and steps[0].op.is_bias()):
        return
    last, shift = steps[-1].op, steps[-1].total.shift
    result = last.results[0]
    if shift is None:
        replace_value(result, retype(value, result.type))
        return
    build, axis = Builder(last), -1 if channels.are_last else channels.axis
    bias = Elements.from_array(np.asarray(shift), element_of(value)).reshaped((channels.size,))
    total = build.factory.add_bias(build, value, build.constant(bias), axis, result.type)
    if getattr(last.attributes.get("device"), "data", ""):
        build.inserted[-1].attributes["device"] = last.attributes["device"]
    replace_value(result, total)


class DecomposeBatchNorm(Pattern):
    """FusedBatchNormV3(x, gamma, beta, mean, variance)  =>  x * scale + (beta - mean * scale)

    with scale = gamma * rsqrt(variance + epsilon)
    """

    ROOT = tf.BatchNormOp

    def rewrite(self, op: tf.BatchNormOp, build: Builder) -> SSAValue:
        op.require_inference()
        element, scalar = element_of(op.x), scalar_in(op.x)
        if scalar is not None and scalar.bits <= 16:
            raise Declined("not folded: spelled out in 16 bits, it could overflow or lose digits")
        if scalar is None or any(element_of(value) != element for value in op.operands):
            raise Declined("not folded: its input has another element type than its statistics")
        shapes.require(all(rank_of(v) in (1, None) for v in op.operands[1:]), "needs vectors")
        shapes.ranked(shape_of(op.x), len(op.data_format))
        spread = build(tf.AddV2Op, op.variance, build.scalar(op.epsilon, element))
        scale = build(tf.MulOp, op.scale, build(tf.RsqrtOp, spread))
        shift = build(tf.SubOp, op.offset, build(tf.MulOp, op.mean, scale))
        if op.has_format(channels_first=True):
            shape = (None, *[1] * (len(op.data_format) - 2))
            scale, shift = build.reshape(scale, shape), build.reshape(shift, shape)
        scaled = build(tf.MulOp, op.x, scale)
        if rank_of(scaled) is None and op.has_format(channels_first=True):
            # TensorFlow's verifier would hold the sum to the shift's sizes of 1.
            return build.as_type(build(tf.AddV2Op, scaled, shift), op.y.type)
        return build(tf.AddV2Op, scaled, shift, type=op.y.type)
